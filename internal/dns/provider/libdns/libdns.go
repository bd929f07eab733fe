// Package libdns writes zones at the smaller DNS hosts, through their libdns modules.
//
// A module is used only after its source has been read: several break the libdns contract in ways
// that lose other people's records. A service without a usable module has a small client here instead.
package libdns

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/httpapi"
	"github.com/signpost-dev/signpost/internal/dns/provider/recordapi"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Config names an account.
type Config struct {
	// Service is the Name of one of Services.
	Service string
	// Credentials is by the Name of each of the service's credentials.
	Credentials map[string]secret.Text
	// Zones are required by a service that cannot list its own.
	Zones []record.Name
	// URL replaces the API's address, where the service's client allows that.
	URL string
}

// Service is one DNS host.
type Service struct {
	Name        string
	Credentials []Credential
	// NeedsZones says that its client cannot list the zones.
	NeedsZones bool

	// url is the API's address, or "" if a module fixes it.
	url            string
	types          []record.Type
	minTTL, maxTTL uint32
	connect        func(Config, *url.URL) account
}

// Credential is a value that a service needs, and the variable that holds it by convention.
type Credential struct {
	Name, Variable string
	Optional       bool
}

// account is a service's client.
type account interface {
	io.Closer
	zones(ctx context.Context) ([]record.Name, error)
	records(zone record.Name) recordapi.Backend
}

// Services lists the services by name.
func Services() []Service { return []Service{digitalOceanService(), gandiService()} }

// Find returns the service of that name.
func Find(name string) (Service, error) {
	var names []string
	for _, s := range Services() {
		if names = append(names, s.Name); strings.EqualFold(s.Name, strings.TrimSpace(name)) {
			return s, nil
		}
	}
	return Service{}, fmt.Errorf("the service %q is not one of %s", name, strings.Join(names, ", "))
}

// Provider is one account.
type Provider struct {
	account
	caps provider.Caps
}

// New checks the configuration.
func New(c Config) (*Provider, error) {
	s, err := Find(c.Service)
	if err != nil {
		return nil, err
	}
	if s.NeedsZones && len(c.Zones) == 0 {
		return nil, fmt.Errorf("%s needs the list of zones", s.Name)
	}
	var names []string
	for _, credential := range s.Credentials {
		if names = append(names, credential.Name); !credential.Optional && c.Credentials[credential.Name].Empty() {
			return nil, fmt.Errorf("%s needs the credential %s", s.Name, credential.Name)
		}
	}
	for name := range c.Credentials {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("%s has no credential %q, only %s", s.Name, name, strings.Join(names, ", "))
		}
	}
	var base *url.URL
	if s.url != "" {
		if base, err = httpapi.ParseURL(cmp.Or(c.URL, s.url)); err != nil {
			return nil, err
		}
	} else if c.URL != "" {
		return nil, fmt.Errorf("the address of %s cannot be replaced", s.Name)
	}
	p := &Provider{account: s.connect(c, base), caps: Caps()}
	p.caps.Types, p.caps.MinTTL, p.caps.MaxTTL = s.types, s.minTTL, s.maxTTL
	return p, nil
}

// Caps is what a zone at any of the services can hold. Each may add types, and bounds the TTL.
func Caps() provider.Caps {
	return provider.Caps{
		Types:       commonTypes(),
		DefaultTTL:  300,
		Propagation: time.Minute,
		// Each change is a request or more, and all must fit in the writer's time for one call.
		BatchLimit: 20,
		Rate:       2,
		Burst:      200,
	}
}

func commonTypes(more ...record.Type) []record.Type {
	return append([]record.Type{record.A, record.AAAA, record.CNAME, record.TXT, record.MX, record.NS}, more...)
}

// Zones implements provider.Provider.
func (p *Provider) Zones(ctx context.Context) ([]provider.Zone, error) {
	names, err := p.zones(ctx)
	if err != nil {
		return nil, err
	}
	zones := make([]provider.Zone, len(names))
	for i, name := range names {
		zones[i] = recordapi.NewZone(provider.Info{Name: name, Caps: p.caps}, p.records(name))
	}
	return zones, nil
}

func absolute(name string, zone record.Name) record.Name {
	if name == "@" || name == "" {
		return zone
	}
	return record.ShownName(name + "." + string(zone))
}
