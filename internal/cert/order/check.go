package order

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/acmeca"
	"github.com/signpost-dev/signpost/internal/cert/dns01"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/dns/claim"
)

// Check finds, without asking the CA, what would keep an order from succeeding.
// An open order is checked too: a tenant can write the order Secret, and the CA may ask for no proof.
// If the allow rules refuse it, its challenges are marked for removal.
func (j *Job) Check(ctx context.Context) error {
	if next := j.Progress.nextOrder(); !j.resumes() && time.Now().Before(next) {
		cause := fmt.Sprintf("%d orders in a row gave no certificate", j.Progress.Orders)
		if f := j.Progress.Failure; f != nil {
			cause += ", the last because " + f.Message
		}
		return fault.WaitUntil(next, ReasonTooOften, "%s", cause)
	}
	err := j.checkNames(ctx)
	if err == nil {
		return nil
	}
	reason := fault.Of(err, dns01.ReasonNoSolver).Reason
	if reason == string(claim.ReasonNotAllowed) {
		j.Progress.setChallenges(nil)
	}
	return fault.NeedsPerson(reason, "%v", err)
}

// mayNeedNoProof is true for an issuer with an external account and no solvers: its CA may have validated the names already.
func (j *Job) mayNeedNoProof() bool {
	return j.Issuer.Spec.ACME.ExternalAccountBinding != nil && len(j.Issuer.Spec.ACME.Solvers) == 0
}

// Preview is the part of Check that needs no I/O: that each name has a solver which works.
func (j *Job) Preview() error {
	if j.mayNeedNoProof() {
		return nil
	}
	for _, id := range acmeca.Identifiers(j.Spec) {
		if _, err := j.choose(id.Value, possibleFor(id)); err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) checkNames(ctx context.Context) error {
	// The allow rules still hold for a ClusterIssuer, whose account all namespaces share.
	optional := j.mayNeedNoProof()
	if optional && j.IssuerRef.Kind != certmanager.KindClusterIssuer {
		return nil
	}
	ids := acmeca.Identifiers(j.Spec)
	errs := make([]error, len(ids))
	_ = each(ctx, ids, func(ctx context.Context, i int, id acme.Identifier) error {
		chosen, err := j.choose(id.Value, possibleFor(id))
		if refused := j.checkRules(ctx, id); refused != nil {
			err = refused
		} else if err == nil {
			err = j.solverFor(chosen).check(ctx, id.Value)
		}
		if reason := fault.Of(err, "").Reason; !optional || reason != dns01.ReasonNoSolver && reason != string(claim.ReasonNoZone) {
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

func possibleFor(id acme.Identifier) issuer.Offer {
	return issuer.Offer{DNS: id.Type == "dns", HTTP: !strings.HasPrefix(id.Value, "*.")}
}

func (j *Job) choose(domain string, offer issuer.Offer) (issuer.Solver, error) {
	if i := issuer.Choose(issuer.SolversOf(j.Issuer.Spec.ACME), domain, j.Requester.Labels, offer); i >= 0 {
		chosen := j.Issuer.Solvers[i]
		if chosen.Err != nil {
			return chosen, fmt.Errorf("%s needs the issuer's %w", domain, chosen.Err)
		}
		return chosen, nil
	}
	hint := "check the selectors"
	if !offer.HTTP {
		hint = "it needs a dns01 solver"
	} else if !offer.DNS {
		hint = "it needs an http01 solver"
	}
	return issuer.Solver{}, fault.NeedsPerson(dns01.ReasonNoSolver, "no solver of the issuer is for %s; %s", domain, hint)
}
