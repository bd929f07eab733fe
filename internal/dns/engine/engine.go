// Package engine joins claims, the public address and providers. It knows who
// wants each name, routes names to zone writers, runs the guard for them, and
// turns their verdicts into reports. It knows nothing of Kubernetes.
//
// Every method is safe from any goroutine, and quick unless it takes a context.
package engine

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/guard"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/dns/zone"
)

// DefaultMaxNames is the limit on the claims of one namespace, unless Config sets another.
const DefaultMaxNames = 200_000

// Config describes an engine.
type Config struct {
	zone.Settings
	// Identify, if set, supplies Settings.Identity. It is not called before a
	// provider needs it, and is called again after an error.
	Identify func(context.Context) (mark.Identity, error)
	// Namespace is the one namespace that is watched; empty means all.
	Namespace string
	// Domains, if set, chooses the names that are dealt with at all. Records and claims of others are left alone.
	Domains func(record.Name) bool
	// MaxNames limits the claims of one namespace.
	MaxNames int

	// FromFiles says that the claims come from files, where nothing shows that all are there.
	FromFiles bool
	// HoldDeletionsOver replaces guard.DefaultDeletionsOver.
	HoldDeletionsOver record.Opt[int]
	// Once says that no claim will return, so removals need not wait.
	Once bool
	// ApproveAtStart approves the removals that each zone's first sync finds.
	ApproveAtStart bool
	// Holds, if set, keeps holds beyond the life of the process, and brings approvals.
	Holds HoldStore
	// LoadHoldsLate reads Holds only once a removal needs that, for an install that probably lacks the right.
	LoadHoldsLate bool

	// Checker is nil if checks are off.
	Checker Checker

	Log *slog.Logger
}

// Engine keeps zones equal to claims.
type Engine struct {
	config   Config
	identity identity
	progress broadcast
	history  history
	metrics  metrics
	removals *removals
	running  sync.WaitGroup

	// mu guards the rest. It is taken before the lock of removals and any lock of a writer.
	mu sync.RWMutex
	claimTable
	probeTable
	outbox
	providers map[string]*providerState
	// scopes has the zones by the names at and under which they are used.
	scopes  map[record.Name][]*providerZone
	solvers map[string]*solver
	address uplinks
	// formerAddresses has what the uplinks' addresses were lately.
	formerAddresses uplinks
	// serviceAddresses are those of the Services that are default targets.
	serviceAddresses map[claim.Ref]claim.Target
	namespaces       Namespaces
	// process lasts as long as Run, and term as long as Lead. Each is nil outside.
	process, term context.Context
	// syncedAt is when Synced was called; zero before.
	syncedAt time.Time
	deferred int
	// toReplan gathers names until mu is released, so that one change is one batch.
	toReplan  map[*zone.Writer][]zone.Changed
	unstarted []*zone.Writer
}

// New makes an engine that does nothing until Run.
func New(cfg Config) *Engine {
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	cfg.Resync = cmp.Or(cfg.Resync, time.Minute)
	cfg.MaxNames = cmp.Or(cfg.MaxNames, DefaultMaxNames)
	// A plan of files also previews what a cluster would do with them, so it lists the cluster's names too.
	cfg.KeepClustersNames = cfg.FromFiles && (!cfg.DryRun || !cfg.Once)
	limits := guard.Limits{DeletionsOver: cfg.HoldDeletionsOver.Or(guard.DefaultDeletionsOver), HoldAllUnseen: cfg.FromFiles, NoGap: cfg.Once}
	return &Engine{
		config: cfg, identity: newIdentity(cfg), metrics: newMetrics(), claimTable: newClaimTable(cfg.Namespace),
		removals: newRemovals(limits), outbox: outbox{wake: newSignal()},
		providers: map[string]*providerState{}, solvers: map[string]*solver{}, toReplan: map[*zone.Writer][]zone.Changed{},
		probeTable: probeTable{probes: map[claim.Probe]*probe{}, probesInNamespace: map[string]int{}},
		address:    uplinks{{V4: Family{Enabled: true}}}, serviceAddresses: map[claim.Ref]claim.Target{},
	}
}

// Run runs on every replica until ctx ends. By itself it writes only the zones that this process serves.
func (e *Engine) Run(ctx context.Context) {
	e.update(func() {
		e.process = ctx
		for _, p := range e.providers {
			e.startProvider(p)
		}
		for _, p := range e.probes {
			e.startProbe(p)
		}
	})
	e.running.Go(func() { e.decideRemovals(ctx) })
	e.running.Go(func() { e.followApprovals(ctx) })
	e.dispatch(ctx)
	e.update(func() { e.process = nil })
	e.running.Wait()
}

// Synced says that every object has been put, or its kind is known to be
// unreadable. No record is planned before.
func (e *Engine) Synced() {
	e.update(func() {
		e.syncedAt = time.Now()
		e.reportAll()
	})
}

// Defer holds planning back, as Synced does, until ready is called. Call it before Run.
func (e *Engine) Defer() (ready func()) {
	e.update(func() { e.deferred++ })
	return sync.OnceFunc(func() {
		e.update(func() {
			e.deferred--
			e.reportAll()
		})
	})
}

func (e *Engine) started() bool { return !e.syncedAt.IsZero() && e.deferred == 0 }

// Settle waits until nothing more will happen without a change, a retry or an approval.
func (e *Engine) Settle(ctx context.Context) error {
	var blocked error
	err := e.await(ctx, func() bool {
		if !e.started() || e.process == nil || !e.allListed() || !e.allTold() || e.publicEntries > 0 && e.address.pending() {
			return false
		}
		var working []guard.Zone
		for z := range e.zones() {
			if z.client == nil {
				continue
			}
			if z.writer == nil || !z.writer.Status().Settled {
				return false
			}
			if z.writer.Status().Err == nil {
				working = append(working, z.id())
			}
		}
		var settled bool
		settled, blocked = e.removals.settled(working)
		return settled || blocked != nil
	})
	return cmp.Or(err, blocked)
}

// Ready reports whether the claims are known and the zones that this process serves are filled.
func (e *Engine) Ready() bool {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for _, p := range e.providers {
		if !p.listed && p.err == nil {
			return false
		}
	}
	for z := range e.zones() {
		if z.info.Local && (z.writer == nil || !z.writer.Status().Synced) {
			return false
		}
	}
	return e.started()
}

// update changes the state, and tells the writers before anyone can see it.
func (e *Engine) update(change func()) {
	e.mu.Lock()
	change()
	e.stopUnusedProbes()
	for w, names := range e.toReplan {
		w.Replan(names...)
	}
	clear(e.toReplan)
	if e.started() { // only now, or a writer could take an empty queue for a finished first sync
		for _, w := range e.unstarted {
			w.Start()
		}
		e.unstarted = nil
	}
	if !e.allTold() {
		e.wake.raise()
	}
	e.mu.Unlock()
	e.progress.notify()
}

// await waits until done, which is called under the read lock, reports true.
func (e *Engine) await(ctx context.Context, done func() bool) error {
	for ctx.Err() == nil {
		changed := e.progress.next()
		e.mu.RLock()
		ok := done()
		e.mu.RUnlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
