package http01

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

// ReasonNoGateway means that a gatewayHTTPRoute solver names no Gateway, and none asked for the Certificate.
const ReasonNoGateway = "NoGateway"

const kindGateway = "Gateway"

// parents are the solver's, and the Gateway or ListenerSet that the Certificate was made for. A ListenerSet
// often has no listener for plain HTTP, so its Gateway is named as well.
func (r *Router) parents(ctx context.Context, c Challenge) ([]certmanager.ParentRef, error) {
	refs, namespace := slices.Clone(c.Solver.GatewayHTTPRoute.ParentRefs), c.Owner.Namespace
	add := func(next certmanager.ParentRef) {
		listed := slices.ContainsFunc(refs, func(ref certmanager.ParentRef) bool {
			return ref.Name == next.Name && cmp.Or(ref.Kind, kindGateway) == cmp.Or(next.Kind, kindGateway) && cmp.Or(ref.Namespace, namespace) == cmp.Or(next.Namespace, namespace)
		})
		if next.Name != "" && !listed {
			refs = append(refs, next)
		}
	}
	own := certmanager.ParentRef{Kind: c.Owner.Annotations[certmanager.AnnotationParentKind], Name: c.Owner.Annotations[certmanager.AnnotationParentName]}
	if add(own); own.Kind == "ListenerSet" {
		var set gatewayv1.ListenerSet
		if _, err := r.Cluster.Find(ctx, work.Key{Namespace: namespace, Name: own.Name}, &set); err != nil {
			return nil, err
		}
		add(certmanager.ParentRef{Kind: kindGateway, Namespace: string(ptr.Deref(set.Spec.ParentRef.Namespace, "")), Name: string(set.Spec.ParentRef.Name)})
	}
	if len(refs) == 0 {
		return nil, fault.NeedsPerson(ReasonNoGateway, "the HTTP-01 solver has no Gateway for this certificate; give gatewayHTTPRoute.parentRefs")
	}
	return refs, nil
}

func (c Challenge) httpRoute(parents []certmanager.ParentRef) *gatewayv1.HTTPRoute {
	route := &gatewayv1.HTTPRoute{ObjectMeta: c.metadata(certmanager.Metadata{Labels: c.Solver.GatewayHTTPRoute.Labels})}
	for _, ref := range parents {
		route.Spec.ParentRefs = append(route.Spec.ParentRefs, gatewayv1.ParentReference{
			Group: unlessZero(gatewayv1.Group(ref.Group)), Kind: unlessZero(gatewayv1.Kind(ref.Kind)),
			Namespace: unlessZero(gatewayv1.Namespace(ref.Namespace)), Name: gatewayv1.ObjectName(ref.Name),
			SectionName: unlessZero(gatewayv1.SectionName(ref.SectionName)), Port: unlessZero(ref.Port),
		})
	}
	if host := c.ruleHost(); host != "" {
		route.Spec.Hostnames = []gatewayv1.Hostname{gatewayv1.Hostname(host)}
	}
	backend := gatewayv1.BackendObjectReference{Name: gatewayv1.ObjectName(route.Name), Port: new(gatewayv1.PortNumber(Port))}
	route.Spec.Rules = []gatewayv1.HTTPRouteRule{{
		Matches:     []gatewayv1.HTTPRouteMatch{{Path: &gatewayv1.HTTPPathMatch{Type: new(gatewayv1.PathMatchExact), Value: new(c.path())}}},
		BackendRefs: []gatewayv1.HTTPBackendRef{{BackendRef: gatewayv1.BackendRef{BackendObjectReference: backend}}},
	}}
	return route
}

func unlessZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
