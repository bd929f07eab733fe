package descriptor

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/route53"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

func route53Row() Descriptor {
	return Descriptor{
		Name: "route53", For: "Amazon Route 53", TestedAgainst: "moto, and a stand-in written from the API's documentation",
		Caps: route53.Caps, build: buildRoute53, flags: route53Flags,
		externalDNS: &externalDNS{names: []string{"aws"}, zoneIDs: true, flags: route53ExternalDNS},
		solver:      &solver{"route53", func(s *certmanager.DNS01) bool { return s.Route53 != nil }, route53Solver},
	}
}

func buildRoute53(in buildInput) (provider.Provider, error) {
	r := in.spec.Route53
	return route53.New(route53.Config{
		AccessKeyID: in.secret(r.AccessKeyIDSecretRef), SecretAccessKey: in.secret(r.SecretAccessKeySecretRef),
		Profile: r.Profile, Role: r.Role, ExternalID: r.ExternalID, Region: r.Region, Endpoint: string(r.URL),
		ZoneIDs: r.ZoneIDs, Visibility: route53.Visibility(r.ZoneType), ZoneTags: r.ZoneTags,
		PreferCNAME: r.PreferCNAME, IgnoreTargetHealth: r.EvaluateTargetHealth != nil && !*r.EvaluateTargetHealth,
	})
}

func route53Flags(fs *pflag.FlagSet) readFlags {
	var spec dnsprovider.Route53
	fs.Var(flagtype.List(&spec.ZoneIDs, flagtype.Text), "route53-zone-id", "id of a hosted zone to use; repeatable (default: all)")
	fs.StringVar(&spec.ZoneType, "route53-zone-type", "", "use only public or only private hosted zones (default: both)")
	fs.StringVar(&spec.Role, "route53-role", "", "ARN of an AWS role to assume")
	fs.StringVar(&spec.ExternalID, "route53-external-id", "", "external id that the role demands")
	fs.BoolVar(&spec.PreferCNAME, "route53-prefer-cname", false, "write a CNAME, not an alias, for a load balancer's host name")
	return func(c *Config, _ func(string) string) error {
		c.Spec.Route53 = spec.DeepCopy()
		return nil
	}
}

func route53ExternalDNS(flags ExternalDNSFlags) readExternalDNS {
	spec := &dnsprovider.Route53{EvaluateTargetHealth: new(true), ZoneTags: map[string]string{}}
	var tags, profiles []string
	var matchParent bool
	flags.Text("aws-zone-type", &spec.ZoneType)
	flags.List("aws-zone-tags", &tags)
	flags.Switch("aws-zone-match-parent", &matchParent)
	flags.List("aws-profile", &profiles)
	flags.Text("aws-assume-role", &spec.Role)
	flags.Text("aws-assume-role-external-id", &spec.ExternalID)
	flags.Switch("aws-evaluate-target-health", spec.EvaluateTargetHealth)
	flags.Switch("aws-prefer-cname", &spec.PreferCNAME)
	return func(c *Config, in ExternalDNSInput) (ExternalDNSBehaviour, error) {
		if len(profiles) > 1 {
			return ExternalDNSBehaviour{}, errors.New("--aws-profile: signpost takes one here; for several accounts, use signpost run with a DNSProvider for each")
		}
		spec.Profile, spec.ZoneType = strings.Join(profiles, ""), strings.ToLower(spec.ZoneType)
		for _, tag := range tags {
			key, value, _ := strings.Cut(tag, "=")
			spec.ZoneTags[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
		c.Spec.Route53 = spec
		return ExternalDNSBehaviour{
			DefaultTTL: record.Some[uint32](hostedTTL), FilterZones: true, MatchParent: matchParent,
			KeepZone: func(zone provider.Info) bool { return in.keepsID("/hostedzone/" + zone.ID) },
			ForRun:   func(spec *dnsprovider.Spec) { spec.Route53.ZoneIDs = in.ZoneIDs },
		}, nil
	}
}

func route53Solver(spec *certmanager.DNS01, in SolverInput) (SolverAccount, error) {
	s := spec.Route53
	config := route53.Config{
		AccessKeyID: secret.New(s.AccessKeyID), SecretAccessKey: in.Secret(s.SecretAccessKeySecretRef),
		Role: s.Role, Region: s.Region, NoAmbient: in.Tenant, Visibility: route53.Public,
	}
	if id := in.Secret(s.AccessKeyIDSecretRef); !id.Empty() {
		config.AccessKeyID = id
	}
	if s.HostedZoneID != "" {
		// A zone that is named by its id is used even if it is private.
		config.ZoneIDs, config.Visibility = []string{s.HostedZoneID}, ""
	}
	return oneAccount(route53.New(config))
}
