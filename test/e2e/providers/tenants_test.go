package providers

import (
	"fmt"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
)

func endpoint(name, host, recordType, value string) string {
	return fmt.Sprintf("apiVersion: externaldns.k8s.io/v1alpha1\nkind: DNSEndpoint\nmetadata: {name: %s}\nspec: {endpoints: [{dnsName: %q, recordType: %s, targets: [%q]}]}",
		name, host, recordType, value)
}

func TestOneRuleForAllKeepsTenantsFromEachOther(t *testing.T) {
	red := newScene(t)
	blue, address := red.Namespace(t), lab.FreeAddr(t)
	red.provide("lan", fmt.Sprintf("builtin: {address: %q}, allow: [{namespaces: ['*'], names: ['*.ZONE']}]", address))
	red.apply(ingress("shop", "shop.eu.ZONE", "192.0.2.1"))
	lab.AwaitDNS(t, address, "shop.eu."+red.zone, dns.TypeA, "192.0.2.1")
	for _, c := range [][4]string{
		{"ns", "eu.ZONE", "NS", "ns.blue.test"}, {"cname", "_acme-challenge.shop.eu.ZONE", "CNAME", "acme.blue.test"},
		{"txt", "shop.eu.ZONE", "TXT", "blue"}, {"mx", "shop.eu.ZONE", "MX", "10 mail.blue.test"},
	} {
		red.ApplyIn(t, blue, red.expand(endpoint(c[0], c[1], c[2], c[3])))
		red.AwaitEvent(t, blue, c[0], "Conflict", "holds")
		lab.Must(t, lab.Resolves(address, red.expand(c[1]), dns.StringToType[c[2]]))
	}
	lab.Must(t, lab.Resolves(address, "shop.eu."+red.zone, dns.TypeA, "192.0.2.1"))
}

func TestANamespacesLabelCountsAtOnceAndAMalformedRuleStopsOnlyItself(t *testing.T) {
	s := newScene(t)
	address := lab.FreeAddr(t)
	name := s.provide("lan", fmt.Sprintf(`builtin: {address: %q}, allow: [{namespaces: ['*'], names: ['a.*.example..com', '*']},
  {namespaceSelector: {matchLabels: {team: "yes"}}, names: ['*.{namespace}.ZONE'], types: [A]}]`, address))
	if ready := s.await(name, "InvalidProvider"); !strings.Contains(ready.Message, "allow[0] allows nothing") {
		t.Errorf("the message is %q", ready.Message)
	}
	s.apply(ingress("own", "www.$NS.ZONE", "192.0.2.1"), ingress("other", "www.other.ZONE", "192.0.2.1"))
	s.AwaitEvent(t, s.ns, "own", "NotAllowed")

	s.Kubectl(t, "label", "namespace", s.ns, "team=yes")
	lab.AwaitDNS(t, address, s.expand("www.$NS.ZONE"), dns.TypeA, "192.0.2.1")
	s.apply(endpoint("text", "www.$NS.ZONE", "TXT", "hello"))
	s.AwaitEvent(t, s.ns, "text", "NotAllowed", "TXT records")
	lab.Must(t, lab.Resolves(address, "www.other."+s.zone, dns.TypeA))
}

func TestTheLANSelectsByClassPointsAtAServiceAndFallsBack(t *testing.T) {
	s := newScene(t)
	address, outside := lab.FreeAddr(t), lab.BIND(t, s.zone)
	outside.Add(t, s.expand("blog.ZONE. 60 A 203.0.113.9"))
	s.provide("lan", fmt.Sprintf("builtin: {address: %q, fallback: [%q]}, defaultTarget: 'service:$NS/proxy', select: [{ingressClasses: [internal]}]", address, outside.Addr))
	s.apply(ingress("other", "other.ZONE", "192.0.2.1"), ingress("app", "app.ZONE", "192.0.2.1", "kubernetes.io/ingress.class: internal"))
	s.AwaitEvent(t, s.ns, "app", "WaitingForTarget", "does not exist")
	for _, ip := range []string{"10.0.0.1", "10.0.0.2"} {
		s.apply("{apiVersion: v1, kind: Service, metadata: {name: proxy}, spec: {type: LoadBalancer, ports: [{port: 80}]}, status: {loadBalancer: {ingress: [{ip: " + ip + "}]}}}")
		lab.AwaitDNS(t, address, "app."+s.zone, dns.TypeA, ip)
	}
	lab.Must(t, lab.Resolves(address, "blog."+s.zone, dns.TypeA, "203.0.113.9"))
	lab.Must(t, lab.Resolves(address, "other."+s.zone, dns.TypeA))
}
