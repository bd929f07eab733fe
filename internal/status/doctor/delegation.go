package doctor

import (
	"context"
	"errors"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/status/authority"
	"github.com/signpost-dev/signpost/internal/status/view"
)

func (in Install) delegation(ctx context.Context) (checks []view.Check) {
	for _, p := range in.Status.Providers {
		checks = append(checks, inParallel(p.Zones, func(z view.Zone) []view.Check {
			switch {
			case z.Name == "" || !z.Synced || z.Listed:
				return nil
			case z.Private:
				return []view.Check{delegation.skip("%s at %s is private", z.Name, p.Name)}
			}
			return []view.Check{in.delegated(ctx, p.Name, z)}
		})...)
	}
	return checks
}

// delegated checks that the internet asks servers that answer with what the provider holds.
func (in Install) delegated(ctx context.Context, provider string, z view.Zone) view.Check {
	onFault, remedy := view.Failure, "at the registrar, or in the parent zone, name the provider's name servers"
	if z.Server != "" {
		// A server of one's own often serves only the LAN.
		onFault, remedy = view.Warning, remedy+"; for a zone that only the LAN uses there is nothing to do"
	}
	names, servers, err := authority.Delegation(ctx, in.Resolver, z.Name)
	if errors.Is(err, authority.ErrNotDelegated) {
		return delegation.check(onFault, remedy, "%s: %v", z.Name, err)
	} else if err != nil {
		return delegation.check(view.Warning, "check the resolver, or name one with --dns01-recursive-nameservers; if it works for other names, the delegation leads nowhere", "the name servers of %s cannot be found: %v", z.Name, err)
	}
	own := in.ownServers(provider, z.Name)
	if len(own) > 0 && !slices.ContainsFunc(names, func(n string) bool { return slices.Contains(own, n) }) {
		return delegation.check(onFault, remedy, "%s is delegated to %s, but provider %s names %s", z.Name, view.JoinFew(names), provider, view.JoinFew(own))
	}
	name, held := in.sample(provider, z.Name)
	for _, answer := range authority.Ask(ctx, servers, name, held.Types()) {
		if answer.Error != "" {
			return delegation.check(view.Warning, "unless this network blocks port 53, "+remedy, "%s is delegated to %s: %s", z.Name, answer.Server, answer.Error)
		}
		if held.Contradicts(answer) {
			return delegation.check(onFault, "if this lasts, "+remedy, "%s does not answer for %s what provider %s holds", answer.Server, name, provider)
		}
	}
	return delegation.ok("%s is served by %s", z.Name, view.JoinFew(names))
}

func (in Install) at(provider string, zone, name record.Name) view.NameInZone {
	for _, z := range in.Contents(name) {
		if z.Provider == provider && z.Zone == zone {
			return z
		}
	}
	return view.NameInZone{}
}

// ownServers is empty where the provider does not list the apex NS set.
func (in Install) ownServers(provider string, zone record.Name) (names []string) {
	for _, set := range in.at(provider, zone, zone).Records {
		for _, v := range set.Values {
			if set.Type == record.NS {
				names = append(names, string(record.StoredName(string(v))))
			}
		}
	}
	return names
}

// sample is a published name whose answer can be predicted. If there is none, it is the apex, with no expected answer.
func (in Install) sample(provider string, zone record.Name) (record.Name, view.NameInZone) {
	for _, n := range in.Status.Names {
		if n.State == view.Published && n.Name.In(zone) {
			if held := in.at(provider, zone, n.Name); len(held.Expected()) > 0 {
				return n.Name, held
			}
		}
	}
	return zone, view.NameInZone{}
}
