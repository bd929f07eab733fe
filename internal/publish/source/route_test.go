package source

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/signpost-dev/signpost/internal/dns/claim"
)

const wish = `s/publish: "true"`

func gatewayWith(annotations string, listeners ...string) string {
	return "Gateway gw {" + annotations + "} spec: {allowedListeners: {namespaces: {from: Same}}, listeners: [{" + strings.Join(listeners, "}, {") +
		"}]}, status: {addresses: [{value: 10.0.0.1}]}"
}

func routeTo(kindAndName, annotations, hosts string, parents ...string) string {
	const accepted = `}, conditions: [{type: Accepted, status: "True"}]}`
	return kindAndName + " {" + annotations + "} spec: {hostnames: [" + hosts + "], parentRefs: [{" + strings.Join(parents, "}, {") +
		"}]}, status: {parents: [{parentRef: {" + strings.Join(parents, accepted+", {parentRef: {") + accepted + "]}"
}

func TestRoutesMatchListeners(t *testing.T) {
	gw := gatewayWith("",
		`name: web, protocol: HTTPS, port: 443, hostname: "*.x"`, "name: one, protocol: HTTP, port: 80, hostname: one.y",
		"name: tls, protocol: TLS, port: 853, hostname: tls.x", "name: udp, protocol: UDP, port: 53")
	under := func(kind, annotations, hosts, parent string) list {
		return list{gw, routeTo(kind+" r", annotations, hosts, "name: gw, "+parent)}
	}
	from := func(allowed string, more ...string) list {
		return append(more, gatewayWith("", "protocol: HTTP, allowedRoutes: {"+allowed+"}"), routeTo("HTTPRoute team/r", wish, "a.x", "name: gw, namespace: ns"))
	}
	const bySelector = "namespaces: {from: Selector, selector: {matchLabels: {open: web}}}"
	a, refused := list{"a.x ~10.0.0.1"}, list{"!RouteNotAttached"}
	examples{
		"asks for nothing":         {native, under("HTTPRoute", "", "a.x", ""), nil},
		"names under a wildcard":   {every, under("HTTPRoute", "", "deep.a.x, x, other.z", ""), list{"deep.a.x ~10.0.0.1"}},
		"the more specific name":   {every, under("GRPCRoute", "", `"*.y", "*.a.x"`, ""), list{"one.y ~10.0.0.1", "*.a.x ~10.0.0.1"}},
		"the listeners' names":     {every, under("HTTPRoute", "", "", ""), list{"*.x ~10.0.0.1", "one.y ~10.0.0.1"}},
		"a section":                {every, under("HTTPRoute", "", "a.x, one.y", "sectionName: web"), a},
		"a port":                   {every, under("HTTPRoute", "", "a.x, one.y", "port: 443"), a},
		"TLS":                      {every, under("TLSRoute", "", "a.x, tls.x", ""), list{"tls.x ~10.0.0.1"}},
		"TCP on a TLS listener":    {every, under("TCPRoute", "", "", ""), list{"tls.x ~10.0.0.1"}},
		"UDP by annotation":        {native, under("UDPRoute", "s/hostname: a.x", "", ""), a},
		"a name that none takes":   {native, under("HTTPRoute", "s/hostname: other.z", "a.x", ""), refused},
		"annotation only":          {edns, under("HTTPRoute", "e/hostname: a.x, e/gateway-hostname-source: annotation-only", "b.x", ""), a},
		"a bad source of names":    {native, under("HTTPRoute", "e/hostname: a.x, e/gateway-hostname-source: annotations-only", "b.x", ""), list{"!InvalidAnnotation+"}},
		"another namespace":        {native, from(""), refused},
		"all namespaces":           {native, from("namespaces: {from: All}"), a},
		"a selected namespace":     {native, from(bySelector, "Namespace team {} metadata: {labels: {open: web}}"), a},
		"one that is not selected": {native, from(bySelector, "Namespace team {} "), refused},
		"another kind":             {native, from("namespaces: {from: All}, kinds: [{kind: GRPCRoute}]"), refused},
	}.run(t)
}

func TestRoutesNeedAnAcceptingParent(t *testing.T) {
	gw, route := gatewayWith("", "protocol: HTTP"), routeTo("HTTPRoute r", wish, "a.x", "name: gw")
	fresh, _, _ := strings.Cut(route, ", status:")
	second := strings.NewReplacer("gw", "gw2", "10.0.0.1", "10.0.0.2").Replace(gw)
	set := `ListenerSet set {e/target: set.y} spec: {parentRef: {name: gw}, listeners: [{name: l, protocol: HTTP}]},
		status: {conditions: [{type: Accepted, status: "True"}], listeners: [{name: l, conditions: [{type: Accepted, status: "True"}]}]}`
	toSet := routeTo("HTTPRoute r", "", "a.x", "kind: ListenerSet, name: set")
	examples{
		"refused":                 {native, list{gw, unready(route)}, list{"!RouteNotAttached"}},
		"undecided keeps names":   {native, list{gw, fresh}, list{"!WaitingForTarget+"}},
		"in a file":               {Options{AssumeAccepted: true}, list{gw, fresh}, list{"a.x ~10.0.0.1"}},
		"a lost Gateway":          {native, list{route}, list{"!WaitingForTarget+"}},
		"a lost Gateway, quietly": {native, list{routeTo("HTTPRoute r", "", "a.x", "name: gw")}, list{"!Pending+"}},
		"a stale status":          {native, list{gw, second, strings.Replace(route, "name: gw", "name: gw2", 1)}, list{"!WaitingForTarget+"}},
		"two Gateways":            {native, list{gw, second, routeTo("HTTPRoute r", wish, "a.x", "name: gw", "name: gw2")}, list{"a.x ~10.0.0.1,10.0.0.2"}},
		"a mesh":                  {every, list{routeTo("HTTPRoute r", "", "a.x", `group: "", kind: Service, name: gw`)}, nil},
		"filtered by name":        {Options{GatewayName: "other"}, list{gw, route}, nil},
		"filtered by label":       {Options{GatewayLabelFilter: labels.SelectorFromSet(labels.Set{"a": "b"})}, list{gw, route}, nil},
		"a ListenerSet":           {native, list{gatewayWith("e/target: edge.y, e/ttl: 1m", ""), set, toSet}, list{"a.x set.y ttl=60"}},
		"one that is not allowed": {native, list{strings.Replace(gw, "Same", "None", 1), set, toSet}, nil},
	}.run(t)
}

func TestGatewayAnnotationsAreDefaults(t *testing.T) {
	pair := func(gateway, route string) list {
		return list{gatewayWith(gateway, "protocol: HTTP"), routeTo("HTTPRoute r", route, "a.x", "name: gw")}
	}
	examples{
		"an old-prefix target":      {native, pair("a/target: edge.y", ""), list{"a.x edge.y"}},
		"each may be overridden":    {native, pair(`s/target: edge.y, s/ttl: 1m, s/proxied: "true"`, "a/target: 192.0.2.1, a/ttl: 2m"), list{"a.x 192.0.2.1 ttl=120 proxied=true"}},
		"a route may opt out":       {native, pair(wish, `s/publish: "false"`), nil},
		"a route may opt in":        {every, pair(`s/publish: "false"`, wish), list{"a.x ~10.0.0.1"}},
		"names are not inherited":   {native, pair("e/hostname: gw.x", ""), nil},
		"a bad default keeps names": {native, pair("s/target: 192.0.2", ""), list{"a.x ?", "!InvalidAnnotation+"}},
		"a mistake is told once":    {native, pair(wish, "s/proxied: ture"), list{"a.x ?", "!InvalidAnnotation+"}},
		"as external-dns":           {edns, pair("e/target: edge.y, e/ttl: 1m", "e/target: 192.0.2.1"), list{"a.x edge.y"}},
	}.run(t)
}

func TestIstio(t *testing.T) {
	gateway := func(annotations string) string {
		return "IstioGateway mesh/gw {" + annotations + `} spec: {selector: {istio: in}, servers: [{hosts: ["ns/*.x", "./own.y", "other/*"]}]}`
	}
	const service = "Service istio/in {} spec: {selector: {istio: in, app: x}}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1, hostname: lb.y}]}}"
	const other = "Service istio/out {} spec: {selector: {istio: out}, externalIPs: [192.0.2.2]}"
	virtual := func(annotations, spec string) string {
		return "VirtualService v {" + annotations + `} spec: {hosts: [a.x, own.y, "*"], ` + spec + "}"
	}
	const bound = "gateways: [mesh, mesh/gw]"
	examples{
		"a Gateway":            {native, list{gateway(wish), service, other}, list{"*.x ~192.0.2.1", "own.y ~192.0.2.1"}},
		"through an Ingress":   {native, list{gateway(wish + ", e/ingress: ns/in"), "Ingress in {} status: {loadBalancer: {ingress: [{ip: 192.0.2.3}]}}"}, list{"*.x ~192.0.2.3", "own.y ~192.0.2.3"}},
		"a VirtualService":     {native, list{gateway(""), service, virtual(wish, bound)}, list{"a.x ~192.0.2.1"}},
		"the Gateway's target": {edns, list{gateway("e/target: edge.y"), virtual("", bound)}, list{"*.x edge.y", "own.y edge.y", "a.x edge.y"}},
		"its own target":       {native, list{virtual("s/target: edge.y", bound)}, list{"a.x edge.y", "own.y edge.y"}},
		"not exported":         {native, list{gateway(""), service, virtual(wish, bound+`, exportTo: ["."]`)}, list{"!RouteNotAttached"}},
		"a lost Gateway":       {native, list{virtual(wish, bound)}, list{"!WaitingForTarget+"}},
		"inside the mesh":      {every, list{virtual("", "")}, nil},
	}.run(t)
}

func TestExperimentalParents(t *testing.T) {
	gw := gatewayWith("", "protocol: HTTP")
	set := `XListenerSet set {} spec: {parentRef: {name: gw}, listeners: [{name: l, protocol: HTTP}]},
		status: {conditions: [{type: Accepted, status: "True"}], listeners: [{name: l, conditions: [{type: Accepted, status: "True"}]}]}`
	byDefault := strings.Replace(routeTo("HTTPRoute r", wish, "a.x", "name: gw"), "parentRefs: [{name: gw}]", "useDefaultGateways: All", 1)
	unanswered, _, _ := strings.Cut(byDefault, ", status:")
	examples{
		"an XListenerSet":        {native, list{gw, set, routeTo("HTTPRoute r", wish, "a.x", "group: gateway.networking.x-k8s.io, kind: XListenerSet, name: set")}, list{"a.x ~10.0.0.1"}},
		"a default Gateway":      {native, list{gw, byDefault}, list{"a.x ~10.0.0.1"}},
		"no default Gateway yet": {native, list{gw, unanswered}, list{"!WaitingForTarget+"}},
	}.run(t)
}

func TestACloserListenerHoldsItsNames(t *testing.T) {
	with := func(port, parent string) list {
		return list{
			gatewayWith("", `name: any, protocol: HTTP, port: 80, hostname: "*.x"`, "name: foo, protocol: HTTP, hostname: foo.x, port: "+port),
			routeTo("HTTPRoute r", wish, "foo.x, bar.x", "name: gw, "+parent),
		}
	}
	both := list{"bar.x ~10.0.0.1", "foo.x ~10.0.0.1"}
	examples{
		"on the same port":      {native, with("80", "sectionName: any"), both[:1]},
		"on another port":       {native, with("8080", "sectionName: any"), both},
		"a route on both":       {native, with("80", ""), both},
		"external-dns does not": {edns, with("80", "sectionName: any"), both},
	}.run(t)
}

func TestIstioReferencesAndWildcards(t *testing.T) {
	with := func(host, gateway string) list {
		return list{"IstioGateway gw {s/hostname: gw.y, s/target: edge.y, " + wish + "} spec: {servers: [{hosts: [app.x]}]}",
			"VirtualService v {} spec: {hosts: [\"" + host + "\"], gateways: [" + gateway + "]}"}
	}
	only := Options{Kinds: []claim.Kind{claim.VirtualService}}
	want := list{"app.x edge.y"}
	examples{
		"./NAME":              {only, with("app.x", "./gw"), want},
		"NAME.NAMESPACE":      {only, with("app.x", "gw.ns"), want},
		"a full service name": {only, with("app.x", "gw.ns.svc.cluster.local"), want},
		"a wildcard":          {only, with("*.x", "gw"), want},
	}.run(t)
}

func TestAChallengeSolverPublishesNothing(t *testing.T) {
	const label = ` metadata: {labels: {acme.cert-manager.io/http01-solver: "true"}}, `
	solver := func(annotations string) list {
		return list{"Ingress cm-acme-http-solver-x {" + annotations + "}" + label + "spec: {rules: [{host: a.x}]}"}
	}
	examples{
		"an Ingress":           {every, solver(""), nil},
		"a route":              {native, list{gatewayWith(wish, "protocol: HTTP"), strings.Replace(routeTo("HTTPRoute r", "", "a.x", "name: gw"), " spec:", label+"spec:", 1)}, nil},
		"unless it asks":       {every, solver(wish), list{"a.x ~?"}},
		"external-dns does so": {edns, solver(""), list{"a.x ~?"}},
	}.run(t)
}
