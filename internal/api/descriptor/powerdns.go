package descriptor

import (
	"cmp"

	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/powerdns"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// EnvPowerDNSKey holds the API key of the PowerDNS server that flags name.
const EnvPowerDNSKey = "SIGNPOST_POWERDNS_API_KEY"

func powerDNSRow() Descriptor {
	return Descriptor{
		Name: "powerdns", For: "The PowerDNS Authoritative Server", TestedAgainst: "PowerDNS",
		Caps: powerdns.Caps, build: buildPowerDNS, flags: powerDNSFlags,
		externalDNS: &externalDNS{names: []string{"pdns"}, flags: powerDNSExternalDNS},
	}
}

func buildPowerDNS(in buildInput) (provider.Provider, error) {
	p := in.spec.PowerDNS
	tlsConfig, err := in.tls(p.TLS)
	if err != nil {
		return nil, err
	}
	return powerdns.New(powerdns.Config{URL: string(p.URL), ServerID: p.ServerID, APIKey: in.secret(&p.APIKeySecretRef), TLS: tlsConfig})
}

func powerDNSFlags(fs *pflag.FlagSet) readFlags {
	url := fs.String("powerdns-url", "", "URL of the PowerDNS API, whose key is in "+EnvPowerDNSKey)
	serverID := fs.String("powerdns-server-id", "localhost", "server id in the PowerDNS API")
	apiKey := newCredentialFlag(fs, "powerdns-api-key-file", EnvPowerDNSKey, "the PowerDNS API key")
	caFile := fs.String("powerdns-ca-file", "", "file with the PEM certificates to trust for an https URL (default: the system's)")
	return func(c *Config, getenv func(string) string) error {
		key := c.AddCredential("api-key", apiKey.read(getenv))
		if err := cmp.Or(need("--powerdns-url", *url != ""), need(apiKey.String(), key != nil)); err != nil {
			return err
		}
		c.Spec.PowerDNS = &dnsprovider.PowerDNS{URL: dnsprovider.URL(*url), ServerID: *serverID, APIKeySecretRef: *key, TLS: c.trustCAFile(*caFile)}
		return nil
	}
}

func powerDNSExternalDNS(flags ExternalDNSFlags) readExternalDNS {
	spec := &dnsprovider.PowerDNS{URL: "http://localhost:8081"}
	var apiKey string
	var skipVerify bool
	flags.Text("pdns-server", (*string)(&spec.URL))
	flags.Text("pdns-server-id", &spec.ServerID)
	flags.Text("pdns-api-key", &apiKey)
	flags.Switch("pdns-skip-tls-verify", &skipVerify)
	return func(c *Config, in ExternalDNSInput) (ExternalDNSBehaviour, error) {
		key := c.AddCredential("api-key", Credential{Value: secret.New(apiKey)})
		if key == nil {
			return ExternalDNSBehaviour{}, missing("--pdns-api-key")
		}
		if tls := in.tls(c, skipVerify); *tls != (dnsprovider.TLS{}) {
			spec.TLS = tls
		}
		spec.APIKeySecretRef, c.Spec.PowerDNS = *key, spec
		return ExternalDNSBehaviour{DefaultTTL: record.Some[uint32](hostedTTL), FilterZones: true}, nil
	}
}
