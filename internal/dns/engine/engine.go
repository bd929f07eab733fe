// Package engine joins claims, the public address and providers. It knows who
// wants each name, routes names to zone writers, and turns their verdicts into
// reports. It knows nothing of Kubernetes.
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
	Log      *slog.Logger
}

// Engine keeps zones equal to claims.
type Engine struct {
	config   Config
	identity identity
	// progress tells of any change, and alerts only of notices.
	progress, alerts broadcast
	history          history
	metrics          metrics
	running          sync.WaitGroup
	// filled has the observers of the zones that have had a first sync in this process.
	filled sync.Map

	// mu guards the rest. It is taken before any lock of a writer.
	mu sync.RWMutex
	table
	outbox
	accounts map[string]*account
	// scopes has the sites by the names at and under which they are used.
	scopes  map[record.Name][]*site
	solvers map[string]*solver
	address Address
	// life and term are nil outside Run and Lead.
	life, term context.Context
	synced     bool
	deferred   int
	// dirt gathers names until mu is released, so that one change is one batch.
	dirt      map[*zone.Writer][]zone.Dirty
	unstarted []*zone.Writer
}

// New makes an engine that does nothing until Run.
func New(cfg Config) *Engine {
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	cfg.Resync = cmp.Or(cfg.Resync, time.Minute)
	cfg.MaxNames = cmp.Or(cfg.MaxNames, DefaultMaxNames)
	return &Engine{
		config: cfg, identity: newIdentity(cfg), metrics: newMetrics(), table: newTable(cfg.Namespace),
		outbox:   outbox{wake: make(chan struct{}, 1)},
		accounts: map[string]*account{}, solvers: map[string]*solver{}, dirt: map[*zone.Writer][]zone.Dirty{},
		address: Address{V4: Family{Enabled: true}},
	}
}

// Run runs on every replica until ctx ends. By itself it writes only the zones that this process serves.
func (e *Engine) Run(ctx context.Context) {
	e.update(func() {
		e.life = ctx
		for _, a := range e.accounts {
			e.launch(a)
		}
	})
	e.dispatch(ctx)
	e.update(func() { e.life = nil })
	e.running.Wait()
}

// Lead writes all zones and delivers reports until term ends. It returns once no write is under way.
func (e *Engine) Lead(term context.Context) {
	e.update(func() {
		e.term = term
		e.reroute()
		e.reportAll()
	})
	<-term.Done()
	var stopped []<-chan struct{}
	e.update(func() {
		e.term = nil
		for s := range e.sites() {
			if !s.info.Local && s.done != nil {
				s.writer, stopped = nil, append(stopped, s.done)
			}
		}
		for key, s := range e.solvers {
			stopped = append(stopped, s.done)
			delete(e.solvers, key)
		}
		e.reroute()
	})
	for _, done := range stopped {
		<-done
	}
}

// Synced says that every object has been put, or its kind is known to be
// unreadable. No record is planned before.
func (e *Engine) Synced() {
	e.update(func() {
		e.synced = true
		e.start()
	})
}

// Defer holds planning back, as Synced does, until ready is called. Call it before Run.
func (e *Engine) Defer() (ready func()) {
	e.update(func() { e.deferred++ })
	return sync.OnceFunc(func() {
		e.update(func() {
			e.deferred--
			e.start()
		})
	})
}

func (e *Engine) started() bool { return e.synced && e.deferred == 0 }

func (e *Engine) start() {
	if e.started() {
		e.reportAll()
	}
}

// Approve lets all held removals through, and takes disputed names back.
func (e *Engine) Approve() { e.update(func() { e.eachWriter((*zone.Writer).Approve) }) }

// Holding reports whether Approve would do anything.
func (e *Engine) Holding() bool {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.holding()
}

// AwaitHold waits until Holding is true.
func (e *Engine) AwaitHold(ctx context.Context) error { return e.awaitOn(ctx, &e.alerts, e.holding) }

func (e *Engine) holding() (held bool) {
	e.eachWriter(func(w *zone.Writer) {
		s := w.Status()
		held = held || s.Held+s.Disputed > 0
	})
	return held
}

// Settle waits until nothing more will happen without a change, a retry or an approval.
func (e *Engine) Settle(ctx context.Context) error {
	return e.await(ctx, func() bool {
		if !e.started() || e.life == nil || !e.surveyed() || !e.allTold() || e.needing > 0 && e.address.pending() {
			return false
		}
		for s := range e.sites() {
			if s.zone != nil && (s.writer == nil || !s.writer.Status().Settled) {
				return false
			}
		}
		return true
	})
}

// Ready reports whether the claims are known and the zones that this process serves are filled.
func (e *Engine) Ready() bool {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for _, a := range e.accounts {
		if !a.listed && a.err == nil {
			return false
		}
	}
	for s := range e.sites() {
		if s.info.Local && (s.writer == nil || !s.writer.Status().Synced) {
			return false
		}
	}
	return e.started()
}

// update changes the state, and tells the writers before anyone can see it.
func (e *Engine) update(change func()) {
	e.mu.Lock()
	change()
	for w, names := range e.dirt {
		w.Dirty(names...)
	}
	clear(e.dirt)
	if e.started() { // only now, or a writer could take an empty queue for a finished first sync
		for _, w := range e.unstarted {
			w.Start()
		}
		e.unstarted = nil
	}
	if !e.allTold() {
		e.wakeDispatcher()
	}
	e.mu.Unlock()
	e.progress.notify()
}

// await waits until done, which is called under the read lock, reports true.
func (e *Engine) await(ctx context.Context, done func() bool) error {
	return e.awaitOn(ctx, &e.progress, done)
}

func (e *Engine) awaitOn(ctx context.Context, news *broadcast, done func() bool) error {
	for ctx.Err() == nil {
		changed := news.next()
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

// broadcast wakes all who wait, and costs little while nobody does.
type broadcast struct {
	mu      sync.Mutex
	channel chan struct{}
}

func (b *broadcast) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.channel == nil {
		b.channel = make(chan struct{})
	}
	return b.channel
}

func (b *broadcast) notify() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.channel != nil {
		close(b.channel)
		b.channel = nil
	}
}

// Notice is news for an administrator that belongs to no object.
type Notice struct {
	// Reason is zone.ReasonDeletionsHeld or claim.ReasonDuplicateOwner.
	Reason   claim.Reason
	Provider string
	Zone     record.Name
	Message  string
	// Over says that the trouble has ended.
	Over bool
}
