package lookup

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// maxNegativeTTL is the longest that resolvers usually cache "no such name".
const maxNegativeTTL = 3 * time.Hour

// Await returns nil as soon as the zone's servers give the TXT value. It fails after timeout, or
// after half of it if no server can be reached. With Only, it also waits until the resolvers' cached answers expire.
func (r Resolver) Await(ctx context.Context, zone, name record.Name, value string, timeout time.Duration) (err error) {
	var servers []server
	began := time.Now()
	if r.Only {
		timeout += r.cachedFor(ctx, name, value)
	}
	wait.Poll(ctx, timeout, func() bool {
		if len(servers) == 0 {
			servers = r.toAsk(ctx, zone)
		}
		var reached bool
		reached, err = r.check(ctx, servers, name, value)
		return err == nil || !reached && time.Since(began) >= timeout/2
	})
	return err
}

// cachedFor is the longest that a resolver will go on giving an answer without the value.
func (r Resolver) cachedFor(ctx context.Context, name record.Name, value string) (longest time.Duration) {
	for _, server := range r.servers() {
		reply, err := r.ask(ctx, server, name, dns.TypeTXT, true)
		if err != nil || reply.Authoritative || hasTXT(reply, value) {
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
		if reply, err := r.askAny(ctx, s, name, dns.TypeTXT, r.Only); err != nil || hasTXT(reply, value) {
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
		case !hasTXT(reply, value):
			return true, fmt.Errorf("the name server %s does not give the TXT record at %s", displayName(servers[i][0]), name)
		default:
			reached = true
		}
	}
	if reached {
		return true, nil
	}
	return false, err
}

func hasTXT(reply *dns.Msg, value string) bool {
	return slices.ContainsFunc(reply.Answer, func(rr dns.RR) bool {
		txt, ok := rr.(*dns.TXT)
		return ok && strings.Join(txt.Txt, "") == value
	})
}
