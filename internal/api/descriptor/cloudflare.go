package descriptor

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/cloudflare"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

func cloudflareRow() Descriptor {
	return Descriptor{
		Name: "cloudflare", For: "Cloudflare", TestedAgainst: "A stand-in written from the API's documentation",
		Caps: cloudflare.Caps, build: buildCloudflare, flags: cloudflareFlags,
		externalDNS: &externalDNS{names: []string{"cloudflare"}, zoneIDs: true, flags: cloudflareExternalDNS},
		solver:      &solver{"cloudflare", func(s *certmanager.DNS01) bool { return s.Cloudflare != nil }, cloudflareSolver},
	}
}

func buildCloudflare(in buildInput) (provider.Provider, error) {
	c := in.spec.Cloudflare
	return cloudflare.New(cloudflare.Config{
		Token: in.secret(c.APITokenSecretRef), Key: in.secret(c.APIKeySecretRef), Email: c.Email,
		Zones: in.zones, ZoneIDs: c.ZoneIDs, URL: string(c.URL),
	})
}

const errNoCloudflareCredentials = missing("CF_API_TOKEN, or CF_API_KEY with CF_API_EMAIL")

func cloudflareFlags(fs *pflag.FlagSet) readFlags {
	tokenFile := fs.String("cloudflare-api-token-file", "", "file with the Cloudflare API token, in place of CF_API_TOKEN")
	proxied := fs.Bool("cloudflare-proxied", false, "put Cloudflare's proxy before the names whose objects do not say (default: a record stays as it is)")
	return func(c *Config, getenv func(string) string) error {
		err := c.setCloudflare(getenv, *tokenFile)
		if err == nil && (*proxied || fs.Changed("cloudflare-proxied")) {
			c.Spec.Cloudflare.Proxied = proxied
		}
		return err
	}
}

// setCloudflare makes c a Cloudflare account with the credentials in the variables
// or in tokenFile. A token wins over a global key.
func (c *Config) setCloudflare(getenv func(string) string, tokenFile string) error {
	get := func(variable string) string { return strings.TrimSpace(getenv(variable)) }
	account := &dnsprovider.Cloudflare{ZoneIDs: flagtype.Split(get("CF_ZONE_ID")), URL: dnsprovider.URL(get("CLOUDFLARE_BASE_URL"))}
	token, key := valueOrFile(get("CF_API_TOKEN")), valueOrFile(cmp.Or(get("CF_API_KEY"), get("CF_AUTH_TOKEN")))
	token.File = cmp.Or(tokenFile, token.File)
	switch email := cmp.Or(get("CF_API_EMAIL"), get("CF_AUTH_EMAIL")); {
	case token.Given():
		account.APITokenSecretRef = c.AddCredential("api-token", token)
	case !key.Given():
		return errNoCloudflareCredentials
	case email == "":
		return errors.New("a global key in CF_API_KEY or CF_AUTH_TOKEN needs CF_API_EMAIL or CF_AUTH_EMAIL; an API token goes in CF_API_TOKEN")
	default:
		account.APIKeySecretRef, account.Email = c.AddCredential("api-key", key), email
	}
	c.Spec.Cloudflare = account
	return nil
}

func cloudflareExternalDNS(flags ExternalDNSFlags) readExternalDNS {
	var proxied bool
	var comment string
	flags.Switch("cloudflare-proxied", &proxied)
	flags.Text("cloudflare-record-comment", &comment)
	return func(c *Config, in ExternalDNSInput) (ExternalDNSBehaviour, error) {
		b := ExternalDNSBehaviour{Proxied: record.Some(proxied), FilterZones: len(in.ZoneIDs) == 0}
		if err := c.setCloudflare(in.Getenv, ""); err != nil {
			return b, err
		}
		c.Spec.Cloudflare.ZoneIDs = in.ZoneIDs
		if proxied {
			b.ForRun = func(spec *dnsprovider.Spec) { spec.Cloudflare.Proxied = new(true) }
		}
		if comment != "" {
			b.Comment, b.Lost = record.Some(comment), append(b.Lost, "--cloudflare-record-comment")
		}
		return b, nil
	}
}

func cloudflareSolver(spec *certmanager.DNS01, in SolverInput) (SolverAccount, error) {
	c := spec.Cloudflare
	return oneAccount(cloudflare.New(cloudflare.Config{
		Token: in.Secret(c.APITokenSecretRef), Key: in.Secret(c.APIKeySecretRef), Email: c.Email, URL: os.Getenv("CLOUDFLARE_BASE_URL"),
	}))
}
