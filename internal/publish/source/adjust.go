package source

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// adjustClaims applies the limit on names, and the options that concern every claim.
func (b *builder) adjustClaims() {
	if !b.namesWithinLimit(b.countNames()) {
		return
	}
	var pointers []claim.Claim
	kept := b.claims[:0]
	for _, c := range b.claims {
		if !b.adjustTargets(&c) {
			continue
		}
		b.fillDefaults(&c)
		kept = append(kept, c)
		if !b.ptr.Or(b.CreatePTR) {
			continue
		}
		if !c.Target.Kind.Public() && len(c.Target.Data) == 0 {
			b.wait("PTR records stay while the address is unknown")
		}
		if pointers = append(pointers, pointersTo(c)...); !b.withinLimit(len(pointers), maxClaims, "PTR records") {
			return
		}
	}
	b.claims = append(kept, pointers...)
}

// countNames may count a name twice while the total is within the limit.
func (b *builder) countNames() int {
	if len(b.claims) <= MaxNames {
		return len(b.claims)
	}
	names := make(map[record.Name]struct{}, len(b.claims))
	for _, c := range b.claims {
		names[c.Name] = struct{}{}
	}
	return len(names)
}

// adjustTargets says false if the filters leave nothing of a known target.
func (b *builder) adjustTargets(c *claim.Claim) bool {
	for _, g := range c.Gateways {
		if g.Target != nil {
			alone := claim.Claim{Target: *g.Target}
			b.adjustTargets(&alone)
			*g.Target = alone.Target
		}
	}
	data := c.Target.Data
	if len(data) == 0 {
		return true
	}
	if b.ForceDefaultTargets && len(b.DefaultTargets) > 0 {
		c.Target = b.defaultTarget()
		data = c.Target.Data
	}
	data = withNAT64(b.inTargetNets(data), b.inTargetNets(b.behindNAT64(data)))
	c.Target.Data = data
	return len(data) > 0
}

func (b *builder) defaultTarget() claim.Target {
	t := b.targetOf("the default targets", b.DefaultTargets)
	t.Kind = claim.Fixed
	return t
}

func within(d record.Datum, nets []netip.Prefix) bool {
	addr, ok := addressOf(d)
	return ok && slices.ContainsFunc(nets, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func (b *builder) inTargetNets(data []record.Datum) []record.Datum {
	if len(b.TargetNets)+len(b.ExcludeTargetNets) == 0 {
		return data
	}
	return slices.DeleteFunc(slices.Clone(data), func(d record.Datum) bool {
		return within(d, b.ExcludeTargetNets) || len(b.TargetNets) > 0 && !within(d, b.TargetNets)
	})
}

// withNAT64 adds the addresses behind NAT64. They do not join the target's own
// IPv4 addresses: the shorter list wins, then the one with the lower address.
func withNAT64(data, mapped []record.Datum) []record.Datum {
	if len(mapped) == 0 {
		return data
	}
	isA := func(d record.Datum) bool { return d.Type == record.A }
	rest, mapped := slices.DeleteFunc(slices.Clone(data), isA), sortedData(mapped)
	own := slices.DeleteFunc(slices.Clone(data), func(d record.Datum) bool { return !isA(d) })
	order := cmp.Or(len(mapped)-len(own), slices.CompareFunc(mapped, own, func(x, y record.Datum) int {
		first, _ := addressOf(x)
		second, _ := addressOf(y)
		return first.Compare(second)
	}))
	if len(own) > 0 && order >= 0 {
		return data
	}
	return sortedData(append(rest, mapped...))
}

func (b *builder) behindNAT64(data []record.Datum) (v4 []record.Datum) {
	if len(b.NAT64Networks) == 0 {
		return nil
	}
	for _, d := range data {
		if addr, _ := addressOf(d); addr.Is6() && within(d, b.NAT64Networks) {
			v4 = append(v4, record.Address(netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))))
		}
	}
	return v4
}

func (b *builder) fillDefaults(c *claim.Claim) {
	o := &c.Options
	if !o.TTL.Set {
		o.TTL = b.Defaults.TTL
	}
	if !o.Proxied.Set {
		o.Proxied = b.Defaults.Proxied
	}
	if !o.Comment.Set {
		o.Comment = b.Defaults.Comment
	}
	if o.Tags == nil {
		o.Tags = b.Defaults.Tags
	}
	if extra := o.Extra.OrZero(); b.PreferAlias && !extra.Alias.On.Set && len(c.Target.Data) > 0 && c.Target.Data[0].Type == record.CNAME {
		o.Extra = new(extra)
		o.Extra.Alias.On = record.Some(true)
	}
}

func pointersTo(c claim.Claim) (pointers []claim.Claim) {
	for _, d := range c.Target.Data {
		if _, ok := addressOf(d); !ok || c.Name.IsWildcard() {
			continue
		}
		reverse, _ := dns.ReverseAddr(string(d.Value)) // It is an address.
		pointers = append(pointers, claim.Claim{
			Name: record.StoredName(reverse), Providers: c.Providers, Gateways: withoutTargets(c.Gateways), Options: record.Options{TTL: c.Options.TTL},
			Target: claim.Target{Kind: claim.Fixed, Data: []record.Datum{{Type: record.PTR, Value: record.Value(c.Name)}}, Origin: "the name that has this address"},
		})
	}
	return pointers
}

// withoutTargets is for a claim whose target is the same through each of the Gateways.
func withoutTargets(gateways []claim.Gateway) []claim.Gateway {
	gateways = slices.Clone(gateways)
	for i := range gateways {
		gateways[i].Target = nil
	}
	return gateways
}
