package source

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/claim"
)

func entries(all ...string) string {
	return "DNSEndpoint e {} spec: {endpoints: [{" + strings.Join(all, "}, {") + "}]}"
}

func (w *world) only() *claim.Object {
	w.t.Helper()
	if len(w.objects) != 1 {
		w.t.Fatalf("the sink has %d objects", len(w.objects))
	}
	var only *claim.Object
	for _, only = range w.objects {
	}
	return only
}

func TestAMistakeCountsHoweverManyCameBefore(t *testing.T) {
	for name, before := range map[string]string{"invalid entries": "dnsName: .b%d.x", "harmless warnings": "dnsName: w%d.x, targets: [192.0.2.1], recordTTL: -1"} {
		var all []string
		for i := range maxProblems {
			all = append(all, fmt.Sprintf(before, i))
		}
		o := newWorld(t, native).apply(entries(append(all, "dnsName: a..x, targets: [192.0.2.1]")...)).only()
		if o.Complete || len(o.Problems) != maxProblems || !strings.HasPrefix(o.Problems[0].Message, "spec.endpoints[") {
			t.Errorf("after %s: complete is %t, with %v", name, o.Complete, o.Problems)
		}
	}
}

type forgetfulSpec struct{}

func (forgetfulSpec) claim(*builder) (finished bool) { return }

func TestAKindThatSaysNothingKeepsItsRecords(t *testing.T) {
	w, ref := newWorld(t, native), claim.Ref{Kind: claim.Service, Name: "s"}
	w.index.Set(ref, &Request{Ref: ref, spec: forgetfulSpec{}})
	w.expect("incomplete")
}

func TestAMistakeNeverGivesASmallerTarget(t *testing.T) {
	const a = "dnsName: a.x, recordType: A, targets: "
	gw, badAddress := gatewayWith("", "protocol: HTTP"), "status: {loadBalancer: {ingress: [{ip: 192.0.2.1}, {ip: 192.0.2.300}]}}"
	second := func(annotations, listener string) list {
		return list{gw, strings.NewReplacer("gw", "gw2", "10.0.0.1", "10.0.0.2").Replace(gatewayWith(annotations, listener)), routeTo("HTTPRoute r", wish, "a.x", "name: gw", "name: gw2")}
	}
	partial := list{"a.x ~192.0.2.1,…", "!InvalidSpec+"}
	examples{
		"one bad target":         {native, list{entries(a + "[192.0.2.300, 192.0.2.1]")}, list{"a.x 192.0.2.1,…", "!InvalidSpec+"}},
		"the good one goes":      {native, list{entries(a + "[192.0.2.300]")}, list{"a.x ?", "!InvalidSpec+"}},
		"a bad sibling":          {native, list{entries(a+"[192.0.2.1]", a+"[192.0.2.300]", "dnsName: a.x, recordType: TXT, targets: [t]")}, list{"a.x 192.0.2.1,…", "a.x ?", "a.x TXT t", "!InvalidSpec+"}},
		"a provider's target":    {native, balanced(`s/hostname: a.x, s/target.lan: "10.0.0.1, 10.0.0.300"`), list{"a.x ~192.0.2.1 @lan=10.0.0.1,…", "!InvalidAnnotation+"}},
		"a Service's status":     {native, list{"Service s {s/hostname: a.x} spec: {type: LoadBalancer}, " + badAddress}, partial},
		"an Ingress's status":    {native, list{"Ingress i {s/hostname: a.x} " + badAddress}, partial},
		"a status nobody needs":  {native, list{"Ingress i {s/hostname: a.x, s/target: public-ip} " + badAddress}, list{"a.x public-ip"}},
		"a Gateway's status":     {native, list{strings.Replace(gw, "10.0.0.1}", "192.0.2.1}, {value: 1.2.3}", 1), routeTo("HTTPRoute r", wish, "a.x", "name: gw")}, partial},
		"a node's status":        {native, list{"Service s {s/hostname: a.x} spec: {type: NodePort}", strings.Replace(node1, "203.0.113.1", "203.0.113", 1)}, list{"a.x ~?", "!InvalidSpec+"}},
		"one Gateway's target":   {native, second("s/target: 10.0.0", "protocol: HTTP"), list{"a.x 10.0.0.1,…", "!InvalidAnnotation+"}},
		"one Gateway's listener": {native, second("", "protocol: HTTP, allowedRoutes: {namespaces: {from: Al}}"), list{"a.x ~10.0.0.1,…", "!InvalidSpec+"}},
		"a pod's target": {native, list{
			"Service db {e/hostname: db.x} spec: {clusterIP: None}", `Pod p {e/target: "192.0.2.1,192.0.2.300"} `,
			"EndpointSlice db {} metadata: {labels: {kubernetes.io/service-name: db}}, endpoints: [{addresses: [10.1.0.1], targetRef: {kind: Pod, name: p}}]",
		}, list{"db.x ~192.0.2.1,…", "!InvalidSpec+"}},
	}.run(t)
}

func TestAMistakeThatHidesNamesMakesTheObjectIncomplete(t *testing.T) {
	route := routeTo("HTTPRoute r", wish, "a.x", "name: gw")
	allowing := func(namespaces string) string {
		return gatewayWith("", "protocol: HTTP, allowedRoutes: {namespaces: {"+namespaces+"}}")
	}
	const badSelector = "from: Selector, selector: {matchExpressions: [{key: a, operator: Is}]}"
	traefik := func(rule string) list {
		return list{"IngressRoute r {s/target: public-ip} spec: {routes: [{" + rule + "}]}"}
	}
	invalid, unknown := list{"!InvalidSpec+"}, list{"!UnknownAnnotation+"}
	examples{
		"a listener's selector":      {native, list{allowing(badSelector), route}, invalid},
		"that, and so refused":       {native, list{allowing(badSelector), unready(route)}, list{"!InvalidSpec+", "!RouteNotAttached+"}},
		"a missing selector":         {native, list{allowing("from: Selector"), route}, invalid},
		"a listener's host":          {native, list{gatewayWith("", "protocol: HTTP, hostname: a..x"), route}, invalid},
		"a parent's kind":            {native, list{routeTo("HTTPRoute r", wish, "a.x", "kind: Gatway, name: gw")}, invalid},
		"a workload's selector":      {native, list{strings.Replace(follower, "matchLabels: {app: web}", "matchExpressions: [{key: a, operator: Is}]", 1)}, invalid},
		"an Istio Gateway's host":    {native, list{"IstioGateway gw {} spec: {servers: [{hosts: [a..x]}]}", "VirtualService v {" + wish + "} spec: {hosts: [a.x], gateways: [gw]}"}, invalid},
		"a Traefik matcher":          {native, traefik("match: 'Hots(`a.x`) || Host(`b.x`)'"), list{"b.x public-ip", "!InvalidSpec+"}},
		"a Traefik route's field":    {native, traefik("mach: 'Host(`a.x`)'"), invalid},
		"external-dns's key":         {native, balanced("a/hostnme: a.x"), unknown},
		"that, in its place":         {edns, balanced("e/hostnames: a.x"), unknown},
		"our prefix":                 {native, balanced("signpots.dev/hostname: a.x"), unknown},
		"another install's prefix":   {native, balanced("internal-dns.kubernetes.io/hostname: a.x"), nil},
		"a key about certificates":   {native, list{gatewayWith("s/certificate-names: routes", "protocol: HTTP"), route}, list{"a.x ~10.0.0.1"}},
		"the type that asks for PTR": {native, balanced("s/hostname: a.x, e/record-type: prt"), list{"a.x ~192.0.2.1", "!InvalidAnnotation+"}},
		"an entry's missing type":    {edns, list{entries("dnsName: a.x, targets: [192.0.2.1]")}, list{"a.x ?", "!InvalidSpec+"}},
	}.run(t)
}

func TestObjectsThatDoNotDecodeKeepRecords(t *testing.T) {
	failure := errors.New("wrong shape")
	w := newWorld(t, native).apply(balanced("s/hostname: a.x")...)
	kind, o := decodeObject(t, balanced("")[0]) // The annotations are what was lost.
	w.index.Set(RefTo(kind, o), w.reader.Read(kind, o, failure))
	w.expect("incomplete")

	gw := gatewayWith("", "protocol: HTTP")
	w = newWorld(t, native).apply(gw, strings.ReplaceAll(gw, "gw", "gw2"), routeTo("HTTPRoute r", wish, "a.x", "name: gw", "name: gw2"))
	kind, o = decodeObject(t, gw)
	w.index.SetRelated(RefTo(kind, o), Unreadable(o, failure))
	w.expect("a.x ~10.0.0.1,…", "!SourceUnreadable+")
}

func TestAGatewayWithoutItsCertificateKeepsNames(t *testing.T) {
	gw := gatewayWith("", "name: web, protocol: HTTPS")
	refused := func(reason, parent string) list {
		return list{gw, strings.Replace(routeTo("HTTPRoute r", wish, "a.x", parent), `"True"`, `"False", reason: `+reason, 1)}
	}
	examples{
		"Traefik":           {native, refused("NoMatchingParent", "name: gw"), list{"!RouteNotAttached+"}},
		"Envoy Gateway":     {native, refused("NoReadyListeners", "name: gw"), list{"!RouteNotAttached+"}},
		"no such listener":  {native, refused("NoMatchingParent", "name: gw, sectionName: gone"), list{"!RouteNotAttached"}},
		"refused for cause": {native, refused("NotAllowedByListeners", "name: gw"), list{"!RouteNotAttached"}},
	}.run(t)
}

func TestAListenerSetThatIsUndecidedKeepsNames(t *testing.T) {
	const yes = `status: "True"`
	with := func(set, listenerName, listener string) list {
		return list{gatewayWith("", ""), routeTo("HTTPRoute r", wish, "a.x", "kind: ListenerSet, name: set"),
			`ListenerSet set {} spec: {parentRef: {name: gw}, listeners: [{name: l, protocol: HTTP}]},
			status: {conditions: [{type: Accepted, ` + set + `}], listeners: [{name: ` + listenerName + `, conditions: [{type: Accepted, ` + listener + `}]}]}`}
	}
	kept := list{"!WaitingForTarget+"}
	examples{
		"accepted":            {native, with(yes, "l", yes), list{"a.x ~10.0.0.1"}},
		"a renamed listener":  {native, with(yes, "old", yes), kept},
		"a pending listener":  {native, with(yes, "l", `status: "False", reason: Pending`), kept},
		"no valid listener":   {native, with(`status: "False", reason: ListenersNotValid`, "l", yes), kept},
		"a refused listener":  {native, with(yes, "l", `status: "False", reason: HostnameConflict`), list{"!RouteNotAttached"}},
		"a set, not admitted": {native, with(`status: "False", reason: NotAllowed`, "l", yes), nil},
	}.run(t)
}

func TestOnlyWatchEventsAreSeen(t *testing.T) {
	gw, route := gatewayWith("", "protocol: HTTP"), routeTo("HTTPRoute r", wish, "a.x, b.x", "name: gw")
	narrowed := gatewayWith("", "protocol: HTTP, hostname: a.x")
	w := newWorld(t, native).apply(gw)
	relist := func(objects ...string) *world {
		w.index.BeginListing(claim.HTTPRoute)
		w.apply(objects...).index.EndListing(claim.HTTPRoute)
		return w
	}
	relist(route).expectCalls("put r seen=false")
	relist(strings.Replace(route, "b.x", "c.x", 1)).expectCalls("put r seen=false")
	w.apply(route).expectCalls("put r seen=true")

	w.index.Reload(Gateway)
	w.apply(narrowed).index.Loaded(Gateway, nil)
	w.expectCalls("put r seen=false")
	w.apply(gw).expectCalls("put r seen=true")

	relist(strings.Replace(route, `"true"`, `"false"`, 1)).expectCalls("delete r seen=false")
}

func TestSmallObjectsThatExpandAreRefusedCheaply(t *testing.T) {
	many := func(n int, format string) string {
		items := make([]string, n)
		for i := range items {
			items[i] = fmt.Sprintf(format, i/250, i%250)
		}
		return strings.Join(items, ",")
	}
	names, addresses := `s/hostname: "`+many(5000, "h%d-%d.x")+`"`, `s/target: "`+many(5000, "10.0.%d.%d")+`"`
	for name, c := range map[string]struct {
		options Options
		objects list
	}{
		"names times addresses": {native, balanced(names + ", " + addresses)},
		"PTR records":           {Options{CreatePTR: true}, balanced(names + `, s/target: "` + many(150, "10.0.%d.%d") + `"`)},
		"SRV records":           {Options{NodePortSRV: true}, list{"Service s {" + names + "} spec: {type: NodePort, ports: [" + many(1000, "{nodePort: 1%d%d}") + "]}"}},
		"names times listeners": {native, list{gatewayWith("", slices.Repeat(list{"protocol: HTTP"}, 500)...), routeTo("HTTPRoute r", names, "", "name: gw")}},
		"a template":            {Options{NameTemplate: mustTemplate(`{{$v := index .Annotations "big"}}{{replace "" $v $v}}`)}, balanced(wish + ", big: " + strings.Repeat("x", 100_000))},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		o := newWorld(t, c.options).apply(c.objects...).only()
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; o.Complete || len(o.Claims) > 0 || !strings.Contains(o.Problems[0].Message, "limit") || used > 256<<20 {
			t.Errorf("%s: %d claims and %v after %d MiB", name, len(o.Claims), o.Problems, used>>20)
		}
	}
}
