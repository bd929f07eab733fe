package plan

import (
	"fmt"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

func failed(reason claim.Reason, format string, args ...any) claim.Verdict {
	return claim.Verdict{State: claim.Failed, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// refuseUnsupported refuses a want that the zone cannot hold, before any request is made.
func (p *planner) refuseUnsupported(w *Want) {
	for _, wish := range w.Wishes {
		if v := p.unsupported(w, wish); v.State == claim.Failed {
			w.Refuse(v)
			return
		}
	}
}

func (p *planner) unsupported(w *Want, wish record.Wish) claim.Verdict {
	zone, name := p.Zone, p.name
	switch {
	case !slices.Contains(zone.Types, wish.Type):
		return failed(claim.ReasonUnsupported, "the provider cannot hold %s records; publish the name elsewhere with signpost.dev/provider", wish.Type)
	case name.IsWildcard() && zone.NoWildcards:
		return failed(claim.ReasonUnsupported, "the provider cannot hold wildcards; list the hosts one by one")
	case wish.Type.Delegates() && name == zone.Name:
		return failed(claim.ReasonNotAllowed, "the %s records of the zone's apex are never changed; remove the claim", wish.Type)
	case wish.Type == record.CNAME && name == zone.Name && !zone.ApexCNAME:
		return failed(claim.ReasonUnsupported, "the apex of a zone cannot be a CNAME; give it addresses with signpost.dev/target")
	case wish.Type == record.CNAME && wish.Values[0] == record.Value(name):
		return failed(claim.ReasonUnsupported, "a name cannot be a CNAME to itself; correct the target")
	case zone.CommentLimit > 0 && len(wish.Comment.Value) > zone.CommentLimit:
		return failed(claim.ReasonLimitExceeded, "the comment has %d bytes, and the provider's limit is %d; shorten it", len(wish.Comment.Value), zone.CommentLimit)
	case !p.Marks.Writes() && !p.AdoptUnowned:
		return failed(claim.ReasonUnsupported, "the provider cannot hold ownership marks; --adopt-from=unowned lets signpost create and update there, without ever deleting")
	case !p.Marks.Writes() && w.Shared:
		return failed(claim.ReasonUnsupported, "a shared name needs ownership marks, which this provider does not hold; remove signpost.dev/shared")
	}
	return claim.Verdict{}
}

// setOptions gives set the options that are asked for, as the zone will report them.
func (p *planner) setOptions(set, old *record.Set, o record.Options) {
	zone := p.Zone
	wasProxied := set.Proxied
	set.Proxied = zone.Proxy && set.Type.Directs() && set.Type != record.HTTPS && o.Proxied.Or(p.DefaultProxied.Or(set.Proxied))
	if zone.Tags && o.Tags != nil {
		set.Tags = o.Tags
	}
	set.Extra = o.Extra
	keepTTL := o.KeepTTL || p.KeepTTL && old != nil && slices.Equal(old.Values(), set.Values())
	switch {
	case set.Proxied:
		set.TTL = zone.AutoTTL
	case o.Extra.OrZero().Alias.On.Value && zone.SetIDs && set.Type != record.CNAME:
		set.TTL = 0 // an alias answers with its target's
	case old != nil && (zone.NoTTL || keepTTL && !o.TTL.Set && !wasProxied):
	default:
		set.TTL = p.ttl(o.TTL)
	}
}

func (p *planner) ttl(asked record.Opt[uint32]) uint32 {
	zone := p.Zone
	ttl := asked.Or(p.DefaultTTL.Or(zone.DefaultTTL))
	if zone.AutoTTL != 0 && ttl == zone.AutoTTL {
		return ttl
	}
	if zone.MaxTTL != 0 {
		ttl = min(ttl, zone.MaxTTL)
	}
	return max(ttl, zone.MinTTL, p.MinTTL)
}
