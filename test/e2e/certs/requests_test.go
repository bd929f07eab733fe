package certs

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/test/lab"
)

// awaitRequest waits until a CertificateRequest's Ready condition has a reason, and mentions text.
func (w *world) awaitRequest(name, reason, text string) (r *certmanager.CertificateRequest) {
	w.t.Helper()
	lab.Eventually(w.t, func() error {
		r = &certmanager.CertificateRequest{}
		err := w.get(name, r)
		if ready := r.Status.Conditions.Get(certmanager.Ready); err != nil || ready.Reason != reason || !strings.Contains(ready.Message, text) {
			return fmt.Errorf("%s has the conditions %+v (%v)", name, r.Status.Conditions, err)
		}
		return nil
	})
	return r
}

func (w *world) askToSign(metadata, csr string) {
	w.t.Helper()
	w.apply("{apiVersion: cert-manager.io/v1, kind: CertificateRequest, metadata: {%s}, spec: {request: %s, issuerRef: {kind: ClusterIssuer, name: %s}}}", metadata, csr, w.namespace)
}

func TestARequestIsOrderedWithinTheTenantRules(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.acmeIssuer()
	w.askToSign("name: left, ownerReferences: [{apiVersion: cert-manager.io/v1, kind: Certificate, name: old, uid: '1', controller: true}]", lab.SigningRequest(t, "left.team.example.com"))
	w.askToSign("name: theirs", lab.SigningRequest(t, "a.team.example.com", "bank.example.com"))
	w.askToSign("name: garbled", "bm90IFBFTQ==")
	w.start("--allow=" + w.namespace + "=*.team.example.com")
	w.awaitRequest("theirs", "Pending", "bank.example.com")
	if r := w.awaitRequest("garbled", "Failed", "PEM"); !r.Status.Conditions.Get(certmanager.InvalidRequest).True() || r.Status.FailureTime == nil {
		t.Errorf("the status is %+v", r.Status)
	}
	w.askToSign("name: ours", lab.SigningRequest(t, "a.team.example.com"))
	chain := w.awaitRequest("ours", "Issued", "").Status.Certificate
	options := x509.VerifyOptions{DNSName: "a.team.example.com", Roots: w.ca.Roots(t), Intermediates: x509.NewCertPool()}
	options.Intermediates.AppendCertsFromPEM(chain)
	block, _ := pem.Decode(chain)
	leaf, err := x509.ParseCertificate(block.Bytes)
	lab.Must(t, err)
	_, err = leaf.Verify(options)
	lab.Must(t, err)
	w.awaitClean()
	w.wantOrders(1)
}

func TestEveryCertificateCanGoThroughAnApprover(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start("--certificate-requests=all", "--approve-requests=false")
	decide := func(certificate, decision string) {
		w.step(certificate, "to be approved")
		w.cluster.Kubectl(t, "patch", "-n", w.namespace, "cr/"+certificate+"-1", "--subresource=status", "--type=merge",
			fmt.Sprintf(`--patch={"status": {"conditions": [{"type": %q, "status": "True", "reason": "Policy", "message": "by the policy"}]}}`, decision))
	}
	w.certify("root", "issuerRef: {name: self}, isCA: true, commonName: root, privateKey: {algorithm: ECDSA}, nameConstraints: {critical: true, permitted: {dnsDomains: [example.com]}}")
	contains(t, w.stalled("root", "IssuerNotFound"), "self")
	w.selfSigned()
	w.acmeIssuer()
	w.request("site", "site.example.com")
	w.request("denied", "denied.example.com")
	decide("denied", "Denied")
	contains(t, w.stalled("denied", "Denied"), "by the policy")
	w.step("site", "to be approved")
	w.operator.Restart(t)
	w.wantOrders(0)

	decide("root", "Approved")
	if root := w.issued("root", 1); !root.IsCA || !slices.Equal(root.PermittedDNSDomains, []string{"example.com"}) {
		t.Errorf("the CA may sign for %q", root.PermittedDNSDomains)
	}
	decide("site", "Approved")
	w.issued("site", 1)
	w.verify("site", "site.example.com")
	w.wantOrders(1)
	contains(t, w.awaitRequest("site-1", "Issued", "").Spec.Username, w.user.Name)
}
