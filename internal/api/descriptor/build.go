package descriptor

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Process is what a provider needs to know of the process that it is made in.
type Process struct {
	// PlanOnly opens no port, so that the process can run beside a live install.
	PlanOnly bool
	// Store keeps the marks of backends that cannot hold them. It is nil without a cluster.
	Store provider.Store
	// Log may be nil.
	Log *slog.Logger
}

// New makes the provider that spec describes. It calls no backend.
func New(spec *dnsprovider.Spec, secrets Secrets, process Process) (provider.Provider, error) {
	types := spec.Types()
	if len(types) != 1 {
		return nil, Invalid(errors.New("set exactly one of " + names()))
	}
	in := buildInput{spec: spec, secrets: map[dnsprovider.SecretRef]secret.Text{}, Process: process}
	var err error
	for _, ref := range spec.SecretRefs() {
		if in.secrets[ref], err = secrets(ref); err != nil {
			return nil, err
		}
	}
	if in.zones, err = ParseZones(spec.Zones); err != nil {
		return nil, Invalid(err)
	}
	d, _ := find(types[0]) // a test holds that every backend field has a row
	p, err := d.build(in)
	if err != nil {
		return nil, Invalid(err)
	}
	return p, nil
}

// Invalid says that err is about a provider's configuration.
func Invalid(err error) error { return fault.NeedsPerson(ReasonInvalidProvider, "%w", err) }

// buildInput is a spec with its zones parsed and its Secrets read.
type buildInput struct {
	spec    *dnsprovider.Spec
	zones   []record.Name
	secrets map[dnsprovider.SecretRef]secret.Text
	Process
}

// secret is the value behind ref, which may be nil.
func (in buildInput) secret(ref *dnsprovider.SecretRef) secret.Text {
	if ref == nil {
		return secret.Text{}
	}
	return in.secrets[*ref]
}

func (in buildInput) tls(t *dnsprovider.TLS) (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	config := &tls.Config{InsecureSkipVerify: t.InsecureSkipVerify}
	if t.CASecretRef != nil {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(in.secret(t.CASecretRef).Reveal())) {
			return nil, errors.New("the CA holds no PEM certificate")
		}
	}
	if t.CertSecretRef != nil || t.KeySecretRef != nil {
		pair, err := tls.X509KeyPair([]byte(in.secret(t.CertSecretRef).Reveal()), []byte(in.secret(t.KeySecretRef).Reveal()))
		if err != nil {
			return nil, fmt.Errorf("the client certificate and key are not a PEM pair: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// ParseZones reads the zones of a spec.
func ParseZones(texts []string) ([]record.Name, error) {
	zones, err := ParseNames("zone", texts)
	if err == nil && len(zones) == 0 && len(texts) > 0 {
		return nil, errors.New("the list of zones is blank; leave it out to use every zone")
	}
	for _, zone := range zones {
		if zone.IsWildcard() {
			return nil, fmt.Errorf("the zone %s is a wildcard: write %s", zone, zone.Parent())
		}
	}
	return zones, err
}

// ParseNames reads a list of names, which errors call what.
func ParseNames(what string, texts []string) ([]record.Name, error) {
	var names []record.Name
	for _, text := range flagtype.Split(strings.Join(texts, ",")) {
		name, err := record.ParseName(text)
		if err != nil {
			return nil, fmt.Errorf("the %s %w", what, err)
		}
		names = append(names, name)
	}
	return names, nil
}
