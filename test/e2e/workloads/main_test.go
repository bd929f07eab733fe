package workloads_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/mykind"
	"github.com/signpost-dev/signpost/internal/api/podset"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

func TestMain(m *testing.M) {
	if err := errors.Join(podset.AddToScheme(cluster.Scheme), mykind.AddToScheme(cluster.Scheme)); err != nil {
		panic(err)
	}
	lab.Main(m)
}

// The garbage collector starts after the CRDs, since it looks for new kinds only twice a minute.
var shared = lab.Shared(func(t lab.T) *cluster.Cluster {
	c := cluster.New(t)
	c.InstallCRDs(t, lab.Path(t, "deploy", "crds", "sample.oudishen.net_podsets.yaml"), lab.Path(t, "deploy", "crds", "mygroup.k8s.io_mykinds.yaml"))
	c.StartControllerManager(t, "deployment", "replicaset", "garbagecollector")
	return c
})

// rules are all the rights that the workloads need, as docs/workloads.md lists them.
const rules = `
- {apiGroups: [sample.oudishen.net], resources: [podsets], verbs: [get, list, watch, patch]}
- {apiGroups: [sample.oudishen.net], resources: [podsets/status, podsets/finalizers], verbs: [update]}
- {apiGroups: [mygroup.k8s.io], resources: [mykinds], verbs: [get, list, watch]}
- {apiGroups: [mygroup.k8s.io], resources: [mykinds/status, mykinds/finalizers], verbs: [update]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch, create, delete]}
- {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}`

const eventRules = `
- {apiGroups: [""], resources: [events], verbs: [get, create, patch]}`

// rig is one namespace of the shared cluster.
type rig struct {
	*cluster.Cluster
	t  testing.TB
	ns string
}

func newRig(t testing.TB) *rig {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	c := shared(t)
	return &rig{c, t, c.Namespace(t)}
}

// account returns a ServiceAccount with these rights in the namespace and no others.
func (r *rig) account(name, rules string) cluster.User {
	r.apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]s},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}, subjects: [{kind: ServiceAccount, name: %[1]s}]}
`, name))
	r.apply("apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: " + name + "}\nrules:" + rules)
	return r.ServiceAccount(r.t, r.ns, name)
}

// replica is a running operator and who it is to the API server.
type replica struct {
	*lab.Operator
	user string
}

func (r *rig) start(name string, args ...string) replica {
	user := r.account(name, rules+eventRules)
	return replica{r.startWith(user.Kubeconfig, args...), user.Name}
}

func (r *rig) startWith(kubeconfig string, args ...string) *lab.Operator {
	return lab.SignpostEnv(r.t, []string{"POD_NAMESPACE=" + r.ns},
		append([]string{"run", "--dns=false", "--enable=workloads", "--kubeconfig", kubeconfig, "--namespace", r.ns}, args...)...)
}

func (r *rig) apply(manifests string) {
	r.t.Helper()
	r.ApplyIn(r.t, r.ns, manifests)
}

func (r *rig) kubectl(args ...string) string {
	r.t.Helper()
	return r.Kubectl(r.t, append([]string{"-n", r.ns}, args...)...)
}

func podSet(name, spec string) string {
	return "{apiVersion: sample.oudishen.net/v1alpha1, kind: PodSet, metadata: {name: " + name + "}, spec: {" + spec + "}}\n---\n"
}

func myKind(name, spec string) string {
	return "{apiVersion: mygroup.k8s.io/v1beta1, kind: MyKind, metadata: {name: " + name + "}, spec: {" + spec + "}}\n---\n"
}

// await waits until the named object satisfies ok, and returns it.
func await[T any, P interface {
	*T
	client.Object
}](r *rig, name string, ok func(P) bool) (o P) {
	r.t.Helper()
	lab.Eventually(r.t, func() error {
		o = new(T)
		if err := r.Client.Get(r.t.Context(), types.NamespacedName{Namespace: r.ns, Name: name}, o); err != nil || ok(o) {
			return err
		}
		o.SetManagedFields(nil)
		return fmt.Errorf("not as wanted: %+v", o)
	})
	return o
}

func (r *rig) awaitGone(name string, o client.Object) {
	r.t.Helper()
	lab.Eventually(r.t, func() error {
		if err := r.Client.Get(r.t.Context(), types.NamespacedName{Namespace: r.ns, Name: name}, o); err != nil {
			return client.IgnoreNotFound(err)
		}
		return fmt.Errorf("%T %s is still there", o, name)
	})
}

// says checks the reason of Ready, and that the other conditions do not contradict it.
func says(conditions []metav1.Condition, reason string) bool {
	ready := meta.FindStatusCondition(conditions, "Ready")
	return ready != nil && ready.Reason == reason &&
		(ready.Status == metav1.ConditionTrue) == (reason == "PodsReady") &&
		(len(conditions) == 1) == (reason == "PodsReady") && len(conditions) <= 2
}

// pods waits until n pods that are not being deleted have the label, and none of them is one of except.
func (r *rig) pods(label, value string, n int, except ...corev1.Pod) []corev1.Pod {
	r.t.Helper()
	var list corev1.PodList
	lab.Eventually(r.t, func() error {
		lab.Must(r.t, r.Client.List(r.t.Context(), &list, client.InNamespace(r.ns), client.MatchingLabels{label: value}))
		list.Items = slices.DeleteFunc(list.Items, func(p corev1.Pod) bool { return p.DeletionTimestamp != nil })
		if len(list.Items) != n || slices.ContainsFunc(except, func(p corev1.Pod) bool { return slices.Contains(names(list.Items), p.Name) }) {
			return fmt.Errorf("pods are %v; want %d, and none of %v", names(list.Items), n, names(except))
		}
		return nil
	})
	return list.Items
}

func names(pods []corev1.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names
}

const ready = `{"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}`

// setStatus plays the kubelet.
func (r *rig) setStatus(status string, pods ...corev1.Pod) {
	r.t.Helper()
	for _, pod := range pods {
		lab.Must(r.t, r.Client.Status().Patch(r.t.Context(), &pod, client.RawPatch(types.MergePatchType, []byte(`{"status": `+status+`}`))))
	}
}

// bind plays the scheduler.
func (r *rig) bind(pod corev1.Pod, node string) {
	r.t.Helper()
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Kind: "Node", Name: node}}
	lab.Must(r.t, r.Clientset.CoreV1().Pods(r.ns).Bind(r.t.Context(), binding, metav1.CreateOptions{}))
	// The API server takes a deletion's grace period from its cache, and gives none to a pod that is unbound there.
	lab.Eventually(r.t, func() error {
		cached, err := r.Clientset.CoreV1().Pods(r.ns).Get(r.t.Context(), pod.Name, metav1.GetOptions{ResourceVersion: "0"})
		if err == nil && cached.Spec.NodeName != node {
			return errors.New("the API server's cache has not seen the binding")
		}
		return err
	})
}

// created counts a user's attempts to create objects of one resource.
func (r *rig) created(user, resource string) int {
	return len(slices.DeleteFunc(r.Writes(r.t, user), func(q cluster.Request) bool { return q.Verb != "create" || q.Resource != resource }))
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
