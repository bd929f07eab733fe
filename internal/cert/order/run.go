package order

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/mholt/acmez/v3/acme"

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
)

// Job is one attempt to get a certificate.
type Job struct {
	*Solvers
	// Request has a Spec that has been through ForACME.
	Request
	Issuer *issuer.Issuer

	// doubt is why a check gave up, which may explain a refusal.
	doubt error
}

func (j *Job) purpose() string {
	return Digest(j.Spec.Fingerprint(), j.Issuer.ACME.AccountURL(), j.Issuer.Generation)
}

func (j *Job) resumes() bool { return j.Resumes(j.purpose()) }

// Run takes the order from wherever it stands to a certificate. The order stays open until that is stored.
func (j *Job) Run(ctx context.Context) (*pki.Pair, error) {
	j.Step("placing the order")
	order, err := j.open(ctx)
	if err == nil && order.Status == acme.StatusPending {
		if err = j.authorize(ctx, order); err == nil {
			j.Step("waiting for the CA to validate the challenges")
			order, err = j.awaitChange(ctx, order)
		}
	}
	if err == nil && order.Status == acme.StatusReady {
		j.Step("waiting for the CA to sign")
		if err = j.finalize(ctx, order); err == nil {
			order, err = j.awaitChange(ctx, order)
		}
	}
	if err == nil && order.Status == acme.StatusProcessing {
		order, err = j.awaitChange(ctx, order)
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
		if err := j.Begin(ctx, j.purpose()); err != nil {
			return order, err
		}
	case l.Order.URL != "":
		return ca.Order(ctx, l.Order.URL)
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

// awaitChange reads the order until its status is another.
func (j *Job) awaitChange(ctx context.Context, order acme.Order) (next acme.Order, err error) {
	changed := wait.Poll(ctx, caPatience, func() bool {
		next, err = j.Issuer.ACME.Order(ctx, j.Ledger.Order.URL)
		return err != nil || next.Status != order.Status
	})
	if changed {
		return next, err
	}
	if err = fmt.Errorf("the CA leaves the order %s", order.Status); time.Since(j.Ledger.LastOrder) > stuckAfter {
		err = finalError{err, true}
	}
	return order, err
}

func (j *Job) finalize(ctx context.Context, order acme.Order) error {
	l := j.Ledger
	l.setChallenges(nil)
	sweeping, cancel := context.WithTimeout(ctx, quickSweep)
	_ = j.Sweep(sweeping, l, j.Reader) // What is left is tried again, and reported, once the certificate is stored.
	cancel()

	csr, err := j.CSR(ctx)
	if err != nil {
		return err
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
	return pair, nil
}

func (j *Job) whyInvalid(ctx context.Context, order acme.Order) error {
	const shown = 3
	var causes []string
	for _, address := range order.Authorizations {
		authorization, err := j.Issuer.ACME.Authorization(ctx, address)
		if err != nil {
			break
		}
		for _, challenge := range authorization.Challenges {
			if challenge.Error != nil {
				j.Unprovable(j.Requester, authorization.IdentifierValue(), acmeca.Refusal{Problem: *challenge.Error})
				causes = append(causes, fmt.Sprintf("for %s %v", authorization.IdentifierValue(), acmeca.Refusal{Problem: *challenge.Error}))
				break
			}
		}
	}
	if causes = causes[:min(len(causes), shown)]; len(causes) == 0 && order.Error != nil {
		causes = []string{acmeca.Refusal{Problem: *order.Error}.Error()}
	}
	if len(causes) == 0 {
		return finalError{fmt.Errorf("the order is %.20s, and the CA does not say why", order.Status), true}
	}
	if j.doubt != nil {
		causes = append(causes, "signpost had seen that "+j.doubt.Error())
	}
	return finalError{error: errors.New(strings.Join(causes, "; "))}
}
