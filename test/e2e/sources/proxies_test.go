package sources_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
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

// Traefik 2.10 installs traefik.io, and goes on serving the routes of its older group.
func TestInstallingTraefiksNewGroupRemovesNoNameOfTheOldOne(t *testing.T) {
	t.Parallel()
	c := cluster.New(t)
	c.ApplyCRDs(t, looseCRD("traefik.containo.us", "v1alpha1", "IngressRoute"))
	route := func(group, address string) string {
		return `{apiVersion: ` + group + `/v1alpha1, kind: IngressRoute, metadata: {name: web, annotations: {signpost.dev/target: ` + address + `}},
		  spec: {routes: [{match: "Host(` + "`web.example.com`" + `)"}]}}`
	}
	legacy, moved, gone := route("traefik.containo.us", "192.0.2.1"), route("traefik.io", "192.0.2.2"), fixed("gone", "192.0.2.3")
	s := newSite(t, c)
	s.apply(legacy, gone, fixed("stays", "192.0.2.4"))
	s.start().await("web", "192.0.2.1")
	s.await("gone", "192.0.2.3")
	s.await("stays", "192.0.2.4")
	s.operator.Stop(t)

	c.ApplyCRDs(t, looseCRD("traefik.io", "v1alpha1", "IngressRoute"))
	s.delete(gone)
	everything := s.user
	s.user = s.ServiceAccount(t, s.namespace, "limited")
	s.grantIn("limited", `"", events.k8s.io, externaldns.k8s.io, traefik.io`, `"*"`)
	s.start().await("gone")
	s.awaitReadable("IngressRoute", 0)
	s.holds("web", "192.0.2.1")
	s.operator.Stop(t)

	s.user = everything
	s.apply(gone)
	s.start().await("gone", "192.0.2.3")
	s.operator.Stop(t)
	s.delete(gone)
	s.start().await("gone") // The first sync's removals have been made.
	s.holds("web", "192.0.2.1")
	s.event("web", "InvalidSpec", "move it to traefik.io")

	s.apply(moved)
	s.await("web", "192.0.2.2")
	s.delete(legacy)
	s.delete(moved)
	s.await("web")
}
