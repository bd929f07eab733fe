package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// foundMark is a mark that the zone holds, with what the plan makes of it.
type foundMark struct {
	mark.Mark
	side side
	// dropped says that the mark goes, unless it is written again.
	dropped bool
}

// side is whose a mark counts as. An adopted mark counts as ours.
type side uint8

const (
	ignored side = iota
	ours
	theirs
)

// setPlan is one record set of a class: what is there, whose it is, and who wants it.
type setPlan struct {
	key    record.Key
	old    *record.Set
	values []value
	marks  []*foundMark
	// listing has, for each value, the marks that list it. whole has the marks for the whole set.
	listing map[record.Value][]*foundMark
	whole   []*foundMark
	// owned says that a value is ours, and unmarked is the first value that is nobody's.
	owned    bool
	unmarked *value
	// kept has the values that stay because someone may still want them.
	kept []*value

	wishers []wisher
	// wished has the wishers' values, sorted and each once.
	wished []record.Value
	// leftOut has the wished values, and those of other owners, that checks keep out of the set.
	leftOut map[record.Value]bool
	// frozen sets stay exactly as they are, marks included.
	frozen bool
}

// value is a record with its owners. A shared value may be both ours and theirs.
type value struct {
	record.Record
	ours, theirs, adopted bool
	// mark is the one that makes it ours; nil for an adopted value that had none.
	mark *foundMark
	by   mark.Claimant
	// kept says that someone may still want it, and waiting that its removal is not granted yet.
	kept, waiting bool
}

func (v *value) stays() bool { return v.kept || v.waiting }

type wisher struct {
	want *Want
	wish record.Wish
}

func (s *setPlan) isWished(v record.Value) bool {
	_, found := slices.BinarySearch(s.wished, v)
	return found
}

// sizeWith is how many values would be wished for if wish joined in.
func (s *setPlan) sizeWith(wish record.Wish) int {
	n := len(s.wished)
	for _, v := range wish.Values {
		if !s.isWished(v) {
			n++
		}
	}
	return n
}

func (s *setPlan) admit(w *Want, wish record.Wish) {
	s.wishers = append(s.wishers, wisher{w, wish})
	for _, v := range wish.Values {
		if i, known := slices.BinarySearch(s.wished, v); !known {
			s.wished = slices.Insert(s.wished, i, v)
		}
	}
}

// hasOneValue reports whether the wishers ask for a set that cannot hold a second value.
func (s *setPlan) hasOneValue() bool { return len(s.wishers) > 0 && hasOneValue(s.wishers[0].wish) }

func hasOneValue(wish record.Wish) bool {
	return wish.Type == record.CNAME || wish.Extra.OrZero().Alias.On.Value
}

// firstMark is the set's first mark of one side, or nil.
func (s *setPlan) firstMark(of side) *foundMark { return firstOfSide(s.marks, of) }

func firstOfSide(marks []*foundMark, of side) *foundMark {
	for _, m := range marks {
		if m.side == of {
			return m
		}
	}
	return nil
}

// covering lists the marks that cover v most closely for one side. It may include marks of the other side.
func (s *setPlan) covering(of side, v record.Value) []*foundMark {
	if listing := s.listing[v]; firstOfSide(listing, of) != nil {
		return listing
	}
	return s.whole
}

func (s *setPlan) markOn(of side, v record.Value) *foundMark {
	return firstOfSide(s.covering(of, v), of)
}

func (s *setPlan) addMark(m *foundMark) {
	s.marks = append(s.marks, m)
	if !m.Partial {
		s.whole = append(s.whole, m)
		return
	}
	if s.listing == nil {
		s.listing = map[record.Value][]*foundMark{}
	}
	for _, v := range m.Values {
		s.listing[v] = append(s.listing[v], m)
	}
}

func (c *classPlan) set(key record.Key) *setPlan {
	for _, s := range c.sets {
		if s.key == key {
			return s
		}
	}
	s := &setPlan{key: key, old: record.Lookup(c.Sets, c.name, key)}
	c.sets = append(c.sets, s)
	return s
}

// findSets makes a setPlan for each set, mark and wish of the class.
func (c *classPlan) findSets() {
	for _, set := range c.Sets {
		if set.Name == c.name && classOf(set.Type) == c.class {
			c.set(set.Key)
		}
	}
	for _, w := range c.wants {
		for _, wish := range w.Wishes {
			c.set(wish.Key)
		}
	}
	for i := range c.marks {
		m := &c.marks[i]
		if classOf(m.Type) != c.class {
			continue
		}
		if c.marked == nil {
			c.marked = map[mark.Claimant]bool{}
		}
		c.marked[m.By] = true
		s := c.set(m.Key)
		if c.isOurs(m) && c.manages(m.Type) {
			m.side = ours
		} else if !m.Loose || s.old != nil || !c.isOurs(m) {
			m.side = theirs
		}
		c.result.Undecided = c.result.Undecided || c.isOurs(m) && m.side != ours && s.old != nil // its type is not managed now
		s.addMark(m)
	}
	for _, s := range c.sets {
		c.findOwners(s)
	}
}

// findOwners says of each value whose it is.
func (c *classPlan) findOwners(s *setPlan) {
	if s.firstMark(ours) != nil {
		// What another tool's format says about a set that we have marked is a leftover.
		for _, m := range s.marks {
			if m.side == theirs && !m.Ours && !c.adoptable(m) {
				m.side = ignored
			}
		}
	}
	if s.old == nil {
		return
	}
	s.values = make([]value, len(s.old.Records))
	for i, r := range s.old.Records {
		own, other := s.markOn(ours, r.Value), s.markOn(theirs, r.Value)
		s.values[i] = value{Record: r, theirs: other != nil}
		// A mark that lists the value outranks one for the whole set.
		if v := &s.values[i]; own != nil && (other == nil || own.Partial || !other.Partial) {
			v.ours, v.mark, v.by = true, own, own.By
		}
	}
	c.disownAdditions(s)
	for i := range s.values {
		v := &s.values[i]
		s.owned = s.owned || v.ours
		if !v.ours && !v.theirs && s.unmarked == nil {
			s.unmarked = v
		}
	}
}

// disownAdditions deals with a mark for a whole set whose type is owned by value.
// If the set has all that the mark's claimant asks for, and the claimant has not
// just changed, then the set's other values were added by someone else.
func (c *classPlan) disownAdditions(s *setPlan) {
	m := c.unchangedWholeMark(s)
	if m == nil {
		return
	}
	asked := map[record.Value]bool{}
	for _, w := range c.wantsOf(m.By) {
		for _, wish := range w.Wishes {
			for _, v := range wish.Values {
				asked[v] = true
				if wish.Key != s.key || !s.old.Has(v) {
					return
				}
			}
		}
	}
	for i := range s.values {
		if v := &s.values[i]; len(asked) > 0 && v.mark == m && !asked[v.Value] {
			v.ours, v.mark, v.by = false, nil, mark.Claimant{}
		}
	}
}

// unchangedWholeMark is our mark for the whole of a set whose type is owned by
// value, unless its claimant was just seen to change. Such marks are rewritten
// only when there is a reason to write.
func (c *classPlan) unchangedWholeMark(s *setPlan) *foundMark {
	m := firstOfSide(s.whole, ours)
	if m == nil || m.Loose || !mark.OwnedByValue(s.key.Type) || c.evidenceAbout(m.By) == Deleted {
		return nil
	}
	return m
}
