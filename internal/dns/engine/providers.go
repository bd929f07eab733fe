package engine

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/dns/zone"
)

const (
	relistEvery = 5 * time.Minute
	listTimeout = 2 * time.Minute
	// listingGrace bounds how long new writers wait to learn which zones another provider has.
	listingGrace = 3 * time.Second
	// handOverWithin bounds how long a replaced provider goes on serving its zones.
	handOverWithin = 30 * time.Second
)

// ProviderSpec is one provider and how it is used.
type ProviderSpec struct {
	Name     string
	Provider provider.Provider
	// Err, if set, says why there is no Provider. Names in Zones are told.
	Err error
	// Zones limits the provider to these; empty means all that it lists. One
	// that lies inside a listed zone stands for that part of it.
	Zones []record.Name
	// LastZones are the zones that the provider is known to have had. Until it
	// has listed its own, they keep their names from falling to a shorter zone.
	LastZones []record.Name
	// DefaultPublicIP gives the public address to claims that name no target.
	DefaultPublicIP bool
	// DefaultData gives them these values, and DefaultService the address that SetServiceAddress brings.
	DefaultData    []record.Datum
	DefaultService claim.Ref
	// Proxied is for claims that do not mention the provider's proxy.
	Proxied record.Opt[bool]
	// Select, if not empty, takes only the claims that match one entry, and those that name the provider.
	Select []Selector
	// Adopt and AdoptUnowned add to those of Config here. AdoptFormats are further ways in which external-dns names its marks.
	Adopt        []mark.Owner
	AdoptUnowned bool
	AdoptFormats []mark.ExternalDNS
	// Private providers get no ACME challenge, and their zones hide no other provider's.
	Private bool
	// Allow, if not empty, refuses every claim that no rule matches.
	Allow []AllowRule
}

// providerState is a provider in use.
type providerState struct {
	ProviderSpec
	rateLimit zone.RateLimit
	zones     []*providerZone
	// listed says that Zones has succeeded; err is its last failure since.
	listed   bool
	err      error
	failures int
	// overdue says that listingGrace has passed.
	overdue bool

	// previous is the provider of the same name that this one replaces.
	previous *providerState
	stop     context.CancelFunc
	// stopped is closed when the provider makes no more calls.
	stopped chan struct{}
	// successor is the provider that has replaced this one.
	successor *providerState
}

// SetProvider adds a provider, or replaces the one of that name.
func (e *Engine) SetProvider(spec ProviderSpec) {
	e.update(func() {
		p := &providerState{ProviderSpec: spec, err: spec.Err, previous: e.providers[spec.Name], stopped: make(chan struct{})}
		if spec.Err != nil {
			p.failures = 2 // so that it counts as lasting at once
		}
		if p.zones = arrangeZones(p, nil); len(p.zones) == 0 && p.previous != nil {
			// Until it has listed its own, they keep their names from falling to a shorter zone.
			for _, z := range p.previous.zones {
				p.zones = append(p.zones, &providerZone{provider: p, info: z.info, scopes: z.scopes})
			}
		}
		if len(p.zones) == 0 {
			for _, name := range spec.LastZones {
				p.zones = append(p.zones, &providerZone{provider: p, info: provider.Info{Name: name}, scopes: []record.Name{name}})
			}
		}
		e.detachProvider(spec.Name, p)
		e.providers[spec.Name] = p
		e.startProvider(p)
		e.reroute()
	})
}

// RemoveProvider stops using a provider. Its records stay.
func (e *Engine) RemoveProvider(name string) {
	e.update(func() {
		e.detachProvider(name, nil)
		e.reroute()
	})
}

// detachProvider takes a provider out of use, and has its writers stop. successor is nil unless it is replaced.
func (e *Engine) detachProvider(name string, successor *providerState) {
	clear(e.known.seen) // what goes after a change of providers may go because of that change
	p := e.providers[name]
	if p == nil {
		return
	}
	delete(e.providers, name)
	p.successor = successor
	if p.stop == nil {
		close(p.stopped)
		return
	}
	p.stop()
	for _, z := range p.zones {
		z.stopWriter()
	}
}

func (e *Engine) startProvider(p *providerState) {
	if e.process == nil {
		return
	}
	process, previous := e.process, p.previous
	ctx, stop := context.WithCancel(process)
	p.stop, p.previous = stop, nil
	grace := time.AfterFunc(listingGrace, func() {
		e.update(func() {
			p.overdue = true
			if !p.listed && ctx.Err() == nil {
				e.reroute()
			}
		})
	})
	e.running.Go(func() {
		defer grace.Stop()
		if previous != nil {
			<-previous.stopped // one writer at a time for each zone
		}
		e.list(ctx, p)
		<-ctx.Done()
		e.stopProvider(process, p)
	})
}

// list keeps a provider's zones current.
func (e *Engine) list(ctx context.Context, p *providerState) {
	for p.Provider != nil && p.Err == nil {
		began := time.Now()
		zones, err := e.zonesOf(ctx, p)
		if ctx.Err() != nil {
			return
		}
		var next time.Time
		e.update(func() {
			if ctx.Err() == nil {
				next = e.takeListing(p, zones, err, began)
			}
		})
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(next)):
		}
	}
}

func (e *Engine) zonesOf(ctx context.Context, p *providerState) ([]provider.Zone, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	if err := e.identity.resolve(ctx); err != nil {
		return nil, err
	}
	if _, cause := p.rateLimit.Paused(); cause != nil {
		return nil, cause
	}
	began := time.Now()
	zones, err := p.Provider.Zones(ctx)
	p.rateLimit.Note(err)
	e.metrics.called(p.Name, "zones", time.Since(began), err)
	if err != nil {
		return nil, fmt.Errorf("cannot list zones: %w", err)
	}
	return zones, nil
}

// takeListing takes in the outcome of a listing, and returns when to list again.
func (e *Engine) takeListing(p *providerState, listing []provider.Zone, err error, began time.Time) (again time.Time) {
	if err != nil {
		news := p.err == nil || p.err.Error() != err.Error()
		if news {
			e.config.Log.Warn("the provider failed; records stay as they are", "provider", p.Name, "error", err)
		}
		p.err, p.failures = err, p.failures+1
		if !p.listed && (news || p.failures == 2) {
			e.reroute()
			e.reportAll()
		}
		return zone.RetryAt(err, p.failures, began)
	}
	first, zones := !p.listed, arrangeZones(p, listing)
	p.listed, p.err, p.failures = true, nil, 0
	for _, z := range p.zones {
		if !slices.Contains(zones, z) {
			z.stopWriter()
		}
	}
	if changed := !slices.Equal(zones, p.zones); changed || first {
		p.zones = zones
		e.reroute()
	}
	if len(zones) == 0 || slices.ContainsFunc(zones, func(z *providerZone) bool { return z.client == nil }) {
		return began.Add(30 * time.Second) // someone may be creating the zone
	}
	return began.Add(relistEvery)
}

// stopProvider waits for a provider's writers, and closes its provider once a successor can answer in its place.
func (e *Engine) stopProvider(process context.Context, p *providerState) {
	var writers []<-chan struct{}
	var successor *providerState
	serves := false
	e.update(func() {
		successor = p.successor
		for _, z := range p.zones {
			z.stopWriter()
			if z.done != nil {
				writers, serves = append(writers, z.done), serves || z.info.Local
			}
		}
	})
	for _, done := range writers {
		<-done
	}
	close(p.stopped)
	closer, ok := p.Provider.(io.Closer)
	if !ok || successor != nil && successor.Provider == p.Provider {
		return
	}
	if serves && successor != nil {
		ctx, cancel := context.WithTimeout(process, handOverWithin)
		defer cancel()
		_ = e.await(ctx, func() bool { // after the time-out the port is needed more than the answers
			return successor.err != nil || successor.listed && !slices.ContainsFunc(successor.zones, (*providerZone).inFirstSync)
		})
	}
	if err := closer.Close(); err != nil {
		e.config.Log.Warn("a provider did not close", "provider", p.Name, "error", err)
	}
}

// arrangeZones makes the zones for a listing, and keeps those that the provider has
// already. A configured zone that is not listed gets one without a client.
func arrangeZones(p *providerState, listing []provider.Zone) (zones []*providerZone) {
	var all []*providerZone
	for _, client := range listing {
		z := &providerZone{provider: p, client: client, info: client.Info()}
		if len(p.Zones) == 0 {
			z.scopes = []record.Name{z.info.Name}
		}
		all = append(all, z)
	}
	for _, wanted := range slices.Compact(slices.Sorted(slices.Values(p.Zones))) {
		if !assignScope(wanted, all) {
			all = append(all, &providerZone{provider: p, info: provider.Info{Name: wanted}, scopes: []record.Name{wanted}})
		}
	}
	for _, z := range all {
		if i := slices.IndexFunc(p.zones, z.same); i >= 0 {
			z = p.zones[i]
		}
		if len(z.scopes) > 0 && !slices.ContainsFunc(zones, z.same) {
			zones = append(zones, z)
		}
	}
	slices.SortFunc(zones, func(x, y *providerZone) int {
		return cmp.Or(cmp.Compare(x.info.Name, y.info.Name), cmp.Compare(x.info.ID, y.info.ID))
	})
	return zones
}

// assignScope gives a configured name to the longest zones that hold it.
func assignScope(wanted record.Name, zones []*providerZone) (found bool) {
	longest := -1
	holds := func(z *providerZone) bool { return z.client != nil && !z.info.Listed && wanted.In(z.info.Name) }
	for _, z := range zones {
		if holds(z) {
			longest = max(longest, len(z.info.Name))
		}
	}
	for _, z := range zones {
		if holds(z) && len(z.info.Name) == longest || z.info.Listed && z.info.Name.In(wanted) {
			z.scopes, found = append(z.scopes, wanted), true
		}
	}
	return found
}

// lastingError is why a provider has no zones to show, once that has lasted.
func (p *providerState) lastingError() error {
	if zone.Lasting(p.err, p.failures) {
		return p.err
	}
	return nil
}

// whyNoZone is why a zone has no client; nil while that is not known yet.
func (z *providerZone) whyNoZone() error {
	if z.provider.listed {
		return fault.NeedsPerson(string(claim.ReasonNoZone), "the provider does not list zone %s; create it there, or give the credentials access to it", z.info.Name)
	}
	return z.provider.lastingError()
}

// allListed reports whether every provider has listed its zones or has failed to.
func (e *Engine) allListed() bool {
	for _, p := range e.providers {
		if !p.listed && p.lastingError() == nil {
			return false
		}
	}
	return true
}

// awaitsListing reports whether a provider may yet turn out to have a longer zone for some names.
func (e *Engine) awaitsListing() bool {
	for _, p := range e.providers {
		if !p.listed && len(p.zones) == 0 && !p.Private && !p.overdue && p.lastingError() == nil {
			return true
		}
	}
	return false
}

// zones lists all zones, by provider and zone.
func (e *Engine) zones() iter.Seq[*providerZone] {
	return func(yield func(*providerZone) bool) {
		for _, name := range slices.Sorted(maps.Keys(e.providers)) {
			for _, z := range e.providers[name].zones {
				if !yield(z) {
					return
				}
			}
		}
	}
}
