package order

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mholt/acmez/v3/acme"
	"golang.org/x/sync/errgroup"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/cert/acmeca"
	"github.com/signpost-dev/signpost/internal/cert/dns01"
	"github.com/signpost-dev/signpost/internal/cert/http01"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	// ReasonNoSolver means that none of the issuer's solvers can prove one of the names.
	ReasonNoSolver = "NoSolver"
	// ReasonCheckSkipped means that signpost could not see a challenge itself, and let the CA try anyway.
	ReasonCheckSkipped = "ChallengeUnconfirmed"
	// ReasonHidesWildcard means that a challenge's TXT record stops someone else's wildcard from answering for the name.
	ReasonHidesWildcard = "ChallengeHidesWildcard"
)

// atOnce is how many of one order's challenges are worked on together.
const atOnce = 100

// proof is a challenge on its way to the CA.
type proof struct {
	Challenge
	atCA   acme.Challenge
	solver issuer.Solver
	// zone holds the TXT record, by the provider's word.
	zone record.Name
}

func each[T any](ctx context.Context, items []T, do func(context.Context, int, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, item := range items {
		group.Go(func() error { return do(ctx, i, item) })
	}
	return group.Wait()
}

// Check finds, without asking the CA, what would keep an order from succeeding.
// An open order is checked too: a tenant can write the ledger, and the CA may ask for no proof.
func (j *Job) Check(ctx context.Context) error {
	if next := j.Ledger.NextOrder(); !j.resumes() && time.Now().Before(next) {
		cause := fmt.Sprintf("%d orders in a row gave no certificate", j.Ledger.Orders)
		if f := j.Ledger.Failure; f != nil {
			cause += ", the last because " + f.Message
		}
		return fault.WaitUntil(next, ReasonTooOften, "%s", cause)
	}
	if err := j.checkNames(ctx); err != nil {
		return fault.NeedsPerson(fault.Of(err, ReasonNoSolver).Reason, "%v", err)
	}
	return nil
}

func (j *Job) checkNames(ctx context.Context) error {
	// A CA that binds accounts may know the names already, and ask for no proof.
	// The allow rules still hold for a ClusterIssuer, whose account all namespaces share.
	bound := j.Issuer.Spec.ACME.ExternalAccountBinding != nil && len(j.Issuer.Spec.ACME.Solvers) == 0
	if bound && j.IssuerRef.Kind != certmanager.KindClusterIssuer {
		return nil
	}
	ids := acmeca.Identifiers(j.Spec)
	errs := make([]error, len(ids))
	_ = each(ctx, ids, func(ctx context.Context, i int, id acme.Identifier) error {
		err := j.checkName(ctx, id)
		if reason := fault.Of(err, "").Reason; !bound || reason != ReasonNoSolver && reason != string(claim.ReasonNoZone) {
			errs[i] = err
		}
		if fault.Of(errs[i], "").Kind == fault.Person {
			j.Unprovable(j.Requester, id.Value, errs[i])
		}
		return nil
	})
	// The first in order, so that the message is the same each time.
	return cmp.Or(errs...)
}

func (j *Job) checkName(ctx context.Context, id acme.Identifier) error {
	solver, err := j.choose(id.Value, issuer.Offer{DNS: id.Type == "dns", HTTP: !strings.HasPrefix(id.Value, "*.")})
	if err != nil {
		return err
	}
	if solver.DNS == nil {
		_, err = j.HTTP.Address(ctx)
		return err
	}
	if !dns01.UsesProviders(solver.DNS01) {
		return nil
	}
	name, err := solver.DNS.Locate(ctx, id.Value)
	if err != nil {
		return fault.NeedsPerson(ReasonNoSolver, "%w", err)
	}
	challenge, err := solver.DNS.Challenge(ctx, dns01.Record{Name: name, Namespace: j.Requester.Namespace, Domain: id.Value})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, providerPatience)
	defer cancel()
	return j.Engine.CanPresent(ctx, challenge)
}

func (j *Job) choose(domain string, offer issuer.Offer) (issuer.Solver, error) {
	i := issuer.Choose(issuer.SolversOf(j.Issuer.Spec.ACME), domain, j.Requester.Labels, offer)
	if i >= 0 {
		return j.Issuer.Solvers[i], nil
	}
	hint := "check the selectors"
	if !offer.HTTP {
		hint = "it needs a dns01 solver"
	} else if !offer.DNS {
		hint = "it needs an http01 solver"
	}
	return issuer.Solver{}, fault.NeedsPerson(ReasonNoSolver, "no solver of the issuer is for %s; %s", domain, hint)
}

// authorize records the challenges, puts them in place, looks at them and hands them to the CA.
func (j *Job) authorize(ctx context.Context, order acme.Order) error {
	proofs := make([]*proof, len(order.Authorizations))
	err := each(ctx, order.Authorizations, func(ctx context.Context, i int, address string) (err error) {
		proofs[i], err = j.prepare(ctx, address)
		return err
	})
	if err != nil {
		return err
	}
	proofs = slices.DeleteFunc(proofs, func(p *proof) bool { return p == nil })
	var live []Challenge
	for _, p := range proofs {
		live = append(live, p.Challenge)
	}
	j.Ledger.setChallenges(live)
	if err := j.Ledger.Save(ctx); err != nil || len(proofs) == 0 {
		return err
	}

	j.Step("putting the challenge for " + proofs[0].Domain + more(proofs) + " in place")
	if err := each(ctx, proofs, j.present); err != nil {
		return err
	}
	proofs = slices.DeleteFunc(proofs, func(p *proof) bool { return p.atCA.Status != acme.StatusPending })
	if len(proofs) > 0 {
		j.Step("waiting until " + proofs[0].where() + more(proofs) + " can be seen")
	}
	doubts := make([]error, len(proofs))
	_ = each(ctx, proofs, func(ctx context.Context, i int, p *proof) error {
		doubts[i] = j.look(ctx, p)
		return nil
	})
	if j.doubt = cmp.Or(doubts...); j.doubt != nil && ctx.Err() == nil {
		j.Warn(ReasonCheckSkipped, j.doubt.Error()+"; asking the CA to validate anyway")
	}
	return each(ctx, proofs, func(ctx context.Context, _ int, p *proof) error {
		err := j.Issuer.ACME.Accept(ctx, p.atCA)
		if problem, refused := acmeca.Refused(err); refused && problem.Type == acme.ProblemTypeMalformed {
			// It is no longer pending, as when another order shares it; the order will tell how it ended.
			return nil
		}
		return err
	})
}

func more(proofs []*proof) string {
	if len(proofs) == 1 {
		return ""
	}
	return fmt.Sprintf(" (and %d more)", len(proofs)-1)
}

func (p *proof) where() string {
	if p.IsDNS() {
		return "the TXT record at " + string(p.Record)
	}
	return "the HTTP-01 answer for " + p.Domain
}

// prepare returns nil for an authorization that needs no proof.
func (j *Job) prepare(ctx context.Context, address string) (*proof, error) {
	authorization, err := j.Issuer.ACME.Authorization(ctx, address)
	if err != nil || authorization.Status != acme.StatusPending {
		return nil, err
	}
	p := &proof{Challenge: Challenge{Domain: strings.ToLower(authorization.IdentifierValue())}}
	if !slices.Contains(j.Spec.Hosts(), p.Domain) {
		return nil, finalError{error: fmt.Errorf("the CA asks for proof of %.253q, which was not ordered", p.Domain)}
	}
	offered := map[string]acme.Challenge{}
	for _, challenge := range authorization.Challenges {
		offered[challenge.Type] = challenge
	}
	byDNS, byHTTP := offered[acme.ChallengeTypeDNS01], offered[acme.ChallengeTypeHTTP01]
	if p.solver, err = j.choose(p.Domain, issuer.Offer{DNS: byDNS.URL != "", HTTP: byHTTP.URL != ""}); err != nil {
		return nil, err
	}
	if p.solver.DNS == nil {
		p.atCA, p.Value = byHTTP, byHTTP.KeyAuthorization
		p.Route = j.httpChallenge(p).Route()
	} else {
		p.atCA, p.Value, p.Issuer, p.Solver = byDNS, byDNS.DNS01KeyAuthorization(), j.IssuerRef, Digest(p.solver.DNS01)
		p.Record, err = p.solver.DNS.Locate(ctx, p.Domain)
	}
	if err == nil && !p.plausible() {
		err = finalError{error: fmt.Errorf("the challenge for %s has a token or a name that is not valid", p.Domain)}
	}
	return p, err
}

func (j *Job) httpChallenge(p *proof) http01.Challenge {
	return http01.Challenge{Owner: j.Requester, Solver: p.solver.HTTP01, Host: p.Domain, Token: p.Token(), Answer: p.Value}
}

func (j *Job) present(ctx context.Context, _ int, p *proof) error {
	ctx, cancel := context.WithTimeout(ctx, providerPatience)
	defer cancel()
	if !p.IsDNS() {
		for _, message := range j.httpChallenge(p).UnusedSettings() {
			j.Warn(http01.ReasonUnusedSetting, message)
		}
		return j.HTTP.Present(ctx, j.httpChallenge(p))
	}
	presented, err := j.presentRecord(ctx, j.Requester.Namespace, p.Challenge, p.solver.DNS)
	if err != nil {
		return fmt.Errorf("writing %s: %w", p.where(), err)
	}
	if p.zone = presented.Zone; presented.HidesWildcard {
		j.Warn(ReasonHidesWildcard, fmt.Sprintf("%s resolves only through a wildcard that signpost does not own, and may not resolve while %s stands; give it a record of its own",
			p.Record.Parent(), p.where()))
	}
	return nil
}

// look waits until the CA should see a challenge, and says why if it gave up.
func (j *Job) look(ctx context.Context, p *proof) error {
	const longestWait = 30 * time.Minute
	switch {
	case p.solver.WaitInsteadOfSelfCheck != "":
		wait.Sleep(ctx, min(p.solver.Wait, longestWait))
		return nil
	case p.IsDNS():
		return p.solver.DNS.Resolver.Await(ctx, p.zone, p.Record, p.Value, j.Patience)
	}
	if name, err := record.ParseName(p.Domain); err == nil {
		// Asking for the name before it is published would leave "no such name" in caches.
		waiting, cancel := context.WithTimeout(ctx, j.Patience)
		_, _ = j.Engine.AwaitName(waiting, name) // The check below tells if it has no address.
		cancel()
	}
	return j.HTTP.Await(ctx, j.httpChallenge(p), j.Patience)
}
