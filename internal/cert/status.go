package cert

import (
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/signer"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

// ReasonReady means that the Secret holds a valid certificate that fits the spec.
const ReasonReady = "Ready"

// ReasonUnanswered means that a Certificate's CertificateRequest has had no answer for 15 seconds, or no certificate for 15 minutes.
const ReasonUnanswered = "RequestUnanswered"

const (
	// slowStep is how long a step lasts before it is worth a write.
	slowStep = 2 * time.Second
	// nextAttempt comes before the time that ends a failure's message.
	nextAttempt = "; next attempt at "
)

// report writes the status. obstacle is what keeps the Certificate from what it needs, if anything.
func (p *pass) report(ctx context.Context, obstacle error) error {
	if obstacle == nil {
		return p.writeStatus(ctx, p.status(nil), true)
	}
	if pending, ok := errors.AsType[signer.Pending](obstacle); ok {
		if err := p.progress.Save(ctx); err != nil {
			return err
		}
		if time.Now().Before(pending.Overdue) {
			p.lookAgain(pending.Overdue)
		} else if ref := p.certificate.Spec.IssuerRef.Full(); !pending.Overdue.IsZero() {
			p.warn(ReasonUnanswered, "the "+ref.Kind+" "+ref.Name+" of "+ref.Group+" has issued nothing; still "+pending.Step)
		}
		return p.writeStatus(ctx, p.status(p.stepCondition(pending.Step)), true)
	}
	cause := fault.Of(obstacle, order.ReasonFailed)
	inspected := p.review != nil
	if !inspected && cause.Reason == work.ReasonSecretUnavailable {
		return p.reportUnreadable(ctx, obstacle)
	}
	if cause.Kind == fault.Retry && (!inspected || apierrors.IsConflict(obstacle) || apierrors.IsAlreadyExists(obstacle)) {
		return obstacle // Nothing is known that the status could say.
	}
	message := obstacle.Error()
	p.warn(cause.Reason, message)
	if cause.Kind == fault.Wait {
		message += nextAttempt + pki.FormatTime(cause.Until)
		p.lookAgain(cause.Until)
	}
	if !inspected {
		status := *p.certificate.Status.DeepCopy()
		status.Conditions = status.Conditions.Without(certmanager.Issuing).With(p.condition(certmanager.Ready, false, cause.Reason, message))
		return p.writeStatus(ctx, status, true)
	}
	// The status is the only record of a request to renew until the order Secret has it.
	if err := p.progress.Save(ctx); err != nil && p.askedInStatus() {
		return err
	}
	return p.writeStatus(ctx, p.status(new(p.condition(certmanager.Issuing, false, cause.Reason, message))), true)
}

// reportUnreadable is for a Secret that signpost may not read. Ready stays as it was until its certificate expires.
func (p *pass) reportUnreadable(ctx context.Context, cause error) error {
	message := "it will not be renewed: " + cause.Error()
	p.warn(work.ReasonSecretUnavailable, message)
	status := *p.certificate.Status.DeepCopy()
	status.Conditions = status.Conditions.With(p.condition(certmanager.Issuing, false, work.ReasonSecretUnavailable, message))
	if ready := status.Conditions.Get(certmanager.Ready); !ready.True() || time.Now().After(timeOf(status.NotAfter)) {
		status.Conditions = status.Conditions.With(p.condition(certmanager.Ready, false, work.ReasonSecretUnavailable, cause.Error()))
	}
	return p.writeStatus(ctx, status, true)
}

// reportNoRightToSecrets ends a pass that may not even read the order's Secret.
func (p *pass) reportNoRightToSecrets(ctx context.Context) error {
	// No watch tells of a new role, so this is tried again.
	cause := fault.TryAgain(work.ReasonSecretUnavailable, "signpost may not read the Secrets of the namespace %s; give it that right", p.key.Namespace)
	err := p.reportUnreadable(ctx, cause)
	p.cluster.Env.Events.SetWarnings(p.ref(), "certificate", p.warnings...)
	return errors.Join(cause, err)
}

func (p *pass) condition(kind string, holds bool, reason, message string) certmanager.Condition {
	c := certmanager.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: message, ObservedGeneration: p.certificate.Generation}
	if holds {
		c.Status = metav1.ConditionTrue
	}
	return c
}

func (p *pass) stepCondition(step string) *certmanager.Condition {
	return new(p.condition(certmanager.Issuing, true, p.whyIssue.Reason, strings.ToUpper(step[:1])+step[1:]))
}

// status describes the Secret and the work on it. Argo CD takes a Ready
// message with the word "Issuing" to mean progress, and any other to mean failure.
func (p *pass) status(issuing *certmanager.Condition) certmanager.CertificateStatus {
	status := certmanager.CertificateStatus{Conditions: p.certificate.Status.Conditions, Revision: p.revision(), RenewalTime: optionalTime(p.renewAt)}
	if p.held != nil && !p.held.Stamp.Temporary {
		status.NotBefore, status.NotAfter = optionalTime(p.held.Leaf().NotBefore), optionalTime(p.held.Leaf().NotAfter)
	}
	if f := p.progress.Failure; f != nil {
		status.LastFailureTime, status.FailedIssuanceAttempts = optionalTime(f.At), f.Count
	}
	var ready certmanager.Condition
	switch {
	case p.notReady == nil:
		ready = p.condition(certmanager.Ready, true, ReasonReady, "The certificate is valid until "+pki.FormatTime(p.held.Leaf().NotAfter))
	case issuing.True():
		ready = p.condition(certmanager.Ready, false, p.notReady.Reason, p.notReady.Message+". Issuing a certificate")
	case issuing.Reason == issuer.ReasonNotFound || issuing.Reason == issuer.ReasonNotReady:
		ready = p.condition(certmanager.Ready, false, p.notReady.Reason, p.notReady.Message+". Issuing waits, because "+issuing.Message)
	default:
		ready = p.condition(certmanager.Ready, false, p.notReady.Reason, p.notReady.Message+", and "+issuing.Message)
	}
	if status.Conditions = status.Conditions.With(ready); issuing == nil {
		status.Conditions = status.Conditions.Without(certmanager.Issuing)
	} else {
		status.Conditions = status.Conditions.With(*issuing)
	}
	return status
}

func optionalTime(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return new(metav1.NewTime(t).Rfc3339Copy())
}

// writeStatus patches, which keeps the fields that signpost does not know.
// A guarded write fails rather than wipe out a request to renew that has just come.
func (p *pass) writeStatus(ctx context.Context, status certmanager.CertificateStatus, guarded bool) error {
	if equality.Semantic.DeepEqual(p.certificate.Status, status) {
		return nil
	}
	after, patch := p.certificate.DeepCopy(), client.MergeFrom(p.certificate)
	if after.Status = status; guarded {
		patch = client.MergeFromWithOptions(p.certificate, client.MergeFromWithOptimisticLock{})
	}
	if err := p.cluster.Status().Patch(ctx, after, patch); err != nil {
		return client.IgnoreNotFound(err)
	}
	p.certificate.Status, p.certificate.ResourceVersion = after.Status, after.ResourceVersion
	return nil
}
