package shim

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/renewal"
	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	prefix     = certmanager.Group + "/"
	acmePrefix = "acme." + prefix
	tlsACME    = "kubernetes.io/tls-acme"

	editInPlace      = acmePrefix + "http01-edit-in-place"
	ingressClass     = acmePrefix + "http01-ingress-class"
	ingressClassName = acmePrefix + "http01-ingress-ingressclassname"
	ignoreListeners  = prefix + "ignore-tls-listeners"
)

// annotations are a parent's, under today's keys and without white space around their values. An empty one is absent.
type annotations map[string]string

func readAnnotations(given map[string]string) annotations {
	a := annotations{}
	for key, value := range given {
		if today := certmanager.CurrentKey(key); today == key || strings.TrimSpace(given[today]) == "" {
			if value = strings.TrimSpace(value); value != "" {
				a[today] = value
			}
		}
	}
	return a
}

func (a annotations) is(key string) bool { return strings.EqualFold(a[key], "true") }

// asks reports whether the parent wants certificates.
func (a annotations) asks() bool {
	return a[prefix+"issuer"] != "" || a[prefix+"cluster-issuer"] != "" || a.is(tlsACME)
}

// optsOut reports whether the parent says that it wants no certificates, and does not merely fail to ask.
func (a annotations) optsOut() bool { return strings.EqualFold(a[tlsACME], "false") && !a.asks() }

func (a annotations) wantsRouteNames() bool {
	return strings.EqualFold(a[AnnotationCertificateNames], "routes")
}

func (a annotations) issuer(fallback certmanager.IssuerRef) (certmanager.IssuerRef, error) {
	name, global, kind, group := a[prefix+"issuer"], a[prefix+"cluster-issuer"], a[prefix+"issuer-kind"], a[prefix+"issuer-group"]
	switch {
	case global != "" && name != "":
		return fallback, errors.New("cert-manager.io/cluster-issuer cannot go with cert-manager.io/issuer; keep one")
	case global != "" && group != "" && group != certmanager.Group:
		return fallback, errors.New("cert-manager.io/cluster-issuer cannot go with issuer-group; for an external issuer use issuer, issuer-kind and issuer-group")
	case global != "":
		return certmanager.IssuerRef{Name: global, Kind: certmanager.KindClusterIssuer}.Full(), nil
	case name != "":
		return certmanager.IssuerRef{Name: name, Kind: kind, Group: cmp.Or(group, fallback.Group)}.Full(), nil
	case fallback.Name == "":
		return fallback, errors.New("kubernetes.io/tls-acme names no issuer; add cert-manager.io/cluster-issuer, or start signpost with --default-issuer-name")
	}
	return fallback.Full(), nil
}

func splitCSV(text string) (values []string, err error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.TrimLeadingSpace, reader.FieldsPerRecord = true, -1
	lines, err := reader.ReadAll()
	for _, value := range slices.Concat(lines...) {
		if value = strings.TrimSpace(value); value != "" {
			values = append(values, value)
		}
	}
	return values, err
}

type setter func(spec *certmanager.CertificateSpec, value string) error

func stringField(field func(*certmanager.CertificateSpec) *string, choices ...string) setter {
	return func(spec *certmanager.CertificateSpec, value string) error {
		if len(choices) > 0 {
			i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) })
			if i < 0 {
				return fmt.Errorf("it must be one of %s", strings.Join(choices, ", "))
			}
			value = choices[i]
		}
		*field(spec) = value
		return nil
	}
}

func list(field func(*certmanager.CertificateSpec) *[]string) setter {
	return func(spec *certmanager.CertificateSpec, value string) (err error) {
		*field(spec), err = splitCSV(value)
		return err
	}
}

// duration is spelled as cert-manager spells it, which cannot read days.
func duration(field func(*certmanager.CertificateSpec) *string) setter {
	return func(spec *certmanager.CertificateSpec, value string) error {
		d, err := flagtype.Duration(value)
		*field(spec) = d.Round(time.Second).String()
		return err
	}
}

func number(set func(*certmanager.CertificateSpec, int32)) setter {
	return func(spec *certmanager.CertificateSpec, value string) error {
		n, err := strconv.ParseInt(strings.TrimSuffix(value, "%"), 10, 32)
		if err != nil || n < 1 {
			return errors.New("it must be a positive whole number")
		}
		set(spec, int32(n))
		return nil
	}
}

func ensured[T any](field **T) *T {
	if *field == nil {
		*field = new(T)
	}
	return *field
}

type spec = certmanager.CertificateSpec

var setters = map[string]setter{
	"common-name":  stringField(func(s *spec) *string { return &s.CommonName }),
	"alt-names":    addHosts,
	"ip-sans":      addHosts,
	"email-sans":   list(func(s *spec) *[]string { return &s.EmailAddresses }),
	"duration":     duration(func(s *spec) *string { return &s.Duration }),
	"renew-before": duration(func(s *spec) *string { return &s.RenewBefore }),
	"usages": func(s *spec, value string) (err error) {
		s.Usages, err = splitCSV(strings.ToLower(value))
		return err
	},
	"secret-template": func(s *spec, value string) error {
		decoder := json.NewDecoder(strings.NewReader(value))
		decoder.DisallowUnknownFields()
		return decoder.Decode(ensured(&s.SecretTemplate))
	},
	"renew-before-percentage":     number(func(s *spec, n int32) { s.RenewBeforePercentage = n }),
	"revision-history-limit":      number(func(s *spec, n int32) { s.RevisionHistoryLimit = &n }),
	"private-key-size":            number(func(s *spec, n int32) { ensured(&s.PrivateKey).Size = int(n) }),
	"private-key-algorithm":       stringField(func(s *spec) *string { return &ensured(&s.PrivateKey).Algorithm }, pki.RSA, pki.ECDSA, pki.Ed25519),
	"private-key-encoding":        stringField(func(s *spec) *string { return &ensured(&s.PrivateKey).Encoding }, "PKCS1", "PKCS8"),
	"private-key-rotation-policy": stringField(func(s *spec) *string { return &ensured(&s.PrivateKey).RotationPolicy }, "Always", "Never"),
	"subject-serialnumber":        stringField(func(s *spec) *string { return &ensured(&s.Subject).SerialNumber }),
	"subject-organizations":       list(func(s *spec) *[]string { return &ensured(&s.Subject).Organizations }),
	"subject-organizationalunits": list(func(s *spec) *[]string { return &ensured(&s.Subject).OrganizationalUnits }),
	"subject-countries":           list(func(s *spec) *[]string { return &ensured(&s.Subject).Countries }),
	"subject-provinces":           list(func(s *spec) *[]string { return &ensured(&s.Subject).Provinces }),
	"subject-localities":          list(func(s *spec) *[]string { return &ensured(&s.Subject).Localities }),
	"subject-streetaddresses":     list(func(s *spec) *[]string { return &ensured(&s.Subject).StreetAddresses }),
	"subject-postalcodes":         list(func(s *spec) *[]string { return &ensured(&s.Subject).PostalCodes }),
}

// addHosts adds names and addresses. A bad one skips only itself.
func addHosts(s *spec, value string) error {
	var skipped error
	for _, host := range flagtype.Split(value) {
		field := &s.IPAddresses
		if _, err := netip.ParseAddr(host); err != nil {
			name, err := record.ParseName(host)
			if err != nil {
				skipped = cmp.Or[error](skipped, skip{err})
				continue
			}
			field, host = &s.DNSNames, string(name)
		}
		if !slices.Contains(*field, host) {
			*field = append(*field, host)
		}
	}
	return skipped
}

// skip is an error that leaves the rest of a Certificate good.
type skip struct{ error }

// spec makes the spec for one Secret. With an error that is no skip, it must not be used.
func (a annotations) spec(issuer certmanager.IssuerRef, secretName string, hosts []string) (s spec, err error) {
	s = spec{SecretName: secretName, IssuerRef: issuer, Usages: pki.DefaultUsages()}
	skipped := addHosts(&s, strings.Join(hosts, ","))
	for _, key := range slices.Sorted(maps.Keys(setters)) {
		value, given := a[prefix+key]
		if !given {
			continue
		}
		if err := setters[key](&s, value); errors.As(err, new(skip)) {
			skipped = cmp.Or(skipped, err)
		} else if err != nil {
			return s, fmt.Errorf("%s%s: %w", prefix, key, err)
		}
	}
	_, badRequest := pki.ParseRequest(&s)
	_, badPolicy := renewal.Parse(&s)
	if s.RenewBefore != "" && s.RenewBeforePercentage != 0 {
		badPolicy = errors.New("give renew-before or renew-before-percentage, not both")
	}
	return s, cmp.Or(badRequest, badPolicy, tlssecret.Check(&s), skipped)
}
