package engine

import (
	"context"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/guard"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/dns/zone"
)

// providerZone is one zone at one provider.
type providerZone struct {
	provider *providerState
	// client is nil while the provider does not list the zone.
	client provider.Zone
	info   provider.Info
	// scopes are the names at and under which the zone is used.
	scopes []record.Name

	// writer is nil while this replica may not write the zone. lastWriter is that of the last term.
	writer, lastWriter *zone.Writer
	// followsAddress says that writer only moves records to a new public address.
	followsAddress bool
	stop           context.CancelFunc
	// done is closed when the last writer has stopped.
	done           <-chan struct{}
	wildcardCopies map[record.Name]*wildcardCopy
	// pool is nil unless the provider has a rule that opens one.
	pool *pool
}

func (z *providerZone) id() guard.Zone {
	return guard.Zone{Provider: z.provider.Name, Name: z.info.Name, ID: z.info.ID}
}

func (z *providerZone) same(o *providerZone) bool {
	return z.id() == o.id() && z.info.Inactive == o.info.Inactive && (z.client == nil) == (o.client == nil) && slices.Equal(z.scopes, o.scopes)
}

// servesAsHost reports whether an inactive zone serves an entry all the same.
func (z *providerZone) servesAsHost(en *entry) bool {
	return z.info.ServesHosts && !slices.ContainsFunc(en.Target.Data, func(d record.Datum) bool { return !plan.SameClass(d.Type, record.A) })
}

func (z *providerZone) private() bool { return z.info.Private || z.provider.Private }

func (z *providerZone) inFirstSync() bool { return z.writer != nil && !z.writer.Status().Synced }

func (z *providerZone) stopWriter() {
	if z.writer != nil {
		z.stop()
		z.writer, z.followsAddress = nil, false
	}
}

// startWriter starts a writer for a zone that should have one. Each term gets a
// new one, since what the last one knew may have been overtaken.
func (e *Engine) startWriter(z *providerZone) {
	parent := e.term
	if z.info.Local {
		parent = e.process
	}
	if z.client == nil || z.writer != nil || parent == nil || e.process == nil || !z.info.Local && e.awaitsListing() {
		return
	}
	z.provider.rateLimit.SetPace(z.info.Caps)
	claims, cfg := &zoneClaims{engine: e, zone: z}, e.writerConfig(z.provider.Name, z.client, &z.provider.rateLimit)
	cfg.Claims, cfg.Guard = claims, zoneGuard{e, z.id(), e.config.ApproveAtStart && (e.syncedAt.IsZero() || time.Since(e.syncedAt) < startLasts)}
	cfg.OtherZones = otherZones{e, z}
	cfg.Adopt, cfg.AdoptUnowned = slices.Concat(cfg.Adopt, z.provider.Adopt), cfg.AdoptUnowned || z.provider.AdoptUnowned
	cfg.AdoptFormats, cfg.DefaultProxied = z.provider.AdoptFormats, z.provider.Proxied
	claims.writer, z.pool = zone.New(cfg), e.newPool(z)
	e.tellServer(z)
	e.runWriter(parent, z, claims.writer)
	// A name whose records or claims have changed since it was held must leave its hold.
	e.removals.read(func(g *guard.Guard) { e.replanPlaces(g.Places(z.id())) })
}

// startFollowingAddress starts a writer that goes on from the last term's.
func (e *Engine) startFollowingAddress(ctx context.Context, z *providerZone, foreignWrite func()) {
	if z.lastWriter == nil || z.writer != nil || e.process == nil {
		return
	}
	claims := &zoneClaims{engine: e, zone: z}
	if claims.writer = zone.FollowAddress(z.lastWriter, claims, foreignWrite); claims.writer != nil {
		e.runWriter(ctx, z, claims.writer)
		z.followsAddress = true
	}
}

func (e *Engine) runWriter(parent context.Context, z *providerZone, w *zone.Writer) {
	ctx, stop := context.WithCancel(parent)
	last, done := z.done, make(chan struct{})
	z.writer, z.lastWriter, z.stop, z.done, z.wildcardCopies = w, nil, stop, done, nil
	e.unstarted = append(e.unstarted, w)
	e.running.Go(func() {
		defer close(done)
		defer stop()
		if last != nil {
			<-last
		}
		w.Run(ctx)
		e.suspendRemovals(z.id())
	})
}

func (e *Engine) writerConfig(providerName string, client provider.Zone, limit *zone.RateLimit) zone.Config {
	settings, name := e.config.Settings, client.Info().Name
	settings.Identity = e.Identity()
	return zone.Config{
		Settings: settings, Zone: client, RateLimit: limit,
		Observer: observer{e, providerName, name}, Log: e.config.Log.With("provider", providerName, "zone", name),
	}
}

// zoneClaims is the engine's claims as one writer sees them.
type zoneClaims struct {
	engine *Engine
	zone   *providerZone
	writer *zone.Writer
}

// asked is an entry's part in a demand: some of its wants, or else a refusal.
type asked struct {
	entry   *entry
	wants   int
	refusal claim.Verdict
}

func (c *zoneClaims) Demand(name record.Name, owns func(record.Type) bool) (d zone.Demand) {
	e, z := c.engine, c.zone
	if e.config.Domains != nil && !e.config.Domains(name) || !slices.ContainsFunc(z.scopes, name.In) {
		return zone.Demand{Ignore: true}
	}
	e.mu.RLock()
	defer e.mu.RUnlock()
	entries := e.names[name]
	followsAddress := func(en *entry) bool { return e.targetAt(en, z.provider).Kind.Public() }
	// A writer that has been stopped must not plan: the routes no longer speak of its zone.
	if z.writer != c.writer || z.followsAddress && !slices.ContainsFunc(entries, followsAddress) {
		return zone.Demand{Ignore: true}
	}
	evidence := &evidence{engine: e, zone: z, name: name}
	if wildcard := z.wildcardCopies[name]; wildcard.isNeeded() && len(entries) == 0 {
		return e.demandOfWildcardCopy(z, name, wildcard, evidence)
	}
	keptBack := e.judgeInPool(z, name)
	parts := make([]asked, 0, len(entries))
	for _, en := range entries {
		routed, elsewhere := en.resultAt(z) != nil, !goesTo(en, z.provider)
		if elsewhere && !e.namesUnknownProvider(en.Claim) {
			continue
		}
		wants, refusal := e.resolve(en, z, name, evidence)
		if a := keptBack[en]; a.refused.State == claim.Failed {
			evidence.refuse(en.object.by)
			wants, refusal = nil, a.refused
		} else if a.undecided.State == claim.Failed {
			for i := range wants {
				wants[i].Refuse(a.undecided)
			}
		}
		if elsewhere { // it may be this provider, misspelt, so what is published stays as it is
			for i := range wants {
				wants[i].Refuse(claim.Verdict{State: claim.Failed, Reason: claim.ReasonNoZone})
			}
		}
		if !routed {
			// A longer zone has the name now. What was published here may still be in use, so it is kept current.
			wants = slices.DeleteFunc(wants, func(w plan.Want) bool { return !owns(w.Type()) })
		}
		d.AwaitsAddress = d.AwaitsAddress || en.public && e.address.pending()
		if parts = append(parts, asked{en, len(wants), refusal}); d.Wants == nil {
			d.Wants = wants // Most names have one claim, and a want is large.
		} else {
			d.Wants = append(d.Wants, wants...)
		}
	}
	if d.Evidence = evidence; len(parts) > 0 && !z.followsAddress {
		d.Answer = func(a zone.Answer) { c.answer(parts, a) }
	}
	if z.pool != nil {
		d.Answer = c.followWrites(name, d.Answer)
	}
	return d
}

// answer gives each entry the worst verdict of its wants.
func (c *zoneClaims) answer(parts []asked, a zone.Answer) {
	e := c.engine
	e.update(func() {
		for _, part := range parts {
			verdict := part.refusal
			for i, v := range a.Verdicts[:part.wants] {
				if i == 0 || v.State > verdict.State {
					verdict = v
				}
			}
			a.Verdicts = a.Verdicts[part.wants:]
			if why := c.zone.info.Inactive; why != "" && verdict.State == claim.Published && !c.zone.servesAsHost(part.entry) {
				verdict = refusal(claim.ReasonZoneInactive, "the records are written, but nothing answers with them in zone %s: %s", c.zone.info.Name, why)
			}
			r := part.entry.resultAt(c.zone)
			if r != nil && r.writer == c.writer && part.entry.Failover != nil && verdict.State == claim.Published {
				e.noteChecked(part.entry, r, a.Checked)
				verdict = e.failoverVerdict(part.entry, r)
			}
			if r == nil || r.writer != c.writer || r.judged && r.Verdict == verdict && !a.Wrote {
				continue
			}
			published := verdict.State == claim.Published
			// What was there at start belongs to the first sync, even if it had to wait for the address.
			r.wrote = a.Wrote && published && (r.judged || !part.entry.atStart)
			r.everWritten = r.everWritten || published && a.Wrote
			r.Verdict, r.judged = verdict, verdict.Reason != claim.ReasonPending
			for _, d := range a.Overwritten {
				if published && plan.SameClass(d.Type, part.entry.class()) {
					r.overwritten = append(r.overwritten, d)
				}
			}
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

func (o observer) Progressed() { o.engine.progress.notify() }
