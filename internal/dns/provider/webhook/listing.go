package webhook

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// listing is one answer to GET /records, which holds all of a sidecar's zones. It is never changed.
type listing struct {
	// number counts the listings of the sidecar, in the order in which they were asked for.
	number    uint64
	endpoints []endpoint
}

// listings lets the zones of a sidecar share listings, since each costs its backend a request for every zone.
type listings struct {
	started atomic.Uint64
	// fetching is held while a listing is fetched, and guards last.
	fetching *semaphore.Weighted
	last     listing
}

// listAfter returns a listing with a number above after, and fetches one if there is none.
func (p *Provider) listAfter(ctx context.Context, after uint64) (listing, error) {
	l := &p.listings
	if err := l.fetching.Acquire(ctx, 1); err != nil {
		return listing{}, err
	}
	defer l.fetching.Release(1)
	if l.last.number <= after {
		number := l.started.Add(1)
		all, err := p.endpoints(ctx, http.MethodGet, "/records", nil)
		if err != nil {
			l.last = listing{} // so that the other zones notice the failure too
			return listing{}, err
		}
		l.last = listing{number, all}
	}
	return l.last, nil
}

// in has the sets of one zone.
func (l listing) in(zone record.Name) map[setKey]endpoint {
	sets := map[setKey]endpoint{}
	for _, e := range l.endpoints {
		at := e.key()
		if !at.name.In(zone) || len(e.Targets) == 0 || at.Type == "SOA" {
			continue
		}
		// Some sidecars list each value alone.
		if first, ok := sets[at]; ok {
			first.Targets = slices.Concat(first.Targets, e.Targets)
			e = first
		}
		sets[at] = e
	}
	return sets
}

// Changed implements provider.Prober. It takes a listing that another zone has fetched, if this zone has not seen it.
func (z *zone) Changed(ctx context.Context) (bool, error) {
	l, err := z.sidecar.listAfter(ctx, z.seen.number)
	if err != nil {
		return false, err
	}
	z.seen = l
	return z.listed == nil || !maps.EqualFunc(z.listed, l.in(z.name), func(a, b endpoint) bool { return a.set().Equal(b.set()) }), nil
}

// list takes a listing that is asked for no earlier than now.
func (z *zone) list(ctx context.Context) error {
	l, err := z.sidecar.listAfter(ctx, z.sidecar.listings.started.Load())
	if err != nil {
		return err
	}
	z.seen, z.listed = l, l.in(z.name)
	maps.DeleteFunc(z.rewritten, func(at setKey, r rewrite) bool { return !z.listed[at].set().Equal(r.stored) })
	return nil
}
