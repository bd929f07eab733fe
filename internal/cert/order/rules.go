package order

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/acmeca"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// maxKnownCAs bounds the signing certificates that are remembered for one ACME server.
const maxKnownCAs = 32

// checkRules applies the DNS providers' allow rules to an order through a ClusterIssuer,
// whatever its solver: all namespaces share its account, and with it the account's proofs.
func (j *Job) checkRules(ctx context.Context, id acme.Identifier) error {
	if j.IssuerRef.Kind != certmanager.KindClusterIssuer || id.Type != "dns" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	err := j.Engine.MayCertify(ctx, j.Requester.Namespace, record.StoredName(id.Value))
	if err == nil || !slices.Contains(j.renewableNames(), id.Value) {
		return err
	}
	if fault.Of(err, "").Kind == fault.Person {
		j.Warn(string(claim.ReasonNotAllowed), fmt.Sprintf("%s is renewed only because the certificate in use has it: %v", id.Value, err))
	}
	return nil
}

func (j *Job) renewableNames() []string {
	j.findRenewable.Do(func() {
		if spec := j.Issuer.Spec.ACME; j.IssuerRef.Kind == certmanager.KindClusterIssuer {
			j.renewable = RenewableNames(j.InUse, spec, j.knownCAs.of(acmeca.ServerOf(spec)))
		}
	})
	return j.renewable
}

// RenewableNames are the names of the certificate in use, which a ClusterIssuer renews whatever the rules say. A tenant can write
// the Secret, so they count only if it holds the key, and the chain leads to a public root, the issuer's caBundle or one of known.
func RenewableNames(inUse *pki.Pair, spec *certmanager.ACME, known []*x509.Certificate) []string {
	if inUse == nil || !inUse.Matches() {
		return nil
	}
	trusted, _ := pki.ParseChain(spec.CABundle) // An issuer with a bad bundle is not ready.
	trusted = append(trusted, known...)
	if _, err := pki.Verify(inUse.Chain, trusted, time.Now()); err == nil && len(trusted) > 0 || pki.PubliclyTrusted(inUse.Chain, time.Now()) {
		return inUse.Leaf().DNSNames
	}
	return nil
}

// knownCAs has, by ACME server, the CA certificates in the chains that it has sent to this process.
type knownCAs struct {
	mu       sync.Mutex
	byServer map[string][]*x509.Certificate
}

func (k *knownCAs) add(server string, chain []*x509.Certificate) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byServer == nil {
		k.byServer = map[string][]*x509.Certificate{}
	}
	known := k.byServer[server]
	for _, ca := range chain[1:] {
		if !slices.ContainsFunc(known, ca.Equal) {
			known = append(known, ca)
		}
	}
	k.byServer[server] = known[max(0, len(known)-maxKnownCAs):]
}

func (k *knownCAs) of(server string) []*x509.Certificate {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.byServer[server])
}
