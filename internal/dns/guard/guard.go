package guard

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// lookAgain is how soon Decide must be called again while it waits for zones to finish planning.
const lookAgain = 100 * time.Millisecond

type state uint8

const (
	// suspended is a hold whose removal no plan lists at the moment, as before a zone has been read.
	suspended state = iota
	waiting
	held
	granted
)

type request struct {
	state    state
	removals []plan.Removal
	// cause is the one among the removals' that calls for the most caution.
	cause   plan.Cause
	arrived time.Time
	// hold identifies the hold that the name belongs to, if any. It stays until the removal is done.
	hold string
	// heldTypes are the record types that the hold covers.
	heldTypes []record.Type
	// heldElsewhere says that the name is held in the same zone at another provider, which may be this one under another name.
	heldElsewhere bool
	approved      bool
}

type doneRequest struct {
	cause      plan.Cause
	arrived    time.Time
	nameIsGone bool
}

// Guard keeps the requests of all zones. It is not safe for concurrent use.
type Guard struct {
	limits   Limits
	requests map[Place]*request
	// burst has the requests that wait. It began at first, and last is its latest arrival.
	burst       map[Place]*request
	first, last time.Time
	// done has the granted requests that were carried out and still count.
	done map[Place]doneRequest
	// wholeZones has the restored holds that were too long to list their names.
	wholeZones map[Zone]Hold
	// zonesWithHolds has every zone in which a hold has been made or restored.
	zonesWithHolds map[Zone]bool
	// holdsMade makes identifiers unique, and version changes whenever Holds may have.
	holdsMade, version int
}

// New makes a guard that holds nothing.
func New(limits Limits) *Guard {
	return &Guard{
		limits: limits, requests: map[Place]*request{}, burst: map[Place]*request{},
		done: map[Place]doneRequest{}, wholeZones: map[Zone]Hold{}, zonesWithHolds: map[Zone]bool{},
	}
}

// Request notes the removals that a plan lists at a name, and reports whether
// Decide has granted them. approved says that a person has agreed to them beforehand.
func (g *Guard) Request(at Place, removals []plan.Removal, approved bool, now time.Time) bool {
	r := g.requests[at]
	if r == nil {
		r = &request{}
		g.requests[at] = r
	}
	cause, hasNew, hasNewType := plan.Unknown, false, false
	for _, removal := range removals {
		cause = max(cause, removal.Cause)
		hasNew = hasNew || !slices.ContainsFunc(r.removals, removal.Same)
		hasNewType = hasNewType || removal.Type != "" && !slices.Contains(r.heldTypes, removal.Type)
	}
	r.removals = slices.Clone(removals)
	// The engine forgets in time that it saw a deletion, and then calls it unseen. That alone changes nothing.
	if !hasNew && (cause <= r.cause || cause <= plan.Unseen) {
		return r.state == granted
	}
	g.version++
	hasNewCause := cause > max(r.cause, plan.Unseen)
	if hasNewCause && r.hold != "" {
		r.hold = idWithCause(r.hold, cause) // at once, since the hold is stored with its new cause before the burst is judged
	}
	switch {
	case r.hold == "" && r.state == waiting:
		r.cause, r.arrived = max(r.cause, cause), now
	case r.hold == "":
		r.cause, r.arrived = cause, now
	case cause > plan.Unseen:
		r.cause = max(r.cause, cause)
	}
	if r.approved = approved; r.hold != "" && r.state == suspended && !hasNewType && !hasNewCause && !approved {
		r.state = held // it is the removal that was held
		return false
	}
	// A hold that is to cover more than it did gets a new ID, so that no earlier approval covers that.
	g.wait(at, r, now)
	g.joinWholeZoneHold(at, r)
	return false
}

// idWithCause is the new ID of a hold that has gained a cause. An approval of the old ID does not cover it.
func idWithCause(id string, cause plan.Cause) string { return id + "-" + cause.String() }

func (g *Guard) wait(at Place, r *request, now time.Time) {
	if len(g.burst) == 0 {
		g.first = now
	}
	r.state, g.burst[at], g.last = waiting, r, now
}

// Withdraw notes that nothing is to be removed at a name. That ends its hold.
func (g *Guard) Withdraw(at Place) {
	if r := g.requests[at]; r != nil {
		g.version++
		delete(g.requests, at)
		delete(g.burst, at)
	}
}

// Suspend notes that it is not known whether anything is to be removed at a name. Its hold stays.
func (g *Guard) Suspend(at Place) {
	r := g.requests[at]
	if r == nil || r.state == suspended {
		return
	}
	if g.Withdraw(at); r.hold != "" {
		g.requests[at] = &request{hold: r.hold, heldTypes: r.heldTypes, cause: r.cause, arrived: r.arrived}
	}
}

// SuspendZone is Suspend for every name in a zone that is no longer being planned.
func (g *Guard) SuspendZone(zone Zone) {
	for _, at := range g.Places(zone) {
		g.Suspend(at)
	}
}

// Places lists the names in a zone that the guard knows of.
func (g *Guard) Places(zone Zone) (places []Place) {
	for at := range g.requests {
		if at.Zone == zone {
			places = append(places, at)
		}
	}
	return places
}

// Done notes that granted removals were carried out. nameIsGone says that the name carries our mark no more.
func (g *Guard) Done(at Place, nameIsGone bool) {
	if r := g.requests[at]; r != nil && r.state == granted {
		if g.Withdraw(at); !r.approved {
			g.done[at] = doneRequest{r.cause, r.arrived, nameIsGone}
		}
	}
}

// Waiting reports whether a burst is still to be judged.
func (g *Guard) Waiting() bool { return len(g.burst) > 0 }

// WaitingIn reports whether the burst has a request in a zone.
func (g *Guard) WaitingIn(zone Zone) bool {
	for at := range g.burst {
		if at.Zone == zone {
			return true
		}
	}
	return false
}

// Due is the earliest time at which Decide can judge the burst; zero if there is none.
func (g *Guard) Due() time.Time {
	if len(g.burst) == 0 {
		return time.Time{}
	}
	ends, cutOff := g.last.Add(g.gap()), g.first.Add(LongestBurst)
	if ends.After(cutOff) {
		return cutOff
	}
	return ends
}

func (g *Guard) gap() time.Duration {
	if g.limits.NoGap {
		return 0
	}
	return BurstGap
}

// Decide judges the burst if it has ended, and returns the names whose removals
// it grants. If next is not zero, Decide must be called again then.
func (g *Guard) Decide(now time.Time, states map[Zone]ZoneState) (grants []Place, next time.Time) {
	if due := g.Due(); due.IsZero() || now.Before(due) {
		return nil, due
	}
	if now.Sub(g.first) < LongestBurst && g.mayGrow(states) {
		return nil, now.Add(lookAgain)
	}
	since := g.last.Add(-countedFor)
	if g.first.Before(since) {
		since = g.first
	}
	maps.DeleteFunc(g.done, func(_ Place, r doneRequest) bool { return r.arrived.Before(since) })
	tooMany := map[plan.Cause]bool{plan.Deleted: g.pastLimits(plan.Deleted, since, states), plan.Unseen: g.pastLimits(plan.Unseen, since, states)}

	newHolds := map[holdKey]string{}
	for at, r := range g.burst {
		switch r.heldElsewhere = r.cause == plan.Unseen && g.isHeldElsewhere(at); {
		case !g.limits.grants(r, tooMany):
			g.hold(at, r, newHolds, now)
		case r.approved && r.hold != "":
			r.state, grants = granted, append(grants, at)
		case now.Sub(r.arrived) < g.gap(), r.cause == plan.Unseen && states[at.Zone].Starting:
			continue // its claim may yet come back, or the zone's count may yet grow
		default:
			r.state, grants = granted, append(grants, at)
		}
		delete(g.burst, at)
	}
	g.version++
	if g.first = now; len(g.burst) > 0 {
		next = now.Add(max(g.gap(), lookAgain))
	}
	return grants, next
}

// mayGrow reports whether zones are still planning names that may belong to the burst.
func (g *Guard) mayGrow(states map[Zone]ZoneState) bool {
	anyStarting := false
	for _, state := range states {
		anyStarting = anyStarting || state.Starting && state.Planning
	}
	for at, r := range g.burst {
		if !r.approved && (states[at.Zone].Planning || r.cause == plan.Unseen && anyStarting) {
			return true
		}
	}
	return false
}

type holdKey struct {
	zone  Zone
	cause plan.Cause
}

// hold puts a request into this judgement's hold for its zone and cause.
func (g *Guard) hold(at Place, r *request, holds map[holdKey]string, now time.Time) {
	key := holdKey{at.Zone, r.cause}
	if holds[key] == "" {
		g.holdsMade++
		holds[key] = strconv.FormatInt(now.UnixNano(), 36) + "-" + strconv.Itoa(g.holdsMade)
	}
	g.putOnHold(at, r, holds[key])
}

func (g *Guard) putOnHold(at Place, r *request, id string) {
	r.state, r.hold, r.heldTypes, g.zonesWithHolds[at.Zone] = held, id, nil, true
	for _, removal := range r.removals {
		r.heldTypes = withType(r.heldTypes, removal.Type)
	}
	delete(g.burst, at)
}

// withType adds t to a sorted list that lacks it. A disputed name has a removal without a type.
func withType(types []record.Type, t record.Type) []record.Type {
	if i, found := slices.BinarySearch(types, t); !found && t != "" {
		return slices.Insert(types, i, t)
	}
	return types
}
