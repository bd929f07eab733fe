package cert

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/renewal"
	"github.com/signpost-dev/signpost/internal/cert/review"
	"github.com/signpost-dev/signpost/internal/cert/shim"
	"github.com/signpost-dev/signpost/internal/cert/signer"
	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

// ReasonIssued means that a new certificate is in the Secret.
const ReasonIssued = "Issued"

// issue gets a new certificate, or returns what it waits for.
func (p *pass) issue(ctx context.Context) error {
	layout, kept, err := p.checkSecretIsReplaceable(ctx)
	if err != nil {
		return err
	}
	key := func() (crypto.Signer, error) {
		if kept != nil {
			return kept, nil
		}
		return generate(ctx, p.request.Key)
	}
	if p.held == nil && p.certificate.Annotations[certmanager.AnnotationTemporary] == "true" {
		return p.storeTemporary(ctx, layout, key)
	}
	// Other Certificates may know what has been spent of the CA's limits.
	if err := p.awaitAllRead(ctx); err != nil {
		return err
	}
	steps := p.reportSteps(ctx)
	defer steps.stop()
	steps.beginCheck("waiting for the issuer")
	from, err := p.signer(ctx)
	if err != nil {
		return err
	}
	from = p.throughRequestIfAsked(from)
	attempt := p.request.Fingerprint() + from.Revision() + p.solverChoice()
	if err := p.mayTry(attempt); err != nil {
		return err
	}
	if peers := p.review.PeersLackingRoot(time.Now()); len(peers) > 0 {
		return p.waitForPeers(peers)
	}
	past := p.history()
	p.progress.Orders, p.progress.LastOrder = past.orders, past.lastOrder
	request := p.signingRequest(key, steps.begin)
	steps.beginCheck("finding where the challenges go")
	if err := p.check(ctx, from, request); err != nil {
		return err
	}

	steps.begin("waiting for other orders of this namespace")
	release := p.takeSlot(ctx, p.key.Namespace)
	pair, err := from.Sign(ctx, request)
	release()
	steps.stop()
	if err == nil {
		err = p.store(ctx, layout, pair)
	}
	if errors.As(err, new(signer.Pending)) {
		return err
	}
	return p.conclude(err, attempt, ctx.Err() != nil || errors.Is(err, signer.ErrIssuerChanged))
}

// checkSecretIsReplaceable fails if a new pair could not or must not be stored. kept is the key to use again, or nil.
func (p *pass) checkSecretIsReplaceable(ctx context.Context) (layout tlssecret.Layout, kept crypto.Signer, err error) {
	if err := p.protectIssuerKeys(ctx); err != nil {
		return layout, nil, err
	}
	if p.secret != nil {
		if err := shim.CheckStillWanted(ctx, p.reader, p.cluster, p.certificate); err != nil {
			return layout, nil, err
		}
	}
	if layout, err = p.layout(ctx); err != nil {
		return layout, nil, err
	}
	kept, err = p.keptKey()
	return layout, kept, err
}

// signer finds who signs the Certificate, or why nobody can.
func (p *pass) signer(ctx context.Context) (signer.Signer, error) {
	if p.hasExternalIssuer() {
		return p.requestService.Signer(p.certificate, nil), nil
	}
	return signer.Finder{Solvers: p.solvers}.Find(ctx, p.reader, p.certificate.Spec.IssuerRef, p.key.Namespace)
}

func (p *pass) traits(ctx context.Context) signer.Traits {
	if p.hasExternalIssuer() {
		return signer.Traits{}
	}
	return signer.Finder{Solvers: p.solvers}.Traits(ctx, p.reader, p.certificate.Spec.IssuerRef, p.key.Namespace)
}

// conclude records how an attempt ended. It saves even if the pass was interrupted, so that a placed order is not forgotten.
func (p *pass) conclude(err error, attempt string, interrupted bool) error {
	if err == nil {
		return errActed
	}
	p.histories.Add(p.key, p.history())
	if !interrupted && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		p.progress.Fail(err, attempt, time.Now(), p.review.Expiry())
		p.cluster.Log.Warn("cannot issue", "certificate", p.key.String(), "error", err, "next", pki.FormatTime(p.progress.Failure.Next))
	}
	if err := p.progress.Save(p.ctx); err != nil {
		return err
	}
	if p.progress.Failure != nil && p.askedInStatus() && !interrupted {
		// Report the failure now. That clears the request to renew, which would otherwise end the back-off.
		return p.backingOff()
	}
	return errActed
}

// solverChoice is a digest of the labels and annotations that choose a solver.
func (p *pass) solverChoice() string {
	a := p.certificate.Annotations
	return order.Digest(p.certificate.Labels, a[certmanager.AnnotationIngressName], a[certmanager.AnnotationIngressClass],
		a[certmanager.AnnotationIngressClassName], a[certmanager.AnnotationParentName])
}

func (p *pass) backingOff() error {
	f := p.progress.Failure
	return fault.WaitUntil(f.Next, f.Reason, "%s", f.Message)
}

// mayTry holds an attempt back after a failure, or after too many certificates.
func (p *pass) mayTry(attempt string) error {
	now := time.Now()
	if f := p.progress.Failure; f != nil && f.For == attempt && now.Before(f.Next) && !p.askedInStatus() {
		return p.backingOff()
	}
	limit, hint := acmeRepeats, "find what keeps changing or deleting the Secret or the spec"
	switch {
	case !p.review.Issuer.RateLimited:
		limit = localRepeats
	case p.whyIssue.Reason == ReasonAsked:
		limit, hint = askedRepeats, "find what keeps asking for renewals"
	}
	if next := limit.Next(p.history().issued, p.repeatKey()); now.Before(next) {
		return fault.WaitUntil(next, order.ReasonTooOften, "this certificate has been issued %d times or more in a day; %s", limit.Free, hint)
	}
	return nil
}

func (p *pass) signingRequest(key func() (crypto.Signer, error), step func(string)) *signer.Request {
	request := &signer.Request{
		Requester: order.RequesterFor(p.certificate), IssuerRef: p.certificate.Spec.IssuerRef, Spec: p.request, Key: key, Revision: p.revision() + 1,
		Progress: p.progress, Reader: p.reader, Step: step, Warn: func(reason, message string) { p.cluster.Env.Events.Warn(p.ref(), reason, message) },
	}
	request.Replaces, request.Urgency = p.review.Replaces(), p.urgency()
	if p.review.Held != nil {
		request.InUse = p.review.Held.Pair
	}
	return request
}

func (p *pass) urgency() order.Urgency {
	advice, now := p.notes.advice, time.Now()
	switch {
	case p.whyIssue == nil || p.whyIssue.Reason != review.ReasonRenewing && p.whyIssue.Reason != ReasonAsked:
		return order.Routine
	case p.whyIssue.Reason == review.ReasonRenewing && now.After(advice.Start) && now.Before(advice.End):
		return order.Advised
	}
	return order.Urgent
}

// check returns what would keep the signer from succeeding.
func (p *pass) check(ctx context.Context, from signer.Signer, request *signer.Request) error {
	err := from.Check(ctx, request)
	if ctx.Err() != nil || errors.Is(err, signer.ErrIssuerChanged) {
		return errActed
	}
	if fault.Of(err, "").Kind == fault.Person {
		// No watch reports a new provider or zone, so look again: soon at first, then each minute.
		p.notes.blocked = fault.Earliest(p.notes.blocked, time.Now())
		p.lookAgain(time.Now().Add(min(max(time.Since(p.notes.blocked)/4, time.Second), time.Minute)))
	} else {
		p.notes.blocked = time.Time{}
	}
	return err
}

func (p *pass) storeTemporary(ctx context.Context, layout tlssecret.Layout, makeKey func() (crypto.Signer, error)) error {
	key, err := makeKey()
	if err != nil {
		return err
	}
	pair, err := new(pki.Authority).Sign(p.request, key, time.Now())
	if err != nil {
		return err
	}
	pair.CA = nil
	if err := p.replacePair(ctx, layout, pair, tlssecret.Stamp{Temporary: true, At: time.Now().UTC().Truncate(time.Second)}); err != nil {
		return err
	}
	return errActed
}

func (p *pass) store(ctx context.Context, layout tlssecret.Layout, pair *pki.Pair) error {
	now := time.Now().UTC()
	peers, err := p.review.Accept(pair, now)
	if err != nil {
		return err
	} else if len(peers) > 0 {
		return p.waitForPeers(peers)
	}
	layout.Rotation = p.review.Rotation
	err = p.replacePair(ctx, layout, pair, tlssecret.Stamp{
		Request: p.request.Fingerprint(), Revision: p.revision() + 1, At: now.Truncate(time.Second), Server: p.review.Issuer.Server,
		Early: p.whyIssue.Reason == review.ReasonRenewing && renewal.Young(p.held.Leaf(), now),
	})
	if err != nil {
		return err
	}
	p.noteSuccess(now)
	expiry := pki.FormatTime(pair.Leaf().NotAfter)
	p.cluster.Log.Info("issued", "certificate", p.key.String(), "because", p.whyIssue.Reason, "notAfter", expiry)
	message := fmt.Sprintf("Revision %d is in the Secret %s, valid until %s", p.revision()+1, p.secret.Name, expiry)
	if p.review.Issuer.CA != nil && p.request.LifetimeDiffers(pair.Leaf()) {
		message += ", when its CA expires"
	}
	p.cluster.Env.Events.Normal(p.ref(), ReasonIssued, message)
	// If this is lost, the next pass finds the Secret good and finishes the order then.
	p.progress.Finish()
	p.storeHistory()
	_ = p.progress.Save(ctx)
	return nil
}

// waitForPeers wakes the Certificates whose ca.crt lacks the issuer's new root, and asks for another pass soon.
func (p *pass) waitForPeers(peers []work.Key) error {
	for _, key := range peers {
		p.queue.Wake(key)
	}
	p.lookAgain(time.Now().Add(time.Second))
	// It names no peer, since they may be in other tenants' namespaces.
	return signer.Pending{Step: fmt.Sprintf("waiting for the other Certificates of the %s %s to trust its new root", p.certificate.Spec.IssuerRef.Full().Kind, p.certificate.Spec.IssuerRef.Name)}
}
