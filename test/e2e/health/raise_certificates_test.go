package health

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"

	"github.com/miekg/dns"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/status/view"
	"github.com/signpost-dev/signpost/test/e2e/site"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
	"github.com/signpost-dev/signpost/test/standin/nameserver"
)

const quickKey = "privateKey: {algorithm: ECDSA}"

func raiseWithPrivateCAs(s *scenario) {
	s.install = onBuiltIn(s.t)
	t, closed, csr := s.t, lab.FreeAddr(s.t), lab.SigningRequest(s.t, site.Host("asked"))
	request := func(name, text, annotations string) string {
		return fmt.Sprintf("{apiVersion: cert-manager.io/v1, kind: CertificateRequest, metadata: {name: %s, annotations: {%s}}, spec: {issuerRef: {name: self}, request: %q}}", name, annotations, text)
	}
	external := func(name string) string {
		return certificateWith(name, "secretName: "+name+", commonName: a, issuerRef: {name: pca, kind: PCA, group: example.com}, "+quickKey)
	}
	// The Ingress's Certificate gets its label, and so meets a webhook that nothing answers.
	behindWebhook := func(name, webhook string) string {
		label := "labels: {hook: " + name + "}, "
		s.apply(deadWebhook(t, webhook, "cert-manager.io", "hook: "+name))
		s.awaitWebhook(webhook, strings.Replace(selfSigned, "name: self", label+"name: probe", 1))
		return strings.Replace(ingress(name, "cert-manager.io/issuer: self"), "annotations:", label+"annotations:", 1)
	}
	s.apply(selfSigned, external("unanswered"), external("denied"), external("garbled"), request("taken-1", csr, ""), secret("junk", "tls.crt: junk, tls.key: junk"))
	s.start()
	s.raise(on("unanswered-1", "NotApproved"), on("denied-1", "NotApproved"), on("garbled-1", "NotApproved"))
	s.patchStatus("certificaterequest/unanswered-1", `conditions: [{type: Approved, status: "True", reason: Policy}]`)
	s.patchStatus("certificaterequest/denied-1", `conditions: [{type: Denied, status: "True", reason: Policy}]`)
	s.patchStatus("certificaterequest/garbled-1", `certificate: anVuaw==, conditions: [{type: Approved, status: "True", reason: Policy}, {type: Ready, status: "True", reason: Issued}]`)
	s.raise(
		on("unanswered", "RequestUnanswered"), on("denied", "Denied"), on("garbled", "InvalidCertificate"),
		on("taken", "CannotRequest", external("taken")),
		on("junk-request", "InvalidRequest", request("junk-request", "anVuaw==", "")),
		on("keyless", "SecretNotFound", request("keyless", csr, "cert-manager.io/private-key-secret-name: absent")),
		on("junk-key", "ErrorParsingKey", request("junk-key", csr, "cert-manager.io/private-key-secret-name: junk")),

		on("no-pair", "ErrGetKeyPair", issuer("no-pair", "ca: {secretName: absent}")),
		on("bad-pair", "ErrInvalidKeyPair", issuer("bad-pair", "ca: {secretName: junk}")),
		on("no-vault", "VaultError", issuer("no-vault", fmt.Sprintf(`vault: {server: "https://%s", path: pki/sign/a, auth: {tokenSecretRef: {name: junk, key: tls.key}}}`, closed))),
		on("venafi", "Unsupported", issuer("venafi", "venafi: {}")),
		on("odd-field", "IgnoredField", issuer("odd-field", "selfSigned: {crl: a}")),

		on("typo", "BadConfig", ingress("typo", "cert-manager.io/clusterissuer: self")),
		on("left-behind", "WebhookLeftBehind", behindWebhook("left-behind", "webhook.cert-manager.io")),
		on("refused", "CertificateNotWritten", behindWebhook("refused", "policy.example.com")),

		on("odd-kind", "InvalidSpec", certificateWith("odd-kind", "secretName: odd-kind, commonName: a, issuerRef: {name: self, kind: Signer}")),
		on("orphan", "IssuerNotFound", certificate("orphan", "absent")).firing("SignpostCertificateNotReady", `certmanager_certificate_ready_status{condition="False".* 1`),
		on("waits", "IssuerNotReady", certificate("waits", "no-pair")),
		on("no-password", "SecretUnavailable", certificate("no-password", "self", "keystores: {pkcs12: {create: true, passwordSecretRef: {name: absent, key: a}}}")),
		on("no-subject", "EmptySubject", certificateWith("no-subject", "secretName: no-subject, dnsNames: [a.svc], issuerRef: {name: self}, "+quickKey)),
		on("too-early", "NotAsRequested", certificate("too-early", "self", "duration: 24h, renewBefore: 2400h")),
		on("expired", "Expired", issuedSecret(t, "expired", 100, false), certificate("expired", "absent")).inConditionOf("certificate"),
		on("second", "SecretInUse", certificate("first", "self"), certificateWith("second", "secretName: first, commonName: a, issuerRef: {name: self}, "+quickKey)),
		on("frozen", "SecretUnwritable", "{apiVersion: v1, kind: Secret, metadata: {name: frozen}, immutable: true}", certificate("frozen", "self")),
		on("locked", "CannotRegenerateKey", secret("locked", "tls.key: junk"), certificateWith("locked", "secretName: locked, commonName: a, issuerRef: {name: self}, privateKey: {rotationPolicy: Never}")),
		on("bought", "OldKeyKept", issuedSecret(t, "bought", 100, false), certificate("bought", "self")),
		on("outlives", "CAExpires", issuedSecret(t, "old-ca", 80, true), issuer("old-ca", "ca: {secretName: old-ca}"), certificate("outlives", "old-ca")),
		on("outside", "CannotSign", certificateWith("root", "secretName: root, commonName: root, isCA: true, issuerRef: {name: self}, nameConstraints: {permitted: {dnsDomains: [internal]}}, "+quickKey),
			issuer("root", "ca: {secretName: root}"), certificate("outside", "root", "duration: 24h")),
		on("not-copied", "NotCopied", copiedTo("default", certificate("not-copied", "self"))),
	)
}

func raiseWithACME(s *scenario) {
	var cf *cloudflare.Server
	s.install, cf = onCloudflare(s.t, sharedCluster(s.t))
	t := s.t
	cf.Add(t, cloudflare.Record{Name: site.Host("*.apps"), Type: "A", Content: "192.0.2.1"})
	cf.SetFaults(cloudflare.Faults{Before: func(r cloudflare.Request) *cloudflare.Failure {
		for _, record := range r.Deletes {
			if record.Name == site.Host("_acme-challenge.stuck") {
				return &cloudflare.Failure{Status: http.StatusBadRequest, Code: 1004, Message: "DNS Validation Error"}
			}
		}
		return nil
	}})
	// hiding is the zone as seen from where one challenge never shows.
	hiding := func(name string) string {
		return nameserver.Serve(t, func(q *dns.Msg) *dns.Msg {
			if q.Question[0].Name == site.Host("_acme-challenge."+name)+"." {
				return new(dns.Msg).SetRcode(q, dns.RcodeNameError)
			}
			return lab.FromAll(cf.DNS)(q)
		})
	}
	s.DNS = hiding("unseen")
	pebble, stepCA := lab.Pebble(t, cf.DNS), lab.StartStepCA(t, hiding("retried"))
	issuerAt := func(name, server, bundle, solver string) string {
		return issuer(name, fmt.Sprintf("acme: {server: %q, caBundle: %s, privateKeySecretRef: {name: %s-account}, solvers: [{%s}]}",
			server, base64.StdEncoding.EncodeToString([]byte(bundle)), name, solver))
	}
	withSolver := func(name, solver string) []string {
		return []string{issuerAt(name, pebble.Directory, pebble.Bundle, solver), certificate(name, name)}
	}
	const dns01 = "dns01: {}"
	deleteSecret := func() {
		_ = s.Cluster.Clientset.CoreV1().Secrets(s.Namespace).Delete(t.Context(), "deleted", metav1.DeleteOptions{}) // It may not be there yet.
	}
	flags := []string{"--allow=" + s.Namespace + "=*.example.com", "--challenge-check-timeout=1s", "--dns01-propagation-pause=1ms"}
	s.apply(issuerAt("pebble", pebble.Directory, pebble.Bundle, dns01))
	s.start(append(flags, fmt.Sprintf("--http01-address=%s:%d", lab.PodAddress, lab.FreePort(t)))...)
	s.raise(
		on("unreachable", "ErrRegisterACMEAccount", issuerAt("unreachable", "https://"+lab.FreeAddr(t), pebble.Bundle, dns01)),
		on("bad-bundle", "InvalidConfig", issuerAt("bad-bundle", pebble.Directory, "junk", dns01)),
		on("bad-solver", "InvalidSolver", withSolver("bad-solver", dns01+", waitInsteadOfSelfCheck: soon")...),
		on("unselected", "NoSolver", withSolver("unselected", dns01+", selector: {dnsZones: [example.org]}")...),
		on("no-ingress", "IngressNotFound", withSolver("no-ingress", "http01: {ingress: {name: absent}}")...),
		on("no-gateway", "NoGateway", withSolver("no-gateway", "http01: {gatewayHTTPRoute: {}}")...),
		// The name has no address, so the CA cannot validate it.
		on("unserved", "Failed", withSolver("unserved", "http01: {ingress: {podTemplate: {}}}, waitInsteadOfSelfCheck: 1ms")...),
		on("unserved", "UnusedSolverSetting"),
		on("hides.apps", "ChallengeHidesWildcard", certificate("hides.apps", "pebble")),
		on("unseen", "ChallengeUnconfirmed", certificate("unseen", "pebble")),
		on("stuck", "CleanupFailed", certificate("stuck", "pebble")),
		on("deleted", "IssuedTooOften", certificate("deleted", "pebble")).by(deleteSecret),
		on("retried", "ChallengeRetried", issuerAt("step", stepCA.Directory, stepCA.Root, dns01), certificate("retried", "step")),
		on("limited", "RateLimited", issuerAt("limited", limitOrders(s, pebble), pebble.Bundle, dns01), certificate("limited", "limited")),
	)
	s.start(flags...)
	s.raise(on("no-address", "NoSolverAddress", withSolver("no-address", "http01: {ingress: {}}")...))
}

// limitOrders returns the directory of a proxy for the CA that answers each new order with a pause of an hour.
func limitOrders(s *scenario, ca *lab.CA) string {
	directory, err := url.Parse(ca.Directory)
	lab.Must(s.t, err)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: directory.Scheme, Host: directory.Host})
	proxy.Transport = ca.Client.Transport
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/order-plz" {
			proxy.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	s.t.Cleanup(server.Close)
	return server.URL + directory.Path
}

// raiseBesideCertManager has the reasons for which a new certificate is needed. While signpost works on a Certificate, the
// problem is what stops that work. They are problems of their own when it has stood aside, and nobody else is issuing.
func raiseBesideCertManager(s *scenario) {
	s.install = onBuiltIn(s.t)
	t, doomed := s.t, issuer("doomed", "selfSigned: {}")
	s.apply(selfSigned, doomed, certificate("changed", "doomed"), certificate("moved", "self"))
	s.start()
	s.awaitWell(0, 2)
	s.Cluster.Delete(t, s.Namespace, "---\n"+doomed)
	s.awaitProblem("IssuerNotFound", "/changed")
	flawed := []fault{
		on("missing", "DoesNotExist", certificate("missing", "absent")),
		on("empty", "MissingData", secret("empty", ""), certificate("empty", "absent")),
		on("junk", "InvalidKeyPair", secret("junk", "tls.crt: junk, tls.key: junk"), certificate("junk", "absent")),
		on("more-names", "SecretMismatch", issuedSecret(t, "more-names", 1, false), certificate("more-names", "absent", "ipAddresses: [192.0.2.1]")),
		on("premature", "InvalidChain", issuedSecret(t, "premature", -10, false), certificate("premature", "absent")),
		on("moved", "IncorrectIssuer", certificate("moved", "absent")),
		on("changed", "RequestChanged", certificate("changed", "doomed", "duration: 24h")),
	}
	for _, f := range flawed {
		s.apply(f.manifests...)
	}
	s.awaitStatus(func(status view.Status) bool { return countReady(status) == 0 && status.Problems == len(flawed) })

	s.apply("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: cert-manager-controller}, spec: {holderIdentity: it, leaseDurationSeconds: 3600}}")
	s.start()
	s.raise(on("missing", "CertManagerRunning"))
	for i, f := range flawed {
		// The Ready condition stays as signpost wrote it, and the Issuing condition goes.
		ready := s.Cluster.Kubectl(t, "get", "certificate", f.object, "--namespace="+s.Namespace, `-o=jsonpath={.status.conditions[?(@.type=="Ready")]}`)
		s.patchStatus("certificate/"+f.object, "conditions: ["+ready+"]")
		flawed[i] = f.inConditionOf("certificate")
	}
	s.raise(flawed...)
}
