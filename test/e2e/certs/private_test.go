package certs

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	pkcs12 "software.sslmate.com/src/go-pkcs12"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

// chart is what other operators install, all at once and in the worst order.
const chart = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: NS, annotations: {cert-manager.io/inject-ca-from: NS/leaf}}
webhooks:
- {name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: NS, name: hook}}}
- {name: b.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: NS, name: hook}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: NS, annotations: {cert-manager.io/inject-ca-from-secret: NS/root}}
webhooks: [{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: NS, name: hook}}}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.NS.example.com, annotations: {certmanager.k8s.io/inject-ca-from: NS/leaf}}
spec:
  group: NS.example.com
  scope: Namespaced
  names: {kind: Thing, plural: things}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: NS, name: hook}}}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.api.NS.example.com, annotations: {cert-manager.io/inject-ca-from: NS/leaf}}
spec: {group: api.NS.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: NS, name: hook}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: leaf}
spec: {secretName: leaf, dnsNames: [hook.NS.svc], issuerRef: {kind: ClusterIssuer, name: NS}}
---
apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata: {name: NS}
spec: {ca: {secretName: root}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: root}
spec: {secretName: root, isCA: true, commonName: root, privateKey: {algorithm: ECDSA}, issuerRef: {name: self}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self}
spec: {selfSigned: {}}
`

// Not parallel, since this operator watches every namespace, and an APIService without a server upsets discovery.
func TestAChartGetsItsCAInjected(t *testing.T) {
	w := bareWorld(t)
	manifests := strings.ReplaceAll(chart, "NS", w.namespace)
	w.apply("%s", manifests)
	defer w.cluster.Delete(t, w.namespace, manifests)
	w.operator = w.run("--namespace=")
	defer w.operator.Stop(t)
	objects, err := cluster.Decode(manifests)
	lab.Must(t, err)
	awaitBundle := func(object *unstructured.Unstructured, times int, bundle []byte) {
		t.Helper()
		lab.Eventually(t, func() error {
			lab.Must(t, w.cluster.Client.Get(context.Background(), client.ObjectKeyFromObject(object), object))
			if n := strings.Count(fmt.Sprint(object.Object), "caBundle:"+base64.StdEncoding.EncodeToString(bundle)); n != times {
				return fmt.Errorf("the %s has the bundle %d times, want %d", object.GetKind(), n, times)
			}
			return nil
		})
	}
	leaf, root := w.issued("leaf", 1), w.secret("root").Data["tls.crt"]
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(root)
	_, err = leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "hook." + w.namespace + ".svc"})
	lab.Must(t, err)
	awaitBundle(objects[0], 2, root)
	awaitBundle(objects[2], 1, root)
	awaitBundle(objects[3], 1, root)

	lab.Eventually(t, func() error {
		if events := fmt.Sprint(w.cluster.Events(t, "default", w.namespace)); !strings.Contains(events, "allow-direct-injection") {
			return fmt.Errorf("no event asks for the Secret's consent")
		}
		return nil
	})
	awaitBundle(objects[1], 0, root)
	w.patch("root", &corev1.Secret{}, `{"metadata":{"annotations":{"cert-manager.io/allow-direct-injection":"true"}}}`)
	awaitBundle(objects[1], 1, root)

	w.renew("root")
	w.issued("root", 2)
	awaitBundle(objects[1], 1, slices.Concat(w.secret("root").Data["tls.crt"], root))
}

func (w *world) patch(name string, kind client.Object, patch string) {
	w.t.Helper()
	kind.SetNamespace(w.namespace)
	kind.SetName(name)
	lab.Must(w.t, w.cluster.Client.Patch(context.Background(), kind, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (w *world) awaitSecret(name string, check func(*corev1.Secret) bool) (secret *corev1.Secret) {
	w.t.Helper()
	lab.Eventually(w.t, func() error {
		if secret = w.secret(name); !check(secret) {
			return fmt.Errorf("the Secret has %v and the keys %v", secret.Labels, slices.Collect(maps.Keys(secret.Data)))
		}
		return nil
	})
	return secret
}

func TestTheSecretFollowsItsSpecAndKeepsWhatIsNotOurs(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.operator = w.run()
	w.selfSigned()
	w.apply("{apiVersion: v1, kind: Secret, metadata: {name: site, labels: {theirs: kept}}, stringData: {extra: kept}}")
	const base = "issuerRef: {name: self}, dnsNames: [site.example.com], privateKey: {algorithm: ECDSA, rotationPolicy: Never}, future: {field: kept}"
	w.certify("site", base+`, secretTemplate: {labels: {ours: a}}, additionalOutputFormats: [{type: DER}, {type: CombinedPEM}],
		keystores: {jks: {create: true, password: changeit}, pkcs12: {create: true, profile: Modern2023, passwordSecretRef: {name: password, key: p}}}`)
	w.stalled("site", "SecretUnavailable")
	w.apply("{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {p: first}}")
	first := w.issued("site", 1)
	want := []string{"ca.crt", "extra", "key.der", "keystore.jks", "keystore.p12", "tls-combined.pem", "tls.crt", "tls.key", "truststore.jks", "truststore.p12"}
	if secret := w.secret("site"); !slices.Equal(slices.Sorted(maps.Keys(secret.Data)), want) || secret.Labels["ours"] != "a" || secret.Type != corev1.SecretTypeOpaque {
		t.Errorf("the Secret has %v, the type %s and the keys %v", secret.Labels, secret.Type, slices.Sorted(maps.Keys(secret.Data)))
	}

	w.apply("{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {p: second}}")
	w.awaitSecret("site", func(s *corev1.Secret) bool {
		_, leaf, _, err := pkcs12.DecodeChain(s.Data["keystore.p12"], "second")
		return err == nil && leaf.Equal(first)
	})
	w.certify("site", base)
	w.awaitSecret("site", func(s *corev1.Secret) bool {
		return len(s.Data) == 4 && s.Data["extra"] != nil && s.Labels["theirs"] == "kept" && s.Labels["ours"] == ""
	})
	if !w.issued("site", 1).Equal(first) {
		t.Error("a change of formats issued a new certificate")
	}

	w.certify("site", base+", duration: 30d, usages: [server auth]")
	if second := w.issued("site", 2); len(second.ExtKeyUsage) != 1 || !bytes.Equal(second.RawSubjectPublicKeyInfo, first.RawSubjectPublicKeyInfo) {
		t.Error("the new certificate lacks the usage, or has another key")
	}
	contains(t, w.cluster.Kubectl(t, "get", "-n", w.namespace, "cert/site", "-o", "jsonpath={.spec.future}"), "kept")
	w.patch("site", &corev1.Secret{}, `{"stringData":{"tls.crt":"broken"}}`)
	w.issued("site", 3)

	w.apply("{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: rival}, spec: {secretName: site, commonName: rival, issuerRef: {name: self}, privateKey: {algorithm: Ed25519}}}")
	w.await("rival", func(s certmanager.CertificateStatus) bool {
		return s.Conditions.Get(certmanager.Ready).Reason == "SecretInUse"
	})
	w.certify("site", strings.Replace(base, "ECDSA", "RSA", 1))
	w.stalled("site", "CannotRegenerateKey")
	w.remove("site", &certmanager.Certificate{})
	if w.await("rival", isReady); w.pair("site").Leaf.Subject.CommonName != "rival" {
		t.Error("the other Certificate did not take the Secret over")
	}
}

func TestCertificatesFollowTheirIngress(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.operator = w.run("--default-issuer-name=self")
	w.selfSigned()
	ingress := func(annotations, tls string) {
		w.apply(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: app, labels: {app: a}, annotations: {cert-manager.io/private-key-algorithm: ECDSA, %s}},
  spec: {tls: [%s], defaultBackend: {service: {name: a, port: {number: 80}}}}}`, annotations, tls)
	}
	const two = "{hosts: [a.example.com], secretName: one}, {hosts: [b.example.com], secretName: one}, {hosts: [c.example.com], secretName: two}"
	ingress(`kubernetes.io/tls-acme: "True"`, two+", {hosts: [d.example.com]}")
	if leaf := w.issued("one", 1); !slices.Equal(leaf.DNSNames, []string{"a.example.com", "b.example.com"}) {
		t.Errorf("the certificate is for %q", leaf.DNSNames)
	}
	w.issued("two", 1)
	contains(t, w.cluster.AwaitEvent(t, w.namespace, "app", "BadConfig").Message, "d.example.com")

	w.remove("two", &certmanager.Certificate{})
	if c := w.await("two", isReady); c.Labels["app"] != "a" || c.OwnerReferences[0].Name != "app" {
		t.Errorf("it came back as %+v", c.ObjectMeta)
	}
	ingress(`certmanager.k8s.io/issuer: self, cert-manager.io/duration: 30d`, "{hosts: [a.example.com], secretName: one}")
	leaf := w.issued("one", 2)
	if days := leaf.NotAfter.Sub(leaf.NotBefore).Hours() / 24; days != 30 {
		t.Errorf("it lives %v days", days)
	}
	w.cluster.AwaitEvent(t, w.namespace, "app", "DeleteCertificate")
	if w.get("two", &certmanager.Certificate{}) == nil || w.get("two", &corev1.Secret{}) != nil {
		t.Error("the Certificate should be gone, and its Secret kept")
	}

	w.patch("app", &networkingv1.Ingress{}, `{"metadata":{"annotations":{"cert-manager.io/duration":"a month"}}}`)
	lab.Eventually(t, func() error {
		if !strings.Contains(fmt.Sprint(w.cluster.Events(t, w.namespace, "app")), "cert-manager.io/duration") {
			return fmt.Errorf("no event names the annotation")
		}
		return nil
	})
	if !w.issued("one", 2).Equal(leaf) {
		t.Error("an annotation that does not parse changed the certificate")
	}
}
