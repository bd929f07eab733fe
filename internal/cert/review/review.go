// Package review decides what a Certificate needs: whether its Secret is ready, which roots
// belong in ca.crt, and when to renew. It does no I/O, so a simulation can drive it.
package review

import (
	"crypto/x509"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/renewal"
	"github.com/signpost-dev/signpost/internal/cert/signer"
	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
	"github.com/signpost-dev/signpost/internal/cert/trust"
)

const (
	// ReasonDoesNotExist means that the Secret does not exist, or holds only a temporary certificate.
	ReasonDoesNotExist = "DoesNotExist"
	// ReasonMissingData means that the Secret lacks its key or its certificate.
	ReasonMissingData = "MissingData"
	// ReasonInvalidKeyPair means that the Secret's key and certificate do not parse, or are no pair.
	ReasonInvalidKeyPair = "InvalidKeyPair"
	// ReasonIncorrectIssuer means that the Secret's certificate is from another issuer, or from the issuer's earlier ACME server.
	ReasonIncorrectIssuer = "IncorrectIssuer"
	// ReasonSecretMismatch means that the Secret's key type or names are not those of the spec.
	ReasonSecretMismatch = "SecretMismatch"
	// ReasonRequestChanged means that the spec has changed since the certificate was issued.
	ReasonRequestChanged = "RequestChanged"
	// ReasonExpired means that the Secret's certificate has expired.
	ReasonExpired = "Expired"
	// ReasonInvalidChain means that a strict client would not accept the Secret's chain.
	ReasonInvalidChain = "InvalidChain"
	// ReasonRenewing means that the renewal time has come.
	ReasonRenewing = "Renewing"
)

// Finding is a condition's reason and message.
type Finding struct{ Reason, Message string }

// Baseline is the spec and the server under which a certificate was first found good. It shows
// later changes for a certificate from elsewhere, which has no stamp. It is not stored.
type Baseline struct {
	serial          string
	request, server string
}

// Review is one look at a Certificate. Call Read; then, once every Certificate is in the Index, Judge.
type Review struct {
	Certificate *certmanager.Certificate
	Request     *pki.Request
	Policy      renewal.Policy
	// Secret is nil if there is none.
	Secret   *corev1.Secret
	Issuer   signer.Traits
	Trust    *trust.Index
	Baseline *Baseline

	// Held is nil if the Secret has no usable pair.
	Held *tlssecret.Held
	// NotReady is why the Secret is not ready.
	NotReady *Finding
	// Roots is what ca.crt should hold. Rotation is when it got a new root, or zero outside a rotation.
	Roots    []*x509.Certificate
	Rotation time.Time
	// Again is when the verdict may change by itself.
	Again time.Time

	verified pki.Verified
	chainErr error
}

// Read parses the Secret, and records it in the Index.
func (r *Review) Read(now time.Time) {
	r.NotReady = r.read(now)
	if r.Issuer.CA != nil {
		r.Trust.Offer(r.Issuer.CASecret, r.Issuer.CA.Roots, now)
	}
	r.verify(now)
	r.observe(now)
}

// Judge completes NotReady, and sets Roots and Rotation.
func (r *Review) Judge(now time.Time) {
	if r.chainErr != nil && r.InHierarchy() {
		// Another Certificate may have given the Index the root that a damaged ca.crt has lost.
		r.verify(now)
		r.observe(now)
	}
	if r.Held == nil {
		return
	}
	r.Roots, r.Rotation = r.Held.CA, r.Held.Rotation
	if r.NotReady == nil && r.chainErr != nil {
		r.NotReady = r.notReadyBecause(ReasonInvalidChain, "does not verify: %v", r.chainErr)
	}
	if r.NotReady == nil {
		r.Baseline.request, r.Baseline.server = r.Request.Fingerprint(), r.Issuer.Server
		r.chooseRoots(now)
		r.lookAgain(r.verified.Until.Add(time.Second))
	}
}

func (r *Review) lookAgain(at time.Time) { r.Again = fault.Earliest(r.Again, at) }

func (r *Review) notReadyBecause(reason, format string, args ...any) *Finding {
	return &Finding{reason, "The Secret " + r.Certificate.Spec.SecretName + " " + fmt.Sprintf(format, args...)}
}

// read says why the Secret will not do, apart from its chain.
func (r *Review) read(now time.Time) *Finding {
	if r.Secret == nil {
		return r.notReadyBecause(ReasonDoesNotExist, "does not exist")
	}
	if len(r.Secret.Data[corev1.TLSPrivateKeyKey]) == 0 || len(r.Secret.Data[corev1.TLSCertKey]) == 0 {
		return r.notReadyBecause(ReasonMissingData, "lacks its key or certificate")
	}
	held, err := tlssecret.Read(r.Secret)
	if err != nil {
		return r.notReadyBecause(ReasonInvalidKeyPair, "cannot be used: %v", err)
	}
	r.Held = held
	if serial := held.Leaf().SerialNumber.String(); r.Baseline.serial != serial {
		*r.Baseline = Baseline{serial, held.Stamp.Request, held.Stamp.Server}
	}
	switch differs := r.Request.Differs(held.Leaf()); {
	case held.Stamp.Temporary:
		return r.notReadyBecause(ReasonDoesNotExist, "holds only a temporary certificate")
	case !r.sameIssuer():
		return r.notReadyBecause(ReasonIncorrectIssuer, "is not from this issuer")
	case r.fromOtherServer() && !pki.PubliclyTrusted(held.Chain, now):
		return r.notReadyBecause(ReasonIncorrectIssuer, "is from another ACME server than the issuer now has, and is not publicly trusted")
	case pki.TypeOf(held.Key) != r.Request.Key:
		return r.notReadyBecause(ReasonSecretMismatch, "has a key of type %s, not %s", pki.TypeOf(held.Key), r.Request.Key)
	case r.Baseline.request != "" && r.Baseline.request != r.Request.Fingerprint():
		return r.notReadyBecause(ReasonRequestChanged, "was issued for an earlier spec")
	case held.Stamp.Request == "" && differs != "":
		// With a stamp the names are not compared: a CA that adds one must not cause a loop.
		return r.notReadyBecause(ReasonSecretMismatch, "does not fit: %s", differs)
	case now.After(held.Leaf().NotAfter):
		return r.notReadyBecause(ReasonExpired, "expired at %s", pki.FormatTime(held.Leaf().NotAfter))
	}
	return nil
}

// sameIssuer reports whether the Secret's pair is from the Certificate's issuer.
// Like cert-manager, it takes a Secret that names no issuer to be from an Issuer.
func (r *Review) sameIssuer() bool {
	have, want := r.Held.Issuer, r.Certificate.Spec.IssuerRef.Full()
	return have == want || have.Name == "" && have.Kind == want.Kind
}

const letsEncrypt = "https://acme-v02.api.letsencrypt.org/directory"

func (r *Review) fromOtherServer() bool {
	if r.Held.Stamp.Server == "" && r.Issuer.Server == letsEncrypt && strings.HasPrefix(r.Held.Leaf().Issuer.CommonName, "(STAGING)") {
		return true
	}
	return r.Issuer.Server != "" && r.Baseline.server != "" && r.Baseline.server != r.Issuer.Server
}

// Replaces is the certificate in use if the issuer's present CA signed it, else nil.
func (r *Review) Replaces() *x509.Certificate {
	if r.Held == nil || r.Held.Stamp.Temporary || !r.sameIssuer() || r.Held.Stamp.Server != "" && r.Held.Stamp.Server != r.Issuer.Server {
		return nil
	}
	return r.Held.Leaf()
}

// Expiry is when the Secret's chain stops verifying; zero if it does not verify now.
func (r *Review) Expiry() time.Time { return r.verified.Until }
