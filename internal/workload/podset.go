package workload

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/signpost-dev/signpost/internal/api/podset"
	"github.com/signpost-dev/signpost/internal/base/fault"
)

const (
	// shortLife is the age under which a pod's end counts as a failure to start.
	shortLife = time.Minute
	// freeReplacements is how often in a row such pods are replaced without delay.
	freeReplacements = 3
)

// podSets is the PodSet controller.
type podSets struct {
	cluster
	writeRetries retries
	// replacements counts replacements of short-lived pods. Without it, a node that
	// rejects each pod at once would have pods made as fast as the API server can.
	replacements retries
}

func newPodSets(c cluster) reconcile.Reconciler { return &podSets{cluster: c} }

func (r *podSets) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	set := &podset.PodSet{}
	err := r.cached.Get(ctx, req.NamespacedName, set)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if err != nil || set.DeletionTimestamp != nil {
		r.forget(podset.GVK, req.NamespacedName)
		r.writeRetries.clear(req.NamespacedName)
		r.replacements.clear(req.NamespacedName)
		return r.finalize(ctx, set)
	}
	if err := r.editFinalizer(ctx, set, controllerutil.AddFinalizer); err != nil {
		return retryIfStale(err)
	}

	var pods corev1.PodList
	if err := r.cached.List(ctx, &pods, client.MatchingFields{byController: string(set.UID)}, client.InNamespace(set.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, err
	}
	m := membersOf(set, pods.Items)
	template, invalid := podTemplate(set.Spec.Template, corev1.Container{Name: "busybox", Image: "busybox:1", Command: []string{"sleep", "3600"}}, podset.Label, set.Name)

	var retry retryState
	if m.needWork(set.Spec.Replicas) {
		if retry = r.writeRetries.attempt(set, func() error { return r.scale(ctx, set, &m, template, invalid) }); retry.stale() {
			return retry.result(), nil
		}
	} else {
		r.writeRetries.clear(req.NamespacedName)
	}
	problem := retry.err
	if invalid != nil {
		problem = invalid
	}

	before := set.Status.DeepCopy()
	status := &set.Status
	status.ObservedGeneration, status.Selector = set.Generation, podset.Label+"="+set.Name
	status.Replicas, status.AvailableReplicas = int32(len(m.active)), m.ready() //nolint:gosec // far fewer pods exist
	settled := status.Replicas == set.Spec.Replicas && status.AvailableReplicas == set.Spec.Replicas
	r.report(podset.GVK, set, &status.Conditions, settled, fmt.Sprintf("%d of %d pods are ready", status.AvailableReplicas, set.Spec.Replicas), problem)
	if !equality.Semantic.DeepEqual(before, status) {
		if err := r.writeStatus(ctx, set); err != nil {
			return reconcile.Result{}, err
		}
	}
	return retry.result(), nil
}

// scale brings the pods to the wanted number, and m up to date.
func (r *podSets) scale(ctx context.Context, set *podset.PodSet, m *members, template corev1.PodTemplateSpec, invalid error) error {
	if current, err := r.isCurrent(ctx, set, &podset.PodSet{}); err != nil {
		return classify("read the PodSet", err)
	} else if !current {
		return errStale
	}
	live, err := r.liveMembers(ctx, set)
	if err != nil {
		return err
	}
	*m = live

	missing := int(set.Spec.Replicas) - len(m.active)
	if missing <= 0 {
		surplus := leastUseful(m.active, -missing)
		if err := r.deletePods(ctx, set, slices.Concat(m.dead, surplus)); err != nil {
			return err
		}
		m.active = slices.DeleteFunc(m.active, func(p *corev1.Pod) bool { return slices.Contains(surplus, p) })
		return nil
	}
	if invalid != nil {
		return invalid
	}
	if err := r.paceReplacements(set, m.dead); err != nil {
		return err
	}
	// Dead pods go first, since they may count against a quota.
	if err := r.deletePods(ctx, set, m.dead); err != nil {
		return err
	}
	created, err := r.createPods(ctx, set, template, missing)
	m.active = append(m.active, created...)
	return err
}

// paceReplacements fails while short-lived pods must wait for their replacement.
// They stay meanwhile, so that their status and logs can be read.
func (r *podSets) paceReplacements(set *podset.PodSet, dead []*corev1.Pod) error {
	if !slices.ContainsFunc(dead, func(p *corev1.Pod) bool { return r.serverNow().Sub(p.CreationTimestamp.Time) < shortLife }) {
		return nil
	}
	retry := r.replacements.of(set)
	if time.Since(retry.until) > 2*shortLife {
		r.replacements.clear(client.ObjectKeyFromObject(set))
	} else if retry.failures >= freeReplacements && retry.waiting() {
		return retry.err
	}
	until := time.Now().Add(fault.Backoff(time.Second, maxRetryDelay, r.replacements.of(set).failures+1))
	r.replacements.add(set, fault.WaitUntil(until, ReasonPodsKeepFinishing,
		"pods end within a minute of being created, so they are replaced more slowly; look at: kubectl -n %s describe pods -l %s=%s", set.Namespace, podset.Label, set.Name))
	return nil
}

func (r *podSets) liveMembers(ctx context.Context, set *podset.PodSet) (members, error) {
	var pods corev1.PodList
	if err := r.live.List(ctx, &pods, client.InNamespace(set.Namespace), client.MatchingLabels{podset.Label: set.Name}); err != nil {
		return members{}, classify("list pods", err)
	}
	return membersOf(set, pods.Items), nil
}

// finalize deletes the pods of a deleted PodSet and removes the finalizer once they are gone.
func (r *podSets) finalize(ctx context.Context, set *podset.PodSet) (reconcile.Result, error) {
	if !controllerutil.ContainsFinalizer(set, podset.Finalizer) {
		return reconcile.Result{}, nil
	}
	if !controllerutil.ContainsFinalizer(set, metav1.FinalizerOrphanDependents) {
		m, err := r.liveMembers(ctx, set)
		if err != nil {
			return reconcile.Result{}, err
		}
		if remaining := slices.Concat(m.active, m.dead); len(remaining) > 0 {
			if err := r.deletePods(ctx, set, remaining); err != nil {
				return retryIfStale(err)
			}
			return reconcile.Result{RequeueAfter: staleDelay}, nil
		}
		// A pod that outlasts its grace period is on a lost node, and would hold the PodSet for ever.
		for _, pod := range m.terminating {
			if wait := pod.DeletionTimestamp.Sub(r.serverNow()); wait > 0 {
				return reconcile.Result{RequeueAfter: wait}, nil
			}
		}
	}
	return retryIfStale(r.editFinalizer(ctx, set, controllerutil.RemoveFinalizer))
}

func (r *podSets) editFinalizer(ctx context.Context, set *podset.PodSet, edit func(client.Object, string) bool) error {
	patch := client.MergeFromWithOptions(set.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if !edit(set, podset.Finalizer) {
		return nil
	}
	if err := r.live.Patch(ctx, set, patch); apierrors.IsNotFound(err) {
		return errStale
	} else if err != nil {
		return classify("change the finalizer", err)
	}
	return nil
}
