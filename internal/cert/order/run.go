package order

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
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
	// caTimeout is how long one attempt waits for the CA to validate or to sign.
	caTimeout = 5 * time.Minute
	// stuckAfter is the age at which an order that the CA does not finish is replaced.
	stuckAfter = time.Hour
	// quickCleanUp bounds the clean-up before finalizing; what is left is removed afterwards.
	quickCleanUp = time.Second
	// The pauses between readings of an order double from firstPause up to longestPause, unless the CA asks for longer.
	firstPause, longestPause = 15 * time.Millisecond, 4 * time.Second
	// rereadAfter is how long an order may be pending before its challenges are read too.
	rereadAfter = 2 * time.Second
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
	// lastError is the CA's error for a challenge that failed and is still open.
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
		j.budget = &Budget{&j.Limits, &j.Progress.State, j.Requester.Namespace, acmeca.ServerOf(j.Issuer.Spec.ACME), j.Issuer.ACME.AccountURL(), j.Spec, j.Urgency}
	}
	pair, err := j.run(ctx)
	// An order that was lost may have been issued all the same.
	if final, ok := errors.AsType[finalError](err); ok && limited && (errors.Is(err, errSharedOrder) || !final.lost && errors.As(err, new(acmeca.Refusal))) {
		j.budget.refund()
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
	progress, ca := j.Progress, j.Issuer.ACME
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
	case progress.Order.URL != "":
		order, j.pause, err = ca.Order(ctx, progress.Order.URL)
		return order, err
	default:
		order, recovered = ca.Recover(ctx, j.Spec)
	}
	if !recovered {
		order, err = ca.Place(ctx, j.Spec, j.Replaces)
	}
	if _, refused := acmeca.Refused(err); err == nil || refused || ctx.Err() != nil {
		progress.Orders, progress.LastOrder = progress.Orders+1, time.Now().UTC()
	} else if errors.As(err, new(acmeca.Refusal)) {
		// The CA answered, so there is no order to look for next time.
		progress.Order = nil
	}
	if err == nil {
		progress.Order.URL = order.Location
	}
	return order, err
}

// awaitChange reads the order, first after a pause, until its status is another.
func (j *Job) awaitChange(ctx context.Context, order acme.Order, pause time.Duration) (next acme.Order, err error) {
	began := time.Now()
	for own := firstPause; time.Since(began) < caTimeout; own = min(2*own, longestPause) {
		if !wait.Sleep(ctx, pause) {
			return order, ctx.Err()
		}
		if next, j.pause, err = j.Issuer.ACME.Order(ctx, j.Progress.Order.URL); err != nil || next.Status != order.Status {
			return next, err
		}
		if pause = max(own, j.pause); order.Status == acme.StatusPending && time.Since(began) >= rereadAfter {
			if err := j.reread(ctx, j.proofs); err != nil {
				return order, err
			}
		}
	}
	err = errors.New(cmp.Or(j.lastError, "the CA leaves the order "+order.Status))
	if time.Since(j.Progress.LastOrder) > stuckAfter {
		err = finalError{err, j.lastError == ""}
	}
	return order, err
}

func (j *Job) finalize(ctx context.Context, order acme.Order) (pause time.Duration, _ error) {
	progress := j.Progress
	progress.setChallenges(nil)
	cleaning, cancel := context.WithTimeout(ctx, quickCleanUp)
	_ = j.removePending(cleaning, progress, j.Reader) // What is left is tried again, and reported, once the certificate is stored.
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
	j.Progress.setChallenges(nil)
	chain, err := j.Issuer.ACME.Download(ctx, order)
	if _, refused := acmeca.Refused(err); refused {
		return nil, finalError{err, true}
	} else if err != nil {
		return nil, err
	}
	pair, ok := j.Pair(chain, nil)
	if !ok {
		return nil, finalError{errSharedOrder, true}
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
