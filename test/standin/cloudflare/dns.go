package cloudflare

import (
	"net"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/nameserver"
)

// What proxied names resolve to.
const (
	EdgeIPv4 = "198.51.100.50"
	EdgeIPv6 = "2001:db8:cf::50"
)

// SetLag delays the name servers' answers to later writes through the API.
func (s *Server) SetLag(lag nameserver.Lag) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lag = lag
}

// serveDNS starts a name server that lags by *delay, which s.mu guards.
func (s *Server) serveDNS(t lab.T, delay *time.Duration) (address string) {
	t.Helper()
	return nameserver.Serve(t, func(query *dns.Msg) *dns.Msg {
		s.mu.Lock()
		defer s.mu.Unlock()
		reply := new(dns.Msg).SetReply(query)
		s.resolve(reply, query.Question[0], *delay)
		return reply
	})
}

// resolve follows CNAMEs within the account. It does not flatten one at the apex, as that needs the outside.
func (s *Server) resolve(reply *dns.Msg, q dns.Question, delay time.Duration) {
	for range 8 {
		name := strings.ToLower(strings.TrimSuffix(q.Name, "."))
		z := s.longest(name, func(z *zone) bool { return z.status == "active" && z.setup == "full" })
		if z == nil {
			if len(reply.Answer) == 0 {
				reply.Rcode = dns.RcodeRefused
			}
			return
		}
		z = &zone{name: z.name, records: z.history.Ago(delay, z.records)}
		reply.Authoritative = true
		records, exists := z.match(name)
		answers := z.answers(records, q)
		if len(answers) == 0 {
			if reply.Ns = z.answers(nil, dns.Question{Name: z.name + ".", Qtype: dns.TypeSOA}); !exists {
				reply.Rcode = dns.RcodeNameError
			}
			return
		}
		reply.Answer = append(reply.Answer, answers...)
		alias, ok := answers[0].(*dns.CNAME)
		if !ok || q.Qtype == dns.TypeCNAME {
			return
		}
		q.Name = alias.Target
	}
}

// match finds the records for a name. A wildcard covers only names that do not exist.
func (z *zone) match(name string) (records []Record, exists bool) {
	encloser := name
	for encloser != z.name && !slices.ContainsFunc(z.records, func(r Record) bool { return within(r.Name, encloser) }) {
		_, encloser, _ = strings.Cut(encloser, ".")
	}
	if encloser == name {
		return z.at(name), true
	}
	records = z.at("*." + encloser)
	return records, len(records) > 0
}

func (z *zone) answers(records []Record, q dns.Question) (answers []dns.RR) {
	header := dns.RR_Header{Name: q.Name, Rrtype: q.Qtype, Class: dns.ClassINET, Ttl: 300}
	apex := strings.EqualFold(q.Name, z.name+".")
	proxied := slices.ContainsFunc(records, func(r Record) bool { return r.Proxied })
	switch {
	case apex && q.Qtype == dns.TypeSOA:
		return []dns.RR{&dns.SOA{Hdr: header, Ns: "ns." + q.Name, Mbox: "dns." + q.Name, Serial: 1, Minttl: 1}}
	case apex && q.Qtype == dns.TypeNS:
		return []dns.RR{&dns.NS{Hdr: header, Ns: "ns." + q.Name}}
	case proxied && q.Qtype == dns.TypeA:
		return []dns.RR{&dns.A{Hdr: header, A: net.ParseIP(EdgeIPv4)}}
	case proxied && q.Qtype == dns.TypeAAAA:
		return []dns.RR{&dns.AAAA{Hdr: header, AAAA: net.ParseIP(EdgeIPv6)}}
	}
	for _, qtype := range []uint16{q.Qtype, dns.TypeCNAME} {
		for _, r := range records {
			if r.rr.Header().Rrtype != qtype || r.Proxied {
				continue
			}
			rr := dns.Copy(r.rr)
			if rr.Header().Name, rr.Header().Ttl = q.Name, 300; r.TTL != 1 {
				rr.Header().Ttl = uint32(r.TTL)
			}
			answers = append(answers, rr)
		}
		if len(answers) > 0 {
			break
		}
	}
	return answers
}
