//go:build differential

package differential

import (
	"fmt"
	"maps"
	"strings"
)

const (
	gatewayAPI = "gateway.networking.k8s.io/v1"
	istioAPI   = "networking.istio.io/v1"
)

func (s *scene) ingress() {
	notes := s.notes(25, 30)
	s.maybe(15, notes, prefix+"ingress-hostname-source", "defined-hosts-only", "annotation-only")
	spec := dict{
		"defaultBackend": dict{"service": dict{"name": "web", "port": dict{"number": 80}}},
		"rules":          some(s, 0, 3, func() dict { return dict{"host": s.host()} }),
		"tls":            some(s, 0, 1, func() dict { return dict{"hosts": some(s, 1, 2, s.host)} }),
	}
	if s.chance(50) {
		s.maybe(90, spec, "ingressClassName", "public", "public", "private")
	} else {
		s.maybe(70, notes, "kubernetes.io/ingress.class", "public", "private")
	}
	s.add("networking.k8s.io/v1", "Ingress", s.name, notes, dict{"spec": spec, "status": s.loadBalancerStatus()})
}

func (s *scene) selector() dict { return dict{"app": s.namespace + "-" + s.name} }

func (s *scene) service(notes, spec, body dict) {
	s.maybe(20, notes, prefix+"internal-hostname", s.plainHost())
	spec["ports"], body["spec"] = []dict{{"port": 80, "protocol": one(s, "TCP", "UDP")}}, spec
	s.add("v1", "Service", s.name, notes, body)
}

func (s *scene) loadBalancer() {
	spec := s.maybe(15, dict{"type": "LoadBalancer", "allocateLoadBalancerNodePorts": false}, "externalIPs", []string{s.ipv4()})
	s.service(s.notes(85, 15), spec, dict{"status": s.loadBalancerStatus()})
}

func (s *scene) otherService() {
	spec := one(s, dict{"type": "ClusterIP"}, dict{"type": "ExternalName", "externalName": s.remoteHost()})
	s.service(s.notes(85, 20), s.maybe(20, spec, "externalIPs", []string{s.ipv4()}), dict{})
}

func (s *scene) nodePort() {
	spec := dict{"type": "NodePort", "selector": s.selector(), "externalTrafficPolicy": one(s, "Cluster", "Local")}
	notes := s.notes(0, 10)
	s.maybe(90, notes, prefix+"hostname", s.plainHost())
	s.service(s.maybe(40, notes, prefix+"access", "public", "private"), spec, dict{})
	for i := range s.shape.IntN(4) {
		s.addPod(fmt.Sprint(s.name, "-", i), dict{})
	}
}

func (s *scene) headless() {
	spec := dict{"clusterIP": "None", "selector": s.selector(), "publishNotReadyAddresses": s.chance(20)}
	notes := s.notes(0, 10)
	s.maybe(90, notes, prefix+"hostname", s.plainHost())
	s.service(s.maybe(40, notes, prefix+"endpoints-type", "NodeExternalIP", "HostIP"), spec, dict{})
	endpoints := []dict{}
	for i := range s.shape.IntN(4) {
		name := fmt.Sprint(s.name, "-", i)
		address := s.addPod(name, s.maybe(15, dict{}, prefix+"target", s.ipv4()))
		endpoints = append(endpoints, dict{
			"addresses": []string{address}, "conditions": s.maybe(80, dict{}, "ready", true, true, false),
			"targetRef": dict{"kind": "Pod", "name": name},
		})
	}
	meta := s.add("discovery.k8s.io/v1", "EndpointSlice", s.name, dict{}, dict{"addressType": "IPv4", "endpoints": endpoints})
	meta["labels"].(dict)["kubernetes.io/service-name"] = s.name
}

func (s *scene) pod() {
	notes := s.notes(60, 20)
	if strings.Contains(fmt.Sprint(notes), contested) {
		delete(notes, prefix+"ttl") // with one node and two TTLs, external-dns picks one at random on each pass
	}
	s.addPod(s.namespace+"-"+s.name, s.maybe(50, notes, prefix+"internal-hostname", s.plainHost()))
}

func (s *scene) addPod(name string, notes dict) (address string) {
	node := s.shape.IntN(nodeCount)
	address = fmt.Sprintf("10.1.%d.%d", s.values.IntN(200), 1+s.values.IntN(200))
	spec := dict{
		"nodeName": nodeName(node), "hostNetwork": s.chance(50), "terminationGracePeriodSeconds": 0,
		"containers": []dict{{"name": "main", "image": "none"}},
	}
	status := dict{
		"phase": one(s, "Running", "Running", "Running", "Pending"), "podIP": address, "podIPs": []dict{{"ip": address}},
		"hostIP": fmt.Sprint("10.0.0.", node+1), "conditions": []dict{{"type": "Ready", "status": one(s, "True", "True", "False")}},
	}
	meta := s.add("v1", "Pod", name, notes, dict{"spec": s.maybe(60, spec, "hostname", name), "status": status})
	maps.Copy(meta["labels"].(dict), s.selector())
	return address
}

func (s *scene) dnsEndpoint() {
	endpoint := func() dict {
		e := one(s,
			dict{"recordType": "A", "dnsName": s.host(), "targets": some(s, 1, 3, s.ipv4)},
			dict{"recordType": "A", "dnsName": "empty." + s.plainHost()},
			dict{"recordType": "AAAA", "targets": []string{s.ipv6()}},
			dict{"recordType": "CNAME", "targets": []string{s.remoteHost()}},
			dict{"recordType": "TXT", "targets": []string{"token=" + s.ipv4()}},
			dict{"recordType": "NS", "targets": []string{s.remoteHost()}},
		)
		if e["dnsName"] == nil {
			e["dnsName"] = s.plainHost()
		}
		return s.maybe(20, s.maybe(40, e, "recordTTL", 30, 600), "labels", dict{"team": "web"}, dict{"app": "x", "zone": "y"})
	}
	notes := s.notes(10, 10)
	notes["audience"] = "public" // one that fails its --annotation-filter makes external-dns miss others too
	s.add("externaldns.k8s.io/v1alpha1", "DNSEndpoint", s.name, notes, dict{"spec": dict{"endpoints": some(s, 1, 3, endpoint)}})
}

func (s *scene) route() {
	kind := one(s, "HTTPRoute", "HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute")
	protocol := map[string]string{"HTTPRoute": "HTTP", "GRPCRoute": "HTTPS", "TLSRoute": "TLS", "TCPRoute": "TCP", "UDPRoute": "UDP"}[kind]
	domain := s.name + "." + s.domain()
	listeners := make([]dict, 1+s.shape.IntN(2))
	for i := range listeners {
		listeners[i] = dict{"name": fmt.Sprint("l", i), "port": 80 + i, "protocol": one(s, protocol, protocol, protocol, "HTTP", "TLS")}
		s.maybe(50, listeners[i], "hostname", "*."+domain, "www."+domain, "*."+s.domain())
		s.maybe(40, listeners[i], "allowedRoutes", dict{"namespaces": dict{"from": "All"}}, dict{"kinds": []dict{{"kind": "HTTPRoute"}}},
			dict{"namespaces": dict{"from": "Selector", "selector": dict{"matchLabels": dict{"half": "0"}}}})
	}
	var addresses []dict
	for _, target := range s.targets() {
		addresses = append(addresses, dict{"value": target})
	}
	s.add(gatewayAPI, "Gateway", s.name, s.notes(10, 25), dict{"spec": dict{"listeners": listeners}, "status": dict{"addresses": addresses}})

	accepted := func() []dict {
		return []dict{{"type": "Accepted", "status": one(s, "True", "True", "True", "True", "True", "False")}}
	}
	parent := dict{"group": "gateway.networking.k8s.io", "kind": "Gateway", "name": s.name}
	s.maybe(15, s.maybe(20, parent, "sectionName", "l0", "l1"), "port", 80, 81)
	spec := dict{"parentRefs": []dict{parent}}
	if kind != "TCPRoute" && kind != "UDPRoute" {
		spec["hostnames"] = some(s, 0, 2, func() string { return one(s, "www."+domain, "a.b."+domain, "*."+domain, s.host()) })
	}
	notes := s.maybe(15, s.notes(40, 15), prefix+"gateway-hostname-source", "defined-hosts-only", "annotation-only")
	if hosts, ok := notes[prefix+"hostname"].(string); ok {
		notes[prefix+"hostname"] = strings.TrimSuffix(hosts, ".") // on a route, external-dns skips a name with a final dot
	}
	s.add(gatewayAPI, kind, s.name, notes, dict{"spec": spec, "status": dict{"parents": []dict{{"parentRef": parent, "conditions": accepted()}}}})
}

func (s *scene) traefik() {
	kind := one(s, "IngressRoute", "IngressRoute", "IngressRouteTCP", "IngressRouteUDP")
	rule := func() dict {
		if kind == "IngressRouteTCP" {
			return dict{"match": fmt.Sprintf("HostSNI(`%s`)", one(s, s.plainHost(), "*"))}
		}
		form := one(s, "Host(`$1`)", "Host(`$1`) && PathPrefix(`/x`)", "Host(`$1`) || Host(`$2`)", "Host(`$1`, `$2`)", "HostRegexp(`$1`)", "!Host(`$1`)")
		return dict{"match": strings.NewReplacer("$1", s.plainHost(), "$2", s.plainHost()).Replace(form)}
	}
	spec := dict{}
	if kind != "IngressRouteUDP" {
		spec["routes"] = some(s, 1, 2, rule)
	}
	s.add(one(s, "traefik.io", "traefik.io", "traefik.containo.us")+"/v1alpha1", kind, s.name, s.notes(40, 85), dict{"spec": spec})
}

func (s *scene) istio() {
	domain := s.name + "." + s.domain()
	spec := dict{"type": "LoadBalancer", "allocateLoadBalancerNodePorts": false, "selector": s.selector(), "ports": []dict{{"port": 80}}}
	s.add("v1", "Service", s.name, dict{}, dict{"spec": spec, "status": s.loadBalancerStatus()})
	notes := s.notes(15, 25)
	if s.chance(15) {
		notes[prefix+"ingress"] = s.name
		backend := dict{"defaultBackend": dict{"service": dict{"name": "web", "port": dict{"number": 80}}}}
		s.add("networking.k8s.io/v1", "Ingress", s.name, dict{}, dict{"spec": backend, "status": s.loadBalancerStatus()})
	}
	served := some(s, 1, 2, func() string { return one(s, "*", "*."+domain, "./*."+domain, "other/*."+domain, "*/gate."+domain) })
	s.add(istioAPI, "Gateway", s.name, notes, dict{"spec": dict{"selector": s.selector(), "servers": []dict{{"hosts": served}}}})
	service := dict{
		"hosts":    some(s, 1, 2, func() string { return one(s, "www."+domain, "a.b."+domain, "*", s.plainHost()) }),
		"gateways": one(s, []string{s.name}, []string{s.namespace + "/" + s.name, "mesh"}, []string{"mesh"}),
	}
	s.add(istioAPI, "VirtualService", s.name, s.notes(20, 20), dict{"spec": s.maybe(25, service, "exportTo", []string{"."}, []string{"*"}, []string{"other"})})
}

// crds accept any content, so that the scenes need only the fields that are read.
func crds() string {
	var b strings.Builder
	add := func(group string, versions []string, kinds ...string) {
		for _, kind := range kinds {
			plural := strings.NewReplacer("xys.", "xies", "sss.", "sses", ".", "").Replace(strings.ToLower(kind) + "s.")
			fmt.Fprintf(&b, "---\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n"+
				"metadata: {name: %s.%s, annotations: {api-approved.kubernetes.io: unapproved}}\n"+
				"spec:\n  group: %[2]s\n  scope: Namespaced\n  names: {kind: %[3]s, plural: %[1]s}\n  versions:\n", plural, group, kind)
			for i, version := range versions {
				fmt.Fprintf(&b, "  - {name: %s, served: true, storage: %t, subresources: {status: {}}, "+
					"schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}\n", version, i == 0)
			}
		}
	}
	add("gateway.networking.k8s.io", []string{"v1", "v1alpha2"}, "Gateway", "HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute")
	add("networking.istio.io", []string{"v1"}, "Gateway", "VirtualService")
	add("traefik.io", []string{"v1alpha1"}, "IngressRoute", "IngressRouteTCP", "IngressRouteUDP")
	add("traefik.containo.us", []string{"v1alpha1"}, "IngressRoute", "IngressRouteTCP", "IngressRouteUDP")
	add("route.openshift.io", []string{"v1"}, "Route")
	add("projectcontour.io", []string{"v1"}, "HTTPProxy")
	add("configuration.konghq.com", []string{"v1beta1"}, "TCPIngress")
	add("zalando.org", []string{"v1"}, "RouteGroup")
	add("getambassador.io", []string{"v3alpha1"}, "Host")
	add("cis.f5.com", []string{"v1"}, "VirtualServer", "TransportServer")
	add("gloo.solo.io", []string{"v1"}, "Proxy")
	add("gateway.solo.io", []string{"v1"}, "Gateway", "VirtualService")
	return b.String()
}
