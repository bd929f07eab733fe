package pki

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
)

// Pair is a key with the certificate for it.
type Pair struct {
	// Key is nil where someone else holds it.
	Key crypto.Signer
	// Chain starts with the leaf.
	Chain []*x509.Certificate
	// CA holds the roots, where they are known.
	CA []*x509.Certificate
}

// Leaf is the certificate for the key.
func (p *Pair) Leaf() *x509.Certificate { return p.Chain[0] }

// Matches reports whether the leaf certifies the key.
func (p *Pair) Matches() bool { return SameKey(p.Key.Public(), p.Leaf().PublicKey) }

// ParseChain reads every certificate in PEM data, and fails if there is none.
func ParseChain(data []byte) ([]*x509.Certificate, error) {
	var chain []*x509.Certificate
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("certificate %d does not parse: %w", len(chain)+1, err)
		}
		chain = append(chain, cert)
	}
	if len(chain) == 0 {
		return nil, errors.New("it holds no PEM certificate")
	}
	return chain, nil
}

// EncodeChain writes certificates as PEM.
func EncodeChain(chain []*x509.Certificate) []byte {
	var data []byte
	for _, cert := range chain {
		data = append(data, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	return data
}

// WithoutRoot drops a self-signed certificate from the end of a chain, unless that is the leaf.
func WithoutRoot(chain []*x509.Certificate) []*x509.Certificate {
	if last := len(chain) - 1; last > 0 && signedBy(chain[last], chain[last]) {
		return chain[:last]
	}
	return chain
}

func signedBy(cert, parent *x509.Certificate) bool {
	return bytes.Equal(cert.RawIssuer, parent.RawSubject) && keyIDsAgree(cert, parent) &&
		parent.CheckSignature(cert.SignatureAlgorithm, cert.RawTBSCertificate, cert.Signature) == nil
}
