package certs

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/test/lab"
)

func TestTheRulesHoldForAnHTTP01ClusterIssuer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// Another namespace holds shop, by the marks that its own install left under the same owner.
	red := w.cluster.Namespace(t)
	w.cluster.ApplyIn(t, red, "{apiVersion: externaldns.k8s.io/v1alpha1, kind: DNSEndpoint, metadata: {name: shop}, spec: {endpoints: [{dnsName: shop.eu.example.com, recordType: A, targets: [192.0.2.1]}]}}")
	first := lab.SignpostEnv(t, w.dns.Env(), slices.Concat([]string{"run", "--kubeconfig=" + w.user.Kubeconfig, "--owner=" + w.namespace, "--namespace=" + red}, w.dns.Flags())...)
	lab.AwaitDNS(t, w.dns.Addr, "shop.eu.example.com", dns.TypeA, "192.0.2.1")
	first.Stop(t)

	w.start("--allow=*=*.eu.example.com")
	w.acmeIssuer("solvers: [{http01: {ingress: {}}}]")
	w.request("denied", "bank.example.com")
	w.request("held", "shop.eu.example.com")
	w.askToSign("name: direct", lab.SigningRequest(t, "shop.eu.example.com"))
	contains(t, w.stalled("denied", "NotAllowed"), "no allow rule")
	contains(t, w.stalled("held", "NotAllowed"), "another namespace holds this name")
	w.awaitRequest("direct", "Pending", "another namespace holds this name")
	w.wantOrders(0)

	w.request("free", "free.eu.example.com")
	w.solverIngress()
}

func TestANewRuleEndsNoRenewalAndAForgedSecretStartsNone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, lab.PebbleOptions{Env: []string{"PEBBLE_AUTHZREUSE=0"}}).start()
	w.acmeIssuer()
	w.request("site", "site.example.com")
	w.issued("site", 1)
	w.operator.Stop(t)

	// This CA is not publicly trusted, so signpost knows its certificates once it has issued one.
	w.start("--allow=" + w.namespace + "=*.team.example.com")
	w.request("team", "www.team.example.com")
	w.issued("team", 1)
	w.renew("site")
	w.issued("site", 2)
	w.cluster.AwaitEvent(t, w.namespace, "site", "NotAllowed", "renewed only because")

	forged := w.signed("bank", "ca", certmanager.CertificateSpec{DNSNames: []string{"bank.example.com"}}, time.Now().AddDate(0, 0, -80))
	forged.Annotations = w.secret("site").Annotations
	forged.Annotations["cert-manager.io/certificate-name"] = "bank"
	lab.Must(t, w.cluster.Client.Create(context.Background(), forged))
	w.request("bank", "bank.example.com")
	w.stalled("bank", "NotAllowed")
	w.request("site", "site.example.com", "more.example.com")
	contains(t, w.stalled("site", "NotAllowed"), "more.example.com")
	w.wantOrders(3)
}

func TestACrashWhileRenewingARefusedNameLeavesNoChallenge(t *testing.T) {
	t.Parallel()
	w := newWorld(t, lab.PebbleOptions{Env: []string{"PEBBLE_AUTHZREUSE=0"}})
	w.env = []string{"SSL_CERT_FILE=" + lab.WriteFile(t, t.TempDir(), "roots.pem", w.ca.Root(t))}
	w.start().acmeIssuer()
	w.request("site", "site.example.com")
	w.issued("site", 1)
	w.operator.Stop(t)
	// A new account must prove the name again. Pebble reuses one authorization in a hundred even when told to reuse none.
	w.remove(w.namespace+"-account", &corev1.Secret{})
	w.start("--allow=" + w.namespace + "=*.team.example.com")

	// After the restart the order is ready, so the new process has to remove a record that it never wrote.
	killed := w.front.once(pathChallenge, func(_ http.ResponseWriter, forward func()) {
		forward()
		w.operator.Kill()
	})
	w.renew("site")
	awaitClosed(t, killed)
	w.operator.Restart(t)
	w.issued("site", 2)
	w.awaitClean()
}

func TestANewRuleRemovesTheChallengeOfAnOrderThatItStops(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	w.acmeIssuer()
	killed := w.front.once(pathChallenge, func(http.ResponseWriter, func()) { w.operator.Kill() })
	w.request("site", "site.example.com")
	awaitClosed(t, killed)
	w.start("--allow=" + w.namespace + "=*.team.example.com")
	w.stalled("site", "NotAllowed")
	lab.AwaitDNS(t, w.dns.Addr, "_acme-challenge.site.example.com", dns.TypeTXT)
}
