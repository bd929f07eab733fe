package engine

import (
	"maps"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/zone"
)

var pending = claim.Verdict{State: claim.Pending, Reason: claim.ReasonPending}

// claimStatuses tells how a claim stands at each zone, and at providers that it cannot reach.
func (e *Engine) claimStatuses(en *entry) (all []ClaimStatus) {
	add := func(providerName string, v claim.Verdict) *ClaimStatus {
		all = append(all, ClaimStatus{Object: en.object.Ref, Origin: en.Target.Origin, Outcome: claim.Outcome{Name: en.Name, Provider: providerName, Verdict: v}})
		return &all[len(all)-1]
	}
	for _, r := range en.results {
		// A zone that does not take the name is left out if another zone takes it.
		// If the claim names its providers, that other zone must be at the same provider.
		takes := func(o result) bool {
			return o.Reason != claim.ReasonNoZone && (len(en.Providers) == 0 || o.zone.provider == r.zone.provider)
		}
		switch {
		case r.Reason == claim.ReasonNoZone && slices.ContainsFunc(en.results, takes):
			continue
		case r.zone.client == nil && r.zone.whyNoZone() != nil:
			r.Verdict = zone.Verdict(r.zone.whyNoZone())
		case r.Reason == "":
			r.Verdict = pending
		}
		target, s := e.resolveTarget(en, r.zone.provider), add(r.zone.provider.Name, r.Verdict)
		s.Zone, s.Data, s.Origin = r.zone.info.Name, target.data, target.origin
		s.Wrote, s.Overwritten = r.wrote, r.overwritten
		s.PrivateAddress = privateAddressIn(r.zone, target.data)
		s.FollowsAddress = e.targetAt(en, r.zone.provider).Kind.Public()
		if r.checked != nil && len(r.checked.published) > 0 && r.State == claim.Published {
			s.Data = r.checked.published
		}
	}
	for _, name := range en.Providers {
		if !slices.ContainsFunc(en.results, func(r result) bool { return r.zone.provider.Name == name }) {
			add(name, e.unreached(name))
		}
	}
	if len(all) == 0 && !e.isLeftOut(en) {
		add("", e.unrouted()).Data = en.Target.Data
	}
	for _, name := range slices.Sorted(maps.Keys(en.TargetAt)) {
		if e.providers[name] == nil && len(en.results) > 0 {
			add(name, claim.Failure(claim.ReasonNoZone, "there is no provider called %q, so this target is not used; correct signpost.dev/target.%s", name, name))
		}
	}
	return all
}

// unreached is the verdict at a provider that a claim names and is not routed to.
func (e *Engine) unreached(name string) claim.Verdict {
	switch p := e.providers[name]; {
	case p == nil:
		return claim.Failure(claim.ReasonNoZone, "there is no provider called %q; correct signpost.dev/provider (the providers are %q)", name, slices.Sorted(maps.Keys(e.providers)))
	case p.listed || len(p.Zones) > 0:
		return claim.Failure(claim.ReasonNoZone, "the provider holds no zone for this name; correct the name or signpost.dev/provider")
	case p.lastingError() != nil:
		return zone.Verdict(p.lastingError())
	}
	return pending
}

// unrouted is the verdict for a name in no known zone.
func (e *Engine) unrouted() claim.Verdict {
	if len(e.providers) == 0 {
		return claim.Failure(claim.ReasonNoZone, "no DNS provider is configured; set --provider or create a DNSProvider")
	}
	for _, name := range slices.Sorted(maps.Keys(e.providers)) {
		if p := e.providers[name]; !p.listed && len(p.Zones) == 0 {
			v := e.unreached(name)
			if v != pending {
				v.Message = "provider " + name + ": " + v.Message
			}
			return v
		}
	}
	return claim.Failure(claim.ReasonNoZone, "no provider holds a zone for this name; correct the name, or give signpost the zone")
}
