package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/claim"
	"github.com/signpost-dev/signpost/internal/mark"
	"github.com/signpost-dev/signpost/internal/record"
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

func (c *contest) adoptable(m mark.Mark) bool {
	if m.Inherited && slices.ContainsFunc(c.wants, func(w *Want) bool { return w.By == m.By }) {
		return true
	}
	return slices.Contains(c.Adopt, m.Owner) || m.Inherited && c.AdoptUnowned
}

// obstacle finds what keeps a wish from being written.
func (c *contest) obstacle(w *Want, wish record.Wish) claim.Verdict {
	own := c.slot(wish.Key)
	// A set that we already hold is kept current whatever has appeared beside it.
	held := slices.ContainsFunc(own.values, func(v value) bool { return v.ours })
	for _, s := range c.slots {
		if held && s != own || !c.deletes() && s.old == nil && len(s.foreign) == 0 {
			continue
		}
		if !c.deletes() && s.old != nil && clash(s.key, wish.Key) {
			return failed(claim.ReasonNotAllowed, "the %s record would have to go, and --policy=%s deletes nothing; delete it by hand", s.key.Type, c.Policy)
		}
		apart := s.key.ID != "" && wish.ID != "" && s.key.ID != wish.ID && !clash(s.key, wish.Key)
		for _, i := range s.foreign {
			m := c.marks[i]
			beside := c.class == class(record.TXT) && m.Partial || w.Shared && m.Shared && wish.Type != record.CNAME && m.Type != record.CNAME
			stray := m.Loose && s.old == nil && s != own
			if !apart && !beside && !stray && !c.adoptable(m) && !c.isOurs(m) {
				return c.ownedBy(m, w)
			}
		}
		unmarked := slices.IndexFunc(s.values, func(v value) bool { return !v.ours && !v.theirs })
		if unmarked >= 0 && !held && !c.AdoptUnowned && c.class != class(record.TXT) && (!apart || !c.sharing.separate(s.key.ID, wish.ID)) {
			return failed(claim.ReasonConflict, "the zone has %s %s here without a signpost mark; delete that record, or let signpost take such records with --adopt-from=unowned",
				s.key.Type, s.values[unmarked].Value)
		}
		if clash(s.key, wish.Key) && s.old != nil && !c.manages(s.key.Type) {
			return failed(claim.ReasonConflict, "the zone has a %s record here, a type that is not managed; delete it by hand", s.key.Type)
		}
	}
	if own.old != nil || c.Zone.ApexCNAME && c.name == c.Zone.Name {
		return claim.Verdict{}
	}
	for _, set := range c.after {
		if set.Name == c.name && classOf(set.Type) != c.class && clash(set.Key, wish.Key) && !c.onlyInheritedMarks(set) {
			if c.result.Orphan {
				return claim.Verdict{State: claim.Failed, Reason: claim.ReasonConflict, Message: "the " + string(set.Type) + " record here is waiting to be removed; see signpost status if it stays"}
			}
			return failed(claim.ReasonConflict, "the zone has a %s record here, and a CNAME cannot stand beside anything else; remove one of them", set.Type)
		}
	}
	return claim.Verdict{}
}

// onlyInheritedMarks reports whether set will be gone once we have taken the name over.
func (c *contest) onlyInheritedMarks(set record.Set) bool {
	return !slices.ContainsFunc(set.Records, func(r record.Record) bool {
		return !slices.ContainsFunc(c.marks, func(m mark.Mark) bool {
			return m.Entry.Name == set.Name && m.Entry.Value == r.Value && (c.isOurs(m) || c.adoptable(m))
		})
	})
}

func (c *contest) ownedBy(m mark.Mark, w *Want) claim.Verdict {
	switch {
	case m.Inherited:
		return failed(claim.ReasonConflict, "the dynamic DNS controller left this name to %s; ask for it there, or take it over with --adopt-from=%s", m.Entry.Value, m.Owner)
	case m.Shared != w.Shared:
		return failed(claim.ReasonConflict, "owner %q holds this name; to share it, set signpost.dev/shared: \"true\" on every side, or take it over with --adopt-from=%s", m.Owner, m.Owner)
	}
	return failed(claim.ReasonConflict, "owner %q holds this name; remove it there, or take it over with --adopt-from=%s", m.Owner, m.Owner)
}

// adopt takes what we may take of the sets that we wish for, or that are in their way.
func (c *contest) adopt() {
	for _, s := range c.slots {
		var wished []record.Value
		needed := false
		for _, w := range c.wants {
			for _, wish := range w.Wishes {
				if wish.Key == s.key || clash(wish.Key, s.key) {
					needed, wished = true, append(wished, wish.Values...)
				}
			}
		}
		if !needed || len(s.foreign) == 0 && !c.AdoptUnowned {
			continue
		}
		s.foreign = slices.DeleteFunc(s.foreign, func(i int) bool {
			taken := c.adoptable(c.marks[i])
			if taken {
				s.marks = append(s.marks, i)
			}
			return taken
		})
		for i := range s.values {
			v := &s.values[i]
			unmarked := !v.ours && !v.theirs
			_, v.theirs = c.covering(s.foreign, v.Value)
			m, covered := c.covering(s.marks, v.Value)
			// Unmarked text is somebody's SPF record unless it is the very text that we want.
			free := unmarked && c.AdoptUnowned && (c.class != class(record.TXT) || slices.Contains(wished, v.Value))
			if !v.ours && (covered && !v.theirs || free) {
				v.ours, v.adopted, v.by = true, true, m.By
			}
		}
	}
}
