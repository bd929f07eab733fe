package dns01

import (
	"context"
	"slices"
	"sync"

	"k8s.io/utils/lru"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// listing is a solver's provider that gives the same value for a zone each time. So
// the value that the engine writes through can be asked whether a change has propagated.
type listing struct {
	provider.Provider

	mu    sync.Mutex
	zones []provider.Zone
}

// listings holds a *listing for each key, because the engine keeps the first provider that it gets for one.
var listings = struct {
	sync.Mutex
	*lru.Cache
}{Cache: lru.New(1024)}

func listingFor(key string, p provider.Provider) *listing {
	listings.Lock()
	defer listings.Unlock()
	stored, _ := listings.Get(key)
	l, known := stored.(*listing)
	if !known {
		l = &listing{Provider: p}
		listings.Add(key, l)
	}
	return l
}

func (l *listing) Zones(ctx context.Context) ([]provider.Zone, error) {
	zones, err := l.Provider.Zones(ctx)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, zone := range zones {
		same := func(z provider.Zone) bool { return z.Info().Name == zone.Info().Name && z.Info().ID == zone.Info().ID }
		if at := slices.IndexFunc(l.zones, same); at >= 0 {
			zones[i] = l.zones[at]
		}
	}
	l.zones = slices.Clone(zones)
	return zones, nil
}

// listedZone is nil unless p is a listing that has given a zone of that name.
func listedZone(p provider.Provider, name record.Name) provider.Zone {
	l, ok := p.(*listing)
	if !ok {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.zones, func(z provider.Zone) bool { return z.Info().Name == name }); i >= 0 {
		return l.zones[i]
	}
	return nil
}
