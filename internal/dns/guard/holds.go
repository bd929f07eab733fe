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
	Cause plan.Cause    `json:"cause"`
	Names []record.Name `json:"names,omitempty"`
	// Unlisted is the number of names, in place of Names, where there were too
	// many to store. The hold then covers all unclaimed names of its zone.
	Unlisted int `json:"unlisted,omitempty"`
}

// Same reports whether both are one hold, whatever names are left in it.
func (h Hold) Same(o Hold) bool { return h.ID == o.ID && h.Zone == o.Zone && h.Cause == o.Cause }

// Equal reports whether both hold the same names.
func (h Hold) Equal(o Hold) bool {
	return h.Same(o) && h.Unlisted == o.Unlisted && slices.Equal(h.Names, o.Names)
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
	return sorted(holds)
}

// Pending lists the holds with only those names whose removal waits for approval right now.
func (g *Guard) Pending() []Hold {
	return sorted(g.collect(func(r *request) bool { return r.state == held }))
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
			holds[k] = Hold{ID: r.hold, Zone: at.Zone, Cause: r.cause, Names: append(holds[k].Names, at.Name)}
		}
	}
	return slices.Collect(maps.Values(holds))
}

func sorted(holds []Hold) []Hold {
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
			if r.hold = h.ID; r.cause <= plan.Unseen {
				r.cause = h.Cause
			}
		}
	}
	for at, r := range g.burst {
		if r.hold == "" && r.cause == plan.Unseen {
			g.joinEarlierHold(at, r)
		}
		if r.hold != "" && !r.approved {
			r.state = held
			delete(g.burst, at)
		}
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

// joinEarlierHold finds the hold for an unseen removal that is not listed under
// its own zone: the hold was too long to list, or its provider has been renamed.
func (g *Guard) joinEarlierHold(at Place, r *request) {
	if whole, ok := g.wholeZones[at.Zone]; ok {
		r.hold = whole.ID
		return
	}
	for zone := range g.zonesWithHolds {
		before := Place{zone, at.Name}
		if old := g.requests[before]; zone.Name == at.Zone.Name && old != nil && old.state == suspended && old != r {
			r.hold = old.hold
			g.zonesWithHolds[at.Zone] = true
		}
	}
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
			g.CloseZone(zone) // or the approval would cover what is found later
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
