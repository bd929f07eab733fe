package source

import (
	"cmp"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// glooProxyObject is what Gloo generates from its Gateways and VirtualServices.
type glooProxyObject struct {
	Head
	Spec struct {
		Listeners []struct {
			glooOrigins
			HTTPListener struct {
				VirtualHosts []glooVirtualHost `json:"virtualHosts"`
			} `json:"httpListener"`
			AggregateListener struct {
				HTTPFilterChains []struct {
					VirtualHostRefs []string `json:"virtualHostRefs"`
				} `json:"httpFilterChains"`
				HTTPResources struct {
					VirtualHosts map[string]glooVirtualHost `json:"virtualHosts"`
				} `json:"httpResources"`
			} `json:"aggregateListener"`
		} `json:"listeners"`
	} `json:"spec"`
}

type glooVirtualHost struct {
	glooOrigins
	Domains []string `json:"domains"`
}

// glooOrigins names the objects that a part of a Proxy was made from, in an older and a newer form.
type glooOrigins struct {
	Metadata struct {
		Sources []struct{ Kind, Namespace, Name string } `json:"sources"`
	} `json:"metadata"`
	MetadataStatic struct {
		Sources []struct {
			ResourceKind string                           `json:"resourceKind"`
			ResourceRef  struct{ Namespace, Name string } `json:"resourceRef"`
		} `json:"sources"`
	} `json:"metadataStatic"`
}

func (o glooOrigins) ofKind(kind string) (keys []objectKey) {
	for _, s := range o.Metadata.Sources {
		if s.Kind == "*v1."+kind {
			keys = append(keys, objectKey{s.Namespace, s.Name})
		}
	}
	for _, s := range o.MetadataStatic.Sources {
		if s.ResourceKind == "*v1."+kind {
			keys = append(keys, objectKey{s.ResourceRef.Namespace, s.ResourceRef.Name})
		}
	}
	return keys
}

// Of these two kinds only the annotations are read.
type (
	glooGatewayObject        struct{ Head }
	glooVirtualServiceObject struct{ Head }
)

type glooProxy struct {
	hosts    []glooVirtualHost
	gateways []objectKey
}

func (r *Reader) newGlooProxy(o *glooProxyObject) spec {
	if !admits(r.GlooNamespaces, o.Namespace) {
		return nil
	}
	p := &glooProxy{}
	for _, l := range o.Spec.Listeners {
		p.gateways = append(p.gateways, l.ofKind("Gateway")...)
		p.hosts = append(p.hosts, l.HTTPListener.VirtualHosts...)
		var inUse []string
		for _, chain := range l.AggregateListener.HTTPFilterChains {
			inUse = append(inUse, chain.VirtualHostRefs...)
		}
		for _, name := range sortedSet(inUse) {
			p.hosts = append(p.hosts, l.AggregateListener.HTTPResources.VirtualHosts[name])
		}
	}
	return p
}

func (p *glooProxy) claim(b *builder) bool {
	if !b.read(b.annotations) {
		return b.optedOut
	}
	proxySettings := b.settings
	address := func() claim.Target { return p.address(b) }
	b.claimAll(slices.Clone(b.hostname.value), address)
	defaults := without(b.annotations, annotation.listsNames)
	for _, host := range p.hosts {
		b.settings = proxySettings
		// People annotate the VirtualService, since Gloo rewrites the Proxy.
		annotations, found := defaults, true
		for _, key := range host.ofKind("VirtualService") {
			overrides, exists := detailsOf[[]annotation](b.view.Get(GlooVirtualService, key.namespace, key.name))
			if !exists {
				b.awaitParent("VirtualService " + key.namespace + "/" + key.name + " to exist")
			}
			annotations, found = withDefaults(overrides, annotations), found && exists
		}
		if found && b.read(annotations) {
			b.claimNames(sortedSet(b.specNames(plainHosts(host.Domains))), address)
		}
	}
	b.settings = proxySettings
	b.mergeClaims()
	return true
}

// address is that of the Ingresses which the Proxy's Gateways name, else of the Service with the Proxy's name.
func (p *glooProxy) address(b *builder) claim.Target {
	var data []record.Datum
	var origin string
	for _, key := range p.gateways {
		annotations, exists := detailsOf[[]annotation](b.view.Get(GlooGateway, key.namespace, key.name))
		if !exists {
			return waitingFor("Gateway " + key.namespace + "/" + key.name + " to exist")
		}
		if ingress := parseSetting(parser{annotations, &b.problems}, "ingress", parseText); ingress.given {
			namespace, name := cutNamespace(ingress.value, key.namespace)
			address, _ := detailsOf[[]record.Datum](b.view.Get(claim.Ingress, namespace, name))
			data, origin = append(data, address...), cmp.Or(origin, "the address of Ingress "+namespace+"/"+name)
		}
	}
	if origin == "" {
		return b.serviceAddress(objectKey{b.Namespace, b.Name})
	}
	return b.targetOf(origin, data)
}
