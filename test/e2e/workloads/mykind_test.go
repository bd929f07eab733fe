package workloads_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/api/mykind"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

const deploymentLabel = "example-controller.jetstack.io/deployment-name"

func (r *rig) awaitMyKind(name, reason string, ready int32) *mykind.MyKind {
	r.t.Helper()
	return await(r, name, func(m *mykind.MyKind) bool {
		return says(m.Status.Conditions, reason) && m.Status.ObservedGeneration == m.Generation && m.Status.ReadyReplicas == ready
	})
}

func (r *rig) awaitDeployment(name, image string, replicas int32) *appsv1.Deployment {
	r.t.Helper()
	return await(r, name, func(d *appsv1.Deployment) bool {
		return d.Spec.Template.Spec.Containers[0].Image == image && *d.Spec.Replicas == replicas
	})
}

func TestOriginalMyKindRunsScalesRenamesAndTakesItsPodsAlong(t *testing.T) {
	r := newRig(t)
	o := r.start("operator")
	r.apply(`
apiVersion: mygroup.k8s.io/v1beta1
kind: MyKind
metadata: {name: example}
spec: {deploymentName: example, replicas: 2}`)
	r.setStatus(ready, r.pods(deploymentLabel, "example", 2)...)
	owner := r.awaitMyKind("example", "PodsReady", 2)
	equal(t, "controlled", metav1.IsControlledBy(r.awaitDeployment("example", "nginx:latest", 2), owner), true)
	equal(t, "event", r.AwaitEvent(t, r.ns, "example", "Created").Message, `Created deployment "example"`)

	r.kubectl("scale", "mykind/example", "--replicas=3")
	r.pods(deploymentLabel, "example", 3)
	equal(t, "event", r.AwaitEvent(t, r.ns, "example", "Scaled").Message, `Scaled deployment "example" to 3 replicas`)

	r.apply(myKind("example", "deploymentName: renamed, replicas: 1"))
	r.pods(deploymentLabel, "renamed", 1)
	r.pods(deploymentLabel, "example", 0)
	equal(t, "event", r.AwaitEvent(t, r.ns, "example", "Deleted").Message, `Deleted deployment "example"`)

	r.kubectl("delete", "mykind/example")
	r.awaitGone("renamed", &appsv1.Deployment{})
	r.pods(deploymentLabel, "renamed", 0)
	for _, request := range r.Requests(t, o.user) {
		equal(t, "forbidden: "+request.String(), request.Code == 403, false)
	}
}

func TestMyKindKeepsItsDeploymentInShape(t *testing.T) {
	r := newRig(t)
	r.start("operator")
	spec := "deploymentName: web, template: {spec: {containers: [{name: c, image: %s}]}}"
	r.apply(myKind("mine", fmt.Sprintf(spec, "one")))
	r.awaitDeployment("web", "one", 1)
	r.apply(myKind("mine", fmt.Sprintf(spec, "two")))
	r.awaitDeployment("web", "two", 1)

	r.kubectl("patch", "deployment/web", "-p", `{"spec": {"replicas": 5, "template": {
		"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}, "spec": {"containers": [{"name": "c", "image": "edited"}]}}}}`)
	d := r.awaitDeployment("web", "two", 1)
	equal(t, "a rollout restart", d.Spec.Template.Annotations["kubectl.kubernetes.io/restartedAt"], "now")
	r.kubectl("delete", "deployment/web", "--wait=false")
	await(r, "web", func(next *appsv1.Deployment) bool { return next.UID != d.UID })
}

func TestMyKindRefusesAStrangersDeploymentAndKeepsItsOwn(t *testing.T) {
	r := newRig(t)
	r.start("operator")
	r.apply(myKind("mine", "deploymentName: own") + `{apiVersion: apps/v1, kind: Deployment, metadata: {name: theirs}, spec: {replicas: 0,
 selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: theirs}]}}}}`)
	own := r.awaitDeployment("own", "nginx:latest", 1)
	r.apply(myKind("mine", "deploymentName: theirs"))
	r.awaitMyKind("mine", "DeploymentNotOwned", 0)
	equal(t, "event", r.AwaitEvent(t, r.ns, "mine", "DeploymentNotOwned").Type, "Warning")
	equal(t, "its own", r.awaitDeployment("own", "nginx:latest", 1).UID, own.UID)
	r.kubectl("delete", "mykind/mine", "--cascade=foreground")
	equal(t, "generation of the stranger's", r.awaitDeployment("theirs", "theirs", 0).Generation, 1)
}

func TestNewMyKindsCostNoListOfDeployments(t *testing.T) {
	r := newRig(t)
	operator := r.start("operator")
	const count = 10
	for i := range count {
		name := fmt.Sprint("new", i)
		r.apply(myKind(name, "replicas: 0, deploymentName: "+name))
		await(r, name, func(m *mykind.MyKind) bool { return m.Status.DeploymentName == name })
	}
	lists := slices.DeleteFunc(r.Requests(t, operator.user), func(q cluster.Request) bool {
		return q.Verb != "list" || q.Resource != "deployments" || strings.Contains(q.URI, "labelSelector")
	})
	equal(t, "lists of all Deployments", len(lists), 0)
}

func TestMyKindTakesOverAndRemovesWhatTheOriginalControllerMade(t *testing.T) {
	r := newRig(t)
	r.apply(myKind("mine", "deploymentName: earlier, replicas: 2"))
	r.apply(myKind("mine", "deploymentName: current, replicas: 2"))
	owner := await(r, "mine", func(*mykind.MyKind) bool { return true })
	for _, name := range []string{"current", "earlier"} {
		r.apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment,
 metadata: {name: %[1]s, ownerReferences: [{apiVersion: mygroup.k8s.io/v1beta1, kind: MyKind, name: mine, uid: "%[2]s", controller: true}]},
 spec: {replicas: 2, selector: {matchLabels: {%[3]s: %[1]s}}, template: {metadata: {labels: {%[3]s: %[1]s}}, spec: {containers: [{name: nginx, image: "nginx:latest"}]}}}}`,
			name, owner.UID, deploymentLabel))
	}
	r.start("operator")
	r.setStatus(ready, r.pods(deploymentLabel, "current", 2)...)
	r.awaitMyKind("mine", "PodsReady", 2)
	r.awaitGone("earlier", &appsv1.Deployment{})
	equal(t, "generation, which a rollout would raise", r.awaitDeployment("current", "nginx:latest", 2).Generation, 1)
}
