package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// refuseOtherParties finds the party that holds the class and turns the others
// away. It reports whether the party in our marks has left.
func (c *contest) refuseOtherParties() (left bool) {
	if c.class == class(record.TXT) {
		return false
	}
	losers := map[*Want]claim.Verdict{}
	for _, w := range c.wants {
		if w.failed() { // it keeps what it holds, but wins nothing
			continue
		}
		holder, gone := c.holder(w.setID())
		if left = left || gone; !c.sameParty(w.By, holder) {
			losers[w] = c.heldBy(holder)
		}
	}
	for w, verdict := range losers {
		w.Refuse(verdict)
	}
	return left
}

// holder is the claimant in a mark whose party is still there, or else that of the best want.
func (c *contest) holder(setID string) (_ mark.Claimant, left bool) {
	for _, m := range c.marks {
		if classOf(m.Type) != c.class || !c.isOurs(m) && !c.adoptable(m) || c.sharing.separate(m.ID, setID) {
			continue
		}
		if c.firstOf(m.By) != nil || c.isOurs(m) && c.unread(m.By) {
			return m.By, false
		}
		left = left || c.isOurs(m)
	}
	best := slices.IndexFunc(c.wants, func(w *Want) bool {
		return !w.failed() && (len(w.Wishes) == 0 || !c.sharing.separate(w.setID(), setID))
	})
	return c.wants[best].By, left
}

func (c *contest) sameParty(a, b mark.Claimant) bool { return c.sharing.party(a) == c.sharing.party(b) }

// firstOf is the best want of a claimant's party, or nil.
func (c *contest) firstOf(by mark.Claimant) *Want {
	for _, w := range c.wants {
		if c.sameParty(w.By, by) {
			return w
		}
	}
	return nil
}

func (c *contest) heldBy(holder mark.Claimant) claim.Verdict {
	if w := c.firstOf(holder); w != nil {
		return failed(claim.ReasonConflict, "%s holds this name; remove it there or choose another", w.Object)
	}
	return failed(claim.ReasonConflict, "a %s that signpost cannot read at the moment holds this name; choose another, or see the operator's log", holder.Kind)
}
