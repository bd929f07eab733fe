package watch

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

// needKind starts or stops the watch on a related kind. The index calls it, under the lock.
func (w *watcher) needKind(kind claim.Kind, needed bool) {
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

func (w *watcher) relatedInformer(ctx context.Context, kind claim.Kind, state *informerState) listwatch.Informer {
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
		w.locked(ctx, func() { w.recordResult(kind, state, err) })
	}
	in.Current, in.Failed = func() { onResult(nil) }, onResult
	return in
}

// setRelated gives the engine all that follows from one change at once, so that a Gateway's new address goes out in full batches.
func (w *watcher) setRelated(ref claim.Ref, related *source.Related) {
	w.dependents = []*claim.Object{}
	w.index.SetRelated(ref, related)
	if len(w.dependents) > 0 {
		w.engine.PutAll(w.dependents)
	}
	w.dependents = nil
}
