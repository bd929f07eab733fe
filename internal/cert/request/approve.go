package request

import (
	"context"
	"fmt"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/kube"
)

// ReasonNotApproved means that signpost may not approve a CertificateRequest; let it, or have another approver decide.
const ReasonNotApproved = "NotApproved"

// approve approves a request if it may. The change of the request then brings the next pass.
func (s *Service) approve(ctx context.Context, r *certmanager.CertificateRequest) (again time.Time, err error) {
	if !s.Approve {
		return again, nil
	}
	if err = s.mayApprove(ctx, r.Spec.IssuerRef, r.Namespace); err == nil {
		status := r.Status
		status.Conditions = status.Conditions.With(certmanager.Condition{
			Type: certmanager.Approved, Status: metav1.ConditionTrue, Reason: certmanager.Group, Message: "signpost approves every request for this issuer",
		})
		if err = s.writeStatus(ctx, r, status); apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			err = fault.NeedsPerson(ReasonNotApproved, "%v", err)
		}
	}
	var warnings []kube.Warning
	if fault.Of(err, "").Kind == fault.Person {
		warnings, again, err = []kube.Warning{{Reason: ReasonNotApproved, Message: err.Error()}}, time.Now().Add(recheckInterval), nil
	}
	s.Cluster.Env.Events.SetWarnings(work.Ref(certmanager.KindCertificateRequest, r), warningsKey, warnings...)
	return again, err
}

// mayApprove asks RBAC itself, so that the rule holds in a cluster without the chart's admission policy too.
func (s *Service) mayApprove(ctx context.Context, ref certmanager.IssuerRef, namespace string) error {
	ref = ref.Full()
	mapping, err := s.Cluster.RESTMapper().RESTMapping(schema.GroupKind{Group: ref.Group, Kind: ref.Kind})
	if meta.IsNoMatchError(err) {
		return fault.NeedsPerson(ReasonNotApproved, "the cluster has no kind %.80s in the group %.253s; check issuerRef, or install that issuer", ref.Kind, ref.Group)
	} else if err != nil {
		return err
	}
	signers, name := mapping.Resource.GroupResource().String()+"/", ref.Name
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		name = namespace + "." + name
	}
	for _, signer := range []string{signers + "*", signers + name} {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Group: certmanager.Group, Resource: "signers", Verb: "approve", Name: signer},
		}}
		if err := s.Cluster.Create(ctx, review); err != nil {
			return fmt.Errorf("asking for the right to approve: %w", err)
		} else if review.Status.Allowed {
			return nil
		}
	}
	return fault.NeedsPerson(ReasonNotApproved, "signpost may not approve for the signer %s; unless another approver is to decide, add %s* to the chart's certificates.approveSigners",
		signers+name, signers)
}
