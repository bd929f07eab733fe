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
	// DefaultPublicIP gives the public address to claims that name no target.
	DefaultPublicIP bool
	// Private providers get no ACME challenge, and their zones hide no other provider's.
	Private bool
	// Allow, if not empty, refuses every claim that no rule matches.
	Allow []AllowRule
}

// account is a provider at work.
type account struct {
	ProviderSpec
	gate  zone.Gate
	sites []*site
	// listed says that Zones has succeeded; err is its last failure since.
	listed   bool
	err      error
	failures int
	// overdue says that listingGrace has passed.
	overdue bool

	// previous is the account of the same name that this one replaces.
	previous *account
	stop     context.CancelFunc
	// quiet is closed when the account makes no more calls.
	quiet chan struct{}
	// successor is the account that has replaced this one.
	successor *account
}

// SetProvider adds a provider, or replaces the one of that name.
func (e *Engine) SetProvider(spec ProviderSpec) {
	e.update(func() {
		a := &account{ProviderSpec: spec, err: spec.Err, previous: e.accounts[spec.Name], quiet: make(chan struct{})}
		if spec.Err != nil {
			a.failures = 2
		}
		if a.sites = arrange(a, nil); len(a.sites) == 0 && a.previous != nil {
			// Until it has listed its own, they keep their names from falling to a shorter zone.
			for _, s := range a.previous.sites {
				a.sites = append(a.sites, &site{account: a, info: s.info, scopes: s.scopes})
			}
		}
		e.retire(spec.Name, a)
		e.accounts[spec.Name] = a
		e.launch(a)
		e.reroute()
	})
}

// RemoveProvider stops using a provider. Its records stay.
func (e *Engine) RemoveProvider(name string) {
	e.update(func() {
		e.retire(name, nil)
		e.reroute()
	})
}

func (e *Engine) retire(name string, successor *account) {
	a := e.accounts[name]
	if a == nil {
		return
	}
	delete(e.accounts, name)
	if a.successor = successor; a.stop == nil {
		close(a.quiet)
		return
	}
	a.stop()
	for _, s := range a.sites {
		s.dismiss()
	}
}

func (e *Engine) launch(a *account) {
	if e.life == nil {
		return
	}
	life, previous := e.life, a.previous
	ctx, stop := context.WithCancel(life)
	a.stop, a.previous = stop, nil
	grace := time.AfterFunc(listingGrace, func() {
		e.update(func() {
			if a.overdue = true; !a.listed && ctx.Err() == nil {
				e.reroute()
			}
		})
	})
	e.running.Go(func() {
		defer grace.Stop()
		if previous != nil {
			<-previous.quiet // one writer at a time for each zone
		}
		e.list(ctx, a)
		<-ctx.Done()
		e.wind(life, a)
	})
}

// list keeps an account's zones current.
func (e *Engine) list(ctx context.Context, a *account) {
	for a.Provider != nil && a.Err == nil {
		began := time.Now()
		zones, err := e.zonesOf(ctx, a)
		if ctx.Err() != nil {
			return
		}
		var next time.Time
		e.update(func() {
			if ctx.Err() == nil {
				next = e.listed(a, zones, err, began)
			}
		})
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(next)):
		}
	}
}

func (e *Engine) zonesOf(ctx context.Context, a *account) ([]provider.Zone, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	if err := e.identity.resolve(ctx); err != nil {
		return nil, err
	}
	if _, cause := a.gate.Closed(); cause != nil {
		return nil, cause
	}
	began := time.Now()
	zones, err := a.Provider.Zones(ctx)
	a.gate.Note(err)
	e.metrics.called(a.Name, "zones", time.Since(began), err)
	if err != nil {
		return nil, fmt.Errorf("cannot list zones: %w", err)
	}
	return zones, nil
}

// listed takes in the outcome of a listing, and returns when to list again.
func (e *Engine) listed(a *account, zones []provider.Zone, err error, began time.Time) (again time.Time) {
	if err != nil {
		news := a.err == nil || a.err.Error() != err.Error()
		if news {
			e.config.Log.Warn("the provider failed; records stay as they are", "provider", a.Name, "error", err)
		}
		a.err, a.failures = err, a.failures+1
		if !a.listed && (news || a.failures == 2) {
			e.reroute()
			e.reportAll()
		}
		return zone.RetryAt(err, a.failures, began)
	}
	first, sites := !a.listed, arrange(a, zones)
	a.listed, a.err, a.failures = true, nil, 0
	for _, s := range a.sites {
		if !slices.Contains(sites, s) {
			s.dismiss()
		}
	}
	if changed := !slices.Equal(sites, a.sites); changed || first {
		a.sites = sites
		e.reroute()
	}
	if len(sites) == 0 || slices.ContainsFunc(sites, func(s *site) bool { return s.zone == nil }) {
		return began.Add(30 * time.Second) // someone may be creating the zone
	}
	return began.Add(relistEvery)
}

// wind waits for an account's writers, and closes its provider once a successor can answer in its place.
func (e *Engine) wind(life context.Context, a *account) {
	var stopped []<-chan struct{}
	var successor *account
	serves := false
	e.update(func() {
		successor = a.successor
		for _, s := range a.sites {
			if s.dismiss(); s.done != nil {
				stopped, serves = append(stopped, s.done), serves || s.info.Local
			}
		}
	})
	for _, done := range stopped {
		<-done
	}
	close(a.quiet)
	closer, ok := a.Provider.(io.Closer)
	if !ok || successor != nil && successor.Provider == a.Provider {
		return
	}
	if serves && successor != nil {
		ctx, cancel := context.WithTimeout(life, handOverWithin)
		defer cancel()
		_ = e.await(ctx, func() bool { // after the time-out the port is needed more than the answers
			return successor.err != nil || successor.listed && !slices.ContainsFunc(successor.sites, (*site).filling)
		})
	}
	if err := closer.Close(); err != nil {
		e.config.Log.Warn("a provider did not close", "provider", a.Name, "error", err)
	}
}

// arrange makes the sites for a listing, and keeps those that the account has
// already. A configured zone that is not listed gets a site without a zone.
func arrange(a *account, zones []provider.Zone) (sites []*site) {
	var all []*site
	for _, z := range zones {
		s := &site{account: a, zone: z, info: z.Info()}
		if len(a.Zones) == 0 {
			s.scopes = []record.Name{s.info.Name}
		}
		all = append(all, s)
	}
	for _, wanted := range slices.Compact(slices.Sorted(slices.Values(a.Zones))) {
		if !assign(wanted, all) {
			all = append(all, &site{account: a, info: provider.Info{Name: wanted}, scopes: []record.Name{wanted}})
		}
	}
	for _, s := range all {
		if i := slices.IndexFunc(a.sites, s.same); i >= 0 {
			s = a.sites[i]
		}
		if len(s.scopes) > 0 && !slices.ContainsFunc(sites, s.same) {
			sites = append(sites, s)
		}
	}
	slices.SortFunc(sites, func(x, y *site) int {
		return cmp.Or(cmp.Compare(x.info.Name, y.info.Name), cmp.Compare(x.info.ID, y.info.ID))
	})
	return sites
}

// assign gives a configured name to the longest zones that hold it.
func assign(wanted record.Name, sites []*site) (found bool) {
	longest := -1
	holds := func(s *site) bool { return s.zone != nil && !s.info.Listed && wanted.In(s.info.Name) }
	for _, s := range sites {
		if holds(s) {
			longest = max(longest, len(s.info.Name))
		}
	}
	for _, s := range sites {
		if holds(s) && len(s.info.Name) == longest || s.info.Listed && s.info.Name.In(wanted) {
			s.scopes, found = append(s.scopes, wanted), true
		}
	}
	return found
}

// trouble is why an account has no zones to show, once that has lasted.
func (a *account) trouble() error {
	if zone.Lasting(a.err, a.failures) {
		return a.err
	}
	return nil
}

// missing is why a site has no zone; nil while that is not known yet.
func (s *site) missing() error {
	if s.account.listed {
		return fault.NeedsPerson(string(claim.ReasonNoZone), "the provider does not list zone %s; create it there, or give the credentials access to it", s.info.Name)
	}
	return s.account.trouble()
}

// surveyed reports whether every provider has listed its zones or has failed to.
func (e *Engine) surveyed() bool {
	for _, a := range e.accounts {
		if !a.listed && a.trouble() == nil {
			return false
		}
	}
	return true
}

// awaitsListing reports whether a provider may yet turn out to have a longer zone for some names.
func (e *Engine) awaitsListing() bool {
	for _, a := range e.accounts {
		if !a.listed && len(a.sites) == 0 && !a.Private && !a.overdue && a.trouble() == nil {
			return true
		}
	}
	return false
}

// sites lists all sites, by provider and zone.
func (e *Engine) sites() iter.Seq[*site] {
	return func(yield func(*site) bool) {
		for _, name := range slices.Sorted(maps.Keys(e.accounts)) {
			for _, s := range e.accounts[name].sites {
				if !yield(s) {
					return
				}
			}
		}
	}
}

func (e *Engine) eachWriter(do func(*zone.Writer)) {
	for s := range e.sites() {
		if s.writer != nil {
			do(s.writer)
		}
	}
}
