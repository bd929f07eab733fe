package issuer

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/kube"
)

func (r *Registry) report(ctx context.Context, o object, outcome result, warnings []kube.Warning) error {
	ready := certmanager.Condition{Type: certmanager.Ready, Status: metav1.ConditionTrue, ObservedGeneration: o.GetGeneration()}
	before, _ := o.DeepCopyObject().(client.Object)
	old := *o.status.DeepCopy()
	switch {
	case outcome.err != nil:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, fault.Of(outcome.err, "").Reason, outcome.err.Error()
		warnings = append(warnings, kube.Warning{Reason: ready.Reason, Message: ready.Message})
	case o.spec.ACME != nil:
		ready.Reason, ready.Message, o.status.ACME = ReasonRegistered, "The account is registered", outcome.issuer.account
		for _, solver := range outcome.issuer.Solvers {
			if solver.Err != nil {
				ready.Message = "The account is registered, but names wait that need " + solver.Err.Error()
				warnings = append(warnings, kube.Warning{Reason: fault.Of(solver.Err, "").Reason, Message: solver.Err.Error()})
			}
		}
	case o.spec.Vault != nil:
		ready.Reason, ready.Message = ReasonVaultVerified, "Vault is unsealed and accepts the login"
	case o.spec.CA != nil:
		ready.Reason, ready.Message = ReasonKeyPairVerified, "The CA can sign"
	default:
		ready.Reason, ready.Message = ReasonIsReady, "Each certificate is signed by its own key"
	}
	r.Cluster.Env.Events.SetWarnings(work.Ref(o.kind, o), "issuer", warnings...)
	o.status.Conditions = o.status.Conditions.With(ready)
	if equality.Semantic.DeepEqual(&old, o.status) {
		return nil
	}
	return client.IgnoreNotFound(r.Cluster.Status().Patch(ctx, o.Object, client.MergeFrom(before)))
}
