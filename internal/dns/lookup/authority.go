package lookup

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

const maxServers = 16

// server has the addresses of one name server. An answer from any of them is enough, since IPv6 often cannot be reached.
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

// authorities are the servers that the parent zone delegates to. If the parent does not say,
// they are those that the resolver names, although it may have a private copy of the zone.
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

func (r Resolver) askAuthority(ctx context.Context, name record.Name, qtype uint16) *dns.Msg {
	if r.Only {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*queryTimeout)
	defer cancel()
	reply, err := r.askAny(ctx, firstAddresses(r.authorities(ctx, r.ZoneOf(ctx, name))), name, qtype, false)
	if err != nil || !reply.Authoritative {
		return nil
	}
	return reply
}

// AuthoritativeAddresses asks a host's own name servers, since the resolvers
// may have cached "no such name". A CNAME is followed through the resolvers.
func (r Resolver) AuthoritativeAddresses(ctx context.Context, host string) (addrs []netip.Addr) {
	for _, qtype := range []uint16{dns.TypeA, dns.TypeAAAA} {
		reply := r.askAuthority(ctx, record.StoredName(host), qtype)
		if reply == nil || reply.Rcode != dns.RcodeSuccess {
			break
		}
		for _, rr := range reply.Answer {
			if cname, ok := rr.(*dns.CNAME); ok {
				return r.Addresses(ctx, cname.Target)
			}
		}
		addrs = append(addrs, addressesIn(reply.Answer)...)
	}
	return addrs
}
