package certs

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/test/lab"
)

func TestAllowRulesHoldWhenTheCAAsksForNoProof(t *testing.T) {
	t.Parallel()
	binding := base64.RawURLEncoding.EncodeToString([]byte("a key that the CA handed out, 32b+"))
	w := newWorld(t, lab.PebbleOptions{ExternalAccounts: map[string]string{"kid": binding}, Env: []string{"PEBBLE_AUTHZREUSE=100"}}).start()
	w.credential("eab", binding)
	w.acmeIssuer("externalAccountBinding: {keyID: kid, keySecretRef: {name: eab, key: value}}")
	killed := w.front.once(pathFinalize, func(http.ResponseWriter, func()) { w.operator.Kill() })
	w.request("open", "www.example.com")
	awaitClosed(t, killed)

	// The account has proved www, and one order for it is ready.
	w.request("new", "www.example.com")
	w.start("--allow=" + w.namespace + "=*.team.example.com")
	w.stalled("open", "NotAllowed")
	w.stalled("new", "NotAllowed")
	w.wantOrders(1)
}

func TestAnOrderSecretRemovesOnlyWhatItsNamespaceCouldHaveWritten(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.acmeIssuer()
	value := strings.Repeat("v", 43)
	var litter []string
	for record, domain := range map[string]string{
		"_acme-challenge.www.example.com": "www.example.com", "proof.example.com": "a.team.example.com", "_acme-challenge.a.team.example.com": "a.team.example.com",
	} {
		w.dns.Add(t, fmt.Sprintf("%s. 60 IN TXT %q", record, value))
		litter = append(litter, fmt.Sprintf(`{"domain":%q,"record":%q,"value":%q,"token":"guessed","issuer":{"kind":"ClusterIssuer","name":%q}}`, domain, record, value, w.namespace))
	}
	w.apply(`{apiVersion: v1, kind: Secret, stringData: {state.json: '{"v":1,"litter":[%s]}'},
  metadata: {name: edited, labels: {signpost.dev/order: "true"}, annotations: {signpost.dev/certificate: gone}}}`, strings.Join(litter, ","))
	w.start("--allow=" + w.namespace + "=*.team.example.com")
	lab.Eventually(t, func() error {
		if left := w.orderSecrets(); len(left) > 0 && strings.Contains(string(left[0].Data["state.json"]), "_acme-challenge.a.team") {
			return fmt.Errorf("its own challenge is still listed")
		}
		return nil
	})
	if records := w.dns.Records(t, zone); len(records) != 2 || strings.Contains(fmt.Sprint(records), "team") {
		t.Errorf("the zone has %q, want the two records of others", records)
	}
}

// signed is a Secret with an ECDSA pair for spec, signed by a CA of that name.
func (w *world) signed(name, ca string, spec certmanager.CertificateSpec, at time.Time) *corev1.Secret {
	w.t.Helper()
	var authority pki.Authority
	for _, spec := range []certmanager.CertificateSpec{{CommonName: ca, IsCA: true}, spec} {
		spec.PrivateKey = &certmanager.PrivateKey{Algorithm: pki.ECDSA}
		request, err := pki.ParseRequest(&spec)
		lab.Must(w.t, err)
		key, err := request.Key.Generate()
		lab.Must(w.t, err)
		authority.Signer, err = authority.Sign(request, key, at)
		lab.Must(w.t, err)
	}
	key, err := pki.EncodeKey(authority.Signer.Key, false)
	lab.Must(w.t, err)
	secret := &corev1.Secret{Data: map[string][]byte{"tls.key": key, "tls.crt": pki.EncodeChain(authority.Signer.Chain)}}
	secret.Namespace, secret.Name = w.namespace, name
	return secret
}

func TestAnOldCertificateThatKeepsComingBackIsNotRenewedInALoop(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	w.acmeIssuer("renewalInformationSource: None")
	old := w.signed("site", "ca", certmanager.CertificateSpec{DNSNames: []string{"site.example.com"}}, time.Now().AddDate(0, 0, -80))
	old.Annotations = map[string]string{"cert-manager.io/issuer-kind": "ClusterIssuer", "cert-manager.io/issuer-name": w.namespace}
	lab.Must(t, w.cluster.Client.Create(context.Background(), old.DeepCopy()))
	w.request("site", "site.example.com")
	for revision := 1; revision <= 3; revision++ {
		w.issued("site", revision)
		lab.Must(t, w.cluster.Client.Update(context.Background(), old.DeepCopy()))
	}
	c := w.await("site", func(s certmanager.CertificateStatus) bool {
		return s.Revision > 3 || s.Conditions.Get(certmanager.Issuing).Reason == "IssuedTooOften"
	})
	if w.wantOrders(3); !isReady(c.Status) {
		t.Errorf("the old certificate is still valid, but the conditions are %+v", c.Status.Conditions)
	}
}

func TestNoStandInIsKeptAndNoCAIsOverwritten(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.operator = w.run("--enable-certificate-owner-ref")
	w.selfSigned()
	for _, secret := range []client.Object{
		// This is how cert-manager leaves a temporary certificate.
		w.signed("site", "cert-manager.local", certmanager.CertificateSpec{CommonName: "site", Subject: &certmanager.Subject{SerialNumber: "1234567890"}}, time.Now()),
		w.signed("ca", "root", certmanager.CertificateSpec{CommonName: "ca", IsCA: true}, time.Now()),
	} {
		lab.Must(t, w.cluster.Client.Create(context.Background(), secret))
	}
	w.certify("site", "issuerRef: {name: self}, commonName: site, privateKey: {algorithm: ECDSA}")
	c := w.await("site", isReady)
	if w.pair("site").Leaf.Issuer.CommonName != "site" {
		t.Error("cert-manager's temporary certificate was taken for the real one")
	}
	if owners := w.secret("site").OwnerReferences; len(owners) != 1 || owners[0].UID != c.UID {
		t.Errorf("the Secret has the owners %v", owners)
	}

	w.apply("{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: ca}, spec: {ca: {secretName: ca}}}")
	w.certify("ca", "issuerRef: {name: ca}, commonName: leaf, privateKey: {algorithm: ECDSA}")
	if w.stalled("ca", "SecretInUse"); !w.pair("ca").Leaf.IsCA {
		t.Error("the CA's key is lost")
	}
}

func TestNoCertificateOverwritesTheKeyOfAnIssuer(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	account := w.namespace + "-account"
	w.acmeIssuer()
	w.request("first", "first.example.com")
	w.issued("first", 1)
	lab.Must(t, w.cluster.Client.Create(context.Background(), w.signed("root", "root", certmanager.CertificateSpec{CommonName: "root", IsCA: true}, time.Now())))
	w.apply("{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: ca}, spec: {ca: {secretName: root}}}")
	w.selfSigned()
	w.awaitIssuer("self", "IsReady")

	const leaf = "dnsNames: [site.example.com], privateKey: {algorithm: ECDSA}, issuerRef: "
	for _, c := range []struct{ name, secret, annotations, issuer, user string }{
		{"own-issuer", account, "", "{kind: ClusterIssuer, name: " + w.namespace + "}", "ClusterIssuer " + w.namespace},
		{"other-issuer", account, "", "{name: self}", "ClusterIssuer " + w.namespace},
		{"temporary", account, `cert-manager.io/issue-temporary-certificate: "true"`, "{name: absent}", "ClusterIssuer " + w.namespace},
		{"leaf", "root", "", "{name: self}", "Issuer ca"},
	} {
		key := string(w.secret(c.secret).Data["tls.key"])
		w.apply("{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: %s, annotations: {%s}}, spec: {secretName: %s, %s}}", c.name, c.annotations, c.secret, leaf+c.issuer)
		status := w.await(c.name, func(s certmanager.CertificateStatus) bool {
			return s.Conditions.Get(certmanager.Issuing).Reason == "SecretInUse" || string(w.secret(c.secret).Data["tls.key"]) != key
		}).Status
		if string(w.secret(c.secret).Data["tls.key"]) != key {
			t.Fatalf("%s: the issuer's key is lost", c.name)
		}
		contains(t, status.Conditions.Get(certmanager.Issuing).Message, c.user)
		if c.secret == account {
			w.remove(c.name, &certmanager.Certificate{})
		}
	}
	w.wantOrders(1)

	w.remove("ca", &certmanager.Issuer{})
	w.await("leaf", isReady)
}

func TestACAIssuerStopsBeingReadyWhenItsCAExpires(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.operator = w.run()
	w.barrier("barrier")
	store := func(left time.Duration) {
		ca := w.signed("root", "root", certmanager.CertificateSpec{CommonName: "root", IsCA: true, Duration: "1h"}, time.Now().Add(left-time.Hour))
		w.apply("{apiVersion: v1, kind: Secret, metadata: {name: root}, stringData: {tls.key: %q, tls.crt: %q}}", ca.Data["tls.key"], ca.Data["tls.crt"])
	}
	store(time.Hour)
	w.apply("{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: ca}, spec: {ca: {secretName: root}}}")
	w.awaitIssuer("ca", "KeyPairVerified")
	store(3 * time.Second)
	contains(t, w.awaitIssuer("ca", "ErrInvalidKeyPair"), "has expired")
	store(time.Hour)
	w.awaitIssuer("ca", "KeyPairVerified")
}
