package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/zone"
)

// reportsPerTurn bounds how long reporting keeps the lock from writers.
const reportsPerTurn = 128

// outbox is what subscribers have yet to hear. One goroutine tells them, with no lock held.
type outbox struct {
	wake    signal
	reports []*object
	notices []Notice
	// need is whether the address is needed, and told what subscribers believe.
	need, told bool
	// busy says that subscribers are being called.
	busy bool

	onReport []func(claim.Report)
	onNotice []func(Notice)
	onNeed   []func(bool)
}

func (o *outbox) allTold() bool {
	return len(o.reports) == 0 && len(o.notices) == 0 && o.need == o.told && !o.busy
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
		e.notices, e.told, e.busy = nil, e.need, true
		e.mu.Unlock()

		if news.need != news.told {
			tell(news.onNeed, news.need)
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
		if o.queued = false; e.objects[o.Ref] != o || e.term == nil || o.onlyAwaitsPlans() {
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
		o.noteOnsets(r)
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

var pending = claim.Verdict{State: claim.Pending, Reason: claim.ReasonPending}

// claimStatuses tells how a claim stands at each zone, and at providers that it cannot reach.
func (e *Engine) claimStatuses(en *entry) (all []ClaimStatus) {
	add := func(providerName string, v claim.Verdict) *ClaimStatus {
		all = append(all, ClaimStatus{Object: en.object.Ref, Origin: en.Target.Origin, Outcome: claim.Outcome{Name: en.Name, Provider: providerName, Verdict: v}})
		return &all[len(all)-1]
	}
	for _, r := range en.results {
		// That one zone does not take a name is no news while another, at the named provider if any, does.
		takes := func(o result) bool {
			return o.Reason != claim.ReasonNoZone && (len(en.Providers) == 0 || o.zone.provider == r.zone.provider)
		}
		switch {
		case r.Reason == claim.ReasonNoZone && slices.ContainsFunc(en.results, takes):
			continue
		case r.zone.client == nil && r.zone.whyNoZone() != nil:
			r.Verdict = zone.Verdict(r.zone.whyNoZone())
		case r.Reason == "":
			r.Verdict = pending
		}
		target, s := e.resolveTarget(en, r.zone.provider), add(r.zone.provider.Name, r.Verdict)
		s.PrivateAddress, s.FollowsAddress = privateAddressIn(r.zone, target.data), e.targetAt(en, r.zone.provider).Kind.Public()
		s.Zone, s.Data, s.Origin, s.Wrote, s.Overwritten = r.zone.info.Name, target.data, target.origin, r.wrote, r.overwritten
		if r.checked != nil && len(r.checked.published) > 0 && r.State == claim.Published {
			s.Data = r.checked.published
		}
	}
	for _, name := range en.Providers {
		if !slices.ContainsFunc(en.results, func(r result) bool { return r.zone.provider.Name == name }) {
			add(name, e.unreached(name))
		}
	}
	if len(all) == 0 && !e.isLeftOut(en) {
		add("", e.unrouted()).Data = en.Target.Data
	}
	for _, name := range slices.Sorted(maps.Keys(en.TargetAt)) {
		if e.providers[name] == nil && len(en.results) > 0 {
			add(name, refusal(claim.ReasonNoZone, "there is no provider called %q, so this target is not used; correct signpost.dev/target.%s", name, name))
		}
	}
	return all
}

// unreached is the verdict at a provider that a claim names and is not routed to.
func (e *Engine) unreached(name string) claim.Verdict {
	switch p := e.providers[name]; {
	case p == nil:
		return refusal(claim.ReasonNoZone, "there is no provider called %q; correct signpost.dev/provider (the providers are %q)", name, slices.Sorted(maps.Keys(e.providers)))
	case p.listed || len(p.Zones) > 0:
		return refusal(claim.ReasonNoZone, "the provider holds no zone for this name; correct the name or signpost.dev/provider")
	case p.lastingError() != nil:
		return zone.Verdict(p.lastingError())
	}
	return pending
}

// unrouted is the verdict for a name in no known zone.
func (e *Engine) unrouted() claim.Verdict {
	if len(e.providers) == 0 {
		return refusal(claim.ReasonNoZone, "no DNS provider is configured; set --provider or create a DNSProvider")
	}
	for _, name := range slices.Sorted(maps.Keys(e.providers)) {
		if p := e.providers[name]; !p.listed && len(p.Zones) == 0 {
			v := e.unreached(name)
			if v != pending {
				v.Message = "provider " + name + ": " + v.Message
			}
			return v
		}
	}
	return refusal(claim.ReasonNoZone, "no provider holds a zone for this name; correct the name, or give signpost the zone")
}
