package watch

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signpost-dev/signpost/internal/api/dnsendpoint"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

// startSource starts reading a kind that claims names.
func (w *watcher) startSource(kind claim.Kind) {
	groups, legacy := source.APIOf(kind).Groups, []string{source.LegacyTraefikGroup}
	switch mode := w.reader.LegacyTraefik; {
	case mode == source.LegacyKept || mode == source.LegacyAsFallback || !slices.Contains(groups, source.LegacyTraefikGroup):
		w.startInGroup(kind, usualGroup, groups)
	case mode == source.LegacyOnly:
		w.startInGroup(kind, usualGroup, legacy)
	default:
		w.startInGroup(kind, usualGroup, groups[:1])
		w.startInGroup(kind, legacyGroup, legacy)
	}
}

func (w *watcher) startInGroup(kind claim.Kind, g group, apiGroups []string) {
	w.informers[g][kind] = w.start(func(ctx context.Context, kind claim.Kind, state *informerState) listwatch.Informer {
		in := w.sourceInformer(ctx, kind, g, state)
		in.API.Groups = apiGroups
		return in
	}, kind)
}

func (w *watcher) sourceInformer(ctx context.Context, kind claim.Kind, g group, state *informerState) listwatch.Informer {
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
			if usual := w.informers[usualGroup][kind]; g == usualGroup || !w.onlyKeeps(g) && (!usual.hasResult || usual.err != nil) {
				w.reporter.servedAt(kind, gv)
			}
			w.keepLegacyObjects(kind, gv)
			index.BeginListing(kind)
		})
	}
	in.Set = func(o metav1.Object, err error) {
		q := w.reader.Read(kind, o, err)
		if q != nil && err == nil && w.onlyKeeps(g) {
			q = w.reader.Read(kind, o, errLegacyGroup)
		}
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
			if w.onlyKeeps(g) {
				w.recordLegacyResult(kind, state, err)
				return
			}
			w.reportReadable(kind, g, state, err)
			w.recordResult(kind, state, err)
		})
	}
	in.Current, in.Failed = func() { onResult(nil) }, onResult
	return in
}

// reportReadable tells the engine of a new result. A kind that is not installed is neither readable nor failing.
func (w *watcher) reportReadable(kind claim.Kind, g group, state *informerState, err error) {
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
	} else if state.hasResult && !notServed(state.err) {
		w.engine.ForgetKind(kind)
	}
}
