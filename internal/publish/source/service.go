package source

import (
	"cmp"
	"fmt"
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
	external       []record.Datum
	externalOrigin string
	// families are those in which node ports answer; empty means both.
	families   []corev1.IPFamily
	clusterIPs []record.Datum
	selector   map[string]string
	ports      []corev1.ServicePort
	// local says that only nodes with a pod of the Service take its traffic.
	local           bool
	publishNotReady bool
}

func (r *Reader) newService(o *corev1.Service) spec {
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
	if s.kind == corev1.ServiceTypeNodePort && !r.IgnoreIPFamilies {
		s.families = o.Spec.IPFamilies
	}
	if r.NodePortSRV {
		s.ports = o.Spec.Ports
	}
	switch {
	case s.headless:
	case r.PrimaryFamilyOnly || len(o.Spec.ClusterIPs) == 0:
		s.clusterIPs = parseData(o.Spec.ClusterIP)
	default:
		s.clusterIPs = parseData(o.Spec.ClusterIPs...)
	}
	switch {
	case len(o.Spec.ExternalIPs) > 0:
		s.externalOrigin, s.external = "the Service's external IPs", parseData(o.Spec.ExternalIPs...)
	case s.kind == corev1.ServiceTypeExternalName:
		s.externalOrigin, s.external = "the Service's external name", parseData(o.Spec.ExternalName)
	default:
		s.externalOrigin = loadBalancerOrigin
		for _, in := range o.Status.LoadBalancer.Ingress {
			s.external = append(s.external, parseData(in.IP, in.Hostname)...)
		}
	}
	return s
}

const loadBalancerOrigin = "the load balancer's address"

func (s *service) claim(b *builder) bool {
	if !b.read(b.annotations) {
		return b.optedOut
	}
	if len(s.selector) > 0 {
		b.pods = func() claim.Target { return b.readyPodNodes(labels.SelectorFromValidatedSet(s.selector)) }
	}
	external := func() claim.Target { return b.targetOf(s.externalOrigin, s.external) }
	if b.ResolveEvery > 0 && s.kind == corev1.ServiceTypeLoadBalancer {
		external = func() claim.Target { return b.resolvedTarget(s.externalOrigin, s.external) }
	}
	internal := func() claim.Target { return b.targetOf("the cluster IP", s.clusterIPs) }
	names, internalNames := b.names(), b.internal.value
	switch {
	case s.headless:
		s.claimHeadless(b, sortedSet(append(names, internalNames...)))
		return true
	case s.kind == corev1.ServiceTypeClusterIP:
		s.claimClusterIP(b, names, external, internal)
	case s.kind == corev1.ServiceTypeNodePort:
		if b.InternalNamesAtNodes {
			names, internalNames = sortedSet(append(names, internalNames...)), nil
		}
		b.hasNodePorts = len(names) > 0
		s.claimPorts(b, names)
		b.claimAll(names, func() claim.Target { return s.nodeAddresses(b) })
	case s.kind == corev1.ServiceTypeExternalName:
		b.claimAll(names, external)
		internal = external
	default:
		b.claimAll(names, external)
	}
	b.claimInternal(internalNames, internal)
	return true
}

func (s *service) claimClusterIP(b *builder, names []record.Name, external, clusterIP addressFunc) {
	// A cluster IP is of no use outside, so it is published only when that is plainly asked for.
	askedFor := b.PublishInternal || b.hostname.given && b.hostname.from.family == own || has(b.annotations, "publish")
	for _, target := range b.targetAt {
		askedFor = askedFor || target.value.word == targetObject
	}
	switch {
	case !b.SkipClusterIPServices && len(s.external) > 0:
		b.claimAll(names, external)
	case askedFor || b.target.given:
		b.claimAll(names, clusterIP)
	case b.SkipClusterIPServices || !b.asksByItself():
		b.claimDynamic(clusterIP)
	default:
		b.claimAll(names, func() claim.Target {
			return waitingFor("an outside address; " + Prefix + `target: "object" publishes the cluster IP`)
		})
	}
}

// claimInternal claims the names of internal-hostname, which the public address never replaces.
func (b *builder) claimInternal(names []record.Name, address addressFunc) {
	if len(names) == 0 {
		return
	}
	target := b.target
	if target.value.word != "" {
		target = parsed[targetValue]{}
	}
	b.claimEach(names, b.newClaim(target, func() claim.Target {
		t := address()
		t.Kind = claim.Fixed
		return t
	}))
}

func (s *service) claimPorts(b *builder, names []record.Name) {
	if b.target.given || b.keepRecords || !b.withinLimit(len(names)*len(s.ports), maxClaims, "SRV records") {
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
			b.claimEach([]record.Name{srv}, claim.Claim{
				Providers: b.providers, Options: record.Options{TTL: b.options.TTL},
				Target: claim.Target{Kind: claim.Fixed, Data: []record.Datum{{Type: record.SRV, Value: value}}, Origin: "the node port"},
			})
		}
	}
}

func (s *service) nodeAddresses(b *builder) claim.Target {
	const origin = "the addresses of the nodes"
	access := parseSetting(b.parser, "access", oneOf("public", "private"))
	if access.invalid && !b.DefaultWhenInvalid {
		return invalidTarget("valid annotations")
	}
	var external, internal, internal6 []record.Datum
	// While the nodes that have an external address are down or cordoned, internal ones must not take their place.
	public := access.value == "public"
	for _, related := range s.nodes(b) {
		if n, ok := detailsOf[*node](related); ok && b.usable(n) {
			external, internal = append(external, n.external...), append(internal, n.internal...)
			internal6 = append(internal6, n.internalIPv6()...)
		} else if ok && len(n.external) > 0 && !b.IncludeNotReadyNodes {
			public = true
		}
	}
	if access.value == "private" || !public && len(external) == 0 {
		return b.targetOf(origin, s.inFamilies(internal))
	}
	if b.ExposeInternalIPv6 {
		external = append(external, internal6...)
	}
	return b.targetOf(origin, s.inFamilies(external))
}

// inFamilies leaves out the addresses at which the Service's node ports do not answer.
func (s *service) inFamilies(data []record.Datum) []record.Datum {
	if len(s.families) != 1 {
		return data
	}
	other := record.AAAA
	if s.families[0] == corev1.IPv6Protocol {
		other = record.A
	}
	return slices.DeleteFunc(data, func(d record.Datum) bool { return d.Type == other })
}

// nodes are those that take the traffic of a node port.
func (s *service) nodes(b *builder) []*Related {
	if !s.local {
		return b.view.Select(claim.Node, "", labels.Everything())
	}
	if !b.view.Has(claim.Node, claim.Pod) || len(s.selector) == 0 && !b.EmptySelectorMatchesAll {
		return nil
	}
	// From best to worst: serving, ready but terminating, running.
	var tiers [3][]*Related
	for _, related := range b.view.Select(claim.Pod, b.Namespace, labels.SelectorFromValidatedSet(s.selector)) {
		p, _ := detailsOf[*pod](related)
		n, tier := b.view.Get(claim.Node, "", p.node), 2
		if p.serving() {
			tier = 0
		} else if p.ready {
			tier = 1
		}
		if n != nil && p.running {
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
