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

	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/cert/dns01"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
)

const (
	// ReasonCheckSkipped means that signpost could not see a challenge itself, and let the CA try anyway.
	ReasonCheckSkipped = "ChallengeUnconfirmed"
	// ReasonHidesWildcard means that a challenge's TXT record stops someone else's wildcard from answering for the name.
	ReasonHidesWildcard = "ChallengeHidesWildcard"
	// ReasonChallengeRetried means that the CA could not validate a challenge, and keeps it open for another try.
	ReasonChallengeRetried = "ChallengeRetried"
)

// atOnce is how many of one order's challenges are worked on together.
const atOnce = 100

// proof is a Challenge with what an attempt needs to present it and have it validated.
type proof struct {
	Challenge
	// authorization is a URL. atCA is the challenge as the CA last gave it.
	authorization string
	atCA          acme.Challenge
	spec          issuer.Solver
	solver        solver
	// checkErr is why signpost's own check did not see the challenge, or nil.
	checkErr error
}

func each[T any](ctx context.Context, items []T, do func(context.Context, int, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, item := range items {
		group.Go(func() error { return do(ctx, i, item) })
	}
	return group.Wait()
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
	j.proofs = slices.DeleteFunc(proofs, func(p *proof) bool { return p == nil })
	var live []Challenge
	var together []*proof
	var accounts []string
	inTurns := map[string][]*proof{}
	for _, p := range j.proofs {
		live = append(live, p.Challenge)
		account := p.spec.DNS.SmallAccount(p.Domain)
		if account == "" {
			together = append(together, p)
		} else if inTurns[account] = append(inTurns[account], p); len(inTurns[account]) == 1 {
			accounts = append(accounts, account)
		}
	}
	j.Progress.setChallenges(live)
	if err := j.Progress.Save(ctx); err != nil {
		return err
	}
	if err := j.submit(ctx, together); err != nil {
		return err
	}
	for _, account := range accounts {
		for turn := range slices.Chunk(inTurns[account], dns01.SmallAccountValues) {
			if err := j.takeTurn(ctx, account, turn); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeTurn submits challenges to an account that keeps only a few values. Other orders wait until the CA has validated them.
func (j *Job) takeTurn(ctx context.Context, account string, proofs []*proof) error {
	stored, _ := j.accounts.LoadOrStore(account, make(chan struct{}, 1))
	turn, _ := stored.(chan struct{})
	j.Step("waiting for other orders that use the acmeDNS account of " + proofs[0].Domain)
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	err := j.submit(ctx, proofs)
	if err == nil && !wait.Poll(ctx, caTimeout, func() bool {
		err = j.reread(ctx, proofs)
		return err != nil || !slices.ContainsFunc(proofs, func(p *proof) bool { return p.atCA.Status != acme.StatusValid })
	}) {
		err = fmt.Errorf("the CA leaves the challenge for %s open", proofs[0].Domain)
	}
	return err
}

// submit puts challenges in place, waits until they can be seen, and asks the CA to validate them.
func (j *Job) submit(ctx context.Context, proofs []*proof) error {
	if len(proofs) == 0 {
		return nil
	}
	j.Step("putting the challenge for " + proofs[0].Domain + more(proofs) + " in place")
	err := each(ctx, proofs, func(ctx context.Context, _ int, p *proof) error {
		ctx, cancel := context.WithTimeout(ctx, providerTimeout)
		defer cancel()
		return p.solver.present(ctx, p.Challenge)
	})
	proofs = slices.DeleteFunc(slices.Clone(proofs), func(p *proof) bool { return p.atCA.Status != acme.StatusPending })
	if err != nil || len(proofs) == 0 {
		return err
	}
	j.Step("waiting until " + proofs[0].where() + more(proofs) + " can be seen")
	// Unlike each, this has no limit: every batch would wait out the provider's pause again.
	var waiting errgroup.Group
	for _, p := range proofs {
		waiting.Go(func() error {
			p.checkErr = p.await(ctx)
			return nil
		})
	}
	_ = waiting.Wait()
	if checkErr := firstCheckErr(proofs); checkErr != nil && ctx.Err() == nil {
		j.Warn(ReasonCheckSkipped, checkErr.Error()+"; asking the CA to validate anyway")
	}
	if err := each(ctx, proofs, j.accept); err != nil {
		return err
	}
	return j.checkStatuses(proofs)
}

func firstCheckErr(proofs []*proof) (checkErr error) {
	for _, p := range proofs {
		checkErr = cmp.Or(checkErr, p.checkErr)
	}
	return checkErr
}

func (p *proof) await(ctx context.Context) error {
	const longestWait = 30 * time.Minute
	if p.spec.WaitInsteadOfSelfCheck != "" {
		wait.Sleep(ctx, min(p.spec.Wait, longestWait))
		return nil
	}
	return p.solver.await(ctx, p.Challenge)
}

func (j *Job) accept(ctx context.Context, _ int, p *proof) error {
	reply, err := j.Issuer.ACME.Accept(ctx, p.atCA)
	if err == nil {
		p.atCA.Status, p.atCA.Error = reply.Status, reply.Error
	}
	return err
}

// reread reads the open challenges again, for CAs that tell of a failure only
// there. One that the CA has failed and left pending is handed to it again.
func (j *Job) reread(ctx context.Context, proofs []*proof) error {
	err := each(ctx, proofs, func(ctx context.Context, i int, p *proof) error {
		if p.atCA.Status == acme.StatusValid {
			return nil
		}
		authorization, err := j.Issuer.ACME.Authorization(ctx, p.authorization)
		if err != nil {
			return err
		}
		if at := slices.IndexFunc(authorization.Challenges, func(c acme.Challenge) bool { return c.URL == p.atCA.URL }); at >= 0 {
			p.atCA = authorization.Challenges[at]
		}
		if p.atCA.Status == acme.StatusPending && p.atCA.Error != nil {
			return j.accept(ctx, i, p)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return j.checkStatuses(proofs)
}

// checkStatuses ends the order if a challenge is invalid, and shows the error of one that the CA keeps open.
func (j *Job) checkStatuses(proofs []*proof) error {
	var invalid []failedChallenge
	var open string
	for _, p := range proofs {
		failed := failedChallenge{p.Domain, p.atCA.Error}
		if p.atCA.Status == acme.StatusInvalid {
			invalid = append(invalid, failed)
		} else if p.atCA.Status != acme.StatusValid && p.atCA.Error != nil {
			open = cmp.Or(open, failed.String())
		}
	}
	if len(invalid) > 0 {
		return j.failed(invalid)
	}
	if open != "" && open != j.lastError {
		j.Warn(ReasonChallengeRetried, open)
		j.Step("waiting for the CA to try again: " + open)
	}
	j.lastError = open
	return nil
}

func more(proofs []*proof) string {
	if len(proofs) == 1 {
		return ""
	}
	return fmt.Sprintf(" (and %d more)", len(proofs)-1)
}

func (c Challenge) where() string {
	if c.IsDNS() {
		return "the TXT record at " + string(c.Record)
	}
	return "the HTTP-01 answer for " + c.Domain
}

// prepare returns nil for an authorization that needs no proof.
func (j *Job) prepare(ctx context.Context, address string) (*proof, error) {
	authorization, err := j.Issuer.ACME.Authorization(ctx, address)
	if err != nil || authorization.Status != acme.StatusPending {
		return nil, err
	}
	domain := strings.ToLower(authorization.IdentifierValue())
	if !slices.Contains(j.Spec.Hosts(), domain) {
		return nil, Final(fmt.Errorf("the CA asks for proof of %.253q, which was not ordered", domain))
	}
	offered := map[string]acme.Challenge{}
	for _, challenge := range authorization.Challenges {
		offered[challenge.Type] = challenge
	}
	byDNS, byHTTP := offered[acme.ChallengeTypeDNS01], offered[acme.ChallengeTypeHTTP01]
	p := &proof{authorization: address, atCA: byHTTP}
	if p.spec, err = j.choose(domain, issuer.Offer{DNS: byDNS.URL != "", HTTP: byHTTP.URL != ""}); err != nil {
		return nil, err
	}
	if p.solver = j.solverFor(p.spec); p.spec.DNS01 != nil {
		p.atCA = byDNS
	}
	if p.Challenge, err = p.solver.locate(ctx, domain, p.atCA); err == nil && !p.plausible() {
		err = Final(fmt.Errorf("the challenge for %s has a token or a name that is not valid", domain))
	}
	return p, err
}
