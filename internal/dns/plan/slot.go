package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// slot is one key of a class: what is there, whose it is, and who wants it.
type slot struct {
	key    record.Key
	old    *record.Set
	values []value
	// marks and foreign index our marks and other owners'.
	marks, foreign []int
	wishers        []wisher
	// wished has the wishers' values, sorted and each once.
	wished []record.Value
	// frozen slots stay exactly as they are, marks included.
	frozen bool
}

// value is a record with its owners. A shared value may be both ours and theirs.
type value struct {
	record.Record
	ours, theirs bool
	by           mark.Claimant
	adopted      bool
	kept         bool
}

type wisher struct {
	want *Want
	wish record.Wish
}

// sizeWith is how many values would be wished for if wish joined in.
func (s *slot) sizeWith(wish record.Wish) int {
	n := len(s.wished)
	for _, v := range wish.Values {
		if _, known := slices.BinarySearch(s.wished, v); !known {
			n++
		}
	}
	return n
}

func (s *slot) admit(w *Want, wish record.Wish) {
	s.wishers = append(s.wishers, wisher{w, wish})
	for _, v := range wish.Values {
		if i, known := slices.BinarySearch(s.wished, v); !known {
			s.wished = slices.Insert(s.wished, i, v)
		}
	}
}

func (s *slot) keeps() bool {
	return slices.ContainsFunc(s.values, func(v value) bool { return v.kept })
}

func (s *slot) isAlias() bool {
	return len(s.wishers) > 0 && s.wishers[0].wish.Extra.OrZero().Alias.On.Value
}

func (c *contest) slot(key record.Key) *slot {
	for _, s := range c.slots {
		if s.key == key {
			return s
		}
	}
	s := &slot{key: key, old: record.Lookup(c.Sets, c.name, key)}
	c.slots = append(c.slots, s)
	return s
}

// survey makes a slot for each set, mark and wish of the class.
func (c *contest) survey() {
	for _, set := range c.Sets {
		if set.Name == c.name && classOf(set.Type) == c.class {
			c.slot(set.Key)
		}
	}
	for _, w := range c.wants {
		for _, wish := range w.Wishes {
			c.slot(wish.Key)
		}
	}
	for i, m := range c.marks {
		if classOf(m.Type) != c.class {
			continue
		}
		if s := c.slot(m.Key); c.isOurs(m) && c.manages(m.Type) {
			s.marks = append(s.marks, i)
			c.result.OtherInstall = c.result.OtherInstall || m.Install != c.Install && m.Install != "" && c.Install != ""
		} else if !m.Loose || s.old != nil || !c.isOurs(m) {
			s.foreign = append(s.foreign, i)
		}
	}
	for _, s := range c.slots {
		c.attribute(s)
	}
}

func (c *contest) attribute(s *slot) {
	if len(s.marks) > 0 {
		// What another tool's format says about a set that we have marked is a leftover.
		s.foreign = slices.DeleteFunc(s.foreign, func(i int) bool { return !c.marks[i].Ours && !c.adoptable(c.marks[i]) })
	}
	if s.old == nil {
		return
	}
	s.values = make([]value, len(s.old.Records))
	for i, r := range s.old.Records {
		v := value{Record: r}
		var own mark.Mark
		own, v.ours = c.covering(s.marks, r.Value)
		other, theirs := c.covering(s.foreign, r.Value)
		// A mark that lists the value outranks one for the whole set.
		if v.theirs = theirs; v.ours && theirs && other.Partial && !own.Partial {
			v.ours = false
		}
		v.by = own.By
		s.values[i] = v
	}
}

// covering finds the mark, among some, that covers v most closely.
func (c *contest) covering(among []int, v record.Value) (found mark.Mark, ok bool) {
	for _, i := range among {
		switch m := c.marks[i]; {
		case m.Partial && slices.Contains(m.Values, v):
			return m, true
		case !m.Partial && !ok:
			found, ok = m, true
		}
	}
	return found, ok
}
