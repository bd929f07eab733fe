package sources_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
)

const accepted = `{parents: [{parentRef: {name: edge}, controllerName: example.com/test,
  conditions: [{type: Accepted, status: "True", reason: Accepted, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}]}]}`

func everyKind(t lab.T) string {
	const workload = "{selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: none}]}}}"
	return strings.NewReplacer("ACCEPTED", accepted, "WORKLOAD", workload).Replace(lab.ReadFile(t, "testdata/kinds.yaml"))
}

const spf = `example.com. 300 TXT "v=spf1 -all"`

var everyRecord = strings.Split(`balanced.example.com. 60 A 192.0.2.1
balanced.example.com. 60 AAAA 2001:db8::1
inside.example.com. 60 A 10.96.0.77
node-port.example.com. 60 A 203.0.113.1
external.example.com. 60 CNAME db.example.net.
headless.example.com. 60 A 10.1.0.1
web-0.headless.example.com. 60 A 10.1.0.1
node.example.com. 60 A 203.0.113.1
pod.example.com. 60 A 10.1.0.1
rule.example.com. 60 A 192.0.2.2
tls.example.com. 60 A 192.0.2.2
http.example.com. 120 A 192.0.2.3
grpc.example.com. 120 A 192.0.2.33
passthrough.example.com. 120 A 192.0.2.3
tcp.example.com. 120 A 192.0.2.3
udp.example.com. 120 A 192.0.2.3
traefik.example.com. 60 A 192.0.2.4
sni.example.com. 60 A 192.0.2.4
istio.example.com. 60 A 192.0.2.1
istio.example.com. 60 AAAA 2001:db8::1
virtual.example.com. 60 A 192.0.2.1
virtual.example.com. 60 AAAA 2001:db8::1
deployment.example.com. 60 A 203.0.113.1
daemonset.example.com. 60 A 203.0.113.1
statefulset.example.com. 60 A 203.0.113.1
podset.example.com. 60 A 203.0.113.1
mykind.example.com. 60 A 203.0.113.1
records.example.com. 30 A 192.0.2.5
records.example.com. 60 AAAA 2001:db8::5
records.example.com. 60 HTTPS 1 . alpn="h2"
alias.example.com. 60 CNAME records.example.com.
example.com. 300 TXT "verification=1"
example.com. 60 MX 10 mail.example.net.
example.com. 60 CAA 0 issue "letsencrypt.org"
_sip._tcp.example.com. 60 SRV 0 5 5060 records.example.com.
sub.example.com. 60 NS ns.example.net.
5.reverse.example.com. 60 PTR records.example.com.
`+spf, "\n")

// awaitZone waits until the zone holds just these records, and marks.
func awaitZone(t lab.T, bind *lab.NameServer, want ...string) {
	t.Helper()
	lab.Eventually(t, func() error {
		got := slices.DeleteFunc(bind.Records(t, zone), func(line string) bool { return strings.Contains(line, "_signpost") })
		if diff := cmp.Diff(slices.Sorted(slices.Values(want)), got); diff != "" {
			return fmt.Errorf("the zone (-want +got):\n%s", diff)
		}
		return nil
	})
}

func TestEveryKindGoesFromKubectlToBINDAndAway(t *testing.T) {
	t.Parallel()
	s := newSite(t, full(t))
	s.bind.Add(t, spf)
	s.start("--sources=all", "--allow=*=*")
	file := lab.WriteFile(t, t.TempDir(), "kinds.yaml", everyKind(t))
	s.Kubectl(t, "apply", "-n", s.namespace, "-f", file)
	s.apply(everyKind(t)) // the status
	awaitZone(t, s.bind, everyRecord...)
	s.await("http", "192.0.2.3")
	s.Kubectl(t, "wait", "-n", s.namespace, "dnsendpoint/records", "--for=condition=Ready", "--timeout="+lab.Patience.String())

	// A restart writes nothing. What it does to a new Service shows that it has caught up.
	s.operator.Stop(t)
	serial, writes := s.bind.Serial(t, zone), len(s.Writes(t, s.user.Name))
	s.operator.Restart(t)
	s.operator.Await(t, func() error {
		if status := s.operator.Get(t, "/api/v1/status"); !strings.Contains(status, `"synced":true`) {
			return fmt.Errorf("the first sync is not done: %s", status)
		}
		return nil
	})
	s.apply(fixed("probe", "192.0.2.9"))
	s.await("probe", "192.0.2.9")
	s.event("probe", "Published", "192.0.2.9") // a write that the stop cut short would be logged without its name
	s.operator.Stop(t)
	if got := s.bind.Serial(t, zone) - serial; got != 1 {
		t.Errorf("the restart and one new name changed the zone %d times", got)
	}
	for _, w := range s.Writes(t, s.user.Name)[writes:] {
		if w.Resource != "events" || !strings.HasPrefix(w.Name, "probe") {
			t.Errorf("the restart wrote: %v %s", w, w.Name)
		}
	}

	s.operator.Restart(t)
	s.operator.AwaitReady(t)
	s.Kubectl(t, "delete", "--wait=false", "-n", s.namespace, "-f", file)
	awaitZone(t, s.bind, spf, "probe.example.com. 60 A 192.0.2.9")
}

func TestBothExternalDNSPrefixesWorkTogether(t *testing.T) {
	t.Parallel()
	const alpha, stable = "external-dns.alpha.kubernetes.io/", "external-dns.kubernetes.io/"
	s := newSite(t, full(t)).start()
	s.apply(
		service("a", alpha+"hostname: a.example.com, "+alpha+"target: 192.0.2.1"),
		service("b", stable+"hostname: b.example.com, "+stable+"target: 192.0.2.2"),
		`{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: edge, annotations: {`+alpha+`target: edge.example.net}},
		  spec: {gatewayClassName: any, listeners: [{name: http, protocol: HTTP, port: 80}]}, status: {addresses: [{value: 10.0.0.1}]}}`,
		`{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: web},
		  spec: {parentRefs: [{name: edge}], hostnames: [web.example.com]}, status: `+accepted+`}`)
	before := []string{"a.example.com. 60 A 192.0.2.1", "b.example.com. 60 A 192.0.2.2", "web.example.com. 60 CNAME edge.example.net."}
	awaitZone(t, s.bind, before...)

	s.apply(service("a", alpha+"hostname: a.example.com, "+alpha+"target: 192.0.2.1, "+stable+"hostname: c.example.com"))
	s.event("a", "AnnotationConflict", stable+"hostname")
	awaitZone(t, s.bind, append(before, "c.example.com. 60 A 192.0.2.1")...)
}

func TestAMistakeInAnAnnotationIsToldAndLosesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, full(t)).start()
	good := service("web", "signpost.dev/hostname: web.example.com, signpost.dev/target: 192.0.2.1, signpost.dev/ttl: 5m")
	s.apply(good, fixed("key", "192.0.2.2"), fixed("target", "192.0.2.3"))
	want := []string{"web.example.com. 300 A 192.0.2.1", "key.example.com. 60 A 192.0.2.2", "target.example.com. 60 A 192.0.2.3"}
	awaitZone(t, s.bind, want...)

	s.apply(strings.Replace(good, "5m", "5 minuets", 1), strings.Replace(fixed("key", "192.0.2.2"), "hostname", "hostnmae", 1), fixed("target", "192.0.2.300"))
	s.event("web", "InvalidAnnotation", "is not a TTL")
	s.event("key", "UnknownAnnotation", "the nearest is signpost.dev/hostname")
	s.event("target", "InvalidAnnotation", "192.0.2.300")
	s.operator.Restart(t)
	s.apply(fixed("probe", "192.0.2.9"))
	awaitZone(t, s.bind, append(want, "probe.example.com. 60 A 192.0.2.9")...)
}

func TestTemplatesAndFilters(t *testing.T) {
	t.Parallel()
	s := newSite(t, full(t))
	ingress := func(name, class, tier, team string) string {
		return fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s, labels: {tier: %s}, annotations: {team: %s}},
		  spec: {ingressClassName: %s, defaultBackend: {service: {name: s, port: {number: 80}}}}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}`, name, tier, team, class)
	}
	s.apply(ingress("in", "public", "web", "a"), ingress("class", "private", "web", "a"), ingress("label", "public", "db", "a"), ingress("note", "public", "web", "b"))
	s.start("--publish=all", "--fqdn-template={{.Name}}.{{.Labels.tier}}."+zone, "--sources=ingresses", "--ingress-class=public", "--label-filter=tier in (web, api)", "--annotation-filter=team=a")
	awaitZone(t, s.bind, "in.web.example.com. 60 A 192.0.2.1")
	s.apply(ingress("in", "public", "db", "a"), ingress("label", "public", "api", "a"))
	awaitZone(t, s.bind, "label.api.example.com. 60 A 192.0.2.1")
}

func TestDNSEndpointIsReadyOnlyWhileTheProviderHoldsIt(t *testing.T) {
	t.Parallel()
	const ready = `{.status.conditions[?(@.type=="Ready")]`
	s := newSite(t, full(t))
	s.bind.Add(t, "taken.example.com 300 A 198.51.100.1")
	s.start()
	s.apply(endpoint("e", "{dnsName: taken.example.com, recordType: A, targets: [192.0.2.1]}"))
	s.awaitField("dnsendpoint/e", ready+".reason}", "Conflict")
	s.event("e", "Conflict", "taken.example.com")

	s.apply(endpoint("e", "{dnsName: free.example.com, recordType: TXT, targets: [text]}"))
	s.awaitField("dnsendpoint/e", ready+".status}", "True")
	lab.Must(t, lab.Resolves(s.bind.Addr, "free."+zone, dns.TypeTXT, `"text"`))
	s.awaitField("dnsendpoint/e", "{.status.observedGeneration}", "2")

	s.apply(endpoint("e", "{dnsName: free.example.com, recordType: MX, targets: [mail.example.com]}"))
	s.awaitField("dnsendpoint/e", ready+".reason}", "InvalidSpec")
	s.apply(endpoint("e", ""))
	s.awaitField("dnsendpoint/e", ready+".status}", "True")
	lab.AwaitDNS(t, s.bind.Addr, "free."+zone, dns.TypeTXT)
}
