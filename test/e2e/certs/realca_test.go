package certs

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
	"github.com/signpost-dev/signpost/test/standin/nameserver"
)

func TestTheFirstOrderSucceedsThoughCloudflaresFarServersLag(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	api := cloudflare.Start(t, zone)
	api.SetLag(nameserver.Lag{Far: 5 * time.Second})
	w.useCA(nameserver.Serve(t, lab.FromAll(api.DNS, api.FarDNS)))
	w.env = []string{"CLOUDFLARE_BASE_URL=" + api.URL, "CF_API_TOKEN=" + api.Token}
	w.operator = w.run("--provider=cloudflare", "--dns01-recursive-nameservers="+api.DNS, "--dns01-recursive-nameservers-only")
	w.credential("token", api.Token)
	w.acmeIssuer("solvers: [{dns01: {}}, {selector: {dnsNames: [solver.example.com]}, dns01: {cloudflare: {apiTokenSecretRef: {name: token, key: value}}}}]")
	w.request("provider", "provider.example.com")
	w.request("solver", "solver.example.com")
	w.issued("provider", 1)
	w.issued("solver", 1)
	w.wantOrders(2)
}

// The front fails every test in which a limit is overrun.
func TestSixtyNamesAndACoveredHostKeepWithinLetsEncryptsRules(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	w.acmeIssuer()
	var names []string
	for i := range 60 {
		names = append(names, fmt.Sprintf("n%d.example.com", i))
	}
	w.request("many", names...)
	w.certify("covered", fmt.Sprintf(`issuerRef: {kind: ClusterIssuer, name: %s}, commonName: www.example.net, dnsNames: [www.example.net, "*.example.net"], %s`, w.namespace, ecKey))
	w.issued("many", 1)
	w.issued("covered", 1)
	w.verify("covered", "www.example.net")

	// Even without its stamp, the certificate is seen to cover the host.
	w.patch("covered", &corev1.Secret{}, `{"metadata":{"annotations":{"signpost.dev/issued":null}}}`)
	w.operator.Restart(t)
	w.barrier("barrier")
	w.issued("covered", 1)
	if w.wantOrders(2); w.front.Counts().EarlyReads > 0 {
		t.Error("an order was read before its Retry-After")
	}
}

func TestAChallengeThatIsBeingValidatedSurvivesARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	w.acmeIssuer()
	release := w.front.HoldValidations()
	defer release()
	killed := w.front.once(pathChallenge, func(_ http.ResponseWriter, forward func()) {
		forward()
		w.operator.Kill()
	})
	w.request("site", "site.example.com")
	awaitClosed(t, killed)
	w.operator.Restart(t)
	w.step("site", "to validate")
	if release(); w.front.Counts().Conflicts == 0 {
		t.Error("the CA never answered 409")
	}
	w.issued("site", 1)
	w.wantOrders(1)
}

func TestTheWeeksLastCertificateIsKeptForAPerson(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	w.acmeIssuer()
	for i := range 4 {
		w.request(fmt.Sprint("twin-", i), "site.example.com")
		w.issued(fmt.Sprint("twin-", i), 1)
	}
	w.awaitClean()
	w.operator.Restart(t)
	w.request("fifth", "site.example.com")
	contains(t, w.stalled("fifth", "IssuedTooOften"), "the last is kept")
	w.renew("fifth")
	w.issued("fifth", 1)
	w.renew("fifth")
	contains(t, w.stalled("fifth", "IssuedTooOften"), "none is left")
	w.wantOrders(5)
}

func TestCertificatesThatShareANameShareItsFailures(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.useCA(lab.BIND(t, zone).Addr) // The CA looks at another server.
	w.start().acmeIssuer()
	for i := range 6 {
		name := fmt.Sprint("site-", i)
		if w.request(name, "bad.example.com", name+".example.com"); i < 5 {
			w.stalled(name, "Failed")
		}
	}
	contains(t, w.stalled("site-5", "IssuedTooOften"), "bad.example.com has failed validation")
}

func TestANewACMEServerIssuesAgainUnlessTheCertificateIsPubliclyTrusted(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	w.acmeIssuer()
	w.request("site", "site.example.com")
	w.issued("site", 1)
	w.operator.Stop(t)

	w.useCA(w.dns.Addr)
	w.acmeIssuer()
	w.env = []string{"SSL_CERT_FILE=" + lab.WriteFile(t, t.TempDir(), "roots.pem", w.ca.Root(t))}
	w.start().issued("site", 2)
	w.verify("site", "site.example.com")

	w.useCA(w.dns.Addr)
	w.acmeIssuer()
	w.request("other", "other.example.com")
	w.issued("other", 1)
	w.issued("site", 2)
	w.wantOrders(1)
}

func TestABrokenSolverStopsOnlyItsOwnNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	w.acmeIssuer("solvers: [{dns01: {}}, {selector: {dnsZones: [example.net]}, dns01: {akamai: {}}}]")
	w.request("good", "a.example.com")
	w.request("bad", "a.example.net")
	w.issued("good", 1)
	contains(t, w.stalled("bad", "Unsupported"), "solver 2", "akamai")
	w.wantOrders(1)

	w.acmeIssuer("solvers: [{dns01: {}, selector: {dnsZones: [example.net]}}, {dns01: {akamai: {}}}]")
	contains(t, w.stalled("good", "Unsupported"), "will not be renewed")
}

func TestAWildcardCNAMEToAForeignZoneDoesNotBlockFollow(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.dns.Add(t, "*.example.com. 60 CNAME tunnel.example.org.")
	w.start().credential("tsig", w.dns.ChallengeKey.Secret)
	w.acmeIssuer(fmt.Sprintf(`solvers: [{dns01: {cnameStrategy: Follow}}, {selector: {dnsNames: [solver.example.com]},
      dns01: {cnameStrategy: Follow, rfc2136: {nameserver: %q, tsigKeyName: %s, tsigSecretSecretRef: {name: tsig, key: value}}}}]`, w.dns.Addr, w.dns.ChallengeKey.Name))
	w.request("site", "provider.example.com", "solver.example.com")
	w.issued("site", 1)
	w.wantOrders(1)
}

func TestADeletedNamespaceIsNotHeldByAChallengeThatIsGone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.operator = w.run("--dns01-recursive-nameservers=" + w.dns.Addr)
	w.credential("tsig", w.dns.ChallengeKey.Secret)
	w.tenantIssuer(fmt.Sprintf("solvers: [{dns01: {rfc2136: {nameserver: %q, tsigKeyName: %s, tsigSecretSecretRef: {name: tsig, key: value}}}}]", w.dns.Addr, w.dns.ChallengeKey.Name))
	killed := w.front.once(pathChallenge, func(http.ResponseWriter, func()) { w.operator.Kill() })
	w.tenantRequest("site", "site.example.com")
	awaitClosed(t, killed)
	w.dns.Remove(t, w.dns.Records(t, zone)...)
	// This is what deleting the namespace does.
	w.cluster.Kubectl(t, "delete", "-n", w.namespace, "certificates,issuers,secrets", "--all", "--wait=false")
	w.operator.Restart(t)
	w.awaitClean()
}

// Not parallel, since this operator watches every namespace.
func TestAnOrderSecretCannotRemoveAnotherNamespacesChallenge(t *testing.T) {
	w := newWorld(t).start("--namespace=")
	defer w.operator.Stop(t)
	w.acmeIssuer()
	release := w.front.HoldValidations()
	defer release()
	w.request("site", "site.example.com")
	w.step("site", "to validate")
	values, err := lab.Lookup(w.dns.Addr, "_acme-challenge.site.example.com", dns.TypeTXT)
	lab.Must(t, err)

	other := bareWorld(t)
	for _, name := range []string{"running", "restarted"} {
		if name == "restarted" {
			w.operator.Kill()
		}
		other.apply(`{apiVersion: v1, kind: Secret, metadata: {name: %s, labels: {signpost.dev/order: "true"}, annotations: {signpost.dev/certificate: %[1]s}}, stringData: {state.json:
  '{"v":1,"litter":[{"domain":"site.example.com","record":"_acme-challenge.site.example.com","value":%s,"issuer":{"kind":"ClusterIssuer","name":%q}}]}'}}`, name, values[0], w.namespace)
		if name == "restarted" {
			w.operator.Restart(t)
		}
		lab.Eventually(t, func() error {
			if len(other.orderSecrets()) > 0 && !strings.Contains(w.operator.Logs(), "another namespace is using") {
				return fmt.Errorf("the edited Secret has not been looked at")
			}
			return nil
		})
		lab.Must(t, lab.Resolves(w.dns.Addr, "_acme-challenge.site.example.com", dns.TypeTXT, values[0]))
	}
	release()
	w.issued("site", 1)
	w.wantOrders(1)
	other.awaitClean()
}

func TestStepCAIsAskedAgainAfterItFailedAChallenge(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.dns = lab.BIND(t, zone)
	var lagging atomic.Bool
	ca := lab.StartStepCA(t, nameserver.Serve(t, func(q *dns.Msg) *dns.Msg {
		if lagging.Load() {
			return new(dns.Msg).SetRcode(q, dns.RcodeNameError)
		}
		return relay(q, w.dns.Addr)
	}))
	w.start().apply("{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: %s}, spec: {acme: {server: %q, caBundle: %s, privateKeySecretRef: {name: account}}}}",
		w.namespace, ca.Directory, base64.StdEncoding.EncodeToString([]byte(ca.Root)))
	lagging.Store(true)
	w.request("site", "example.com", "*.example.com")
	w.cluster.AwaitEvent(t, w.namespace, "site", "ChallengeRetried", "example.com")
	lagging.Store(false)
	leaf := w.issued("site", 1)
	lab.Must(t, openssl(t, w.secret("site").Data["tls.crt"], []byte(ca.Root)))
	c := w.await("site", isReady)
	if left := leaf.NotAfter.Sub(c.Status.RenewalTime.Time); left < 11*time.Hour || left > 13*time.Hour {
		t.Errorf("it is renewed %s before it expires, want half of a day", left)
	}
	w.renew("site")
	w.issued("site", 2)
	w.awaitClean()
	if slices.ContainsFunc(w.cluster.Events(t, w.namespace, "site"), isReason("Failed")) || c.Status.Conditions.Get(certmanager.Issuing).Type != "" {
		t.Error("an order failed")
	}
}
