// Package install tests the chart, `signpost manifests` and the manifests in the docs, on real API servers.
package install

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

func TestMain(m *testing.M) { lab.Isolated(m) }

// home is the namespace that signpost is installed into.
const home = "signpost"

// release is an install on a cluster of its own. It stands in for the kubelet, which the lab lacks.
type release struct {
	*cluster.Cluster
	accounts []string // of the parts that were started
}

// chartPackage is the chart as users get it: an archive, outside the checkout.
var chartPackage = lab.Shared(func(t lab.T) string {
	dir := t.TempDir()
	lab.Output(t, lab.Command{Name: "helm", Args: []string{"package", lab.Path(t, "deploy", "chart"), "--version=1.2.3", "--destination=" + dir}})
	return filepath.Join(dir, "signpost-1.2.3.tgz")
})

func newRelease(t *testing.T, apiServerFlags ...string) *release {
	r := &release{Cluster: cluster.New(t, apiServerFlags...)}
	r.Apply(t, `{apiVersion: v1, kind: Namespace, metadata: {name: `+home+`, labels: {pod-security.kubernetes.io/enforce: restricted}}}`)
	return r
}

func (r *release) helm(t *testing.T, args ...string) string {
	t.Helper()
	return lab.Output(t, r.Command("helm", append(args, "--namespace="+home)...))
}

func (r *release) install(t *testing.T, values string, flags ...string) {
	t.Helper()
	r.helm(t, append([]string{"upgrade", "--install", "signpost", chartPackage(t), "--values=" + lab.WriteFile(t, t.TempDir(), "values.yaml", values)}, flags...)...)
}

var listenFlag = regexp.MustCompile(`^(--[\w-]+-address)=:\d+$`)

// part is a Deployment's process, with the address that took the place of each port, by flag.
type part struct {
	*lab.Operator
	addresses map[string]string
}

// start runs a Deployment's container as its ServiceAccount, with its own arguments and variables, and waits for
// its probes. Only what belongs to the pod is replaced: its ports and its mounted files.
func (r *release) start(t *testing.T, name string) part {
	t.Helper()
	deployment, err := r.Clientset.AppsV1().Deployments(home).Get(t.Context(), name, metav1.GetOptions{})
	lab.Must(t, err)
	r.admit(t, deployment)
	pod := deployment.Spec.Template.Spec
	container := pod.Containers[0]
	account := r.ServiceAccount(t, home, pod.ServiceAccountName)
	r.accounts = append(r.accounts, account.Name)

	p := part{addresses: map[string]string{}}
	args := slices.Clone(container.Args)
	for i, arg := range args {
		if match := listenFlag.FindStringSubmatch(arg); match != nil {
			p.addresses[match[1]] = lab.FreeAddr(t)
			if match[1] == "--http01-address" { // an EndpointSlice cannot lead to loopback
				p.addresses[match[1]] = fmt.Sprint(lab.PodAddress, ":", lab.FreePort(t))
			}
			args[i] = match[1] + "=" + p.addresses[match[1]]
		} else if arg == "--hooks-dir=/hooks" {
			args[i] = "--hooks-dir=" + r.mount(t, pod, "/hooks")
		}
	}
	p.Operator = lab.SignpostEnv(t, append(r.variables(t, container), "KUBECONFIG="+account.Kubeconfig), args...)
	p.Get(t, container.LivenessProbe.HTTPGet.Path)
	p.Get(t, container.ReadinessProbe.HTTPGet.Path)
	return p
}

// admit shows that the namespace's "restricted" Pod Security level lets the Deployment's pods in.
func (r *release) admit(t *testing.T, d *appsv1.Deployment) {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: d.Name}, Spec: d.Spec.Template.Spec}
	_, err := r.Clientset.CoreV1().Pods(home).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	lab.Must(t, err)
	if !*pod.Spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem {
		t.Errorf("%s can write to its root file system", d.Name)
	}
}

func (r *release) variables(t *testing.T, c corev1.Container) (env []string) {
	for _, from := range c.EnvFrom {
		secret, err := r.Clientset.CoreV1().Secrets(home).Get(t.Context(), from.SecretRef.Name, metav1.GetOptions{})
		lab.Must(t, err)
		for key, value := range secret.Data {
			env = append(env, key+"="+string(value))
		}
	}
	fields := map[string]string{"metadata.namespace": home, "metadata.name": "signpost-0", "status.podIP": lab.PodAddress}
	for _, v := range c.Env {
		if v.ValueFrom != nil {
			v.Value = fields[v.ValueFrom.FieldRef.FieldPath]
		}
		env = append(env, v.Name+"="+v.Value)
	}
	return env
}

// mount writes the ConfigMap that the pod mounts at path into a folder.
func (r *release) mount(t *testing.T, pod corev1.PodSpec, path string) string {
	mounts := pod.Containers[0].VolumeMounts
	name := mounts[slices.IndexFunc(mounts, func(m corev1.VolumeMount) bool { return m.MountPath == path })].Name
	source := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == name })].ConfigMap
	if *source.DefaultMode&0o005 != 0o005 {
		t.Errorf("the pod's user cannot run files of mode %o", *source.DefaultMode)
	}
	files, err := r.Clientset.CoreV1().ConfigMaps(home).Get(t.Context(), source.Name, metav1.GetOptions{})
	lab.Must(t, err)
	dir := t.TempDir()
	for name, content := range files.Data {
		lab.WriteFile(t, dir, name, content)
	}
	return dir
}

// checkNothingForbidden reads the API server's audit log for the parts that were started.
func (r *release) checkNothingForbidden(t *testing.T) {
	t.Helper()
	for _, account := range r.accounts {
		requests := r.Requests(t, account)
		if len(requests) == 0 {
			t.Errorf("%s made no request", account)
		}
		seen := map[cluster.Request]bool{}
		for _, request := range requests {
			if request.Code == http.StatusForbidden {
				key := cluster.Request{Verb: request.Verb, Group: request.Group, Resource: request.Resource}
				if !seen[key] {
					t.Errorf("%s was forbidden to %s", account, request)
				}
				seen[key] = true
			}
		}
	}
}
