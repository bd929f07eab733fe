package workload

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/api/podset"
)

func TestLeastUsefulPodsGoFirst(t *testing.T) {
	pod := func(name, node string, phase corev1.PodPhase, readyFor time.Duration) *corev1.Pod {
		p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{NodeName: node}, Status: corev1.PodStatus{Phase: phase}}
		if readyFor > 0 {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(time.Now().Add(-readyFor))}}
		}
		return p
	}
	cheap, restarted := pod("cheap", "a", corev1.PodRunning, 9*time.Hour), pod("restarted", "b", corev1.PodRunning, 9*time.Hour)
	cheap.Annotations = map[string]string{corev1.PodDeletionCost: "-5"}
	restarted.Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: 3}}
	want := []*corev1.Pod{
		pod("unscheduled", "", corev1.PodPending, 0),
		pod("pending", "c", corev1.PodPending, 0),
		pod("unready", "d", corev1.PodRunning, 0),
		cheap,
		pod("shares-a-node", "e", corev1.PodRunning, 2*time.Hour),
		restarted,
		pod("young", "f", corev1.PodRunning, time.Minute),
		pod("old", "e", corev1.PodRunning, 3*time.Hour),
	}
	pods := slices.Clone(want)
	slices.Reverse(pods)
	for i, got := range leastUseful(pods, len(pods)) {
		if got != want[i] {
			t.Errorf("place %d: got %s, want %s", i, got.Name, want[i].Name)
		}
	}
}

func TestANegativeNumberOfReplicasPicksEveryPod(t *testing.T) {
	pods, replicas := []*corev1.Pod{{}, {}}, -1 // the original CRD had no bounds
	if got := leastUseful(pods, len(pods)-replicas); len(got) != len(pods) {
		t.Fatalf("picked %d pods", len(got))
	}
}

func TestARelabelledPodIsNoMemberInTheCacheEither(t *testing.T) {
	set := &podset.PodSet{ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "1"}}
	for label, want := range map[string]int{"web": 1, "debug": 0} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Labels: map[string]string{podset.Label: label}, OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, podset.GVK)},
		}}
		trimPod(pod)
		if got := len(membersOf(set, []corev1.Pod{*pod}).active); got != want {
			t.Errorf("with the label %s: %d members, want %d", label, got, want)
		}
	}
}
