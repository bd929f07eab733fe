package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// classPlan is the planning of one class at one name.
type classPlan struct {
	*planner
	class class
	// wants are those of the class, best first.
	wants []*Want
	sets  []*setPlan
	// marked has the claimants that a mark of the class names.
	marked map[mark.Claimant]bool
	// byClaimant indexes wants. It is built when first needed, since a new name needs none.
	byClaimant map[mark.Claimant][]*Want
}

func (p *planner) planClass(cl class) {
	c := classPlan{planner: p, class: cl}
	for i := range p.Wants {
		if w := &p.Wants[i]; w.class() == cl {
			c.wants = append(c.wants, w)
		}
	}
	// Each step may refuse wants, which from then on ask for nothing and keep what they have.
	c.findSets()
	c.sharing.rank(&c)
	c.refuseBlocked()
	c.refuseOtherParties()
	c.useFallbacks()
	c.adopt()
	c.keepPossiblyWanted()
	if refusedAny := c.admit(); refusedAny {
		c.keepPossiblyWanted()
	}
	c.undoNeedlessAdoption()
	c.listRemovals()
	for _, s := range c.sets {
		c.leaveOutFailing(s)
		c.build(s)
	}
	c.reportChecked()
	for i := range p.Wants {
		if w := &p.Wants[i]; len(w.Wishes) > 0 && w.class() == cl {
			p.result.Verdicts[i] = claim.Verdict{State: claim.Published, Reason: claim.ReasonPublished}
		}
	}
}

// wantsOf lists the wants that a mark's claimant stands for.
func (c *classPlan) wantsOf(by mark.Claimant) []*Want {
	if c.byClaimant == nil {
		c.byClaimant = make(map[mark.Claimant][]*Want, len(c.wants))
		for _, w := range c.wants {
			anyOfKind := mark.Claimant{Kind: w.By.Kind}
			c.byClaimant[w.By] = append(c.byClaimant[w.By], w)
			c.byClaimant[anyOfKind] = append(c.byClaimant[anyOfKind], w)
		}
	}
	return c.byClaimant[by]
}

func (c *classPlan) hasWishers() bool {
	return slices.ContainsFunc(c.sets, func(s *setPlan) bool { return len(s.wishers) > 0 })
}

// admit merges the wants that are left, best first, and refuses those that do not go together.
func (c *classPlan) admit() (refusedAny bool) {
	for _, w := range c.wants {
		if v := c.conflict(w); v.State == claim.Failed {
			w.Refuse(v)
			w.yielded, refusedAny = c.sharing.losersYield(), true
		}
		for _, wish := range w.Wishes {
			if n := c.set(wish.Key).sizeWith(wish); n > MaxValues {
				w.Refuse(claim.Failure(claim.ReasonLimitExceeded, "the %s set would have %d values, and the limit is %d; publish fewer", wish.Type, n, MaxValues))
				refusedAny = true
			}
		}
		for _, wish := range w.Wishes {
			c.set(wish.Key).admit(w, wish)
		}
	}
	return refusedAny
}

// conflict says why a want cannot stand beside those admitted so far, or beside a kept value.
func (c *classPlan) conflict(w *Want) claim.Verdict {
	for _, wish := range w.Wishes {
		for _, s := range c.sets {
			if v := c.sharing.objection(s, w, wish); v.State == claim.Failed {
				return v
			}
			clashes := clash(s.key, wish.Key)
			if !clashes && (s.key != wish.Key || !hasOneValue(wish) && !s.hasOneValue()) {
				continue
			}
			if len(s.wishers) > 0 && (clashes || !slices.Equal(s.wished, wish.Values)) {
				first := s.wishers[0]
				return claim.Failure(claim.ReasonConflict, "%s wants %s %s here, which cannot stand beside %s %s; make them agree",
					first.want.Object, first.wish.Type, first.wish.Values[0], wish.Type, wish.Values[0])
			}
			for _, v := range s.kept {
				if clashes || v.Value != wish.Values[0] {
					return claim.Failure(claim.ReasonConflict, "%s %s is kept for a %s whose target is unknown at the moment; mend or remove that object", s.key.Type, v.Value, v.by.Kind)
				}
			}
		}
	}
	return claim.Verdict{}
}

// displaced reports whether DNS leaves no room for s's unwished values beside what is wished for.
func (c *classPlan) displaced(s *setPlan) bool {
	return s.hasOneValue() || slices.ContainsFunc(c.sets, func(o *setPlan) bool { return len(o.wishers) > 0 && clash(o.key, s.key) })
}

// clash reports whether two different sets cannot stand at one name: a CNAME
// and another type, or a plain set and one with a routing policy.
func clash(a, b record.Key) bool {
	if a.Type == b.Type {
		return (a.ID == "") != (b.ID == "")
	}
	return a.Type == record.CNAME || b.Type == record.CNAME
}
