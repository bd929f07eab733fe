package operator

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/guard"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/kube"
)

// Part is a part of the operator that is off unless it is named.
type Part string

// The parts.
const (
	Certificates Part = "certificates"
	Workloads    Part = "workloads"
	Checks       Part = "checks"
)

// Config is all that an operator is told. The zero value reads the default
// cluster and has no provider.
type Config struct {
	Kube kube.Options
	// Engine is completed by New from the fields below and from Kube.
	Engine engine.Config
	// Owner is derived from the cluster when it is empty.
	Owner string
	// AdoptFrom lists owners as people write them, and "unowned".
	AdoptFrom []string
	// Siblings are the owners of the other shards, and HandOver is how long a relabelled object's records wait for one of them.
	Siblings []string
	HandOver time.Duration
	// Domains chooses the names that are dealt with.
	Domains record.Filter
	Enable  []Part
	// Hostnames are pointed at the public address, in place of reading any objects.
	Hostnames []record.Name
	// NoDNS leaves out everything but the parts in Enable.
	NoDNS bool
	// SourcesOnly asks the cluster for nothing but the objects that claim names,
	// as the rights of an external-dns Deployment allow. It needs Owner.
	SourcesOnly bool

	Providers    ProvidersConfig
	Sources      SourcesConfig
	Address      AddressConfig
	Checks       ChecksConfig
	Certificates CertificatesConfig
	Notify       NotifyConfig
	Web          WebConfig
}

// Enabled reports whether a part was asked for.
func (c *Config) Enabled(p Part) bool { return slices.Contains(c.Enable, p) }

// AddFlags adds the flags of run, which plan and doctor share.
func (c *Config) AddFlags(fs *pflag.FlagSet) {
	c.Kube.AddFlags(fs)
	fs.BoolVar(&c.Kube.DryRun, "dry-run", false, "log what would change, and write nothing")
	fs.Var(flagtype.List(&c.Enable, flagtype.OneOf(Certificates, Workloads, Checks)), "enable", "parts that are off unless named: certificates, workloads, checks")
	fs.VarPF(flagtype.Negated(&c.NoDNS), "dns", "", "keep DNS records; with --dns=false only the parts named by --enable run").NoOptDefVal = "true"
	fs.Var(flagtype.List(&c.Hostnames, record.ParseName), "hostname", "point this name at the public address, with no cluster; takes over its A and AAAA records, and removes nothing (repeatable)")
	c.addEngineFlags(fs)
	c.Providers.AddFlags(fs)
	c.Sources.AddFlags(fs)
	c.Address.AddFlags(fs)
	c.Checks.AddFlags(fs)
	c.Certificates.AddFlags(fs)
	c.Notify.AddFlags(fs)
	c.Web.AddFlags(fs)
}

func (c *Config) addEngineFlags(fs *pflag.FlagSet) {
	e := &c.Engine
	e.Policy, e.Resync, e.MaxNames = plan.Sync, time.Minute, engine.DefaultMaxNames
	fs.StringVar(&c.Owner, "owner", "", "this install's name in ownership marks; set it, so that a rebuilt cluster keeps its names (default: derived from the cluster)")
	fs.Var(flagtype.List(&c.AdoptFrom, flagtype.Text), "adopt-from", "take over the wanted names that this owner holds, or with \"unowned\" those without a mark (repeatable)")
	fs.Var(flagtype.List(&c.Siblings, flagtype.Text), "sibling", "owner of another shard in this cluster; an object that is relabelled from one to the other keeps its names with no gap (repeatable)")
	c.HandOver = 5 * time.Minute
	fs.Var(flagtype.AtLeast(&c.HandOver, time.Second, "duration", time.ParseDuration), "sibling-wait", "how long the records of an object that has left this shard wait for a --sibling, before they are removed")
	fs.StringVar(&e.ExternalDNS.Prefix, "adopt-txt-prefix", "", "the --txt-prefix of the external-dns whose names are adopted; its AES key, if any, comes from SIGNPOST_ADOPT_TXT_AES_KEY")
	fs.StringVar(&e.ExternalDNS.Suffix, "adopt-txt-suffix", "", "the --txt-suffix of the external-dns whose names are adopted")
	fs.StringVar(&e.ExternalDNS.Wildcard, "adopt-txt-wildcard-replacement", "", "the --txt-wildcard-replacement of the external-dns whose names are adopted")
	fs.Var(flagtype.One(&e.Policy, flagtype.OneOf(plan.Sync, plan.UpsertOnly)), "policy", "sync, or upsert-only to never delete a name")
	fs.Var(flagtype.AtLeast(&e.Resync, 100*time.Millisecond, "duration", time.ParseDuration), "resync-interval", "how often each zone is checked for drift")
	e.HoldDeletionsOver = record.Some(guard.DefaultDeletionsOver)
	fs.Var(flagtype.AtLeast(&e.HoldDeletionsOver.Value, 0, "int", strconv.Atoi), "hold-deletions-over", "hold deletions for approval when there are more than this many in a minute, and they are over half of the names")
	fs.BoolVar(&e.ApproveAtStart, "approve-deletions", false, "let through the deletions that would be held at start; give it for one run, and take it off again")
	fs.Var(flagtype.AtLeast(&e.MaxNames, 1, "int", strconv.Atoi), "max-names-per-namespace", "the most names that one namespace may claim")
	fs.Var(flagtype.List(&c.Domains.Include, parseDomain), "domain-filter", "deal only with names at or under this domain (with a leading dot or *, only under it), and leave all others as they are (repeatable)")
	fs.Var(flagtype.List(&c.Domains.Exclude, parseDomain), "exclude-domain", "leave the names at or under this domain (with a leading dot or *, only under it) as they are (repeatable)")
}

// parseDomain also takes the *.x of --allow.
func parseDomain(text string) (record.Domain, error) {
	if strings.HasPrefix(text, "*.") {
		text = text[1:]
	}
	return record.ParseDomain(text)
}

// complete checks the configuration, and derives the settings that follow from others.
func (c *Config) complete() error {
	c.Owner = strings.TrimSpace(c.Owner)
	if len(c.Hostnames) > 0 {
		if err := c.completeForHostnames(); err != nil {
			return err
		}
	}
	c.Kube.NoCluster = c.Kube.NoCluster || c.Sources.FromFiles()
	e := &c.Engine
	switch {
	case c.Kube.NoCluster && c.Owner == "":
		return errors.New("-f needs --owner, since there is no cluster to derive it from")
	case c.Kube.NoCluster && (c.Enabled(Certificates) || c.Enabled(Workloads) || c.Kube.LeaderElect):
		return errors.New("--enable=certificates, --enable=workloads and --leader-elect need a cluster, so they do not go with -f")
	case c.NoDNS && c.Enabled(Checks):
		return errors.New("--enable=checks decides which records are published, so it does not go with --dns=false")
	case c.NoDNS && len(c.Enable) == 0:
		return errors.New("--dns=false leaves nothing to do; name a part with --enable")
	case strings.EqualFold(c.Owner, unowned):
		return fmt.Errorf("--owner cannot be %q, which --adopt-from uses for records without a mark", unowned)
	}
	for _, owner := range c.AdoptFrom {
		if strings.EqualFold(owner, unowned) {
			e.AdoptUnowned = true
		} else {
			e.Adopt = append(e.Adopt, mark.OwnerOf(owner))
		}
	}
	for _, owner := range c.Siblings {
		e.Siblings, c.Sources.Options.HandOver = append(e.Siblings, mark.OwnerOf(owner)), c.HandOver
	}
	for _, affix := range []*string{&e.ExternalDNS.Prefix, &e.ExternalDNS.Suffix, &e.ExternalDNS.Wildcard} {
		*affix = strings.ToLower(*affix)
	}
	if key := os.Getenv("SIGNPOST_ADOPT_TXT_AES_KEY"); key != "" && e.ExternalDNS.Key.Empty() {
		var err error
		if e.ExternalDNS.Key, err = mark.ParseExternalDNSKey(key); err != nil {
			return fmt.Errorf("SIGNPOST_ADOPT_TXT_AES_KEY: %w", err)
		}
	}
	if len(c.Domains.Include)+len(c.Domains.Exclude) > 0 {
		e.Domains = c.Domains.Takes
	}
	e.Namespace, e.DryRun, e.FromFiles = c.Kube.Namespace, c.Kube.DryRun, c.Sources.FromFiles()
	e.LoadHoldsLate = c.SourcesOnly
	c.Kube.DefaultLease = c.lease()
	return nil
}

const unowned = dnsprovider.Unowned

// lease differs between processes that are meant to work side by side.
func (c *Config) lease() string {
	if c.NoDNS {
		return kube.LeaseName("signpost-"+string(c.Enable[0]), c.Kube.Namespace)
	}
	return kube.LeaseName("signpost", c.Owner, c.Kube.Namespace)
}
