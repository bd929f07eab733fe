package order

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mholt/acmez/v3/acme"

	"github.com/signpost-dev/signpost/internal/cert/acmeca"
)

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
	if checkErr := firstCheckErr(j.proofs); checkErr != nil {
		causes = append(causes, "signpost had seen that "+checkErr.Error())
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
