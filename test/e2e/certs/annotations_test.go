package certs

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

// pairMadeElsewhere is a self-signed certificate that began some time ago, and its key, as base64 of PEM.
func pairMadeElsewhere(t lab.T, name string, age time.Duration) (crt, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	lab.Must(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, NotBefore: time.Now().Add(-age), NotAfter: time.Now().AddDate(1, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	lab.Must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	lab.Must(t, err)
	encode := func(kind string, der []byte) string {
		return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return encode("CERTIFICATE", der), encode("PRIVATE KEY", keyDER)
}

func (w *world) ingress(name, annotations string) {
	w.t.Helper()
	w.apply(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %[1]s, annotations: {%s}},
  spec: {tls: [{hosts: [%[1]s.example.com], secretName: %[1]s}], defaultBackend: {service: {name: a, port: {number: 80}}}}}`, name, annotations)
}

const quickKey = "cert-manager.io/private-key-algorithm: ECDSA, "

func TestABoughtPairSurvivesTLSACMEFalse(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.operator = w.run("--default-issuer-name=self", "--enable-certificate-owner-ref")
	w.selfSigned()
	crt, key := pairMadeElsewhere(t, "bought.example.com", time.Hour)
	buy := func(name string) {
		w.ingress(name, `kubernetes.io/tls-acme: "false"`)
		w.patch(name, &corev1.Secret{}, fmt.Sprintf(`{"data": {"tls.crt": %q, "tls.key": %q}}`, crt, key))
	}
	for _, name := range []string{"running", "stopped"} {
		w.ingress(name, quickKey+`kubernetes.io/tls-acme: "true"`)
		w.issued(name, 1)
	}
	buy("running")
	w.cluster.AwaitEvent(t, w.namespace, "running", "DeleteCertificate")
	w.operator.Stop(t)
	buy("stopped")
	w.operator.Restart(t)
	w.cluster.AwaitEvent(t, w.namespace, "stopped", "DeleteCertificate")
	w.barrier("barrier")
	for _, name := range []string{"running", "stopped"} {
		if got := w.pair(name).Leaf.Subject.CommonName; got != "bought.example.com" || len(w.secret(name).OwnerReferences) > 0 {
			t.Errorf("the Secret %s is for %q, and is owned by %v", name, got, w.secret(name).OwnerReferences)
		}
		if err := w.get(name, &certmanager.Certificate{}); !apierrors.IsNotFound(err) {
			t.Errorf("the Certificate %s is still there: %v", name, err)
		}
	}
}

func TestAnEmptyIssuerIsAbsentAndAnUnusedAnnotationIsNamed(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.operator = w.run("--default-issuer-name=self")
	w.selfSigned()
	w.apply("{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: %s}, spec: {selfSigned: {}}}", w.namespace)
	w.ingress("default", quickKey+`kubernetes.io/tls-acme: "true", cert-manager.io/issuer: "", cert-manager.io/cluster-issuer: " "`)
	w.ingress("global", quickKey+`cert-manager.io/issuer: "", cert-manager.io/issuer-kind: Issuer, cert-manager.io/cluster-issuer: `+w.namespace)
	w.ingress("local", quickKey+`cert-manager.io/issuer: self, cert-manager.io/cluster-issuer: "", cert-manager.io/uri-sans: "spiffe://a",
    cert-manager.io/ignore-tls-listeners: a, acme.cert-manager.io/http01-edit-in-place: "yes"`)
	w.ingress("typo", "cert-manager.io/clusterissuer: a")
	for _, name := range []string{"default", "global", "local"} {
		w.issued(name, 1)
	}
	for _, words := range [][]string{{"uri-sans", "only a Certificate"}, {"ignore-tls-listeners", "Gateway"}, {"edit-in-place", "true or false"}} {
		w.cluster.AwaitEvent(t, w.namespace, "local", "BadConfig", words...)
	}
	w.cluster.AwaitEvent(t, w.namespace, "typo", "BadConfig", "clusterissuer", "spelling")
}

// applyUnforced is a server-side apply that fails on a conflict, as kubectl's does.
func (w *world) applyUnforced(manifest string) {
	w.t.Helper()
	objects, err := cluster.Decode(manifest)
	lab.Must(w.t, err)
	lab.Must(w.t, w.cluster.Client.Apply(context.Background(), client.ApplyConfigurationFromUnstructured(objects[0]), client.FieldOwner("lab")))
}

// awaitObject waits until the text of an object, without its managed fields, passes a check and signpost owns none of it.
func (w *world) awaitObject(manifest string, check func(text string) bool) {
	w.t.Helper()
	objects, err := cluster.Decode(manifest)
	lab.Must(w.t, err)
	lab.Eventually(w.t, func() error {
		o := &unstructured.Unstructured{}
		o.SetGroupVersionKind(objects[0].GroupVersionKind())
		lab.Must(w.t, w.get(objects[0].GetName(), o))
		owners := fmt.Sprint(o.GetManagedFields())
		if o.SetManagedFields(nil); strings.Contains(owners, "signpost") || !check(fmt.Sprint(o.Object)) {
			return fmt.Errorf("it is %v, with the managers %s", o.Object, owners)
		}
		return nil
	})
}

func TestInjectionDropsAReplacedCAAndOwnsNothing(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	old, _ := pairMadeElsewhere(t, "old", 100*time.Hour)
	current, _ := pairMadeElsewhere(t, "current", 25*time.Hour)
	decode := func(text string) []byte {
		data, _ := base64.StdEncoding.DecodeString(text)
		return data
	}
	crd := func(plural, conversion string) string {
		return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: %[1]s.%[2]s.example.com, annotations: {cert-manager.io/inject-ca-from-secret: %[2]s/ca}},
  spec: {group: %[2]s.example.com, scope: Namespaced, names: {kind: X%[1]s, plural: %[1]s, singular: x%[1]s}, conversion: %[3]s,
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, plural, w.namespace, conversion)
	}
	const webhook = "{strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: hook}%s}}}"
	fresh := crd("fresh", fmt.Sprintf(webhook, ""))
	rotated := crd("rotated", fmt.Sprintf(webhook, ", caBundle: "+base64.StdEncoding.EncodeToString(slices.Concat(decode(old), decode(current)))))
	w.apply(`{apiVersion: v1, kind: Secret, metadata: {name: ca, annotations: {cert-manager.io/allow-direct-injection: "true"}}, data: {ca.crt: %s}}`, current)
	w.operator = w.run()
	for _, manifest := range []string{fresh, rotated} {
		w.applyUnforced(manifest)
		w.awaitObject(manifest, func(text string) bool { return strings.Contains(text, "caBundle:"+current+" ") })
	}
	w.applyUnforced(crd("fresh", "{strategy: None}"))
}

func TestAChallengePathIsPutBackAndLeavesNoOwnership(t *testing.T) {
	t.Parallel()
	const address = "127.0.2.11"
	w := newWorld(t).start()
	w.dns.Add(t, "app.example.com. 60 A "+address)
	w.serveApp()
	w.acmeIssuer("solvers: [{http01: {ingress: {podTemplate: {spec: {}}, ingressTemplate: {metadata: {labels: {a: b}}}}}}]")
	app := func(path string) string {
		return fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: Ingress,
  metadata: {name: app, namespace: %[1]s, annotations: {cert-manager.io/cluster-issuer: %[1]s, %s acme.cert-manager.io/http01-edit-in-place: "true"}},
  spec: {tls: [{hosts: [app.example.com], secretName: app}],
    rules: [{host: app.example.com, http: {paths: [{path: %s, pathType: Prefix, backend: {service: {name: example, port: {number: 80}}}}]}}]}}`, w.namespace, quickKey, path)
	}
	for _, path := range []string{"/first", "/redeployed"} {
		w.applyUnforced(app(path))
		w.awaitObject(app(path), func(text string) bool {
			return strings.Contains(text, path) && strings.Contains(text, "acme-challenge")
		})
	}
	lab.Traefik(t, w.cluster.AdminKubeconfig, w.namespace, address)
	w.issued("app", 1)
	w.wantOrders(1)
	w.awaitObject(app("/"), func(text string) bool { return !strings.Contains(text, "acme-challenge") })
	w.applyUnforced(app("/later"))
	w.cluster.AwaitEvent(t, w.namespace, "app", "UnusedSolverSetting", "ingressTemplate", "edited in place")
	w.cluster.AwaitEvent(t, w.namespace, "app", "UnusedSolverSetting", "podTemplate")
}

// refuseExactPaths does as some versions of ingress-nginx do, for one class.
const refuseExactPaths = `
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [networking.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [ingresses]}]},
  validations: [{expression: "object.spec.?ingressClassName.orValue('') != '%[1]s' || object.spec.?rules.orValue([]).all(r, r.http.paths.all(p, p.pathType != 'Exact'))"}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s, validationActions: [Deny]}}`

func TestATemporaryIngressSuitsItsControllerAndLoadBalancer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.apply(refuseExactPaths, w.namespace)
	w.apply("{apiVersion: v1, kind: Pod, metadata: {name: signpost}, spec: {nodeName: node-1, containers: [{name: a, image: a}]}}")
	w.env = []string{"POD_NAME=signpost", "POD_NAMESPACE=" + w.namespace}
	w.start()
	w.acmeIssuer("solvers: [{http01: {ingress: {}}}]")
	const ingress = `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %[1]s, annotations: {%s}}, spec: {ingressClassName: %s,
  tls: [{hosts: [%[1]s.example.com], secretName: %[1]s}], rules: [{http: {paths: [{path: /, pathType: %[4]s, backend: {service: {name: a, port: {number: 80}}}}]}}]}}`
	lab.Eventually(t, func() error {
		if w.cluster.TryApply(w.namespace, fmt.Sprintf(ingress, "probe", "", w.namespace, "Exact")) == nil {
			w.remove("probe", &networkingv1.Ingress{})
			return fmt.Errorf("the policy is not in force yet")
		}
		return nil
	})
	var temporary *networkingv1.Ingress
	for _, c := range []struct{ class, pathType string }{{w.namespace, "ImplementationSpecific"}, {"public", "Exact"}} {
		w.awaitNoSolverObjects()
		w.apply(ingress, c.class, quickKey+"cert-manager.io/cluster-issuer: "+w.namespace, c.class, "Prefix")
		temporary = w.solverIngress()
		if got := temporary.Spec; got.IngressClassName == nil || *got.IngressClassName != c.class || string(*got.Rules[0].HTTP.Paths[0].PathType) != c.pathType {
			t.Errorf("want the class %s and the type %s, got %v", c.class, c.pathType, &got)
		}
		if c.class == w.namespace {
			w.ingress(c.class, `kubernetes.io/tls-acme: "false"`)
		}
	}

	w.remove(temporary.Name, &networkingv1.Ingress{})
	if again := w.solverIngress(); again.Name != temporary.Name {
		t.Errorf("the Ingress %s came in place of %s", again.Name, temporary.Name)
	}
	var slice discoveryv1.EndpointSlice
	lab.Must(t, w.get(temporary.Name, &slice))
	if e := slice.Endpoints[0]; e.TargetRef == nil || e.TargetRef.Name != "signpost" || e.NodeName == nil || *e.NodeName != "node-1" {
		t.Errorf("the endpoint is %v", &e)
	}
	contains(t, w.cluster.Kubectl(t, "get", "endpoints", temporary.Name, "-n", w.namespace, "-o", "yaml"), lab.PodAddress, "skip-mirror", "nodeName: node-1")
	_, err := lab.Get(fmt.Sprintf("http://%s:%d/", lab.PodAddress, *slice.Ports[0].Port)) // a load balancer's health check
	lab.Must(t, err)
}
