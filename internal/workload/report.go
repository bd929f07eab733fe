package workload

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/kube"
)

// The reasons of the workloads' events and conditions.
const (
	// ReasonPodsReady means that the wanted number of pods is ready.
	ReasonPodsReady = "PodsReady"
	// ReasonWaitingForPods means that pods are still starting or stopping; if it lasts, describe the pods.
	ReasonWaitingForPods = "WaitingForPods"
	// ReasonCreated means that a PodSet created pods, or a MyKind its Deployment.
	ReasonCreated = "Created"
	// ReasonScaled means that a MyKind changed its Deployment's number of replicas.
	ReasonScaled = "Scaled"
	// ReasonTemplateUpdated means that a MyKind changed its Deployment's pod template.
	ReasonTemplateUpdated = "TemplateUpdated"
	// ReasonDeleted means that a PodSet deleted pods, or a MyKind its previous Deployment.
	ReasonDeleted = "Deleted"
	// ReasonInvalidTemplate means that spec.template is not a valid pod template; correct the field that the message names.
	ReasonInvalidTemplate = "InvalidTemplate"
	// ReasonWriteRefused means that a quota, an admission rule or missing rights keep a workload's pods or Deployment from being written; lift what the message names.
	ReasonWriteRefused = "WriteRefused"
	// ReasonWriteFailed means that the API server did not take a change to a workload's pods or Deployment; it is tried again.
	ReasonWriteFailed = "WriteFailed"
	// ReasonPodsKeepFinishing means that a PodSet's pods end soon after they start, so replacements are slowed; read the finished pod's status and logs.
	ReasonPodsKeepFinishing = "PodsKeepFinishing"
	// ReasonDeploymentNotOwned means that a MyKind names a Deployment that it does not control; choose another name or delete that Deployment.
	ReasonDeploymentNotOwned = "DeploymentNotOwned"
	// ReasonRolloutStalled means that a MyKind's Deployment cannot make its pods or has passed its progress deadline; describe the Deployment.
	ReasonRolloutStalled = "RolloutStalled"
)

const (
	conditionReady       = "Ready"
	conditionReconciling = "Reconciling"
	conditionStalled     = "Stalled"

	// warningKey keeps these warnings apart from those about the object's names.
	warningKey = "workload"
	maxMessage = 2048
	// maxRetryDelay is short because nothing announces a raised quota or a freed name.
	maxRetryDelay = time.Minute
)

// classify gives an error of the API server a fault kind and a reason.
func classify(action string, err error) error {
	switch {
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
		return errStale
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err):
		return fault.NeedsPerson(ReasonWriteRefused, "cannot %s: %w", action, err)
	}
	return fault.TryAgain(ReasonWriteFailed, "cannot %s: %w", action, err)
}

// report sets the conditions and the standing warning from how a pass ended.
func (c cluster) report(gvk schema.GroupVersionKind, o client.Object, conditions *[]metav1.Condition, settled bool, progress string, err error) {
	ready := metav1.Condition{Type: conditionReady, Status: metav1.ConditionFalse, Reason: ReasonWaitingForPods, Message: progress, ObservedGeneration: o.GetGeneration()}
	abnormal := conditionReconciling
	var warnings []kube.Warning
	if err != nil {
		f := fault.Of(err, ReasonWriteFailed)
		ready.Reason, ready.Message = f.Reason, strings.ToValidUTF8(fmt.Sprintf("%.*s", maxMessage, err), "")
		warnings = append(warnings, kube.Warning{Reason: ready.Reason, Message: ready.Message})
		if f.Kind == fault.Person {
			abnormal = conditionStalled
		}
	} else if settled {
		ready.Status, ready.Reason, abnormal = metav1.ConditionTrue, ReasonPodsReady, ""
	}
	c.events.SetWarnings(kube.RefTo(gvk, o), warningKey, warnings...)

	if meta.SetStatusCondition(conditions, ready) && err != nil {
		c.log.Warn("workload needs attention", "namespace", o.GetNamespace(), "name", o.GetName(), "reason", ready.Reason, "error", ready.Message)
	}
	for _, t := range []string{conditionReconciling, conditionStalled} {
		if t == abnormal {
			condition := ready
			condition.Type, condition.Status = t, metav1.ConditionTrue
			meta.SetStatusCondition(conditions, condition)
		} else {
			meta.RemoveStatusCondition(conditions, t)
		}
	}
}

// announce records a change that was made.
func (c cluster) announce(gvk schema.GroupVersionKind, o client.Object, reason, message string) {
	c.log.Info(message, "namespace", o.GetNamespace(), "name", o.GetName())
	c.events.Normal(kube.RefTo(gvk, o), reason, message)
}

// forget drops the warning of an object that is gone or going.
func (c cluster) forget(gvk schema.GroupVersionKind, key types.NamespacedName) {
	c.events.SetWarnings(kube.Ref{Kind: gvk.Kind, Namespace: key.Namespace, Name: key.Name}, warningKey)
}

// writeStatus ignores a conflict, because the newer version brings another pass.
func (c cluster) writeStatus(ctx context.Context, o client.Object) error {
	if err := c.live.Status().Update(ctx, o); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("write the status: %w", err)
	}
	return nil
}
