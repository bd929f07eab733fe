package engine

import (
	"context"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/guard"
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
	claims := &zoneClaims{engine: e, zone: z}
	atStart := e.syncedAt.IsZero() || time.Since(e.syncedAt) < startLasts
	cfg := e.writerConfig(z.provider.Name, z.client, &z.provider.rateLimit)
	cfg.Claims = claims
	cfg.Guard = zoneGuard{engine: e, zone: z.id(), approvesStart: e.config.ApproveAtStart && atStart}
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
	z.writer, z.stop, z.done = w, stop, done
	z.lastWriter, z.wildcardCopies = nil, nil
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
