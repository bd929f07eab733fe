// Package nameserver is what the stand-ins' name servers share: a listener, and the lag of an anycast network.
package nameserver

import (
	"net"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
)

// Serve answers queries over UDP and TCP on loopback until t ends.
func Serve(t lab.T, answer func(query *dns.Msg) *dns.Msg) (address string) {
	t.Helper()
	address = lab.FreeAddr(t)
	udp, err := net.ListenPacket("udp", address)
	lab.Must(t, err)
	tcp, err := net.Listen("tcp", address)
	lab.Must(t, err)
	t.Cleanup(func() { _, _ = udp.Close(), tcp.Close() })
	handler := dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply := answer(query)
		if w.LocalAddr().Network() == "udp" {
			reply.Truncate(dns.MinMsgSize)
		}
		_ = w.WriteMsg(reply) // fails only if the client has left
	})
	go func() { _ = dns.ActivateAndServe(nil, udp, handler) }()
	go func() { _ = dns.ActivateAndServe(tcp, nil, handler) }()
	return address
}

// Lag is how long after the API has accepted a change the name servers answer
// with it. The zero value is at once.
type Lag struct {
	// Near is for the server that signpost asks, and Far for one that only a CA elsewhere reaches.
	Near, Far time.Duration
}

// History keeps a zone's earlier contents for as long as a lagging server answers with them.
type History[T any] struct{ versions []version[T] }

type version[T any] struct {
	content  T
	replaced time.Time
}

// Replaced notes that old has been replaced just now. The caller must not change old afterwards.
func (h *History[T]) Replaced(old T, lag Lag) {
	h.versions = slices.DeleteFunc(append(h.versions, version[T]{old, time.Now()}), func(v version[T]) bool {
		return time.Since(v.replaced) >= max(lag.Near, lag.Far)
	})
}

// Ago is the content as it was some time ago.
func (h *History[T]) Ago(d time.Duration, current T) T {
	for _, v := range h.versions {
		if time.Since(v.replaced) < d {
			return v.content
		}
	}
	return current
}

// Answer replies from the records of one zone. It knows exact names and wildcards, and follows no CNAME.
func Answer(query *dns.Msg, zone string, records []dns.RR) *dns.Msg {
	q, reply := query.Question[0], new(dns.Msg).SetReply(query)
	zone = dns.CanonicalName(zone)
	if !dns.IsSubDomain(zone, q.Name) {
		return reply.SetRcode(query, dns.RcodeRefused)
	}
	header := func(t uint16) dns.RR_Header {
		return dns.RR_Header{Name: zone, Rrtype: t, Class: dns.ClassINET, Ttl: 1}
	}
	soa := &dns.SOA{Hdr: header(dns.TypeSOA), Ns: "ns." + zone, Mbox: "dns." + zone, Serial: 1, Minttl: 1}
	records = append(slices.Clip(records), soa)
	at := func(name string) []dns.RR {
		return slices.DeleteFunc(slices.Clone(records), func(rr dns.RR) bool { return !strings.EqualFold(rr.Header().Name, name) })
	}
	found := at(q.Name)
	for name := q.Name; len(found) == 0 && len(at(name)) == 0; {
		_, name, _ = strings.Cut(name, ".")
		found = at("*." + name)
	}
	for _, rr := range found {
		if t := rr.Header().Rrtype; t == q.Qtype || t == dns.TypeCNAME {
			rr = dns.Copy(rr)
			rr.Header().Name = q.Name
			reply.Answer = append(reply.Answer, rr)
		}
	}
	if reply.Authoritative = true; len(reply.Answer) == 0 {
		reply.Ns = []dns.RR{soa}
	}
	if len(found) == 0 {
		reply.Rcode = dns.RcodeNameError
	}
	return reply
}

// Text is a TXT record with these strings, byte for byte.
func Text(name string, ttl uint32, parts ...string) dns.RR {
	txt := &dns.TXT{Hdr: dns.RR_Header{Name: name, Rrtype: dns.TypeTXT, Class: dns.ClassINET, Ttl: ttl}}
	for _, part := range parts {
		txt.Txt = append(txt.Txt, strings.ReplaceAll(part, `\`, `\\`))
	}
	return txt
}

// Lines describes records like "www.example.com. 300 A 192.0.2.1", sorted, less the NS records of the zone itself.
func Lines(zone string, records []dns.RR) (lines []string) {
	for _, rr := range records {
		if h := rr.Header(); h.Rrtype != dns.TypeNS || h.Name != dns.Fqdn(zone) {
			lines = append(lines, strings.ReplaceAll(strings.Replace(rr.String(), "\tIN", "", 1), "\t", " "))
		}
	}
	slices.Sort(lines)
	return lines
}
