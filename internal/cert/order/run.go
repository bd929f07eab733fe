package order

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/cert/acmeca"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/cert/pki"
)

const (
	// caPatience is how long one attempt waits for the CA to validate or to sign.
	caPatience = 5 * time.Minute
	// stuckAfter is the age at which an order that the CA does not finish is replaced.
	stuckAfter = time.Hour
	// quickSweep bounds the clean-up before finalizing; what is left is removed afterwards.
	quickSweep = time.Second
	// The pauses between readings of an order double from firstPause up to longestPause, unless the CA asks for longer.
	firstPause, longestPause = 15 * time.Millisecond, 4 * time.Second
	// reviewAfter is how long an order may be pending before its challenges are read too.
	reviewAfter = 2 * time.Second
)

// Job is one attempt to get a certificate.
type Job struct {
	*Solvers
	// Request has a Spec that has been through ForACME.
	Request
	Issuer *issuer.Issuer

	// budget is nil unless the CA is known to have Let's Encrypt's limits.
	budget *Budget
	proofs []*proof
	// lastError is the CA's word on a challenge that it has failed and kept open.
	lastError string
	// pause is what the CA asked for with the last reading of the order.
	pause time.Duration
	// renewable is what renewableNames has found.
	renewable     []string
	findRenewable sync.Once
}

func (j *Job) purpose() string {
	return Digest(j.Spec.Fingerprint(), j.Issuer.ACME.AccountURL(), j.Issuer.Generation)
}

func (j *Job) resumes() bool { return j.Resumes(j.purpose()) }

// Run takes the order from wherever it stands to a certificate. The order stays open until that is stored.
func (j *Job) Run(ctx context.Context) (*pki.Pair, error) {
	j.Step("placing the order")
	limited, err := j.Issuer.ACME.HasProductionLimits(ctx)
	if err != nil {
		return nil, err
	}
	if limited {
		j.budget = &Budget{&j.Limits, &j.Ledger.State, j.Requester.Namespace, acmeca.ServerOf(j.Issuer.Spec.ACME), j.Issuer.ACME.AccountURL(), j.Spec, j.Urgency}
	}
	pair, err := j.run(ctx)
	// An order that was lost may have been issued all the same.
	if final, ok := errors.AsType[finalError](err); ok && limited && (errors.Is(err, errShared) || !final.lost && errors.As(err, new(acmeca.Refusal))) {
		j.budget.Refund()
	}
	return pair, err
}

func (j *Job) run(ctx context.Context) (*pki.Pair, error) {
	order, err := j.open(ctx)
	if err == nil && order.Status == acme.StatusPending {
		if err = j.authorize(ctx, order); err == nil {
			if j.lastError == "" {
				j.Step("waiting for the CA to validate the challenges")
			}
			order, err = j.awaitChange(ctx, order, 0)
		}
	}
	if err == nil && order.Status == acme.StatusReady {
		j.Step("waiting for the CA to sign")
		var pause time.Duration
		if pause, err = j.finalize(ctx, order); err == nil {
			order, err = j.awaitChange(ctx, order, pause)
		}
	}
	if err == nil && order.Status == acme.StatusProcessing {
		order, err = j.awaitChange(ctx, order, j.pause)
	}
	switch problem, refused := acmeca.Refused(err); {
	case refused:
		for _, sub := range problem.Subproblems {
			j.Unprovable(j.Requester, sub.Identifier.Value, acmeca.Refusal{Problem: sub.Problem})
		}
		return nil, finalError{err, problem.Status == http.StatusNotFound}
	case err != nil:
		return nil, err
	case order.Status != acme.StatusValid:
		return nil, j.whyInvalid(ctx, order)
	}
	return j.download(ctx, order)
}

func (j *Job) open(ctx context.Context) (order acme.Order, err error) {
	l, ca := j.Ledger, j.Issuer.ACME
	var recovered bool
	switch {
	case !j.resumes():
		if j.budget != nil {
			if err := j.budget.MayOrder(); err != nil {
				return order, err
			}
		}
		if err := j.Begin(ctx, j.purpose()); err != nil {
			return order, err
		}
	case l.Order.URL != "":
		order, j.pause, err = ca.Order(ctx, l.Order.URL)
		return order, err
	default:
		order, recovered = ca.Recover(ctx, j.Spec)
	}
	if !recovered {
		order, err = ca.Place(ctx, j.Spec, j.Replaces)
	}
	if _, refused := acmeca.Refused(err); err == nil || refused || ctx.Err() != nil {
		l.Orders, l.LastOrder = l.Orders+1, time.Now().UTC()
	} else if errors.As(err, new(acmeca.Refusal)) {
		// The CA answered, so there is no order to look for next time.
		l.Order = nil
	}
	if err == nil {
		l.Order.URL = order.Location
	}
	return order, err
}

// awaitChange reads the order, first after a pause, until its status is another.
func (j *Job) awaitChange(ctx context.Context, order acme.Order, pause time.Duration) (next acme.Order, err error) {
	began := time.Now()
	for own := firstPause; time.Since(began) < caPatience; own = min(2*own, longestPause) {
		if !wait.Sleep(ctx, pause) {
			return order, ctx.Err()
		}
		if next, j.pause, err = j.Issuer.ACME.Order(ctx, j.Ledger.Order.URL); err != nil || next.Status != order.Status {
			return next, err
		}
		if pause = max(own, j.pause); order.Status == acme.StatusPending && time.Since(began) >= reviewAfter {
			if err := j.review(ctx, j.proofs); err != nil {
				return order, err
			}
		}
	}
	err = errors.New(cmp.Or(j.lastError, "the CA leaves the order "+order.Status))
	if time.Since(j.Ledger.LastOrder) > stuckAfter {
		err = finalError{err, j.lastError == ""}
	}
	return order, err
}

func (j *Job) finalize(ctx context.Context, order acme.Order) (pause time.Duration, _ error) {
	l := j.Ledger
	l.setChallenges(nil)
	sweeping, cancel := context.WithTimeout(ctx, quickSweep)
	_ = j.Sweep(sweeping, l, j.Reader) // What is left is tried again, and reported, once the certificate is stored.
	cancel()

	if j.budget != nil {
		if err := j.budget.CountCertificate(); err != nil {
			return 0, err
		}
	}
	csr, err := j.CSR(ctx)
	if err != nil {
		return 0, err
	}
	return j.Issuer.ACME.Finalize(ctx, order, csr)
}

func (j *Job) download(ctx context.Context, order acme.Order) (*pki.Pair, error) {
	j.Ledger.setChallenges(nil)
	chain, err := j.Issuer.ACME.Download(ctx, order)
	if _, refused := acmeca.Refused(err); refused {
		return nil, finalError{err, true}
	} else if err != nil {
		return nil, err
	}
	pair, ok := j.Pair(chain, nil)
	if !ok {
		return nil, finalError{errShared, true}
	}
	if name := j.Spec.Lacks(pair.Leaf()); name != "" {
		return nil, finalError{error: fmt.Errorf("the CA issued a certificate without the name %s", name)}
	}
	if time.Now().After(pair.Leaf().NotAfter) {
		return nil, finalError{error: errors.New("the CA issued a certificate that has expired; check this machine's clock")}
	}
	if j.IssuerRef.Kind == certmanager.KindClusterIssuer {
		j.knownCAs.add(acmeca.ServerOf(j.Issuer.Spec.ACME), pair.Chain)
	}
	return pair, nil
}

// failedChallenge is one that the CA could not validate.
type failedChallenge struct {
	domain  string
	problem *acme.Problem
}

func (f failedChallenge) String() string {
	if f.problem == nil {
		return "the CA could not validate " + f.domain
	}
	return fmt.Sprintf("for %s %v", f.domain, acmeca.Refusal{Problem: *f.problem})
}

// failed is the error that ends an order with invalid challenges.
func (j *Job) failed(challenges []failedChallenge) error {
	const shown = 3
	var causes []string
	for i, c := range challenges {
		if j.Unprovable(j.Requester, c.domain, errors.New(c.String())); j.budget != nil {
			j.budget.CountFailure(c.domain)
		}
		if i < shown {
			causes = append(causes, c.String())
		}
	}
	if doubt := firstDoubt(j.proofs); doubt != nil {
		causes = append(causes, "signpost had seen that "+doubt.Error())
	}
	return Final(errors.New(strings.Join(causes, "; ")))
}

func (j *Job) whyInvalid(ctx context.Context, order acme.Order) error {
	found := make([]failedChallenge, len(order.Authorizations))
	_ = each(ctx, order.Authorizations, func(ctx context.Context, i int, address string) error {
		authorization, _ := j.Issuer.ACME.Authorization(ctx, address) // One that cannot be read tells of no failure.
		for _, challenge := range authorization.Challenges {
			if challenge.Error != nil {
				found[i] = failedChallenge{strings.ToLower(authorization.IdentifierValue()), challenge.Error}
			}
		}
		return nil
	})
	switch found = slices.DeleteFunc(found, func(f failedChallenge) bool { return f.problem == nil }); {
	case len(found) > 0:
		return j.failed(found)
	case order.Error != nil:
		return Final(acmeca.Refusal{Problem: *order.Error})
	}
	return finalError{fmt.Errorf("the order is %.20s, and the CA does not say why", order.Status), true}
}
