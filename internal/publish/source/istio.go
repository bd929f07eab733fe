package source

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

type istioGatewayObject struct {
	Head
	Spec struct {
		Selector map[string]string `json:"selector"`
		Servers  []struct {
			Hosts []string `json:"hosts"`
		} `json:"servers"`
	} `json:"spec"`
}

type istioGateway struct {
	namespace string
	selector  map[string]string
	// hosts are written HOST or NAMESPACE/HOST.
	hosts []string
	// annotations are the defaults for VirtualServices.
	annotations []annotation
}

func newIstioGateway(o *istioGatewayObject) *istioGateway {
	g := &istioGateway{namespace: o.Namespace, selector: o.Spec.Selector}
	for _, server := range o.Spec.Servers {
		g.hosts = append(g.hosts, server.Hosts...)
	}
	return g
}

func gatewayServiceAddress(o *corev1.Service) []record.Datum {
	if len(o.Spec.ExternalIPs) > 0 {
		return parseData(o.Spec.ExternalIPs...)
	}
	var data []record.Datum
	for _, in := range o.Status.LoadBalancer.Ingress {
		data = append(data, parseData(cmp.Or(in.IP, in.Hostname))...)
	}
	return data
}

// cutNamespace splits NAMESPACE/NAME, or NAME in the given namespace.
func cutNamespace(s, fallback string) (namespace, name string) {
	if namespace, name, ok := strings.Cut(s, "/"); ok {
		return namespace, name
	}
	return fallback, s
}

func (g *istioGateway) claim(b *builder) bool {
	if !b.read(b.annotations) {
		return b.optedOut
	}
	var hosts []string
	for _, host := range g.hosts {
		if _, host = cutNamespace(host, ""); host != "*" && host != "" {
			hosts = append(hosts, host)
		}
	}
	b.claimAll(b.names(hosts...), func() claim.Target { return g.address(b) })
	return true
}

func (g *istioGateway) address(b *builder) claim.Target {
	var data []record.Datum
	if ingress := parseSetting(b.parser, "ingress", parseText); ingress.given {
		namespace, name := cutNamespace(ingress.value, g.namespace)
		data, _ = detailsOf[[]record.Datum](b.view.Get(claim.Ingress, namespace, name))
		return b.targetOf("the address of Ingress "+namespace+"/"+name, data)
	}
	if len(g.selector) > 0 || b.EmptySelectorMatchesAll {
		for _, related := range b.view.Select(claim.Service, "", labels.SelectorFromValidatedSet(g.selector)) {
			address, _ := detailsOf[[]record.Datum](related)
			data = append(data, address...)
		}
	}
	return b.targetOf("the address of the Service that has the Gateway's selector", data)
}

// serve returns the names that the Gateway's servers give a VirtualService that wants these.
func (g *istioGateway) serve(b *builder, ref claim.Ref, wanted []record.Name) (names []record.Name) {
	for _, host := range g.hosts {
		from, host := cutNamespace(host, "*")
		if from != "*" && from != b.Namespace && (from != "." || b.Namespace != g.namespace) || !b.countMatches(len(wanted)) {
			continue
		}
		var served record.Name
		if host != "*" {
			var err error
			if served, err = record.ParseName(host); err != nil {
				b.failParent(ref, err)
				continue
			}
		}
		for _, name := range wanted {
			if common := overlap(name, served); common == name || common != "" && !b.IstioExactHosts {
				names = append(names, common)
			}
		}
	}
	return sortedSet(names)
}

type virtualServiceObject struct {
	Head
	Spec virtualService `json:"spec"`
}

type virtualService struct {
	Hosts    []string `json:"hosts"`
	Gateways []string `json:"gateways"`
	ExportTo []string `json:"exportTo"`
}

func (v virtualService) claim(b *builder) bool {
	if !b.read(b.annotations) {
		return b.optedOut
	}
	hosts := slices.DeleteFunc(slices.Clone(v.Hosts), func(host string) bool { return host == "*" || host == "" })
	gateways := slices.DeleteFunc(slices.Clone(v.Gateways), func(name string) bool { return name == "mesh" })
	annotations, ownSettings := b.annotations, b.settings
	// With its own target, a VirtualService needs Gateways only for their defaults.
	ownTarget := b.target.given && b.target.value.word != targetObject
	wanted := func() []record.Name { return b.names(hosts...) }
	if ownTarget && (b.TemplateNamesIgnoreTarget || len(gateways) == 0) {
		names, templated := wanted(), []record.Name(nil)
		if b.TemplateNamesIgnoreTarget {
			names, templated = partition(names, sortedSet(b.templateNames()))
		}
		b.claimAll(names, b.noAddress)
		if len(templated) == 0 {
			return true
		}
		ownTarget, wanted = false, func() []record.Name { return templated }
		annotations = without(annotations, func(a annotation) bool { return a.family != own && a.setting == "target" })
	}
	for _, written := range gateways {
		b.settings = ownSettings
		ref := b.istioGatewayRef(written)
		g, exists := detailsOf[*istioGateway](b.view.Get(ref.Kind, ref.Namespace, ref.Name))
		if !exists && (!ownTarget || b.view.Err() != nil) {
			b.awaitParent("Gateway " + ref.Namespace + "/" + ref.Name + " to exist")
			continue
		}
		g = cmp.Or(g, &istioGateway{})
		if !ownTarget && !v.exported(b.Namespace, ref.Namespace) || !b.read(withDefaults(annotations, g.annotations)) {
			continue
		}
		names := wanted()
		if !ownTarget && len(names) > 0 {
			names = g.serve(b, ref, names)
		}
		b.claimAll(names, func() claim.Target { return g.address(b) })
	}
	b.mergeClaims()
	b.settings = ownSettings
	if len(b.claims) == 0 && b.asksByItself() {
		b.explainNoClaims(ReasonRouteNotAttached, "no Gateway in spec.gateways serves these hosts; check its servers and exportTo, or set %starget", Prefix)
	}
	return true
}

// partition splits names by whether a sorted set has them.
func partition(names, set []record.Name) (outside, inside []record.Name) {
	for _, name := range names {
		if _, ok := slices.BinarySearch(set, name); ok {
			inside = append(inside, name)
		} else {
			outside = append(outside, name)
		}
	}
	return outside, inside
}

// istioGatewayRef reads NAME, NAMESPACE/NAME, ./NAME, and the older NAME.NAMESPACE[.svc.cluster.local].
func (b *builder) istioGatewayRef(written string) claim.Ref {
	namespace, name := cutNamespace(written, b.Namespace)
	switch parts := strings.Split(written, "."); {
	case b.IstioPlainGatewayNames:
	case namespace == ".":
		namespace = b.Namespace
	case len(parts) > 1 && !strings.Contains(written, "/"):
		name, namespace = parts[0], parts[1]
	}
	return claim.Ref{Kind: claim.IstioGateway, Namespace: namespace, Name: name}
}

func (v virtualService) exported(from, to string) bool {
	return len(v.ExportTo) == 0 || slices.ContainsFunc(v.ExportTo, func(ns string) bool {
		return ns == "*" || ns == to || ns == "." && from == to
	})
}
