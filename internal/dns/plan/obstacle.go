package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// refuseBlocked turns away wants that other people's records, or the policy, stand in the way of.
func (c *contest) refuseBlocked() {
	for _, w := range c.wants {
		for _, wish := range w.Wishes {
			if v := c.obstacle(w, wish); v.State == claim.Failed {
				w.Refuse(v)
				break
			}
		}
	}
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
