//go:build differential

package differential

import "fmt"

// The scenes of the kinds that are read only on request.

func (s *scene) otherProxy() {
	one(s, s.openShift, s.contour, s.kong, s.skipper, s.ambassador, s.f5, s.gloo)()
}

func (s *scene) openShift() {
	host := s.host()
	router := func() dict {
		return dict{
			"host": host, "routerName": one(s, "default", "public"), "routerCanonicalHostname": s.remoteHost(),
			"conditions": []dict{{"type": "Admitted", "status": one(s, "True", "True", "True", "False")}},
		}
	}
	notes, routers := s.notes(20, 20), some(s, 0, 2, router)
	if len(routers) == 0 {
		delete(notes, prefix+"target") // until a router answers, signpost removes none of a Route's records
	}
	s.add("route.openshift.io/v1", "Route", s.name, notes, dict{"spec": dict{"host": host}, "status": dict{"ingress": routers}})
}

func (s *scene) contour() {
	spec := s.maybe(85, dict{}, "virtualhost", dict{"fqdn": s.host()})
	s.add("projectcontour.io/v1", "HTTPProxy", s.name, s.notes(25, 25), dict{"spec": spec, "status": s.loadBalancerStatus()})
}

func (s *scene) kong() {
	rules := some(s, 0, 2, func() dict { return s.maybe(85, dict{"port": 9000}, "host", s.host()) })
	s.add("configuration.konghq.com/v1beta1", "TCPIngress", s.name, s.notes(25, 25), dict{"spec": dict{"rules": rules}, "status": s.loadBalancerStatus()})
}

func (s *scene) skipper() {
	status := dict{"loadBalancer": dict{"routeGroup": s.loadBalancerStatus()["loadBalancer"].(dict)["ingress"]}}
	s.add("zalando.org/v1", "RouteGroup", s.name, s.notes(25, 25), dict{"spec": dict{"hosts": some(s, 0, 2, s.host)}, "status": status})
}

// proxyService is the load balancer in front of a proxy.
func (s *scene) proxyService() {
	spec := dict{"type": "LoadBalancer", "allocateLoadBalancerNodePorts": false, "ports": []dict{{"port": 80}}}
	s.add("v1", "Service", s.name, dict{}, dict{"spec": spec, "status": s.loadBalancerStatus()})
}

func (s *scene) ambassador() {
	s.proxyService()
	notes := s.maybe(85, s.notes(20, 20), "external-dns.ambassador-service", s.namespace+"/"+s.name, s.name+"."+s.namespace)
	s.add("getambassador.io/v3alpha1", "Host", s.name, notes, dict{"spec": dict{"hostname": s.host()}})
}

func (s *scene) f5() {
	kind, spec := one(s, "VirtualServer", "TransportServer"), dict{"host": s.host()}
	if kind == "VirtualServer" {
		spec["hostAliases"] = some(s, 0, 2, s.plainHost)
	}
	address := s.ipv4()
	s.maybe(40, spec, "virtualServerAddress", s.ipv4())
	s.add("cis.f5.com/v1", kind, s.name, s.notes(20, 20), dict{"spec": spec, "status": dict{"vsAddress": one(s, address, address, address, "None")}})
}

func (s *scene) gloo() {
	s.proxyService()
	origin := func(kind string) dict {
		return dict{"sources": []dict{{"resourceKind": "*v1." + kind, "resourceRef": dict{"namespace": s.namespace, "name": s.name}}}}
	}
	s.add("gateway.solo.io/v1", "VirtualService", s.name, s.notes(10, 10), dict{})
	host := dict{"domains": some(s, 1, 2, s.plainHost), "metadataStatic": origin("VirtualService")}
	listener := one(s, dict{"httpListener": dict{"virtualHosts": []dict{host}}}, dict{"aggregateListener": dict{
		"httpFilterChains": []dict{{"virtualHostRefs": []string{"used"}}},
		"httpResources":    dict{"virtualHosts": dict{"used": host, "unused": dict{"domains": []string{s.plainHost()}}}},
	}})
	if s.chance(30) {
		status := dict{"loadBalancer": dict{"ingress": []dict{{"ip": s.ipv4()}}}}
		backend := dict{"defaultBackend": dict{"service": dict{"name": "web", "port": dict{"number": 80}}}}
		s.add("networking.k8s.io/v1", "Ingress", s.name, dict{}, dict{"spec": backend, "status": status})
		s.add("gateway.solo.io/v1", "Gateway", s.name, dict{prefix + "ingress": s.name}, dict{})
		listener["metadataStatic"] = origin("Gateway")
	}
	s.add("gloo.solo.io/v1", "Proxy", s.name, s.notes(10, 20), dict{"spec": dict{"listeners": []dict{listener}}})
}

// glooNamespaces admits the Proxies of all clusters but the last.
func glooNamespaces() (flags []string) {
	for i := range *clusters - 1 {
		flags = append(flags, fmt.Sprint("--gloo-namespace=", namespaceOf(i)))
	}
	return flags
}
