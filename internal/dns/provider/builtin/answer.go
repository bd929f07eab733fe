package builtin

import (
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	// maxUDPSize crosses every path without fragments.
	maxUDPSize = 1232
	// maxChain is how many CNAMEs are followed.
	maxChain = 12
)

// respond answers one query from the zones, in a message that fits the transport. It may wait for a fallback resolver.
func respond(zones []*zone, query *dns.Msg, overTCP bool) *dns.Msg {
	r := resolution{zones: zones, mayWait: true}
	return r.respond(query, overTCP)
}

// respondWithoutFallback is respond for UDP that never waits. If the answer needs a fallback resolver, the reply is SERVFAIL.
func respondWithoutFallback(zones []*zone, query *dns.Msg) (reply *dns.Msg, needsFallback bool) {
	r := resolution{zones: zones}
	reply = r.respond(query, false)
	return reply, r.needsFallback
}

// resolution is the work on one query.
type resolution struct {
	zones                  []*zone
	mayWait, needsFallback bool

	qtype uint16
	// name is where the chain of CNAMEs has led. owner is its spelling in the reply, which
	// keeps the letter case of the question, since resolvers use that against spoofing.
	name  record.Name
	owner string
	reply *dns.Msg
	// failure is why no fallback resolver gave an answer.
	failure error
}

func (r *resolution) respond(query *dns.Msg, overTCP bool) *dns.Msg {
	reply := new(dns.Msg).SetReply(query)
	edns := query.IsEdns0()
	switch r.reply = reply; {
	case query.Opcode != dns.OpcodeQuery:
		reply.Rcode = dns.RcodeNotImplemented
	case len(query.Question) != 1:
		reply.Rcode = dns.RcodeFormatError
	case edns != nil && edns.Version() != 0:
		reply.Rcode = dns.RcodeBadVers
	default:
		reply.Rcode = r.answer(query.Question[0])
	}
	size := dns.MinMsgSize
	if edns != nil {
		size = min(int(edns.UDPSize()), maxUDPSize)
		reply.SetEdns0(maxUDPSize, edns.Do())
		if opt := reply.IsEdns0(); r.failure != nil {
			opt.Option = append(opt.Option, &dns.EDNS0_EDE{InfoCode: dns.ExtendedErrorCodeOther, ExtraText: r.failure.Error()})
		}
	}
	if overTCP {
		size = dns.MaxMsgSize
	}
	// A set is never served in part. Over UDP the client asks again; over TCP nothing larger is left.
	if reply.Truncate(size); reply.Truncated {
		if reply.Answer, reply.Ns = nil, nil; overTCP {
			reply.Truncated, reply.Rcode = false, dns.RcodeServerFailure
		}
	}
	if reply.Rcode == dns.RcodeServerFailure {
		reply.Authoritative, reply.Answer = false, nil
	}
	reply.Compress = true
	return reply
}

// A dot inside a label must not pass for the end of one.
var hideEscapedDots = strings.NewReplacer(`\\`, `\092`, `\.`, `\046`)

func nameOf(text string) record.Name { return record.StoredName(hideEscapedDots.Replace(text)) }

func (r *resolution) moveTo(owner string) { r.name, r.owner = nameOf(owner), owner }

func (r *resolution) answer(q dns.Question) (rcode int) {
	r.qtype = q.Qtype
	r.moveTo(q.Name)
	z := closestZone(r.zones, r.name)
	if z != nil && z.name == r.name && q.Qtype == dns.TypeDS {
		// A zone's DS records stand in its parent.
		if parent := closestZone(r.zones, r.name.Parent()); parent != nil {
			z = parent
		}
	}
	switch {
	case z == nil, q.Qclass != dns.ClassINET && q.Qclass != dns.ClassANY, q.Qtype == dns.TypeAXFR, q.Qtype == dns.TypeIXFR:
		return dns.RcodeRefused
	case q.Qtype == dns.TypeTXT && strings.HasPrefix(string(r.name), loopLabel):
		r.reply.Authoritative = true
		r.reply.Answer = []dns.RR{&dns.TXT{Hdr: dns.RR_Header{Name: r.owner, Rrtype: dns.TypeTXT, Class: dns.ClassINET}, Txt: []string{loopText}}}
		return dns.RcodeSuccess
	}
	for range maxChain {
		if !z.filled.Load() {
			return dns.RcodeServerFailure
		}
		s := z.resolve(r)
		if s.unclaimed && z.fallback != nil {
			s = r.askFallback(z, s)
		}
		if !s.alias {
			if s.denies {
				r.reply.Ns = append(r.reply.Ns, z.lockedSOA())
			}
			return s.rcode
		}
		switch next := closestZone(r.zones, r.name); {
		case next == z || next != nil && z.fallback != nil:
			z = next
		case z.fallback != nil && r.reply.RecursionDesired:
			return r.followOutside(z)
		default:
			return dns.RcodeSuccess
		}
	}
	return dns.RcodeServerFailure
}

// step is the outcome of looking up one name in a chain of CNAMEs. The records themselves go into the reply.
type step struct {
	rcode int
	// alias says that the chain goes on. denies says that the name or the type does not exist.
	alias, denies bool
	// unclaimed says that no claim decides the answer, and hasRecords that the name has records of other types.
	unclaimed, hasRecords bool
}

func (r *resolution) lookUp(z *zone) *lookup {
	if r.needsFallback = true; !r.mayWait {
		return nil
	}
	l := z.fallback.lookUp(question{r.name, r.qtype})
	if r.failure = l.err; l.err != nil {
		return nil
	}
	return l
}

// addFrom adds a lookup's records for the present name. If they are a CNAME, the chain moves on.
func (r *resolution) addFrom(l *lookup) (found, alias bool) {
	for _, rr := range l.recordsAt(r.name, r.owner) {
		if t := rr.Header().Rrtype; t == r.qtype || r.qtype == dns.TypeANY {
			r.reply.Answer, found = append(r.reply.Answer, rr), true
		} else if cname, ok := rr.(*dns.CNAME); ok && !found {
			r.reply.Answer = append(r.reply.Answer, rr)
			r.moveTo(cname.Target)
			return true, true
		}
	}
	return found, false
}

// askFallback replaces the zone's own answer for a name or type that nobody claims.
func (r *resolution) askFallback(z *zone, own step) step {
	l := r.lookUp(z)
	if l == nil {
		return step{rcode: dns.RcodeServerFailure}
	}
	// A CNAME from outside would also replace the records that the name has here.
	if own.hasRecords && slices.ContainsFunc(l.recordsAt(r.name, r.owner), func(rr dns.RR) bool { return rr.Header().Rrtype == dns.TypeCNAME }) {
		return own
	}
	found, alias := r.addFrom(l)
	switch {
	case found:
		return step{alias: alias}
	case own.rcode == dns.RcodeNameError && l.rcode == dns.RcodeSuccess:
		return step{denies: true}
	}
	return own
}

// followOutside adds what a CNAME's target outside the zones leads to, which a forwarder
// such as dnsmasq does not look up by itself. If that fails, the client has the CNAME.
func (r *resolution) followOutside(z *zone) (rcode int) {
	l := r.lookUp(z)
	if l == nil && !r.mayWait {
		return dns.RcodeServerFailure
	}
	for i, alias := 0, l != nil; alias && i < maxChain; i++ {
		_, alias = r.addFrom(l)
	}
	return dns.RcodeSuccess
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
