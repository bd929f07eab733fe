package cert

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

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
			Type: certmanager.Issuing, Status: metav1.ConditionTrue, Reason: ReasonAsked, Message: "A renewal was asked for", ObservedGeneration: before.Generation,
		})
		return cluster.Status().Patch(ctx, after, client.MergeFromWithOptions(&before, client.MergeFromWithOptimisticLock{}))
	})
	return asked, err
}
