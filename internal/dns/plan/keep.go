package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// keepPossiblyWanted keeps our values that a claimant may want though it does not ask for them now.
func (c *classPlan) keepPossiblyWanted() {
	for _, s := range c.sets {
		if s.old == nil {
			// The marks of a missing set still say who holds the name.
			s.frozen = slices.ContainsFunc(s.marks, func(m *foundMark) bool { return m.side == ours && c.namesUnreadClaimant(m) })
			continue
		}
		if c.displaced(s) {
			continue
		}
		k := keeper{classPlan: c, set: s}
		s.kept = nil
		for i := range s.values {
			if v := &s.values[i]; v.ours && (!v.adopted || len(c.wantsOf(v.by)) > 0) {
				k.decide(v)
				if v.kept {
					s.kept = append(s.kept, v)
				}
			}
		}
	}
}

// namesUnreadClaimant reports whether a mark of ours names a claimant that has no want here and cannot be read.
func (c *classPlan) namesUnreadClaimant(m *foundMark) bool {
	return c.isOurs(m) && len(c.wantsOf(m.By)) == 0 && c.causeFor(m) == Unknown
}

// keeper decides which values of one set are kept. It remembers its answers,
// so that its work grows with the sum of values and wants and not with their product.
type keeper struct {
	*classPlan
	set       *setPlan
	answers   map[mark.Claimant]bool
	lastKnown map[record.Value]mark.Claimant
}

// decide asks the claimant of every mark that covers v most closely: an interrupted
// write may have left two. One that asks for the value now settles whose it is.
func (k *keeper) decide(v *value) {
	for _, m := range k.set.covering(ours, v.Value) {
		switch {
		case m.side != ours:
		case slices.ContainsFunc(k.wantsOf(m.By), func(w *Want) bool { return w.asksFor(k.set.key, v.Value) }):
			v.kept, v.mark, v.by = k.mayWant(m), m, m.By
			return
		case !v.kept && k.mayWant(m) && !k.isFormer(m.By, v.Value):
			v.kept, v.mark, v.by = true, m, m.By
		}
	}
	if by, ok := k.lastAskedFor(v.Value); ok && !v.kept {
		v.kept, v.by = true, by
	}
}

// isFormer reports whether a claimant is known to have given v up, whatever else about it is unknown.
func (k *keeper) isFormer(by mark.Claimant, v record.Value) bool {
	wants := k.wantsOf(by)
	return len(wants) > 0 && !slices.ContainsFunc(wants, func(w *Want) bool { return len(w.Wishes) == 0 || !slices.Contains(w.Former, v) })
}

// lastAskedFor finds a claimant that asked for v before its target became unknown.
func (k *keeper) lastAskedFor(v record.Value) (mark.Claimant, bool) {
	if k.lastKnown == nil {
		k.lastKnown = map[record.Value]mark.Claimant{}
		for _, w := range k.wants {
			for _, d := range w.LastKnown {
				if d.Type == k.set.key.Type && !w.failed() {
					k.lastKnown[d.Value] = w.By
				}
			}
		}
	}
	by, ok := k.lastKnown[v]
	return by, ok
}

// mayWant reports whether a mark's claimant may want values in the set that it does not ask for now.
func (k *keeper) mayWant(m *foundMark) bool {
	answer, known := k.answers[m.By]
	if !known {
		answer = k.mayWantUnasked(m)
		if k.answers == nil {
			k.answers = map[mark.Claimant]bool{}
		}
		k.answers[m.By] = answer
	}
	return answer
}

func (k *keeper) mayWantUnasked(m *foundMark) bool {
	key := k.set.key
	var asksForSet, asksForNewValue, mayHaveOthers, asksForReplacement, refusedForOtherType bool
	for _, w := range k.wantsOf(m.By) {
		if w.yielded {
			return false
		}
		if slices.Contains(w.Unknown, key.Type) && !w.OnlyLastKnown {
			if w.refusedTypes == nil || slices.Contains(w.refusedTypes, key.Type) {
				return true
			}
			refusedForOtherType = true
		}
		for _, wish := range w.Wishes {
			asksForReplacement = asksForReplacement || clash(wish.Key, key)
			if wish.Key == key {
				asksForSet = true
				mayHaveOthers = mayHaveOthers || w.MayHaveOthers && len(wish.Values) < len(k.set.values)
				asksForNewValue = asksForNewValue || slices.ContainsFunc(wish.Values, func(v record.Value) bool { return !k.set.old.Has(v) })
			}
		}
	}
	if asksForSet {
		// Fewer values and no new one is what a claim that we cannot read looks like.
		k.result.LacksEvidence = k.result.LacksEvidence || mayHaveOthers
		return mayHaveOthers && !asksForNewValue
	}
	return refusedForOtherType || !asksForReplacement && k.causeFor(m) == Unknown
}
