package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
)

// refuseOtherParties finds the party that holds the class and refuses the others.
func (c *classPlan) refuseOtherParties() {
	if c.class == textClass || len(c.wants) == 1 && len(c.marked) == 0 {
		return
	}
	bestOfParty := map[string]*Want{}
	for _, w := range slices.Backward(c.wants) {
		bestOfParty[c.sharing.party(w.By)] = w
	}
	holders := map[string]mark.Claimant{}
	losers := map[*Want]mark.Claimant{}
	for _, w := range c.wants {
		if w.failed() { // it keeps what it holds, but wins nothing
			continue
		}
		scope := c.sharing.holderScope(w.setID())
		holder, known := holders[scope]
		if !known {
			holder = c.holder(scope, bestOfParty)
			holders[scope] = holder
		}
		if c.sharing.party(w.By) != c.sharing.party(holder) {
			losers[w] = holder
		}
	}
	for w, holder := range losers {
		w.Refuse(heldBy(holder, bestOfParty[c.sharing.party(holder)]))
	}
}

// holder is the claimant in a mark whose party is still there, or else that of the best want.
func (c *classPlan) holder(scope string, bestOfParty map[string]*Want) mark.Claimant {
	for i := range c.marks {
		m := &c.marks[i]
		if classOf(m.Type) != c.class || !c.isOurs(m) && !c.adoptable(m) || c.sharing.holderScope(m.ID) != scope {
			continue
		}
		if bestOfParty[c.sharing.party(m.By)] != nil || c.isOurs(m) && c.causeFor(m) == Unknown {
			return m.By
		}
	}
	best := slices.IndexFunc(c.wants, func(w *Want) bool {
		return !w.failed() && (len(w.Wishes) == 0 || c.sharing.holderScope(w.setID()) == scope)
	})
	return c.wants[best].By
}

// heldBy is the verdict for a want that lost to holder. w is the best want of the holder's party, or nil.
func heldBy(holder mark.Claimant, w *Want) claim.Verdict {
	if w != nil {
		return claim.Failure(claim.ReasonConflict, "%s holds this name; remove it there or choose another", w.Object)
	}
	return claim.Failure(claim.ReasonConflict, "a %s that signpost cannot read at the moment holds this name; choose another, or see the operator's log", holder.Kind)
}
