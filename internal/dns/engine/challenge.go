package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/dns/zone"
)

// Challenge is one ACME DNS-01 value. It gets no mark: the caller remembers it until CleanUp succeeds.
type Challenge struct {
	// Name is where the TXT value goes, after following CNAMEs.
	Name  record.Name
	Value record.Value
	// Namespace is the Certificate's, and Domain the name to certify, which may be a wildcard.
	Namespace string
	Domain    record.Name
	// NeedsRule says that a tenant chose the CA, so an allow rule must name both Domain and Name.
	NeedsRule bool
	// Renews says that the namespace has a valid certificate for Domain, which the rules do not take away. It does not outweigh NeedsRule.
	Renews bool
	// Solver, if set, is used in place of the configured providers and their rules.
	Solver *Solver
}

// Presented tells where a challenge went.
type Presented struct {
	Zone record.Name
	// HidesWildcard says that the challenge keeps a name from resolving through
	// a wildcard for now, as far as the zones that signpost reads can tell.
	HidesWildcard bool
	// Written has the zones that took it, only to ask how long their name servers lag.
	Written []provider.Zone
}

// challengeTarget is a writer that takes a challenge, or why it cannot.
type challengeTarget struct {
	provider string
	zone     record.Name
	writer   *zone.Writer
	err      error
}

// CanPresent reports why Present would refuse c. It writes nothing.
func (e *Engine) CanPresent(ctx context.Context, c Challenge) error {
	targets, err := e.challengeTargets(ctx, c, true)
	if err != nil || len(targets) == 0 || slices.ContainsFunc(targets, func(o challengeTarget) bool { return o.writer != nil }) {
		return err
	}
	return targets[0].err
}

// Reaches reports whether this process writes to a zone that holds a challenge's name, whatever the rules say.
func (e *Engine) Reaches(ctx context.Context, c Challenge) bool {
	targets, _ := e.challengeTargets(ctx, c, false)
	return len(targets) > 0
}

// Present adds a challenge's value, in one attempt; it may be repeated. On a
// standby it reaches only the zones that this process serves.
func (e *Engine) Present(ctx context.Context, c Challenge) (p Presented, err error) {
	targets, err := e.challengeTargets(ctx, c, true)
	if err != nil || len(targets) == 0 {
		return p, err
	}
	p.Zone = targets[0].zone
	if p.HidesWildcard, err = e.coverWildcard(ctx, c); err != nil {
		return p, err
	}
	errs := editAll(ctx, targets, c, false)
	for i, o := range targets {
		if errs[i] == nil && o.writer != nil {
			p.Written = append(p.Written, o.writer.Zone())
		}
	}
	if slices.Contains(errs, nil) {
		// A provider that is known to be broken stops no other.
		for i, o := range targets {
			if o.err != nil {
				errs[i] = nil
			}
		}
	}
	return p, errors.Join(errs...)
}

// CleanUp removes exactly the challenge's value. It needs no earlier Present, and no allow rule.
func (e *Engine) CleanUp(ctx context.Context, c Challenge) error {
	targets, err := e.challengeTargets(ctx, c, false)
	if fault.Of(err, "").Reason == string(claim.ReasonNoZone) {
		err = nil
	}
	if err == nil {
		err = errors.Join(editAll(ctx, targets, c, true)...)
	}
	if err == nil {
		e.uncoverWildcard(c)
	}
	return err
}

func editAll(ctx context.Context, targets []challengeTarget, c Challenge, remove bool) []error {
	errs := make([]error, len(targets))
	var all sync.WaitGroup
	for i, o := range targets {
		all.Go(func() {
			if errs[i] = o.err; o.writer != nil {
				errs[i] = o.writer.Edit(ctx, c.Name, c.Value, remove)
			}
			if errs[i] != nil && c.Solver == nil {
				errs[i] = fmt.Errorf("provider %s: %w", o.provider, errs[i])
			}
		})
	}
	all.Wait()
	return errs
}

func (e *Engine) challengeTargets(ctx context.Context, c Challenge, enforce bool) (targets []challengeTarget, err error) {
	if mark.Reserved(c.Name) {
		return nil, fault.NeedsPerson(string(claim.ReasonNotAllowed), "%s is kept for ownership marks; point the challenge's CNAME elsewhere", c.Name)
	}
	if c.Solver != nil {
		return e.solverTargets(ctx, c)
	}
	var denied error
	err = e.await(ctx, func() bool {
		zones := e.publicZones(c.Name)
		unlisted := slices.ContainsFunc(zones, func(s *providerZone) bool { return s.client == nil && s.whyNoZone() == nil })
		if e.process == nil || e.deferred > 0 || unlisted || e.awaitsListing() || len(zones) == 0 && !e.allListed() {
			return false
		}
		if enforce && slices.ContainsFunc(zones, e.awaitsHolders) {
			return false
		}
		targets, denied = e.permitted(zones, c, enforce)
		return true
	})
	return targets, errors.Join(err, denied)
}

// publicZones are those of the longest public zone that holds name.
func (e *Engine) publicZones(name record.Name) (zones []*providerZone) {
	var longest record.Name
	for scope, s := range e.zonesHolding(name) {
		if !s.private() && !s.info.Listed && s.info.Inactive == "" && (len(zones) == 0 || scope == longest) {
			longest, zones = scope, append(zones, s)
		}
	}
	return zones
}

func (e *Engine) permitted(zones []*providerZone, c Challenge, enforce bool) (targets []challengeTarget, err error) {
	if len(zones) == 0 {
		if v := e.unrouted(); v.Reason != claim.ReasonNoZone {
			return nil, fault.TryAgain(string(v.Reason), "%s", v.Message)
		}
		return nil, fault.NeedsPerson(string(claim.ReasonNoZone), "no public DNS provider holds a zone for %s; give signpost the zone, or the issuer a solver", c.Name)
	}
	for _, s := range zones {
		o := challengeTarget{provider: s.provider.Name, zone: s.info.Name, writer: s.writer}
		switch denied := e.judgeChallenge(s, c); {
		case enforce && denied != nil:
			err = denied
			continue
		case s.client == nil:
			o.err = s.whyNoZone()
		case s.writer == nil || s.followsAddress: // a standby
			continue
		default:
			o.err = s.writer.Status().Err
		}
		targets = append(targets, o)
	}
	if len(targets) > 0 {
		return targets, nil
	}
	return nil, err
}

// withoutWildcard is a name without its wildcard label.
func withoutWildcard(name record.Name) record.Name {
	if name.IsWildcard() {
		return name.Parent()
	}
	return name
}

// AwaitName waits until the claims for name have their verdicts, and reports
// whether one is published in a public zone. Without a claim it does not wait.
func (e *Engine) AwaitName(ctx context.Context, name record.Name) (published bool, err error) {
	err = e.await(ctx, func() bool {
		waits := !e.started()
		for _, en := range e.names[name] {
			for _, s := range e.claimStatuses(en) {
				if p := e.providers[s.Provider]; p == nil || !p.Private {
					published, waits = published || s.State == claim.Published, waits || s.State == claim.Pending || s.State == claim.Waiting
				}
			}
		}
		return published || !waits
	})
	return published, err
}
