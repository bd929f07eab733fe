package guard

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Hold is the names in one zone that one judgement held for one cause. Names
// leave a hold and never join it, so to approve its ID is to approve no more than was shown.
type Hold struct {
	ID string `json:"id"`
	Zone
	Cause plan.Cause `json:"cause"`
	// Types are the record types that would go, over all names.
	Types []record.Type `json:"types,omitempty"`
	Names []record.Name `json:"names,omitempty"`
	// Unlisted is the number of names, in place of Names, where there were too
	// many to store. The hold then covers all unclaimed names of its zone.
	Unlisted int `json:"unlisted,omitempty"`
}

// Same reports whether both are one hold, whatever names are left in it.
func (h Hold) Same(o Hold) bool { return h.ID == o.ID && h.Zone == o.Zone && h.Cause == o.Cause }

// Equal reports whether both hold the same names.
func (h Hold) Equal(o Hold) bool {
	return h.Same(o) && h.Unlisted == o.Unlisted && slices.Equal(h.Types, o.Types) && slices.Equal(h.Names, o.Names)
}

// Version changes whenever Holds or Pending may have.
func (g *Guard) Version() int { return g.version }

// EverHeld reports whether any hold has been made or restored so far.
func (g *Guard) EverHeld() bool { return len(g.zonesWithHolds) > 0 }

// HasHolds reports whether Holds would list any.
func (g *Guard) HasHolds() bool {
	for _, r := range g.requests {
		if r.hold != "" {
			return true
		}
	}
	return len(g.wholeZones) > 0
}

// Holds lists all holds, to be stored. A name stays in its hold until its records are gone.
func (g *Guard) Holds() []Hold {
	holds := g.collect(func(r *request) bool { return r.hold != "" })
	for _, whole := range g.wholeZones {
		holds = append(slices.DeleteFunc(holds, func(h Hold) bool { return h.ID == whole.ID }), whole)
	}
	return Sorted(holds)
}

// Pending lists the holds with only those names whose removal waits for approval right now.
func (g *Guard) Pending() []Hold {
	return Sorted(g.collect(func(r *request) bool { return r.state == held }))
}

// PendingAt is the cause for which a name's removal waits for approval, or Unknown.
func (g *Guard) PendingAt(at Place) plan.Cause {
	if r := g.requests[at]; r != nil && r.state == held {
		return r.cause
	}
	return plan.Unknown
}

func (g *Guard) collect(include func(*request) bool) []Hold {
	type key struct {
		id string
		holdKey
	}
	holds := map[key]Hold{}
	for at, r := range g.requests {
		if k := (key{r.hold, holdKey{at.Zone, r.cause}}); include(r) {
			h := Hold{ID: r.hold, Zone: at.Zone, Cause: r.cause, Types: holds[k].Types, Names: append(holds[k].Names, at.Name)}
			for _, t := range r.heldTypes {
				h.Types = withType(h.Types, t)
			}
			holds[k] = h
		}
	}
	return slices.Collect(maps.Values(holds))
}

// Sorted puts holds, and the names in each, in order.
func Sorted(holds []Hold) []Hold {
	for _, h := range holds {
		slices.Sort(h.Names)
	}
	slices.SortFunc(holds, func(a, b Hold) int {
		return cmp.Or(cmp.Compare(a.Provider, b.Provider), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Zone.ID, b.Zone.ID), cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.ID, b.ID))
	})
	return holds
}

// Restore takes in stored holds, and returns the names that it did not know of.
// Those must be planned, since they may have been claimed again meanwhile.
func (g *Guard) Restore(holds []Hold) (unknown []Place) {
	known := map[string]bool{}
	for _, r := range g.requests {
		known[r.hold] = true
	}
	for _, h := range holds {
		g.zonesWithHolds[h.Zone] = true
		if h.Unlisted > 0 && !known[h.ID] {
			g.wholeZones[h.Zone] = h
		}
		for _, name := range h.Names {
			at := Place{h.Zone, name}
			if g.requests[at] == nil {
				g.requests[at], unknown = &request{}, append(unknown, at)
			}
			r := g.requests[at]
			if r.state == waiting && !r.approved && covers(h, r) {
				g.putOnHold(at, r, h.ID)
			}
			if r.hold, r.heldTypes = h.ID, h.Types; r.cause <= plan.Unseen {
				r.cause = h.Cause
			} else if r.cause > h.Cause {
				r.hold = idWithCause(r.hold, r.cause)
			}
		}
	}
	for at, r := range g.burst {
		g.joinWholeZoneHold(at, r)
	}
	g.version++
	return unknown
}

// ShareIDs gives held names the IDs that they have in another replica's holds, so that one approval covers both.
func (g *Guard) ShareIDs(holds []Hold) {
	for _, h := range holds {
		for at, r := range g.requests {
			if _, listed := slices.BinarySearch(h.Names, at.Name); r.state == held && at.Zone == h.Zone && (listed || h.Unlisted > 0) {
				r.hold = h.ID
			}
		}
	}
}

// joinWholeZoneHold puts an unseen removal into its zone's hold, if that was too long to list.
func (g *Guard) joinWholeZoneHold(at Place, r *request) {
	if whole, ok := g.wholeZones[at.Zone]; ok && r.hold == "" && !r.approved && r.cause == plan.Unseen && covers(whole, r) {
		g.putOnHold(at, r, whole.ID)
	}
}

// covers reports whether a hold has all the record types that a request would remove, and a cause that calls for as much caution.
func covers(h Hold, r *request) bool {
	return r.cause <= max(h.Cause, plan.Unseen) &&
		!slices.ContainsFunc(r.removals, func(removal plan.Removal) bool { return removal.Type != "" && !slices.Contains(h.Types, removal.Type) })
}

// isHeldElsewhere reports whether a hold at another provider of the same zone has the name.
func (g *Guard) isHeldElsewhere(at Place) bool {
	for zone := range g.zonesWithHolds {
		if zone.Name != at.Zone.Name {
			continue
		}
		_, wholeZone := g.wholeZones[zone]
		if other := g.requests[Place{zone, at.Name}]; wholeZone || zone != at.Zone && other != nil && other.hold != "" && !other.approved {
			return true
		}
	}
	return false
}

// CloseZone says that every name of a zone has been planned with nothing left
// undecided. A hold that covered the whole zone now has its names again.
func (g *Guard) CloseZone(zone Zone) {
	if _, ok := g.wholeZones[zone]; ok {
		delete(g.wholeZones, zone)
		g.version++
	}
}

// Approve has the next Decide grant the pending removals of some holds, and reports how many there are.
func (g *Guard) Approve(ids []string, now time.Time) (approved int) {
	for at, r := range g.requests {
		if r.state != held || !slices.Contains(ids, r.hold) {
			continue
		}
		if len(g.burst) == 0 {
			g.first, g.last = now, now.Add(-g.gap()) // an approved removal has waited long enough
		}
		r.state, r.approved, g.burst[at] = waiting, true, r
		approved++
		g.version++
	}
	for zone, whole := range g.wholeZones {
		if slices.Contains(ids, whole.ID) {
			g.CloseZone(zone) // Otherwise the approval would cover names that are found later.
		}
	}
	return approved
}

// EndSuspended ends the approved holds of names that have nothing to remove at
// the moment, so that the approval covers no later removal. mayYetAsk says
// whether a zone's names may be suspended only because they are still to be planned.
func (g *Guard) EndSuspended(ids []string, mayYetAsk func(Zone) bool) {
	for at, r := range g.requests {
		if r.state == suspended && slices.Contains(ids, r.hold) && !mayYetAsk(at.Zone) {
			g.Withdraw(at)
		}
	}
}
