// Package source turns Kubernetes objects into claims. It does no I/O, so the
// same code serves a cluster and a folder of manifests.
//
// It works in two steps. Reader.Read reduces an object to the fields that
// matter. Reader.Claims makes claims of the result, looking up related objects
// (pods, nodes, Gateways) through a View. An Index remembers those lookups, and
// repeats the second step for just the objects that a change concerns.
//
// An object is complete, and so may lose records, only if its kind's code
// says that it read the whole object, and nothing called fail or wait.
package source

import (
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Options choose the objects that are read and what they publish. The zero
// value is signpost's own behaviour.
type Options struct {
	// Kinds are the kinds that may claim names; nil means DefaultKinds.
	Kinds []claim.Kind
	// PublishAll takes the hosts in every spec, asked for or not.
	PublishAll bool

	// LabelFilter and AnnotationFilter must match an object; nil matches all.
	LabelFilter, AnnotationFilter labels.Selector
	// HandOver, in a cluster, is how long an object that stops matching them keeps its records.
	HandOver time.Duration
	// IngressClasses and ServiceTypes admit only those; empty admits all.
	IngressClasses, ServiceTypes []string
	// GatewayName, GatewayNamespace and GatewayLabelFilter limit the Gateways whose routes count.
	GatewayName, GatewayNamespace string
	GatewayLabelFilter            labels.Selector
	// IgnoreListenerSets passes over parents of a route that are ListenerSets.
	IgnoreListenerSets bool
	// OpenShiftRouter is the only router whose status counts; empty takes the first that admits a Route.
	OpenShiftRouter string
	// GlooNamespaces admit only the Proxies in those; empty admits all.
	GlooNamespaces []string
	// LegacyTraefik says when LegacyTraefikGroup is read.
	LegacyTraefik LegacyTraefik
	// IgnoreNonHostNetworkPods passes over Pods that have their own network.
	IgnoreNonHostNetworkPods bool

	// NameTemplate names the objects that have no other name.
	NameTemplate *Template
	// TargetTemplate gives the targets of NameTemplate's names, for the kinds in TemplateTargetsFor.
	TargetTemplate *Template
	// PairTemplate gives HOST:TARGET pairs for the kinds in PairTemplateFor. It comes before NameTemplate.
	PairTemplate *Template
	// CombineTemplate uses the templates also for objects that have names.
	CombineTemplate bool
	// These leave out one origin of names each.
	IgnoreHostnameAnnotation, IgnoreIngressRules, IgnoreIngressTLS bool
	// PodDomain, if set, gives every Pod the name POD.PodDomain.
	PodDomain record.Name

	// PublishInternal gives a ClusterIP Service's cluster IP to all of its names.
	PublishInternal bool
	// ResolveEvery, if not zero, publishes the addresses of a Service's load balancer in place of its host name, and is how often to look them up.
	ResolveEvery time.Duration
	// PublishHostIP gives host IPs to the names of headless Services.
	PublishHostIP bool
	// PublishNotReady counts the endpoints of headless Services that are not ready.
	PublishNotReady bool
	// IncludeUnschedulable counts cordoned nodes.
	IncludeUnschedulable bool
	// ExposeInternalIPv6 counts a node's internal IPv6 addresses as external.
	ExposeInternalIPv6 bool
	// NodePortSRV adds an SRV record for each port of a NodePort Service.
	NodePortSRV bool

	// DefaultTargets serve DNSEndpoint entries without targets, and with
	// ForceDefaultTargets replace every known target.
	DefaultTargets      []record.Datum
	ForceDefaultTargets bool
	// NAT64Networks are /96 prefixes; an AAAA inside one also gives its A.
	NAT64Networks []netip.Prefix
	// TargetNets, if any, admit only addresses inside them; ExcludeTargetNets wins.
	TargetNets, ExcludeTargetNets []netip.Prefix
	// CreatePTR adds a PTR claim for each address, unless the object says otherwise.
	CreatePTR bool
	// PreferAlias asks for an alias wherever the target is a host name.
	PreferAlias bool
	// Defaults give the TTL, proxy state, comment and tags that an object does not mention.
	Defaults record.Options

	// AssumeAccepted counts a route without any status as accepted, as one in a file has none.
	AssumeAccepted bool

	AnnotationRules
	NameRules
	AddressRules
}

// LegacyTraefik says when Traefik's older API group is read.
type LegacyTraefik uint8

// The choices.
const (
	// LegacyKept reads it where traefik.io is not served. Elsewhere its objects only keep what they have published.
	LegacyKept LegacyTraefik = iota
	// LegacyAsFallback reads it only where traefik.io is not served.
	LegacyAsFallback
	LegacyToo
	LegacyOnly
)

// AnnotationRules choose which annotations are read, and how strictly.
type AnnotationRules struct {
	// AnnotationPrefix, which ends in a slash, is read in place of both of external-dns's prefixes.
	AnnotationPrefix string
	// IgnoreOwnPrefix and IgnoreDynamicDNSPrefix leave out the annotations under Prefix and DynamicDNSPrefix.
	IgnoreOwnPrefix, IgnoreDynamicDNSPrefix bool
	// KeepAnnotation filters the annotations that are not under Prefix; nil keeps all.
	// It gets the setting, such as "target", and the kind of object that has it.
	// Inherited says that a Gateway's annotation is about to be a default for a route.
	KeepAnnotation func(kind claim.Kind, setting string, inherited bool) bool
	// EmptyAnnotationsCount makes an empty controller skip the object, and an empty list of names suppress the template.
	EmptyAnnotationsCount bool
	// DefaultWhenInvalid uses the default for an option that is misspelt or does
	// not parse. Otherwise the object's records stay as they are.
	DefaultWhenInvalid bool
}

// NameRules choose which names an object gives.
type NameRules struct {
	// QuietWithoutNames gives no warning to an object that asks for names and has none.
	QuietWithoutNames bool
	// IncludeSolverRoutes reads the temporary Ingresses and routes of HTTP-01 challenges like any other.
	IncludeSolverRoutes bool
	// IncludeFinishedPods gives names to Pods that have succeeded or failed.
	IncludeFinishedPods bool
	// RequireRecordType refuses a DNSEndpoint entry that has targets and no type.
	RequireRecordType bool
	// NoTemplateFor lists the kinds that NameTemplate does not name.
	NoTemplateFor []claim.Kind
	// TemplateTargetsFor lists the kinds whose names from NameTemplate point at TargetTemplate, and at nothing without it.
	TemplateTargetsFor []claim.Kind
	// PairTemplateFor lists the kinds that PairTemplate is used for.
	PairTemplateFor []claim.Kind
	// AmbassadorNeedsService passes over a Host that does not name its Service.
	AmbassadorNeedsService bool
	// IncludeRoutesOfIngresses reads the OpenShift Routes that are made from Ingresses even when Ingresses are read too.
	IncludeRoutesOfIngresses bool
	// TemplateBesideRouteAnnotation uses NameTemplate for a route without hosts even if it has a hostname annotation.
	TemplateBesideRouteAnnotation bool
	// TemplateForPodsWithoutAddress uses NameTemplate for a Pod whose own names have no address.
	TemplateForPodsWithoutAddress bool
	// RouteParentsFromStatus takes a route's section and port from its status, and only parents that its spec names.
	RouteParentsFromStatus bool
	// NoUnderscoresInRoutes leaves out a route's names that have an underscore.
	NoUnderscoresInRoutes bool
	// IgnoreListenerIsolation lets a route have a name that a more specific listener holds.
	IgnoreListenerIsolation bool
	// TraefikNeedsTarget passes over Traefik's routes that have no target annotation.
	TraefikNeedsTarget bool
	// TraefikBackQuotedHosts takes every host in back quotes, even a negated one, and no other.
	TraefikBackQuotedHosts bool
	// IstioExactHosts never narrows a VirtualService's wildcard to the hosts of its Gateway.
	IstioExactHosts bool
	// IstioPlainGatewayNames reads a VirtualService's Gateways only as NAME or NAMESPACE/NAME.
	IstioPlainGatewayNames bool
}

// AddressRules choose which addresses an object's names get.
type AddressRules struct {
	// PrimaryFamilyOnly takes only the first cluster IP, host IP and pod IP.
	PrimaryFamilyOnly bool
	// IgnoreIPFamilies gives a NodePort Service node addresses of both families, whichever it serves.
	IgnoreIPFamilies bool
	// IncludeNotReadyNodes counts nodes that are down. It also lets internal
	// addresses stand in while all nodes with an external one are cordoned.
	IncludeNotReadyNodes bool
	// InternalNamesAtNodes points a NodePort Service's internal-hostname at the nodes, not at its cluster IP.
	InternalNamesAtNodes bool
	// SkipClusterIPServices gives a ClusterIP Service's hostname nothing, not even
	// its external IPs, unless it has a target or PublishInternal is set.
	SkipClusterIPServices bool
	// EmptySelectorMatchesAll makes a Service or Istio Gateway without a selector select everything.
	EmptySelectorMatchesAll bool
	// HeadlessNeedsPods counts only the endpoints that are selected pods with an address.
	HeadlessNeedsPods bool
	// HeadlessIgnoresNodes never reads nodes for a headless Service.
	HeadlessIgnoresNodes bool
	// PodsAtExternalAddresses points a Pod's hostname at its node's external and
	// IPv6 addresses, and never at its host IP.
	PodsAtExternalAddresses bool
	// TemplateNamesIgnoreTarget keeps a Pod's or VirtualService's target annotation off the names from NameTemplate.
	TemplateNamesIgnoreTarget bool
	// IstioInOwnNamespace looks for Istio's Gateways, and their addresses, only in the namespace that is watched.
	IstioInOwnNamespace bool
}
