package workloads_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/podset"
	"github.com/signpost-dev/signpost/test/lab"
)

func (r *rig) awaitPodSet(name, reason string, replicas, available int32) *podset.PodSet {
	r.t.Helper()
	return await(r, name, func(s *podset.PodSet) bool {
		return says(s.Status.Conditions, reason) && s.Status.ObservedGeneration == s.Generation && s.Status.Replicas == replicas && s.Status.AvailableReplicas == available
	})
}

func TestOriginalPodSetRunsScalesAndTakesItsPodsAlong(t *testing.T) {
	r := newRig(t)
	o := r.start("operator")
	r.apply(`
apiVersion: sample.oudishen.net/v1alpha1
kind: PodSet
metadata: {name: podset-sample}
spec: {replicas: 3}`)
	pods := r.pods("podset", "podset-sample", 3)
	set := r.awaitPodSet("podset-sample", "WaitingForPods", 3, 0)
	equal(t, "finalizers", fmt.Sprint(set.Finalizers), "[podset.sample.oudishen.net]")
	for _, pod := range pods {
		c := pod.Spec.Containers[0]
		equal(t, "name "+pod.Name, regexp.MustCompile(`^podset-sample-pod-\w{5}$`).MatchString(pod.Name), true)
		equal(t, "pod", fmt.Sprintln(pod.Labels, c.Name, c.Image, c.Command, metav1.IsControlledBy(&pod, set)), "map[podset:podset-sample] busybox busybox:1 [sleep 3600] true\n")
	}
	r.setStatus(ready, pods...)
	r.awaitPodSet("podset-sample", "PodsReady", 3, 3)
	equal(t, "columns", strings.Join(strings.Fields(r.kubectl("get", "podsets", "--no-headers"))[:5], " "), "podset-sample 3 3 3 PodsReady")

	r.kubectl("scale", "podset/podset-sample", "--replicas=4")
	r.awaitPodSet("podset-sample", "WaitingForPods", 4, 3)
	r.kubectl("delete", "podset/podset-sample")
	equal(t, "pods left", r.kubectl("get", "pods", "-o", "name"), "")
	for _, request := range r.Requests(t, o.user) {
		equal(t, "forbidden: "+request.String(), request.Code == 403, false)
	}
}

func TestPodSetReplacesDeletedFinishedAndLostPods(t *testing.T) {
	r := newRig(t)
	r.start("operator")
	r.apply(podSet("web", "replicas: 4"))
	pods := r.pods("podset", "web", 4)
	// With no kubelet to confirm it, a deleted pod on a node stays, as on a lost node.
	r.bind(pods[0], "lost")
	lab.Must(t, r.Client.Delete(t.Context(), &pods[0]))
	lab.Must(t, r.Client.Delete(t.Context(), &pods[1]))
	r.setStatus(`{"phase": "Succeeded"}`, pods[2])
	r.setStatus(`{"phase": "Failed", "reason": "Evicted"}`, pods[3])
	r.pods("podset", "web", 4, pods...)
	await(r, pods[0].Name, func(p *corev1.Pod) bool { return p.DeletionTimestamp != nil })
}

func TestPodSetScalesDownTheLeastUsefulAndSparesStrangers(t *testing.T) {
	r := newRig(t)
	r.start("operator")
	r.apply(podSet("web", "replicas: 3"))
	pods := r.pods("podset", "web", 3)
	r.apply(`{apiVersion: v1, kind: Pod, metadata: {name: stranger, labels: {podset: web}}, spec: {containers: [{name: c, image: i}]}}`)
	r.setStatus(ready, pods[1])
	r.apply(podSet("web", "replicas: 1"))
	r.awaitPodSet("web", "PodsReady", 1, 1)
	equal(t, "pods", fmt.Sprint(names(r.pods("podset", "web", 2))), "[stranger "+pods[1].Name+"]")
	r.kubectl("delete", "podset/web")
	equal(t, "pods left", r.kubectl("get", "pods", "-o", "name"), "pod/stranger\n")
}

func TestPodSetLeavesItsPodsWhenDeletedWithoutCascade(t *testing.T) {
	r := newRig(t)
	r.start("operator")
	r.apply(podSet("web", "replicas: 2") + podSet("other", "replicas: 2"))
	r.pods("podset", "web", 2)
	r.pods("podset", "other", 2)
	// The garbage collector orphans only the pods that it has seen. It has seen these once it collects a newer one.
	r.apply(`{apiVersion: v1, kind: Pod, spec: {containers: [{name: c, image: i}]},
 metadata: {name: garbage, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: gone, uid: gone}]}}`)
	r.awaitGone("garbage", &corev1.Pod{})
	r.kubectl("delete", "podset/web", "--cascade=orphan")
	r.kubectl("delete", "podset/other", "--cascade=foreground")
	equal(t, "pods left", r.kubectl("get", "pods", "-o", "jsonpath={.items[*].metadata.labels.podset}"), "web web")
}

func TestPodSetUsesItsTemplateAndNamesAMistakeInIt(t *testing.T) {
	r := newRig(t)
	r.start("operator")
	template := "template: {metadata: {labels: {app: web, podset: other}}, spec: {%s: true, containers: [{name: c, image: web, ports: [{containerPort: 80}]}]}}"
	r.apply(podSet("web", fmt.Sprintf(template, "hostNetwrk")))
	r.awaitPodSet("web", "InvalidTemplate", 0, 0)
	equal(t, "the event names the field", strings.Contains(r.AwaitEvent(t, r.ns, "web", "InvalidTemplate").Message, `"hostNetwrk"`), true)
	r.apply(podSet("web", fmt.Sprintf(template, "hostNetwork")))
	pod := r.pods("podset", "web", 1)[0]
	equal(t, "pod", fmt.Sprintln(pod.Labels, pod.Spec.HostNetwork, pod.Spec.Containers[0].Ports[0].ContainerPort), "map[app:web podset:web] true 80\n")
}

func TestPodSetBacksOffWhenAQuotaRefusesAndSaysWhy(t *testing.T) {
	r := newRig(t)
	r.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: tight}, spec: {hard: {pods: "0"}}, status: {hard: {pods: "0"}, used: {pods: "0"}}}`)
	o := r.start("operator")
	r.apply(podSet("web", "replicas: 20"))
	r.awaitPodSet("web", "WriteRefused", 0, 0)
	event := r.AwaitEvent(t, r.ns, "web", "WriteRefused")
	if event.Type != "Warning" || !strings.Contains(event.Message, "exceeded quota: tight") {
		t.Errorf("the event is %s: %s", event.Type, event.Message)
	}
	// Each of these wakes the controller. A slow machine may see a few timed attempts as well.
	for i := range 20 {
		r.apply(strings.Replace(podSet("web", "replicas: 20"), "name: web", fmt.Sprintf("name: web, labels: {poke: p%d}", i), 1))
	}
	if n := r.created(o.user, "pods"); n > 4 {
		t.Errorf("%d attempts to create a pod", n)
	}
	r.kubectl("delete", "quota/tight")
	r.awaitPodSet("web", "WaitingForPods", 20, 0)
}

func TestPodSetSlowsDownWhenPodsKeepFinishing(t *testing.T) {
	r := newRig(t)
	r.start("operator")
	r.apply(podSet("web", "replicas: 1"))
	// The test plays a node that rejects every pod.
	lab.Eventually(t, func() error {
		var pods corev1.PodList
		lab.Must(t, r.Client.List(t.Context(), &pods, client.InNamespace(r.ns)))
		for _, pod := range pods.Items {
			pod.Status.Phase = corev1.PodFailed
			_ = r.Client.Status().Update(t.Context(), &pod) // it may have been replaced already
		}
		if !slices.ContainsFunc(r.Events(t, r.ns, "web"), func(e corev1.Event) bool { return e.Reason == "PodsKeepFinishing" }) {
			return errors.New("replacements have not slowed down")
		}
		return nil
	})
}

func TestCRDsRefuseWhatCannotWork(t *testing.T) {
	r := newRig(t)
	long := strings.Repeat("a", 64)
	for manifest, want := range map[string]string{
		podSet("a", "replicas: -1"):                                "greater than or equal to 0",
		podSet("a", "replicas: 10001"):                             "less than or equal to 10000",
		podSet(long, ""):                                           "at most 63 characters",
		podSet("a", "template: {spec: {containers: []}}"):          "at least 1 items",
		podSet("a", "template: {spec: {containers: [{name: c}]}}"): "image: Required",
		myKind("a", "replicas: 1"):                                 "deploymentName: Required",
		myKind("a", "deploymentName: "+long):                       "63",
		myKind("a", "deploymentName: Web_1"):                       "should match",
		myKind("a", "deploymentName: a, replicas: -1"):             "greater than or equal to 0",
	} {
		if err := r.TryApply(r.ns, manifest); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", manifest, err, want)
		}
	}
}

func TestRestartOverSettledWorkloadsWritesNothing(t *testing.T) {
	r := newRig(t)
	first := r.start("first")
	r.apply(podSet("set", "replicas: 2") + myKind("mine", "deploymentName: web") + podSet("broken", "template: {spec: {oops: 1, containers: [{name: c, image: i}]}}"))
	r.setStatus(ready, slices.Concat(r.pods("podset", "set", 2), r.pods(deploymentLabel, "web", 1))...)
	r.awaitPodSet("set", "PodsReady", 2, 2)
	r.awaitMyKind("mine", "PodsReady", 1)
	r.awaitPodSet("broken", "InvalidTemplate", 0, 0)
	r.AwaitEvent(t, r.ns, "broken", "InvalidTemplate")
	first.Stop(t)

	// Once the second has dealt with two newer objects, it has seen the older ones.
	second := r.start("second")
	r.apply(podSet("probe", "replicas: 1") + myKind("probe", "deploymentName: probe"))
	r.awaitPodSet("probe", "WaitingForPods", 1, 0)
	r.awaitMyKind("probe", "WaitingForPods", 0)
	// A write that the stop cut short would be logged without its name.
	r.AwaitEvent(t, r.ns, "probe", "Created", "pod")
	r.AwaitEvent(t, r.ns, "probe", "Created", "deployment")
	second.Stop(t)
	for _, write := range r.Writes(t, second.user) {
		if !strings.HasPrefix(write.Name, "probe") {
			t.Errorf("it wrote: %s %s", write, write.Name)
		}
	}
}

func TestWorkloadsCarryOnWithoutRightsForEvents(t *testing.T) {
	r := newRig(t)
	o := r.startWith(r.account("operator", rules).Kubeconfig)
	r.apply(podSet("a", "replicas: 1") + podSet("b", "replicas: 1"))
	r.awaitPodSet("a", "WaitingForPods", 1, 0)
	r.awaitPodSet("b", "WaitingForPods", 1, 0)
	lab.Eventually(t, func() error {
		if n := o.Metric(t, "signpost_events_total", `result="failed"`); n < 2 {
			return fmt.Errorf("%v events have failed", n)
		}
		return nil
	})
	o.AwaitLog(t, "events are forbidden")
	equal(t, "mentions", strings.Count(o.AwaitReady(t).Logs(), "events are forbidden"), 1)
}
