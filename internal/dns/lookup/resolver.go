// Package lookup sees a challenge as the CA will: at the public authoritative
// servers, whatever the cluster's own resolver has copied or cached.
package lookup

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	queryTimeout = 2 * time.Second
	maxCNAMEs    = 10
)

// Resolver is a list of recursive name servers.
type Resolver struct {
	// Servers are HOST:PORT; with none, the system's are used.
	Servers []string
	// Only forbids asking any other server.
	Only bool
}

// ParseServers adds the port where it is missing.
func ParseServers(list []string) (servers []string, err error) {
	for _, text := range list {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		server, err := record.ParseServer(text, "53")
		if err != nil {
			return nil, fmt.Errorf("%w (DNS over HTTPS is not supported)", err)
		}
		servers = append(servers, server)
	}
	return servers, nil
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

// Ask returns a reply that says yes or "no such name"; anything else is an error.
func Ask(ctx context.Context, server string, name record.Name, qtype uint16, recurse bool) (*dns.Msg, error) {
	question := new(dns.Msg).SetQuestion(name.FQDN(), qtype).SetEdns0(1232, false)
	question.RecursionDesired = recurse
	reply, _, err := (&dns.Client{Timeout: queryTimeout}).ExchangeContext(ctx, question, server)
	if err == nil && reply.Truncated {
		reply, _, err = (&dns.Client{Net: "tcp", Timeout: queryTimeout}).ExchangeContext(ctx, question, server)
	}
	if err != nil {
		return nil, fmt.Errorf("%s does not answer", server)
	}
	if reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError {
		return nil, fmt.Errorf("%s answers %s", server, dns.RcodeToString[reply.Rcode])
	}
	return reply, nil
}

func askAny(ctx context.Context, servers []string, name record.Name, qtype uint16, recurse bool) (reply *dns.Msg, err error) {
	err = errors.New("no name server is known")
	for _, server := range servers {
		if reply, err = Ask(ctx, server, name, qtype, recurse); err == nil {
			break
		}
	}
	return reply, err
}

// Query asks the first resolver that answers.
func (r Resolver) Query(ctx context.Context, name record.Name, qtype uint16) (*dns.Msg, error) {
	return askAny(ctx, r.servers(), name, qtype, true)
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

// Follow returns the end of the CNAMEs that start at name. Unless evenWildcards
// is set, a CNAME that only a wildcard gives is no delegation: the TXT record will override it.
func (r Resolver) Follow(ctx context.Context, name record.Name, evenWildcards bool) (record.Name, error) {
	at := name
	for range maxCNAMEs {
		target := r.alias(ctx, at)
		if target == "" || at == name && !evenWildcards && target == r.alias(ctx, name.Parent().Child("_signpost-probe")) {
			return at, nil
		}
		at = target
	}
	return "", fmt.Errorf("the CNAMEs at %s loop, or are more than %d", name, maxCNAMEs)
}

// alias asks the authoritative servers where it can, since the resolver's copy of the zone may lack the CNAME.
func (r Resolver) alias(ctx context.Context, name record.Name) record.Name {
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

func (r Resolver) askAuthority(ctx context.Context, name record.Name, qtype uint16) *dns.Msg {
	if r.Only {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*queryTimeout)
	defer cancel()
	reply, err := askAny(ctx, firstAddresses(r.authorities(ctx, r.zoneOf(ctx, name))), name, qtype, false)
	if err != nil || !reply.Authoritative {
		return nil
	}
	return reply
}
