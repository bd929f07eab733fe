package cert

import (
	"context"
	"time"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/acmeca"
	"github.com/signpost-dev/signpost/internal/cert/review"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/kube"
)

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
	t.leaveTrustIndex(key)
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.notes, key)
	t.cluster.Env.Events.Forget(kube.Ref{Kind: certmanager.KindCertificate, Namespace: key.Namespace, Name: key.Name})
}

// beginReview reads the Secret's pair, and tells the trust index of it.
func (p *pass) beginReview(ctx context.Context) {
	p.review = &review.Review{
		Certificate: p.certificate, Request: p.request, Policy: p.policy, Secret: p.secret,
		Issuer: p.traits(ctx), Trust: p.trust, Baseline: &p.notes.baseline,
	}
	p.review.Read(time.Now())
	p.held = p.review.Held
}

// inspect finds out whether the Secret is ready. If so, it updates the Secret's other contents and finds the renewal time.
func (p *pass) inspect(ctx context.Context) error {
	p.beginReview(ctx)
	r := p.review
	p.recallLimits()
	if p.markRead(p.key); r.InHierarchy() {
		if err := p.awaitAllRead(ctx); err != nil {
			return err
		}
	}
	if r.Judge(time.Now()); r.NotReady == nil {
		written, err := p.refreshSecret(ctx)
		if err != nil {
			return err
		}
		r.Refreshed(written, time.Now())
	}
	if p.notReady, p.whyIssue = r.NotReady, r.NotReady; r.NotReady == nil {
		p.whyIssue = p.renewalDue(ctx)
		for _, warning := range r.Warnings() {
			p.warn(warning.Reason, warning.Message)
		}
	}
	p.lookAgain(r.Again)
	return nil
}

// recallLimits adds this Certificate's stored use of the CA's rate limits to the shared count.
func (p *pass) recallLimits() {
	var issued time.Time
	if p.held != nil {
		issued = p.held.Stamp.At
	} else if status := &p.certificate.Status; status.Revision > 0 {
		issued = timeOf(status.NotBefore)
	}
	p.solvers.Limits.Recall(p.key.Namespace, &p.progress.State, p.review.Issuer.Server, p.request, issued)
	p.lookAgain(p.progress.LimitsLapse())
}

// revision counts the certificates issued. The Secret is written before the status, so it may be ahead.
func (p *pass) revision() int {
	if p.held == nil {
		return p.certificate.Status.Revision
	}
	return max(p.certificate.Status.Revision, p.held.Stamp.Revision)
}
