package engine

import (
	"context"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
)

// reportsPerTurn bounds how long reporting keeps the lock from writers.
const reportsPerTurn = 128

// outbox is what subscribers have yet to hear. One goroutine tells them, with no lock held.
type outbox struct {
	wake    signal
	reports []*object
	notices []Notice
	// addressNeeded says that a claim needs the public address. toldNeeded is what subscribers last heard of that.
	addressNeeded, toldNeeded bool
	// busy says that subscribers are being called.
	busy bool

	onReport []func(claim.Report)
	onNotice []func(Notice)
	onNeed   []func(bool)
}

func (o *outbox) allTold() bool {
	return len(o.reports) == 0 && len(o.notices) == 0 && o.addressNeeded == o.toldNeeded && !o.busy
}

// OnReport has f called, on the leader, when an object's outcomes may have
// changed, and for every object when a term begins. An object is not reported
// while one of its claims awaits its first verdict, unless something has
// failed. Subscribe before Run; f must not block.
func (e *Engine) OnReport(f func(claim.Report)) {
	e.update(func() { e.onReport = append(e.onReport, f) })
}

// OnNotice has f called on the leader. Subscribe before Run; f must not block.
func (e *Engine) OnNotice(f func(Notice)) { e.update(func() { e.onNotice = append(e.onNotice, f) }) }

// OnNeedAddress has f called when the first claim comes to need the public
// address, and when the last one ceases to. Subscribe before Run; f must not block.
func (e *Engine) OnNeedAddress(f func(needed bool)) {
	e.update(func() { e.onNeed = append(e.onNeed, f) })
}

func (e *Engine) report(o *object) {
	if !o.queued && e.term != nil && e.started() {
		o.queued, e.reports = true, append(e.reports, o)
	}
}

func (e *Engine) reportAll() {
	for _, o := range e.objects {
		e.report(o)
	}
}

func (e *Engine) dispatch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.wake:
		}
		e.mu.Lock()
		news, reports := e.outbox, e.takeReports()
		if e.term == nil {
			news.notices = nil
		}
		e.notices, e.busy = nil, true
		e.toldNeeded = e.addressNeeded
		e.mu.Unlock()

		if news.addressNeeded != news.toldNeeded {
			tell(news.onNeed, news.addressNeeded)
		}
		for _, n := range news.notices {
			tell(news.onNotice, n)
		}
		for _, r := range reports {
			tell(news.onReport, r)
		}
		e.update(func() { e.busy = false })
	}
}

func tell[T any](subscribers []func(T), news T) {
	for _, f := range subscribers {
		f(news)
	}
}

func (e *Engine) takeReports() (reports []claim.Report) {
	n := min(len(e.reports), reportsPerTurn)
	for _, o := range e.reports[:n] {
		o.queued = false
		if e.objects[o.Ref] != o || e.term == nil || o.onlyAwaitsPlans() {
			continue
		}
		r, judged := claim.Report{Object: o.Object}, true
		failed := slices.ContainsFunc(o.Problems, func(p claim.Problem) bool { return p.Reason != claim.ReasonPending })
		for _, en := range o.entries {
			if en.missing { // the object's problem says all there is to say
				continue
			}
			for _, s := range e.claimStatuses(en) {
				r.Outcomes = append(r.Outcomes, s.Outcome)
				judged, failed = judged && s.Reason != claim.ReasonPending, failed || s.State == claim.Failed
			}
		}
		if !judged && !failed {
			continue
		}
		for _, en := range o.entries {
			for i := range en.results {
				en.results[i].wrote, en.results[i].overwritten = false, nil
			}
		}
		o.noteProblemTimes(r)
		e.logFailures(r)
		reports = append(reports, r)
	}
	if e.reports = e.reports[n:]; len(e.reports) == 0 {
		e.reports = nil
	}
	return reports
}

// onlyAwaitsPlans reports, cheaply, that there is nothing to say of an object yet. That is so for most objects at a start.
func (o *object) onlyAwaitsPlans() bool {
	return len(o.Problems) == 0 && len(o.entries) > 0 && !slices.ContainsFunc(o.entries, func(en *entry) bool {
		return en.missing || len(en.results) != 1 || en.results[0].Reason != "" || en.results[0].zone.client == nil || len(en.Providers)+len(en.TargetAt) > 0
	})
}

// logFailures logs what is wrong with single names. Writers log what is wrong with providers.
func (e *Engine) logFailures(r claim.Report) {
	for _, o := range r.Outcomes {
		switch o.Reason {
		case claim.ReasonConflict, claim.ReasonNotAllowed, claim.ReasonUnsupported, claim.ReasonLimitExceeded, claim.ReasonShadowed, claim.ReasonCNAMELoop:
			e.config.Log.Warn("a name is not published", "name", o.Name, "object", r.Object.String(), "provider", o.Provider, "reason", o.Reason, "cause", o.Message)
		case claim.ReasonNoZone, claim.ReasonWaitingForTarget:
			e.config.Log.Debug("a name is not published", "name", o.Name, "object", r.Object.String(), "reason", o.Reason, "cause", o.Message)
		}
	}
}
