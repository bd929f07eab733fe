package dns01

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// ReasonNoSolver means that none of the issuer's solvers can prove one of the names.
const ReasonNoSolver = "NoSolver"

// servicePause is for a service that does not say how far its name servers lag.
const servicePause = 10 * time.Second

// service writes challenges by its own protocol, and not through the engine.
type service interface {
	// check says, with no I/O, why it cannot serve a domain.
	check(domain string) error
	present(ctx context.Context, r Record, zone record.Name) error
	cleanUp(ctx context.Context, r Record, zone record.Name) error
}

// NameFor is where a domain's TXT record stands unless a CNAME leads elsewhere.
func NameFor(domain string) record.Name {
	return record.Name(strings.TrimPrefix(domain, "*.")).Child("_acme-challenge")
}

// Locate is the name at which the CA will look for a domain's TXT record.
func (s *Solver) Locate(ctx context.Context, e *engine.Engine, namespace, domain string) (record.Name, error) {
	name := NameFor(domain)
	if len(name) > record.MaxName {
		return "", fmt.Errorf("%s is too long for DNS-01", domain)
	}
	target, err := s.follow(ctx, name)
	if err != nil || target == name || s.cnames != "Follow" {
		return target, err
	}
	// A CNAME that a wildcard gives may lead anywhere, as to a tunnel. A record at the name itself overrides it.
	if delegated, _ := s.Resolver.Follow(ctx, name, false); delegated == name && !s.canWrite(ctx, e, Record{Name: target, Namespace: namespace, Domain: domain}) {
		return name, nil
	}
	return target, nil
}

func (s *Solver) follow(ctx context.Context, name record.Name) (record.Name, error) {
	if s.cnames == "None" {
		return name, nil
	}
	return s.Resolver.Follow(ctx, name, s.cnames == "Follow")
}

// canWrite is true after a transient error too, so that such an error does not move the record.
func (s *Solver) canWrite(ctx context.Context, e *engine.Engine, r Record) bool {
	if s.service != nil {
		// A webhook does not list its zones, but that of the domain itself is sure to be among them.
		return s.Resolver.ZoneOf(ctx, r.Name) == s.Resolver.ZoneOf(ctx, NameFor(r.Domain))
	}
	return fault.Of(s.canPresent(ctx, e, r), "").Kind != fault.Person
}

// Proves reports whether name is a place for a domain's TXT record.
func (s *Solver) Proves(ctx context.Context, name record.Name, domain string) bool {
	if name == NameFor(domain) {
		return true
	}
	target, _ := s.follow(ctx, NameFor(domain))
	return name == target
}

func (s *Solver) canPresent(ctx context.Context, e *engine.Engine, r Record) error {
	challenge, err := s.Challenge(ctx, r)
	if err != nil {
		return err
	}
	return e.CanPresent(ctx, challenge)
}

// Check finds what would keep a domain's challenge from being written, without using the solver's own credentials.
func (s *Solver) Check(ctx context.Context, e *engine.Engine, namespace, domain string) error {
	switch {
	case s.service != nil:
		return s.service.check(domain)
	case s.account != nil:
		return nil
	}
	name, err := s.Locate(ctx, e, namespace, domain)
	if err != nil {
		return fault.NeedsPerson(ReasonNoSolver, "%w", err)
	}
	return s.canPresent(ctx, e, Record{Name: name, Namespace: namespace, Domain: domain})
}

// Allowed says why a record's namespace could not have written it.
func (s *Solver) Allowed(ctx context.Context, e *engine.Engine, r Record) error {
	if s.service != nil {
		return nil
	}
	if err := s.canPresent(ctx, e, r); fault.Of(err, "").Reason != string(claim.ReasonNoZone) {
		return err
	}
	return nil
}

// Presented tells where a record went.
type Presented struct {
	engine.Presented
	// pause is how long a provider's servers may lag behind each other. propagators are the providers that can be asked instead.
	pause       time.Duration
	propagators []provider.Propagator
}

// Present writes a record. It may be repeated.
func (s *Solver) Present(ctx context.Context, e *engine.Engine, r Record) (p Presented, err error) {
	if s.service != nil {
		p.Zone, p.pause = s.Resolver.ZoneOf(ctx, r.Name), servicePause
		return p, s.service.present(ctx, r, p.Zone)
	}
	challenge, err := s.Challenge(ctx, r)
	if err == nil {
		p.Presented, err = e.Present(ctx, challenge)
	}
	if err != nil {
		return p, err
	}
	for _, zone := range p.Written {
		if propagator, ok := zone.(provider.Propagator); ok {
			p.propagators = append(p.propagators, propagator)
		} else {
			p.pause = max(p.pause, zone.Info().Propagation)
		}
	}
	return p, nil
}

// AwaitPropagation waits until the providers' other name servers should have the record too,
// since a CA asks from several places. override, if not nil, is waited instead.
func (p Presented) AwaitPropagation(ctx context.Context, override *time.Duration) {
	if override != nil {
		wait.Sleep(ctx, *override)
		return
	}
	wait.Sleep(ctx, p.pause)
	for _, propagator := range p.propagators {
		_ = propagator.AwaitPropagation(ctx) // It fails only when ctx ends.
	}
}

// CleanUp removes exactly the record's value.
func (s *Solver) CleanUp(ctx context.Context, e *engine.Engine, r Record) error {
	if s.service != nil {
		return s.service.cleanUp(ctx, r, s.Resolver.ZoneOf(ctx, r.Name))
	}
	challenge, err := s.Challenge(ctx, r)
	if err != nil {
		return err
	}
	return e.CleanUp(ctx, challenge)
}
