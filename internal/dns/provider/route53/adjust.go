package route53

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Adjust turns CNAMEs to AWS hosts into aliases, and checks routing policies.
func (z *zone) Adjust(ctx context.Context, wishes []record.Wish) ([]provider.Adjusted, error) {
	adjusted := make([]provider.Adjusted, len(wishes))
	for i, w := range wishes {
		extra := w.Extra.OrZero()
		if adjusted[i].Err = checkRouting(w.ID, extra.Routing.Policy); adjusted[i].Err != nil {
			continue
		}
		if !z.wantsAlias(w) {
			if w.Extra = nil; extra.Routing != (record.Routing{}) {
				w.Extra = &record.Extra{Routing: extra.Routing}
			}
			adjusted[i].Wishes = []record.Wish{w}
			continue
		}
		if w, adjusted[i].Err = z.asAlias(w); adjusted[i].Err != nil {
			continue
		}
		families, err := z.aliasTypes(ctx, w)
		if err != nil {
			return nil, err
		}
		for _, w.Type = range families {
			adjusted[i].Wishes = append(adjusted[i].Wishes, w)
		}
	}
	return adjusted, nil
}

func checkRouting(id string, policy record.Policy) error {
	switch {
	case id == "" && policy != "":
		return fmt.Errorf("%s routing needs a set-identifier", policy)
	case id != "" && policy == "":
		return errors.New("a set-identifier needs a routing policy: a weight, region, failover role, geolocation or multi-value answer")
	}
	return nil
}

func (z *zone) wantsAlias(w record.Wish) bool {
	if len(w.Values) == 0 {
		return false
	}
	target := record.Name(w.Values[0])
	switch on := w.Extra.OrZero().Alias.On; {
	case w.Type == record.A || w.Type == record.AAAA:
		_, notAddress := netip.ParseAddr(string(target))
		return notAddress != nil
	case w.Type != record.CNAME:
		return false
	case on.Set:
		return on.Value
	case w.Name == z.name:
		// The apex can hold no CNAME, so an alias is the only way.
		return true
	case z.private && serviceZone(target) == cloudFrontZone:
		// A private zone can hold no alias to a distribution.
		return false
	}
	return !z.config.PreferCNAME && serviceZone(target) != ""
}

func (z *zone) asAlias(w record.Wish) (record.Wish, error) {
	extra, target := w.Extra.OrZero(), record.Name(w.Values[0])
	targetZone := cmp.Or(bareID(extra.Alias.Zone), serviceZone(target))
	if targetZone == "" && target.In(z.name) {
		targetZone = z.id
	}
	switch {
	case len(w.Values) > 1:
		return w, errors.New("an alias has one target")
	case extra.Routing.Policy == record.MultiValue:
		return w, errors.New("a multi-value answer cannot be an alias; set the alias annotation to false")
	case targetZone == "":
		return w, fmt.Errorf("an alias cannot point at %s, which is neither in this zone nor a known AWS host; give its zone in the aws-target-hosted-zone annotation", target)
	}
	w.TTL = record.Some[uint32](0)
	w.Extra = &record.Extra{Routing: extra.Routing, Alias: record.Alias{
		On:             record.Some(true),
		Zone:           targetZone,
		EvaluateHealth: record.Some(extra.Alias.EvaluateHealth.Or(!z.config.IgnoreTargetHealth && targetZone != cloudFrontZone)),
	}}
	return w, nil
}

// aliasTypes is the types of the aliases that stand for w. Within the zone,
// Route 53 refuses an alias whose target has no set of the same type.
func (z *zone) aliasTypes(ctx context.Context, w record.Wish) ([]record.Type, error) {
	both := []record.Type{record.A, record.AAAA}
	switch {
	case w.Type != record.CNAME:
		return []record.Type{w.Type}, nil
	case isEndpointZone(w.Extra.Alias.Zone):
		return []record.Type{record.A}, nil
	case w.Extra.Alias.Zone != z.id:
		return both, nil
	}
	sets, err := z.Lookup(ctx, record.Name(w.Values[0]))
	held := slices.DeleteFunc(both, func(t record.Type) bool {
		return !slices.ContainsFunc(sets, func(s record.Set) bool { return s.Type == t })
	})
	if len(held) == 0 {
		// The target may be on its way. Until then the refusal names it.
		return []record.Type{record.A}, err
	}
	return held, err
}
