package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// refuseBlocked refuses wants that other people's records, or the policy, stand in the way of.
func (c *classPlan) refuseBlocked() {
	for _, w := range c.wants {
		c.refuseIfBlocked(w)
	}
}

func (c *classPlan) refuseIfBlocked(w *Want) {
	for _, wish := range w.Wishes {
		if v := c.obstacle(w, wish); v.State == claim.Failed {
			w.Refuse(v)
			return
		}
	}
}

// obstacle finds what keeps a wish from being written.
func (c *classPlan) obstacle(w *Want, wish record.Wish) claim.Verdict {
	own := c.set(wish.Key)
	for _, s := range c.sets {
		// A set that we already hold is kept current whatever has appeared beside it.
		if own.owned && s != own {
			continue
		}
		if v := c.obstacleIn(s, own, w, wish); v.State == claim.Failed {
			return v
		}
	}
	if own.old != nil || c.Zone.ApexCNAME && c.name == c.Zone.Name {
		return claim.Verdict{}
	}
	for _, set := range c.after {
		if set.Name != c.name || classOf(set.Type) == c.class || !clash(set.Key, wish.Key) || c.holdsOnlyReplacedMarks(set) {
			continue
		}
		if slices.ContainsFunc(c.result.Removals, func(r Removal) bool { return r.Key == set.Key }) {
			return claim.Failure(claim.ReasonConflict, "the %s record here is waiting to be removed; see signpost status if it stays", set.Type)
		}
		return claim.Failure(claim.ReasonConflict, "the zone has a %s record here, and a CNAME cannot stand beside anything else; remove one of them", set.Type)
	}
	return claim.Verdict{}
}

// obstacleIn finds what, in one set of the class, keeps a wish for the set own from being written.
func (c *classPlan) obstacleIn(s, own *setPlan, w *Want, wish record.Wish) claim.Verdict {
	clashes := clash(s.key, wish.Key)
	if !c.Policy.Deletes() && s.old != nil && clashes {
		return claim.Failure(claim.ReasonNotAllowed, "the %s record would have to go, and --policy=%s deletes nothing; delete it by hand", s.key.Type, c.Policy)
	}
	// Sets with different routing identifiers stand side by side.
	sideBySide := s.key.ID != "" && wish.ID != "" && s.key.ID != wish.ID && !clashes
	for _, m := range s.marks {
		if m.side != theirs || sideBySide {
			continue
		}
		shares := c.class == textClass && m.Partial || w.Shared && m.Shared && wish.Type != record.CNAME && m.Type != record.CNAME
		leftOver := m.Loose && s.old == nil && s != own
		if !shares && !leftOver && !c.adoptable(m) && !c.isOurs(m) {
			return ownedBy(m, w)
		}
	}
	heldApart := sideBySide && c.sharing.holderScope(s.key.ID) != c.sharing.holderScope(wish.ID)
	if s.unmarked != nil && !own.owned && !c.AdoptUnowned && c.class != textClass && !heldApart {
		return claim.Failure(claim.ReasonConflict, "the zone has %s %s here without a signpost mark; delete that record, or let signpost take such records with --adopt-from=unowned",
			s.key.Type, s.unmarked.Value)
	}
	if clashes && s.old != nil && !c.manages(s.key.Type) {
		return claim.Failure(claim.ReasonConflict, "the zone has a %s record here, a type that is not managed; delete it by hand", s.key.Type)
	}
	return claim.Verdict{}
}

// holdsOnlyReplacedMarks reports whether set will be gone once we have taken the name over.
func (c *classPlan) holdsOnlyReplacedMarks(set record.Set) bool {
	for _, r := range set.Records {
		if !slices.ContainsFunc(c.marks, func(m foundMark) bool {
			return m.Entry.Name == set.Name && m.Entry.Value == r.Value && (c.isOurs(&m) || c.adoptable(&m))
		}) {
			return false
		}
	}
	return true
}

func ownedBy(m *foundMark, w *Want) claim.Verdict {
	switch {
	case m.Inherited:
		return claim.Failure(claim.ReasonConflict, "the dynamic DNS controller left this name to %s; ask for it there, or take it over with --adopt-from=%s", m.Entry.Value, m.Owner)
	case m.Shared != w.Shared:
		return claim.Failure(claim.ReasonConflict, "owner %q holds this name; to share it, set signpost.dev/shared: \"true\" on every side, or take it over with --adopt-from=%s", m.Owner, m.Owner)
	}
	return claim.Failure(claim.ReasonConflict, "owner %q holds this name; remove it there, or take it over with --adopt-from=%s", m.Owner, m.Owner)
}
