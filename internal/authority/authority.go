// Package authority asks a zone's own name servers what they answer, as
// `dig +norecurse` would, so that no cache stands between the zone and the reader.
package authority

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/record"
)

const (
	timeout = 3 * time.Second
	// maxServers is as many as a registry lets a zone have.
	maxServers = 13
)

// Server is a name server. Address is empty if its name does not resolve.
type Server struct {
	Name    string
	Address string
}

// Answer is what one server says about one name.
type Answer struct {
	Server string `json:"server"`
	// Records read "A 203.0.113.7". There are none for a name that does not exist.
	Records []string `json:"records"`
	Error   string   `json:"error,omitempty"`
}

// Resolver finds name servers through recursive resolvers.
type Resolver struct {
	// Addresses are HOST:PORT; with none, those in /etc/resolv.conf are used.
	Addresses []string
}

// ErrNotDelegated means that the resolver knows of no such zone.
var ErrNotDelegated = errors.New("no name servers are delegated for it")

// Servers lists the name servers that a zone is delegated to, by name.
func (r Resolver) Servers(ctx context.Context, zone record.Name) ([]Server, error) {
	rrs, err := r.resolve(ctx, zone.FQDN(), dns.TypeNS)
	if err != nil {
		return nil, err
	}
	var servers []Server
	for _, rr := range rrs {
		if ns, ok := rr.(*dns.NS); ok && record.StoredName(ns.Hdr.Name) == zone && len(servers) < maxServers {
			servers = append(servers, Server{Name: string(record.StoredName(ns.Ns))})
		}
	}
	if len(servers) == 0 {
		return nil, ErrNotDelegated
	}
	slices.SortFunc(servers, func(a, b Server) int { return strings.Compare(a.Name, b.Name) })
	var wg sync.WaitGroup
	for i := range servers {
		wg.Go(func() { servers[i].Address = r.address(ctx, servers[i].Name) })
	}
	wg.Wait()
	return servers, nil
}

func (r Resolver) address(ctx context.Context, host string) string {
	for _, kind := range []uint16{dns.TypeA, dns.TypeAAAA} {
		rrs, _ := r.resolve(ctx, dns.Fqdn(host), kind)
		for _, rr := range rrs {
			if addr, err := netip.ParseAddr(data(rr)); err == nil {
				return netip.AddrPortFrom(addr, 53).String()
			}
		}
	}
	return ""
}

func (r Resolver) resolve(ctx context.Context, name string, kind uint16) ([]dns.RR, error) {
	addresses := r.Addresses
	if len(addresses) == 0 {
		system, err := dns.ClientConfigFromFile("/etc/resolv.conf")
		if err != nil {
			return nil, fmt.Errorf("find a resolver: %w", err)
		}
		for _, host := range system.Servers {
			addresses = append(addresses, net.JoinHostPort(host, system.Port))
		}
	}
	failure := errors.New("no resolver is configured")
	for _, address := range addresses {
		reply, err := exchange(ctx, address, new(dns.Msg).SetQuestion(name, kind))
		if err == nil {
			return reply.Answer, nil
		}
		failure = fmt.Errorf("resolver %s: %w", address, err)
	}
	return nil, failure
}

// Ask puts a question for each type to all servers at once.
func Ask(ctx context.Context, servers []Server, name record.Name, types []record.Type) []Answer {
	answers := make([]Answer, len(servers))
	var wg sync.WaitGroup
	for i, server := range servers {
		wg.Go(func() {
			records, err := server.ask(ctx, name, types)
			slices.Sort(records)
			if answers[i] = (Answer{Server: server.Name, Records: append([]string{}, slices.Compact(records)...)}); err != nil {
				answers[i].Error = err.Error()
			}
		})
	}
	wg.Wait()
	return answers
}

func (s Server) ask(ctx context.Context, name record.Name, types []record.Type) (records []string, _ error) {
	if s.Address == "" {
		return nil, errors.New("its name does not resolve")
	}
	for _, t := range types {
		query := new(dns.Msg).SetQuestion(name.FQDN(), dns.StringToType[string(t)])
		query.RecursionDesired = false
		reply, err := exchange(ctx, s.Address, query)
		if err != nil {
			return records, err
		}
		rrs := reply.Answer
		if !reply.Authoritative {
			// A referral to a delegated child is an answer too.
			rrs = slices.DeleteFunc(reply.Ns, func(rr dns.RR) bool { return record.StoredName(rr.Header().Name) != name })
			if len(rrs) == 0 {
				return records, errors.New("it is not authoritative for the name")
			}
		}
		for _, rr := range rrs {
			if h := rr.Header(); record.StoredName(h.Name) == name {
				kind := record.Type(dns.Type(h.Rrtype).String())
				records = append(records, Spell(kind, record.StoredValue(kind, data(rr))))
			}
		}
	}
	return records, nil
}

// Spell writes one record as Answer.Records does.
func Spell(t record.Type, v record.Value) string { return string(t) + " " + string(v) }

func data(rr dns.RR) string { return strings.TrimPrefix(rr.String(), rr.Header().String()) }

func exchange(ctx context.Context, address string, query *dns.Msg) (*dns.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, _, err := (&dns.Client{Timeout: timeout}).ExchangeContext(ctx, query.SetEdns0(1232, false), address)
	if err == nil && reply.Truncated {
		reply, _, err = (&dns.Client{Net: "tcp", Timeout: timeout}).ExchangeContext(ctx, query, address)
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		return nil, e.Err
	} else if err != nil {
		return nil, err
	}
	if reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError {
		return nil, fmt.Errorf("it answers %s", dns.RcodeToString[reply.Rcode])
	}
	return reply, nil
}
