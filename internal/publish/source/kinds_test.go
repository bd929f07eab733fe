package source

import (
	"slices"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/claim"
)

func readyPod(name, node, hostIP string) string {
	return "Pod " + name + " {} metadata: {labels: {app: web}}, spec: {nodeName: " + node + ", hostname: " + name[strings.Index(name, "/")+1:] +
		"}, status: {phase: Running, hostIP: " + hostIP + `, conditions: [{type: Ready, status: "True"}]}`
}

func unready(pod string) string { return strings.Replace(pod, `"True"`, `"False"`, 1) }

func terminating(pod string) string {
	return strings.Replace(pod, "metadata: {", `metadata: {deletionTimestamp: "2026-01-01T00:00:00Z", `, 1)
}

const (
	node1 = `Node n1 {} status: {addresses: [{type: InternalIP, address: 10.0.0.1}, {type: InternalIP, address: "fd00::1"}, {type: ExternalIP, address: 203.0.113.1}]}`
	node2 = `Node n2 {} status: {addresses: [{type: InternalIP, address: 10.0.0.2}], conditions: [{type: Ready, status: "True"}]}`
)

func TestService(t *testing.T) {
	one := func(annotations, fields string, others ...string) list {
		return append(list{"Service web {" + annotations + "} " + fields}, others...)
	}
	const name, clusterIP = "e/hostname: a.x", `spec: {clusterIP: 10.96.0.1, clusterIPs: [10.96.0.1, "fd00:96::1"]}`
	const nodePort, local = "spec: {type: NodePort, ports: [{nodePort: 30080}]}", "spec: {type: NodePort, externalTrafficPolicy: Local, selector: {app: web}}"
	examples{
		"no address yet": {native, one(name, "spec: {type: LoadBalancer}"), list{"a.x ~?"}},
		"both families, no host": {native, one(name, `spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{ip: "2001:db8::1", hostname: lb.y}, {ip: 192.0.2.1}]}}`),
			list{"a.x ~192.0.2.1,2001:db8::1"}},
		"a balancer's host":       {native, one(name, "spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{hostname: LB.y}]}}"), list{"a.x ~lb.y"}},
		"external IPs come first": {native, one(name, "spec: {type: LoadBalancer, externalIPs: [192.0.2.7]}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}"), list{"a.x ~192.0.2.7"}},
		"an external name":        {native, one(name, "spec: {type: ExternalName, externalName: db.y.}"), list{"a.x ~db.y"}},

		"a cluster IP stays inside":         {native, one(name, clusterIP), list{"a.x ~?"}},
		"external-dns passes over it":       {edns, one(name, clusterIP), nil},
		"external-dns takes one on request": {likeExternalDNS(Options{PublishInternal: true}), one(name, clusterIP), list{"a.x ~10.96.0.1"}},
		"our annotation asks for it":        {native, one("s/hostname: a.x", clusterIP), list{"a.x ~10.96.0.1,fd00:96::1"}},
		"an internal name":                  {native, one("s/hostname: a.x, s/target: public-ip, e/internal-hostname: in.x", clusterIP), list{"a.x public-ip", "in.x 10.96.0.1,fd00:96::1"}},
		"a template passes over it":         {Options{PublishAll: true, NameTemplate: mustTemplate("{{.Name}}.x")}, one("", clusterIP), nil},

		"node ports, external first": {native, one(name, nodePort, node1, node2), list{"a.x ~203.0.113.1"}},
		"node ports, else internal":  {native, one(name, nodePort, node2), list{"a.x ~10.0.0.2"}},
		"node ports, private":        {native, one(name+", e/access: private", nodePort, node1, node2), list{"a.x ~10.0.0.1,10.0.0.2,fd00::1"}},
		"node ports, internal IPv6":  {Options{ExposeInternalIPv6: true}, one(name, nodePort, node1), list{"a.x ~203.0.113.1,fd00::1"}},
		"node ports, down":           {native, one(name, nodePort, unready(node2)), list{"a.x ~?"}},
		"node ports, the edge down":  {native, one(name, nodePort, strings.Replace(unready(node2), "Internal", "External", 1), "Node n3 {} status: {addresses: [{type: InternalIP, address: 10.0.0.3}]}"), list{"a.x ~?"}},
		"external-dns ignores down":  {likeExternalDNS(Options{NodePortSRV: true}), one(name, nodePort, unready(node2)), list{"a.x ~10.0.0.2", "_web._tcp.a.x SRV 0 50 30080 a.x"}},
		"local traffic, best tier":   {native, one(name, local, node1, node2, terminating(readyPod("p1", "n1", "10.0.0.1")), readyPod("p2", "n2", "10.0.0.2")), list{"a.x ~10.0.0.2"}},
		"local traffic, last tier":   {native, one(name, local, node1, node2, unready(readyPod("p1", "n1", "10.0.0.1"))), list{"a.x ~203.0.113.1"}},
	}.run(t)
}

func TestHeadlessService(t *testing.T) {
	cluster := func(annotations, spec string) list {
		return list{
			"Service db {e/hostname: db.x, " + annotations + "} spec: {clusterIP: None, selector: {app: web}, " + spec + "}",
			`EndpointSlice db-4 {} metadata: {labels: {kubernetes.io/service-name: db}}, endpoints: [
				{addresses: [10.1.0.1], targetRef: {kind: Pod, name: p1}},
				{addresses: [10.1.0.2], targetRef: {kind: Pod, name: p2}, conditions: {ready: false}}]`,
			`EndpointSlice db-6 {} metadata: {labels: {kubernetes.io/service-name: db}}, endpoints: [{addresses: ["fd01::1"], targetRef: {kind: Pod, name: p1}}]`,
			`EndpointSlice other {} metadata: {labels: {kubernetes.io/service-name: other}}, endpoints: [{addresses: [10.1.0.9]}]`,
			readyPod("p1", "n1", "10.0.0.1"), readyPod("p2", "n2", "10.0.0.2"), node1, node2,
		}
	}
	byHand := list{cluster("", "")[0], `EndpointSlice db {} metadata: {labels: {kubernetes.io/service-name: db}}, endpoints: [{addresses: [10.1.0.5], hostname: nas}]`}
	examples{
		"ready endpoints":                    {native, cluster("", ""), list{"db.x ~10.1.0.1,fd01::1", "p1.db.x ~10.1.0.1,fd01::1"}},
		"all endpoints":                      {edns, cluster("", "publishNotReadyAddresses: true"), list{"db.x ~10.1.0.1,10.1.0.2,fd01::1", "p1.db.x ~10.1.0.1,fd01::1", "p2.db.x ~10.1.0.2"}},
		"host IPs":                           {native, cluster("e/endpoints-type: HostIP", ""), list{"db.x ~10.0.0.1", "p1.db.x ~10.0.0.1"}},
		"node addresses":                     {native, cluster("e/endpoints-type: NodeExternalIP", ""), list{"db.x ~203.0.113.1", "p1.db.x ~203.0.113.1"}},
		"a node that lost its address":       {native, cluster("e/endpoints-type: NodeExternalIP", "publishNotReadyAddresses: true"), list{"db.x ~203.0.113.1", "p1.db.x ~203.0.113.1", "p2.db.x ~?"}},
		"a target":                           {native, cluster("e/target: edge.y", ""), list{"db.x edge.y"}},
		"no endpoints keeps the pods' names": {native, cluster("", "")[:1], list{"db.x ~?", "!Pending+"}},
		"endpoints without pods":             {native, byHand, list{"db.x ~10.1.0.5", "nas.db.x ~10.1.0.5"}},
		"external-dns wants pods":            {edns, byHand, list{"db.x ~?", "!Pending+"}},
	}.run(t)
}

func TestIngress(t *testing.T) {
	in := func(annotations, spec string) list {
		return list{"Ingress web {" + annotations + "} spec: {rules: [{host: rule.x}, {}], tls: [{hosts: [tls.x, rule.x]}], " + spec + "}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}"}
	}
	rule, tls, extra := "rule.x ~192.0.2.1", "tls.x ~192.0.2.1", "extra.x ~192.0.2.1"
	public := Options{PublishAll: true, IngressClasses: list{"public"}}
	examples{
		"asks for nothing":             {native, in(`s/ttl: "5"`, ""), nil},
		"publish":                      {native, in(`s/publish: "true"`, ""), list{rule, tls}},
		"an empty list of names":       {native, in(`e/hostname: "[]"`, ""), nil},
		"a target alone":               {native, in("s/target: public-ip", ""), list{"rule.x public-ip", "tls.x public-ip"}},
		"our hostname alone":           {native, in("s/hostname: extra.x, s/target: object", ""), list{"extra.x 192.0.2.1"}},
		"external-dns's hostname":      {native, in("a/hostname: extra.x", ""), list{rule, tls, extra}},
		"dynamic DNS ignores specs":    {native, in("d/hostname: rule.x", ""), list{"rule.x public-ipv4 proxied=false"}},
		"every spec":                   {every, in("", ""), list{rule, tls}},
		"annotation only":              {edns, in("e/hostname: extra.x, e/ingress-hostname-source: Annotation-Only", ""), list{extra}},
		"defined hosts only":           {edns, in("e/hostname: extra.x, e/ingress-hostname-source: defined-hosts-only", ""), list{rule, tls}},
		"a bad source gives nothing":   {edns, in("e/ingress-hostname-source: both", ""), list{"!InvalidAnnotation+"}},
		"without TLS hosts":            {Options{PublishAll: true, IgnoreIngressTLS: true}, in("", ""), list{rule}},
		"the class by annotation":      {public, in("kubernetes.io/ingress.class: public", ""), list{rule, tls}},
		"the spec's class comes first": {public, in("kubernetes.io/ingress.class: public", "ingressClassName: private"), nil},
		"no class":                     {public, in("", ""), nil},
	}.run(t)
}

func TestDNSEndpoint(t *testing.T) {
	of := func(annotations string, entries ...string) list {
		return list{"DNSEndpoint e {" + annotations + "} spec: {endpoints: [{" + strings.Join(entries, "}, {") + "}]}"}
	}
	const a = "dnsName: A.x., recordType: A, targets: [192.0.2.1]"
	examples{
		"every type": {native, of("", a+", recordTTL: 120",
			`dnsName: a.x, recordType: aaaa, targets: ["2001:db8::0001"]`, "dnsName: c.x, recordType: CNAME, targets: [a.x.]",
			`dnsName: a.x, recordType: TXT, targets: ["v=spf1 -all", "\"quoted, too\""]`, "dnsName: a.x, recordType: MX, targets: [10 Mail.x.]",
			"dnsName: _s._tcp.x, recordType: SRV, targets: [0 5 443 a.x]", `dnsName: a.x, recordType: CAA, targets: [0 issue "ca.y"]`,
			"dnsName: sub.x, recordType: NS, targets: [ns.y.]", "dnsName: 1.2.0.192.in-addr.arpa, recordType: PTR, targets: [a.x]",
			"dnsName: a.x, recordType: HTTPS, targets: [1 . alpn=h2]"),
			list{"a.x 192.0.2.1 ttl=120", "a.x 2001:db8::1", "c.x a.x", "a.x TXT quoted, too,TXT v=spf1 -all", "a.x MX 10 mail.x", "_s._tcp.x SRV 0 5 443 a.x",
				`a.x CAA 0 issue "ca.y"`, "sub.x NS ns.y", "1.2.0.192.in-addr.arpa PTR a.x", `a.x HTTPS 1 . alpn="h2"`}},
		"a bad entry skips itself": {native, of("", "dnsName: b.x, recordType: A, targets: [edge.y]", "dnsName: n.x, recordType: WKS", a), list{"a.x 192.0.2.1", "b.x ?", "n.x ?", "!InvalidSpec+", "!InvalidSpec+"}},
		"two CNAME targets":        {native, of("", "dnsName: c.x, recordType: CNAME, targets: [b.y, a.y]"), list{"c.x a.y,…", "!InvalidSpec+"}},
		"no type":                  {native, of("", "dnsName: a.x, targets: [192.0.2.1]"), list{"a.x 192.0.2.1"}},
		"no targets":               {native, of("", "dnsName: a.x, recordType: A"), list{"a.x ?"}},
		"no text yet":              {native, of("", "dnsName: a.x, recordType: TXT"), list{"a.x ?", "!Pending+"}},
		"default targets":          {Options{DefaultTargets: parseData("192.0.2.9")}, of("", a, "dnsName: b.x"), list{"a.x 192.0.2.1", "b.x 192.0.2.9"}},
		"proxied on the metadata": {native, of(`a/cloudflare-proxied: "true"`, a,
			`dnsName: b.x, recordType: A, targets: [192.0.2.1], providerSpecific: [{name: external-dns.kubernetes.io/cloudflare-proxied, value: "false"}]`),
			list{"a.x 192.0.2.1 proxied=true", "b.x 192.0.2.1 proxied=false"}},
		"external-dns reads no metadata": {edns, of(`e/cloudflare-proxied: "true", e/controller: none`, a), list{"a.x 192.0.2.1"}},
		"the public address":             {native, of("s/target: public-ip", "dnsName: a.x, recordType: A", "dnsName: a.x, recordType: TXT, targets: [t]"), list{"a.x public-ipv4", "a.x TXT t"}},
		"an alias with routing": {native, of("", `dnsName: a.x, recordType: A, targets: [lb.y], setIdentifier: blue,
			providerSpecific: [{name: alias, value: "true"}, {name: aws/weight, value: "3"}, {name: plain, value: v}, {name: scw/priority, value: "1"}]`),
			list{"a.x lb.y id=blue weighted=3 alias=true properties=map[plain:v]"}},
	}.run(t)
}

func TestTargetPods(t *testing.T) {
	const wish, selector = "{s/hostname: a.x, s/target: pods} ", "spec: {selector: {matchLabels: {app: web}}}"
	p1, p2 := readyPod("p1", "n1", "10.0.0.1"), readyPod("p2", "n2", "10.0.0.2")
	with := func(object string, pods ...string) list { return append(list{object, node1, node2}, pods...) }
	deployment, want := "Deployment web "+wish+selector, list{"a.x 10.0.0.2,203.0.113.1"}
	examples{
		"a Service":     {native, with("Service web "+wish+"spec: {selector: {app: web}}", p1, p2), want},
		"a Deployment":  {native, with(deployment, p1, p2), want},
		"a DaemonSet":   {native, with("DaemonSet web "+wish+selector, p1, p2), want},
		"a StatefulSet": {native, with("StatefulSet web "+wish+"spec: {selector: {matchExpressions: [{key: app, operator: In, values: [web, db]}]}}", p1, p2), want},
		"a PodSet":      {native, with("PodSet web "+wish, strings.Replace(p2, "app:", "podset:", 1), p1), list{"a.x 10.0.0.2"}},
		"a MyKind": {native, with("MyKind m "+wish+"spec: {deploymentName: web}", strings.Replace(p2, "app:", "example-controller.jetstack.io/deployment-name:", 1), p1),
			list{"a.x 10.0.0.2"}},
		"only ready pods":              {native, with(deployment, unready(p1), p2), list{"a.x 10.0.0.2"}},
		"no terminating pods":          {native, with(deployment, terminating(p1), p2), list{"a.x 10.0.0.2"}},
		"only this namespace":          {native, with(deployment, readyPod("other/p1", "n1", "10.0.0.1")), list{"a.x ?"}},
		"no node that is down":         {native, list{deployment, node1, unready(node2), p1, p2}, list{"a.x 203.0.113.1"}},
		"a node that is not known":     {native, list{deployment, p1}, list{"a.x 10.0.0.1"}},
		"a node that was deleted":      {native, list{deployment, node1, p1, p2}, list{"a.x 203.0.113.1"}},
		"no selector":                  {native, with("Service web "+wish, p1), list{"a.x ?", "!InvalidAnnotation+"}},
		"a workload needs a target":    {native, with("Deployment web {s/hostname: a.x} "+selector, p1), list{"a.x ~?"}},
		"a chart's common annotations": {every, with("Deployment web {e/hostname: a.x, e/target: 192.0.2.1} "+selector, p1), nil},
	}.run(t)
}

func TestNodesAndPods(t *testing.T) {
	of := func(kind claim.Kind, o Options) Options {
		o.Kinds = []claim.Kind{kind}
		return o
	}
	pod := func(annotations, node string) string {
		return "Pod p {" + annotations + "} spec: {nodeName: " + node + `}, status: {hostIP: 10.0.0.2, podIP: 10.1.0.1, podIPs: [{ip: 10.1.0.1}, {ip: "fd01::1"}]}`
	}
	template := mustTemplate("{{.Name}}.x")
	examples{
		"off by default":                           {every, list{node1, pod("s/hostname: a.x", "n1")}, nil},
		"a node's own name":                        {of(claim.Node, edns), list{node1, strings.Replace(node2, "{}", "{e/hostname: a.x}", 1)}, list{"n1 ~203.0.113.1", "n2 ~10.0.0.2"}},
		"nodes by template":                        {of(claim.Node, Options{PublishAll: true, NameTemplate: template}), list{node1, node2 + ", spec: {unschedulable: true}"}, list{"n1.x ~203.0.113.1"}},
		"a node that asks":                         {of(claim.Node, native), list{node1, strings.Replace(node2, "{}", "{s/hostname: a.x}", 1)}, list{"a.x ~10.0.0.2"}},
		"a pod's node":                             {of(claim.Pod, native), list{node2, pod("s/hostname: a.x, s/internal-hostname: in.x", "n2")}, list{"a.x ~10.0.0.2", "in.x 10.1.0.1,fd01::1"}},
		"as external-dns":                          {of(claim.Pod, edns), list{node1, pod("e/hostname: a.x, e/internal-hostname: in.x", "n1")}, list{"a.x ~203.0.113.1,fd00::1", "in.x 10.1.0.1"}},
		"pods in a domain":                         {of(claim.Pod, likeExternalDNS(Options{PodDomain: "pods.x"})), list{pod("", "n1")}, list{"p.pods.x 10.1.0.1"}},
		"pods by template":                         {of(claim.Pod, likeExternalDNS(Options{NameTemplate: template})), list{pod("", "n1")}, list{"p.x ~10.1.0.1,fd01::1"}},
		"a template while the node has no address": {of(claim.Pod, likeExternalDNS(Options{NameTemplate: template})), list{node2, pod("e/hostname: a.x", "n2")}, list{"a.x ~?", "p.x ~10.1.0.1,fd01::1"}},
		"host networks only":                       {of(claim.Pod, Options{IgnoreNonHostNetworkPods: true}), list{pod("s/hostname: a.x", "n1")}, nil},
	}.run(t)
}

func TestTraefik(t *testing.T) {
	route := func(kind, annotations, rule string) list {
		return list{kind + " r {" + annotations + "} spec: {routes: [{match: '" + rule + "'}]}"}
	}
	const target, mixed = "e/target: 192.0.2.1", "Host(`a.x`) && !Host(`not.x`) || Host(\"b.x\")"
	examples{
		"hosts":            {native, route("IngressRoute", target, mixed), list{"a.x 192.0.2.1", "b.x 192.0.2.1"}},
		"as external-dns":  {edns, route("IngressRoute", target, mixed), list{"a.x 192.0.2.1", "not.x 192.0.2.1"}},
		"TCP":              {native, route("IngressRouteTCP", target, "HostSNI(`*`) || HostSNI(`a.x`)"), list{"a.x 192.0.2.1"}},
		"UDP":              {native, route("IngressRouteUDP", target+", e/hostname: a.x", ""), list{"a.x 192.0.2.1"}},
		"no target":        {native, route("IngressRoute", `s/publish: "true"`, "Host(`a.x`)"), list{"a.x ~?"}},
		"none, no claim":   {edns, route("IngressRoute", "", "Host(`a.x`)"), nil},
		"a rule cut short": {native, route("IngressRoute", target, "Host(`a.x`) || Host(`b."), list{"a.x 192.0.2.1", "!InvalidSpec+"}},
	}.run(t)
}

var ruleExamples = map[string]list{
	"Host(`a.x`,`b.x` , `c.x`)":                          {"a.x", "b.x", "c.x"},
	"(host (`a.x`)\n|| HostHeader(`b.x`)) && Path(`/c`)": {"a.x", "b.x"},
	"HostRegexp(`^.+\\.x$`) && Header(`Host(`, `)`)":     nil,
	`Query("a", "\"Host(") && Host("a.x")`:               {"a.x"},
	"!(Path(`/`) || Host(`n.x`)) && !(!Host(`a.x`))":     {"a.x"},
	"!Path(`/`) && Host(`a.x`)":                          {"a.x"},
}

func TestRuleHosts(t *testing.T) {
	for rule, want := range ruleExamples {
		hosts, err := ruleHosts(rule)
		var got list
		for _, h := range hosts {
			if !h.negated {
				got = append(got, h.name)
			}
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gives %q, %v; want %q", rule, got, err, want)
		}
	}
	for _, rule := range (list{"Host(a.x)", "Host('a.x')", "Host(`a.x`", "Host(`a.x`))"}) {
		if _, err := ruleHosts(rule); err == nil {
			t.Errorf("%s parses", rule)
		}
	}
}

func FuzzRuleHosts(f *testing.F) {
	for rule := range ruleExamples {
		f.Add(rule)
	}
	f.Fuzz(func(t *testing.T, rule string) {
		hosts, err := ruleHosts(rule)
		if err != nil {
			return
		}
		opposite, err := ruleHosts("!(" + rule + ")")
		if err != nil || !slices.EqualFunc(hosts, opposite, func(a, b ruleHost) bool { return a.name == b.name && a.negated != b.negated }) {
			t.Errorf("the rule gives %v, and its negation %v, %v", hosts, opposite, err)
		}
	})
}

func TestCordonedNodesAndNodePorts(t *testing.T) {
	const service, cordon = "Service web {e/hostname: a.x} spec: {type: NodePort}", ", spec: {unschedulable: true}"
	examples{
		"no private address steps in": {native, list{service, node1 + cordon, node2}, list{"a.x ~?"}},
		"in external-dns one does":    {edns, list{service, node1 + cordon, node2}, list{"a.x ~10.0.0.2"}},
		"a private cluster":           {native, list{service, strings.Replace(node1, "External", "Internal", 1) + cordon, node2}, list{"a.x ~10.0.0.2"}},
	}.run(t)
}

func TestThePublicAddressOfAnEndpoint(t *testing.T) {
	of := func(annotations, entry string) list {
		return list{"DNSEndpoint e {" + annotations + "} spec: {endpoints: [{dnsName: a.x, " + entry + "}]}"}
	}
	examples{
		"an A entry":      {native, of("s/target: public-ip", "recordType: A"), list{"a.x public-ipv4"}},
		"an AAAA entry":   {native, of("s/target: public-ip", "recordType: AAAA"), list{"a.x public-ipv6"}},
		"at one provider": {native, of("s/target.wan: public-ip", "recordType: A, targets: [10.0.0.1]"), list{"a.x 10.0.0.1 @wan=public-ipv4"}},
		"no type":         {native, of("s/target: public-ip", ""), list{"a.x public-ip"}},
		"text":            {native, of("s/target: public-ip", "recordType: TXT, targets: [hello]"), list{"a.x TXT hello"}},
	}.run(t)
}

func TestNodePortsAnswerOnlyAtSomeAddresses(t *testing.T) {
	with := func(families string) list {
		return list{"Service web {e/hostname: a.x} spec: {type: NodePort, ipFamilies: [" + families + "]}",
			`Node n {} status: {addresses: [{type: InternalIP, address: 10.0.0.1}, {type: InternalIP, address: "fd00::1"},
			{type: InternalIP, address: "fe80::1234"}, {type: ExternalIP, address: 169.254.0.1}]}`}
	}
	examples{
		"IPv4":                         {native, with("IPv4"), list{"a.x ~10.0.0.1"}},
		"IPv6":                         {native, with("IPv6"), list{"a.x ~fd00::1"}},
		"both, and never link-local":   {native, with("IPv6, IPv4"), list{"a.x ~10.0.0.1,fd00::1"}},
		"external-dns reads no family": {edns, with("IPv4"), list{"a.x ~10.0.0.1,fd00::1"}},
	}.run(t)
}
