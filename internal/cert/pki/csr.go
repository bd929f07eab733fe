package pki

import (
	"cmp"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
)

// maxCSR is above a request with MaxNames names of full length.
const maxCSR = 512 << 10

// CSROptions are what a request's object says beside the signing request itself.
type CSROptions struct {
	// Duration is zero for the default.
	Duration time.Duration
	IsCA     bool
	// Usages are spelled as in a Certificate; none gives the default.
	Usages []string
}

// ParseCSR reads a PEM signing request that someone else made. It takes the subject,
// the alternative names, the name constraints and the key from it, and all else from the options.
func ParseCSR(data []byte, o CSROptions) (*Request, error) {
	block, _ := pem.Decode(data[:min(len(data), maxCSR)])
	if block == nil {
		return nil, errors.New("it holds no PEM signing request of at most 512 KiB")
	}
	csr, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("the signing request does not parse: %w", err)
	}
	kind := typeOfPublic(csr.PublicKey)
	if _, err := ParseKeyType(kind.Algorithm, kind.Size); err != nil {
		return nil, err
	}
	if err := csr.CheckSignature(); err != nil {
		return nil, fmt.Errorf("the signing request is not signed by its key: %w", err)
	}
	if n := len(csr.DNSNames) + len(csr.IPAddresses) + len(csr.URIs) + len(csr.EmailAddresses); n > MaxNames {
		return nil, fmt.Errorf("it has %d names, and the limit is %d", n, MaxNames)
	}
	r := &Request{
		CommonName: csr.Subject.CommonName, Duration: cmp.Or(o.Duration, DefaultDuration), Key: kind,
		uris: Strings(csr.URIs), emails: csr.EmailAddresses, subject: csr.RawSubject, isCA: o.IsCA, given: csr,
	}
	for _, name := range csr.DNSNames {
		r.DNSNames = appendNew(r.DNSNames, Canonical(name))
	}
	for _, ip := range csr.IPAddresses {
		addr, _ := netip.AddrFromSlice(ip)
		r.Addresses = appendNew(r.Addresses, addr.Unmap())
	}
	for _, extension := range csr.Extensions {
		if extension.Id.Equal(oidAltNames) {
			r.altNames = extension.Value
		}
	}
	return r, cmp.Or(r.parseUsages(&certmanager.CertificateSpec{Usages: o.Usages}), r.readExtensions(csr))
}

// FromCSR reports whether someone else made the signing request, and holds its key.
func (r *Request) FromCSR() bool { return r.given != nil }

// HasKeyOf reports whether a certificate is for the key of a request that ParseCSR read.
func (r *Request) HasKeyOf(cert *x509.Certificate) bool {
	return r.FromCSR() && SameKey(r.given.PublicKey, cert.PublicKey)
}

// SameKey reports whether two public keys are equal.
func SameKey(a, b crypto.PublicKey) bool {
	key, ok := a.(interface{ Equal(crypto.PublicKey) bool })
	return ok && key.Equal(b)
}
