package source

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/api/dnsendpoint"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
)

// Kinds that claim no names, but that others look up.
const (
	Gateway       claim.Kind = "Gateway"
	ListenerSet   claim.Kind = "ListenerSet"
	XListenerSet  claim.Kind = "XListenerSet"
	EndpointSlice claim.Kind = "EndpointSlice"
	Namespace     claim.Kind = "Namespace"

	GlooGateway        claim.Kind = "GlooGateway"
	GlooVirtualService claim.Kind = "GlooVirtualService"
)

const (
	gatewayGroup             = "gateway.networking.k8s.io"
	experimentalGatewayGroup = "gateway.networking.x-k8s.io"
)

// API says where Kubernetes serves a kind.
type API struct {
	Kind claim.Kind
	// Groups are in order of preference.
	Groups []string
	// Name is the kind as a manifest writes it.
	Name     string
	Resource string
	// BuiltIn kinds are always served, at v1. Others are read at any version.
	BuiltIn bool
	// Cluster kinds have no namespace.
	Cluster bool
	// Source is external-dns's word for the kind, if that is not the kind's name.
	Source string
	// Optional kinds claim names only when they are asked for.
	Optional bool
	// New makes the value to decode into, for Read and Relate.
	New func() metav1.Object
}

func builtIn[T any, P object[T]](kind claim.Kind, group, resource string) API {
	api := custom[T, P](kind, resource, group)
	api.BuiltIn, api.Cluster = true, kind == claim.Node || kind == Namespace
	api.Optional = kind == claim.Node || kind == claim.Pod
	return api
}

func custom[T any, P object[T]](kind claim.Kind, resource string, groups ...string) API {
	return API{Kind: kind, Groups: groups, Name: string(kind), Resource: resource, New: func() metav1.Object { return P(new(T)) }}
}

func (api API) named(name string) API {
	api.Name = name
	return api
}

func (api API) source(word string) API {
	api.Source = word
	return api
}

func (api API) optional() API {
	api.Optional = true
	return api
}

type object[T any] interface {
	*T
	metav1.Object
}

// Head begins every kind that this package declares. Those have only the
// fields that are used, which are the same at every version.
type Head struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
}

// LegacyTraefikGroup is where Traefik kept its kinds before version 2.10.
const LegacyTraefikGroup = "traefik.containo.us"

var traefikGroups = []string{"traefik.io", LegacyTraefikGroup}

var apis = append([]API{
	builtIn[corev1.Service](claim.Service, "", "services"),
	builtIn[corev1.Pod](claim.Pod, "", "pods"),
	builtIn[corev1.Node](claim.Node, "", "nodes"),
	builtIn[corev1.Namespace](Namespace, "", "namespaces"),
	builtIn[networkingv1.Ingress](claim.Ingress, networkingv1.GroupName, "ingresses"),
	builtIn[discoveryv1.EndpointSlice](EndpointSlice, discoveryv1.GroupName, "endpointslices"),
	builtIn[appsv1.Deployment](claim.Deployment, appsv1.GroupName, "deployments"),
	builtIn[appsv1.DaemonSet](claim.DaemonSet, appsv1.GroupName, "daemonsets"),
	builtIn[appsv1.StatefulSet](claim.StatefulSet, appsv1.GroupName, "statefulsets"),
	custom[dnsendpoint.DNSEndpoint](claim.DNSEndpoint, dnsendpoint.Resource.Resource, dnsendpoint.Resource.Group).source("crd"),
	custom[gatewayObject](Gateway, "gateways", gatewayGroup),
	custom[listenerSetObject](ListenerSet, "listenersets", gatewayGroup),
	custom[xListenerSetObject](XListenerSet, "xlistenersets", experimentalGatewayGroup),
	custom[routeObject](claim.HTTPRoute, "httproutes", gatewayGroup).source("gateway-httproute"),
	custom[routeObject](claim.GRPCRoute, "grpcroutes", gatewayGroup).source("gateway-grpcroute"),
	custom[routeObject](claim.TLSRoute, "tlsroutes", gatewayGroup).source("gateway-tlsroute"),
	custom[routeObject](claim.TCPRoute, "tcproutes", gatewayGroup).source("gateway-tcproute"),
	custom[routeObject](claim.UDPRoute, "udproutes", gatewayGroup).source("gateway-udproute"),
	custom[traefikObject](claim.IngressRoute, "ingressroutes", traefikGroups...).source("traefik-proxy"),
	custom[traefikObject](claim.IngressRouteTCP, "ingressroutetcps", traefikGroups...).source("traefik-proxy"),
	custom[traefikObject](claim.IngressRouteUDP, "ingressrouteudps", traefikGroups...).source("traefik-proxy"),
	custom[istioGatewayObject](claim.IstioGateway, "gateways", "networking.istio.io").named("Gateway").source("istio-gateway"),
	custom[virtualServiceObject](claim.VirtualService, "virtualservices", "networking.istio.io").source("istio-virtualservice"),
	custom[podSetObject](claim.PodSet, "podsets", "sample.oudishen.net"),
	custom[myKindObject](claim.MyKind, "mykinds", "mygroup.k8s.io"),
	custom[openShiftRouteObject](claim.OpenShiftRoute, "routes", "route.openshift.io").named("Route").source("openshift-route").optional(),
	custom[glooProxyObject](claim.GlooProxy, "proxies", "gloo.solo.io").named("Proxy").source("gloo-proxy").optional(),
	custom[glooGatewayObject](GlooGateway, "gateways", "gateway.solo.io").named("Gateway"),
	custom[glooVirtualServiceObject](GlooVirtualService, "virtualservices", "gateway.solo.io").named("VirtualService"),
}, hostKindAPIs()...)

// APIs lists every kind that may be read.
func APIs() []API { return slices.Clone(apis) }

// Resembles says whether a group and kind are these, or a typo for them.
func (api API) Resembles(group, kind string) bool {
	// Kong's UDPIngress is a real kind, two letters away from TCPIngress.
	return kind != "UDPIngress" && slices.ContainsFunc(api.Groups, func(g string) bool {
		return isTypoOf(group+"/"+kind, strings.ToLower(g+"/"+api.Name))
	})
}

// APIOf finds one of those kinds.
func APIOf(kind claim.Kind) API {
	return apis[slices.IndexFunc(apis, func(api API) bool { return api.Kind == kind })]
}

// DefaultKinds are the kinds that are read unless others are asked for.
func DefaultKinds() []claim.Kind {
	return []claim.Kind{
		claim.Service, claim.Ingress, claim.DNSEndpoint,
		claim.HTTPRoute, claim.GRPCRoute, claim.TLSRoute, claim.TCPRoute, claim.UDPRoute,
		claim.IngressRoute, claim.IngressRouteTCP, claim.IngressRouteUDP,
		claim.IstioGateway, claim.VirtualService,
		claim.Deployment, claim.DaemonSet, claim.StatefulSet, claim.PodSet, claim.MyKind,
	}
}

// ClaimingKinds are all kinds that can claim names.
func ClaimingKinds() []claim.Kind {
	kinds := DefaultKinds()
	for _, api := range apis {
		if api.Optional {
			kinds = append(kinds, api.Kind)
		}
	}
	return kinds
}

// ParseKinds reads kinds by name, plural or external-dns's word, in any letter
// case. "default" and "all" stand for DefaultKinds and ClaimingKinds.
func ParseKinds(words []string) ([]claim.Kind, error) {
	var kinds []claim.Kind
	for _, word := range splitList(strings.ToLower(strings.Join(words, ","))) {
		named := slices.DeleteFunc(ClaimingKinds(), func(kind claim.Kind) bool {
			return word != "all" && !kindIs(kind, word) && !kindIs(kind, strings.TrimSuffix(word, "s")) && !kindIs(kind, strings.TrimSuffix(word, "es"))
		})
		if word == "default" {
			named = DefaultKinds()
		}
		if len(named) == 0 {
			return nil, fmt.Errorf("%q is not default, all, or one of %v", word, ClaimingKinds())
		}
		kinds = append(kinds, named...)
	}
	return sortedSet(kinds), nil
}

func kindIs(kind claim.Kind, word string) bool {
	return word != "" && (strings.EqualFold(word, string(kind)) || strings.EqualFold(word, APIOf(kind).Source))
}

var largeKinds = []claim.Kind{claim.Pod, claim.Node, claim.Deployment, claim.DaemonSet, claim.StatefulSet}

// ListWatch describes the kind for an informer.
func (api API) ListWatch() listwatch.API {
	return listwatch.API{
		Groups: api.Groups, Resource: api.Resource, BuiltIn: api.BuiltIn, Cluster: api.Cluster,
		Large: slices.Contains(largeKinds, api.Kind), New: api.New,
	}
}
