package pki

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"
)

// CSR is the signing request for key, in DER. One that someone else made is returned as it is.
func (r *Request) CSR(key crypto.Signer) ([]byte, error) {
	if r.FromCSR() {
		return r.given.Raw, nil
	}
	template := &x509.CertificateRequest{RawSubject: r.subject, SignatureAlgorithm: r.signature, ExtraExtensions: r.altNameExtensions()}
	if r.usagesInCSR {
		usages, err := r.usageExtensions()
		if err != nil {
			return nil, err
		}
		template.ExtraExtensions = append(template.ExtraExtensions, usages...)
	}
	constraints, err := r.constraintExtensions()
	if err != nil {
		return nil, err
	}
	template.ExtraExtensions = append(template.ExtraExtensions, constraints...)
	return x509.CreateCertificateRequest(rand.Reader, template, key)
}

// Authority signs in this process.
type Authority struct {
	// Signer is nil where each certificate is signed by its own key.
	Signer                                                     *Pair
	CRLDistributionPoints, OCSPServers, IssuingCertificateURLs []string
}

// Sign issues a certificate for key that is valid from now, and for no longer than the CA is.
// It refuses what the CA may not sign, or a client would not accept.
// A CA needs no key for a request that someone else made.
func (a *Authority) Sign(r *Request, key crypto.Signer, now time.Time) (*Pair, error) {
	var public crypto.PublicKey
	switch {
	case key == nil && r.FromCSR() && a.Signer != nil:
		public = r.given.PublicKey
	case key == nil || r.FromCSR() && !SameKey(key.Public(), r.given.PublicKey):
		return nil, errors.New("signing takes the private key that the request was made with")
	default:
		public = key.Public()
	}
	template := r.constraints
	template.RawSubject, template.ExtraExtensions = r.subject, r.altNameExtensions()
	template.NotBefore, template.NotAfter = now, now.Add(r.Duration)
	template.KeyUsage, template.ExtKeyUsage = r.usage, r.extUsages
	template.BasicConstraintsValid, template.IsCA = true, r.isCA
	template.CRLDistributionPoints, template.OCSPServer, template.IssuingCertificateURL = a.CRLDistributionPoints, a.OCSPServers, a.IssuingCertificateURLs

	parent, parentKey := &template, key
	var ca *CA
	if a.Signer != nil {
		var err error
		if ca, err = a.Signer.AsCA(now); err != nil {
			return nil, err
		}
		parent, parentKey = a.Signer.Leaf(), a.Signer.Key
		if template.NotAfter.After(ca.Until) {
			template.NotAfter = ca.Until
		}
		if bytes.Equal(parent.RawSubject, r.subject) {
			// Without both identifiers, OpenSSL takes a certificate with its CA's subject for self-signed.
			der, err := x509.MarshalPKIXPublicKey(public)
			if err != nil {
				return nil, err
			}
			sum := sha256.Sum256(der)
			template.AuthorityKeyId, template.SubjectKeyId = parent.SubjectKeyId, sum[:20]
		}
	}
	if TypeOf(parentKey).Algorithm == r.Key.Algorithm {
		template.SignatureAlgorithm = r.signature
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, parent, public, parentKey)
	if err != nil {
		return nil, fmt.Errorf("signing: %w", err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, fmt.Errorf("the spec gives a certificate that is not valid: %w", err)
	}
	pair := &Pair{Key: key, Chain: []*x509.Certificate{leaf}, CA: []*x509.Certificate{leaf}}
	if ca != nil {
		pair.Chain, pair.CA = append(pair.Chain, ca.Chain...), ca.Roots
	}
	if _, err := Verify(pair.Chain, pair.CA, now); err != nil {
		return nil, fmt.Errorf("clients would refuse such a certificate: %w", err)
	}
	return pair, nil
}

// CA is the chain and the roots that a CA gives to the certificates that it signs.
type CA struct {
	Lineage
	// Until is when the CA, or a certificate above it, expires.
	Until time.Time
}

// AsCA says what the pair passes on, or why it cannot sign now.
func (p *Pair) AsCA(now time.Time) (*CA, error) {
	leaf, lineage := p.Leaf(), p.Lineage()
	switch {
	case !leaf.IsCA:
		return nil, errors.New("the certificate is not a CA; set isCA: true on its Certificate")
	case leaf.KeyUsage != 0 && leaf.KeyUsage&x509.KeyUsageCertSign == 0:
		return nil, errors.New(`the CA lacks the usage "cert sign"`)
	case now.After(leaf.NotAfter):
		return nil, errors.New("the CA has expired")
	}
	v, err := Verify(slices.Concat(p.Chain[:1], lineage.Chain), lineage.Roots, now)
	if err != nil {
		return nil, fmt.Errorf("the CA's own chain does not verify: %w", err)
	}
	expired := func(cert *x509.Certificate) bool { return now.After(cert.NotAfter) }
	return &CA{Lineage{slices.DeleteFunc(lineage.Chain, expired), slices.DeleteFunc(lineage.Roots, expired)}, v.Until}, nil
}
