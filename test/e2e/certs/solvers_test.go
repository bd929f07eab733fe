package certs

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
	"github.com/signpost-dev/signpost/test/standin/nameserver"
	"github.com/signpost-dev/signpost/test/standin/route53"
)

// briefLag is that of a provider in the tests that are about something else.
var briefLag = nameserver.Lag{Near: 100 * time.Millisecond, Far: 700 * time.Millisecond}

func (w *world) credential(name, value string) {
	w.t.Helper()
	w.apply("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {value: %q}}", name, value+"\n")
}

// awaitIssuer waits for the reason of an issuer's Ready condition, and returns its message.
func (w *world) awaitIssuer(name, reason string) (message string) {
	w.t.Helper()
	lab.Eventually(w.t, func() error {
		var issuer certmanager.Issuer
		if err := w.get(name, &issuer); err != nil {
			return err
		}
		ready := issuer.Status.Conditions.Get(certmanager.Ready)
		if message = ready.Message; ready.Reason != reason || ready.ObservedGeneration != issuer.Generation {
			return fmt.Errorf("the issuer %s is %+v", name, ready)
		}
		return nil
	})
	return message
}

// tenantIssuer is acmeIssuer as an Issuer, and tenantRequest a Certificate for it.
func (w *world) tenantIssuer(fields ...string) {
	w.t.Helper()
	w.apply("%s", strings.Replace(w.acmeManifest(fields...), "ClusterIssuer", "Issuer", 1))
}

func (w *world) tenantRequest(name, host string) {
	w.t.Helper()
	w.certify(name, fmt.Sprintf("issuerRef: {name: %s}, privateKey: {algorithm: ECDSA}, dnsNames: [%q]", w.namespace, host))
}

// expectUnseen looks for a credential wherever signpost writes.
func (w *world) expectUnseen(credentials ...string) {
	w.t.Helper()
	said := w.operator.Logs() + w.operator.Get(w.t, "/metrics") + w.operator.Get(w.t, "/") +
		w.cluster.Kubectl(w.t, "get", "-n", w.namespace, "events,certificates,issuers", "-o", "json")
	for _, credential := range credentials {
		if strings.Contains(said, credential) {
			w.t.Errorf("the credential %s was shown", credential)
		}
	}
}

func TestTheRFC2136SolverNeedsOnlyAKeyForTXTRecords(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.operator = w.run("--dns01-recursive-nameservers="+w.dns.Addr, "--log-level=debug")
	key := w.dns.ChallengeKey
	w.tenantIssuer(fmt.Sprintf("solvers: [{dns01: {rfc2136: {nameserver: %q, tsigKeyName: %s, tsigSecretSecretRef: {name: tsig, key: value}}}}]", w.dns.Addr, key.Name))
	w.tenantRequest("site", "*.example.com")
	contains(t, w.awaitIssuer(w.namespace, "InvalidSolver"), "/tsig does not exist")
	contains(t, w.stalled("site", "IssuerNotReady"), "/tsig does not exist")

	wrong := base64.StdEncoding.EncodeToString([]byte("not the right key"))
	w.credential("tsig", wrong)
	w.stalled("site", "AccessDenied")
	w.credential("tsig", key.Secret)
	w.issued("site", 1)
	w.wantOrders(1)
	if n := w.dns.Transfers(t); n != 0 {
		t.Errorf("it asked for %d zone transfers", n)
	}
	w.awaitClean()
	line := func(secret string) string { return strings.Split(string(w.secret(secret).Data["tls.key"]), "\n")[1] }
	w.expectUnseen(key.Secret, wrong, line("site"), line(w.namespace+"-account"))
}

func TestAFailedCleanupDoesNotHoldUpTheCertificate(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	api := cloudflare.Start(t, zone)
	api.SetLag(briefLag)
	w.useCA(nameserver.Serve(t, lab.FromAll(api.DNS, api.FarDNS)))
	w.env = []string{"CLOUDFLARE_BASE_URL=" + api.URL}
	w.operator = w.run("--dns01-recursive-nameservers="+api.DNS, "--dns01-recursive-nameservers-only", "--dns01-propagation-pause=1s")
	w.credential("token", api.Token)
	w.tenantIssuer("solvers: [{dns01: {cloudflare: {apiTokenSecretRef: {name: token, key: value}}}}]")
	w.tenantRequest("plain", "plain.example.com")
	w.issued("plain", 1)
	w.awaitClean()

	for _, name := range []string{"running", "restarted"} {
		api.SetFaults(cloudflare.Faults{Before: func(r cloudflare.Request) *cloudflare.Failure {
			if len(r.Deletes) > 0 {
				return cloudflare.Unavailable()
			}
			return nil
		}})
		w.tenantRequest(name, name+".example.com")
		w.issued(name, 1)
		contains(t, w.cluster.AwaitEvent(t, w.namespace, name, "CleanupFailed").Message, "_acme-challenge."+name+".example.com")
		if orderSecret := w.orderSecrets()[0]; orderSecret.Data["tls.key"] != nil {
			t.Error("the order Secret still holds the key")
		}
		if name == "restarted" {
			w.operator.Restart(t)
		}
		api.SetFaults(cloudflare.Faults{})
		w.awaitClean()
	}
	if left := api.Records(zone); len(left) > 0 {
		t.Errorf("left in the zone: %v", left)
	}
	w.wantOrders(3)
	w.expectUnseen(api.Token)
}

func TestOnlyAClusterIssuerGetsSignpostsAWSCredentials(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	aws := route53.Start(t, zone)
	aws.Put(t, zone, route53.NewSet("_acme-challenge.example.com", "TXT", 300, `"kept"`))
	before := fmt.Sprint(aws.Records(t, zone))
	aws.SetLag(nameserver.Lag{Far: 2 * time.Second})
	w.useCA(nameserver.Serve(t, lab.FromAll(aws.DNSAddr, aws.FarDNSAddr)))
	w.env = aws.Env()
	w.operator = w.run("--dns01-recursive-nameservers="+aws.DNSAddr, "--dns01-recursive-nameservers-only")
	const ambient = "solvers: [{dns01: {route53: {region: us-east-1}}}]"
	w.acmeIssuer(ambient)
	w.request("admin", "example.com", "*.example.com")
	w.issued("admin", 1)

	w.tenantIssuer(ambient)
	contains(t, w.awaitIssuer(w.namespace, "InvalidSolver"), "give an access key")
	key := aws.AddKey()
	w.credential("aws", key.Secret)
	w.tenantIssuer(fmt.Sprintf("solvers: [{dns01: {route53: {accessKeyID: %s, secretAccessKeySecretRef: {name: aws, key: value}}}}]", key.ID))
	w.tenantRequest("tenant", "tenant.example.com")
	w.issued("tenant", 1)
	w.wantOrders(2)
	w.awaitClean()
	if after := fmt.Sprint(aws.Records(t, zone)); after != before {
		t.Errorf("the zone has %s, want %s", after, before)
	}
}

func TestAccountBindingProfileAndPreferredChain(t *testing.T) {
	t.Parallel()
	const sixDays = 160 * time.Hour
	binding := base64.RawURLEncoding.EncodeToString([]byte("a key that the CA handed out, 32b+"))
	w := newWorld(t, lab.PebbleOptions{
		ExternalAccounts: map[string]string{"kid": binding}, Env: []string{"PEBBLE_ALTERNATE_ROOTS=1"},
		Profiles: map[string]time.Duration{"classic": 90 * 24 * time.Hour, "shortlived": sixDays},
	}).start("--allow=*=*.example.com")
	w.tenantIssuer()
	contains(t, w.awaitIssuer(w.namespace, "ErrRegisterACMEAccount"), "externalAccountRequired")

	w.credential("eab", binding+"==")
	const bound = "externalAccountBinding: {keyID: kid, keySecretRef: {name: eab, key: value}}"
	w.tenantIssuer(bound, "profile: brief")
	w.tenantRequest("site", "site.example.com")
	contains(t, w.stalled("site", "Failed"), `"classic" "shortlived"`)

	alternate := w.ca.AlternateRoot(t).Subject.CommonName
	w.tenantIssuer(bound, "profile: shortlived", "preferredChain: "+alternate, "renewalInformationSource: None")
	leaf := w.issued("site", 1)
	if lifetime := leaf.NotAfter.Sub(leaf.NotBefore); (lifetime - sixDays).Abs() > time.Minute {
		t.Errorf("it lives %s", lifetime)
	}
	chain := w.pair("site").Certificate
	if !strings.Contains(string(chain[len(chain)-1]), alternate) {
		t.Errorf("the chain does not lead to %s", alternate)
	}
	renewal := w.await("site", func(certmanager.CertificateStatus) bool { return true }).Status.RenewalTime
	if left := leaf.NotAfter.Sub(renewal.Time); left < sixDays/2-time.Minute || left > sixDays/2+2*time.Hour {
		t.Errorf("it is renewed %s before it expires, want half of its life", left)
	}
}

func TestWhatSignpostLacksIsSaidOnTheObject(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.operator = w.run()
	acme := func(solver string) string {
		return fmt.Sprintf("acme: {server: 'https://%s/dir', privateKeySecretRef: {name: account}, solvers: [%s]}", lab.FreeAddr(t), solver)
	}
	for name, spec := range map[string]string{
		"aws": fmt.Sprintf("vault: {server: 'https://%s', path: pki, auth: {aws: {role: a}}}", lab.FreeAddr(t)), "Venafi": "venafi: {zone: a}",
		"akamai": acme("{dns01: {akamai: {serviceConsumerDomain: a}}}"),
	} {
		w.apply("{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: %s}, spec: {%s}}", strings.ToLower(name), spec)
		contains(t, w.awaitIssuer(strings.ToLower(name), "Unsupported"), name)
	}
	w.apply("{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: down}, spec: {%s}}", acme(""))
	contains(t, w.awaitIssuer("down", "ErrRegisterACMEAccount"), "cannot reach the CA")

	w.certify("foreign", "issuerRef: {name: a, kind: Origin, group: example.com}, commonName: a")
	w.step("foreign", "the cluster has no kind")
	for spec, want := range map[string]string{
		"issuerRef: {name: a}": "at least one of", "issuerRef: {name: a}, commonName: a, duration: 5m": "at least 1h",
		"issuerRef: {name: a}, commonName: a, privateKey: {algorithm: ECDSA, size: 2048}": "256, 384 or 521",
		"issuerRef: {name: a}, literalSubject: 'CN=a,XX=b'":                               "each part must read NAME=value",
		"issuerRef: {name: a}, otherNames: [{oid: BAD_OID, utf8Value: a}]":                "otherNames[0].oid",
		"issuerRef: {name: a}, otherNames: [{oid: 1.2.3}]":                                "otherNames[0].utf8Value",
		"issuerRef: {name: a}, commonName: a, signatureAlgorithm: ECDSAWithSHA256":        "must suit",
	} {
		err := w.cluster.TryApply(w.namespace, "{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: bad}, spec: {secretName: a, "+spec+"}}")
		contains(t, fmt.Sprint(err), want)
	}
	w.certify("good", `issuerRef: {name: a}, literalSubject: 'cn=Jo\, Jr + UID=1, 2.5.4.12=x', otherNames: [{oid: 1.3.6.1.4.1.311.20.2.3, utf8Value: a}],
		privateKey: {algorithm: ECDSA}, signatureAlgorithm: ECDSAWithSHA384`)
}

func TestAMendedSolverCleansUpAfterTheBrokenOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.operator = w.run("--dns01-recursive-nameservers=" + w.dns.Addr)
	w.credential("tsig", w.dns.ChallengeKey.Secret)
	solve := func(key, secret string) {
		w.tenantIssuer(fmt.Sprintf("solvers: [{dns01: {rfc2136: {nameserver: %q, tsigKeyName: %s, tsigSecretSecretRef: {name: %s, key: value}}}}]", w.dns.Addr, key, secret))
	}
	solve(w.dns.ChallengeKey.Name, w.namespace+"/tsig")
	contains(t, w.awaitIssuer(w.namespace, "InvalidSolver"), "is not the name of a Secret")
	solve("misspelt", "tsig")
	w.tenantRequest("site", "site.example.com")
	w.stalled("site", "AccessDenied")

	w.remove("site", &certmanager.Certificate{})
	solve(w.dns.ChallengeKey.Name, "tsig")
	w.awaitClean()
}
