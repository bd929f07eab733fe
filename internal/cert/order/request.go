package order

import (
	"context"
	"crypto"
	"crypto/x509"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

// Requester is the object that asks for a certificate: a Certificate, a CertificateRequest or a
// CertificateSigningRequest. Its kind must be set. Its namespace is the one that the tenant rules judge,
// and that holds the order Secret and the HTTP-01 routes; give a cluster-scoped object that of its issuer's Secrets.
type Requester = metav1.PartialObjectMetadata

// RequesterFor describes a Certificate.
func RequesterFor(c *certmanager.Certificate) *Requester {
	return &Requester{
		TypeMeta:   metav1.TypeMeta{APIVersion: certmanager.GroupVersion.String(), Kind: certmanager.KindCertificate},
		ObjectMeta: *c.ObjectMeta.DeepCopy(),
	}
}

// Request is what to sign, for whom, and where the progress is kept.
type Request struct {
	Requester *Requester
	IssuerRef certmanager.IssuerRef
	// Spec comes from a Certificate (pki.ParseRequest) or from someone's signing request (pki.ParseCSR).
	Spec *pki.Request
	// Key gives the key to certify. It is called late, so that no key is made for an order that fails.
	// It is nil where the requester keeps the key.
	Key func() (crypto.Signer, error)
	// Revision is the number that the certificate will have among those of its Certificate, or 0.
	Revision int
	// Replaces is the certificate in use, if this issuer signed it.
	Replaces *x509.Certificate
	// InUse is what the Certificate's Secret holds, whoever put it there; nil if that is no pair.
	InUse   *pki.Pair
	Urgency Urgency

	Progress *Progress
	Reader   work.Reader
	// Step is called as each step begins, and Warn for a problem that does not stop the attempt. Both must be set.
	Step func(string)
	Warn func(reason, message string)
}

// Resumes reports whether an order is open for purpose, a digest of the spec and the issuer.
func (r *Request) Resumes(purpose string) bool {
	return r.Progress.Order != nil && r.Progress.Order.For == purpose
}

// Begin opens an order for purpose in place of any other, and saves that.
func (r *Request) Begin(ctx context.Context, purpose string) error {
	r.Progress.abandon()
	r.Progress.Order, r.Progress.Key = &Open{For: purpose}, nil
	return r.Progress.Save(ctx)
}

// CSR is the signing request for the open order, in DER. Its key is saved in
// the order Secret before it returns, and is the same each time.
func (r *Request) CSR(ctx context.Context) (_ []byte, err error) {
	var key crypto.Signer
	if !r.Spec.FromCSR() {
		if key, err = r.storedKey(); err != nil {
			return nil, err
		}
	}
	if err := r.Progress.Save(ctx); err != nil {
		return nil, err
	}
	csr, err := r.Spec.CSR(key)
	if err != nil {
		return nil, Final(err)
	}
	return csr, nil
}

func (r *Request) storedKey() (crypto.Signer, error) {
	if key, err := pki.ParseKey(r.Progress.Key); err == nil {
		return key, nil
	}
	key, err := r.Key()
	if err == nil {
		r.Progress.Key, err = pki.EncodeKey(key, true)
	}
	return key, err
}

// Pair joins a chain with the key of the open order. It is false if the chain is for another key.
func (r *Request) Pair(chain, ca []*x509.Certificate) (pair *pki.Pair, ok bool) {
	pair = &pki.Pair{Chain: chain, CA: ca}
	if r.Spec.FromCSR() {
		return pair, r.Spec.HasKeyOf(pair.Leaf())
	}
	var err error
	pair.Key, err = pki.ParseKey(r.Progress.Key)
	return pair, err == nil && pair.Matches()
}
