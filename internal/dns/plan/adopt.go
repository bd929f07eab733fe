package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

func (c *classPlan) adoptable(m *foundMark) bool {
	if m.Inherited && len(c.wantsOf(m.By)) > 0 {
		return true
	}
	return slices.Contains(c.Adopt, m.Owner) || m.Inherited && c.AdoptUnowned || c.handedOver(m)
}

// handedOver reports whether a sibling's mark is for one object alone, which has now come to us.
// A claim that has been written takes nothing back, so two shards that both match an object soon stop taking turns.
func (c *classPlan) handedOver(m *foundMark) bool {
	return slices.Contains(c.Siblings, m.Owner) && m.Install == c.Install && m.By.Object != "" && !m.More && !m.Shared &&
		slices.ContainsFunc(c.wantsOf(m.By), func(w *Want) bool { return w.New })
}

// adopt takes what we may take of the sets that we wish for, or that are in their way.
func (c *classPlan) adopt() {
	for _, s := range c.sets {
		if s.firstMark(theirs) == nil && (!c.AdoptUnowned || s.unmarked == nil) {
			continue
		}
		wished := c.wishedInOrAgainst(s)
		if len(wished) == 0 {
			continue
		}
		for _, m := range s.marks {
			if m.side == theirs && c.adoptable(m) {
				m.side = ours
			}
		}
		// Unmarked text is somebody's SPF record, and so is a value that was added beside ours.
		onlyWished := c.class == textClass || s.owned && mark.OwnedByValue(s.key.Type)
		for i := range s.values {
			v := &s.values[i]
			free := !v.ours && !v.theirs && c.AdoptUnowned && (!onlyWished || wished[v.Value])
			v.theirs = s.markOn(theirs, v.Value) != nil
			m := s.markOn(ours, v.Value)
			switch {
			case v.ours:
			case m != nil && !v.theirs && !c.isOurs(m):
				v.ours, v.adopted, v.mark, v.by, s.owned = true, true, m, m.By, true
			case free:
				v.ours, v.adopted, s.owned = true, true, true
			}
		}
	}
}

// wishedInOrAgainst has the values that are wished for in s, or in a set that cannot stand beside it.
func (c *classPlan) wishedInOrAgainst(s *setPlan) map[record.Value]bool {
	wished := map[record.Value]bool{}
	for _, w := range c.wants {
		for _, wish := range w.Wishes {
			if wish.Key != s.key && !clash(wish.Key, s.key) {
				continue
			}
			for _, v := range wish.Values {
				wished[v] = true
			}
		}
	}
	return wished
}

// undoNeedlessAdoption leaves a set as it is if it was adopted only for wants that have since been refused.
func (c *classPlan) undoNeedlessAdoption() {
	for _, s := range c.sets {
		if slices.ContainsFunc(s.values, func(v value) bool { return v.adopted }) && len(s.wishers) == 0 && !c.displaced(s) {
			s.frozen = true
		}
	}
}
