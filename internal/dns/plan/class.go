package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// contest is the planning of one class at one name.
type contest struct {
	*planner
	class class
	// wants are those of the class, best first.
	wants []*Want
	slots []*slot
	// awaited says that a mark names a claimant that cannot be read.
	awaited bool
}

func (p *planner) planClass(cl class) {
	c := contest{planner: p, class: cl}
	for i := range p.Wants {
		if w := &p.Wants[i]; w.class() == cl {
			c.wants = append(c.wants, w)
		}
	}
	// Each step may refuse wants, which from then on ask for nothing and keep what they have.
	c.survey()
	c.sharing.rank(&c)
	c.refuseBlocked()
	left := c.refuseOtherParties()
	c.adopt()
	c.keepUnknown()
	c.admit()
	c.spareAdopted()

	wished := slices.ContainsFunc(c.slots, func(s *slot) bool { return len(s.wishers) > 0 })
	switch {
	case !c.ownsRecords() || c.keepsAny():
	case !wished && (len(c.wants) > 0 || c.awaited):
		// Someone wants the name and cannot say what for: it goes on resolving.
		c.freeze()
	case c.Remove || !c.deletes() && !wished:
	case !wished:
		c.result.Orphan = true
		c.freeze()
	case left:
		c.result.Handover = true
		c.freeze()
		for _, w := range c.wants {
			w.Refuse(claim.Verdict{State: claim.Pending, Reason: claim.ReasonPending, Message: "the last holder has just gone"})
		}
	}
	for _, s := range c.slots {
		c.build(s)
	}
	for i := range p.Wants {
		if w := &p.Wants[i]; len(w.Wishes) > 0 && w.class() == cl {
			p.result.Verdicts[i] = claim.Verdict{State: claim.Published, Reason: claim.ReasonPublished}
		}
	}
}

func (c *contest) deletes() bool { return c.Policy != UpsertOnly && c.Policy != CreateOnly }

func (c *contest) ownsRecords() bool {
	return slices.ContainsFunc(c.slots, func(s *slot) bool { return slices.ContainsFunc(s.values, func(v value) bool { return v.ours }) })
}

func (c *contest) keepsAny() bool {
	return slices.ContainsFunc(c.slots, func(s *slot) bool { return s.keeps() })
}

func (c *contest) freeze() {
	for _, s := range c.slots {
		s.frozen = s.frozen || s.old != nil || len(s.wishers) > 0
	}
}

// keepUnknown keeps our values whose claimant may still want them.
func (c *contest) keepUnknown() {
	for _, s := range c.slots {
		for _, i := range s.marks {
			if m := c.marks[i]; !c.asks(m.By) && c.isOurs(m) && c.unread(m.By) {
				s.frozen, c.awaited = s.frozen || s.old == nil, true
			}
		}
		for i := range s.values {
			if v := &s.values[i]; v.ours && (!v.adopted || c.asks(v.by)) {
				c.keepIfWanted(s, v)
			}
		}
	}
}

// keepIfWanted asks every claimant whose mark fits a value best: an interrupted
// write may have left two. One that wishes for the value now settles whose it is.
func (c *contest) keepIfWanted(s *slot, v *value) {
	best, _ := c.covering(s.marks, v.Value)
	for _, i := range s.marks {
		m, ok := c.covering([]int{i}, v.Value)
		switch {
		case !ok || m.Partial != best.Partial:
		case c.wishes(m.By, v.Value):
			v.kept, v.by = c.mayWant(m.By, s.key), m.By
			return
		case !v.kept && c.mayWant(m.By, s.key):
			v.kept, v.by = true, m.By
		}
	}
}

func (c *contest) wishes(by mark.Claimant, v record.Value) bool {
	return slices.ContainsFunc(c.wants, func(w *Want) bool {
		return w.By == by && slices.ContainsFunc(w.Wishes, func(x record.Wish) bool { return slices.Contains(x.Values, v) })
	})
}

func (c *contest) asks(by mark.Claimant) bool {
	return slices.ContainsFunc(c.wants, func(w *Want) bool { return w.By == by })
}

// mayWant reports whether a claimant may want values in a set that it does not ask for now.
func (c *contest) mayWant(by mark.Claimant, key record.Key) bool {
	var stated, replaced, refusedBeside bool
	for _, w := range c.wants {
		if !by.Covers(w.By) {
			continue
		}
		if slices.Contains(w.Unknown, key.Type) {
			if w.meant == nil || slices.Contains(w.meant, key.Type) {
				return true
			}
			refusedBeside = true
		}
		for _, wish := range w.Wishes {
			stated, replaced = stated || wish.Key == key, replaced || clash(wish.Key, key)
		}
	}
	return !stated && (refusedBeside || !replaced && c.unread(by))
}

// admit merges the wants that are left, best first, and turns away those that do not go together.
func (c *contest) admit() {
	for _, w := range c.wants {
		if v := c.rival(w); v.State == claim.Failed {
			w.Refuse(v)
		}
		for _, wish := range w.Wishes {
			if n := c.slot(wish.Key).sizeWith(wish); n > MaxValues {
				w.Refuse(failed(claim.ReasonLimitExceeded, "the %s set would have %d values, and the limit is %d; publish fewer", wish.Type, n, MaxValues))
				c.keepUnknown() // or a rival could push out its values by growing
			}
		}
		for _, wish := range w.Wishes {
			c.slot(wish.Key).admit(w, wish)
		}
	}
}

func (c *contest) rival(w *Want) claim.Verdict {
	for _, wish := range w.Wishes {
		for _, s := range c.slots {
			if v := c.sharing.objection(s, w, wish); v.State == claim.Failed {
				return v
			}
			single := wish.Type == record.CNAME || wish.Extra.OrZero().Alias.On.Value || s.isAlias()
			clashes := clash(s.key, wish.Key)
			if !clashes && (s.key != wish.Key || !single) {
				continue
			}
			for _, o := range s.wishers {
				if clashes || !slices.Equal(o.wish.Values, wish.Values) {
					return failed(claim.ReasonConflict, "%s wants %s %s here, which cannot stand beside %s %s; make them agree",
						o.want.Object, o.wish.Type, o.wish.Values[0], wish.Type, wish.Values[0])
				}
			}
			for _, v := range s.values {
				if v.kept && (clashes || v.Value != wish.Values[0]) {
					return failed(claim.ReasonConflict, "%s %s is kept for a %s whose target is unknown at the moment; mend or remove that object", s.key.Type, v.Value, v.by.Kind)
				}
			}
		}
	}
	return claim.Verdict{}
}

// clash reports whether two different sets cannot stand at one name: a CNAME
// and another type, or a plain set and one with a routing policy.
func clash(a, b record.Key) bool {
	if a.Type == b.Type {
		return (a.ID == "") != (b.ID == "")
	}
	return a.Type == record.CNAME || b.Type == record.CNAME
}
