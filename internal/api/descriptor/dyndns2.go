package descriptor

import (
	"cmp"

	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/dyndns2"
)

// EnvDynDNS2Password holds the password at the dynamic DNS service that flags name.
const EnvDynDNS2Password = "SIGNPOST_DYNDNS2_PASSWORD"

func dynDNS2Row() Descriptor {
	return Descriptor{
		Name: "dyndns2", For: "Dynamic DNS services", TestedAgainst: "A stand-in written from the protocol",
		Caps: dyndns2.Caps, build: buildDynDNS2, flags: dynDNS2Flags,
	}
}

func buildDynDNS2(in buildInput) (provider.Provider, error) {
	d := in.spec.DynDNS2
	hosts, err := ParseNames("host name", d.Hostnames)
	if err != nil {
		return nil, err
	}
	return dyndns2.New(dyndns2.Config{
		URL: string(d.URL), Username: d.Username, Password: in.secret(&d.PasswordSecretRef), Hostnames: hosts, IPv6Parameter: d.IPv6Parameter,
	})
}

func dynDNS2Flags(fs *pflag.FlagSet) readFlags {
	var spec dnsprovider.DynDNS2
	fs.StringVar((*string)(&spec.URL), "dyndns2-url", "", "URL of the dynamic DNS service, whose password is in "+EnvDynDNS2Password)
	fs.Var(flagtype.List(&spec.Hostnames, flagtype.Text), "dyndns2-hostname", "name that may be updated there; repeatable")
	fs.StringVar(&spec.Username, "dyndns2-username", "", "user name at the dynamic DNS service")
	password := newCredentialFlag(fs, "dyndns2-password-file", EnvDynDNS2Password, "the password")
	fs.StringVar(&spec.IPv6Parameter, "dyndns2-ipv6-parameter", "", "query parameter for the IPv6 address, such as myipv6 (default: both addresses in myip)")
	return func(c *Config, getenv func(string) string) error {
		ref := c.AddCredential("password", password.read(getenv))
		if err := cmp.Or(
			need("--dyndns2-url", spec.URL != ""),
			need("--dyndns2-hostname", len(spec.Hostnames) > 0),
			need(password.String(), ref != nil),
		); err != nil {
			return err
		}
		c.Spec.DynDNS2 = spec.DeepCopy()
		c.Spec.DynDNS2.PasswordSecretRef = *ref
		return nil
	}
}
