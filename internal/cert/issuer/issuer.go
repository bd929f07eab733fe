// Package issuer keeps Issuers and ClusterIssuers ready to sign, and says on them why they are not.
package issuer

import (
	"context"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/acmeca"
	"github.com/signpost-dev/signpost/internal/cert/dns01"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/vault"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Issuer is one that can sign: through Authority, ACME or Vault.
type Issuer struct {
	Spec       certmanager.IssuerSpec
	Generation int64
	// Revision changes with the spec and with every Secret that it names.
	Revision  string
	Authority *pki.Authority
	// CA is what the Authority of a ca issuer passes on.
	CA    *pki.CA
	ACME  *acmeca.Client
	Vault *vault.Client
	// Recheck has the issuer set up again, after a failure that may be its own.
	Recheck func()
	// Solvers are in the order of SolversOf.
	Solvers []Solver
	// Current ends when the issuer is changed or deleted.
	Current context.Context

	cancel  context.CancelFunc
	account *certmanager.ACMEStatus
}

// nextCheck is when the issuer may have stopped working with no change in the cluster; zero for never.
func (i *Issuer) nextCheck() time.Time {
	switch {
	case i.CA != nil:
		return i.CA.Until.Add(time.Second)
	case i.Vault != nil:
		return time.Now().Add(vaultInterval)
	}
	return time.Time{}
}

// Solver is a solver with its values parsed and its credentials read.
type Solver struct {
	certmanager.Solver
	// Wait, if set, replaces the check of a challenge.
	Wait time.Duration
	// DNS is nil for HTTP-01.
	DNS *dns01.Solver
	// Err is why it cannot be used. That stops only the names which it selects.
	Err error
}

// KeyOf is the key of the issuer that an object in namespace refers to.
func KeyOf(ref certmanager.IssuerRef, namespace string) work.Key {
	if ref.Kind == certmanager.KindClusterIssuer {
		namespace = ""
	}
	return work.Key{Namespace: namespace, Name: ref.Name}
}

// SolversOf are an issuer's solvers. With none, it has one for DNS-01 through signpost's providers.
func SolversOf(spec *certmanager.ACME) []certmanager.Solver {
	if len(spec.Solvers) == 0 {
		return []certmanager.Solver{{DNS01: &certmanager.DNS01{}}}
	}
	return spec.Solvers
}

// Offer is the kinds of challenge that can prove a name.
type Offer struct{ DNS, HTTP bool }

// Choose returns the index of the solver for a name, or -1. A listed name
// ranks first, then the longest zone, then the most labels, then the order.
func Choose(solvers []certmanager.Solver, name string, labels map[string]string, offer Offer) int {
	best, bestRank := -1, []int(nil)
	for i, s := range solvers {
		if usable := s.DNS01 != nil && offer.DNS || s.DNS01 == nil && offer.HTTP; !usable {
			continue
		}
		if rank := rank(s.Selector, record.Name(name), labels); rank != nil && slices.Compare(rank, bestRank) > 0 {
			best, bestRank = i, rank
		}
	}
	return best
}

// rank is nil for a selector that does not match.
func rank(s *certmanager.Selector, name record.Name, labels map[string]string) []int {
	if s == nil {
		s = &certmanager.Selector{}
	}
	listed, zone := 0, 0
	if slices.ContainsFunc(s.DNSNames, func(text string) bool { return pki.Canonical(text) == name }) {
		listed = 1
	}
	for _, text := range s.DNSZones {
		if z := pki.Canonical(text); name.In(z) {
			zone = max(zone, len(z)+1)
		}
	}
	if len(s.DNSNames) > 0 && listed == 0 || len(s.DNSZones) > 0 && zone == 0 {
		return nil
	}
	for key, want := range s.MatchLabels {
		if got, ok := labels[key]; !ok || got != want {
			return nil
		}
	}
	return []int{listed, zone, len(s.MatchLabels)}
}
