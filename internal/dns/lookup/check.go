package lookup

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	maxServers = 16
	// maxNegativeTTL is the longest that resolvers usually cache "no such name".
	maxNegativeTTL = 3 * time.Hour
)

// server is one name server by its addresses. One answer speaks for it, since IPv6 often cannot be reached.
type server []string

func firstAddresses(servers []server) (addresses []string) {
	for _, s := range servers {
		addresses = append(addresses, s[0])
	}
	return addresses
}

// ZoneOf is the apex of the zone that holds name, or the root if the resolver does not say.
func (r Resolver) ZoneOf(ctx context.Context, name record.Name) record.Name {
	for ; name != ""; name = name.Parent() {
		reply, err := r.Query(ctx, name, dns.TypeSOA)
		if err != nil {
			break
		}
		// Behind a CNAME the reply tells of the target's zone.
		if len(reply.Answer) > 0 && reply.Answer[0].Header().Rrtype == dns.TypeCNAME {
			continue
		}
		for _, rr := range slices.Concat(reply.Answer, reply.Ns) {
			if apex := record.StoredName(rr.Header().Name); rr.Header().Rrtype == dns.TypeSOA && name.In(apex) {
				return apex
			}
		}
	}
	return ""
}

// authorities are the servers that the parent zone delegates to. Only where
// that cannot be learnt is the resolver believed, which may hold a private copy.
func (r Resolver) authorities(ctx context.Context, zone record.Name) []server {
	if zone == "" {
		return nil
	}
	if parent := r.ZoneOf(ctx, zone.Parent()); parent != "" {
		parents := r.nameServers(ctx, parent, r.lookup(ctx, parent, dns.TypeNS), nil, 2)
		if reply, err := r.askAny(ctx, firstAddresses(parents), zone, dns.TypeNS, false); err == nil {
			if servers := r.nameServers(ctx, zone, slices.Concat(reply.Ns, reply.Answer), reply.Extra, maxServers); len(servers) > 0 {
				return servers
			}
		}
	}
	return r.nameServers(ctx, zone, r.lookup(ctx, zone, dns.TypeNS), nil, maxServers)
}

func (r Resolver) nameServers(ctx context.Context, zone record.Name, rrs, glue []dns.RR, limit int) (servers []server) {
	for _, rr := range rrs[:min(len(rrs), maxServers)] {
		ns, ok := rr.(*dns.NS)
		if !ok || record.StoredName(ns.Hdr.Name) != zone || len(servers) == limit {
			continue
		}
		addrs := addressesIn(slices.DeleteFunc(slices.Clone(glue), func(g dns.RR) bool { return !strings.EqualFold(g.Header().Name, ns.Ns) }))
		if len(addrs) == 0 {
			addrs = r.Addresses(ctx, ns.Ns)
		}
		slices.SortFunc(addrs, netip.Addr.Compare)
		var s server
		for _, addr := range addrs[:min(len(addrs), 4)] {
			s = append(s, r.withPort(addr))
		}
		if s != nil {
			servers = append(servers, s)
		}
	}
	return servers
}

// withPort uses port 53, unless the address is that of a resolver which was given another.
func (r Resolver) withPort(addr netip.Addr) string {
	for _, given := range r.Servers {
		if at, err := netip.ParseAddrPort(given); err == nil && at.Addr() == addr {
			return given
		}
	}
	return netip.AddrPortFrom(addr, 53).String()
}

// Await returns nil as soon as the zone's servers give the TXT value. Otherwise
// it says why not: after patience, or half of it if no server could be asked.
// Where only resolvers are asked, the time for which they have cached another answer comes on top.
func (r Resolver) Await(ctx context.Context, zone, name record.Name, value string, patience time.Duration) (err error) {
	var servers []server
	began := time.Now()
	if r.Only {
		patience += r.cachedFor(ctx, name, value)
	}
	wait.Poll(ctx, patience, func() bool {
		if len(servers) == 0 {
			servers = r.toAsk(ctx, zone)
		}
		var reached bool
		reached, err = r.check(ctx, servers, name, value)
		return err == nil || !reached && time.Since(began) >= patience/2
	})
	return err
}

// cachedFor is the longest that a resolver will go on giving an answer without the value.
func (r Resolver) cachedFor(ctx context.Context, name record.Name, value string) (longest time.Duration) {
	for _, server := range r.servers() {
		reply, err := r.ask(ctx, server, name, dns.TypeTXT, true)
		if err != nil || reply.Authoritative || holds(reply, value) {
			continue
		}
		for _, rr := range slices.Concat(reply.Answer, reply.Ns) {
			switch rr := rr.(type) {
			case *dns.SOA:
				longest = max(longest, time.Duration(min(rr.Hdr.Ttl, rr.Minttl))*time.Second)
			case *dns.TXT, *dns.CNAME:
				longest = max(longest, time.Duration(rr.Header().Ttl)*time.Second)
			}
		}
	}
	return min(longest, maxNegativeTTL)
}

// Lacks reports whether the name's servers answer, and none of them gives the TXT value.
func (r Resolver) Lacks(ctx context.Context, name record.Name, value string) bool {
	servers := r.toAsk(ctx, r.ZoneOf(ctx, name))
	for _, s := range servers {
		if reply, err := r.askAny(ctx, s, name, dns.TypeTXT, r.Only); err != nil || holds(reply, value) {
			return false
		}
	}
	return len(servers) > 0
}

func (r Resolver) toAsk(ctx context.Context, zone record.Name) (servers []server) {
	if !r.Only {
		return r.authorities(ctx, zone)
	}
	for _, address := range r.servers() {
		servers = append(servers, server{address})
	}
	return servers
}

// check passes when some server answers, and all that answer have the value.
func (r Resolver) check(ctx context.Context, servers []server, name record.Name, value string) (reached bool, err error) {
	replies, errs := make([]*dns.Msg, len(servers)), make([]error, len(servers))
	var wg sync.WaitGroup
	for i, s := range servers {
		wg.Go(func() { replies[i], errs[i] = r.askAny(ctx, s, name, dns.TypeTXT, r.Only) })
	}
	wg.Wait()
	err = fmt.Errorf("the name servers of %s cannot be found", name)
	for i, reply := range replies {
		switch {
		case reply == nil:
			err = fmt.Errorf("the name servers of %s cannot be reached (%w)", name, errs[i])
		case !holds(reply, value):
			return true, fmt.Errorf("the name server %s does not give the TXT record at %s", label(servers[i][0]), name)
		default:
			reached = true
		}
	}
	if reached {
		return true, nil
	}
	return false, err
}

func holds(reply *dns.Msg, value string) bool {
	return slices.ContainsFunc(reply.Answer, func(rr dns.RR) bool {
		txt, ok := rr.(*dns.TXT)
		return ok && strings.Join(txt.Txt, "") == value
	})
}
