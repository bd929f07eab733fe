package signer

import (
	"context"
	"crypto/x509"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/acmeca"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/pki"
)

// acme orders from an ACME CA.
type acme struct {
	issuer  *issuer.Issuer
	solvers *order.Solvers
}

func (s acme) Revision() string { return s.issuer.Revision }

func (s acme) job(r *Request) (*order.Job, error) {
	spec, err := r.Spec.ForACME()
	if err != nil {
		return nil, fault.NeedsPerson(ReasonInvalidRequest, "%w", err)
	}
	job := &order.Job{Solvers: s.solvers, Request: *r, Issuer: s.issuer}
	if job.Spec = spec; !traitsOf(&s.issuer.Spec).Advises {
		job.Replaces = nil
	}
	return job, nil
}

func (s acme) Check(ctx context.Context, r *Request) error {
	job, err := s.job(r)
	if err != nil {
		return err
	}
	_, err = whileCurrent(ctx, s.issuer, func(ctx context.Context) (struct{}, error) { return struct{}{}, job.Check(ctx) })
	return err
}

func (s acme) Sign(ctx context.Context, r *Request) (*pki.Pair, error) {
	job, err := s.job(r)
	if err != nil {
		return nil, err
	}
	return whileCurrent(ctx, s.issuer, job.Run)
}

func (s acme) Advise(ctx context.Context, leaf *x509.Certificate) (acmeca.Advice, error) {
	return s.issuer.ACME.Advise(ctx, leaf)
}

func (s acme) Preview(r *Request) error {
	job, err := s.job(r)
	if err != nil {
		return err
	}
	return job.Preview()
}
