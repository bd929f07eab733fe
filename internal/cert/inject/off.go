package inject

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
)

// ReasonOff means that an object asks to have a CA injected, and injection is switched off.
const ReasonOff = "CAInjectionOff"

// WarnThatItIsOff stands in for Run. It needs only the rights to list and watch, and does without them in silence.
func WarnThatItIsOff(ctx context.Context, cluster *work.Cluster) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for _, t := range targets {
		in := &injector{target: t, cluster: cluster}
		in.queue = work.NewQueue(ctx, cluster.Log.With("kind", t.kind), in.warnThatItIsOff)
		wg.Go(in.queue.Wait)
		wg.Go(func() {
			cluster.Env.ListWatch.Inform(ctx, listwatch.Informer{
				API: t.api(),
				Set: func(o metav1.Object, _ error) { in.changed(o) }, Delete: in.changed,
				Begin: func(schema.GroupVersion) {}, Current: func() {}, Failed: func(error) {},
			})
		})
	}
}

func (in *injector) warnThatItIsOff(ctx context.Context, key work.Key) (again time.Time, _ error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(in.gvk())
	if err := in.cluster.List(ctx, &list, client.MatchingFields{"metadata.name": key.Name}); err != nil {
		return again, err
	}
	events := in.cluster.Env.Events
	// Many CRDs have the annotation and no webhook.
	if len(list.Items) == 0 || in.sourceOf(&list.Items[0]).how == "" || len(in.holders(list.Items[0].Object)) == 0 {
		events.Forget(kube.Ref{Kind: in.kind, Name: key.Name})
		return again, nil
	}
	events.SetWarnings(kube.RefTo(in.gvk(), &list.Items[0]), "inject", kube.Warning{Reason: ReasonOff, Message: "cert-manager.io/" + in.sourceOf(&list.Items[0]).how +
		" has no effect, because CA injection is off; set the chart's value certificates.caInjection to true, or pass --ca-injection"})
	return again, nil
}
