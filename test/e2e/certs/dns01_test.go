package certs

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/test/lab"
)

func TestApexAndWildcardStandTogetherBesideAForeignValue(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const foreign = `_acme-challenge.example.com. 300 TXT "someone else's"`
	w.dns.Add(t, foreign)
	w.start()
	var standing atomic.Int32
	w.front.set(func(_ http.ResponseWriter, path string, _ func()) bool {
		if strings.HasPrefix(path, pathChallenge) {
			values, _ := lab.Lookup(w.dns.Addr, "_acme-challenge.example.com", dns.TypeTXT)
			standing.Store(int32(len(values)))
		}
		return false
	})
	w.acmeIssuer("email: admin@example.com")
	w.request("site", "Example.COM.", "*.example.com")
	w.cluster.Kubectl(t, "wait", "-n", w.namespace, "--for=condition=Ready", "--timeout="+lab.Patience.String(), "certificate/site")

	w.verify("site", "example.com", "any.example.com")
	w.wantOrders(1)
	if standing.Load() != 3 {
		t.Errorf("%d values stood when the CA was asked, want both of ours and the foreign one", standing.Load())
	}
	w.awaitClean(foreign)
	secret := w.secret("site")
	if _, has := secret.Data["ca.crt"]; has || secret.Type != "kubernetes.io/tls" || secret.Annotations["cert-manager.io/issuer-kind"] != "ClusterIssuer" || len(secret.OwnerReferences) > 0 {
		t.Errorf("the Secret is not as cert-manager leaves it: %v", secret.ObjectMeta)
	}
	contains(t, string(w.secret(w.namespace + "-account").Data["tls.key"]), "BEGIN RSA PRIVATE KEY")
	w.awaitMetric(w.pair("site").Leaf.NotAfter.Unix(), "certmanager_certificate_expiration_timestamp_seconds", `name="site"`)
	w.awaitMetric(1, "certmanager_certificate_ready_status", `name="site"`, `condition="True"`)
	w.cluster.AwaitEvent(t, w.namespace, "site", "Issued")
	if skipped := slices.ContainsFunc(w.cluster.Events(t, w.namespace, "site"), isReason("ChallengeUnconfirmed")); skipped {
		t.Error("the check at the authoritative server did not pass")
	}
}

func TestTwoDomainsShareOneDelegatedChallengeName(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	delegations := []string{"_acme-challenge.a.example.com. 300 CNAME shared.example.net.", "_acme-challenge.b.example.com. 300 CNAME shared.example.net."}
	w.dns.Add(t, delegations...)
	w.dns.Add(t, `shared.example.net. 300 TXT "kept"`)
	// BIND does not follow a CNAME into another zone unless it recurses, and Pebble expects a resolver.
	w.useCA(serveDNS(t, lab.FreeAddr(t), func(q *dns.Msg) *dns.Msg {
		name := q.Question[0].Name
		if strings.HasPrefix(name, "_acme-challenge.") {
			q.Question[0].Name = "shared.example.net."
		}
		reply := relay(q, w.dns.Addr)
		q.Question[0].Name = name
		return reply
	}))
	w.start().acmeIssuer()
	w.request("both", "a.example.com", "b.example.com")
	w.issued("both", 1)
	w.awaitClean(delegations...)
	lab.AwaitDNS(t, w.dns.Addr, "shared.example.net", dns.TypeTXT, `"kept"`)
}

func relay(question *dns.Msg, server string) *dns.Msg {
	reply, err := dns.Exchange(question, server)
	if err != nil {
		return new(dns.Msg).SetRcode(question, dns.RcodeServerFailure)
	}
	return reply
}

func serveDNS(t *testing.T, address string, answer func(*dns.Msg) *dns.Msg) string {
	handler := dns.HandlerFunc(func(w dns.ResponseWriter, q *dns.Msg) {
		reply := answer(q)
		reply.Question = q.Question
		_ = w.WriteMsg(reply)
	})
	udp, err := net.ListenPacket("udp", address)
	lab.Must(t, err)
	tcp, err := net.Listen("tcp", address)
	lab.Must(t, err)
	t.Cleanup(func() { _, _ = udp.Close(), tcp.Close() })
	go func() { _ = dns.ActivateAndServe(nil, udp, handler) }()
	go func() { _ = dns.ActivateAndServe(tcp, nil, handler) }()
	return address
}

func TestSplitDNSDoesNotHideThePublicServers(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// The cluster's resolver has a private example.com, which never has the challenge.
	resolver, parent := lab.BIND(t, "com", zone), lab.BIND(t, "com")
	resolver.Add(t, "ns.com. 300 A 127.0.1.1", "public.com. 300 A 127.0.1.2")
	resolver.Remove(t, "ns.com. 300 A 127.0.0.1")
	parent.Add(t, "public.com. 300 A 127.0.1.2", "example.com. 300 NS public.com.")
	serveDNS(t, "127.0.1.1:53", func(q *dns.Msg) *dns.Msg { return relay(q, parent.Addr) })
	var lagging, down atomic.Bool
	serveDNS(t, "127.0.1.2:53", func(q *dns.Msg) *dns.Msg {
		reply := relay(q, w.dns.Addr)
		if down.Load() {
			return reply.SetRcode(q, dns.RcodeRefused)
		} else if lagging.Load() {
			reply.Answer = nil
		}
		return reply
	})
	w.env = w.dns.Env()
	flags := append(w.dns.Flags(), "--dns01-recursive-nameservers="+resolver.Addr)
	w.operator = w.run(append(flags, "--challenge-check-timeout=10m")...)
	w.acmeIssuer()

	lagging.Store(true)
	w.request("seen", "seen.example.com")
	w.step("seen", "the TXT record at _acme-challenge.seen.example.com")
	if asked := w.front.succeeded(pathChallenge); len(asked) > 0 {
		t.Error("the CA was asked before the public server had the record")
	}
	lagging.Store(false)
	w.issued("seen", 1)

	down.Store(true)
	w.operator.Stop(t)
	w.operator = w.run(append(flags, "--challenge-check-timeout=1s")...)
	w.request("unseen", "unseen.example.com")
	w.issued("unseen", 1)
	contains(t, w.cluster.AwaitEvent(t, w.namespace, "unseen", "ChallengeUnconfirmed").Message, "cannot be reached", "127.0.1.2:53")
}

func TestANameUnderOurWildcardResolvesThroughItsChallenge(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.dns.Add(t, "*.example.net. 300 A 192.0.2.9") // before signpost reads the zone
	w.start()
	w.apply(`{apiVersion: v1, kind: Service, metadata: {name: wild, annotations: {signpost.dev/hostname: "*.example.com", signpost.dev/target: 192.0.2.7}}, spec: {ports: [{port: 80}]}}`)
	lab.AwaitDNS(t, w.dns.Addr, "app.example.com", dns.TypeA, "192.0.2.7")
	before := w.dns.Records(t, zone)
	var gap atomic.Pointer[error]
	w.front.set(func(http.ResponseWriter, string, func()) bool {
		if err := lab.Resolves(w.dns.Addr, "app.example.com", dns.TypeA, "192.0.2.7"); err != nil {
			gap.Store(&err)
		}
		return false
	})
	w.acmeIssuer()
	w.request("ours", "app.example.com")
	w.request("theirs", "app.example.net")
	w.issued("ours", 1)
	w.awaitClean(before...)
	if err := gap.Load(); err != nil {
		t.Errorf("during the order, %v", *err)
	}
	contains(t, w.cluster.AwaitEvent(t, w.namespace, "theirs", "ChallengeHidesWildcard").Message, "app.example.net")
	if slices.ContainsFunc(w.cluster.Events(t, w.namespace, "ours"), isReason("ChallengeHidesWildcard")) {
		t.Error("the Certificate under our own wildcard got the warning")
	}
}

func TestATenantsIssuerNeedsARuleForTheProviders(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	w.tenantIssuer()
	w.tenantRequest("inside", "x.team.example.com")
	w.tenantRequest("outside", "www.example.com")
	contains(t, w.stalled("inside", "NotAllowed"), "--allow")
	w.wantOrders(0)

	w.operator.Stop(t)
	w.start("--allow=" + w.namespace + "=*.team.example.com")
	w.issued("inside", 1)
	w.stalled("outside", "NotAllowed")
	w.wantOrders(1)
}

func TestHopelessNamesDoNotHoldUpAGoodOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start("--challenge-check-timeout=1h")
	w.acmeIssuer(`solvers: [{dns01: {}}, {selector: {dnsZones: [example.net]}, dns01: {nameservers: ["` + lab.FreeAddr(t) + `"]}}]`)
	const hopeless = 70
	for i := range hopeless {
		w.request(fmt.Sprint("bad-", i), fmt.Sprintf("n%d.example.net", i))
	}
	lab.Eventually(t, func() error {
		if n := len(w.dns.Records(t, "example.net")); n < hopeless {
			return fmt.Errorf("only %d challenges stand", n)
		}
		return nil
	})
	w.request("good", "good.example.com")
	w.issued("good", 1)
	w.step("bad-0", "can be seen")

	// Deleting them takes their records away, although no garbage collector runs.
	w.cluster.Kubectl(t, "delete", "-n", w.namespace, "certificates", "--all", "--wait=false")
	w.awaitClean()
	if left := w.dns.Records(t, "example.net"); len(left) > 0 {
		t.Errorf("left in the zone: %q", left)
	}
}

func TestAFailedValidationBacksOffAcrossARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.useCA(lab.BIND(t, zone).Addr) // The CA looks at another server.
	w.start().acmeIssuer()
	w.request("site", "site.example.com")
	contains(t, w.stalled("site", "Failed"), "for site.example.com the CA answered unauthorized", "next attempt at")
	c := w.await("site", func(s certmanager.CertificateStatus) bool { return s.FailedIssuanceAttempts == 1 })
	if ready := c.Status.Conditions.Get(certmanager.Ready); ready.True() || strings.Contains(ready.Message, "Issuing") {
		t.Errorf("Argo CD would not call this degraded: %+v", ready)
	}
	lab.AwaitDNS(t, w.dns.Addr, "_acme-challenge.site.example.com", dns.TypeTXT)
	w.wantOrders(1)

	// The second wait is ten minutes, which no slow restart can use up.
	w.renew("site")
	w.await("site", func(s certmanager.CertificateStatus) bool {
		return s.FailedIssuanceAttempts == 2 && !s.Conditions[0].True()
	})
	message := w.stalled("site", "Failed")
	w.barrier("before")
	w.wantOrders(2)

	w.operator.Restart(t)
	w.barrier("after")
	if again := w.stalled("site", "Failed"); again != message {
		t.Errorf("after a restart the status says %q, want %q", again, message)
	}
	w.wantOrders(2)
}
