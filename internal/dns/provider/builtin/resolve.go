package builtin

import (
	"slices"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/provider/wire"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// resolve follows RFC 1034, section 4.3.2, for one name.
func (z *zone) resolve(r *resolution) step {
	z.mu.RLock()
	defer z.mu.RUnlock()
	t, reply := record.Type(dns.Type(r.qtype).String()), r.reply
	if cut := z.delegation(r.name); cut != nil && (cut.Name != r.name || r.qtype != dns.TypeDS) {
		z.refer(cut, reply)
		return step{}
	}
	reply.Authoritative = true
	n := z.match(r.name)
	set, alias := n.find(t), n.find(record.CNAME)
	if r.qtype == dns.TypeANY && n != nil && len(n.sets) > 0 {
		set = &n.sets[0] // One set is enough (RFC 8482), and makes a poor amplifier.
	}
	switch {
	case n == nil && z.incomplete.Load():
		return step{rcode: dns.RcodeServerFailure, unclaimed: true}
	case n == nil:
		return step{rcode: dns.RcodeNameError, denies: true, unclaimed: true}
	case r.name == z.name && r.qtype == dns.TypeSOA:
		reply.Answer = append(reply.Answer, z.soa(r.owner))
	case set != nil:
		reply.Answer = appendSet(reply.Answer, r.owner, set)
	case alias != nil:
		reply.Answer = appendSet(reply.Answer, r.owner, alias)
		r.moveTo(record.Name(alias.Records[0].Value).FQDN())
		return step{alias: true}
	case n.mayGet(t):
		return step{rcode: dns.RcodeServerFailure}
	case n.knowsAddresses(t):
		return step{denies: true}
	case z.incomplete.Load():
		return step{rcode: dns.RcodeServerFailure, unclaimed: true, hasRecords: len(n.sets) > 0}
	default:
		return step{denies: true, unclaimed: true, hasRecords: len(n.sets)+len(n.unknown) > 0}
	}
	return step{}
}

// mayGet reports whether a claim without a value yet could answer a query of
// type t. Resolvers would cache a denial, but they ask again after a failure.
func (n *node) mayGet(t record.Type) bool {
	return slices.Contains(n.unknown, t) || t == "ANY" && len(n.unknown) > 0 || len(n.sets) == 0 && slices.Contains(n.unknown, record.CNAME)
}

// knowsAddresses reports whether t is an address type and the name has addresses.
// One holder decides all address types of a name, so the lack of t is then certain.
func (n *node) knowsAddresses(t record.Type) bool {
	return t.Directs() && (n.find(record.A) != nil || n.find(record.AAAA) != nil)
}

// match is the node of name or else, by RFC 4592, the wildcard below the closest name that exists.
func (z *zone) match(name record.Name) *node {
	if n := z.nodes[name]; n != nil {
		return n
	}
	for z.nodes[name] == nil {
		name = name.Parent()
	}
	return z.nodes[name.Child("*")]
}

// delegation is the highest NS set below the apex that covers name, or nil.
func (z *zone) delegation(name record.Name) (cut *record.Set) {
	for ; name != z.name; name = name.Parent() {
		if set := z.nodes[name].find(record.NS); set != nil {
			cut = set
		}
	}
	return cut
}

func (z *zone) refer(cut *record.Set, reply *dns.Msg) {
	reply.Ns = appendSet(reply.Ns, cut.Name.FQDN(), cut)
	for _, r := range cut.Records {
		for _, t := range []record.Type{record.A, record.AAAA} {
			if glue := z.nodes[record.Name(r.Value)].find(t); glue != nil {
				reply.Extra = appendSet(reply.Extra, glue.Name.FQDN(), glue)
			}
		}
	}
}

func (z *zone) lockedSOA() dns.RR {
	z.mu.RLock()
	defer z.mu.RUnlock()
	return z.soa(z.name.FQDN())
}

func (z *zone) soa(owner string) dns.RR {
	return &dns.SOA{
		Hdr: dns.RR_Header{Name: owner, Rrtype: dns.TypeSOA, Class: dns.ClassINET, Ttl: negativeTTL},
		Ns:  z.primary.FQDN(), Mbox: z.name.Child("hostmaster").FQDN(),
		Serial: z.serial, Refresh: 3600, Retry: 600, Expire: 604800, Minttl: negativeTTL,
	}
}

func appendSet(rrs []dns.RR, owner string, set *record.Set) []dns.RR {
	for _, r := range set.Records {
		// Apply has refused every value that fails here.
		if rr, err := wire.RR(dns.RR_Header{Name: owner, Class: dns.ClassINET, Ttl: set.TTL}, set.Type, r.Value); err == nil {
			rrs = append(rrs, rr)
		}
	}
	return rrs
}
