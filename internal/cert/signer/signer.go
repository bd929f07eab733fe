// Package signer turns a request into a certificate chain. Each kind of issuer
// is one Signer, and callers do not ask which they have.
package signer

import (
	"context"
	"crypto/x509"
	"time"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/acmeca"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

// Request is what to sign, for whom, and where a signer keeps its progress.
type Request = order.Request

// Signer is an issuer that is ready to sign.
type Signer interface {
	// Revision changes with the issuer's settings and credentials. A change ends the wait after a failure.
	Revision() string
	// Check finds what would keep Sign from succeeding, without asking the CA.
	// Its error is no failed attempt: it costs nothing, and starts no back-off.
	Check(ctx context.Context, r *Request) error
	// Sign goes on from what r.Progress holds. The pair has no key if the requester kept that.
	//
	// After a success the caller stores the pair, and then finishes and saves the progress.
	// After Pending or ErrIssuerChanged it saves the progress. Any other error it passes to Progress.Fail first.
	Sign(ctx context.Context, r *Request) (*pki.Pair, error)
}

// Advisor is a Signer whose CA says when to renew.
type Advisor interface {
	Advise(ctx context.Context, leaf *x509.Certificate) (acmeca.Advice, error)
}

// Pending is the error of a signer that waits for someone else. It is no failure.
// The signer has told the request's Reader which object's change brings the next pass.
type Pending struct {
	// Step says what it waits for, such as "waiting for the CertificateRequest web-1 to be approved".
	Step string
	// Overdue, if set, is when the wait becomes a problem.
	Overdue time.Time
}

func (p Pending) Error() string { return p.Step }

// Previewer is a Signer that can tell, with no I/O, that it will not be able to sign a request.
type Previewer interface {
	Preview(r *Request) error
}

// Traits are what is known of an issuer even while it is not ready.
type Traits struct {
	// RateLimited says that the CA counts certificates, so that none may be wasted.
	RateLimited bool
	// Advises says that the CA is to be asked when to renew.
	Advises bool
	// Server and PreferredChain are those of an ACME issuer.
	Server, PreferredChain string
	// SelfSigned says that each certificate is its own root.
	SelfSigned bool
	// CASecret holds the pair of a ca issuer. CA is what that passes on, and nil while the issuer is not ready.
	CASecret work.Key
	CA       *pki.CA
}

func traitsOf(spec *certmanager.IssuerSpec) Traits {
	if acme := spec.ACME; acme != nil {
		return Traits{RateLimited: true, Advises: acme.RenewalInformationSource != "None", Server: acmeca.ServerOf(acme), PreferredChain: acme.PreferredChain}
	}
	return Traits{SelfSigned: spec.SelfSigned != nil}
}
