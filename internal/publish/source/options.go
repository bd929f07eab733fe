// Package source turns Kubernetes objects into claims. It does no I/O, so the
// same code serves a cluster and a folder of manifests.
//
// It works in two steps. Reader.Read cuts an object down to the fields that
// matter. Reader.Claims makes claims of the result, looking up related objects
// (pods, nodes, Gateways) through a View. An Index remembers those lookups, and
// repeats the second step for just the objects that a change concerns.
package source

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Options choose the objects that are read and what they publish. The zero
// value is signpost's own behaviour.
type Options struct {
	// Kinds are the kinds that may claim names; nil means DefaultKinds.
	Kinds []claim.Kind
	// ExternalDNS selects and targets exactly as external-dns does, quirks
	// included. It implies PublishAll, and the annotations of the Cloudflare
	// dynamic DNS controller are not read.
	ExternalDNS bool
	// PublishAll takes the hosts in every spec, asked for or not.
	PublishAll bool

	// LabelFilter and AnnotationFilter must match an object; nil matches all.
	LabelFilter, AnnotationFilter labels.Selector
	// AnnotationPrefix, which ends in a slash, is read in place of both of
	// external-dns's prefixes. With ExternalDNS it is the only one read.
	AnnotationPrefix string
	// IngressClasses and ServiceTypes admit only those; empty admits all.
	IngressClasses, ServiceTypes []string
	// GatewayName, GatewayNamespace and GatewayLabelFilter limit the Gateways whose routes count.
	GatewayName, GatewayNamespace string
	GatewayLabelFilter            labels.Selector
	// IgnoreListenerSets passes over parents of a route that are ListenerSets.
	IgnoreListenerSets bool
	// IgnoreNonHostNetworkPods passes over Pods that have their own network.
	IgnoreNonHostNetworkPods bool

	// NameTemplate names the objects that have no other name.
	NameTemplate *Template
	// CombineTemplate uses NameTemplate also for objects that have names.
	CombineTemplate bool
	// These leave out one origin of names each.
	IgnoreHostnameAnnotation, IgnoreIngressRules, IgnoreIngressTLS bool
	// PodDomain, if set, gives every Pod the name POD.PodDomain.
	PodDomain record.Name

	// PublishInternal gives a ClusterIP Service's cluster IP to all of its names.
	PublishInternal bool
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
}

// DefaultKinds are all kinds but Node and Pod, which are costly to watch.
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
func ClaimingKinds() []claim.Kind { return append(DefaultKinds(), claim.Node, claim.Pod) }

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
	return word != "" && (strings.EqualFold(word, string(kind)) || strings.EqualFold(word, externalDNSSources[kind]))
}
