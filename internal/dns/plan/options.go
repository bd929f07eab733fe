package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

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

// options takes each option from the first wisher that mentions it.
func (s *setPlan) options() (merged record.Options) {
	for i, o := range s.wishers {
		if i == 0 {
			merged = o.wish.Options
		}
		merged = mergeOptions(merged, o.wish.Options)
	}
	return merged
}

// mergeOptions fills what a leaves unmentioned from b.
func mergeOptions(a, b record.Options) record.Options {
	if !a.TTL.Set {
		a.TTL, a.KeepTTL = b.TTL, a.KeepTTL || b.KeepTTL
	}
	if !a.Proxied.Set {
		a.Proxied = b.Proxied
	}
	if !a.Comment.Set {
		a.Comment = b.Comment
	}
	if a.Tags == nil {
		a.Tags = b.Tags
	}
	return a
}
