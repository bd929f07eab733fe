package order

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/dns01"
	"github.com/signpost-dev/signpost/internal/cert/http01"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
)

// ReasonCleanupFailed means that a challenge could not be removed yet. It does not hold up the certificate.
const ReasonCleanupFailed = "CleanupFailed"

const (
	providerPatience = time.Minute
	// releaseAfter is how long a deleted ledger, and so its namespace, is kept for its pending clean-up.
	releaseAfter = 5 * time.Minute
)

// Solvers put challenges in place and remove them, for one term of leadership.
type Solvers struct {
	Engine  *engine.Engine
	HTTP    *http01.Router
	Issuers *issuer.Registry
	// Patience bounds the wait for a challenge to be seen.
	Patience time.Duration
	// Unprovable hears of each name that keeps an order from succeeding.
	Unprovable func(requester *Requester, name string, cause error)

	// presented holds the presenter of each standing record, by its dns01.Record,
	// so that it can be removed even after its issuer is.
	presented sync.Map
}

type presenter struct {
	solver *dns01.Solver
	// works says that it wrote the record, and has not been denied since.
	works bool
}

func (s *Solvers) presenterOf(r dns01.Record) (p presenter) {
	stored, _ := s.presented.Load(r)
	p, _ = stored.(presenter)
	return p
}

// TXT is the record of a DNS-01 challenge of a Certificate in namespace.
func (c Challenge) TXT(namespace string) dns01.Record {
	return dns01.Record{Name: c.Record, Value: c.Value, Namespace: namespace, Domain: c.Domain}
}

func (s *Solvers) presentRecord(ctx context.Context, namespace string, c Challenge, solver *dns01.Solver) (engine.Presented, error) {
	s.presented.Store(c.TXT(namespace), presenter{solver: solver})
	challenge, err := solver.Challenge(ctx, c.TXT(namespace))
	if err != nil {
		return engine.Presented{}, err
	}
	presented, err := s.Engine.Present(ctx, challenge)
	s.presented.Store(c.TXT(namespace), presenter{solver, err == nil})
	return presented, err
}

// Sweep removes the challenges that a ledger lists for clean-up, and takes what is gone off the list. The caller saves.
func (s *Solvers) Sweep(ctx context.Context, l *Ledger, reader work.Reader) error {
	ctx, cancel := context.WithTimeout(ctx, providerPatience)
	defer cancel()
	errs := make([]error, len(l.PendingCleanup))
	_ = each(ctx, l.PendingCleanup, func(ctx context.Context, i int, c Challenge) error {
		if err := s.remove(ctx, l.secret.Namespace, c, reader); err != nil {
			errs[i] = fmt.Errorf("cannot remove %s: %w", (&proof{Challenge: c}).where(), err)
		}
		return nil
	})
	var left []Challenge
	for i, c := range l.PendingCleanup {
		if errs[i] != nil {
			left = append(left, c)
		}
	}
	err := cmp.Or(errs...)
	if l.PendingCleanup = left; err != nil && l.Deleted() != nil && l.cluster.Env.ServerNow().Sub(l.Deleted().Time) > releaseAfter {
		l.cluster.Log.Error("giving up on challenges of a deleted Certificate; remove them by hand", "challenges", left, "error", err)
		l.PendingCleanup, err = nil, nil
	}
	return err
}

func (s *Solvers) remove(ctx context.Context, namespace string, c Challenge, reader work.Reader) error {
	if !c.IsDNS() {
		return s.HTTP.CleanUp(ctx, namespace, c.Route)
	}
	solver, err := s.solverOf(ctx, namespace, c, reader)
	if err != nil {
		return err
	}
	known := s.presenterOf(c.TXT(namespace))
	challenge, err := solver.Challenge(ctx, c.TXT(namespace))
	if err == nil && known.solver == nil {
		err = s.couldPresent(ctx, solver, c, challenge)
	}
	if err == nil {
		err = s.Engine.CleanUp(ctx, challenge)
	}
	if err == nil {
		s.presented.Delete(c.TXT(namespace))
	} else if known.works && fault.Of(err, "").Kind == fault.Person {
		s.presented.Store(c.TXT(namespace), presenter{solver: known.solver})
	}
	return err
}

// couldPresent guards a record that only the ledger tells of, which a tenant can write.
func (s *Solvers) couldPresent(ctx context.Context, solver *dns01.Solver, c Challenge, challenge engine.Challenge) error {
	if !solver.Proves(ctx, c.Record, c.Domain) {
		return fmt.Errorf("no CNAME leads there from %s", dns01.NameFor(c.Domain))
	}
	if err := s.Engine.CanPresent(ctx, challenge); fault.Of(err, "").Reason != string(claim.ReasonNoZone) {
		return err
	}
	return nil
}

// solverOf prefers the solver as the issuer has it now, whose credentials may have been mended.
// If its spec has changed, the one that wrote the record comes first for as long as it works.
func (s *Solvers) solverOf(ctx context.Context, namespace string, c Challenge, reader work.Reader) (*dns01.Solver, error) {
	from, err := s.Issuers.Await(ctx, reader, issuer.KeyOf(c.Issuer, namespace))
	if err == nil {
		if i := slices.IndexFunc(from.Solvers, func(s issuer.Solver) bool { return s.DNS != nil && Digest(s.DNS01) == c.Solver }); i >= 0 {
			return from.Solvers[i].DNS, nil
		}
	}
	known := s.presenterOf(c.TXT(namespace))
	if err == nil && from.ACME != nil && !known.works {
		if i := issuer.Choose(issuer.SolversOf(from.Spec.ACME), c.Domain, nil, issuer.Offer{DNS: true}); i >= 0 {
			return from.Solvers[i].DNS, nil
		}
	}
	if known.solver != nil {
		return known.solver, nil
	}
	return nil, fault.NeedsPerson(ReasonCleanupFailed, "%v", cmp.Or(err, errors.New("the issuer no longer has a solver for it")))
}
