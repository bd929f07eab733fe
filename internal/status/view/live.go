package view

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/lookup"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/publish/publicip"
	"github.com/signpost-dev/signpost/internal/status/authority"
)

// Live makes views of a running operator. Lists are empty, never null, so that scripts can loop over them.
type Live struct {
	Version      string
	DryRun       bool
	Engine       *engine.Engine
	Owner        func() string
	Leading      func() bool
	Addresses    func() []publicip.State
	Certificates func() []summary.Certificate
	Issuers      func() []summary.Issuer
	Unread       func() []error
	// Recorded lists the problems that have an event, other than those that the engine knows.
	Recorded func() []problem.Problem
	// Mentions lists the objects that have a host in their spec.
	Mentions  func(context.Context, record.Name) []Mention
	FirstSeen *FirstSeen
	Resolver  lookup.Resolver
}

// Providers is the part of Status that costs little however many names there are.
func (l Live) Providers() []Provider { return Map(l.Engine.Providers(), providerOf) }

// Plan is what a dry run would have written.
func (l Live) Plan() Plan {
	s := l.Status(Query{})
	p := Plan{Holds: s.Holds, ObjectProblems: s.ObjectProblems, Errors: s.Unread, Certificates: []summary.Forecast{}}
	p.Changes = Map(l.Engine.Preview(), func(planned engine.Planned) Change {
		c := changeOf(planned.Provider, planned.Zone, planned.Change)
		c.Mark, c.Held = planned.Mark, planned.Held
		return c
	})
	p.Selections = Map(l.Engine.Selections(), selectionOf)
	p.Blocked = slices.DeleteFunc(s.Names, func(n Name) bool { return !n.State.NeedsAttention() })
	for _, provider := range s.Providers {
		if fault := provider.FirstError(); fault != "" && !provider.HasNoZones() {
			p.Errors = append(p.Errors, fmt.Sprintf("provider %s: %s", provider.Name, fault))
		}
	}
	return p
}

// Contents is what each zone holds at a name, without the answers of its name servers.
func (l Live) Contents(name record.Name) []NameInZone {
	return Map(l.Engine.Explain(name).Zones, nameInZoneOf)
}

// Map applies f to each element. The result is never nil.
func Map[T, U any](list []T, f func(T) U) []U {
	out := make([]U, len(list))
	for i, v := range list {
		out[i] = f(v)
	}
	return out
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return problem.WithoutLocalPort(err.Error())
}

func stateOf(s claim.State) State { return State(s.String()) }

func verdictOf(v claim.Verdict) Verdict {
	return Verdict{State: stateOf(v.State), Reason: string(v.Reason), Message: v.Message}
}

func nameOf(n engine.NameStatus) Name {
	name := Name{Name: n.Name, Verdict: verdictOf(n.Verdict), Claims: Map(n.Claims, func(s engine.ClaimStatus) Claim {
		targets := Map(s.Data, func(d record.Datum) string { return authority.FormatRecord(d.Type, d.Value) })
		p, _ := s.Problem()
		return Claim{
			Object: s.Object, Provider: s.Provider, Verdict: verdictOf(s.Verdict), Targets: targets, Origin: s.Origin,
			problem: p, since: s.Since, followsAddress: s.FollowsAddress,
		}
	})}
	if len(n.Claims) == 0 {
		name.Verdict = Verdict{State: Unclaimed}
	}
	return name
}

func selectionOf(s engine.Selection) Selection { return Selection(s) }

func objectProblemOf(p engine.ObjectProblem) ObjectProblem {
	return ObjectProblem{Object: p.Object, Reason: string(p.Reason), Message: p.Message}
}

func providerOf(p engine.ProviderStatus) Provider {
	if p.Listed && len(p.Zones) == 0 && p.Err == nil {
		p.Err = fault.NeedsPerson(string(claim.ReasonNoZone), "it lists no zone; create one there, or give the credentials access to it")
	}
	var reason string
	if first := cmp.Or(p.Err, cmp.Or(Map(p.Zones, func(z engine.ZoneStatus) error { return z.Err })...)); first != nil {
		reason = fault.Of(first, string(claim.ReasonProviderError)).Reason
	}
	return Provider{Name: p.Name, Listed: p.Listed, Reason: reason, Error: errorText(p.Err), Zones: Map(p.Zones, func(z engine.ZoneStatus) Zone {
		return Zone{Name: z.Name, Private: z.Private || p.Private, Listed: z.Listed, Server: z.Server, Synced: z.Synced, Owned: z.Owned, Error: errorText(z.Err)}
	})}
}

func holdOf(h engine.Hold) Hold {
	names := JoinFew(Map(h.Names, func(n record.Name) string { return string(n) }))
	return Hold{Provider: h.Provider, Zone: h.Zone, Reason: string(h.Reason()), Cause: h.Cause.String(), Names: h.Names, Message: h.Explain(names)}
}

func setOf(s record.Set) Set {
	return Set{Type: s.Type, Values: s.Values(), TTL: s.TTL, Proxied: s.Proxied, Alias: s.Extra.OrZero().Alias.On.Or(false), ID: s.ID}
}

func changeOf(provider string, zone record.Name, c record.Change) Change {
	change := Change{Provider: provider, Zone: zone, Action: c.Action(), Name: c.Subject().Name, Type: c.Subject().Type}
	if c.Old != nil {
		change.Old = new(setOf(*c.Old))
	}
	if c.New != nil {
		change.New = new(setOf(*c.New))
	}
	return change
}

func appliedOf(a engine.Applied) Change {
	c := changeOf(a.Provider, a.Zone, a.Change)
	c.Time = a.Time
	return c
}

func nameInZoneOf(h engine.NameInZone) NameInZone {
	z := NameInZone{Provider: h.Provider, Zone: h.Zone.Name, Records: Map(h.Sets, setOf), Error: errorText(h.Err), Held: string(h.Held)}
	z.Ours, z.ownServer, z.builtIn = h.Owned, h.Zone.Server != "", h.Zone.Local
	slices.SortFunc(z.Records, func(a, b Set) int { return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.ID, b.ID)) })
	z.Holders = Map(h.Holders, func(by engine.Holder) string {
		who := "an object"
		if by.Object.Name != "" {
			who = by.Object.String()
		} else if by.Object.Kind != "" {
			who = "an object of kind " + string(by.Object.Kind)
		}
		if by.Ours {
			return who + " of this install"
		}
		return fmt.Sprintf("%s of owner %q", who, by.Owner)
	})
	if len(h.Holders) == 0 && len(h.Sets) > 0 {
		z.Holders = []string{"no owner: the records have no mark"}
	}
	if !h.Read && z.Error == "" {
		z.Error = "this replica has not read the zone"
	}
	return z
}
