package record

import (
	"fmt"
	"slices"
)

// Change turns one set from Old into New. Old is nil for a creation and New
// for a deletion; otherwise both have the same name and key.
type Change struct {
	Old, New *Set
}

// Subject is the set as it will be or, for a deletion, as it was.
func (c Change) Subject() *Set {
	if c.New != nil {
		return c.New
	}
	return c.Old
}

// Action is "create", "update" or "delete".
func (c Change) Action() string {
	switch {
	case c.Old == nil:
		return "create"
	case c.New == nil:
		return "delete"
	}
	return "update"
}

func (c Change) String() string {
	if c.Old == nil || c.New == nil {
		return c.Action() + " " + c.Subject().String()
	}
	return fmt.Sprintf("update %s -> %s", c.Old, c.New.Data())
}

// Diff lists the changes from before to after, deletions first: servers drop
// a CNAME that is added while other data is still there.
func Diff(before, after []Set) []Change {
	var changes []Change
	for i := range before {
		if old := &before[i]; Lookup(after, old.Name, old.Key) == nil {
			changes = append(changes, Change{Old: old})
		}
	}
	for _, set := range after {
		old := Lookup(before, set.Name, set.Key)
		if old != nil && old.Equal(set) {
			continue
		}
		// The provider fills in handles, so the change gets records of its own.
		set.Records = slices.Clone(set.Records)
		for i, r := range set.Records {
			stored, _ := old.Find(r.Value)
			set.Records[i].Handle = stored.Handle
		}
		changes = append(changes, Change{Old: old, New: &set})
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return a.stage() - b.stage() })
	return changes
}

// stage puts deletions first. Providers take a DS set only beside its NS set, so it goes first and comes last.
func (c Change) stage() int {
	switch isDS := c.Subject().Type == DS; {
	case c.New == nil && isDS:
		return 0
	case c.New == nil:
		return 1
	case !isDS:
		return 2
	}
	return 3
}

// Apply returns sets as they are after the change, and leaves its argument alone.
func (c Change) Apply(sets []Set) []Set {
	subject := c.Subject()
	after := make([]Set, 0, len(sets)+1)
	for _, s := range sets {
		if s.Name != subject.Name || s.Key != subject.Key {
			after = append(after, s)
		}
	}
	if c.New != nil {
		after = append(after, *c.New)
	}
	return after
}

// WithoutValue is the change that takes v out of old, and old away if nothing else is in it.
func WithoutValue(old *Set, v Value) Change {
	set := *old
	set.Records = slices.DeleteFunc(slices.Clone(old.Records), func(r Record) bool { return r.Value == v })
	if len(set.Records) == 0 {
		return Change{Old: old}
	}
	return Change{Old: old, New: &set}
}
