package shim

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

// Preview brings certificates to what Run would make of them, and writes nothing.
// It does not add the names of a Gateway's routes: a Certificate that has those stays as it is.
func Preview(ctx context.Context, c Config, certificates map[work.Key]*certmanager.Certificate) error {
	for _, k := range kinds {
		object, err := c.Cluster.Scheme().New(k.GroupVersion().WithKind(k.Kind + "List"))
		if err != nil {
			return err
		}
		list, _ := object.(client.ObjectList)
		if err := c.Cluster.List(ctx, list, client.InNamespace(c.Cluster.Env.Namespace)); meta.IsNoMatchError(err) {
			continue
		} else if err != nil {
			return fmt.Errorf("cannot list %s: %w", k.resource, err)
		}
		s := &shim{Config: c, kind: k}
		if err := meta.EachListItem(list, func(item runtime.Object) error {
			parent, _ := item.(client.Object)
			s.preview(parent, certificates)
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func (s *shim) preview(parent client.Object, certificates map[work.Key]*certmanager.Certificate) {
	a := readAnnotations(parent.GetAnnotations())
	if !a.asks() || parent.GetDeletionTimestamp() != nil {
		return
	}
	wanted, _ := s.wanted(parent, a, s.read(parent, a), &routeNames{})
	for _, want := range wanted {
		key := client.ObjectKeyFromObject(want)
		have := certificates[key]
		if have == nil {
			want.CreationTimestamp = metav1.Now()
			certificates[key] = want
		} else if owner := metav1.GetControllerOf(have); owner != nil && owner.Kind == s.Kind && owner.Name == parent.GetName() && !a.wantsRouteNames() {
			certificates[key] = follow(have, want)
		}
	}
}
