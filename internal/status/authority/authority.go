// Package authority asks a zone's own name servers what they answer, as
// `dig +norecurse` would, so that no cache stands between the zone and the reader.
package authority

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/lookup"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// maxServers is as many as a registry lets a zone have.
const maxServers = 13

// Server is a name server or resolver to ask.
type Server struct {
	Name  string
	query func(context.Context, record.Name, uint16) (*dns.Msg, error)
}

// Answer is what one server says about one name.
type Answer struct {
	Server string `json:"server"`
	// Records read "A 203.0.113.7". There are none for a name that does not exist.
	Records []string `json:"records"`
	Error   string   `json:"error,omitempty"`
}

// ErrNotDelegated means that the resolver knows of no such zone.
var ErrNotDelegated = errors.New("no name servers are delegated for it")

// Delegation lists the host names of a zone's name servers, and the servers to ask about the zone.
// These are the same, unless only the resolver may be asked.
func Delegation(ctx context.Context, resolver lookup.Resolver, zone record.Name) (hosts []string, servers []Server, _ error) {
	reply, err := resolver.Query(ctx, zone, dns.TypeNS)
	if err != nil {
		return nil, nil, err
	}
	for _, rr := range reply.Answer {
		if ns, ok := rr.(*dns.NS); ok && record.StoredName(ns.Hdr.Name) == zone && len(hosts) < maxServers {
			hosts = append(hosts, string(record.StoredName(ns.Ns)))
		}
	}
	if slices.Sort(hosts); len(hosts) == 0 {
		return nil, nil, ErrNotDelegated
	}
	if resolver.Only {
		return hosts, []Server{{"The resolver", resolver.Query}}, nil
	}
	servers = make([]Server, len(hosts))
	var wg sync.WaitGroup
	for i, host := range hosts {
		wg.Go(func() {
			var address string
			if addrs := resolver.Addresses(ctx, host); len(addrs) > 0 {
				address = netip.AddrPortFrom(addrs[0], 53).String()
			}
			servers[i] = At(host, address)
		})
	}
	wg.Wait()
	return hosts, servers, nil
}

// At is the authoritative server at HOST:PORT.
func At(label, address string) Server {
	return Server{label, func(ctx context.Context, name record.Name, kind uint16) (*dns.Msg, error) {
		if address == "" {
			return nil, errors.New("its name does not resolve")
		}
		reply, err := lookup.Ask(ctx, address, name, kind, false)
		if err != nil || reply.Authoritative {
			return reply, err
		}
		// A referral for the name itself is its NS set.
		if reply.Answer = reply.Ns; len(recordsAt(name, reply)) == 0 {
			return nil, errors.New("it is not authoritative for the name")
		}
		return reply, nil
	}}
}

// Ask puts a question for each type to all servers at once.
func Ask(ctx context.Context, servers []Server, name record.Name, types []record.Type) []Answer {
	answers := make([]Answer, len(servers))
	var wg sync.WaitGroup
	for i, server := range servers {
		wg.Go(func() { answers[i] = server.ask(ctx, name, types) })
	}
	wg.Wait()
	return answers
}

func (s Server) ask(ctx context.Context, name record.Name, types []record.Type) Answer {
	answer := Answer{Server: s.Name, Records: []string{}}
	for _, t := range types {
		reply, err := s.query(ctx, name, dns.StringToType[string(t)])
		if err != nil {
			answer.Error = err.Error()
			break
		}
		answer.Records = append(answer.Records, recordsAt(name, reply)...)
	}
	slices.Sort(answer.Records)
	answer.Records = slices.Compact(answer.Records)
	return answer
}

func recordsAt(name record.Name, reply *dns.Msg) (records []string) {
	for _, rr := range reply.Answer {
		if h := rr.Header(); record.StoredName(h.Name) == name {
			kind := record.Type(dns.Type(h.Rrtype).String())
			records = append(records, FormatRecord(kind, record.StoredValue(kind, strings.TrimPrefix(rr.String(), h.String()))))
		}
	}
	return records
}

// FormatRecord formats one record as in Answer.Records.
func FormatRecord(t record.Type, v record.Value) string { return string(t) + " " + string(v) }
