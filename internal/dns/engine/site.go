package engine

import (
	"context"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/dns/zone"
)

// site is one zone at one provider.
type site struct {
	account *account
	// zone is nil while the provider does not list it.
	zone   provider.Zone
	info   provider.Info
	scopes []record.Name

	// writer is nil while this replica may not write the zone.
	writer *zone.Writer
	stop   context.CancelFunc
	// done is closed when the last writer has stopped.
	done     <-chan struct{}
	shelters map[record.Name]*shelter
}

func (s *site) same(o *site) bool {
	return s.info.Name == o.info.Name && s.info.ID == o.info.ID && (s.zone == nil) == (o.zone == nil) && slices.Equal(s.scopes, o.scopes)
}

func (s *site) private() bool { return s.info.Private || s.account.Private }

func (s *site) filling() bool { return s.writer != nil && !s.writer.Status().Synced }

func (s *site) dismiss() {
	if s.writer != nil {
		s.stop()
		s.writer = nil
	}
}

// staff starts a writer for a site that should have one. Each term gets a new
// one, since what the last one knew may have been overtaken.
func (e *Engine) staff(s *site) {
	parent := e.term
	if s.info.Local {
		parent = e.life
	}
	if s.zone == nil || s.writer != nil || parent == nil || e.life == nil || !s.info.Local && e.awaitsListing() {
		return
	}
	ctx, stop := context.WithCancel(parent)
	post := &post{engine: e, site: s}
	s.account.gate.Limit(s.info.Caps)
	post.writer = e.newWriter(s.account.Name, s.zone, &s.account.gate, post)
	e.unstarted = append(e.unstarted, post.writer)
	last, done := s.done, make(chan struct{})
	s.writer, s.stop, s.done, s.shelters = post.writer, stop, done, nil
	e.running.Go(func() {
		defer close(done)
		defer stop()
		if last != nil {
			<-last
		}
		post.writer.Run(ctx)
	})
}

func (e *Engine) newWriter(account string, z provider.Zone, gate *zone.Gate, claims zone.Claims) *zone.Writer {
	settings, name := e.config.Settings, z.Info().Name
	settings.Identity = e.Identity()
	o := observer{e, account, name}
	if _, again := e.filled.Load(o); again { // a new term or a changed provider is no start
		settings.ApproveAtStart = false
	}
	return zone.New(zone.Config{
		Settings: settings, Zone: z, Gate: gate, Claims: claims,
		Observer: o, Log: e.config.Log.With("provider", account, "zone", name),
	})
}

// post is the engine as one writer sees it.
type post struct {
	engine *Engine
	site   *site
	writer *zone.Writer
}

// asked is an entry's part in a demand: some of its wants, or else a refusal.
type asked struct {
	entry   *entry
	wants   int
	refusal claim.Verdict
}

func (p *post) Unread(name record.Name, by mark.Claimant) bool { return p.engine.unread(name, by) }

func (p *post) Demand(name record.Name, owns func(record.Type) bool) (d zone.Demand) {
	e, s := p.engine, p.site
	if e.config.Domains != nil && !e.config.Domains(name) || !slices.ContainsFunc(s.scopes, name.In) {
		return zone.Demand{Ignore: true}
	}
	e.mu.RLock()
	defer e.mu.RUnlock()
	if s.writer != p.writer { // it has been dismissed, and the routes no longer speak of its site
		return zone.Demand{Ignore: true}
	}
	entries := e.names[name]
	if sh := s.shelters[name]; sh != nil && len(entries) == 0 {
		return e.sheltered(s, name, sh)
	}
	parts := make([]asked, 0, len(entries))
	for _, en := range entries {
		routed, elsewhere := en.resultAt(s) != nil, !goesTo(en.Claim, s.account)
		if elsewhere && !e.namesUnknownProvider(en.Claim) {
			continue
		}
		wants, refusal := e.resolve(en, s, name)
		if elsewhere { // it may be this provider, misspelt, so what is published stays as it is
			for i := range wants {
				wants[i].Refuse(claim.Verdict{State: claim.Failed, Reason: claim.ReasonNoZone})
			}
		}
		if !routed {
			// A longer zone has the name now. What was published here may still be in use, so it is kept current.
			wants = slices.DeleteFunc(wants, func(w plan.Want) bool { return !owns(w.Type()) })
		}
		d.Wants, parts = append(d.Wants, wants...), append(parts, asked{en, len(wants), refusal})
	}
	if len(parts) > 0 {
		d.Answer = func(verdicts []claim.Verdict, wrote bool) { p.answer(parts, verdicts, wrote) }
	}
	return d
}

func (p *post) answer(parts []asked, verdicts []claim.Verdict, wrote bool) {
	e := p.engine
	e.update(func() {
		for _, part := range parts {
			verdict := part.refusal
			for i, v := range verdicts[:part.wants] {
				if i == 0 || v.State > verdict.State {
					verdict = v
				}
			}
			verdicts = verdicts[part.wants:]
			r := part.entry.resultAt(p.site)
			if r == nil || r.writer != p.writer || r.judged && r.Verdict == verdict && !wrote {
				continue
			}
			// What was there at start belongs to the first sync, even if it had to wait for the address.
			r.wrote = wrote && verdict.State == claim.Published && (r.judged || !part.entry.atStart)
			r.Verdict, r.judged = verdict, verdict.Reason != claim.ReasonPending
			e.report(part.entry.object)
		}
	})
}

// observer passes on what a writer does.
type observer struct {
	engine   *Engine
	provider string
	zone     record.Name
}

func (o observer) Called(operation string, took time.Duration, err error) {
	o.engine.metrics.called(o.provider, operation, took, err)
}

func (o observer) Applied(changes []record.Change) {
	o.engine.metrics.applied(o.provider, changes)
	o.engine.history.add(o.provider, o.zone, changes)
}

func (o observer) Alert(reason claim.Reason, message string, over bool) {
	e := o.engine
	e.update(func() { e.notices = append(e.notices, Notice{reason, o.provider, o.zone, message, over}) })
	e.alerts.notify()
}

func (o observer) Filled() { o.engine.filled.Store(o, true) }

func (o observer) Progressed() { o.engine.progress.notify() }
