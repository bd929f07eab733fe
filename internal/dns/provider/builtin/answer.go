package builtin

import (
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/provider/wire"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	// maxUDPSize crosses every path without fragments.
	maxUDPSize = 1232
	// maxChain is how many CNAMEs of one zone are followed.
	maxChain = 12
)

// respond answers one query from the zones, in a message that fits the transport.
func respond(zones []*zone, query *dns.Msg, overTCP bool) *dns.Msg {
	reply := new(dns.Msg).SetReply(query)
	edns := query.IsEdns0()
	switch {
	case query.Opcode != dns.OpcodeQuery:
		reply.Rcode = dns.RcodeNotImplemented
	case len(query.Question) != 1:
		reply.Rcode = dns.RcodeFormatError
	case edns != nil && edns.Version() != 0:
		reply.Rcode = dns.RcodeBadVers
	default:
		reply.Rcode = answer(zones, query.Question[0], reply)
	}
	if reply.Rcode == dns.RcodeServerFailure {
		reply.Authoritative, reply.Answer = false, nil
	}
	size := dns.MinMsgSize
	if edns != nil {
		size = min(int(edns.UDPSize()), maxUDPSize)
		reply.SetEdns0(maxUDPSize, edns.Do())
	}
	if overTCP {
		size = dns.MaxMsgSize
	}
	reply.Truncate(size)
	reply.Compress = true
	return reply
}

// A dot inside a label must not pass for the end of one.
var hideEscapedDots = strings.NewReplacer(`\\`, `\092`, `\.`, `\046`)

func answer(zones []*zone, q dns.Question, reply *dns.Msg) (rcode int) {
	name := record.StoredName(hideEscapedDots.Replace(q.Name))
	z := closestZone(zones, name)
	if z != nil && z.name == name && q.Qtype == dns.TypeDS {
		// A zone's DS records stand in its parent.
		if parent := closestZone(zones, name.Parent()); parent != nil {
			z = parent
		}
	}
	switch {
	case z == nil, q.Qclass != dns.ClassINET && q.Qclass != dns.ClassANY, q.Qtype == dns.TypeAXFR, q.Qtype == dns.TypeIXFR:
		return dns.RcodeRefused
	case !z.filled.Load():
		return dns.RcodeServerFailure
	}
	z.mu.RLock()
	defer z.mu.RUnlock()
	return z.resolve(zones, q, name, reply)
}

// closestZone is the longest zone that holds name. Of two with one name, the newer wins once it is filled.
func closestZone(zones []*zone, name record.Name) (best *zone) {
	for _, z := range zones {
		if name.In(z.name) && (best == nil || len(z.name) > len(best.name) || z.name == best.name && z.filled.Load()) {
			best = z
		}
	}
	return best
}

// resolve follows RFC 1034, section 4.3.2, within one zone.
func (z *zone) resolve(zones []*zone, q dns.Question, name record.Name, reply *dns.Msg) (rcode int) {
	t := record.Type(dns.Type(q.Qtype).String())
	// The owner keeps the letter case of the question, which resolvers use against spoofing.
	owner := q.Name
	for range maxChain {
		if cut := z.delegation(name); cut != nil && (cut.Name != name || q.Qtype != dns.TypeDS) {
			z.refer(cut, reply)
			return dns.RcodeSuccess
		}
		reply.Authoritative = true
		n := z.match(name)
		set, alias := n.find(t), n.find(record.CNAME)
		if q.Qtype == dns.TypeANY && n != nil && len(n.sets) > 0 {
			set = &n.sets[0] // One set is enough (RFC 8482), and makes a poor amplifier.
		}
		switch {
		case n == nil && z.incomplete.Load():
			return dns.RcodeServerFailure
		case n == nil:
			reply.Ns = append(reply.Ns, z.soa(z.name.FQDN()))
			return dns.RcodeNameError
		case name == z.name && q.Qtype == dns.TypeSOA:
			reply.Answer = append(reply.Answer, z.soa(owner))
		case set != nil:
			reply.Answer = appendSet(reply.Answer, owner, set)
		case alias != nil:
			reply.Answer = appendSet(reply.Answer, owner, alias)
			if name = record.Name(alias.Records[0].Value); closestZone(zones, name) == z {
				owner = name.FQDN()
				continue
			}
		case n.mayGet(t), z.incomplete.Load() && !n.knowsAddresses(t):
			return dns.RcodeServerFailure
		default:
			reply.Ns = append(reply.Ns, z.soa(z.name.FQDN()))
		}
		return dns.RcodeSuccess
	}
	return dns.RcodeServerFailure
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
