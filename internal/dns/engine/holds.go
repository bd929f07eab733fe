package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/guard"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// ReasonDeletionsHeld means that removals wait for approval.
const ReasonDeletionsHeld claim.Reason = "DeletionsHeld"

const (
	// approvalInterval is how often approvals are looked for while a removal waits for one,
	// and idleApprovalInterval while only holds stand that have nothing to remove.
	approvalInterval, idleApprovalInterval = time.Second, 10 * time.Second
	// forbiddenGrace is how long a missing right to the stored holds may be a role that is being applied again.
	forbiddenGrace = 10 * time.Second
)

// HoldStore keeps the holds of each owner, and the approvals that people give.
// An error that needs a person, such as a missing right, means that the engine must do without.
type HoldStore interface {
	Load(ctx context.Context, owner string) ([]guard.Hold, error)
	// Save stores what differs between before and after. Other installs with the same owner may have stored more.
	Save(ctx context.Context, owner string, before, after []guard.Hold) error
	// Approved lists the IDs of the holds that were last approved.
	Approved(ctx context.Context, owner string) ([]string, error)
}

// Hold is the names in one zone that wait for approval for one cause.
type Hold struct {
	Provider string
	Zone     record.Name
	Cause    plan.Cause
	Names    []record.Name
	// IDs are what Approve takes.
	IDs []string

	fromFiles bool
}

// Reason is claim.ReasonDuplicateOwner or ReasonDeletionsHeld.
func (h Hold) Reason() claim.Reason { return reasonForHold(h.Cause) }

func reasonForHold(cause plan.Cause) claim.Reason {
	switch cause {
	case plan.Unknown:
		return ""
	case plan.OtherInstall:
		return claim.ReasonDuplicateOwner
	}
	return ReasonDeletionsHeld
}

// Explain says why the names are held, and what to do. names is how to call them: "3 names".
func (h Hold) Explain(names string) string {
	approve := "run `signpost approve`"
	if h.fromFiles {
		approve = "start signpost once with --approve-deletions"
	}
	switch h.Cause {
	case plan.OtherInstall:
		return "another install with this owner wrote " + names + "; give each live install its own --owner or, if the other is gone, " + approve
	case plan.NotAllowed:
		return "the removal of " + names + " is held, because the allow rules no longer cover them; add a rule, or " + approve
	case plan.Unseen:
		return "the removal of " + names + " is held, because signpost did not see their objects go; check the objects, filters and flags, or " + approve
	}
	return "the removal of " + names + " is held, because that many at once is often a mistake; bring the objects back, or " + approve
}

// Holds lists the removals that wait for approval.
func (e *Engine) Holds() (all []Hold) {
	e.removals.read(func(g *guard.Guard) { all = e.mergeHolds(g.Pending()) })
	return all
}

// heldAt is why a name waits for approval, if it does.
func (e *Engine) heldAt(z *providerZone, name record.Name) (reason claim.Reason) {
	e.removals.read(func(g *guard.Guard) { reason = reasonForHold(g.PendingAt(guard.Place{Zone: z.id(), Name: name})) })
	return reason
}

// mergeHolds joins the sorted holds that share a zone and a cause.
func (e *Engine) mergeHolds(holds []guard.Hold) (all []Hold) {
	for i, h := range holds {
		if i == 0 || holds[i-1].Zone != h.Zone || holds[i-1].Cause != h.Cause {
			all = append(all, Hold{Provider: h.Provider, Zone: h.Name, Cause: h.Cause, fromFiles: e.config.FromFiles})
		}
		last := &all[len(all)-1]
		last.Names, last.IDs = append(last.Names, h.Names...), append(last.IDs, h.ID)
	}
	for _, h := range all {
		slices.Sort(h.Names)
	}
	return all
}

// Approve lets the removals of some holds through, and takes their disputed names back.
func (e *Engine) Approve(ids ...string) {
	e.update(func() {
		states := e.zoneStates()
		mayYetAsk := func(z guard.Zone) bool {
			if state, isWritten := states[z]; isWritten {
				return state.Starting || state.Planning
			}
			p := e.providers[z.Provider]
			return !e.started() || p != nil && (!p.listed || e.awaitsListing())
		}
		e.removals.change(func(r *removals) {
			if n := r.guard.Approve(ids, time.Now()); n > 0 {
				e.config.Log.Info("held changes were approved", "names", n)
			}
			r.guard.EndSuspended(ids, mayYetAsk)
		})
	})
}

// Notice is news for an administrator that belongs to no object.
type Notice struct {
	// Reason is that of a Hold.
	Reason   claim.Reason
	Provider string
	Zone     record.Name
	Message  string
	// Over says that the hold has ended.
	Over bool
}

type holdNotice struct {
	reason   claim.Reason
	provider string
	zone     record.Name
}

// announceHolds tells of each zone's first hold, and of the end of its last. It reports whether any hold stands.
func (e *Engine) announceHolds(g *guard.Guard, announced map[holdNotice]bool) bool {
	for _, h := range e.mergeHolds(g.Pending()) {
		if key := (holdNotice{h.Reason(), h.Provider, h.Zone}); !announced[key] {
			announced[key] = true
			message := h.Explain(fmt.Sprintf("%d of the names in zone %s", len(h.Names), cmp.Or(h.Zone, ".")))
			e.config.Log.Warn(message, "provider", h.Provider, "reason", key.reason)
			e.notices = append(e.notices, Notice{Reason: key.reason, Provider: h.Provider, Zone: h.Zone, Message: message})
		}
	}
	standing := map[holdNotice]bool{}
	for _, h := range g.Holds() {
		standing[holdNotice{reasonForHold(h.Cause), h.Provider, h.Name}] = true
	}
	for key := range announced {
		if standing[key] {
			continue
		}
		delete(announced, key)
		message := fmt.Sprintf("no removal in zone %s is held any more", cmp.Or(key.zone, "."))
		if key.reason == claim.ReasonDuplicateOwner {
			message = fmt.Sprintf("no name in zone %s is in dispute any more", cmp.Or(key.zone, "."))
		}
		e.config.Log.Info(message, "provider", key.provider, "reason", key.reason)
		e.notices = append(e.notices, Notice{Reason: key.reason, Provider: key.provider, Zone: key.zone, Message: message, Over: true})
	}
	return len(standing) > 0
}

func (e *Engine) storesHolds() bool { return e.config.Holds != nil && !e.config.DryRun }

func needsPerson(err error) bool { return err != nil && fault.Of(err, "").Kind == fault.Person }

// storeHolds reads the stored holds, and then keeps them current until the term ends.
func (e *Engine) storeHolds(term context.Context) {
	if e.config.Holds == nil || e.await(term, func() bool { return e.Identity().Name != "" }) != nil {
		return
	}
	if e.config.LoadHoldsLate && !e.removals.toStore.await(term) {
		return
	}
	stored, ok := e.loadHolds(term)
	for failures := 0; ok; {
		var holds []guard.Hold
		var version int
		var err error
		e.removals.read(func(g *guard.Guard) { holds, version = g.Holds(), g.Version() })
		if e.storesHolds() && !slices.EqualFunc(stored, holds, guard.Hold.Equal) {
			err = e.config.Holds.Save(term, e.Identity().Name, stored, holds)
		}
		e.removals.change(func(r *removals) { r.unsaved = r.unsaved && r.guard.Version() != version })
		e.progress.notify()
		if err != nil && term.Err() == nil && failures == 0 {
			e.config.Log.Warn("cannot store the holds, so a restart forgets them and `signpost approve` cannot see them; --approve-deletions still works", "error", err)
		}
		if err == nil {
			stored, failures = holds, 0
		}
		if err == nil || e.config.Once {
			ok = e.removals.toStore.await(term)
		} else {
			failures++
			ok = wait.Sleep(term, time.Until(fault.Next(err, failures, time.Now())))
		}
	}
}

// loadHolds tries until it has the stored holds, since to grant a removal that an earlier
// leader held would delete it without approval. Without the right, removals go on meanwhile.
func (e *Engine) loadHolds(term context.Context) (stored []guard.Hold, ok bool) {
	began, doingWithout := time.Now(), false
	for failures := 1; ; failures++ {
		stored, err := e.config.Holds.Load(term, e.Identity().Name)
		if err == nil {
			e.restoreHolds(stored)
			return stored, true
		}
		next := fault.Next(err, failures, time.Now())
		switch {
		case doingWithout:
		case needsPerson(err) && (e.config.Once || e.config.LoadHoldsLate || time.Since(began) >= forbiddenGrace):
			doingWithout = true
			e.config.Log.Warn("signpost may not read its stored holds, so a hold lasts only as long as this process", "error", err)
			e.removals.change(func(r *removals) { r.awaitsHolds, r.doesWithoutStore, r.unsaved, r.loadErr = false, true, false, nil })
		case needsPerson(err):
			next = time.Now().Add(time.Second)
		case failures == 3:
			e.config.Log.Warn("cannot read the stored holds; no record is removed until that works", "error", err)
			e.removals.change(func(r *removals) { r.unsaved, r.loadErr = false, fmt.Errorf("cannot read the stored holds: %w", err) })
		}
		if e.progress.notify(); !wait.Sleep(term, time.Until(next)) {
			return nil, false
		}
	}
}

func (e *Engine) restoreHolds(stored []guard.Hold) {
	e.update(func() {
		e.removals.change(func(r *removals) {
			e.replanPlaces(r.guard.Restore(stored))
			for z := range r.decided {
				r.guard.CloseZone(z)
			}
			r.holdsUnread, r.awaitsHolds, r.doesWithoutStore, r.loadErr = false, false, false, nil
		})
	})
}

// followApprovals passes approvals on to the guard. It asks for them only while a hold stands.
func (e *Engine) followApprovals(ctx context.Context) {
	for warned := false; e.storesHolds(); {
		var standing bool
		if e.removals.read(func(g *guard.Guard) { standing = g.HasHolds() }); !standing {
			if !e.removals.toApprove.await(ctx) {
				return
			}
			continue
		}
		pause := approvalInterval
		if err := e.readApprovals(ctx); needsPerson(err) {
			if pause = time.Minute; !warned {
				warned = true
				e.config.Log.Warn("cannot look for `signpost approve`; to release what is held, restart once with --approve-deletions or SIGNPOST_APPROVE_DELETIONS=true", "error", err)
			}
		}
		if !wait.Sleep(ctx, pause) {
			return
		}
		if len(e.Holds()) == 0 {
			idle, cancel := context.WithTimeout(ctx, idleApprovalInterval)
			e.removals.toApprove.await(idle)
			cancel()
		}
	}
}

func (e *Engine) readApprovals(ctx context.Context) error {
	e.mu.RLock()
	standby := e.term == nil
	e.mu.RUnlock()
	if standby && len(e.Holds()) > 0 {
		// A standby holds names in the zones that it serves itself. Approvals name the leader's holds for them.
		stored, err := e.config.Holds.Load(ctx, e.Identity().Name)
		if err != nil {
			return err
		}
		e.removals.change(func(r *removals) { r.guard.ShareIDs(stored) })
	}
	ids, err := e.config.Holds.Approved(ctx, e.Identity().Name)
	if len(ids) > 0 {
		e.Approve(ids...)
	}
	return err
}
