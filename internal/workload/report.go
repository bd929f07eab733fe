package workload

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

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

// errStale ends a pass whose input was out of date. It is no failure.
var errStale = errors.New("the cache is behind")

// staleDelay is the wait after errStale, in case no watch event follows.
const staleDelay = time.Second

// refusal gives the API server's answer to a write a kind and a reason.
func refusal(action string, err error) error {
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

// retryState is a run of failures of one version of one object.
type retryState struct {
	uid        types.UID
	generation int64
	failures   int
	err        error
	until      time.Time
}

// retries spaces out attempts. The work queue's own back-off would not do that,
// because any watch event ends it, even the one for our own write of the status.
type retries struct {
	mu   sync.Mutex
	byID map[types.NamespacedName]retryState
}

// of gives the zero value after a success or a change of the spec.
func (s *retries) of(o client.Object) retryState {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b := s.byID[client.ObjectKeyFromObject(o)]; b.uid == o.GetUID() && b.generation == o.GetGeneration() {
		return b
	}
	return retryState{}
}

// add counts a failure.
func (s *retries) add(o client.Object, err error) retryState {
	b := s.of(o)
	b.uid, b.generation, b.err = o.GetUID(), o.GetGeneration(), err
	b.failures++
	now := time.Now()
	b.until = now.Add(min(fault.Next(err, b.failures, now).Sub(now), maxRetryDelay))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID == nil {
		s.byID = map[types.NamespacedName]retryState{}
	}
	s.byID[client.ObjectKeyFromObject(o)] = b
	return b
}

func (s *retries) clear(key types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byID, key)
}

// attempt calls write unless an earlier failure is still being waited out, and
// returns the retryState that stands afterwards. errStale is passed on uncounted.
func (s *retries) attempt(o client.Object, write func() error) retryState {
	if b := s.of(o); b.waiting() {
		return b
	}
	switch err := write(); {
	case err == nil:
		s.clear(client.ObjectKeyFromObject(o))
		return retryState{}
	case errors.Is(err, errStale) || errors.Is(err, context.Canceled):
		return retryState{err: errStale, until: time.Now().Add(staleDelay)}
	default:
		return s.add(o, err)
	}
}

func (b retryState) waiting() bool { return time.Now().Before(b.until) }

func (b retryState) stale() bool { return errors.Is(b.err, errStale) }

// result schedules the next attempt, if one is due.
func (b retryState) result() reconcile.Result {
	if b.err == nil {
		return reconcile.Result{}
	}
	return reconcile.Result{RequeueAfter: max(time.Until(b.until), time.Millisecond)}
}

func retryIfStale(err error) (reconcile.Result, error) {
	if errors.Is(err, errStale) {
		return reconcile.Result{RequeueAfter: staleDelay}, nil
	}
	return reconcile.Result{}, err
}
