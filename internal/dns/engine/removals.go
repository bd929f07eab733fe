package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/dns/guard"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/dns/zone"
)

const (
	// announceEvery keeps a flood of changes to holds from costing a scan of them each.
	announceEvery = 50 * time.Millisecond
	// startLasts is how long after the claims were read a new writer still counts as part of the start.
	// A standby that comes to lead later must not take an old --approve-deletions for today's holds.
	startLasts = 2 * time.Minute
)

// removals is the install's one guard, shared by all writers and all terms.
type removals struct {
	// toDecide, toStore and toApprove wake the goroutines that do so.
	toDecide, toStore, toApprove signal

	mu    sync.Mutex
	guard *guard.Guard
	// started has the zones whose first sync in this process is over.
	started map[guard.Zone]bool
	// decided has the zones whose present writer has planned every name, and left none undecided.
	decided map[guard.Zone]bool
	// holdsUnread says that this term has not read the stored holds. awaitsHolds says that nothing may be granted until it has.
	holdsUnread, awaitsHolds bool
	// doesWithoutStore says that signpost lacks the right to them.
	doesWithoutStore bool
	// loadErr is why they cannot be read, once that has lasted.
	loadErr error
	// unannounced and unsaved say that holds may have changed since they were last told and stored.
	unannounced, unsaved bool
}

func newRemovals(limits guard.Limits) *removals {
	return &removals{
		toDecide: newSignal(), toStore: newSignal(), toApprove: newSignal(),
		guard: guard.New(limits), started: map[guard.Zone]bool{}, decided: map[guard.Zone]bool{},
	}
}

func (r *removals) read(look func(*guard.Guard)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	look(r.guard)
}

func (r *removals) change(edit func(*removals)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	version, awaited := r.guard.Version(), r.awaitsHolds
	if edit(r); r.guard.Version() != version || awaited != r.awaitsHolds {
		r.unannounced = true
		r.toDecide.raise()
	}
}

// settled reports whether nothing more will happen in some zones without a change or an approval.
// The error says why removals wait that cannot be judged.
func (r *removals) settled(zones []guard.Zone) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.ContainsFunc(zones, r.guard.WaitingIn) {
		return false, r.loadErr
	}
	return !r.unannounced && !r.unsaved, nil
}

// zoneGuard is the guard as one writer sees it.
type zoneGuard struct {
	engine *Engine
	zone   guard.Zone
	// approvesStart says that --approve-deletions applies to this writer.
	approvesStart bool
}

func (g zoneGuard) at(name record.Name) guard.Place { return guard.Place{Zone: g.zone, Name: name} }

func (g zoneGuard) Request(name record.Name, wanted []plan.Removal, atStart bool) (granted bool) {
	g.engine.removals.change(func(r *removals) {
		// A new term or a changed provider is no start, and what was seen to go came after it.
		seen := slices.ContainsFunc(wanted, func(w plan.Removal) bool { return w.Cause == plan.Deleted })
		approved := g.approvesStart && atStart && !r.started[g.zone] && !seen
		granted = r.guard.Request(g.at(name), wanted, approved, time.Now())
		if r.holdsUnread && !r.doesWithoutStore && slices.ContainsFunc(wanted, func(w plan.Removal) bool { return w.Cause > plan.Deleted }) {
			r.awaitsHolds = true
			r.toStore.raise()
		}
	})
	return granted
}

func (g zoneGuard) Withdraw(name record.Name) {
	g.engine.removals.change(func(r *removals) { r.guard.Withdraw(g.at(name)) })
}

func (g zoneGuard) Suspend(name record.Name) {
	g.engine.removals.change(func(r *removals) { r.guard.Suspend(g.at(name)) })
}

func (g zoneGuard) Done(name record.Name, nameIsGone bool) {
	g.engine.removals.change(func(r *removals) { r.guard.Done(g.at(name), nameIsGone) })
}

func (g zoneGuard) Waiting() (waiting bool) {
	g.engine.removals.read(func(all *guard.Guard) { waiting = all.Waiting() })
	return waiting
}

func (g zoneGuard) Started(undecided bool) {
	g.engine.removals.change(func(r *removals) {
		if r.started[g.zone] = true; !undecided {
			r.decided[g.zone] = true
			r.guard.CloseZone(g.zone)
		}
	})
}

// suspendRemovals forgets what a stopped writer asked for, except the holds. If the zone has a new writer, that asks again.
func (e *Engine) suspendRemovals(z guard.Zone) {
	e.update(func() {
		e.removals.change(func(r *removals) {
			e.replanPlaces(r.guard.Places(z))
			r.guard.SuspendZone(z)
			delete(r.decided, z)
		})
	})
}

// decideRemovals has the guard judge each burst in its time, and passes on what follows from that.
func (e *Engine) decideRemovals(ctx context.Context) {
	announced := map[holdNotice]bool{}
	for {
		var due <-chan time.Time
		next, changed := e.decide(announced)
		if !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-ctx.Done():
			return
		case <-due:
		case <-e.removals.toDecide:
			if changed && !wait.Sleep(ctx, announceEvery) {
				return
			}
		}
	}
}

// decide returns when it must be called again at the latest, and whether there are holds whose changes it has just told.
func (e *Engine) decide(announced map[holdNotice]bool) (next time.Time, toldOfHolds bool) {
	e.update(func() {
		r, now := e.removals, time.Now()
		r.mu.Lock()
		defer r.mu.Unlock()
		version := r.guard.Version()
		if next = r.guard.Due(); r.awaitsHolds {
			next = time.Time{}
		} else if !next.IsZero() && !now.Before(next) {
			var grants []guard.Place
			grants, next = r.guard.Decide(now, e.zoneStates())
			e.replanPlaces(grants)
		}
		if !r.unannounced && version == r.guard.Version() {
			return
		}
		r.unannounced = false
		if !r.guard.EverHeld() {
			return
		}
		if toldOfHolds = e.announceHolds(r.guard, announced); toldOfHolds {
			r.toApprove.raise()
		}
		if e.storesHolds() && e.term != nil && !r.awaitsHolds && !r.doesWithoutStore && r.loadErr == nil {
			r.unsaved = true
			r.toStore.raise()
		}
	})
	return next, toldOfHolds
}

func (e *Engine) zoneStates() map[guard.Zone]guard.ZoneState {
	states := map[guard.Zone]guard.ZoneState{}
	for z := range e.zones() {
		if z.writer != nil {
			s := z.writer.Status()
			states[z.id()] = guard.ZoneState{Owned: s.Owned, New: s.New, Planning: s.Planning, Starting: s.Starting}
		}
	}
	for _, p := range e.providers {
		if !p.listed && p.lastingError() == nil { // its zones are yet to come
			states[guard.Zone{Provider: p.Name}] = guard.ZoneState{Planning: true, Starting: true}
		}
	}
	return states
}

func (e *Engine) replanPlaces(places []guard.Place) {
	if len(places) == 0 {
		return
	}
	writers := map[guard.Zone]*zone.Writer{}
	for z := range e.zones() {
		writers[z.id()] = z.writer
	}
	for _, at := range places {
		if w := writers[at.Zone]; w != nil {
			e.toReplan[w] = append(e.toReplan[w], zone.Changed{Name: at.Name})
		}
	}
}
