package signer

import (
	"context"
	"crypto"
	"errors"
	"fmt"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/vault"
)

// vaultSigner signs in one request, so it stores no progress.
type vaultSigner struct{ issuer *issuer.Issuer }

func (s vaultSigner) Revision() string { return s.issuer.Revision }

func (vaultSigner) Check(context.Context, *Request) error { return nil }

func (s vaultSigner) Sign(ctx context.Context, r *Request) (_ *pki.Pair, err error) {
	var key crypto.Signer
	if !r.Spec.FromCSR() {
		r.Step("making the key")
		if key, err = r.Key(); err != nil {
			return nil, err
		}
	}
	csr, err := r.Spec.CSR(key)
	if err != nil {
		return nil, order.Final(err)
	}
	r.Step("waiting for Vault to sign")
	pair, err := whileCurrent(ctx, s.issuer, func(ctx context.Context) (*pki.Pair, error) { return s.issuer.Vault.Sign(ctx, r.Spec, csr) })
	if vault.Refused(err) {
		return nil, order.Final(err)
	} else if err != nil {
		if fault.Of(err, "").Reason == vault.ReasonError {
			s.issuer.Recheck()
		}
		return nil, err
	}
	if pair.Key = key; key == nil && !r.Spec.HasKeyOf(pair.Leaf()) || key != nil && !pair.Matches() {
		return nil, order.Final(errors.New("the certificate from Vault is for another key; vault.path must be one that signs, such as pki/sign/ROLE"))
	}
	if name := r.Spec.Lacks(pair.Leaf()); name != "" {
		return nil, order.Final(fmt.Errorf("the certificate from Vault lacks the name %s; check the role", name))
	}
	return pair, nil
}
