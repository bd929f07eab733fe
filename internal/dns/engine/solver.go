package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/dns/zone"
)

const (
	// solverIdle is how long a solver's writers outlive their last use. It is longer than any edit takes.
	solverIdle = 10 * time.Minute
	// solverListing is how long a solver's list of zones, or its failure, is believed.
	solverListing = 5 * time.Second
	solverLabel   = "solver"
)

// Solver is an issuer's own access to DNS, used for challenges alone.
type Solver struct {
	// Key is the same for equal settings and credentials, whose challenges then share requests.
	Key string
	// Provider is used if none is at work for Key yet. It is never closed.
	Provider provider.Provider
}

type solver struct {
	provider  provider.Provider
	rateLimit zone.RateLimit
	ctx       context.Context
	// done is closed when all writers have stopped.
	done chan struct{}
	// used is guarded by the engine's lock.
	used time.Time

	// turn guards the rest, and is held across a listing.
	turn     chan struct{}
	zones    []provider.Zone
	err      error
	listedAt time.Time
	writers  map[[2]string]*zone.Writer
	running  sync.WaitGroup
}

// solverTargets finds the writer for a challenge that brings its own provider.
func (e *Engine) solverTargets(ctx context.Context, c Challenge) ([]challengeTarget, error) {
	var s *solver
	if err := e.await(ctx, func() bool { return e.term != nil }); err != nil {
		return nil, err
	}
	e.update(func() { s = e.solverFor(c.Solver) })
	if s == nil {
		return nil, zone.ErrStopped
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-s.ctx.Done():
		return nil, zone.ErrStopped
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	z, err := s.zoneFor(ctx, c.Name)
	if err != nil {
		return nil, err
	}
	info := z.Info()
	key := [2]string{string(info.Name), info.ID}
	if s.writers[key] == nil {
		s.rateLimit.SetPace(info.Caps)
		w := zone.New(e.writerConfig(solverLabel, z, &s.rateLimit))
		s.writers[key] = w
		s.running.Go(func() { w.Run(s.ctx) })
	}
	return []challengeTarget{{provider: solverLabel, zone: info.Name, writer: s.writers[key]}}, nil
}

func (e *Engine) solverFor(spec *Solver) *solver {
	if e.term == nil {
		return nil
	}
	s := e.solvers[spec.Key]
	if s == nil {
		ctx, stop := context.WithCancel(e.term)
		s = &solver{provider: spec.Provider, ctx: ctx, done: make(chan struct{}), turn: make(chan struct{}, 1), writers: map[[2]string]*zone.Writer{}}
		e.solvers[spec.Key] = s
		go e.stopWhenIdle(spec.Key, s, stop)
	}
	s.used = time.Now()
	return s
}

// stopWhenIdle ends a solver that is idle, or whose term is over.
func (e *Engine) stopWhenIdle(key string, s *solver, stop context.CancelFunc) {
	for s.ctx.Err() == nil {
		select {
		case <-s.ctx.Done():
		case <-time.After(solverIdle):
			e.update(func() {
				if time.Since(s.used) >= solverIdle && e.solvers[key] == s {
					delete(e.solvers, key)
					stop()
				}
			})
		}
	}
	s.turn <- struct{}{} // never given back, so that no more writers start
	s.running.Wait()
	close(s.done)
}

func (s *solver) zoneFor(ctx context.Context, name record.Name) (provider.Zone, error) {
	z := longestPublic(s.zones, name)
	if z == nil && time.Since(s.listedAt) > solverListing {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		zones, err := s.provider.Zones(ctx)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		s.zones, s.err, s.listedAt = zones, err, time.Now()
		z = longestPublic(s.zones, name)
	}
	switch {
	case z != nil:
		return z, nil
	case s.err != nil:
		return nil, fmt.Errorf("cannot list the solver's zones: %w", s.err)
	}
	return nil, fault.NeedsPerson(string(claim.ReasonNoZone), "the solver's credentials show no public zone for %s; give them access to it", name)
}

// longestPublic takes a private zone only if the solver has no other, as when it names one by its id.
func longestPublic(zones []provider.Zone, name record.Name) provider.Zone {
	zones = slices.DeleteFunc(slices.Clone(zones), func(z provider.Zone) bool {
		return !name.In(z.Info().Name) || z.Info().Inactive != "" || z.Info().Private && len(zones) > 1
	})
	if len(zones) == 0 {
		return nil
	}
	return slices.MaxFunc(zones, func(a, b provider.Zone) int { return len(a.Info().Name) - len(b.Info().Name) })
}
