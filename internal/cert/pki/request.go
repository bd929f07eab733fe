package pki

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// MaxNames bounds the alternative names of one certificate.
const MaxNames = 1000

// DefaultDuration is the lifetime asked for when the spec names none.
const DefaultDuration = 90 * 24 * time.Hour

// Request is what a Certificate asks to have signed, parsed and with its defaults applied.
type Request struct {
	CommonName string
	DNSNames   []record.Name
	Addresses  []netip.Addr
	Duration   time.Duration
	Key        KeyType

	uris, emails []string
	subject      []byte
	altNames     []byte
	otherNames   []certmanager.OtherName
	isCA         bool
	usage        x509.KeyUsage
	extUsages    []x509.ExtKeyUsage
	usagesInCSR  bool
	signature    x509.SignatureAlgorithm
	// constraints holds nothing but name constraints.
	constraints x509.Certificate
	// given is the signing request, if someone else made it.
	given *x509.CertificateRequest
}

// ParseRequest checks a spec, which may never have met a validating schema.
func ParseRequest(spec *certmanager.CertificateSpec) (*Request, error) {
	r := &Request{Duration: DefaultDuration, isCA: spec.IsCA, usagesInCSR: spec.EncodeUsagesInRequest == nil || *spec.EncodeUsagesInRequest}
	for _, parse := range []func(*certmanager.CertificateSpec) error{
		r.parseSubject, r.parseNames, r.parseDuration, r.parseKey, r.parseUsages, r.parseConstraints,
	} {
		if err := parse(spec); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *Request) parseNames(spec *certmanager.CertificateSpec) (err error) {
	if n := len(spec.DNSNames) + len(spec.IPAddresses) + len(spec.URIs) + len(spec.EmailAddresses) + len(spec.OtherNames); n > MaxNames {
		return fmt.Errorf("it has %d names, and the limit is %d", n, MaxNames)
	}
	for _, text := range tidy(spec.DNSNames) {
		// A private CA may sign names that are no host names, such as "*".
		name := Canonical(text)
		if !printable(string(name)) {
			return fmt.Errorf("dnsNames: %q is not a valid name", text)
		}
		r.DNSNames = appendNew(r.DNSNames, name)
	}
	for _, text := range tidy(spec.IPAddresses) {
		addr, err := netip.ParseAddr(text)
		if err != nil || addr.Zone() != "" {
			return fmt.Errorf("ipAddresses: %q is not an address", text)
		}
		r.Addresses = appendNew(r.Addresses, addr.Unmap())
	}
	for _, text := range tidy(spec.URIs) {
		uri, err := url.Parse(text)
		if err != nil || !printable(uri.String()) {
			return fmt.Errorf("uris: %q is not a URI", text)
		}
		r.uris = append(r.uris, uri.String())
	}
	r.emails, r.otherNames = tidy(spec.EmailAddresses), spec.OtherNames
	for _, email := range r.emails {
		if !printable(email) || !strings.Contains(email, "@") {
			return fmt.Errorf("emailAddresses: %q is not an e-mail address", email)
		}
	}
	if r.altNames, err = r.encodeAltNames(); err == nil && r.altNames == nil && r.CommonName == "" {
		return errors.New("give at least one of commonName, dnsNames, ipAddresses, uris, emailAddresses and otherNames")
	}
	return err
}

// Canonical is the one spelling of a name, valid or not.
func Canonical(text string) record.Name {
	if name, err := record.ParseName(text); err == nil {
		return name
	}
	return record.StoredName(text)
}

func printable(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}

// tidy trims entries and drops the empty ones that templates leave.
func tidy(list []string) (kept []string) {
	for _, entry := range list {
		if entry = strings.TrimSpace(entry); entry != "" {
			kept = appendNew(kept, entry)
		}
	}
	return kept
}

func appendNew[T comparable](list []T, entry T) []T {
	if slices.Contains(list, entry) {
		return list
	}
	return append(list, entry)
}

func (r *Request) parseDuration(spec *certmanager.CertificateSpec) (err error) {
	if spec.Duration == "" {
		return nil
	}
	if r.Duration, err = flagtype.Duration(spec.Duration); err != nil {
		return fmt.Errorf("duration: %w", err)
	}
	if r.Duration < time.Hour {
		return errors.New("duration must be at least 1h")
	}
	return nil
}

var signatures = map[string]struct {
	key       string
	algorithm x509.SignatureAlgorithm
}{
	"SHA256WithRSA": {RSA, x509.SHA256WithRSA}, "SHA384WithRSA": {RSA, x509.SHA384WithRSA}, "SHA512WithRSA": {RSA, x509.SHA512WithRSA},
	"ECDSAWithSHA256": {ECDSA, x509.ECDSAWithSHA256}, "ECDSAWithSHA384": {ECDSA, x509.ECDSAWithSHA384}, "ECDSAWithSHA512": {ECDSA, x509.ECDSAWithSHA512},
	"PureEd25519": {Ed25519, x509.PureEd25519},
}

func (r *Request) parseKey(spec *certmanager.CertificateSpec) (err error) {
	var key certmanager.PrivateKey
	if spec.PrivateKey != nil {
		key = *spec.PrivateKey
	}
	if r.Key, err = ParseKeyType(key.Algorithm, key.Size); err != nil {
		return fmt.Errorf("privateKey: %w", err)
	}
	if spec.SignatureAlgorithm != "" {
		signature := signatures[spec.SignatureAlgorithm]
		if signature.key != r.Key.Algorithm {
			return fmt.Errorf("signatureAlgorithm %q does not suit a key of type %s", spec.SignatureAlgorithm, r.Key)
		}
		r.signature = signature.algorithm
	}
	return nil
}

// ForACME returns the request as an ACME CA can take it: with the common name
// among the alternative names, and nothing but host names and addresses there.
// It leaves out what Let's Encrypt refuses: a host beside a wildcard that covers it,
// and a common name that is such a host or an address.
func (r *Request) ForACME() (*Request, error) {
	if len(r.uris)+len(r.emails)+len(r.otherNames) > 0 || r.isCA {
		return nil, errors.New("an ACME CA signs no uris, emailAddresses, otherNames or isCA")
	}
	out := *r
	if addr, err := netip.ParseAddr(r.CommonName); err == nil {
		out.Addresses = appendNew(slices.Clone(r.Addresses), addr)
	} else if r.CommonName != "" {
		out.DNSNames = appendNew(slices.Clone(r.DNSNames), Canonical(r.CommonName))
	}
	for _, name := range out.DNSNames {
		if _, err := record.ParseName(string(name)); err != nil {
			return nil, err
		}
	}
	if r.FromCSR() {
		return &out, nil
	}
	all := out.DNSNames
	out.DNSNames = slices.DeleteFunc(slices.Clone(all), func(name record.Name) bool {
		return !name.IsWildcard() && slices.Contains(all, name.Parent().Child("*"))
	})
	var err error
	if r.CommonName != "" && !slices.Contains(out.DNSNames, Canonical(r.CommonName)) {
		out.CommonName = ""
		if out.subject, err = withoutCommonName(r.subject); err != nil {
			return nil, err
		}
	}
	out.altNames, err = out.encodeAltNames()
	return &out, err
}

// URIs lists the request's URIs.
func (r *Request) URIs() []string { return r.uris }

// Hosts lists the DNS names and then the addresses.
func (r *Request) Hosts() []string {
	hosts := make([]string, 0, len(r.DNSNames)+len(r.Addresses))
	for _, name := range r.DNSNames {
		hosts = append(hosts, string(name))
	}
	return append(hosts, Strings(r.Addresses)...)
}

// Strings spells out each element.
func Strings[T fmt.Stringer](list []T) []string {
	out := make([]string, len(list))
	for i, entry := range list {
		out[i] = entry.String()
	}
	return out
}

// Fingerprint changes when the request does, but not with the order or spelling
// of its names. It is stored, so its inputs are fixed for good.
func (r *Request) Fingerprint() string {
	data, _ := json.Marshal([]any{ //nolint:errchkjson // plain values
		r.subject, sorted(r.Hosts()), sorted(r.uris), sorted(r.emails), r.otherNames,
		r.Duration, r.Key.String(), r.isCA, int(r.usage), r.extUsageOIDs(), constraintsOf(&r.constraints),
	})
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

func sorted(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
