// Package externalissuer is an issuer outside cert-manager.io, as those built on issuer-lib behave: it
// does nothing until a CertificateRequest is approved or denied, and writes its status by server-side apply.
package externalissuer

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

// Group is the issuer's API group.
const Group = "issuer.example.com"

// crds are a kind whose resource follows from its name, and one whose resource does not.
const crds = `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: sampleissuers.issuer.example.com},
  spec: {group: issuer.example.com, scope: Namespaced, names: {kind: SampleIssuer, plural: sampleissuers},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: authorities.issuer.example.com},
  spec: {group: issuer.example.com, scope: Cluster, names: {kind: Authority, plural: authorities},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`

// Issuer signs the requests for its group. It fails those for a name that starts with "refused.".
type Issuer struct {
	CA  *x509.Certificate
	key *ecdsa.PrivateKey
}

// Start installs the kinds SampleIssuer and Authority, and serves requests until t ends.
func Start(t lab.T, c *cluster.Cluster) *Issuer {
	t.Helper()
	c.ApplyCRDs(t, crds)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	lab.Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "external"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	lab.Must(t, err)
	i := &Issuer{key: key}
	i.CA, err = x509.ParseCertificate(der)
	lab.Must(t, err)

	ctx, stop := context.WithCancel(context.Background())
	t.Cleanup(stop)
	requests := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "cert-manager.io/v1", "kind": "CertificateRequestList"}}
	go func() {
		for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
			if c.Client.List(ctx, requests, client.MatchingFields{"spec.issuerRef.group": Group}) != nil {
				continue
			}
			for _, request := range requests.Items {
				if status := i.answer(&request); status != nil {
					patch := &unstructured.Unstructured{Object: map[string]any{"apiVersion": request.GetAPIVersion(), "kind": request.GetKind(), "status": status}}
					patch.SetNamespace(request.GetNamespace())
					patch.SetName(request.GetName())
					patch.SetResourceVersion(request.GetResourceVersion())
					_ = c.Client.Status().Apply(ctx, client.ApplyConfigurationFromUnstructured(patch), client.FieldOwner(Group)) // The next round tries again.
				}
			}
		}
	}()
	return i
}

// answer is the next status of a request, or nil if it needs none.
func (i *Issuer) answer(request *unstructured.Unstructured) map[string]any {
	reasons := map[any]any{}
	conditions, _, _ := unstructured.NestedSlice(request.Object, "status", "conditions")
	for _, entry := range conditions {
		condition, _ := entry.(map[string]any)
		reasons[condition["type"]] = condition["reason"]
	}
	ready := func(status metav1.ConditionStatus, reason, message string) map[string]any {
		return map[string]any{"conditions": []any{map[string]any{"type": "Ready", "status": string(status), "reason": reason, "message": message}}}
	}
	switch {
	case reasons["Approved"] == nil && reasons["Denied"] == nil, reasons["Ready"] != nil && reasons["Ready"] != "Initializing":
		return nil
	case reasons["Ready"] == nil:
		return ready(metav1.ConditionUnknown, "Initializing", "")
	case reasons["Denied"] != nil:
		return ready(metav1.ConditionFalse, "Denied", "it was denied")
	}
	text, _, _ := unstructured.NestedString(request.Object, "spec", "request")
	data, _ := base64.StdEncoding.DecodeString(text)
	block, _ := pem.Decode(data)
	if block == nil {
		return ready(metav1.ConditionFalse, "Failed", "it is not PEM")
	}
	csr, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil || csr.CheckSignature() != nil || slices.ContainsFunc(csr.DNSNames, func(name string) bool { return strings.HasPrefix(name, "refused.") }) {
		return ready(metav1.ConditionFalse, "Failed", "the sample issuer refuses this request")
	}
	leaf := &x509.Certificate{RawSubject: csr.RawSubject, DNSNames: csr.DNSNames, NotBefore: time.Now(), NotAfter: time.Now().AddDate(0, 1, 0)}
	der, err := x509.CreateCertificate(rand.Reader, leaf, i.CA, csr.PublicKey, i.key)
	if err != nil {
		return ready(metav1.ConditionFalse, "Failed", err.Error())
	}
	status := ready(metav1.ConditionTrue, "Issued", "")
	for field, der := range map[string][]byte{"certificate": der, "ca": i.CA.Raw} {
		status[field] = base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	return status
}
