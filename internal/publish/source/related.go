package source

import (
	"unique"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/signpost-dev/signpost/internal/dns/claim"
)

// View looks up the objects on which another's claims depend.
type View interface {
	// Has says whether all the kinds can be read now.
	Has(kinds ...claim.Kind) bool
	// Get returns nil if there is no such object.
	Get(kind claim.Kind, namespace, name string) *Related
	// Select returns the matching objects in no order. Services are selected
	// in all namespaces at once, and by their own selector.
	Select(kind claim.Kind, namespace string, selector labels.Selector) []*Related
	// Err is not nil if any call so far met a kind or an object that cannot be read.
	Err() error
}

// Related is an object that others look up, reduced to what they use.
type Related struct {
	namespace, name string
	labels          claim.LabelSet
	// details has one type for each kind, or is an error.
	details any
}

// Unreadable stands for a related object that exists and cannot be decoded.
// Objects that depend on it keep their records.
func Unreadable(o metav1.Object, err error) *Related {
	return &Related{namespace: o.GetNamespace(), name: o.GetName(), labels: claim.NewLabelSet(o.GetLabels()), details: err}
}

// RelatedKinds are the kinds that Relate takes.
func RelatedKinds() []claim.Kind {
	return []claim.Kind{
		claim.Pod, claim.Node, EndpointSlice, Namespace, Gateway, ListenerSet, XListenerSet, claim.IstioGateway, claim.Service, claim.Ingress,
		GlooGateway, GlooVirtualService,
	}
}

// Relate reduces an object made by API.New. It returns nil for one that no lookup could use.
func (r *Reader) Relate(o metav1.Object) *Related {
	related := &Related{namespace: intern(o.GetNamespace()), name: o.GetName()}
	switch o := o.(type) {
	case *corev1.Pod:
		related.labels, related.details = claim.NewLabelSet(o.Labels), r.newPod(o)
	case *corev1.Node:
		related.details = newNode(o)
	case *discoveryv1.EndpointSlice:
		related.labels = claim.NewLabelSet(map[string]string{discoveryv1.LabelServiceName: o.Labels[discoveryv1.LabelServiceName]})
		related.details = newSlice(o)
	case *corev1.Namespace:
		related.labels = claim.NewLabelSet(o.Labels)
	case *gatewayObject:
		related.details = r.newGateway(o)
	case *listenerSetObject:
		related.details = r.newListenerSet(ListenerSet, o)
	case *xListenerSetObject:
		related.details = r.newListenerSet(XListenerSet, &o.listenerSetObject)
	case *istioGatewayObject:
		gateway := newIstioGateway(o)
		gateway.annotations = r.defaultsForRoutes(claim.IstioGateway, o)
		related.details = gateway
	case *glooGatewayObject:
		related.details = r.defaultsForRoutes(GlooGateway, o)
	case *glooVirtualServiceObject:
		related.details = r.defaultsForRoutes(GlooVirtualService, o)
	case *networkingv1.Ingress:
		related.details = ingressAddress(o)
	case *corev1.Service:
		data := gatewayServiceAddress(o)
		if len(data) == 0 {
			return nil
		}
		related.labels, related.details = claim.NewLabelSet(o.Spec.Selector), data
	}
	return related
}

// intern makes equal strings share their memory, since the replicas of a workload repeat the same strings.
func intern(s string) string { return unique.Make(s).Value() }

// detailsOf returns the details of an object, and false if it is missing.
func detailsOf[T any](r *Related) (details T, ok bool) {
	if r != nil {
		details, ok = r.details.(T)
	}
	return details, ok
}
