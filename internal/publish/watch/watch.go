// Package watch connects the engine to a cluster. It gives the engine the
// claims of objects as they change, and takes the engine's reports back to
// those objects as events and status.
package watch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

// syncTimeout is how long a failing kind holds back the first sync of the others.
const syncTimeout = 3 * time.Second

// Engine is what the watcher needs of the engine.
type Engine interface {
	source.Engine
	// ForgetKind undoes SetReadable, for a kind that turns out not to be installed.
	ForgetKind(claim.Kind)
	// PutAll is Put for objects that were seen to change for one reason.
	PutAll([]*claim.Object)
	OnReport(func(claim.Report))
}

// watcher reads all kinds of source.
type watcher struct {
	env      *kube.Env
	log      *slog.Logger
	client   *listwatch.Client
	reader   *source.Reader
	engine   Engine
	reporter *reporter
	status   *statusWriter
	readable *prometheus.GaugeVec
	running  sync.WaitGroup

	mu    sync.Mutex // guards all below, and is held while the engine is called
	ctx   context.Context
	index *source.Index
	// legacyIndex has the objects of Traefik's legacy group, while both groups are read.
	legacyIndex  *source.Index
	inBothGroups map[claim.Ref][2]*claim.Object
	// informers has, for each group, one for each kind of source.
	informers [2]map[claim.Kind]*informerState
	// related and hosts have what claims depend on now.
	related map[claim.Kind]*informerState
	hosts   map[record.Name]*informerState
	// leaving has the objects whose records are kept for a sibling.
	leaving map[indexedRef]*time.Timer
	// dependents gathers the objects that one related object has changed. It is nil outside setRelated.
	dependents []*claim.Object
	began      time.Time
	synced     bool
}

type informerState struct {
	stop context.CancelFunc
	// hasResult says that a listing has ended or failed; err is the present failure.
	hasResult bool
	err       error
}

// Add makes env feed the engine when it runs. The function that it returns
// lists the kinds that are installed and cannot be read.
func Add(env *kube.Env, reader *source.Reader, engine Engine) (unread func() []error, _ error) {
	client := env.ListWatch
	w := &watcher{
		env: env, log: env.Log, client: client, reader: reader, engine: engine,
		informers: [2]map[claim.Kind]*informerState{{}, {}}, inBothGroups: map[claim.Ref][2]*claim.Object{},
		related: map[claim.Kind]*informerState{}, leaving: map[indexedRef]*time.Timer{}, hosts: map[record.Name]*informerState{},
		reporter: newReporter(env.Events), status: newStatusWriter(client, env.Log),
		readable: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "signpost_source_readable",
			Help: "1 while a kind is being watched, 0 while that fails and its names are kept. A kind that is not installed or not needed has no series.",
		}, []string{"kind"}),
	}
	env.Registry.MustRegister(w.readable)
	w.index = source.NewIndex(reader, groupSink{w, usualGroup}, w.needKind)
	w.legacyIndex = source.NewIndex(reader, groupSink{w, legacyGroup}, nil)
	w.index.OnHosts(w.needHost)
	if !env.DryRun {
		engine.OnReport(w.report)
		env.WhileLeading(w.status.run)
	}
	env.Go(w.run)
	return w.unread, nil
}

func (w *watcher) report(r claim.Report) {
	w.status.report(r)
	if hasProblems := w.reporter.report(r); !hasProblems {
		return
	}
	// The object may have gone while its report was on the way.
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.index.Claims(r.Object.Ref) && !w.legacyIndex.Claims(r.Object.Ref) {
		w.reporter.forget(r.Object.Ref)
	}
}

func (w *watcher) run(ctx context.Context) error {
	w.mu.Lock()
	w.ctx, w.began = ctx, time.Now()
	for _, kind := range w.reader.Kinds {
		w.startSource(kind)
	}
	w.mu.Unlock()
	wait.Sleep(ctx, syncTimeout)
	w.locked(ctx, w.checkSynced)
	<-ctx.Done()
	w.running.Wait()
	return nil
}

func (w *watcher) start(informer func(context.Context, claim.Kind, *informerState) listwatch.Informer, kind claim.Kind) *informerState {
	ctx, stop := context.WithCancel(w.ctx)
	state := &informerState{stop: stop}
	w.running.Go(func() { w.client.Inform(ctx, informer(ctx, kind, state)) })
	return state
}

// locked runs do unless its informer has been stopped.
func (w *watcher) locked(ctx context.Context, do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if ctx.Err() == nil {
		do()
	}
}

// recordResult notes whether a kind can be read, and logs a change.
func (w *watcher) recordResult(kind claim.Kind, state *informerState, err error) {
	switch {
	case err == nil:
		w.readable.WithLabelValues(string(kind)).Set(1)
		if state.err != nil {
			w.log.Info("a kind can be read now", "kind", kind)
		}
	case notServed(err):
		w.readable.DeleteLabelValues(string(kind))
		if state.hasResult && !notServed(state.err) && w.synced {
			w.log.Info("a kind is not installed; its names are kept", "kind", kind)
		}
	default:
		w.readable.WithLabelValues(string(kind)).Set(0)
		if state.err == nil || isPermanent(state.err) != isPermanent(err) || notServed(state.err) && isPermanent(err) {
			w.log.Warn("cannot read a kind; its names are kept", "kind", kind, "error", err)
		}
	}
	state.hasResult, state.err = true, err
	w.checkSynced()
}

func notServed(err error) bool { return errors.Is(err, listwatch.ErrNotServed) }

// isPermanent says whether a failure will last until someone changes the cluster.
func isPermanent(err error) bool {
	return notServed(err) || apierrors.IsForbidden(err)
}

// checkSynced lets the engine write once every kind has been read or has
// failed. A cluster that does not answer at all is waited for.
func (w *watcher) checkSynced() {
	if w.synced {
		return
	}
	for _, lookup := range w.hosts {
		if !lookup.hasResult {
			return
		}
	}
	var failing, read bool
	var missing []claim.Kind
	for _, states := range []map[claim.Kind]*informerState{w.informers[usualGroup], w.informers[legacyGroup], w.related} {
		for kind, state := range states {
			if !state.hasResult {
				return
			}
			failing = failing || state.err != nil && !isPermanent(state.err)
			read = read || state.err == nil
			if notServed(state.err) && state != w.informers[legacyGroup][kind] {
				missing = append(missing, kind)
			}
		}
	}
	if failing && (!read || time.Since(w.began) < syncTimeout) {
		return
	}
	w.synced = true
	if len(missing) > 0 {
		slices.Sort(missing)
		w.log.Info("some kinds are not installed; each is picked up when it is", "kinds", missing)
	}
	w.engine.Synced()
}

func (w *watcher) unread() (faults []error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, api := range source.APIs() {
		for _, state := range []*informerState{w.informers[usualGroup][api.Kind], w.informers[legacyGroup][api.Kind], w.related[api.Kind]} {
			if state != nil && state.err != nil && !notServed(state.err) {
				faults = append(faults, fmt.Errorf("cannot read %s: %w", api.Resource, state.err))
				break
			}
		}
	}
	return faults
}
