package descriptor

import (
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/libdns"
)

// envLibDNSURL is the variable of --libdns-url, which solvers and signpost external-dns obey too.
const envLibDNSURL = "SIGNPOST_LIBDNS_URL"

func libDNSRow() Descriptor {
	return Descriptor{
		Name: "libdns", For: "Smaller DNS hosts", TestedAgainst: "A stand-in for each host, written from a description of its API",
		Caps: libdns.Caps, build: buildLibDNS, flags: libDNSFlags,
		externalDNS: &externalDNS{names: libDNSServices(), flags: libDNSExternalDNS},
		solver:      &solver{"digitalocean", func(s *certmanager.DNS01) bool { return s.DigitalOcean != nil }, digitalOceanSolver},
	}
}

func libDNSServices() (names []string) {
	for _, service := range libdns.Services() {
		names = append(names, service.Name)
	}
	return names
}

func buildLibDNS(in buildInput) (provider.Provider, error) {
	l := in.spec.LibDNS
	config := libdns.Config{Service: l.Service, Credentials: map[string]secret.Text{}, Zones: in.zones, URL: string(l.URL)}
	for name, ref := range l.SecretRefs {
		config.Credentials[name] = in.secret(&ref)
	}
	return libdns.New(config)
}

// setLibDNS makes c an account at the service, with the credentials in the service's usual variables.
func (c *Config) setLibDNS(name, url string, getenv func(string) string) (libdns.Service, error) {
	service, err := libdns.Find(name)
	if err != nil {
		return service, err
	}
	c.Spec.LibDNS = &dnsprovider.LibDNS{Service: service.Name, SecretRefs: map[string]dnsprovider.SecretRef{}, URL: dnsprovider.URL(url)}
	for _, credential := range service.Credentials {
		if ref := c.AddCredential(credential.Name, valueOrFile(getenv(credential.Variable))); ref != nil {
			c.Spec.LibDNS.SecretRefs[credential.Name] = *ref
		} else if !credential.Optional {
			return service, missing(credential.Variable)
		}
	}
	return service, nil
}

func libDNSFlags(fs *pflag.FlagSet) readFlags {
	service := fs.String("libdns-service", "", "DNS host, whose credentials are in its usual variables: "+strings.Join(libDNSServices(), ", "))
	url := fs.String("libdns-url", "", "URL that replaces that of the host's API")
	return func(c *Config, getenv func(string) string) error {
		if *service == "" {
			return missing("--libdns-service")
		}
		_, err := c.setLibDNS(*service, *url, getenv)
		return err
	}
}

func libDNSExternalDNS(ExternalDNSFlags) readExternalDNS {
	return func(c *Config, in ExternalDNSInput) (ExternalDNSBehaviour, error) {
		b := ExternalDNSBehaviour{FilterZones: true}
		service, err := c.setLibDNS(in.Provider, in.Getenv(envLibDNSURL), in.Getenv)
		if err != nil || !service.NeedsZones {
			return b, err
		}
		for _, zone := range in.Domains {
			c.Spec.Zones = append(c.Spec.Zones, string(zone))
		}
		return b, need("--domain-filter with the name of each zone", len(in.Domains) > 0)
	}
}

func digitalOceanSolver(spec *certmanager.DNS01, in SolverInput) (SolverAccount, error) {
	credentials := map[string]secret.Text{"token": in.Secret(spec.DigitalOcean.TokenSecretRef)}
	return oneAccount(libdns.New(libdns.Config{Service: "digitalocean", Credentials: credentials, URL: os.Getenv(envLibDNSURL)}))
}
