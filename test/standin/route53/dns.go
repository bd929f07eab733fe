package route53

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/nameserver"
)

// SetLag delays the name servers' answers to later writes through the API.
// GetChange says PENDING until the far server has a change.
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
		return s.answer(query, *delay)
	})
}

// answer knows exact names and wildcards. It follows neither aliases nor routing policies.
func (s *Server) answer(query *dns.Msg, delay time.Duration) *dns.Msg {
	question := query.Question[0]
	name := Set{Name: question.Name}.stored().Name
	var zone *Zone
	for _, z := range s.zones {
		if !z.Private && dns.IsSubDomain(z.Name, name) && (zone == nil || len(z.Name) > len(zone.Name)) {
			zone = z
		}
	}
	if zone == nil {
		return new(dns.Msg).SetRcode(query, dns.RcodeRefused)
	}
	zone = &Zone{Name: zone.Name, sets: zone.history.Ago(delay, zone.sets)}
	sets := setsAt(zone.sets, name)
	for len(sets) == 0 && len(setsAt(zone.sets, name)) == 0 {
		_, name, _ = strings.Cut(name, ".")
		sets = setsAt(zone.sets, `\052.`+name)
	}
	reply := new(dns.Msg).SetReply(query)
	reply.Authoritative = true
	if reply.Answer = records(sets, question.Name, question.Qtype); len(reply.Answer) == 0 {
		reply.Ns = records(setsAt(zone.sets, zone.Name), zone.Name, dns.TypeSOA)
	}
	if len(sets) == 0 {
		reply.Rcode = dns.RcodeNameError
	}
	return reply
}

func records(sets []Set, name string, qtype uint16) []dns.RR {
	var rrs []dns.RR
	for _, set := range sets {
		if set.Name = name; set.Type != dns.Type(qtype).String() && set.Type != "CNAME" {
			continue
		}
		for _, r := range set.Records {
			rr, _ := set.rr(r) // checked when it was stored
			rrs = append(rrs, rr)
		}
	}
	return rrs
}

func (s Set) rr(r Record) (dns.RR, error) {
	decimal := escape.ReplaceAllStringFunc(r.Value, func(e string) string {
		if c, err := strconv.ParseUint(e[1:], 8, 8); err == nil && len(e) == len(`\000`) {
			return fmt.Sprintf(`\%03d`, c)
		}
		return e
	})
	return dns.NewRR(fmt.Sprintf("%s %d IN %s %s", s.plainName(), *s.TTL, s.Type, decimal))
}
