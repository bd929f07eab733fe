// Package lookup asks DNS as a CA would. It goes to a zone's authoritative servers,
// since the cluster's resolver may have a private copy of the zone or a cached answer.
package lookup

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/base/egress"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	queryTimeout = 2 * time.Second
	maxCNAMEs    = 10
)

// Resolver is a list of recursive name servers.
type Resolver struct {
	// Servers are HOST:PORT or URLs of DNS over HTTPS; with none, the system's are used.
	Servers []string
	// Only forbids asking any other server.
	Only bool

	// rule limits where questions may go, apart from the exempt servers.
	rule   egress.Rule
	exempt []string
}

// For returns the resolver for one solver. It uses servers in place of r's, if there are any.
// The rule applies to every server but r's own, which the administrator chose.
func (r Resolver) For(servers []string, rule egress.Rule) Resolver {
	if r.rule, r.exempt = rule, r.servers(); len(servers) > 0 {
		r.Servers = servers
	}
	return r
}

func (r Resolver) ruleFor(server string) egress.Rule {
	if slices.Contains(r.exempt, server) {
		return nil
	}
	return r.rule
}

func (r Resolver) servers() []string {
	if len(r.Servers) > 0 {
		return r.Servers
	}
	config, err := dns.ClientConfigFromFile("/etc/resolv.conf")
	if err != nil {
		return nil
	}
	servers, _ := ParseServers(config.Servers)
	return servers
}

func (r Resolver) askAny(ctx context.Context, servers []string, name record.Name, qtype uint16, recurse bool) (reply *dns.Msg, err error) {
	err = errors.New("no name server is known")
	for _, server := range servers {
		if reply, err = r.ask(ctx, server, name, qtype, recurse); err == nil {
			break
		}
	}
	return reply, err
}

// Query asks the first resolver that answers.
func (r Resolver) Query(ctx context.Context, name record.Name, qtype uint16) (*dns.Msg, error) {
	return r.askAny(ctx, r.servers(), name, qtype, true)
}

func (r Resolver) lookup(ctx context.Context, name record.Name, qtype uint16) []dns.RR {
	reply, err := r.Query(ctx, name, qtype)
	if err != nil {
		return nil
	}
	return reply.Answer
}

// Addresses are those of a host, IPv4 first; none if it cannot be resolved.
func (r Resolver) Addresses(ctx context.Context, host string) []netip.Addr {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}
	}
	name := record.StoredName(host)
	return addressesIn(slices.Concat(r.lookup(ctx, name, dns.TypeA), r.lookup(ctx, name, dns.TypeAAAA)))
}

func addressesIn(rrs []dns.RR) (addrs []netip.Addr) {
	for _, rr := range rrs {
		var ip net.IP
		switch rr := rr.(type) {
		case *dns.A:
			ip = rr.A
		case *dns.AAAA:
			ip = rr.AAAA
		}
		if addr, ok := netip.AddrFromSlice(ip); ok {
			addrs = append(addrs, addr.Unmap())
		}
	}
	return addrs
}

// Follow returns the end of the CNAMEs that start at name. Unless evenWildcards is set,
// it ignores a first CNAME that comes from a wildcard, since a TXT record at name will hide that.
func (r Resolver) Follow(ctx context.Context, name record.Name, evenWildcards bool) (record.Name, error) {
	at := name
	for range maxCNAMEs {
		target := r.cnameTarget(ctx, at)
		if target == "" || at == name && !evenWildcards && target == r.cnameTarget(ctx, name.Parent().Child("_signpost-probe")) {
			return at, nil
		}
		at = target
	}
	return "", fmt.Errorf("the CNAMEs at %s loop, or are more than %d", name, maxCNAMEs)
}

// cnameTarget asks the authoritative servers where it can, since the resolver's copy of the zone may lack the CNAME.
func (r Resolver) cnameTarget(ctx context.Context, name record.Name) record.Name {
	var answer []dns.RR
	if reply := r.askAuthority(ctx, name, dns.TypeCNAME); reply != nil {
		answer = reply.Answer
	} else {
		answer = r.lookup(ctx, name, dns.TypeCNAME)
	}
	for _, rr := range answer {
		if cname, ok := rr.(*dns.CNAME); ok && record.StoredName(cname.Hdr.Name) == name {
			return record.StoredName(cname.Target)
		}
	}
	return ""
}
