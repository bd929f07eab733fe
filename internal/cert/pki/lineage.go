package pki

import (
	"crypto/sha256"
	"crypto/x509"
	"slices"
)

// Lineage is what stands above a certificate, as far as its pair knows.
type Lineage struct {
	// Chain is the certificate and all above it, cross-signed ones too, without the self-signed.
	Chain []*x509.Certificate
	// Roots are the self-signed ones or, where the pair lacks those, the topmost.
	Roots []*x509.Certificate
}

// Lineage sorts out the pair's certificates. It leaves out those that have nothing to do with the leaf.
func (p *Pair) Lineage() (l Lineage) {
	all := ancestorsOf(p.Leaf(), slices.Concat(p.Chain, p.CA))
	var topmost []*x509.Certificate
	for _, cert := range all {
		switch {
		case IsSelfSigned(cert):
			l.Roots = append(l.Roots, cert)
			continue
		case !slices.ContainsFunc(all, func(parent *x509.Certificate) bool { return parent != cert && signedBy(cert, parent) }):
			topmost = append(topmost, cert)
		}
		l.Chain = append(l.Chain, cert)
	}
	if len(l.Roots) == 0 {
		l.Roots = topmost
	}
	return l
}

// ancestorsOf returns cert, and then those of known that signed it or hold its key, and so on upwards.
func ancestorsOf(cert *x509.Certificate, known []*x509.Certificate) []*x509.Certificate {
	found := []*x509.Certificate{cert}
	for i := 0; i < len(found); i++ {
		for _, other := range known {
			if len(found) == maxAncestors || slices.ContainsFunc(found, other.Equal) {
				continue
			}
			if other.IsCA && IDOf(other) == IDOf(found[i]) || signedBy(found[i], other) {
				found = append(found, other)
			}
		}
	}
	return found
}

// IsSelfSigned reports whether a certificate is signed by its own key.
func IsSelfSigned(cert *x509.Certificate) bool { return signedBy(cert, cert) }

// ID identifies a CA. It stays the same when the CA is renewed with its key and subject.
type ID [sha256.Size]byte

// IDOf is the ID of a CA's certificate.
func IDOf(ca *x509.Certificate) ID {
	return sha256.Sum256(slices.Concat(ca.RawSubject, ca.RawSubjectPublicKeyInfo, ca.SubjectKeyId))
}
