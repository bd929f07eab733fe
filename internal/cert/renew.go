package cert

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/review"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

// ReasonAsked means that a person asked for a renewal.
const ReasonAsked = "ManuallyTriggered"

var askedByPerson = finding{Reason: ReasonAsked, Message: "A renewal was asked for"}

// Renew asks for a new certificate as cert-manager's tools do, through the
// Issuing condition. It is false if one is being issued already.
func Renew(ctx context.Context, cluster client.Client, key work.Key) (asked bool, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var before certmanager.Certificate
		if err := cluster.Get(ctx, key, &before); err != nil {
			return err
		}
		if asked = !before.Status.Conditions.Get(certmanager.Issuing).True(); !asked {
			return nil
		}
		after := before.DeepCopy()
		after.Status.Conditions = after.Status.Conditions.With(certmanager.Condition{
			Type: certmanager.Issuing, Status: metav1.ConditionTrue, Reason: askedByPerson.Reason, Message: askedByPerson.Message, ObservedGeneration: before.Generation,
		})
		return cluster.Status().Patch(ctx, after, client.MergeFromWithOptions(&before, client.MergeFromWithOptimisticLock{}))
	})
	return asked, err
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

// askedInStatus reports whether the status has a request to renew that the Secret does not meet yet.
func (p *pass) askedInStatus() bool {
	return asked(p.certificate) && p.revision() == p.certificate.Status.Revision
}

// renewalWanted reports whether a request to renew stands. It is stored with the order, so that it outlasts failures.
func (p *pass) renewalWanted() bool {
	if p.askedInStatus() {
		p.progress.Wanted = p.revision() + 1
	}
	return p.progress.Wanted > p.revision()
}
