package workload

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/signpost-dev/signpost/internal/api/mykind"
	"github.com/signpost-dev/signpost/internal/base/fault"
)

// restartedAt is how kubectl rollout restart works; undoing it would restart the pods twice.
const restartedAt = "kubectl.kubernetes.io/restartedAt"

// myKinds is the MyKind controller.
type myKinds struct {
	cluster
	writeRetries retries
}

func newMyKinds(c cluster) reconcile.Reconciler { return &myKinds{cluster: c} }

func (r *myKinds) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	owner := &mykind.MyKind{}
	if err := r.cached.Get(ctx, req.NamespacedName, owner); err != nil || owner.DeletionTimestamp != nil {
		r.forget(mykind.GVK, req.NamespacedName)
		r.writeRetries.clear(req.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var owned appsv1.DeploymentList
	if err := r.cached.List(ctx, &owned, client.MatchingFields{byController: string(owner.UID)}, client.InNamespace(owner.Namespace)); err != nil {
		return reconcile.Result{}, err
	}
	before := owner.Status.DeepCopy()
	status := &owner.Status

	// The one in use is the wanted one or, until that exists, its predecessor.
	inUse := &appsv1.Deployment{}
	for i, d := range owned.Items {
		if d.Name == owner.Spec.DeploymentName || inUse.Name == "" {
			inUse = &owned.Items[i]
		}
	}
	var retry retryState
	if len(owned.Items) != 1 || !isInSync(owner, inUse) {
		retry = r.writeRetries.attempt(owner, func() error {
			status.DeploymentGeneration = 0
			d, err := r.apply(ctx, owner)
			if err != nil {
				return err
			}
			inUse = d
			// A spec that was never edited has had no other Deployment, so there is no need to list them.
			if status.DeploymentName != d.Name && owner.Generation > 1 || len(owned.Items) > 1 {
				if err := r.deleteOthers(ctx, owner); err != nil {
					return err
				}
			}
			status.DeploymentName, status.DeploymentGeneration = d.Name, d.Generation
			return nil
		})
		if retry.stale() {
			return retry.result(), nil
		}
	}

	problem := retry.err
	if problem == nil {
		problem = rolloutProblem(inUse)
	}
	want, got := ptr.Deref(owner.Spec.Replicas, 1), inUse.Status
	settled := got.ObservedGeneration >= inUse.Generation && got.Replicas == want && got.UpdatedReplicas == want && got.ReadyReplicas == want
	status.ObservedGeneration, status.Replicas, status.ReadyReplicas = owner.Generation, got.Replicas, got.ReadyReplicas
	if status.Selector = ""; inUse.Name != "" {
		status.Selector = metav1.FormatLabelSelector(inUse.Spec.Selector)
	}
	progress := fmt.Sprintf("%d of %d pods are ready", got.ReadyReplicas, want)
	if old := got.Replicas - got.UpdatedReplicas; old > 0 {
		progress += fmt.Sprintf("; %d still have an earlier template", old)
	}
	r.report(mykind.GVK, owner, &status.Conditions, settled, progress, problem)
	if !equality.Semantic.DeepEqual(before, status) {
		if err := r.writeStatus(ctx, owner); err != nil {
			return reconcile.Result{}, err
		}
	}
	return retry.result(), nil
}

// isInSync says that neither side has changed since they last matched. Templates
// cannot be compared instead: the API server and webhooks fill in defaults.
func isInSync(owner *mykind.MyKind, d *appsv1.Deployment) bool {
	return owner.Status.ObservedGeneration == owner.Generation &&
		d.Name == owner.Spec.DeploymentName && d.Name == owner.Status.DeploymentName &&
		d.Generation == owner.Status.DeploymentGeneration
}

// deploymentFor is the Deployment that owner asks for.
func deploymentFor(owner *mykind.MyKind) (*appsv1.Deployment, error) {
	name := owner.Spec.DeploymentName
	template, err := podTemplate(owner.Spec.Template, corev1.Container{Name: "nginx", Image: "nginx:latest"}, mykind.Label, name)
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.Namespace, Name: name, Labels: map[string]string{mykind.Label: name},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, mykind.GVK)},
		},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(ptr.Deref(owner.Spec.Replicas, 1)),
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{mykind.Label: name}},
			Template: template,
		},
	}, err
}

// apply creates or corrects the wanted Deployment and returns it.
func (r *myKinds) apply(ctx context.Context, owner *mykind.MyKind) (*appsv1.Deployment, error) {
	want, err := deploymentFor(owner)
	if err != nil {
		return nil, err
	}
	if current, err := r.isCurrent(ctx, owner, &mykind.MyKind{}); err != nil {
		return nil, classify("read the MyKind", err)
	} else if !current {
		return nil, errStale
	}
	have := &appsv1.Deployment{}
	switch err := r.live.Get(ctx, client.ObjectKeyFromObject(want), have); {
	case apierrors.IsNotFound(err):
		if err := r.live.Create(ctx, want); err != nil {
			return nil, classify("create the Deployment", err)
		}
		r.announce(mykind.GVK, owner, ReasonCreated, fmt.Sprintf("Created deployment %q", want.Name))
		return want, nil
	case err != nil:
		return nil, classify("read the Deployment", err)
	case !metav1.IsControlledBy(have, owner):
		return nil, fault.NeedsPerson(ReasonDeploymentNotOwned,
			"Deployment %q exists and is not controlled by this MyKind, so it is left alone; choose another deploymentName, or delete it", want.Name)
	case have.DeletionTimestamp != nil:
		return have, nil
	}

	next := have.DeepCopy()
	metav1.SetMetaDataLabel(&next.ObjectMeta, mykind.Label, want.Name)
	next.Spec.Replicas, next.Spec.Template = want.Spec.Replicas, want.Spec.Template
	if at, ok := have.Spec.Template.Annotations[restartedAt]; ok {
		metav1.SetMetaDataAnnotation(&next.Spec.Template.ObjectMeta, restartedAt, at)
	}
	if err := r.live.Update(ctx, next); err != nil {
		return nil, classify("update the Deployment", err)
	}
	if !ptr.Equal(have.Spec.Replicas, next.Spec.Replicas) {
		r.announce(mykind.GVK, owner, ReasonScaled, fmt.Sprintf("Scaled deployment %q to %d replicas", next.Name, *next.Spec.Replicas))
	}
	if !equality.Semantic.DeepEqual(have.Spec.Template, next.Spec.Template) {
		r.announce(mykind.GVK, owner, ReasonTemplateUpdated, fmt.Sprintf("Updated the pod template of deployment %q", next.Name))
	}
	return next, nil
}

// deleteOthers asks the API server, because Deployments that the original
// controller made carry no label and so are not in the cache.
func (r *myKinds) deleteOthers(ctx context.Context, owner *mykind.MyKind) error {
	var all metav1.PartialObjectMetadataList
	all.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("DeploymentList"))
	if err := r.live.List(ctx, &all, client.InNamespace(owner.Namespace)); err != nil {
		return classify("list Deployments", err)
	}
	for _, d := range all.Items {
		if d.Name == owner.Spec.DeploymentName || d.DeletionTimestamp != nil || !metav1.IsControlledBy(&d, owner) {
			continue
		}
		if err := r.deleteExactly(ctx, &appsv1.Deployment{ObjectMeta: d.ObjectMeta}); err == nil {
			r.announce(mykind.GVK, owner, ReasonDeleted, fmt.Sprintf("Deleted deployment %q", d.Name))
		} else if !apierrors.IsNotFound(err) {
			return classify("delete Deployment "+d.Name, err)
		}
	}
	return nil
}

// rolloutProblem passes on what keeps the Deployment from making its pods.
func rolloutProblem(d *appsv1.Deployment) error {
	if d.Status.ObservedGeneration < d.Generation {
		return nil
	}
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue ||
			c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse {
			return fault.NeedsPerson(ReasonRolloutStalled, "Deployment %q: %s", d.Name, c.Message)
		}
	}
	return nil
}
