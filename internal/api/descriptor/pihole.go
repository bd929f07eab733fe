package descriptor

import (
	"cmp"

	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/pihole"
)

func piHoleRow() Descriptor {
	return Descriptor{
		Name: "pihole", For: "The local records of Pi-hole v6", TestedAgainst: "A stand-in written from a description of the API",
		Caps: pihole.Caps, MarksInCluster: true, build: buildPiHole, flags: piHoleFlags,
		externalDNS: &externalDNS{names: []string{"pihole"}, flags: piHoleExternalDNS},
	}
}

func buildPiHole(in buildInput) (provider.Provider, error) {
	p := in.spec.PiHole
	tlsConfig, err := in.tls(p.TLS)
	if err != nil {
		return nil, err
	}
	return pihole.New(pihole.Config{URL: string(p.URL), Password: in.secret(p.PasswordSecretRef), TLS: tlsConfig, Store: in.Store})
}

func piHoleFlags(fs *pflag.FlagSet) readFlags {
	url := fs.String("pihole-url", "", "URL of Pi-hole's web interface, whose password is in SIGNPOST_PIHOLE_PASSWORD")
	password := newCredentialFlag(fs, "pihole-password-file", "SIGNPOST_PIHOLE_PASSWORD", "the password")
	caFile := fs.String("pihole-ca-file", "", "file with the PEM certificates to trust for an https URL (default: the system's)")
	return func(c *Config, getenv func(string) string) error {
		c.Spec.PiHole = &dnsprovider.PiHole{URL: dnsprovider.URL(*url), PasswordSecretRef: c.AddCredential("password", password.read(getenv)), TLS: c.trustCAFile(*caFile)}
		return need("--pihole-url", *url != "")
	}
}

func piHoleExternalDNS(flags ExternalDNSFlags) readExternalDNS {
	var url, password, version string
	var skipVerify bool
	flags.Text("pihole-server", &url)
	flags.Text("pihole-password", &password)
	flags.Switch("pihole-tls-skip-verify", &skipVerify)
	flags.Text("pihole-api-version", &version)
	return func(c *Config, _ ExternalDNSInput) (ExternalDNSBehaviour, error) {
		c.Spec.PiHole = &dnsprovider.PiHole{URL: dnsprovider.URL(url), PasswordSecretRef: c.AddCredential("password", Credential{Value: secret.New(password)})}
		if skipVerify {
			c.Spec.PiHole.TLS = &dnsprovider.TLS{InsecureSkipVerify: true}
		}
		return ExternalDNSBehaviour{}, cmp.Or(need("--pihole-server", url != ""), need("Pi-hole v6, and --pihole-api-version=6", version == "" || version == "6"))
	}
}
