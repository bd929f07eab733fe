package certs

import (
	"bytes"
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/test/lab"
)

// ecKey asks for a key that takes no time to make.
const ecKey = "privateKey: {algorithm: ECDSA}"

// caIssuer applies an Issuer with the name of its CA's Secret.
func (w *world) caIssuer(name string) {
	w.t.Helper()
	w.apply("{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: %s}, spec: {ca: {secretName: %[1]s}}}", name)
}

// store puts a pair into a Secret, as a person would.
func (w *world) store(secret *corev1.Secret) {
	w.t.Helper()
	w.apply("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {tls.key: %q, tls.crt: %q}}", secret.Name, secret.Data["tls.key"], secret.Data["tls.crt"])
}

func openssl(t lab.T, chain, roots []byte) error {
	dir := t.TempDir()
	file := lab.WriteFile(t, dir, "tls.crt", string(chain))
	result := lab.Exec(t, lab.Command{Name: "openssl", Args: []string{
		"verify", "-x509_strict", "-no-CApath", "-no-CAstore", "-CAfile", lab.WriteFile(t, dir, "ca.crt", string(roots)), "-untrusted", file, file,
	}})
	if result.Code != 0 {
		return fmt.Errorf("openssl: %s%s", result.Stdout, result.Stderr)
	}
	return nil
}

// recordLeaves returns a check of every state that the Secrets named leaf-… have had since the call:
// in each, every one verifies against every ca.crt. They must be at the given versions by then.
func (w *world) recordLeaves() (check func(names ...string)) {
	changes, err := w.cluster.Client.Watch(context.Background(), &corev1.SecretList{}, client.InNamespace(w.namespace))
	lab.Must(w.t, err)
	w.t.Cleanup(changes.Stop)
	return func(names ...string) {
		w.t.Helper()
		state, judged := map[string]*corev1.Secret{}, map[string]bool{}
		for slices.ContainsFunc(names, func(name string) bool {
			return state[name] == nil || state[name].ResourceVersion != w.secret(name).ResourceVersion
		}) {
			var event watch.Event
			select {
			case event = <-changes.ResultChan():
			case <-time.After(lab.Patience):
			}
			secret, ok := event.Object.(*corev1.Secret)
			if !ok {
				w.t.Fatalf("the watch gave %v", event)
			}
			if strings.HasPrefix(secret.Name, "leaf-") && secret.Data["tls.crt"] != nil {
				state[secret.Name] = secret
			}
			for name, leaf := range state {
				for peerName, peer := range state {
					if key := string(leaf.Data["tls.crt"]) + string(peer.Data["ca.crt"]); !judged[key] {
						judged[key] = true
						if err := openssl(w.t, leaf.Data["tls.crt"], peer.Data["ca.crt"]); err != nil {
							w.t.Fatalf("after a write of %s, %s does not trust %s: %v", secret.Name, peerName, name, err)
						}
					}
				}
			}
		}
	}
}

func (w *world) awaitRoots(name string, roots ...*x509.Certificate) {
	w.t.Helper()
	w.awaitSecret(name, func(s *corev1.Secret) bool {
		have, _ := pki.ParseChain(s.Data["ca.crt"])
		return slices.EqualFunc(have, roots, (*x509.Certificate).Equal)
	})
}

func TestLeavesTrustEachOtherAtEveryMomentOfARotation(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	check := w.recordLeaves()
	w.operator = w.run()
	w.selfSigned()
	w.caIssuer("root")
	w.caIssuer("middle")
	w.certify("root", "issuerRef: {name: self}, commonName: root, isCA: true, "+ecKey)
	w.certify("middle", "issuerRef: {name: root}, commonName: middle, isCA: true, "+ecKey)
	w.certify("leaf-a", "issuerRef: {name: root}, dnsNames: [a.svc], "+ecKey)
	w.certify("leaf-b", "issuerRef: {name: middle}, dnsNames: [b.svc], "+ecKey)
	old := w.issued("root", 1)
	if w.issued("leaf-a", 1); w.issued("leaf-b", 1).NotAfter.After(old.NotAfter) {
		t.Error("the leaf outlives its root")
	}

	// Within the hour that pods get, the root spreads and nothing is issued again, even across a restart.
	w.renew("root")
	root := w.issued("root", 2)
	w.certify("leaf-new", "issuerRef: {name: root}, dnsNames: [new.svc], "+ecKey)
	w.issued("leaf-new", 1)
	w.operator.Restart(t)
	w.barrier("barrier")
	for _, name := range []string{"leaf-a", "leaf-b"} {
		w.awaitRoots(name, old, root)
		w.issued(name, 1)
	}
	w.awaitRoots("leaf-new", root, old)

	w.operator.Stop(t)
	w.operator = w.run("--ca-rotation-delay=1s")
	for _, name := range []string{"root", "middle", "leaf-a", "leaf-b", "leaf-new"} {
		w.awaitRoots(name, root)
	}
	w.issued("leaf-b", 2)
	check("leaf-a", "leaf-b", "leaf-new")
}

func TestACAThatAPersonReplacesIsRotatedToo(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	check := w.recordLeaves()
	w.operator = w.run("--ca-rotation-delay=1s")
	replace := func(name, duration string) *x509.Certificate {
		r, err := pki.ParseRequest(&certmanager.CertificateSpec{CommonName: name, IsCA: true, Duration: duration, PrivateKey: &certmanager.PrivateKey{Algorithm: pki.ECDSA}})
		lab.Must(t, err)
		key, _ := r.Key.Generate()
		pair, err := new(pki.Authority).Sign(r, key, time.Now())
		lab.Must(t, err)
		encoded, _ := pki.EncodeKey(key, true)
		w.apply("{apiVersion: v1, kind: Secret, metadata: {name: root}, stringData: {tls.key: %q, tls.crt: %q}}", encoded, pki.EncodeChain(pair.Chain))
		return pair.Leaf()
	}
	replace("first", "30d")
	w.caIssuer("root")
	for _, name := range []string{"leaf-a", "leaf-b"} {
		w.certify(name, "issuerRef: {name: root}, dnsNames: [a.svc], "+ecKey)
		contains(t, w.stalled(name, "CAExpires"), "no Certificate renews it")
		w.cluster.AwaitEvent(t, w.namespace, name, "Issued", "when its CA expires")
	}
	root := replace("second", "3650d")
	for _, name := range []string{"leaf-a", "leaf-b"} {
		w.awaitRoots(name, root)
		w.issued(name, 2)
	}
	check("leaf-a", "leaf-b")
}

func TestCACrtFollowsARenewedCAAndIsRestored(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.operator = w.run()
	w.selfSigned()
	w.caIssuer("root")
	w.certify("root", "issuerRef: {name: self}, commonName: root, isCA: true, privateKey: {algorithm: ECDSA, rotationPolicy: Never}, nameConstraints: {permitted: {dnsDomains: [svc]}}")
	w.certify("leaf", "issuerRef: {name: root}, dnsNames: [a.svc], "+ecKey)
	w.issued("leaf", 1)
	w.renew("root")
	root := w.issued("root", 2)
	w.awaitRoots("leaf", root)
	for _, damage := range []string{`{"data":{"ca.crt":null}}`, `{"stringData":{"ca.crt":"damaged"}}`} {
		for _, name := range []string{"leaf", "root"} {
			w.patch(name, &corev1.Secret{}, damage)
			w.awaitRoots(name, root)
		}
	}
	w.issued("leaf", 1)
	lab.Must(t, openssl(t, w.secret("leaf").Data["tls.crt"], w.secret("leaf").Data["ca.crt"]))

	w.certify("outside", "issuerRef: {name: root}, dnsNames: [example.com], "+ecKey)
	if contains(t, w.stalled("outside", "CannotSign"), `"example.com" is not permitted`); w.get("outside", &corev1.Secret{}) == nil {
		t.Error("the certificate was stored")
	}
}

func TestALeafIsNotReadyOnceItsCAHasExpired(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	ca := w.signed("ca", "root", certmanager.CertificateSpec{CommonName: "ca", IsCA: true}, time.Now().AddDate(0, 0, -91))
	leaf := w.signed("leaf", "ca", certmanager.CertificateSpec{CommonName: "leaf"}, time.Now())
	// This is how a leaf that outlives its CA is made by a tool that does not check.
	signer, _ := pki.ParseKey(ca.Data["tls.key"])
	above, _ := pki.ParseChain(ca.Data["tls.crt"])
	chain, _ := pki.ParseChain(leaf.Data["tls.crt"])
	der, err := x509.CreateCertificate(nil, chain[0], above[0], chain[0].PublicKey, signer)
	lab.Must(t, err)
	leaf.Data["tls.crt"], leaf.Data["ca.crt"] = pki.EncodeChain([]*x509.Certificate{{Raw: der}}), ca.Data["tls.crt"]
	leaf.Annotations = map[string]string{"cert-manager.io/issuer-name": "ca"}
	lab.Must(t, w.cluster.Client.Create(context.Background(), leaf))
	w.store(ca)
	w.caIssuer("ca")
	w.certify("leaf", "issuerRef: {name: ca}, commonName: leaf, "+ecKey)
	w.operator = w.run()
	w.await("leaf", func(s certmanager.CertificateStatus) bool {
		ready := s.Conditions.Get(certmanager.Ready)
		return !ready.True() && ready.Reason == "InvalidChain" && strings.Contains(ready.Message, `"CN=ca" expired at`)
	})
	if !bytes.Equal(w.secret("leaf").Data["tls.crt"], leaf.Data["tls.crt"]) {
		t.Error("the Secret was changed")
	}
}
