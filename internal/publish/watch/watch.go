// Package watch connects the engine to a cluster. It states the engine the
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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signpost-dev/signpost/internal/api/dnsendpoint"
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
	// dependents is not nil while the objects that depend on a changed one are gathered.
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
	w.index = source.NewIndex(reader, groupSink{w, usualGroup}, w.need)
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
	f := &informerState{stop: stop}
	w.running.Go(func() { w.client.Inform(ctx, informer(ctx, kind, f)) })
	return f
}

// locked runs do unless its informer has been stopped.
func (w *watcher) locked(ctx context.Context, do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if ctx.Err() == nil {
		do()
	}
}

// startSource starts reading a kind that claims names.
func (w *watcher) startSource(kind claim.Kind) {
	start := func(g group, apiGroups []string) {
		w.informers[g][kind] = w.start(func(ctx context.Context, kind claim.Kind, f *informerState) listwatch.Informer {
			in := w.sourceInformer(ctx, kind, g, f)
			in.API.Groups = apiGroups
			return in
		}, kind)
	}
	groups, legacy := source.APIOf(kind).Groups, []string{source.LegacyTraefikGroup}
	switch mode := w.reader.LegacyTraefik; {
	case mode == source.LegacyAsFallback || !slices.Contains(groups, source.LegacyTraefikGroup):
		start(usualGroup, groups)
	case mode == source.LegacyOnly:
		start(usualGroup, legacy)
	default:
		start(usualGroup, groups[:1])
		start(legacyGroup, legacy)
	}
}

func (w *watcher) sourceInformer(ctx context.Context, kind claim.Kind, g group, f *informerState) listwatch.Informer {
	index := w.index
	if g == legacyGroup {
		index = w.legacyIndex
	}
	in := listwatch.Informer{API: source.APIOf(kind).ListWatch(), Namespace: w.env.Namespace}
	if kind == claim.GlooProxy && len(w.reader.GlooNamespaces) > 0 {
		in.Namespace, in.Fallback = "", w.env.Namespace
	}
	// With a filter in the API server, an object that is relabelled looks deleted.
	if w.reader.LabelFilter != nil && w.reader.HandOver == 0 {
		in.Labels = w.reader.LabelFilter.String()
	}
	in.Begin = func(gv schema.GroupVersion) {
		w.locked(ctx, func() {
			// Events name one group for each kind, and prefer the usual one.
			if usual := w.informers[usualGroup][kind]; g == usualGroup || !usual.hasResult || usual.err != nil {
				w.reporter.servedAt(kind, gv)
			}
			index.BeginListing(kind)
		})
	}
	in.Set = func(o metav1.Object, err error) {
		q := w.reader.Read(kind, o, err)
		if e, ok := o.(*dnsendpoint.DNSEndpoint); ok && q != nil {
			w.status.observe(e)
		}
		w.locked(ctx, func() {
			if ref := source.RefTo(kind, o); !w.keepForSibling(ctx, indexedRef{index, ref}, o) {
				index.Set(ref, q)
			}
		})
	}
	in.Delete = func(o metav1.Object) {
		w.locked(ctx, func() {
			w.endHandOver(indexedRef{index, source.RefTo(kind, o)})
			index.Set(source.RefTo(kind, o), nil)
		})
		w.status.forget(source.RefTo(kind, o))
	}
	onResult := func(err error) {
		w.locked(ctx, func() {
			if err == nil {
				index.EndListing(kind)
			}
			w.reportReadable(kind, g, f, err)
			w.recordResult(kind, f, err)
		})
	}
	in.Current, in.Failed = func() { onResult(nil) }, onResult
	return in
}

// reportReadable tells the engine of a new result. A kind that is not installed is neither readable nor failing.
func (w *watcher) reportReadable(kind claim.Kind, g group, f *informerState, err error) {
	notServed := func(err error) bool { return errors.Is(err, listwatch.ErrNotServed) }
	if other := w.informers[1-g][kind]; other != nil && (err == nil || notServed(err)) {
		// The kind is read from two groups, and this one is in order, so the other decides.
		switch {
		case !other.hasResult:
			return
		case !notServed(other.err):
			err = other.err
		}
	}
	if !notServed(err) {
		w.engine.SetReadable(kind, err == nil)
	} else if f.hasResult && !notServed(f.err) {
		w.engine.ForgetKind(kind)
	}
}

// need starts or stops the watch on a related kind. The index calls it, under the lock.
func (w *watcher) need(kind claim.Kind, needed bool) {
	if needed {
		w.log.Debug("a claim needs another kind; watching it", "kind", kind)
		w.related[kind] = w.start(w.relatedInformer, kind)
		return
	}
	w.log.Debug("no claim needs a kind any more; dropping it", "kind", kind)
	w.related[kind].stop()
	delete(w.related, kind)
	if w.informers[usualGroup][kind] == nil {
		w.readable.DeleteLabelValues(string(kind))
	}
	w.checkSynced()
}

func (w *watcher) relatedInformer(ctx context.Context, kind claim.Kind, f *informerState) listwatch.Informer {
	in := listwatch.Informer{API: source.APIOf(kind).ListWatch(), Namespace: w.env.Namespace}
	switch {
	case kind == source.Gateway && w.reader.GatewayNamespace != "":
		in.Namespace = w.reader.GatewayNamespace
	case kind == source.Gateway || kind == source.ListenerSet || kind == source.XListenerSet || kind == source.GlooGateway || kind == source.GlooVirtualService,
		!w.reader.IstioInOwnNamespace && (kind == claim.IstioGateway || kind == claim.Service || kind == claim.Ingress):
		// Gateways are commonly shared from another namespace.
		in.Namespace, in.Fallback = "", w.env.Namespace
	}
	in.Begin = func(schema.GroupVersion) { w.locked(ctx, func() { w.index.Reload(kind) }) }
	in.Set = func(o metav1.Object, err error) {
		var related *source.Related
		if err == nil {
			related = w.reader.Relate(o)
		} else {
			related = source.Unreadable(o, err)
		}
		w.locked(ctx, func() { w.setRelated(source.RefTo(kind, o), related) })
	}
	in.Delete = func(o metav1.Object) { w.locked(ctx, func() { w.setRelated(source.RefTo(kind, o), nil) }) }
	onResult := func(err error) {
		w.locked(ctx, func() { w.index.Loaded(kind, err) })
		w.locked(ctx, func() { w.recordResult(kind, f, err) })
	}
	in.Current, in.Failed = func() { onResult(nil) }, onResult
	return in
}

// setRelated gives the engine all that follows from one change at once, so that a Gateway's new address goes out in full batches.
func (w *watcher) setRelated(ref claim.Ref, related *source.Related) {
	w.dependents = []*claim.Object{}
	if w.index.SetRelated(ref, related); len(w.dependents) > 0 {
		w.engine.PutAll(w.dependents)
	}
	w.dependents = nil
}

// recordResult notes whether a kind can be read, and logs a change.
func (w *watcher) recordResult(kind claim.Kind, f *informerState, err error) {
	missing := errors.Is(err, listwatch.ErrNotServed)
	switch {
	case err == nil:
		w.readable.WithLabelValues(string(kind)).Set(1)
		if f.err != nil {
			w.log.Info("a kind can be read now", "kind", kind)
		}
	case missing:
		w.readable.DeleteLabelValues(string(kind))
		if f.hasResult && !errors.Is(f.err, listwatch.ErrNotServed) && w.synced {
			w.log.Info("a kind is not installed; its names are kept", "kind", kind)
		}
	default:
		w.readable.WithLabelValues(string(kind)).Set(0)
		if f.err == nil || isPermanent(f.err) != isPermanent(err) || errors.Is(f.err, listwatch.ErrNotServed) && isPermanent(err) {
			w.log.Warn("cannot read a kind; its names are kept", "kind", kind, "error", err)
		}
	}
	f.hasResult, f.err = true, err
	w.checkSynced()
}

// isPermanent says whether a failure will last until someone changes the cluster.
func isPermanent(err error) bool {
	return errors.Is(err, listwatch.ErrNotServed) || apierrors.IsForbidden(err)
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
		for kind, f := range states {
			if !f.hasResult {
				return
			}
			failing, read = failing || f.err != nil && !isPermanent(f.err), read || f.err == nil
			if errors.Is(f.err, listwatch.ErrNotServed) {
				missing = append(missing, kind)
			}
		}
	}
	if failing && (!read || time.Since(w.began) < syncTimeout) {
		return
	}
	w.synced = true
	if slices.Sort(missing); len(missing) > 0 {
		w.log.Info("some kinds are not installed; each is picked up when it is", "kinds", missing)
	}
	w.engine.Synced()
}

func (w *watcher) unread() (faults []error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, api := range source.APIs() {
		for _, f := range []*informerState{w.informers[usualGroup][api.Kind], w.informers[legacyGroup][api.Kind], w.related[api.Kind]} {
			if f != nil && f.err != nil && !errors.Is(f.err, listwatch.ErrNotServed) {
				faults = append(faults, fmt.Errorf("cannot read %s: %w", api.Resource, f.err))
				break
			}
		}
	}
	return faults
}
