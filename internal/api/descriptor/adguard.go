package descriptor

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/adguard"
)

func adGuardRow() Descriptor {
	return Descriptor{
		Name: "adguard", For: "The DNS rewrites of AdGuard Home", TestedAgainst: "A stand-in written from a description of the API",
		Caps: adguard.Caps, MarksInCluster: true, build: buildAdGuard, flags: adGuardFlags,
		externalDNS: &externalDNS{names: []string{"adguard"}, flags: adGuardExternalDNS},
	}
}

func buildAdGuard(in buildInput) (provider.Provider, error) {
	a := in.spec.AdGuard
	tlsConfig, err := in.tls(a.TLS)
	if err != nil {
		return nil, err
	}
	return adguard.New(adguard.Config{URL: string(a.URL), Username: a.Username, Password: in.secret(a.PasswordSecretRef), TLS: tlsConfig, Store: in.Store})
}

func adGuardFlags(fs *pflag.FlagSet) readFlags {
	url := fs.String("adguard-url", "", "URL of AdGuard Home's web interface")
	username := fs.String("adguard-username", "", "user of AdGuard Home, whose password is in SIGNPOST_ADGUARD_PASSWORD")
	password := newCredentialFlag(fs, "adguard-password-file", "SIGNPOST_ADGUARD_PASSWORD", "the password")
	caFile := fs.String("adguard-ca-file", "", "file with the PEM certificates to trust for an https URL (default: the system's)")
	return func(c *Config, getenv func(string) string) error {
		c.Spec.AdGuard = &dnsprovider.AdGuard{URL: dnsprovider.URL(*url), Username: *username, PasswordSecretRef: c.AddCredential("password", password.read(getenv)), TLS: c.trustCAFile(*caFile)}
		return need("--adguard-url", *url != "")
	}
}

// adGuardExternalDNS reads the variables of the webhook sidecar that external-dns needs for AdGuard Home.
func adGuardExternalDNS(ExternalDNSFlags) readExternalDNS {
	return func(c *Config, in ExternalDNSInput) (ExternalDNSBehaviour, error) {
		c.Spec.AdGuard = &dnsprovider.AdGuard{
			URL: dnsprovider.URL(in.Getenv("ADGUARD_URL")), Username: strings.TrimSpace(in.Getenv("ADGUARD_USER")),
			PasswordSecretRef: c.AddCredential("password", Credential{Value: secret.New(in.Getenv("ADGUARD_PASSWORD"))}),
		}
		return ExternalDNSBehaviour{}, need("ADGUARD_URL", c.Spec.AdGuard.URL != "")
	}
}
