package workload

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/podset"
)

// members are the pods that a PodSet controls, grouped by state.
type members struct {
	// active pods count towards spec.replicas.
	active []*corev1.Pod
	// dead pods have finished or were lost with their node, and are to be deleted.
	dead []*corev1.Pod
	// terminating pods are being deleted. On a lost node that never ends, so they do not count.
	terminating []*corev1.Pod
}

func membersOf(owner metav1.Object, pods []corev1.Pod) members {
	var m members
	for i := range pods {
		switch pod := &pods[i]; {
		case !metav1.IsControlledBy(pod, owner) || pod.Labels[podset.Label] != owner.GetName():
		case pod.DeletionTimestamp != nil:
			m.terminating = append(m.terminating, pod)
		case isDead(pod):
			m.dead = append(m.dead, pod)
		default:
			m.active = append(m.active, pod)
		}
	}
	return m
}

func (m members) ready() (n int32) {
	for _, pod := range m.active {
		if _, ready := readySince(pod); ready {
			n++
		}
	}
	return n
}

func (m members) needWork(replicas int32) bool {
	return len(m.active) != int(replicas) || len(m.dead) > 0
}

func isDead(pod *corev1.Pod) bool {
	switch pod.Status.Phase {
	case corev1.PodSucceeded, corev1.PodFailed, corev1.PodUnknown:
		return true
	default:
		return pod.Status.Reason == "NodeLost"
	}
}

func readySince(pod *corev1.Pod) (time.Time, bool) {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
			return c.LastTransitionTime.Time, true
		}
	}
	return time.Time{}, false
}

// podRank decides which pods a scale-down deletes first. Its fields are in the order of their importance.
type podRank struct {
	pod *corev1.Pod
	// progress counts the steps from unscheduled to ready.
	progress int
	cost     int
	// crowding is the number of more useful members on the same node.
	crowding   int
	restarts   int32
	readySince time.Time
}

func rankOf(pod *corev1.Pod) podRank {
	r := podRank{pod: pod}
	var ready bool
	switch r.readySince, ready = readySince(pod); {
	case ready:
		r.progress = 3
	case pod.Status.Phase == corev1.PodRunning:
		r.progress = 2
	case pod.Spec.NodeName != "":
		r.progress = 1
	}
	r.cost, _ = strconv.Atoi(pod.Annotations[corev1.PodDeletionCost]) // the API server has checked it
	for _, c := range pod.Status.ContainerStatuses {
		r.restarts += c.RestartCount
	}
	return r
}

func (r podRank) compare(o podRank) int {
	return cmp.Or(
		cmp.Compare(r.progress, o.progress),
		cmp.Compare(r.cost, o.cost),
		cmp.Compare(o.crowding, r.crowding),
		cmp.Compare(o.restarts, r.restarts),
		o.readySince.Compare(r.readySince),
		o.pod.CreationTimestamp.Compare(r.pod.CreationTimestamp.Time),
		cmp.Compare(r.pod.Name, o.pod.Name),
	)
}

// leastUseful picks the n pods of the lowest rank, and keeps the rest spread over nodes.
func leastUseful(pods []*corev1.Pod, n int) []*corev1.Pod {
	ranked := make([]podRank, len(pods))
	for i, pod := range pods {
		ranked[i] = rankOf(pod)
	}
	slices.SortFunc(ranked, podRank.compare)
	onNode := map[string]int{}
	for i := range slices.Backward(ranked) {
		node := ranked[i].pod.Spec.NodeName
		ranked[i].crowding = onNode[node]
		onNode[node]++
	}
	slices.SortFunc(ranked, podRank.compare)
	picked := make([]*corev1.Pod, min(n, len(pods))) // a PodSet stored under the original CRD may ask for fewer than none
	for i := range picked {
		picked[i] = ranked[i].pod
	}
	return picked
}

// trimPod keeps only what membersOf reads. Ranking needs more, and uses pods that come from the API server.
func trimPod(o client.Object) {
	pod, _ := o.(*corev1.Pod)
	trimmed := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
			DeletionTimestamp: pod.DeletionTimestamp, OwnerReferences: pod.OwnerReferences,
			Labels: map[string]string{podset.Label: pod.Labels[podset.Label]},
		},
		Status: corev1.PodStatus{Phase: pod.Status.Phase, Reason: pod.Status.Reason},
	}
	if _, ready := readySince(pod); ready {
		trimmed.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	*pod = *trimmed
}
