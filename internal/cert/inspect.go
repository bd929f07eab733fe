package cert

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/acmeca"
	"github.com/signpost-dev/signpost/internal/cert/review"
	"github.com/signpost-dev/signpost/internal/cert/signer"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/kube"
)

// ReasonAsked means that a person asked for a renewal.
const ReasonAsked = "ManuallyTriggered"

// issuerTimeout bounds the wait for an issuer and its CA's advice, which the status waits for.
const issuerTimeout = 5 * time.Second

// notes are what is remembered of a Certificate between passes. Losing them does no harm.
type notes struct {
	baseline review.Baseline
	// keystores is the digest that the Secret's keystores had when they were first seen.
	keystores string
	advice    acmeca.Advice
	// advisedOn is the certificate that the advice is for, and the revision of the issuer that gave it.
	advisedOn, advisor string
	// blocked is since when the signer's check has failed.
	blocked time.Time
}

func (t *term) notesOn(key work.Key) *notes {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.notes[key] == nil {
		t.notes[key] = &notes{}
	}
	return t.notes[key]
}

func (t *term) forget(key work.Key) {
	t.leaveHierarchy(t.ctx, key)
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.notes, key)
	t.cluster.Env.Events.Forget(kube.Ref{Kind: certmanager.KindCertificate, Namespace: key.Namespace, Name: key.Name})
}

// inspect judges the Secret, and brings one that is ready up to date.
func (p *pass) inspect(ctx context.Context) error {
	r := &review.Review{
		Certificate: p.certificate, Request: p.request, Policy: p.policy, Secret: p.secret,
		Issuer: p.traits(ctx), Trust: p.trust, Baseline: &p.notes.baseline,
	}
	r.Read(time.Now())
	p.review, p.held = r, r.Held
	p.recallLimits()
	if p.markRead(ctx, p.key); r.InHierarchy() {
		if err := p.awaitAllRead(ctx); err != nil {
			return err
		}
	}
	if r.Judge(time.Now()); r.Flaw == nil {
		written, err := p.refreshSecret(ctx)
		if err != nil {
			return err
		}
		r.Refreshed(written, time.Now())
	}
	if p.flaw, p.motive = r.Flaw, r.Flaw; r.Flaw == nil {
		p.motive = p.renewalDue(ctx)
		for _, warning := range r.Warnings() {
			p.warn(warning.Reason, warning.Message)
		}
	}
	p.lookAgain(r.Again)
	return nil
}

// recallLimits tells the count of the CA's limits what this Certificate is known to have spent.
func (p *pass) recallLimits() {
	var issued time.Time
	if p.held != nil {
		issued = p.held.Stamp.At
	} else if status := &p.certificate.Status; status.Revision > 0 {
		issued = timeOf(status.NotBefore)
	}
	p.solvers.Limits.Recall(p.key.Namespace, &p.ledger.State, p.review.Issuer.Server, p.request, issued)
	p.lookAgain(p.ledger.LimitsLapse())
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// renewalDue works out the renewal time, and says if it has come.
func (p *pass) renewalDue(ctx context.Context) *finding {
	var advice acmeca.Advice
	advised := p.review.Issuer.Advises
	if advised {
		advice = p.askAdvice(ctx)
	}
	p.renewAt = p.review.RenewalTime(advice)
	// Until the CA answers again, as after a restart, its last word stands in the status.
	if status := &p.certificate.Status; advised && advice.Start.IsZero() && status.RenewalTime != nil && status.RenewalTime.Time.Before(p.renewAt) &&
		status.NotAfter != nil && status.NotAfter.Time.Equal(p.held.Leaf().NotAfter) && p.revision() == status.Revision &&
		status.Conditions.Get(certmanager.Ready).ObservedGeneration == p.certificate.Generation {
		p.renewAt = status.RenewalTime.Time
	}
	return p.review.Due(p.renewAt, time.Now())
}

func (p *pass) askAdvice(ctx context.Context) acmeca.Advice {
	ctx, cancel := context.WithTimeout(ctx, issuerTimeout)
	defer cancel()
	known := &p.notes.advice
	if serial := p.held.Leaf().SerialNumber.String(); p.notes.advisedOn != serial {
		*known, p.notes.advisedOn = acmeca.Advice{}, serial
	}
	from, _ := p.signer(ctx)
	advisor, ok := from.(signer.Advisor)
	if !ok {
		return *known
	}
	if p.notes.advisor != from.Revision() || !time.Now().Before(known.Again) {
		advice, err := advisor.Advise(ctx, p.held.Leaf())
		if err != nil {
			p.cluster.Log.Debug("the CA gives no advice on renewal", "certificate", p.key.String(), "error", err)
			advice.Start, advice.End = known.Start, known.End
		}
		*known, p.notes.advisor = advice, from.Revision()
	}
	p.lookAgain(known.Again)
	return *known
}

// cannotRenew returns what is already known to stand in the way of the next renewal.
func (p *pass) cannotRenew(ctx context.Context) error {
	if p.policy.Disabled() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, issuerTimeout)
	defer cancel()
	_, err := p.layout(ctx)
	var from signer.Signer
	if err == nil {
		from, err = p.signer(ctx)
	}
	if previewer, ok := from.(signer.Previewer); ok && err == nil {
		err = previewer.Preview(p.signingRequest(nil, nil))
	}
	if err == nil {
		err = p.review.CAExpires()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		// The issuer has no verdict yet. It brings another pass when it has, and the last one stands until then.
		if last := p.certificate.Status.Conditions.Get(certmanager.Issuing); last.Type != "" && !last.True() {
			return fault.NeedsPerson(last.Reason, "%s", last.Message)
		}
		return nil
	}
	if cause := fault.Of(err, ""); cause.Reason != "" {
		return &fault.Error{Kind: cause.Kind, Reason: cause.Reason, Until: cause.Until, Err: errors.New("it will not be renewed: " + err.Error())}
	}
	return nil
}

// revision counts the certificates issued. The Secret is written before the status, so it may be ahead.
func (p *pass) revision() int {
	if p.held == nil {
		return p.certificate.Status.Revision
	}
	return max(p.certificate.Status.Revision, p.held.Stamp.Revision)
}

// asked reports whether someone has set the Issuing condition to force a renewal.
func asked(c *certmanager.Certificate) bool {
	automatic := []string{
		review.ReasonDoesNotExist, review.ReasonMissingData, review.ReasonInvalidKeyPair, review.ReasonIncorrectIssuer, review.ReasonSecretMismatch,
		review.ReasonRequestChanged, review.ReasonExpired, review.ReasonRenewing, review.ReasonInvalidChain, "InvalidCertificate", "IncorrectCertificate",
	}
	issuing := c.Status.Conditions.Get(certmanager.Issuing)
	return issuing.True() && !slices.Contains(automatic, issuing.Reason)
}

// freshlyAsked is asked, unless the Secret shows that the request has been met.
func (p *pass) freshlyAsked() bool {
	return asked(p.certificate) && p.revision() == p.certificate.Status.Revision
}

// wanted reports whether a request to renew stands. The ledger keeps it through failures.
func (p *pass) wanted() bool {
	if p.freshlyAsked() {
		p.ledger.Wanted = p.revision() + 1
	}
	return p.ledger.Wanted > p.revision()
}
