package order

import (
	"context"
	"fmt"

	"github.com/mholt/acmez/v3/acme"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/dns01"
	"github.com/signpost-dev/signpost/internal/cert/http01"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// solver presents and removes one challenge.
type solver interface {
	// check finds what would keep a domain's challenge from being presented. It changes nothing.
	check(ctx context.Context, domain string) error
	// locate says where the challenge will stand, so that this can be stored first.
	locate(ctx context.Context, domain string, offer acme.Challenge) (Challenge, error)
	// present puts it in place, and may be repeated.
	present(ctx context.Context, c Challenge) error
	// await returns when the CA should see it, or says why it gave up.
	await(ctx context.Context, c Challenge) error
	// cleanUp removes it. It needs no earlier call of present.
	cleanUp(ctx context.Context, c Challenge) error
}

// solverFor makes the solver for one challenge.
func (j *Job) solverFor(chosen issuer.Solver) solver {
	if chosen.DNS01 == nil {
		return &httpSolver{Solvers: j.Solvers, namespace: j.Requester.Namespace, owner: j.Requester, spec: chosen.HTTP01, warn: j.Warn}
	}
	return &dnsSolver{Solvers: j.Solvers, progress: j.Progress, namespace: j.Requester.Namespace, dns: chosen.DNS.Renewing(j.renewableNames()), ref: j.IssuerRef, spec: chosen.DNS01, warn: j.Warn}
}

// httpSolver needs only Solvers and namespace to clean up.
type httpSolver struct {
	*Solvers
	namespace string
	owner     *Requester
	spec      *certmanager.HTTP01
	warn      func(reason, message string)
}

func (s *httpSolver) challenge(c Challenge) http01.Challenge {
	return http01.Challenge{Owner: s.owner, Solver: s.spec, Host: c.Domain, Token: c.Token(), Answer: c.Value}
}

func (s *httpSolver) check(ctx context.Context, _ string) error {
	_, err := s.HTTP.Address(ctx)
	return err
}

func (s *httpSolver) locate(_ context.Context, domain string, offer acme.Challenge) (Challenge, error) {
	c := Challenge{Domain: domain, Value: offer.KeyAuthorization}
	c.Route = s.challenge(c).Route()
	return c, nil
}

func (s *httpSolver) present(ctx context.Context, c Challenge) error {
	for _, message := range s.challenge(c).UnusedSettings() {
		s.warn(http01.ReasonUnusedSetting, message)
	}
	return s.HTTP.Present(ctx, s.challenge(c))
}

func (s *httpSolver) await(ctx context.Context, c Challenge) error {
	if name, err := record.ParseName(c.Domain); err == nil {
		// Asking for the name before it is published would leave "no such name" in caches.
		waiting, cancel := context.WithTimeout(ctx, s.CheckTimeout)
		_, _ = s.Engine.AwaitName(waiting, name) // The check below tells if it has no address.
		cancel()
	}
	return s.HTTP.Await(ctx, s.challenge(c), s.CheckTimeout)
}

func (s *httpSolver) cleanUp(ctx context.Context, c Challenge) error {
	return s.HTTP.CleanUp(ctx, s.namespace, c.Route)
}

// dnsSolver needs only Solvers, progress, namespace and dns to clean up.
type dnsSolver struct {
	*Solvers
	progress  *Progress
	namespace string
	dns       *dns01.Solver
	ref       certmanager.IssuerRef
	spec      *certmanager.DNS01
	warn      func(reason, message string)

	presented dns01.Presented
}

func (s *dnsSolver) check(ctx context.Context, domain string) error {
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	return s.dns.Check(ctx, s.Engine, s.namespace, domain)
}

func (s *dnsSolver) locate(ctx context.Context, domain string, offer acme.Challenge) (c Challenge, err error) {
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	c = Challenge{Domain: domain, Value: offer.DNS01KeyAuthorization(), Issuer: s.ref, Solver: Digest(s.spec), DNSToken: offer.Token}
	c.Record, err = s.dns.Locate(ctx, s.Engine, s.namespace, domain)
	return c, err
}

func (s *dnsSolver) present(ctx context.Context, c Challenge) (err error) {
	s.records.remember(c, s.progress, presenter{solver: s.dns})
	if s.presented, err = s.dns.Present(ctx, s.Engine, c.TXT(s.namespace)); err != nil {
		return fmt.Errorf("writing %s: %w", c.where(), err)
	}
	s.records.remember(c, s.progress, presenter{solver: s.dns, works: true})
	if s.presented.HidesWildcard {
		s.warn(ReasonHidesWildcard, fmt.Sprintf("%s resolves only through a wildcard that signpost does not own, and may not resolve while %s stands; give it a record of its own",
			c.Record.Parent(), c.where()))
	}
	return nil
}

func (s *dnsSolver) await(ctx context.Context, c Challenge) error {
	checkErr := s.dns.Resolver.Await(ctx, s.presented.Zone, c.Record, c.Value, s.CheckTimeout)
	s.presented.AwaitPropagation(ctx, s.Pause)
	return checkErr
}

func (s *dnsSolver) cleanUp(ctx context.Context, c Challenge) error {
	return s.dns.CleanUp(ctx, s.Engine, c.TXT(s.namespace))
}
