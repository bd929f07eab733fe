package http01

import (
	"cmp"
	"slices"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
)

// parents are the solver's, and the Gateway that the Certificate was made for.
func (c Challenge) parents() []certmanager.ParentRef {
	refs := slices.Clone(c.Solver.GatewayHTTPRoute.ParentRefs)
	own := certmanager.ParentRef{Kind: c.Owner.Annotations[certmanager.AnnotationParentKind], Name: c.Owner.Annotations[certmanager.AnnotationParentName]}
	listed := slices.ContainsFunc(refs, func(ref certmanager.ParentRef) bool {
		return ref.Name == own.Name && cmp.Or(ref.Namespace, c.Owner.Namespace) == c.Owner.Namespace
	})
	if own.Name != "" && !listed {
		refs = append(refs, own)
	}
	return refs
}

func (c Challenge) httpRoute() *gatewayv1.HTTPRoute {
	route := &gatewayv1.HTTPRoute{ObjectMeta: c.metadata(certmanager.Metadata{Labels: c.Solver.GatewayHTTPRoute.Labels})}
	for _, ref := range c.parents() {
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
