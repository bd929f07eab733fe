package source

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

var allKinds = Options{Kinds: ClaimingKinds()}

const proxyService = "Service proxy {} spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}"

func TestKindsWithHostsAndAnAddress(t *testing.T) {
	const status = ", status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}"
	one := func(kind, fields string) list { return list{kind + " o {" + wish + "} " + fields} }
	a := list{"a.x ~192.0.2.1"}
	examples{
		"off by default":       {every, one("HTTPProxy", "spec: {virtualhost: {fqdn: a.x}}"+status), nil},
		"Contour":              {allKinds, one("HTTPProxy", "spec: {virtualhost: {fqdn: a.x}}"+status), a},
		"Kong":                 {allKinds, one("TCPIngress", "spec: {rules: [{host: a.x}, {port: 1}]}"+status), a},
		"Skipper":              {allKinds, one("RouteGroup", "spec: {hosts: [a.x]}, status: {loadBalancer: {routeGroup: [{hostname: lb.y}]}}"), list{"a.x ~lb.y"}},
		"F5":                   {allKinds, one("F5VirtualServer", "spec: {host: a.x, hostAliases: [b.x]}, status: {vsAddress: 192.0.2.1}"), append(a, "b.x ~192.0.2.1")},
		"F5's spec first":      {allKinds, one("F5TransportServer", "spec: {host: a.x, virtualServerAddress: 192.0.2.1}, status: {vsAddress: 192.0.2.2}"), a},
		"F5 loses its address": {allKinds, one("F5VirtualServer", "spec: {host: a.x}, status: {vsAddress: None}"), list{"!WaitingForTarget+"}},
		"Ambassador":           {allKinds, list{proxyService, "AmbassadorHost o {" + wish + `, external-dns.ambassador-service: proxy.ns} spec: {hostname: "a.x:8443"}`}, a},
		"no address yet":       {allKinds, one("HTTPProxy", "spec: {virtualhost: {fqdn: a.x}}"), list{"a.x ~?"}},
		"the wrong shape":      {allKinds, one("HTTPProxy", "spec: {virtualhost: a.x}"+status), list{"!InvalidSpec+"}},
	}.run(t)
}

func TestOpenShiftRoute(t *testing.T) {
	router := func(name, status string) string {
		return "{host: a.x, routerName: " + name + ", routerCanonicalHostname: " + name + `.y, conditions: [{type: Admitted, status: "` + status + `"}]}`
	}
	route := func(routers string) list {
		return list{"OpenShiftRoute r {" + wish + "} spec: {host: a.x}, status: {ingress: [" + routers + "]}"}
	}
	public := Options{Kinds: ClaimingKinds(), OpenShiftRouter: "public"}
	examples{
		"the first that admits":    {allKinds, route(router("one", "False") + "," + router("two", "True") + "," + router("public", "True")), list{"a.x ~two.y"}},
		"a named router":           {public, route(router("one", "True") + "," + router("public", "True")), list{"a.x ~public.y"}},
		"only other routers":       {public, route(router("one", "True")), list{"!NoNames"}},
		"refused":                  {allKinds, route(router("one", "False")), list{"!RouteNotAttached"}},
		"refused, with a hostname": {allKinds, list{strings.Replace(route(router("one", "False"))[0], wish, "s/hostname: b.x", 1)}, list{"b.x ~?"}},
		"undecided":                {allKinds, route(""), list{"!WaitingForTarget+"}},
		"made from an Ingress":     {allKinds, list{route(router("one", "True"))[0] + ", metadata: {ownerReferences: [{kind: Ingress}]}"}, nil},
	}.run(t)
}

func TestGlooProxy(t *testing.T) {
	const proxy = `GlooProxy proxy {} spec: {listeners: [{
		metadataStatic: {sources: [{resourceKind: "*v1.Gateway", resourceRef: {namespace: ns, name: gw}}]},
		httpListener: {virtualHosts: [
			{domains: [a.x, "a.x:443", "*"], metadata: {sources: [{kind: "*v1.VirtualService", namespace: ns, name: v}]}},
			{domains: [private.x]}]}}]}`
	const asks, gateway = "GlooVirtualService v {" + wish + ", s/ttl: 1m} ", "GlooGateway gw {} "
	examples{
		"a VirtualService asks": {allKinds, list{proxy, asks, gateway, proxyService}, list{"a.x ~192.0.2.1 ttl=60"}},
		"behind an Ingress":     {allKinds, list{proxy, asks, "GlooGateway gw {e/ingress: in} ", "Ingress in {} status: {loadBalancer: {ingress: [{ip: 192.0.2.2}]}}"}, list{"a.x ~192.0.2.2 ttl=60"}},
		"a lost VirtualService": {allKinds, list{proxy, gateway, proxyService}, list{"!Pending+"}},
		"a lost Gateway":        {allKinds, list{proxy, asks, proxyService}, list{"a.x ~? ttl=60"}},
	}.run(t)
}

func TestTemplatesThatGiveTargets(t *testing.T) {
	with := func(names, targets, pairs string) Options {
		o := Options{Kinds: ClaimingKinds(), PublishAll: true, NameTemplate: mustTemplate(names), TargetTemplate: mustTemplate(targets), PairTemplate: mustTemplate(pairs)}
		o.TemplateTargetsFor, o.PairTemplateFor = []claim.Kind{claim.F5VirtualServer}, []claim.Kind{claim.Service}
		return o
	}
	f5 := list{"F5VirtualServer v {} spec: {virtualServerName: shop}, status: {vsAddress: 192.0.2.1}"}
	examples{
		"names and targets":     {with("{{.Spec.VirtualServerName}}.x", "{{.Status.VSAddress}}, 2001:db8::1", ""), f5, list{"shop.x 192.0.2.1,2001:db8::1"}},
		"names alone":           {with("{{.Name}}.x", "", ""), f5, nil},
		"pairs come first":      {with("{{.Name}}.x", "", "a.x: 192.0.2.7, a.x:2001:db8::7"), balanced(""), list{"a.x 192.0.2.7,2001:db8::7"}},
		"not beside a name":     {with("", "", "a.x:192.0.2.7"), balanced("s/hostname: b.x"), list{"b.x ~192.0.2.1"}},
		"beside one that waits": {with("", "", "a.x:192.0.2.7"), list{"Service s {s/hostname: b.x} spec: {type: LoadBalancer}"}, list{"a.x 192.0.2.7", "b.x ~?"}},
		"a field that is empty": {with("", "", "a.x:{{.Spec.ExternalName}}"), balanced(""), list{"a.x ?"}},
		"no pair":               {with("", "", "a.x"), balanced(""), list{"!TemplateFailed+"}},
		"a template that fails": {with("", "", "{{.Nome}}"), balanced(""), list{"!TemplateFailed+"}},
	}.run(t)
}

func TestALoadBalancersHostNameIsLookedUp(t *testing.T) {
	w, needed := newWorld(t, Options{ResolveEvery: time.Minute}), map[record.Name]bool{}
	w.index.OnHosts(func(host record.Name, on bool) { needed[host] = on })
	addresses := []netip.Addr{netip.MustParseAddr("192.0.2.1")}
	w.apply("Service web {s/hostname: a.x} spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{hostname: one.y}, {hostname: two.y}]}}")
	w.expect("a.x ~?", "!Pending+")
	w.index.SetHost("one.y", addresses, nil)
	w.expect("a.x ~192.0.2.1,…", "!Pending+")
	w.index.SetHost("two.y", addresses, nil)
	w.expect("a.x ~192.0.2.1")
	w.index.SetHost("two.y", nil, errors.New("timeout"))
	w.expect("a.x ~192.0.2.1,…", "!SourceUnreadable+", "!Pending+")
	w.apply(balanced("s/hostname: a.x")...)
	if len(needed) != 2 || slices.Contains(slices.Collect(maps.Values(needed)), true) {
		t.Errorf("hosts that are looked up: %v", needed)
	}
}
