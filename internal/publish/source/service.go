package source

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

type service struct {
	kind     corev1.ServiceType
	headless bool
	// external is the address of a LoadBalancer or ExternalName Service.
	external   claim.Target
	clusterIPs []record.Datum
	selector   map[string]string
	ports      []corev1.ServicePort
	// local says that only nodes with a pod of the Service take its traffic.
	local           bool
	publishNotReady bool
}

func (r *Reader) cutService(o *corev1.Service) spec {
	s := &service{
		kind:            cmp.Or(o.Spec.Type, corev1.ServiceTypeClusterIP),
		headless:        o.Spec.ClusterIP == corev1.ClusterIPNone,
		selector:        o.Spec.Selector,
		local:           o.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal,
		publishNotReady: o.Spec.PublishNotReadyAddresses || r.PublishNotReady,
	}
	if !admits(r.ServiceTypes, string(s.kind)) {
		return nil
	}
	if r.NodePortSRV {
		s.ports = o.Spec.Ports
	}
	switch {
	case s.headless:
	case r.ExternalDNS || len(o.Spec.ClusterIPs) == 0:
		s.clusterIPs = parseData(o.Spec.ClusterIP)
	default:
		s.clusterIPs = parseData(o.Spec.ClusterIPs...)
	}
	switch {
	case len(o.Spec.ExternalIPs) > 0:
		s.external = found("the Service's external IPs", parseData(o.Spec.ExternalIPs...))
	case s.kind == corev1.ServiceTypeExternalName:
		s.external = found("the Service's external name", parseData(o.Spec.ExternalName))
	default:
		var data []record.Datum
		for _, in := range o.Status.LoadBalancer.Ingress {
			data = append(data, parseData(in.IP, in.Hostname)...)
		}
		s.external = found(loadBalancerOrigin, data)
	}
	return s
}

const loadBalancerOrigin = "the load balancer's address"

func (s *service) claim(b *builder) {
	if !b.read(b.notes) {
		return
	}
	if len(s.selector) > 0 {
		b.pods = func() claim.Target { return b.readyPodNodes(labels.SelectorFromValidatedSet(s.selector)) }
	}
	names, internal := b.names(), b.internal.value
	switch {
	case s.headless:
		s.claimHeadless(b, sortedSet(append(names, internal...)))
		return
	case s.kind == corev1.ServiceTypeClusterIP:
		s.claimClusterIP(b, names)
	case s.kind == corev1.ServiceTypeNodePort:
		if b.ExternalDNS {
			names, internal = sortedSet(append(names, internal...)), nil
		}
		s.claimPorts(b, names)
		b.claimAll(names, func() claim.Target { return s.nodeAddresses(b) })
	default:
		b.claimAll(names, func() claim.Target { return s.external })
	}
	s.claimInternal(b, internal)
}

func (s *service) clusterIP() claim.Target { return found("the cluster IP", s.clusterIPs) }

func (s *service) claimClusterIP(b *builder, names []record.Name) {
	// A cluster IP is of no use outside, so it is published only on a clear wish.
	wished := b.PublishInternal || b.hostname.given && b.hostname.from.family == own || has(b.notes, "publish") ||
		slices.ContainsFunc(slices.Collect(maps.Values(b.targetAt)), func(a aim) bool { return a.word == aimObject })
	switch {
	case !b.ExternalDNS && len(s.external.Data) > 0:
		b.claimAll(names, func() claim.Target { return s.external })
	case wished || b.target.given:
		b.claimAll(names, s.clusterIP)
	case b.ExternalDNS || !b.hostname.given && !b.asked:
		b.claimDynamic(s.clusterIP)
	default:
		b.claimAll(names, func() claim.Target {
			return waitingFor("an outside address; " + Prefix + `target: "object" publishes the cluster IP`)
		})
	}
}

func (s *service) claimInternal(b *builder, names []record.Name) {
	if s.kind == corev1.ServiceTypeExternalName {
		b.claimInternal(names, s.external)
	} else {
		b.claimInternal(names, s.clusterIP())
	}
}

// claimInternal claims the names of internal-hostname, which the public address never replaces.
func (b *builder) claimInternal(names []record.Name, address claim.Target) {
	if len(names) == 0 {
		return
	}
	address.Kind = claim.Fixed
	target := b.target
	if target.value.word != "" {
		target = picked[aim]{}
	}
	b.claimEach(names, b.newClaim(target, func() claim.Target { return address }))
}

func (s *service) claimPorts(b *builder, names []record.Name) {
	if b.target.given || b.frozen {
		return
	}
	for _, name := range names {
		for _, port := range s.ports {
			protocol := strings.ToLower(string(cmp.Or(port.Protocol, corev1.ProtocolTCP)))
			srv, err := record.ParseName("_" + b.Name + "._" + protocol + "." + string(name))
			if err != nil || port.NodePort == 0 {
				continue
			}
			value := record.Value(fmt.Sprintf("0 50 %d %s", port.NodePort, name))
			b.claims = append(b.claims, claim.Claim{
				Name: srv, Providers: b.providers, Options: record.Options{TTL: b.options.TTL},
				Target: claim.Target{Kind: claim.Fixed, Data: []record.Datum{{Type: record.SRV, Value: value}}, Origin: "the node port"},
			})
		}
	}
}

func (s *service) nodeAddresses(b *builder) claim.Target {
	const origin = "the addresses of the nodes"
	access := pick(b.parser, "access", oneOf("public", "private"))
	if access.bad && !b.ExternalDNS {
		return waitingFor("valid annotations")
	}
	var external, internal, internal6 []record.Datum
	// While the nodes that have an external address are down or cordoned, internal ones must not take their place.
	public := access.value == "public"
	for _, related := range s.nodes(b) {
		if n, ok := factsOf[*node](related); ok && b.usable(n) {
			external, internal = append(external, n.external...), append(internal, n.internal...)
			internal6 = append(internal6, n.internalIPv6()...)
		} else if ok && len(n.external) > 0 && !b.ExternalDNS {
			public = true
		}
	}
	if access.value == "private" || !public && len(external) == 0 {
		return found(origin, internal)
	}
	if b.ExposeInternalIPv6 {
		external = append(external, internal6...)
	}
	return found(origin, external)
}

// nodes are those that take the traffic of a node port.
func (s *service) nodes(b *builder) []*Related {
	if !s.local {
		if !b.view.Has(claim.Node) {
			return nil
		}
		return b.view.Select(claim.Node, "", labels.Everything())
	}
	if !b.view.Has(claim.Node, claim.Pod) || len(s.selector) == 0 && !b.ExternalDNS {
		return nil
	}
	// From best to worst: serving, ready but terminating, running.
	var tiers [3][]*Related
	for _, related := range b.view.Select(claim.Pod, b.Namespace, labels.SelectorFromValidatedSet(s.selector)) {
		p, _ := factsOf[*pod](related)
		n, tier := b.view.Get(claim.Node, "", p.node), 2
		if p.serving() {
			tier = 0
		} else if p.ready {
			tier = 1
		}
		if n != nil && (p.running || p.ready && !b.ExternalDNS) {
			tiers[tier] = append(tiers[tier], n)
		}
	}
	for _, nodes := range tiers {
		if len(nodes) > 0 {
			return nodes
		}
	}
	return nil
}
