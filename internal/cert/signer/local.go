package signer

import (
	"context"
	"crypto"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/cert/pki"
)

// ReasonInvalidRequest means that the issuer cannot sign what the spec asks for.
const ReasonInvalidRequest = "InvalidSpec"

// local signs in this process, with a CA's key or with the certificate's own.
type local struct {
	authority *pki.Authority
	revision  string
}

// Local is the signer of a ca or selfSigned issuer.
func Local(authority *pki.Authority, revision string) Signer { return local{authority, revision} }

func (s local) Revision() string { return s.revision }

func (s local) Check(_ context.Context, r *Request) error {
	ca := s.authority.Signer
	switch {
	case ca == nil && r.Key == nil:
		return fault.NeedsPerson(ReasonInvalidRequest, "a selfSigned issuer needs the private key of the request")
	case ca != nil && time.Now().After(ca.Leaf().NotAfter):
		return fault.NeedsPerson(issuer.ReasonNotReady, "the issuer's CA has expired")
	}
	return nil
}

func (s local) Sign(_ context.Context, r *Request) (_ *pki.Pair, err error) {
	var key crypto.Signer
	if r.Key != nil {
		r.Step("making the key")
		if key, err = r.Key(); err != nil {
			return nil, err
		}
	}
	return s.authority.Sign(r.Spec, key, time.Now())
}
