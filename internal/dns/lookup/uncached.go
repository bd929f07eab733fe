package lookup

import (
	"context"
	"net/netip"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// AuthoritativeAddresses are those that a host's own name servers give, for a host of which the resolvers
// may remember "no such name". A CNAME is followed through the resolvers.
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
