package pki

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	// clockSkew is how far a CA's clock may be ahead of this machine's.
	clockSkew = 5 * time.Minute
	// maxAncestors bounds the work that a Secret full of certificates can cause.
	maxAncestors = 16
)

// Verified tells how a chain is trusted.
type Verified struct {
	// Roots are those that it leads to.
	Roots []*x509.Certificate
	// Until is when the last of its paths to them expires.
	Until time.Time
}

// Verify judges a chain, which starts with its leaf, as a strict client would: signatures,
// times, key usages, path lengths, name constraints, and each extended usage that the leaf claims.
func Verify(chain, roots []*x509.Certificate, now time.Time) (v Verified, err error) {
	leaf := *chain[0]
	// crypto/x509 does not know otherName, and so rejects a critical extension that holds nothing else.
	leaf.UnhandledCriticalExtensions = slices.DeleteFunc(slices.Clone(leaf.UnhandledCriticalExtensions), oidAltNames.Equal)
	options := x509.VerifyOptions{Roots: poolOf(roots), Intermediates: poolOf(chain[1:]), CurrentTime: now}
	for _, cert := range slices.Concat(chain, roots) {
		if cert.NotBefore.After(options.CurrentTime) && cert.NotBefore.Sub(now) <= clockSkew {
			options.CurrentTime = cert.NotBefore
		}
	}
	if now.After(leaf.NotAfter) || options.CurrentTime.After(leaf.NotAfter) {
		options.CurrentTime = now
	}
	options.KeyUsages = []x509.ExtKeyUsage{x509.ExtKeyUsageAny}
	paths, err := leaf.Verify(options)
	if err != nil {
		return v, whyUnverified(err, chain, roots, now)
	}
	for _, path := range paths {
		if err = checkPath(path); err != nil {
			continue
		}
		end := slices.MinFunc(path, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
		if end.After(v.Until) {
			v.Until = end
		}
		if root := path[len(path)-1]; !slices.ContainsFunc(v.Roots, root.Equal) {
			v.Roots = append(v.Roots, roots[slices.IndexFunc(roots, root.Equal)])
		}
	}
	if len(v.Roots) == 0 {
		return v, err
	}
	return v, nil
}

func poolOf(certs []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, cert := range certs {
		pool.AddCert(cert)
	}
	return pool
}

// whyUnverified gives a message that is the same each time; that of crypto/x509 has the current time in it.
func whyUnverified(err error, chain, roots []*x509.Certificate, now time.Time) error {
	for _, cert := range ancestorsOf(chain[0], slices.Concat(chain, roots)) {
		switch {
		case now.After(cert.NotAfter):
			return fmt.Errorf("%s expired at %s", describe(cert), FormatTime(cert.NotAfter))
		case cert.NotBefore.Sub(now) > clockSkew:
			return fmt.Errorf("%s is not valid before %s; check the clocks", describe(cert), FormatTime(cert.NotBefore))
		case cert != chain[0] && cert.KeyUsage != 0 && cert.KeyUsage&x509.KeyUsageCertSign == 0:
			return fmt.Errorf(`%s lacks the usage "cert sign"`, describe(cert))
		}
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return errors.New("a certificate of the chain is outside its time of validity")
	}
	return errors.New(strings.TrimPrefix(err.Error(), "x509: "))
}

// FormatTime spells a time for a message.
func FormatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func describe(cert *x509.Certificate) string {
	kind := "the certificate"
	if cert.IsCA {
		kind = "the CA"
	}
	return fmt.Sprintf("%s %.100q", kind, cert.Subject.String())
}

// checkPath adds what OpenSSL demands and crypto/x509 does not.
func checkPath(path []*x509.Certificate) error {
	leaf := path[0]
	for i, ca := range path[1:] {
		if !keyIDsAgree(path[i], ca) {
			return fmt.Errorf("%s has another key identifier than the one that signed", describe(ca))
		}
		if leaf.IsCA && ca.BasicConstraintsValid && ca.MaxPathLen >= 0 && i >= ca.MaxPathLen {
			return fmt.Errorf("the path length of %s allows no further CA below it", describe(ca))
		}
		restricted := len(ca.ExtKeyUsage) > 0 && !slices.Contains(ca.ExtKeyUsage, x509.ExtKeyUsageAny)
		for _, usage := range leaf.ExtKeyUsage {
			if restricted && !slices.Contains(ca.ExtKeyUsage, usage) {
				return fmt.Errorf("%s may not sign for the usage %q", describe(ca), usageName(usage))
			}
		}
		if name := leaf.Subject.CommonName; !leaf.IsCA && len(leaf.DNSNames) == 0 && !permitsCommonName(ca, name) {
			return fmt.Errorf("the name constraints of %s forbid the common name %q", describe(ca), name)
		}
	}
	return nil
}

func keyIDsAgree(cert, parent *x509.Certificate) bool {
	return len(cert.AuthorityKeyId) == 0 || len(parent.SubjectKeyId) == 0 || bytes.Equal(cert.AuthorityKeyId, parent.SubjectKeyId)
}

// permitsCommonName applies a CA's DNS constraints to a common name that reads as a host name.
func permitsCommonName(ca *x509.Certificate, text string) bool {
	name, err := record.ParseName(text)
	if err != nil || !strings.Contains(string(name), ".") {
		return true
	}
	within := func(domain string) bool {
		below, onlyBelow := strings.CutPrefix(domain, ".")
		return name.In(Canonical(below)) && (!onlyBelow || name != Canonical(below))
	}
	return !slices.ContainsFunc(ca.ExcludedDNSDomains, within) && (len(ca.PermittedDNSDomains) == 0 || slices.ContainsFunc(ca.PermittedDNSDomains, within))
}

// PubliclyTrusted reports whether a chain verifies against this machine's roots.
func PubliclyTrusted(chain []*x509.Certificate, now time.Time) bool {
	_, err := chain[0].Verify(x509.VerifyOptions{Intermediates: poolOf(chain[1:]), CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}})
	return err == nil
}

// Verify checks the pair's chain against its own CA. Where that has nothing to do with the
// chain, or is empty, the chain's topmost certificate is trusted, or else the machine's roots.
func (p *Pair) Verify(now time.Time) (Verified, error) {
	roots := p.Lineage().Roots
	v, err := Verify(p.Chain, roots, now)
	if err == nil && len(p.Chain) > 1 && roots[0] == p.Leaf() && !IsSelfSigned(p.Leaf()) {
		err = errors.New("none of the other certificates signed the first")
	}
	if err != nil && PubliclyTrusted(p.Chain, now) {
		return Verified{Until: p.Leaf().NotAfter}, nil
	}
	return v, err
}
