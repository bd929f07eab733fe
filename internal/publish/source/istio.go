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
	// notes are the defaults for VirtualServices.
	notes []note
}

func cutIstioGateway(o *istioGatewayObject) *istioGateway {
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

func (g *istioGateway) claim(b *builder) {
	if !b.read(b.notes) {
		return
	}
	var hosts []string
	for _, host := range g.hosts {
		if _, host = cutNamespace(host, ""); host != "*" && host != "" {
			hosts = append(hosts, host)
		}
	}
	b.claimAll(b.names(hosts...), func() claim.Target { return g.address(b) })
}

func (g *istioGateway) address(b *builder) claim.Target {
	var data []record.Datum
	if ingress := pick(b.parser, "ingress", parseText); ingress.given {
		namespace, name := cutNamespace(ingress.value, g.namespace)
		if b.view.Has(claim.Ingress) {
			data, _ = factsOf[[]record.Datum](b.view.Get(claim.Ingress, namespace, name))
		}
		return found("the address of Ingress "+namespace+"/"+name, data)
	}
	if (len(g.selector) > 0 || b.ExternalDNS) && b.view.Has(claim.Service) {
		for _, related := range b.view.Select(claim.Service, "", labels.SelectorFromValidatedSet(g.selector)) {
			address, _ := factsOf[[]record.Datum](related)
			data = append(data, address...)
		}
	}
	return found("the address of the Service that has the Gateway's selector", data)
}

// serves says whether a server of the Gateway takes the name from that namespace.
func (g *istioGateway) serves(namespace string, name record.Name) bool {
	return slices.ContainsFunc(g.hosts, func(host string) bool {
		from, host := cutNamespace(host, "*")
		return (from == "*" || from == namespace || from == "." && namespace == g.namespace) &&
			(host == "*" || name.Matches(record.StoredName(host)))
	})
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

func (v virtualService) claim(b *builder) {
	if !b.read(b.notes) {
		return
	}
	hosts := slices.DeleteFunc(slices.Clone(v.Hosts), func(host string) bool { return host == "*" || host == "" })
	gateways := slices.DeleteFunc(slices.Clone(v.Gateways), func(name string) bool { return name == "mesh" })
	ownTarget := b.target.given && b.target.value.word != aimObject
	var done []record.Name
	if ownTarget && (b.ExternalDNS || len(gateways) == 0) {
		all := b.names(hosts...)
		if done = slices.Clone(all); b.ExternalDNS {
			// external-dns points the names from its template at the Gateways even so.
			templated := b.templateNames()
			done = slices.DeleteFunc(done, func(n record.Name) bool { return slices.Contains(templated, n) })
		}
		if b.claimAll(slices.Clone(done), b.noAddress); len(done) == len(all) {
			return
		}
		ownTarget = false
	}
	if len(gateways) > 0 && !b.view.Has(claim.IstioGateway) {
		return
	}
	for _, written := range gateways {
		namespace, name := cutNamespace(written, b.Namespace)
		g, ok := factsOf[*istioGateway](b.view.Get(claim.IstioGateway, namespace, name))
		if !ok && ownTarget {
			g = &istioGateway{}
		} else if !ok {
			b.awaitParent("Gateway " + namespace + "/" + name + " to exist")
			continue
		}
		if !v.exported(b.Namespace, namespace) && !ownTarget || !b.read(b.under(g.notes)) {
			continue
		}
		names := slices.DeleteFunc(b.names(hosts...), func(n record.Name) bool { return !ownTarget && !g.serves(b.Namespace, n) || slices.Contains(done, n) })
		b.claimAll(names, func() claim.Target { return g.address(b) })
	}
	b.mergeClaims()
	if b.read(b.notes); len(b.claims)+len(b.problems) == 0 && (b.asked || b.hostname.given) && !b.ExternalDNS {
		b.add(ReasonRouteNotAttached, false, "no Gateway in spec.gateways serves these hosts; check its servers and exportTo, or set %starget", Prefix)
	}
}

func (v virtualService) exported(from, to string) bool {
	return len(v.ExportTo) == 0 || slices.ContainsFunc(v.ExportTo, func(ns string) bool {
		return ns == "*" || ns == to || ns == "." && from == to
	})
}
