package certs

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/test/lab"
)

func TestAKillAtEachStepLeavesOneOrderAndNoRecord(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	w.acmeIssuer()
	for i, path := range []string{pathNewOrder, pathAuthz, pathChallenge, pathOrder, pathFinalize, pathDownload} {
		// The CA acts on the request, and the process is dead before the reply.
		killed := w.front.once(path, func(_ http.ResponseWriter, forward func()) {
			forward()
			w.operator.Kill()
		})
		name := fmt.Sprint("step-", i)
		w.request(name, name+".example.com", "*."+name+".example.com")
		awaitClosed(t, killed)
		w.operator.Restart(t)
		w.issued(name, 1)
		w.awaitClean()
		w.wantOrders(i + 1)
	}
}

func TestACertificateDeletedWhileSignpostIsDownLeavesNoRecord(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	w.acmeIssuer()
	killed := w.front.once(pathChallenge, func(http.ResponseWriter, func()) { w.operator.Kill() })
	w.request("site", "site.example.com")
	awaitClosed(t, killed)
	if records := w.dns.Records(t, zone); len(records) != 1 {
		t.Fatalf("the zone has %q, want the challenge", records)
	}
	w.remove("site", &certmanager.Certificate{})
	w.remove(w.orderSecrets()[0].Name, &corev1.Secret{}) // as the garbage collector would
	w.operator.Restart(t)
	w.awaitClean()
}

func TestAnOrderThatIsValidAtFinalizeIsDownloaded(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	w.acmeIssuer()
	w.front.once(pathFinalize, func(reply http.ResponseWriter, forward func()) {
		forward()
		problem(reply, http.StatusForbidden, "orderNotReady", "the order is valid")
	})
	w.request("refused", "refused.example.com")
	w.issued("refused", 1)

	w.front.once(pathFinalize, func(_ http.ResponseWriter, forward func()) {
		forward()
		panic(http.ErrAbortHandler)
	})
	w.request("dropped", "dropped.example.com")
	w.issued("dropped", 1)
	w.wantOrders(2)
}

func TestADeadOrderIsReplacedByItself(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	w.acmeIssuer()
	w.front.once(pathOrder, func(reply http.ResponseWriter, _ func()) {
		problem(reply, http.StatusNotFound, "malformed", "no such order")
	})
	w.request("site", "site.example.com")
	w.issued("site", 1)
	w.wantOrders(2)
	contains(t, w.operator.Logs(), "no such order")
	w.awaitClean()
}

func TestARateLimitIsWaitedOutEvenAcrossARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	w.acmeIssuer()
	var mu sync.Mutex
	var tries []time.Time
	limit := func(seconds string, times int) {
		w.front.set(func(reply http.ResponseWriter, path string, _ func()) bool {
			mu.Lock()
			defer mu.Unlock()
			if path != pathNewOrder {
				return false
			}
			if tries = append(tries, time.Now()); len(tries) > times {
				return false
			}
			reply.Header().Set("Retry-After", seconds)
			problem(reply, http.StatusTooManyRequests, "rateLimited", "too many certificates; see https://ca.example/unpause")
			return true
		})
	}
	limit("3", 1)
	w.request("brief", "brief.example.com")
	w.issued("brief", 1)
	mu.Lock()
	if waited := tries[1].Sub(tries[0]); waited < 3*time.Second {
		t.Errorf("it asked again after %s", waited)
	}
	mu.Unlock()

	limit("7200", 100)
	w.request("long", "long.example.com")
	_, next, _ := strings.Cut(w.stalled("long", "RateLimited"), "https://ca.example/unpause; next attempt at ")
	if at, _ := time.Parse(time.RFC3339, next); time.Until(at) < 110*time.Minute {
		t.Errorf("the next attempt is at %q", next)
	}
	if got := w.operator.Metric(t, "certmanager_http_acme_client_request_count", `status="429"`); got != 2 {
		t.Errorf("the metric counts %v refusals", got)
	}
	w.operator.Restart(t)
	w.barrier("barrier")
	mu.Lock()
	defer mu.Unlock()
	if len(tries) != 3 {
		t.Errorf("the CA was asked %d times, want 3", len(tries))
	}
}

func TestACAThatForgetsTheAccountGetsANewOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t, lab.PebbleOptions{Env: []string{"PEBBLE_WFE_NONCEREJECT=15", "PEBBLE_AUTHZREUSE=100"}}).start()
	w.acmeIssuer()
	w.request("site", "site.example.com")
	w.issued("site", 1)
	w.ca.Restart(t)
	w.renew("site")
	w.issued("site", 2)
	w.verify("site", "site.example.com")
	// This time the authorization is still valid, and no challenge is needed.
	w.renew("site")
	w.issued("site", 3)
}

func TestADeletedSecretIsNotOrderedInALoop(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	w.acmeIssuer()
	w.request("site", "site.example.com")
	for revision := 1; revision <= 3; revision++ {
		w.issued("site", revision)
		w.remove("site", &corev1.Secret{})
	}
	contains(t, w.stalled("site", "IssuedTooOften"), "keeps changing or deleting", "next attempt at")
	w.operator.Restart(t)
	w.barrier("barrier")
	w.wantOrders(3)
	w.renew("site")
	w.issued("site", 4)
}

func TestARecreatedCertificateIsNotOrderedInALoop(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.useCA(lab.BIND(t, zone).Addr) // The CA looks at another server.
	w.start().acmeIssuer()
	for range 5 {
		w.request("site", "site.example.com")
		w.stalled("site", "Failed")
		w.remove("site", &certmanager.Certificate{})
		w.awaitClean()
	}
	w.request("site", "site.example.com")
	contains(t, w.stalled("site", "IssuedTooOften"), "5 orders in a row")
	w.wantOrders(5)
}

// validateOnceSeenAt holds the CA back until a standby, which may be a moment behind the leader, has a host's challenge.
func (w *world) validateOnceSeenAt(nameServer, host string) {
	w.front.set(func(_ http.ResponseWriter, path string, _ func()) bool {
		for began := time.Now(); strings.HasPrefix(path, pathChallenge) && time.Since(began) < lab.Patience; time.Sleep(10 * time.Millisecond) {
			if values, _ := lab.Lookup(nameServer, "_acme-challenge."+host, dns.TypeTXT); len(values) > 0 {
				break
			}
		}
		return false
	})
}

func TestAStandbyAnswersTheRenewalOfANameThatANewRuleRefuses(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	standby := lab.FreeAddr(t)
	w.useCA(standby)
	w.validateOnceSeenAt(standby, "site.example.com")
	w.env = []string{"POD_NAMESPACE=" + w.namespace, "SSL_CERT_FILE=" + lab.WriteFile(t, t.TempDir(), "roots.pem", w.ca.Root(t))}
	replica := func(nameServer string, flags ...string) *lab.Operator {
		return w.run(append(flags, "--leader-elect", "--provider=builtin", "--zone="+zone, "--builtin-address="+nameServer,
			"--dns01-recursive-nameservers="+nameServer, "--dns01-recursive-nameservers-only")...).AwaitReady(t)
	}
	w.operator = replica(standby)
	w.acmeIssuer()
	w.request("site", "site.example.com")
	w.issued("site", 1)
	w.operator.Stop(t)

	w.remove(w.namespace+"-account", &corev1.Secret{}) // A new account must prove the name again.
	rule := "--allow=" + w.namespace + "=*.team.example.com"
	w.operator = replica(lab.FreeAddr(t), rule)
	w.awaitMetric(1, "signpost_leader")
	replica(standby, rule)
	w.renew("site")
	w.issued("site", 2)
}

func TestAStandbyServesATenantsOwnValueOnlyWhereTheTenantMayWrite(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	nameServer := lab.FreeAddr(t)
	w.useCA(nameServer)
	w.env = []string{"POD_NAMESPACE=" + w.namespace}
	w.operator = w.run("--leader-elect", "--leader-elect-lease=both", "--namespace=kube-public").AwaitReady(t) // This leader leaves the edited Secret alone.
	w.awaitMetric(1, "signpost_leader")
	w.run("--leader-elect", "--leader-elect-lease=both", "--provider=builtin", "--zone="+zone, "--builtin-address="+nameServer,
		"--allow="+w.namespace+"=*.team.example.com", "--dns01-recursive-nameservers="+nameServer, "--dns01-recursive-nameservers-only").AwaitReady(t)
	const own, others = "_acme-challenge.b.team.example.com", "_acme-challenge.bank.example.com"
	w.apply(`{apiVersion: externaldns.k8s.io/v1alpha1, kind: DNSEndpoint, metadata: {name: alias},
  spec: {endpoints: [{dnsName: _acme-challenge.a.team.example.com, recordType: CNAME, targets: [%s]}]}}`, others)
	lab.AwaitDNS(t, nameServer, "_acme-challenge.a.team.example.com", dns.TypeCNAME, others+".")
	lab.Must(t, w.cluster.Client.Create(t.Context(), w.signed(w.namespace+"-account", "ca", certmanager.CertificateSpec{CommonName: "key"}, time.Now())))
	w.acmeIssuer()
	w.request("site", "a.team.example.com", "b.team.example.com")

	value := strings.Repeat("v", 43)
	challenge := func(domain, record string) string {
		return fmt.Sprintf(`{"domain":%q,"record":%q,"value":%q,"token":"guessed","issuer":{"kind":"ClusterIssuer","name":%q}}`, domain, record, value, w.namespace)
	}
	w.apply(`{apiVersion: v1, kind: Secret, stringData: {state.json: '{"v":1,"challenges":[%s,%s]}'},
  metadata: {name: edited, labels: {signpost.dev/order: "true"}, annotations: {signpost.dev/certificate: site}}}`,
		challenge("a.team.example.com", others), challenge("b.team.example.com", own))
	lab.AwaitDNS(t, nameServer, own, dns.TypeTXT, `"`+value+`"`) // They are served in order.
	if values, _ := lab.Lookup(nameServer, others, dns.TypeTXT); len(values) > 0 {
		t.Errorf("%s has %q", others, values)
	}
}

func TestAStandbyAnswersChallenges(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	for name, address := range map[string]string{"leader": lab.PodAddress, "standby": "198.51.100.2"} {
		w.apply(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: signpost}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: a, uid: a, controller: true}]},
  spec: {containers: [{name: a, image: a}]}, status: {podIP: %s, conditions: [{type: Ready, status: "True"}]}}`, name, address)
	}
	w.env = []string{"POD_NAMESPACE=" + w.namespace, "POD_NAME=leader"}
	replica := func() (operator *lab.Operator, nameServer, responder string) {
		nameServer, responder = lab.FreeAddr(t), fmt.Sprintf("%s:%d", lab.PodAddress, lab.FreePort(t))
		return w.run("--leader-elect", "--provider=builtin", "--zone="+zone, "--builtin-address="+nameServer,
			"--http01-address="+responder, "--dns01-recursive-nameservers="+nameServer, "--dns01-recursive-nameservers-only").AwaitReady(t), nameServer, responder
	}
	w.operator, _, _ = replica()
	w.awaitMetric(1, "signpost_leader")
	_, nameServer, responder := replica()
	w.useCA(nameServer)
	w.validateOnceSeenAt(nameServer, "dns.example.com")
	w.acmeIssuer(`solvers: [{dns01: {}}, {selector: {dnsNames: [web.example.com]}, http01: {ingress: {}}, waitInsteadOfSelfCheck: 20m}]`)
	w.request("dns", "dns.example.com")
	w.issued("dns", 1)
	lab.AwaitDNS(t, nameServer, "_acme-challenge.dns.example.com", dns.TypeTXT)

	w.request("web", "web.example.com")
	ingress := w.solverIngress()
	var slice discoveryv1.EndpointSlice
	if lab.Must(t, w.get(ingress.Name, &slice)); len(slice.Endpoints) != 2 {
		t.Errorf("the route leads to %v, want both replicas", slice.Endpoints)
	}
	path := ingress.Spec.Rules[0].HTTP.Paths[0].Path
	lab.Eventually(t, func() error {
		answer, err := lab.Get("http://" + responder + path)
		if err == nil && !strings.HasPrefix("/.well-known/acme-challenge/"+answer, path+".") {
			t.Errorf("the standby answers %q at %s", answer, path)
		}
		return err
	})
	if page, err := lab.Get("http://" + responder + "/metrics"); err == nil {
		t.Errorf("the challenge port also serves %.40q", page)
	}
}
