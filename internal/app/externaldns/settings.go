package externaldns

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/signpost-dev/signpost/internal/api/descriptor"
	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/app/operator"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

const (
	registryTXT  = "txt"
	registryNoop = "noop"
)

// Settings are what the flags and variables ask for.
type Settings struct {
	// PrintConfig asks for WriteNative in place of Run.
	PrintConfig bool

	once, approve bool
	interval      time.Duration
	kube          kube.Options
	server        string

	source             source.Options
	sources, templates []string
	defaultTTL         time.Duration

	targetTemplates, pairTemplates []string
	traefikLegacy, traefikNotNew   bool
	resolveHosts, rfc2136PTR       bool

	plan                      plan.Settings
	excludedTypes             []string
	domains                   domainFilter
	zoneNames                 record.Filter
	zoneIDs                   []string
	registry, owner, oldOwner string
	marks                     mark.ExternalDNS

	account        account
	providerConfig descriptor.Config

	// given has the values of the honoured flags that were set.
	given             map[string][]string
	ignored, warnings []string
}

// newSettings has external-dns's defaults. The policy is that of the releases which had a default.
func newSettings() *Settings {
	return &Settings{
		interval: time.Minute, registry: registryTXT, owner: "default", given: map[string][]string{},
		kube:   kube.Options{HTTPAddress: ":7979"},
		source: source.Options{IgnoreListenerSets: true, Kinds: []claim.Kind{}},
		plan:   plan.Settings{Policy: plan.Sync, BySource: true, KeepTTL: true},
	}
}

// resync is --interval, but at least a second. Changes are followed at once, so a shorter one gains nothing.
func (s *Settings) resync() time.Duration { return max(s.interval, time.Second) }

func (s *Settings) warn(message string) { s.warnings = append(s.warnings, message) }

// finish derives what depends on several flags, and checks that they go together.
func (s *Settings) finish() error {
	o := &s.source
	kinds, err := source.ParseKinds(slices.DeleteFunc(slices.Clone(s.sources), func(name string) bool { return name == "empty" }))
	if err != nil {
		return fmt.Errorf("--source: %w", err)
	}
	o.Kinds = append(o.Kinds, kinds...)
	s.applySourceFlags()
	chooseSourceRules(o)
	if s.plan.Types == nil {
		s.plan.Types = []record.Type{record.A, record.AAAA, record.CNAME}
	}
	if s.rfc2136PTR {
		// The flag came before --create-ptr, and needed no managed type.
		o.CreatePTR, s.plan.Types = true, append(s.plan.Types, record.PTR)
	}
	s.plan.Types = slices.DeleteFunc(s.plan.Types, func(t record.Type) bool {
		return slices.ContainsFunc(s.excludedTypes, func(excluded string) bool { return strings.EqualFold(excluded, string(t)) })
	})
	o.NodePortSRV = slices.Contains(s.plan.Types, record.SRV)
	if seconds := uint32(s.defaultTTL.Seconds()); seconds > 0 {
		o.Defaults.TTL = record.Some(seconds)
	}
	if s.registry == registryNoop && s.plan.Policy == plan.Sync {
		s.warn("--registry=noop keeps no proof of ownership, so signpost creates and updates names but deletes none")
	}
	if o.NameTemplate, err = source.ParseTemplate(s.templates...); err != nil {
		return fmt.Errorf("--fqdn-template: %w", err)
	}
	if o.TargetTemplate, err = source.ParseTemplate(s.targetTemplates...); err != nil {
		return fmt.Errorf("--target-template: %w", err)
	}
	if o.PairTemplate, err = source.ParseTemplate(s.pairTemplates...); err != nil {
		return fmt.Errorf("--fqdn-target-template: %w", err)
	}
	s.marks.UnnamedKind = unnamedKind(o)
	require := func(ok bool, message string) error {
		if ok {
			return nil
		}
		return errors.New(message)
	}
	return errors.Join(
		require(len(s.sources) > 0, "--source is required"),
		require(s.marks.Prefix == "" || s.marks.Suffix == "", "--txt-prefix and --txt-suffix exclude each other"),
		require(!s.marks.Encrypt || !s.marks.Key.Empty(), "--txt-encrypt-enabled needs --txt-encrypt-aes-key"),
		require(!o.IgnoreHostnameAnnotation || o.NameTemplate != nil, "--ignore-hostname-annotation needs --fqdn-template"),
		require(!o.CreatePTR || slices.Contains(s.plan.Types, record.PTR), "--create-ptr needs PTR in --managed-record-types"),
	)
}

// allowEverything lets every namespace claim every name, NS and _acme-challenge too, as it could under external-dns.
var allowEverything = []dnsprovider.AllowRule{{Namespaces: []string{"*"}, Names: []string{"*"}}}

// configure sets all of cfg that external-dns has flags for.
func (s *Settings) configure(cfg *operator.Config) (err error) {
	cfg.Kube, cfg.Owner, cfg.SourcesOnly = s.kube, s.owner, true
	if s.server != "" {
		if cfg.Kube.Config, err = clientcmd.BuildConfigFromFlags(s.server, s.kube.Kubeconfig); err != nil {
			return fmt.Errorf("--server: %w", err)
		}
	}
	cfg.Sources.Options = s.source
	given := s.providerConfig
	given.Spec.Allow = allowEverything
	cfg.Providers.Given = []*descriptor.Config{&given}

	e := &cfg.Engine
	e.Settings.Settings, e.Style, e.ExternalDNS, e.Domains = s.plan, mark.ExternalDNSRegistry, s.marks, s.domains.match
	e.Resync, e.Once, e.ApproveAtStart = s.resync(), s.once, s.approve
	if s.registry == registryNoop {
		e.Style, e.AdoptUnowned = mark.None, true
	}
	if s.oldOwner != "" {
		e.Adopt = []mark.Owner{mark.OwnerOf(s.oldOwner)}
	}
	return nil
}
