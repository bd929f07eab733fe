package externaldns

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/dns/claim"
)

var routeKinds = []claim.Kind{claim.HTTPRoute, claim.GRPCRoute, claim.TLSRoute, claim.TCPRoute, claim.UDPRoute}

// nativeSelect turns the filters into a provider's select, so that the providers of
// several external-dns Deployments can stand in one install. carried names the flags that it covers.
func (s *Settings) nativeSelect() (entries []dnsprovider.Selector, carried []string) {
	o := s.source
	convert := func(flag string, filter labels.Selector) *metav1.LabelSelector {
		selector, ok := asLabelSelector(filter)
		if ok {
			carried = append(carried, flag)
		}
		return selector
	}
	carried = []string{"ingress-class", "gateway-name", "gateway-namespace"}
	others := dnsprovider.Selector{LabelSelector: convert("label-filter", o.LabelFilter), AnnotationSelector: convert("annotation-filter", o.AnnotationFilter)}
	// The filters of Gateways concern only routes, and that of classes only Ingresses.
	routes, ingresses := others, others
	routes.GatewayLabelSelector, ingresses.IngressClasses = convert("gateway-label-filter", o.GatewayLabelFilter), o.IngressClasses
	if o.GatewayName != "" || o.GatewayNamespace != "" {
		routes.Gateways = []string{cmp.Or(o.GatewayNamespace, "*") + "/" + cmp.Or(o.GatewayName, "*")}
	}
	filtersRoutes, filtersIngresses := routes.Gateways != nil || routes.GatewayLabelSelector != nil, len(o.IngressClasses) > 0
	if !filtersRoutes && !filtersIngresses && others.LabelSelector == nil && others.AnnotationSelector == nil {
		return nil, carried
	}
	for _, kind := range o.Kinds {
		entry := &others
		if filtersRoutes && slices.Contains(routeKinds, kind) {
			entry = &routes
		} else if filtersIngresses && kind == claim.Ingress {
			entry = &ingresses
		}
		entry.Kinds = append(entry.Kinds, string(kind))
	}
	for _, entry := range []dnsprovider.Selector{routes, ingresses, others} {
		if len(entry.Kinds) > 0 {
			entries = append(entries, entry)
		}
	}
	return entries, carried
}

// asLabelSelector is nil for a filter that takes everything. It is false for one that compares numbers, which only a flag can.
func asLabelSelector(filter labels.Selector) (*metav1.LabelSelector, bool) {
	if filter == nil || filter.Empty() {
		return nil, true
	}
	selector := &metav1.LabelSelector{}
	requirements, _ := filter.Requirements()
	for _, r := range requirements {
		expression := metav1.LabelSelectorRequirement{Key: r.Key(), Values: slices.Sorted(slices.Values(r.ValuesUnsorted()))}
		switch r.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			expression.Operator = metav1.LabelSelectorOpIn
		case selection.NotEquals, selection.NotIn:
			expression.Operator = metav1.LabelSelectorOpNotIn
		case selection.Exists:
			expression.Operator = metav1.LabelSelectorOpExists
		case selection.DoesNotExist:
			expression.Operator = metav1.LabelSelectorOpDoesNotExist
		default:
			return nil, false
		}
		selector.MatchExpressions = append(selector.MatchExpressions, expression)
	}
	return selector, true
}
