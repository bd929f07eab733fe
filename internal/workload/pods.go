package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/podset"
	"github.com/signpost-dev/signpost/internal/base/fault"
)

const (
	maxParallelWrites = 16
	// maxWritesPerPass gives other PodSets a turn, and the status an update.
	maxWritesPerPass = 500
	writeTimeout     = 10 * time.Second
)

func (r *podSets) createPods(ctx context.Context, set *podset.PodSet, template corev1.PodTemplateSpec, n int) ([]*corev1.Pod, error) {
	pods := make([]*corev1.Pod, min(n, maxWritesPerPass))
	for i := range pods {
		own := template.DeepCopy()
		pod := &corev1.Pod{ObjectMeta: own.ObjectMeta, Spec: own.Spec}
		// Not generateName, which would cut a long name short.
		pod.Namespace, pod.Name = set.Namespace, set.Name+"-pod-"+rand.String(5)
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, podset.GVK)}
		pods[i] = pod
	}
	return r.writePods(ctx, set, pods, ReasonCreated, func(ctx context.Context, pod *corev1.Pod) error {
		if err := r.live.Create(ctx, pod); err != nil {
			// Without the random name the message is the same at each attempt, and makes no new event.
			f := fault.Of(classify("create a pod", err), "")
			if f.Reason == "" {
				return f.Err
			}
			f.Err = errors.New(strings.ReplaceAll(f.Error(), pod.Name, set.Name+"-pod-*"))
			return &f
		}
		return nil
	})
}

func (r *podSets) deletePods(ctx context.Context, set *podset.PodSet, pods []*corev1.Pod) error {
	_, err := r.writePods(ctx, set, pods[:min(len(pods), maxWritesPerPass)], ReasonDeleted, func(ctx context.Context, pod *corev1.Pod) error {
		if err := r.deleteExactly(ctx, pod); err != nil && !apierrors.IsNotFound(err) {
			return classify("delete pod "+pod.Name, err)
		}
		return nil
	})
	if err == nil && len(pods) > maxWritesPerPass {
		return errStale
	}
	return err
}

// writePods writes one pod, then two, then four, so that a refusal costs few
// requests. It stops early when the PodSet changes, and returns the pods written.
func (r *podSets) writePods(ctx context.Context, set *podset.PodSet, pods []*corev1.Pod, reason string, write func(context.Context, *corev1.Pod) error) (written []*corev1.Pod, err error) {
	for size := 1; len(pods) > 0 && err == nil; size = min(2*size, maxParallelWrites) {
		if ctx.Err() != nil || r.superseded(ctx, set) {
			err = errStale
			break
		}
		batch := pods[:min(size, len(pods))]
		pods = pods[len(batch):]
		errs := make([]error, len(batch))
		// Requests that are under way are seen through, even at the end of a
		// term: the next leader must be able to count what they made.
		call, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
		var wg sync.WaitGroup
		for i, pod := range batch {
			wg.Go(func() { errs[i] = write(call, pod) })
		}
		wg.Wait()
		cancel()
		for i, pod := range batch {
			if errs[i] == nil {
				written = append(written, pod)
			}
		}
		err = cmp.Or(errs...)
	}
	if len(written) > 0 {
		r.announce(podset.GVK, set, reason, reason+" "+namePods(written))
	}
	return written, err
}

func (r *podSets) superseded(ctx context.Context, set *podset.PodSet) bool {
	var latest podset.PodSet
	err := r.cached.Get(ctx, client.ObjectKeyFromObject(set), &latest)
	return err != nil || latest.UID != set.UID || latest.Generation > set.Generation
}

func namePods(pods []*corev1.Pod) string {
	if len(pods) == 1 {
		return fmt.Sprintf("pod %q", pods[0].Name)
	}
	return fmt.Sprintf("pod %q and %d more", pods[0].Name, len(pods)-1)
}
