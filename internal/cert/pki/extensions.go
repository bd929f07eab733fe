package pki

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"math/bits"
	"net"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
)

var oidAltNames = asn1.ObjectIdentifier{2, 5, 29, 17}

var keyUsages = map[string]x509.KeyUsage{
	"signing": x509.KeyUsageDigitalSignature, "digital signature": x509.KeyUsageDigitalSignature,
	"content commitment": x509.KeyUsageContentCommitment, "key encipherment": x509.KeyUsageKeyEncipherment,
	"key agreement": x509.KeyUsageKeyAgreement, "data encipherment": x509.KeyUsageDataEncipherment,
	"cert sign": x509.KeyUsageCertSign, "crl sign": x509.KeyUsageCRLSign,
	"encipher only": x509.KeyUsageEncipherOnly, "decipher only": x509.KeyUsageDecipherOnly,
}

var extendedUsages = map[string]x509.ExtKeyUsage{
	"any": x509.ExtKeyUsageAny, "server auth": x509.ExtKeyUsageServerAuth, "client auth": x509.ExtKeyUsageClientAuth,
	"code signing": x509.ExtKeyUsageCodeSigning, "email protection": x509.ExtKeyUsageEmailProtection, "s/mime": x509.ExtKeyUsageEmailProtection,
	"ipsec end system": x509.ExtKeyUsageIPSECEndSystem, "ipsec tunnel": x509.ExtKeyUsageIPSECTunnel, "ipsec user": x509.ExtKeyUsageIPSECUser,
	"timestamping": x509.ExtKeyUsageTimeStamping, "ocsp signing": x509.ExtKeyUsageOCSPSigning,
	"microsoft sgc": x509.ExtKeyUsageMicrosoftServerGatedCrypto, "netscape sgc": x509.ExtKeyUsageNetscapeServerGatedCrypto,
}

// DefaultUsages are those of a spec that names none.
func DefaultUsages() []string { return []string{"digital signature", "key encipherment"} }

func (r *Request) parseUsages(spec *certmanager.CertificateSpec) error {
	usages := tidy(spec.Usages)
	if len(usages) == 0 {
		usages = DefaultUsages()
	}
	for _, name := range usages {
		if usage, ok := keyUsages[name]; ok {
			r.usage |= usage
		} else if usage, ok := extendedUsages[name]; ok {
			r.extUsages = appendNew(r.extUsages, usage)
		} else {
			return fmt.Errorf(`usages: %q is not a usage such as "server auth"`, name)
		}
	}
	slices.Sort(r.extUsages)
	if r.isCA {
		r.usage |= x509.KeyUsageCertSign
	}
	return nil
}

func (r *Request) extUsageOIDs() (oids []asn1.ObjectIdentifier) {
	for _, usage := range r.extUsages {
		oid, _ := parseOID(usage.OID().String())
		oids = append(oids, oid)
	}
	return oids
}

// usageExtensions are for a signing request; crypto/x509 writes them only in certificates.
func (r *Request) usageExtensions() (extensions []pkix.Extension, err error) {
	if r.usage != 0 {
		length := bits.Len(uint(r.usage))
		flags := []byte{bits.Reverse8(byte(r.usage & 0xff)), bits.Reverse8(byte(r.usage >> 8 & 0xff))}
		value, err := asn1.Marshal(asn1.BitString{Bytes: flags[:(length+7)/8], BitLength: length})
		if err != nil {
			return nil, err
		}
		extensions = append(extensions, pkix.Extension{Id: asn1.ObjectIdentifier{2, 5, 29, 15}, Critical: true, Value: value})
	}
	if len(r.extUsages) > 0 {
		value, err := asn1.Marshal(r.extUsageOIDs())
		if err != nil {
			return nil, err
		}
		extensions = append(extensions, pkix.Extension{Id: asn1.ObjectIdentifier{2, 5, 29, 37}, Value: value})
	}
	return extensions, nil
}

// encodeAltNames does by hand what crypto/x509 would, because that cannot write other names.
func (r *Request) encodeAltNames() ([]byte, error) {
	const tagEmail, tagDNS, tagURI, tagAddress = 1, 2, 6, 7
	var names []asn1.RawValue
	add := func(tag int, value []byte) {
		names = append(names, asn1.RawValue{Class: asn1.ClassContextSpecific, Tag: tag, Bytes: value})
	}
	for _, name := range r.DNSNames {
		add(tagDNS, []byte(name))
	}
	for _, email := range r.emails {
		add(tagEmail, []byte(email))
	}
	for _, addr := range r.Addresses {
		add(tagAddress, addr.AsSlice())
	}
	for _, uri := range r.uris {
		add(tagURI, []byte(uri))
	}
	for _, other := range r.otherNames {
		oid, err := parseOID(other.OID)
		if err != nil {
			return nil, fmt.Errorf("otherNames: %w", err)
		}
		if other.UTF8Value == "" {
			return nil, fmt.Errorf("otherNames: %s has no utf8Value", other.OID)
		}
		der, err := asn1.MarshalWithParams(struct {
			Type  asn1.ObjectIdentifier
			Value string `asn1:"utf8,explicit,tag:0"`
		}{oid, other.UTF8Value}, "tag:0")
		if err != nil {
			return nil, fmt.Errorf("otherNames: %w", err)
		}
		names = append(names, asn1.RawValue{FullBytes: der})
	}
	if len(names) == 0 {
		return nil, nil
	}
	return asn1.Marshal(names)
}

func (r *Request) altNameExtensions() []pkix.Extension {
	if r.altNames == nil {
		return nil
	}
	// RFC 5280 wants the extension critical when the subject is an empty sequence.
	const emptySequence = "\x30\x00"
	return []pkix.Extension{{Id: oidAltNames, Critical: string(r.subject) == emptySequence, Value: r.altNames}}
}

func (r *Request) parseConstraints(spec *certmanager.CertificateSpec) (err error) {
	if spec.NameConstraints == nil {
		return nil
	}
	c := &r.constraints
	c.PermittedDNSDomainsCritical = spec.NameConstraints.Critical
	if in := spec.NameConstraints.Permitted; in != nil {
		c.PermittedDNSDomains, c.PermittedEmailAddresses, c.PermittedURIDomains = in.DNSDomains, in.EmailAddresses, in.URIDomains
		if c.PermittedIPRanges, err = parseRanges(in.IPRanges); err != nil {
			return err
		}
	}
	if out := spec.NameConstraints.Excluded; out != nil {
		c.ExcludedDNSDomains, c.ExcludedEmailAddresses, c.ExcludedURIDomains = out.DNSDomains, out.EmailAddresses, out.URIDomains
		c.ExcludedIPRanges, err = parseRanges(out.IPRanges)
	}
	return err
}

func parseRanges(list []string) (ranges []*net.IPNet, err error) {
	for _, text := range list {
		_, network, err := net.ParseCIDR(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("nameConstraints: %q is not a range such as 10.0.0.0/8", text)
		}
		ranges = append(ranges, network)
	}
	return ranges, nil
}

func constraintsOf(c *x509.Certificate) [][]string {
	return [][]string{
		sorted(c.PermittedDNSDomains), sorted(c.PermittedEmailAddresses), sorted(c.PermittedURIDomains), Strings(c.PermittedIPRanges),
		sorted(c.ExcludedDNSDomains), sorted(c.ExcludedEmailAddresses), sorted(c.ExcludedURIDomains), Strings(c.ExcludedIPRanges),
	}
}
