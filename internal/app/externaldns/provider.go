package externaldns

import (
	"fmt"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/api/descriptor"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/provider"
)

// account is the provider that the flags describe.
type account struct {
	descriptor.ExternalDNSInput
	descriptor.ExternalDNSBehaviour
	kinds *descriptor.ExternalDNS
	// flags has the flags of all providers; only those of the chosen one are used.
	flags table
}

// Text, List, Switch and Duration implement descriptor.ExternalDNSFlags.
func (a *account) Text(name string, to *string)   { a.flags = append(a.flags, value(name, to, text)) }
func (a *account) List(name string, to *[]string) { a.flags = append(a.flags, values(name, to, text)) }
func (a *account) Switch(name string, to *bool)   { a.flags = append(a.flags, toggle(name, to)) }
func (a *account) Duration(name string, to *time.Duration) {
	a.flags = append(a.flags, value(name, to, parseDuration))
}

func (s *Settings) providerFlags() table {
	a := &s.account
	if a.kinds == nil {
		a.kinds = descriptor.NewExternalDNS(a)
	}
	return slices.Concat(table{
		value("provider", &a.Provider, a.parseProvider),
		value("tls-ca", &a.CAFile, text),
		value("tls-client-cert", &a.CertFile, text),
		value("tls-client-cert-key", &a.KeyFile, text),
	}, a.flags)
}

func (a *account) parseProvider(s string) (string, error) {
	name, err := oneOf(a.kinds.Names...)(s)
	if err != nil {
		err = fmt.Errorf("%w; others work through --provider=webhook and a sidecar", err)
	}
	return name, err
}

// finishProvider describes the chosen provider, with the defaults that it has in external-dns.
func (s *Settings) finishProvider(getenv func(string) string) (err error) {
	a := &s.account
	a.ZoneIDs, a.Types, a.Getenv = s.zoneIDs, s.plan.Types, getenv
	for _, domain := range s.domains.Include {
		a.Domains = append(a.Domains, domain.Name())
	}
	s.providerConfig = descriptor.Config{Name: descriptor.DefaultName, KeepZone: s.keepsZone}
	if a.ExternalDNSBehaviour, err = a.kinds.Read(&s.providerConfig, a.ExternalDNSInput); err != nil {
		return err
	}
	s.plan.DefaultTTL, s.source.Defaults.Proxied, s.source.Defaults.Comment = a.DefaultTTL, a.Proxied, a.Comment
	if a.NoDeletions != "" {
		s.warn(a.NoDeletions)
		if s.plan.Policy == plan.Sync {
			s.plan.Policy = plan.UpsertOnly
		}
	}
	return nil
}

// keepsZone applies the domain filter to a zone's own name, where external-dns does.
func (s *Settings) keepsZone(zone provider.Info) bool {
	a := &s.account
	if a.KeepZone != nil && !a.KeepZone(zone) {
		return false
	}
	if len(s.zoneNames.Include) > 0 {
		return s.zoneNames.Takes(zone.Name)
	}
	return !a.FilterZones || s.domains.match(zone.Name) || a.MatchParent && s.domains.matchParent(zone.Name)
}
