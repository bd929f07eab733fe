package review

import (
	"crypto/x509"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/signer"
	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
	"github.com/signpost-dev/signpost/internal/cert/trust"
	"github.com/signpost-dev/signpost/test/lab"
)

// sign returns the review of a Certificate that has no Secret yet, and a pair for it. A nil ca makes a root.
func sign(t *testing.T, name string, ca *pki.Pair) (*Review, *pki.Pair) {
	c := &certmanager.Certificate{Spec: certmanager.CertificateSpec{
		CommonName: name, IsCA: ca == nil, IssuerRef: certmanager.IssuerRef{Name: "issuer"}, PrivateKey: &certmanager.PrivateKey{Algorithm: pki.ECDSA},
	}}
	request, err := pki.ParseRequest(&c.Spec)
	lab.Must(t, err)
	key, err := request.Key.Generate()
	lab.Must(t, err)
	pair, err := (&pki.Authority{Signer: ca}).Sign(request, key, time.Now())
	lab.Must(t, err)
	return &Review{Certificate: c, Request: request, Trust: trust.NewIndex(time.Hour, time.Now()), Baseline: &Baseline{}}, pair
}

func TestAChainThatDoesNotVerifyIsRefusedBeforeItIsStored(t *testing.T) {
	_, root := sign(t, "root", nil)
	_, other := sign(t, "other", nil)
	r, good := sign(t, "leaf", root)
	_, err := r.Accept(good, time.Now())
	lab.Must(t, err)
	for name, pair := range map[string]*pki.Pair{
		"another root":         {Key: good.Key, Chain: good.Chain, CA: other.Chain},
		"another intermediate": {Key: good.Key, Chain: []*x509.Certificate{good.Leaf(), other.Leaf()}},
	} {
		if _, err := r.Accept(pair, time.Now()); fault.Of(err, "").Reason != ReasonInvalidChain {
			t.Errorf("a pair with %s gives %v", name, err)
		}
	}
}

func TestAStagingCertificateWithNoRecordedServerIsReplacedInProduction(t *testing.T) {
	for caName, replaced := range map[string]bool{"(STAGING) R10": true, "R10": false} {
		_, ca := sign(t, caName, nil)
		r, pair := sign(t, "leaf", ca)
		secret, err := tlssecret.Layout{Certificate: r.Certificate}.Store(nil, pair, tlssecret.Stamp{})
		lab.Must(t, err)
		r.Secret, r.Issuer = secret, signer.Traits{Server: letsEncrypt}
		if r.Read(time.Now()); (r.NotReady != nil) != replaced {
			t.Errorf("a certificate from %s is judged %v", caName, r.NotReady)
		}
	}
}
