package sources_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
)

func TestKindsThatAreReadOnRequest(t *testing.T) {
	t.Parallel()
	s := newSite(t, full(t)).start("--sources=default,openshift-route,f5-virtualserver")
	const asks = `annotations: {signpost.dev/publish: "true"}`
	f5 := `{apiVersion: cis.f5.com/v1, kind: VirtualServer, metadata: {name: f5, ` + asks + `}, spec: {host: f5.example.com}, status: {vsAddress: 192.0.2.1}}`
	s.apply(f5, `{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: route, `+asks+`}, spec: {host: route.example.com},
	  status: {ingress: [{host: route.example.com, routerCanonicalHostname: router.example.net, conditions: [{type: Admitted, status: "True"}]}]}}`)
	const route = "route.example.com. 60 CNAME router.example.net."
	awaitZone(t, s.bind, "f5.example.com. 60 A 192.0.2.1", route)
	s.event("f5", "Published", "192.0.2.1")
	s.delete(f5)
	awaitZone(t, s.bind, route)
}

func TestBothTraefikGroupsAndALoadBalancersAddresses(t *testing.T) {
	t.Parallel()
	s := newSite(t, full(t))
	route := func(group, host string) string {
		return `{apiVersion: ` + group + `/v1alpha1, kind: IngressRoute, metadata: {name: web, annotations: {external-dns.kubernetes.io/target: 192.0.2.1}},
		  spec: {routes: [{match: "Host(` + "`" + host + ".example.com`" + `)"}]}}`
	}
	legacy := route("traefik.containo.us", "old")
	s.apply(route("traefik.io", "new"), legacy,
		`{apiVersion: v1, kind: Service, metadata: {name: lb, annotations: {external-dns.kubernetes.io/hostname: lb.example.com}},
		  spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{port: 80}]}, status: {loadBalancer: {ingress: [{hostname: localhost}]}}}`)
	lab.Signpost(t, slices.Concat(strings.Fields(`external-dns --source=traefik-proxy --source=service --traefik-enable-legacy --resolve-service-load-balancer-hostname`),
		[]string{"--kubeconfig=" + s.user.Kubeconfig, "--namespace=" + s.namespace, "--metrics-address=" + lab.FreeAddr(t)}, s.bind.ExternalDNSFlags())...)
	s.await("old", "192.0.2.1")
	s.await("new", "192.0.2.1")
	s.await("lb", "127.0.0.1")
	s.delete(legacy)
	s.await("old")
	s.holds("new", "192.0.2.1")
}
