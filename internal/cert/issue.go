package cert

import (
	"bytes"
	"context"
	"crypto"
	"errors"
	"fmt"
	"runtime"
	"time"

	corev1 "k8s.io/api/core/v1"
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
)

const (
	// ReasonIssued means that a new certificate is in the Secret.
	ReasonIssued = "Issued"
	// ReasonKeepsKey means that rotationPolicy is Never, and the key in the Secret cannot be read or is not of the type asked for.
	ReasonKeepsKey = "CannotRegenerateKey"
)

// issue gets a new certificate, or returns what it waits for.
func (p *pass) issue(ctx context.Context) error {
	if err := p.spareIssuers(ctx); err != nil {
		return err
	}
	if p.secret != nil {
		if err := shim.CheckStillWanted(ctx, p.reader, p.cluster, p.certificate); err != nil {
			return err
		}
	}
	layout, err := p.layout(ctx)
	if err != nil {
		return err
	}
	kept, err := p.keptKey()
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
	steps := p.narrate(ctx)
	defer steps.stop()
	steps.prelude("waiting for the issuer")
	from, err := p.signer(ctx)
	if err != nil {
		return err
	}
	from = p.throughRequestIfAsked(from)
	attempt := p.request.Fingerprint() + from.Revision() + p.solverChoice()
	if err := p.mayTry(attempt); err != nil {
		return err
	}
	if peers := p.review.Unprepared(time.Now()); len(peers) > 0 {
		return p.waitForPeers(peers)
	}
	past := p.history()
	p.ledger.Orders, p.ledger.LastOrder = past.orders, past.lastOrder
	request := p.signingRequest(key, steps.begin)
	steps.prelude("finding where the challenges go")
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

// conclude records how an attempt ended. It saves under the context of the term, to outlast an interruption, so that an order that was placed is known.
func (p *pass) conclude(err error, attempt string, interrupted bool) error {
	if err == nil {
		return errActed
	}
	p.histories.Add(p.key, p.history())
	if !interrupted && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		p.ledger.Fail(err, attempt, time.Now(), p.review.Expiry())
		p.cluster.Log.Warn("cannot issue", "certificate", p.key.String(), "error", err, "next", stamp(p.ledger.Failure.Next))
	}
	if err := p.ledger.Save(p.ctx); err != nil {
		return err
	}
	if p.ledger.Failure != nil && p.freshlyAsked() && !interrupted {
		// Reporting the failure takes the request off the status, where it would end the back-off.
		return p.backingOff()
	}
	return errActed
}

// solverChoice is what, beside the spec, decides how names are proved.
func (p *pass) solverChoice() string {
	a := p.certificate.Annotations
	return order.Digest(p.certificate.Labels, a[certmanager.AnnotationIngressName], a[certmanager.AnnotationIngressClass],
		a[certmanager.AnnotationIngressClassName], a[certmanager.AnnotationParentName])
}

func (p *pass) backingOff() error {
	f := p.ledger.Failure
	return fault.WaitUntil(f.Next, f.Reason, "%s", f.Message)
}

// mayTry holds an attempt back after a failure, or after too many certificates.
func (p *pass) mayTry(attempt string) error {
	now := time.Now()
	if f := p.ledger.Failure; f != nil && f.For == attempt && now.Before(f.Next) && !p.freshlyAsked() {
		return p.backingOff()
	}
	brake, hint := acmeBrake, "find what keeps changing or deleting the Secret or the spec"
	switch {
	case !p.review.Issuer.RateLimited:
		brake = localBrake
	case p.motive.Reason == ReasonAsked:
		brake, hint = askedBrake, "find what keeps asking for renewals"
	}
	if next := brake.Next(p.history().issued, p.repeated()); now.Before(next) {
		return fault.WaitUntil(next, order.ReasonTooOften, "this certificate has been issued %d times or more in a day; %s", brake.Free, hint)
	}
	return nil
}

func (p *pass) signingRequest(key func() (crypto.Signer, error), step func(string)) *signer.Request {
	request := &signer.Request{
		Requester: order.RequesterFor(p.certificate), IssuerRef: p.certificate.Spec.IssuerRef, Spec: p.request, Key: key, Revision: p.revision() + 1,
		Ledger: p.ledger, Reader: p.reader, Step: step, Warn: func(reason, message string) { p.cluster.Env.Events.Warn(p.ref(), reason, message) },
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
	case p.motive == nil || p.motive.Reason != review.ReasonRenewing && p.motive.Reason != ReasonAsked:
		return order.Routine
	case p.motive.Reason == review.ReasonRenewing && now.After(advice.Start) && now.Before(advice.End):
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
		// Nothing tells of a new provider or zone, so look again: soon at first, then each minute.
		p.notes.blocked = fault.Earliest(p.notes.blocked, time.Now())
		p.lookAgain(time.Now().Add(min(max(time.Since(p.notes.blocked)/4, time.Second), time.Minute)))
	} else {
		p.notes.blocked = time.Time{}
	}
	return err
}

// keptKey is the key in the Secret if the spec says to keep it, else nil.
func (p *pass) keptKey() (crypto.Signer, error) {
	if spec := p.certificate.Spec.PrivateKey; spec == nil || spec.RotationPolicy != "Never" || p.secret == nil {
		return nil, nil
	}
	stored := p.secret.Data[corev1.TLSPrivateKeyKey]
	key, err := pki.ParseKey(stored)
	if err != nil && len(bytes.TrimSpace(stored)) > 0 {
		return nil, fault.NeedsPerson(ReasonKeepsKey, "rotationPolicy is Never, and the key in the Secret cannot be used: %v; store it unencrypted, or set rotationPolicy to Always", err)
	}
	if key != nil && pki.TypeOf(key) != p.request.Key {
		return nil, fault.NeedsPerson(ReasonKeepsKey, "the key in the Secret is %s, not %s, and rotationPolicy is Never; set it to Always or delete the Secret", pki.TypeOf(key), p.request.Key)
	}
	return key, nil
}

// rsaSlots keeps the making of many RSA keys from taking the processors from all other work.
var rsaSlots = make(chan struct{}, runtime.GOMAXPROCS(0))

func generate(ctx context.Context, kind pki.KeyType) (crypto.Signer, error) {
	if kind.Algorithm != pki.RSA {
		return kind.Generate()
	}
	select {
	case rsaSlots <- struct{}{}:
		defer func() { <-rsaSlots }()
		return kind.Generate()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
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
	secret, err := layout.Store(p.secret, pair, tlssecret.Stamp{Temporary: true, At: time.Now().UTC().Truncate(time.Second)})
	if err == nil {
		err = p.keepForeignKey(ctx, pair)
	}
	if err == nil {
		err = p.writeSecret(ctx, secret)
	}
	if err != nil {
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
	secret, err := layout.Store(p.secret, pair, tlssecret.Stamp{
		Request: p.request.Fingerprint(), Revision: p.revision() + 1, At: now.Truncate(time.Second), Server: p.review.Issuer.Server,
		Early: p.motive.Reason == review.ReasonRenewing && renewal.Young(p.held.Leaf(), now),
	})
	if err == nil {
		err = p.keepForeignKey(ctx, pair)
	}
	if err == nil {
		err = p.writeSecret(ctx, secret)
	}
	if err != nil {
		return err
	}
	p.noteSuccess(now)
	expiry := stamp(pair.Leaf().NotAfter)
	p.cluster.Log.Info("issued", "certificate", p.key.String(), "because", p.motive.Reason, "notAfter", expiry)
	message := fmt.Sprintf("Revision %d is in the Secret %s, valid until %s", p.revision()+1, secret.Name, expiry)
	if p.review.Issuer.CA != nil && p.request.LifetimeDiffers(pair.Leaf()) {
		message += ", when its CA expires"
	}
	p.cluster.Env.Events.Normal(p.ref(), ReasonIssued, message)
	// If this is lost, the next pass finds the Secret good and settles the ledger then.
	p.ledger.Settle()
	p.keepHistory()
	_ = p.ledger.Save(ctx)
	return nil
}
