package request

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/signer"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/kube"
)

const (
	// ReasonKeySecretNotFound means that a request to a selfSigned issuer names no Secret with its private key, or one that does not exist.
	ReasonKeySecretNotFound = "SecretNotFound"
	// ReasonKeyUnreadable means that the Secret that a request to a selfSigned issuer names has no usable tls.key.
	ReasonKeyUnreadable = "ErrorParsingKey"
)

// recheckInterval is how often an obstacle is looked at whose end no watch reports, such as a missing right or DNS zone.
const recheckInterval = 30 * time.Second

// job is an approved request of either kind.
type job struct {
	ref kube.Ref
	// requester has the namespace that the request is judged in.
	requester *order.Requester
	issuer    certmanager.IssuerRef
	spec      *pki.Request
	// keySecret holds the private key, which only a selfSigned issuer needs.
	keySecret string
	// inUse is the certificate in use, for the request of a Certificate.
	inUse *pki.Pair
	// report writes the outcome to the request's status.
	report func(outcome) error
}

// outcome is the state of a request after a pass. One of pair, refusal and obstacle is set.
type outcome struct {
	pair *pki.Pair
	// refusal ends the request. obstacle may pass, and again is when to look next unless woken.
	refusal, obstacle error
	again             time.Time
}

// serve takes a request as far as it can go now.
func (s *Service) serve(ctx context.Context, reader work.Reader, j job) (again time.Time, err error) {
	progress, err := order.Load(ctx, s.Cluster, j.requester)
	if err != nil {
		return again, err
	}
	if progress.Deleted() != nil {
		return time.Now().Add(time.Second), s.Solvers.Close(ctx, progress, reader)
	}
	result, err := s.sign(ctx, reader, j, progress)
	if err != nil || result.obstacle != nil {
		// The progress is saved even if the pass is interrupted, so that an order that was placed is known.
		err = cmp.Or(progress.Save(context.WithoutCancel(ctx)), err)
	}
	if errors.Is(err, signer.ErrIssuerChanged) {
		return time.Now(), nil
	} else if err != nil {
		return again, err
	}
	if err := s.conclude(j, result); err != nil {
		return again, err
	}
	if result.obstacle == nil {
		// The status that was just written interrupts this pass.
		return again, s.Solvers.Close(context.WithoutCancel(ctx), progress, reader)
	}
	return result.again, s.Solvers.CleanUp(ctx, progress, reader)
}

// conclude puts an outcome into the request's status and events.
func (s *Service) conclude(j job, result outcome) error {
	if err := j.report(result); err != nil {
		return err
	}
	var warnings []kube.Warning
	switch events := s.Cluster.Env.Events; {
	case result.refusal != nil:
		events.Warn(j.ref, fault.Of(result.refusal, order.ReasonFailed).Reason, result.refusal.Error())
	case result.obstacle != nil && !errors.As(result.obstacle, new(signer.Pending)):
		warnings = []kube.Warning{{Reason: fault.Of(result.obstacle, order.ReasonFailed).Reason, Message: result.obstacle.Error()}}
	}
	s.Cluster.Env.Events.SetWarnings(j.ref, warningsKey, warnings...)
	return nil
}

const warningsKey = "request"

// sign returns an error only for what says nothing about the request, as when the API server fails.
func (s *Service) sign(ctx context.Context, reader work.Reader, j job, progress *order.Progress) (outcome, error) {
	blocked := func(cause error) (outcome, error) {
		switch f := fault.Of(cause, ""); {
		case ctx.Err() != nil || errors.Is(cause, signer.ErrIssuerChanged) || f.Kind == fault.Retry && f.Reason == "":
			return outcome{}, cause
		case f.Reason == signer.ReasonInvalidRequest || order.IsFinal(cause):
			return outcome{refusal: cause}, nil
		default:
			return outcome{obstacle: cause, again: fault.Earliest(f.Until, time.Now().Add(recheckInterval))}, nil
		}
	}
	finder, namespace := signer.Finder{Solvers: s.Solvers}, j.requester.Namespace
	from, err := finder.Find(ctx, reader, j.issuer, namespace)
	if err != nil {
		return blocked(err)
	}
	if f := progress.Failure; f != nil && f.For == from.Revision() && time.Now().Before(f.Next) {
		return waitingAfter(f), nil
	}
	r := &signer.Request{
		Requester: j.requester, IssuerRef: j.issuer, Spec: j.spec, InUse: j.inUse, Progress: progress, Reader: reader,
		Step: func(string) {}, Warn: func(reason, message string) { s.Cluster.Env.Events.Warn(j.ref, reason, message) },
	}
	if j.inUse != nil {
		r.Replaces = j.inUse.Leaf()
	}
	if finder.Traits(ctx, reader, j.issuer, namespace).SelfSigned {
		key, err := readKey(ctx, reader, namespace, j.keySecret)
		if err != nil {
			return blocked(err)
		}
		r.Key = func() (crypto.Signer, error) { return key, nil }
	}
	// The signer's check holds the tenant rules, as it does for a Certificate.
	if err := from.Check(ctx, r); err != nil {
		return blocked(err)
	}
	release := s.TakeSlot(ctx, namespace)
	pair, err := from.Sign(ctx, r)
	release()
	switch {
	case err == nil:
		return outcome{pair: pair}, nil
	case ctx.Err() != nil || errors.Is(err, signer.ErrIssuerChanged) || apierrors.IsConflict(err):
		return outcome{}, err
	case order.IsFinal(err):
		return outcome{refusal: err}, nil
	case errors.As(err, new(signer.Pending)):
		return outcome{obstacle: err}, nil
	}
	progress.Fail(err, from.Revision(), time.Now(), time.Time{})
	return waitingAfter(progress.Failure), nil
}

func waitingAfter(f *order.Failure) outcome {
	return outcome{obstacle: fault.WaitUntil(f.Next, f.Reason, "%s", f.Message), again: f.Next}
}

func readKey(ctx context.Context, reader work.Reader, namespace, name string) (crypto.Signer, error) {
	if name == "" {
		return nil, order.Final(fault.NeedsPerson(ReasonKeySecretNotFound, "a selfSigned issuer needs the private key; name its Secret in the annotation private-key-secret-name"))
	}
	secret, err := reader.Secret(ctx, namespace, name)
	if err != nil {
		return nil, err
	} else if secret == nil {
		return nil, fault.NeedsPerson(ReasonKeySecretNotFound, "the Secret %s/%s, which is to hold the private key, does not exist", namespace, name)
	}
	key, err := pki.ParseKey(secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, fault.NeedsPerson(ReasonKeyUnreadable, "the Secret %s/%s has no usable %s", namespace, name, corev1.TLSPrivateKeyKey)
	}
	return key, nil
}
