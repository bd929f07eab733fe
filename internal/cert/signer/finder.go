package signer

import (
	"cmp"
	"context"
	"errors"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

// ErrIssuerChanged ends an attempt whose issuer was edited or deleted meanwhile. Try again at once.
var ErrIssuerChanged = errors.New("the issuer has changed")

// Finder gives the signers of Issuers and ClusterIssuers.
type Finder struct{ Solvers *order.Solvers }

// Find returns the signer that an object in namespace refers to, or why it cannot sign.
// The reader's pass runs again when the issuer changes.
func (f Finder) Find(ctx context.Context, reader work.Reader, ref certmanager.IssuerRef, namespace string) (Signer, error) {
	from, err := f.Solvers.Issuers.Await(ctx, reader, issuer.KeyOf(ref, namespace))
	switch {
	case err != nil:
		return nil, err
	case from.ACME != nil:
		return acme{from, f.Solvers}, nil
	case from.Vault != nil:
		return vaultSigner{from}, nil
	}
	return Local(from.Authority, from.Revision), nil
}

// Traits are zero for an issuer that does not exist.
func (f Finder) Traits(ctx context.Context, reader work.Reader, ref certmanager.IssuerRef, namespace string) Traits {
	key := issuer.KeyOf(ref, namespace)
	reader.Need(certmanager.KindIssuer, key)
	spec, err := issuer.SpecOf(ctx, f.Solvers.Issuers.Cache, key)
	if err != nil {
		return Traits{}
	}
	traits := traitsOf(spec)
	if spec.CA != nil {
		traits.CASecret = work.Key{Namespace: cmp.Or(key.Namespace, f.Solvers.Issuers.ClusterNamespace), Name: spec.CA.SecretName}
		if from, err := f.Solvers.Issuers.Await(ctx, reader, key); err == nil {
			traits.CA = from.CA
		}
	}
	return traits
}

// whileCurrent runs do, and stops it when the issuer changes.
func whileCurrent[T any](ctx context.Context, from *issuer.Issuer, do func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(from.Current, cancel)()
	result, err := do(ctx)
	if err != nil && from.Current.Err() != nil {
		err = ErrIssuerChanged
	}
	return result, err
}
