package descriptor

import (
	"os"

	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/google"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// envGoogleURL is the variable of --google-url, which solvers and signpost external-dns obey too.
const envGoogleURL = "SIGNPOST_GOOGLE_URL"

func googleRow() Descriptor {
	return Descriptor{
		Name: "google", For: "Google Cloud DNS", TestedAgainst: "A stand-in written from the API's documentation",
		Caps: google.Caps, build: buildGoogle, flags: googleFlags,
		externalDNS: &externalDNS{names: []string{"google"}, zoneIDs: true, flags: googleExternalDNS},
		solver:      &solver{"cloudDNS", func(s *certmanager.DNS01) bool { return s.CloudDNS != nil }, googleSolver},
	}
}

func buildGoogle(in buildInput) (provider.Provider, error) {
	g := in.spec.Google
	return google.New(google.Config{Project: g.Project, Key: in.secret(g.ServiceAccountSecretRef), ZoneIDs: g.ZoneIDs, Visibility: g.ZoneType, URL: string(g.URL)})
}

func googleFlags(fs *pflag.FlagSet) readFlags {
	var spec dnsprovider.Google
	fs.StringVar(&spec.Project, "google-project", "", "project that holds the zones (default: that of the credentials)")
	key := newCredentialFlag(fs, "google-key-file", "SIGNPOST_GOOGLE_KEY", "a service account's JSON key")
	fs.Var(flagtype.List(&spec.ZoneIDs, flagtype.Text), "google-zone-id", "name or number of a managed zone to use; repeatable (default: all)")
	fs.StringVar(&spec.ZoneType, "google-zone-type", "", "use only public or only private managed zones (default: both)")
	fs.StringVar((*string)(&spec.URL), "google-url", "", "URL that replaces that of the Cloud DNS API")
	return func(c *Config, getenv func(string) string) error {
		c.Spec.Google = spec.DeepCopy()
		c.Spec.Google.ServiceAccountSecretRef = c.AddCredential("key.json", key.read(getenv))
		return nil
	}
}

func googleExternalDNS(flags ExternalDNSFlags) readExternalDNS {
	spec := &dnsprovider.Google{}
	flags.Text("google-project", &spec.Project)
	flags.Text("google-zone-visibility", &spec.ZoneType)
	return func(c *Config, in ExternalDNSInput) (ExternalDNSBehaviour, error) {
		spec.ZoneIDs, spec.URL, c.Spec.Google = in.ZoneIDs, dnsprovider.URL(in.Getenv(envGoogleURL)), spec
		return ExternalDNSBehaviour{DefaultTTL: record.Some[uint32](hostedTTL), FilterZones: true}, nil
	}
}

func googleSolver(spec *certmanager.DNS01, in SolverInput) (SolverAccount, error) {
	s := spec.CloudDNS
	config := google.Config{Project: s.Project, Key: in.Secret(s.ServiceAccountSecretRef), Tenant: in.Tenant, Visibility: "public", URL: os.Getenv(envGoogleURL)}
	if s.HostedZoneName != "" {
		config.ZoneIDs, config.Visibility = []string{s.HostedZoneName}, ""
	}
	return oneAccount(google.New(config))
}
