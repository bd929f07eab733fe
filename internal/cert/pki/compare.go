package pki

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
)

// Unmet lists what a spec spells out and a certificate does not have, apart from names and lifetime.
func (r *Request) Unmet(spec *certmanager.CertificateSpec, cert *x509.Certificate) (found []string) {
	var subject pkix.RDNSequence
	_, _ = asn1.Unmarshal(r.subject, &subject) // parseSubject wrote it.
	for _, attribute := range slices.Concat(subject...) {
		kept := slices.ContainsFunc(cert.Subject.Names, func(have pkix.AttributeTypeAndValue) bool { return reflect.DeepEqual(have, attribute) })
		// CAs move a common name to the alternative names, where clients look.
		if !kept && !attribute.Type.Equal(attributes["CN"]) {
			found = append(found, "the subject lacks "+pkix.RDNSequence{{attribute}}.String())
		}
	}
	for _, name := range tidy(spec.Usages) {
		extended, isExtended := extendedUsages[name]
		// A CA rightly leaves out the usage that only RSA keys have.
		meaningless := keyUsages[name] == x509.KeyUsageKeyEncipherment && r.Key.Algorithm != RSA
		lacksExtended := isExtended && len(cert.ExtKeyUsage) > 0 && !slices.Contains(cert.ExtKeyUsage, extended)
		if lacksExtended || !isExtended && !meaningless && cert.KeyUsage&keyUsages[name] == 0 {
			found = append(found, fmt.Sprintf("it lacks the usage %q", name))
		}
	}
	if r.isCA && !cert.IsCA {
		found = append(found, "it is not a CA")
	}
	if spec.NameConstraints != nil && !reflect.DeepEqual(constraintsOf(&r.constraints), constraintsOf(cert)) {
		found = append(found, "it lacks the nameConstraints")
	}
	if spec.SignatureAlgorithm != "" && cert.SignatureAlgorithm != r.signature {
		found = append(found, fmt.Sprintf("it is signed with %s, not %s", cert.SignatureAlgorithm, spec.SignatureAlgorithm))
	}
	return found
}

// LifetimeDiffers reports whether a certificate lives clearly longer or shorter than the request asks.
func (r *Request) LifetimeDiffers(cert *x509.Certificate) bool {
	return (cert.NotAfter.Sub(cert.NotBefore) - r.Duration).Abs() > max(r.Duration/50, clockSkew+time.Minute)
}

func usageName(usage x509.ExtKeyUsage) string {
	names := slices.Sorted(maps.Keys(extendedUsages))
	if i := slices.IndexFunc(names, func(name string) bool { return extendedUsages[name] == usage }); i >= 0 {
		return names[i]
	}
	return usage.OID().String()
}

// Differs says how a certificate's names depart from the request's, or "".
// The common name counts as one more name, since CAs move it in and out.
func (r *Request) Differs(cert *x509.Certificate) string {
	want, have := r.names(), namesOf(cert)
	if missing := r.Lacks(cert); missing != "" {
		return "it lacks the name " + missing
	}
	if extra := firstMissing(have, want); extra != "" {
		return "it has the unwanted name " + extra
	}
	return ""
}

// Lacks is a name of the request that the certificate neither has nor covers with a wildcard, or "".
func (r *Request) Lacks(cert *x509.Certificate) string {
	have := namesOf(cert)
	for _, name := range append(slices.Clip(r.DNSNames), Canonical(r.CommonName)) {
		if name != "" && slices.Contains(cert.DNSNames, string(name.Parent().Child("*"))) {
			have = append(have, string(name))
		}
	}
	return firstMissing(r.names(), have)
}

func (r *Request) names() []string {
	return slices.Concat(r.Hosts(), r.uris, r.emails, []string{string(Canonical(r.CommonName))})
}

func namesOf(cert *x509.Certificate) []string {
	names := slices.Concat(Strings(cert.IPAddresses), Strings(cert.URIs), cert.EmailAddresses)
	for _, name := range cert.DNSNames {
		names = append(names, string(Canonical(name)))
	}
	return append(names, string(Canonical(cert.Subject.CommonName)))
}

func firstMissing(want, have []string) string {
	for _, name := range want {
		if name != "" && !slices.Contains(have, name) {
			return name
		}
	}
	return ""
}
