package pki

import (
	"crypto"
	"crypto/rand"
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
	return x509.CreateCertificateRequest(rand.Reader, template, key)
}

// Authority signs in this process.
type Authority struct {
	// Signer is nil where each certificate is signed by its own key.
	Signer                                                     *Pair
	CRLDistributionPoints, OCSPServers, IssuingCertificateURLs []string
}

// Sign issues a certificate for key that is valid from now.
// A CA needs no key for a request that someone else made.
func (a *Authority) Sign(r *Request, key crypto.Signer, now time.Time) (*Pair, error) {
	var public crypto.PublicKey
	switch {
	case key == nil && r.FromCSR() && a.Signer != nil:
		public = r.given.PublicKey
	case key == nil || r.FromCSR() && !sameKey(key.Public(), r.given.PublicKey):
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
	if a.Signer != nil {
		parent, parentKey = a.Signer.Leaf(), a.Signer.Key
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
	chain := []*x509.Certificate{leaf}
	if a.Signer != nil {
		chain = append(chain, a.Signer.path()...)
	}
	return &Pair{Key: key, Chain: WithoutRoot(chain), CA: chain[len(chain)-1:]}, nil
}

// path leads from the leaf to the topmost certificate known.
func (p *Pair) path() []*x509.Certificate {
	path, known := []*x509.Certificate{p.Leaf()}, slices.Concat(p.Chain, p.CA)
	for {
		top := path[len(path)-1]
		i := slices.IndexFunc(known, func(c *x509.Certificate) bool { return !slices.ContainsFunc(path, c.Equal) && signedBy(top, c) })
		if i < 0 || signedBy(top, top) {
			return path
		}
		path = append(path, known[i])
	}
}
