package signer

import (
	"context"
	"crypto"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/pki"
)

const (
	// ReasonInvalidRequest means that the issuer's kind cannot sign what the spec asks for.
	ReasonInvalidRequest = "InvalidSpec"
	// ReasonCannotSign means that the issuer's CA may not sign the certificate, or that clients would refuse it.
	ReasonCannotSign = "CannotSign"
)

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
	pair, err := s.authority.Sign(r.Spec, key, time.Now())
	if err != nil {
		return nil, order.Final(fault.NeedsPerson(ReasonCannotSign, "%w", err))
	}
	return pair, nil
}
