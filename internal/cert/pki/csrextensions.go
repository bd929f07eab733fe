package pki

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
)

var oidNameConstraints = asn1.ObjectIdentifier{2, 5, 29, 30}

// throughCertificate encodes a template and parses it again. crypto/x509 writes and
// reads most extensions only in certificates, so this is how those of a signing request are handled.
func throughCertificate(template x509.Certificate) (*x509.Certificate, error) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) // The certificate is never used.
	der, err := x509.CreateCertificate(rand.Reader, &template, &template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// constraintExtensions are the name constraints, if there are any, for a signing request.
func (r *Request) constraintExtensions() ([]pkix.Extension, error) {
	if len(slices.Concat(constraintsOf(&r.constraints)...)) == 0 {
		return nil, nil
	}
	encoded, err := throughCertificate(r.constraints)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(encoded.Extensions, func(e pkix.Extension) bool { return !e.Id.Equal(oidNameConstraints) }), nil
}

// readExtensions takes the name constraints from someone's signing request. It refuses one that asks
// for more than its object says, since an approver sees only the object, and a CA may go by the request.
func (r *Request) readExtensions(csr *x509.CertificateRequest) error {
	asked, err := throughCertificate(x509.Certificate{ExtraExtensions: csr.Extensions})
	if err != nil {
		return fmt.Errorf("an extension of the signing request does not parse: %w", err)
	}
	if !r.isCA && (asked.IsCA || asked.KeyUsage&^r.usage&x509.KeyUsageCertSign != 0) {
		return errors.New("the signing request is for a CA, and isCA is not set")
	}
	if slices.ContainsFunc(asked.ExtKeyUsage, func(usage x509.ExtKeyUsage) bool { return !slices.Contains(r.extUsages, usage) }) {
		return errors.New("the signing request has an extended key usage that is not among the usages")
	}
	r.constraints = x509.Certificate{
		PermittedDNSDomainsCritical: asked.PermittedDNSDomainsCritical,
		PermittedDNSDomains:         asked.PermittedDNSDomains, ExcludedDNSDomains: asked.ExcludedDNSDomains,
		PermittedIPRanges: asked.PermittedIPRanges, ExcludedIPRanges: asked.ExcludedIPRanges,
		PermittedEmailAddresses: asked.PermittedEmailAddresses, ExcludedEmailAddresses: asked.ExcludedEmailAddresses,
		PermittedURIDomains: asked.PermittedURIDomains, ExcludedURIDomains: asked.ExcludedURIDomains,
	}
	return nil
}
