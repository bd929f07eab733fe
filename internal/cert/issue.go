package cert

import (
	"context"
	"crypto"
	"fmt"
	"runtime"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/renewal"
	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
)

const (
	// ReasonIssued means that a new certificate is in the Secret.
	ReasonIssued = "Issued"
	// ReasonTooOften means that the same certificate was issued or ordered several times in a row, so the next must wait.
	ReasonTooOften = "IssuedTooOften"
	// ReasonKeepsKey means that rotationPolicy is Never, and the key in the Secret is not of the type asked for.
	ReasonKeepsKey = "CannotRegenerateKey"
)

// issue gets a new certificate, or returns what it waits for.
func (p *pass) issue(ctx context.Context) error {
	if err := p.spareIssuers(ctx); err != nil {
		return err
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
	steps := p.narrate(ctx)
	defer steps.stop()
	steps.prelude("waiting for the issuer")
	from, err := p.solvers.Issuers.Await(ctx, p.reader, p.issuerKey())
	if err != nil {
		return err
	}
	attempt := p.request.Fingerprint() + from.Revision + p.solverChoice()
	if err := p.mayTry(from, attempt); err != nil {
		return err
	}

	trying, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(from.Current, cancel)()
	var pair *pki.Pair
	if from.ACME == nil {
		steps.begin("making the key")
		pair, err = sign(from.Authority, p.request, key)
	} else {
		job, obstacle := p.job(trying, from, key, steps)
		if obstacle != nil {
			return obstacle
		}
		release := p.takeSlot(trying, p.key.Namespace)
		pair, err = job.Run(trying)
		release()
	}
	steps.stop()
	if err == nil {
		err = p.store(ctx, layout, pair)
	}
	return p.conclude(err, attempt, trying.Err() != nil)
}

// conclude records how an attempt ended. It saves under the context of the term, to outlast an interruption, so that an order that was placed is known.
func (p *pass) conclude(err error, attempt string, interrupted bool) error {
	if err == nil {
		return errActed
	}
	p.histories.Add(p.key, p.history())
	if !interrupted && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		var expiry time.Time
		if p.held != nil {
			expiry = p.held.Leaf().NotAfter
		}
		p.ledger.Fail(err, attempt, time.Now(), expiry)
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
func (p *pass) mayTry(from *issuer.Issuer, attempt string) error {
	now := time.Now()
	if f := p.ledger.Failure; f != nil && f.For == attempt && now.Before(f.Next) && !p.freshlyAsked() {
		return p.backingOff()
	}
	brake, hint := acmeBrake, "find what keeps changing or deleting the Secret or the spec"
	switch {
	case from.ACME == nil:
		brake = localBrake
	case p.motive.reason == ReasonAsked:
		brake, hint = askedBrake, "find what keeps asking for renewals"
	}
	if next := brake.Next(p.history().issued, p.repeated()); now.Before(next) {
		return fault.WaitUntil(next, ReasonTooOften, "this certificate has been issued %d times or more in a day; %s", brake.Free, hint)
	}
	return nil
}

func (p *pass) job(ctx context.Context, from *issuer.Issuer, key func() (crypto.Signer, error), steps *narrator) (*order.Job, error) {
	request, err := p.request.ForACME()
	if err != nil {
		return nil, fault.NeedsPerson(ReasonInvalidSpec, "%w", err)
	}
	job := &order.Job{
		Solvers: p.solvers, Certificate: p.certificate.DeepCopy(), Request: request, Issuer: from, Ledger: p.ledger, Reader: p.reader,
		Key: key, Step: steps.begin, Warn: func(reason, message string) { p.cluster.Env.Events.Warn(p.ref(), reason, message) },
	}
	if p.held != nil && !p.held.Stamp.Temporary && p.sameIssuer() && from.Spec.ACME.RenewalInformationSource != "None" {
		job.Replaces = p.held.Leaf()
	}
	past := p.history()
	p.ledger.Orders, p.ledger.LastOrder = past.orders, past.lastOrder
	if next := p.ledger.NextOrder(); !job.Resumes() && time.Now().Before(next) {
		cause := fmt.Sprintf("%d orders in a row gave no certificate", p.ledger.Orders)
		if f := p.ledger.Failure; f != nil {
			cause += ", the last because " + f.Message
		}
		return nil, fault.WaitUntil(next, ReasonTooOften, "%s", cause)
	}
	// An open order is checked too: a tenant can write the ledger, and the CA may ask for no proof.
	steps.prelude("finding where the challenges go")
	if err = job.Check(ctx); ctx.Err() != nil {
		return nil, errActed
	} else if err != nil {
		// Nothing tells of a new provider or zone, so look again: soon at first, then each minute.
		var waited time.Duration
		if since := job.Certificate.Status.Conditions.Get(certmanager.Issuing).LastTransitionTime; since != nil {
			waited = time.Since(since.Time)
		}
		p.lookAgain(time.Now().Add(min(max(waited/4, time.Second), time.Minute)))
		return nil, fault.NeedsPerson(fault.Of(err, order.ReasonNoSolver).Reason, "%v", err)
	}
	steps.begin("waiting for other orders of this namespace")
	return job, nil
}

// keptKey is the key in the Secret if the spec says to keep it, else nil.
func (p *pass) keptKey() (crypto.Signer, error) {
	if spec := p.certificate.Spec.PrivateKey; spec == nil || spec.RotationPolicy != "Never" || p.secret == nil {
		return nil, nil
	}
	key, _ := pki.ParseKey(p.secret.Data[corev1.TLSPrivateKeyKey])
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

func sign(authority *pki.Authority, request *pki.Request, makeKey func() (crypto.Signer, error)) (*pki.Pair, error) {
	key, err := makeKey()
	if err != nil {
		return nil, err
	}
	if signer := authority.Signer; signer != nil && time.Now().After(signer.Leaf().NotAfter) {
		return nil, fault.NeedsPerson(issuer.ReasonNotReady, "the issuer's CA has expired")
	}
	return authority.Sign(request, key, time.Now())
}

func (p *pass) storeTemporary(ctx context.Context, layout tlssecret.Layout, key func() (crypto.Signer, error)) error {
	pair, err := sign(&pki.Authority{}, p.request, key)
	if err != nil {
		return err
	}
	pair.CA = nil
	secret, err := layout.Store(p.secret, pair, tlssecret.Stamp{Temporary: true, At: time.Now().UTC().Truncate(time.Second)})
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
	secret, err := layout.Store(p.secret, pair, tlssecret.Stamp{
		Request: p.request.Fingerprint(), Revision: p.revision() + 1, At: now.Truncate(time.Second),
		Early: p.motive.reason == ReasonRenewing && renewal.Young(p.held.Leaf(), now),
	})
	if err == nil {
		err = p.writeSecret(ctx, secret)
	}
	if err != nil {
		return err
	}
	p.noteSuccess(now)
	expiry := stamp(pair.Leaf().NotAfter)
	p.cluster.Log.Info("issued", "certificate", p.key.String(), "because", p.motive.reason, "notAfter", expiry)
	p.cluster.Env.Events.Normal(p.ref(), ReasonIssued, fmt.Sprintf("Revision %d is in the Secret %s, valid until %s", p.revision()+1, secret.Name, expiry))
	// If this is lost, the next pass finds the Secret good and settles the ledger then.
	p.ledger.Settle()
	p.keepHistory()
	_ = p.ledger.Save(ctx)
	return nil
}
