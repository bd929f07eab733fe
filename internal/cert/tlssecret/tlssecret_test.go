package tlssecret

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	keystore "github.com/pavlo-v-chernykh/keystore-go/v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	pkcs12 "software.sslmate.com/src/go-pkcs12"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/pki"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func example(profile string) (Layout, *pki.Pair) {
	c := &certmanager.Certificate{Spec: certmanager.CertificateSpec{
		SecretName: "site", IssuerRef: certmanager.IssuerRef{Name: "self"}, DNSNames: []string{"a.example.com", "b.example.com"},
		Subject: &certmanager.Subject{Organizations: []string{"A, Inc"}}, PrivateKey: &certmanager.PrivateKey{Algorithm: pki.ECDSA},
		Keystores: &certmanager.Keystores{
			JKS:    &certmanager.JKS{Keystore: certmanager.Keystore{Create: true}, Alias: "Web"},
			PKCS12: &certmanager.PKCS12{Keystore: certmanager.Keystore{Create: true}, Profile: profile},
		},
	}}
	c.Name = "site"
	r := must(pki.ParseRequest(&c.Spec))
	return Layout{Certificate: c, Passwords: Passwords{[]byte("secret"), []byte("secret")}}, must(new(pki.Authority).Sign(r, must(r.Key.Generate()), time.Now()))
}

func TestKeystoresOpenAndAreNotRewritten(t *testing.T) {
	for _, profile := range []string{"", "LegacyDES", "Modern2023", "Modern2026"} {
		layout, pair := example(profile)
		secret := must(layout.Store(nil, pair, Stamp{}))
		if _, leaf, _, err := pkcs12.DecodeChain(secret.Data["keystore.p12"], "secret"); err != nil || !leaf.Equal(pair.Leaf()) {
			t.Errorf("%s: %v", profile, err)
		}
		jks := keystore.New()
		if err := jks.Load(bytes.NewReader(secret.Data["keystore.jks"]), []byte("secret")); err != nil || !jks.IsPrivateKeyEntry("web") || !jks.IsTrustedCertificateEntry("ca") {
			t.Errorf("the JKS has %v: %v", jks.Aliases(), err)
		}
		if diff := cmp.Diff(secret, must(layout.Refresh(secret, must(Read(secret)).Pair))); diff != "" {
			t.Errorf("%s: a second pass changes the Secret: %s", profile, diff)
		}
		layout.Passwords.JKS = []byte("another")
		if bytes.Equal(must(layout.Refresh(secret, pair)).Data["keystore.jks"], secret.Data["keystore.jks"]) {
			t.Error("a new password left the JKS as it was")
		}
	}
}

func TestMetadataIsWhatCertManagerLooksFor(t *testing.T) {
	layout, pair := example("")
	secret := must(layout.Store(nil, pair, Stamp{}))
	delete(secret.Annotations, annotationStamp)
	delete(secret.Annotations, annotationKeystores)
	want := map[string]string{}
	for key, value := range map[string]string{
		"certificate-name": "site", "issuer-name": "self", "issuer-kind": "", "issuer-group": "", "common-name": "",
		"alt-names": "a.example.com,b.example.com", "ip-sans": "", "uri-sans": "", "subject-organizations": `"A, Inc"`,
	} {
		want["cert-manager.io/"+key] = value
	}
	if diff := cmp.Diff(want, secret.Annotations); diff != "" || secret.Labels["controller.cert-manager.io/fao"] != "true" {
		t.Errorf("labels %v, annotations %s", secret.Labels, diff)
	}
	if key := string(secret.Data["tls.key"]); !strings.HasPrefix(key, "-----BEGIN EC PRIVATE KEY") {
		t.Errorf("the key starts with %.30s", key)
	}
}

func TestAStampLapsesWhenAnotherToolRenews(t *testing.T) {
	layout, pair := example("")
	secret := must(layout.Store(nil, pair, Stamp{Request: "abc"}))
	if got := must(Read(secret)).Stamp.Request; got != "abc" {
		t.Errorf("the stamp says %q", got)
	}
	_, next := example("")
	secret.Data["tls.crt"] = pki.EncodeChain(next.Chain)
	if _, err := Read(secret); err == nil {
		t.Error("a certificate for another key was taken")
	}
	secret.Data["tls.key"] = must(pki.EncodeKey(next.Key, true))
	if got := must(Read(secret)).Stamp; got != (Stamp{}) {
		t.Errorf("the stamp says %+v", got)
	}
}

func FuzzRefreshMendsAnyKeystore(f *testing.F) {
	layout, pair := example("")
	good := must(layout.Store(nil, pair, Stamp{}))
	f.Add(good.Data["keystore.jks"][:90], good.Data["keystore.p12"][:200])
	f.Fuzz(func(t *testing.T, jks, p12 []byte) {
		secret := &corev1.Secret{Data: good.DeepCopy().Data}
		secret.Data["keystore.jks"], secret.Data["keystore.p12"] = jks, p12
		mended := must(layout.Refresh(secret, pair))
		if _, _, _, err := pkcs12.DecodeChain(mended.Data["keystore.p12"], "secret"); err != nil {
			t.Error(err)
		}
		if err := keystore.New().Load(bytes.NewReader(mended.Data["keystore.jks"]), []byte("secret")); err != nil {
			t.Error(err)
		}
	})
}

func TestKeystoresWithoutADigestStayUntilWhatTheyAreMadeFromChanges(t *testing.T) {
	layout, pair := example("")
	secret := must(layout.Store(nil, pair, Stamp{}))
	delete(secret.Annotations, annotationKeystores)
	layout.AssumedDigest = layout.KeystoreDigest(secret.Data)
	if diff := cmp.Diff(secret, must(layout.Refresh(secret, pair))); diff != "" {
		t.Errorf("the Secret is changed: %s", diff)
	}

	_, other := example("")
	pair.CA = append(pair.CA, other.Leaf())
	secret = must(layout.Refresh(secret, pair))
	if roots, err := pkcs12.DecodeTrustStore(secret.Data["truststore.p12"], "secret"); len(roots) != 2 || secret.Annotations[annotationKeystores] == "" {
		t.Errorf("after a new root the truststore has %d roots (%v), and the annotations are %v", len(roots), err, secret.Annotations)
	}
}

func TestABoughtKeyStaysForeignAfterSignpostHasEncodedItAnew(t *testing.T) {
	layout, own := example("")
	layout.Certificate.Spec.PrivateKey.Encoding = "PKCS8"
	secret := must(layout.Store(nil, own, Stamp{}))
	secret.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: FieldManager, FieldsV1: &metav1.FieldsV1{}}}
	if err := secret.ManagedFields[0].FieldsV1.UnmarshalJSON([]byte(`{"f:data":{"f:tls.key":{}}}`)); err != nil || HasForeignKey(secret) {
		t.Fatalf("signpost's own key counts as foreign (%v)", err)
	}

	// Someone puts a pair over signpost's. By encoding that key as the spec asks, signpost becomes the field's only manager again.
	_, bought := example("")
	secret.Data["tls.key"], secret.Data["tls.crt"] = must(pki.EncodeKey(bought.Key, false)), pki.EncodeChain(bought.Chain)
	if secret = must(layout.Refresh(secret, bought)); !HasForeignKey(secret) {
		t.Error("the next renewal would replace the bought key and keep no copy")
	}
	if secret.Data["tls.crt"] = nil; !HasForeignKey(secret) {
		t.Error("once its certificate is damaged, the bought key would be replaced with no copy kept")
	}
}
