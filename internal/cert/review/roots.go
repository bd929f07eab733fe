package review

import (
	"crypto/x509"
	"errors"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/trust"
)

func (r *Review) key() trust.Key {
	return trust.Key{Namespace: r.Certificate.Namespace, Name: r.Certificate.Name}
}

func (r *Review) secretKey() trust.Key {
	return trust.Key{Namespace: r.Certificate.Namespace, Name: r.Certificate.Spec.SecretName}
}

func (r *Review) hasCAIssuer() bool { return r.Issuer.CASecret != trust.Key{} }

// InHierarchy reports whether the Certificate's ca.crt depends on other Certificates.
func (r *Review) InHierarchy() bool { return r.hasCAIssuer() || r.Certificate.Spec.IsCA }

// namesIssuer is false for a pair that a person put into the Secret. signpost leaves its ca.crt alone.
func (r *Review) namesIssuer() bool { return r.Held.Issuer.Name != "" && r.sameIssuer() }

// verify finds the roots that the Secret's chain leads to. They need not be in its ca.crt yet.
func (r *Review) verify(now time.Time) {
	held := r.Held
	switch {
	case held == nil || held.Stamp.Temporary || !r.sameIssuer():
	case !r.namesIssuer():
		r.verified, r.chainErr = held.Verify(now)
		r.verified.Roots = nil
	case r.hasCAIssuer():
		r.verified, r.chainErr = r.verifyInHierarchy(held.Chain, held.CA, now)
	case r.Issuer.SelfSigned && pki.IsSelfSigned(held.Leaf()):
		r.verified, r.chainErr = pki.Verify(held.Chain, held.Chain[:1], now)
	case held.Stamp.HasCA && len(held.CA) == 0:
		r.chainErr = errors.New("ca.crt is missing or damaged")
	case held.Stamp.HasCA:
		r.verified, r.chainErr = pki.Verify(held.Chain, held.CA, now)
	default:
		r.verified, r.chainErr = held.Verify(now)
		r.verified.Roots = slices.DeleteFunc(r.verified.Roots, func(root *x509.Certificate) bool { return !slices.ContainsFunc(held.CA, root.Equal) })
	}
}

// verifyInHierarchy tries the hierarchy's roots and the chain's own, and only then the issuer's:
// an intermediate whose ca.crt is damaged looks like a root until that is restored.
func (r *Review) verifyInHierarchy(chain, own []*x509.Certificate, now time.Time) (pki.Verified, error) {
	roots := r.Trust.Known(r.Issuer.CASecret)
	for _, root := range own {
		if !slices.ContainsFunc(roots, sameCA(root)) {
			roots = append(roots, root)
		}
	}
	v, err := pki.Verify(chain, roots, now)
	if err != nil && r.Issuer.CA != nil {
		if v, err := pki.Verify(chain, r.Issuer.CA.Roots, now); err == nil {
			return v, nil
		}
	}
	return v, err
}

func sameCA(ca *x509.Certificate) func(*x509.Certificate) bool {
	id := pki.IDOf(ca)
	return func(other *x509.Certificate) bool { return pki.IDOf(other) == id }
}

// kept are the roots that the Secret holds because of a rotation.
func (r *Review) kept() []*x509.Certificate {
	if r.Held == nil || r.Held.Rotation.IsZero() || !r.namesIssuer() {
		return nil
	}
	return r.Held.CA
}

func (r *Review) observe(now time.Time) {
	if !r.InHierarchy() {
		r.Trust.Observe(r.key(), nil, now)
		return
	}
	m := &trust.Member{Secret: r.secretKey(), CA: r.Issuer.CASecret, Uses: r.verified.Roots, Renews: !r.Policy.Disabled()}
	if len(m.Uses) > 0 {
		m.Trusts, m.TakesRoots = r.Held.CA, r.NotReady == nil && !ptr.Deref(r.Secret.Immutable, false)
		if r.Held.Managed {
			m.EarlierRoots = slices.DeleteFunc(slices.Concat(m.Uses, r.kept()), func(root *x509.Certificate) bool { return !root.IsCA })
		}
	}
	r.Trust.Observe(r.key(), m, now)
}

// chooseRoots works out the ca.crt of a Secret that is ready.
func (r *Review) chooseRoots(now time.Time) {
	uses := r.verified.Roots
	bundle := trust.Bundle{Roots: uses}
	switch {
	case len(uses) == 0:
		return
	case r.hasCAIssuer() && !r.Trust.KnowsPresentRoot(r.secretKey()) && containsAll(r.Held.CA, uses):
		return
	case r.InHierarchy():
		bundle = r.Trust.Bundle(r.secretKey(), uses, r.kept(), now)
	}
	r.lookAgain(bundle.Again)
	// Outside a rotation, roots that someone added stay.
	if !containsAll(r.Held.CA, bundle.Roots) || !r.Rotation.IsZero() && len(r.Held.CA) != len(bundle.Roots) {
		r.Roots = bundle.Roots
	}
	r.Rotation = r.rotationFor(bundle, now)
}

func containsAll(have, want []*x509.Certificate) bool {
	return !slices.ContainsFunc(want, func(root *x509.Certificate) bool { return !slices.ContainsFunc(have, root.Equal) })
}

// rotationFor is when the Secret got the newest root of a bundle that also has earlier ones.
func (r *Review) rotationFor(bundle trust.Bundle, now time.Time) time.Time {
	if !bundle.Rotating {
		return time.Time{}
	}
	isNew := func(root *x509.Certificate) bool { return !slices.ContainsFunc(r.Held.CA, sameCA(root)) }
	if len(r.kept()) == 0 || slices.ContainsFunc(bundle.Roots, isNew) {
		return now.UTC().Truncate(time.Second)
	}
	return r.Held.Rotation
}

// Refreshed takes note of whether Roots were written. If not, the Secret is ready only if its old ca.crt will do.
func (r *Review) Refreshed(written bool, now time.Time) {
	if slices.EqualFunc(r.Roots, r.Held.CA, (*x509.Certificate).Equal) {
		return
	}
	if written {
		r.Held.CA, r.Held.Rotation = r.Roots, r.Rotation
	} else if v, err := pki.Verify(r.Held.Chain, r.Held.CA, now); err != nil {
		r.NotReady = r.notReadyBecause(ReasonInvalidChain, "does not verify against its ca.crt: %v", err)
	} else {
		r.verified.Until = v.Until
		r.lookAgain(v.Until.Add(time.Second))
	}
	r.observe(now)
}

// PeersLackingRoot lists the Certificates whose ca.crt must get the issuer's root before it may sign.
func (r *Review) PeersLackingRoot(now time.Time) []trust.Key {
	if r.Issuer.CA == nil {
		return nil
	}
	return r.Trust.Lacking(r.key(), r.Issuer.CA.Roots, now)
}

// Accept checks a new pair before it is stored, and sets its CA and the review's Rotation.
// If it returns Certificates, those must get the pair's root first.
func (r *Review) Accept(pair *pki.Pair, now time.Time) (waitFor []trust.Key, err error) {
	var v pki.Verified
	switch {
	case r.hasCAIssuer():
		if v, err = r.verifyInHierarchy(pair.Chain, nil, now); err != nil {
			v, err = pki.Verify(pair.Chain, pair.CA, now)
		}
	case len(pair.CA) > 0:
		v, err = pki.Verify(pair.Chain, pair.CA, now)
	default:
		_, err = pair.Verify(now)
	}
	if err != nil {
		return nil, order.Final(fault.NeedsPerson(ReasonInvalidChain, "the issuer gave a chain that does not verify: %w", err))
	}
	if r.Rotation = (time.Time{}); !r.InHierarchy() || len(v.Roots) == 0 {
		return nil, nil
	}
	bundle, waitFor := r.Trust.Admit(r.key(), v.Roots, slices.Concat(r.kept(), r.verified.Roots), now)
	if len(waitFor) == 0 {
		pair.CA, r.Rotation = bundle.Roots, r.rotationFor(bundle, now)
	}
	return waitFor, nil
}
