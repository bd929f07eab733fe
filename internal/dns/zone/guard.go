package zone

import (
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// The guard stands between an orphan and its removal. Each orphan waits, so
// that its claim can return, and is then either cleared or held. A hold ends
// only for the name whose claim returns: half-way through a restore, the rest
// must not go just because they have become few.
const (
	// RemovalDelay is how long an orphan waits.
	RemovalDelay = 2 * time.Second
	// window is how long a departure counts towards a hold.
	window = time.Minute
	// More than many departures are held: always if unseen, and if seen when they are also over half.
	many = 50
	// At least few unseen departures are held when they are over a quarter.
	few = 3
	// decideEvery keeps a flood of deletions from costing a scan each.
	decideEvery = 100 * time.Millisecond
)

// ReasonDeletionsHeld says that removals wait for approval.
const ReasonDeletionsHeld claim.Reason = "DeletionsHeld"

type departure struct {
	at   time.Time
	seen bool
	// exempt departures wait, but are neither counted nor held.
	exempt bool
	// rival says that the mark may be another live install's.
	rival bool
}

type guard struct {
	delay time.Duration
	// lenient approves whatever nobody saw go.
	lenient bool

	owned map[record.Name]bool
	// created counts names made during the current survey, which must not water its count down.
	created int

	waiting, held, recent map[record.Name]departure
	cleared               map[record.Name]bool
	// rivals counts the held departures that have that flag.
	rivals int
	// next is when decide has work; zero if nothing waits.
	next time.Time
}

func newGuard(s Settings) guard {
	g := guard{
		delay: RemovalDelay, lenient: s.ApproveAtStart, owned: map[record.Name]bool{}, cleared: map[record.Name]bool{},
		waiting: map[record.Name]departure{}, held: map[record.Name]departure{}, recent: map[record.Name]departure{},
	}
	if s.Once {
		g.delay = 0
	}
	return g
}

// depart notes an orphan. One that is known already keeps its place, unless again says that a claim has just left it.
func (g *guard) depart(name record.Name, d departure, again bool) {
	_, waits := g.waiting[name]
	_, held := g.held[name]
	if held && !d.exempt || waits && !again && !d.rival {
		return
	}
	g.forget(name)
	g.waiting[name] = d
	if !d.exempt && !d.rival {
		g.recent[name] = d
	}
	g.next = fault.Earliest(g.next, d.at.Add(g.delay))
}

// forget notes that a name is no orphan after all.
func (g *guard) forget(name record.Name) {
	if g.held[name].rival {
		g.rivals--
	}
	delete(g.waiting, name)
	delete(g.held, name)
	delete(g.recent, name)
	delete(g.cleared, name)
}

// decide clears or holds the orphans that have waited, and returns the cleared
// ones. While surveying, more unseen orphans may turn up, so those wait on.
func (g *guard) decide(now time.Time, surveying bool) (cleared []Dirty) {
	if g.next.IsZero() || now.Before(g.next) {
		if g.next.IsZero() && !surveying {
			g.created = 0
		}
		return nil
	}
	holdSeen, holdUnseen := g.tooMany(now)
	g.next = time.Time{}
	for name, d := range g.waiting {
		due, counted := d.at.Add(g.delay), !d.exempt && (d.seen || !g.lenient)
		switch {
		case counted && (d.rival || d.seen && holdSeen || !d.seen && holdUnseen && !surveying):
			delete(g.waiting, name)
			if g.held[name] = d; d.rival {
				g.rivals++
			}
		case now.Before(due) || counted && !d.seen && surveying:
			g.next = fault.Earliest(g.next, due)
		default:
			cleared = append(cleared, g.clear(name))
		}
	}
	if soonest := now.Add(decideEvery); !g.next.IsZero() && g.next.Before(soonest) {
		g.next = soonest
	}
	return cleared
}

func (g *guard) tooMany(now time.Time) (seen, unseen bool) {
	nSeen, nUnseen, owned := 0, 0, len(g.owned)
	for name, d := range g.recent {
		_, waits := g.waiting[name]
		_, held := g.held[name]
		switch {
		case now.Sub(d.at) > window && !waits && (d.seen || !held):
			delete(g.recent, name)
			continue
		case d.seen:
			nSeen++
		default:
			nUnseen++
		}
		if !g.owned[name] {
			owned++ // it is gone already, but was there when the count began
		}
	}
	return nSeen > many && 2*nSeen > owned, nUnseen > many || nUnseen >= few && 4*nUnseen > owned-g.created
}

func (g *guard) clear(name record.Name) Dirty {
	delete(g.waiting, name)
	g.cleared[name] = true
	return Dirty{Name: name}
}

// approve clears all that is held, and starts the counts anew.
func (g *guard) approve() (cleared []Dirty) {
	for name := range g.held {
		g.forget(name)
		cleared = append(cleared, g.clear(name))
	}
	for name := range g.recent {
		if _, waits := g.waiting[name]; !waits && len(cleared) > 0 {
			delete(g.recent, name)
		}
	}
	return cleared
}
