// Package guard decides which removals of records may be carried out. An install has one Guard.
//
// Terms. A request is all that a plan wants to remove at one name in one zone.
// Requests that arrive close together are a burst, which is judged whole. A
// request is then either granted or held. A hold ends when its name is claimed
// again, or when a person approves it.
//
// The package does no I/O and reads no clock.
package guard

import (
	"time"

	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	// BurstGap is the pause that ends a burst. It is also how long a claim has to come back unnoticed.
	BurstGap = 2 * time.Second
	// LongestBurst is the time after which a burst is judged though it has not ended.
	LongestBurst = time.Minute
	// countedFor is how long a deletion counts towards the limits.
	countedFor = time.Minute

	// DefaultDeletionsOver is the default of Limits.DeletionsOver.
	DefaultDeletionsOver = 50
	// Unseen removals are held when there are more than manyUnseen, at least
	// fewUnseen that are over a quarter, or at least twoUnseen that are all.
	manyUnseen, fewUnseen, twoUnseen = 50, 3, 2
)

// Limits are the administrator's choices.
type Limits struct {
	// DeletionsOver is how many seen deletions in a minute are never held.
	DeletionsOver int
	// HoldAllUnseen is for claims from files, since nothing shows that the files are all there.
	HoldAllUnseen bool
	// NoGap is for a single run, in which no claim can come back.
	NoGap bool
}

// Zone identifies a zone at a provider.
type Zone struct {
	Provider string      `json:"provider"`
	Name     record.Name `json:"zone"`
	ID       string      `json:"zoneID,omitempty"`
}

// Place is a name in a zone.
type Place struct {
	Zone
	Name record.Name
}

// ZoneState is what the guard must know about a zone when it decides.
type ZoneState struct {
	// Owned counts the names with our mark, and New those among them that were
	// only just created. New names must not make unseen removals look few.
	Owned, New int
	// Planning says that more requests may be about to arrive.
	Planning bool
	// Starting says that not every name with our mark has been planned yet.
	Starting bool
}

// tally counts recent removals of one cause, in one zone or in all.
type tally struct {
	// names counts a name once, in however many zones it is. removals counts it in each.
	names, removals int
	// owned is how many names there were before the removals began.
	owned int
}

// tooMany reports whether removals look like a mistake.
func (l Limits) tooMany(cause plan.Cause, t tally) bool {
	if cause == plan.Deleted {
		return t.names > l.DeletionsOver && 2*t.removals > t.owned
	}
	return t.names > manyUnseen || t.names >= fewUnseen && 4*t.removals > t.owned || t.names >= twoUnseen && t.removals >= t.owned
}

// grants is the one function that grants a removal. tooMany has the causes whose counts are past the limits.
func (l Limits) grants(r *request, tooMany map[plan.Cause]bool) bool {
	switch {
	case r.approved:
		return true
	case r.hold != "", r.heldElsewhere:
		return false
	case r.cause == plan.Temporary:
		return true
	case r.cause == plan.Deleted:
		return !tooMany[plan.Deleted]
	case r.cause == plan.Unseen:
		return !tooMany[plan.Unseen] && !l.HoldAllUnseen
	}
	return false
}

// pastLimits reports whether the removals of one cause are too many, over all zones or in a zone of the burst.
func (g *Guard) pastLimits(cause plan.Cause, since time.Time, states map[Zone]ZoneState) bool {
	tallies, names := map[Zone]tally{}, map[record.Name]bool{}
	count := func(at Place, gone bool) {
		t := tallies[at.Zone]
		t.names++
		t.removals++
		if gone {
			t.owned++
		}
		tallies[at.Zone], names[at.Name] = t, true
	}
	inBurst := map[Zone]bool{}
	for at, r := range g.requests {
		recent := r.cause == cause && r.state != suspended && (r.state == waiting || !r.arrived.Before(since))
		// An unseen removal may be part of a mistake that is held already.
		heldBefore := cause == plan.Unseen && r.state == held && r.cause <= plan.Unseen
		if !r.approved && (recent || heldBefore) {
			count(at, false)
			inBurst[at.Zone] = inBurst[at.Zone] || r.state == waiting
		}
	}
	for at, r := range g.done {
		if r.cause == cause && !r.arrived.Before(since) && g.requests[at] == nil {
			count(at, r.nameIsGone)
		}
	}

	all := tally{names: len(names)}
	for zone, state := range states {
		t := tallies[zone]
		if t.owned += state.Owned; cause == plan.Unseen {
			t.owned -= state.New
		}
		if inBurst[zone] && g.limits.tooMany(cause, t) {
			return true
		}
		all.removals, all.owned = all.removals+t.removals, all.owned+t.owned
	}
	return g.limits.tooMany(cause, all)
}
