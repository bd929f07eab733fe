package hooks_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/test/lab"
)

func TestChartServesWebhooksWithACertificateFromSignpost(t *testing.T) {
	r := newFixture(t)
	group := r.ns + ".example.com"
	r.ApplyCRDs(t, thingsCRD(group, "v1"))
	r.apply("{apiVersion: " + group + "/v1, kind: Thing, metadata: {name: old}, trail: old}")
	script := func(config, body string) string {
		return fmt.Sprintf("%q", "#!/bin/sh\n[ \"$1\" = --config ] && exec cat <<END\nconfigVersion: v1\n"+strings.ReplaceAll(config, "$NS", r.ns)+"\nEND\n"+body)
	}
	values := lab.WriteFile(t, t.TempDir(), "values.yaml", `
crds: {skip: [signpost.dev, externaldns.k8s.io]}
hooks:
  enabled: true
  scripts:
    refuse.sh: `+script("kubernetesValidating: ["+admission("refuse.example.com", "")+"]", refuseAll)+`
    convert.sh: `+script("kubernetesCustomResourceConversion: [{name: a, crdName: things."+group+", conversions: [{fromVersion: v1, toVersion: v2}]}]", appendToTrail))
	install := []string{"upgrade", "--install", "signpost", lab.Path(t, "deploy", "chart"), "--namespace=" + r.ns, "--values=" + values}
	if got := lab.Exec(t, r.Command("helm", install...)); !strings.Contains(got.Stderr, "set certificates.enabled") {
		t.Fatalf("without certificates, helm gave %+v", got)
	}
	install = append(install, "--set=certificates.enabled=true,watchNamespace="+r.ns)
	lab.Output(t, r.Command("helm", install...))

	// From here the test does the kubelet's work: it runs the Job, and mounts the Deployment's volumes.
	jobs, err := r.Clientset.BatchV1().Jobs(r.ns).List(t.Context(), metav1.ListOptions{})
	lab.Must(t, err)
	job := jobs.Items[0].Spec.Template.Spec
	container := job.Containers[0]
	apply := lab.Command{Name: container.Command[0], Args: container.Command[1:], Env: []string{
		container.Env[0].Name + "=" + container.Env[0].Value, "KUBECONFIG=" + r.ServiceAccount(t, r.ns, job.ServiceAccountName).Kubeconfig, pathWithKubectl(t),
	}}
	lab.Eventually(t, func() error {
		if got := lab.Exec(t, apply); got.Code != 0 {
			return fmt.Errorf("the Job failed: %s", got.Stderr)
		}
		return nil
	})
	lab.SignpostEnv(t, []string{"POD_NAMESPACE=" + r.ns}, "run", "--kubeconfig="+r.Kubeconfig, "--namespace="+r.ns, "--enable=certificates", "--http01-address=")

	deployment, err := r.Clientset.AppsV1().Deployments(r.ns).Get(t.Context(), "signpost-hooks", metav1.GetOptions{})
	lab.Must(t, err)
	pod, address := deployment.Spec.Template.Spec, newLoopbackAddress()
	args := strings.Join(pod.Containers[0].Args, " ")
	for _, mount := range pod.Containers[0].VolumeMounts {
		for _, volume := range pod.Volumes {
			if volume.Name == mount.Name {
				args = strings.ReplaceAll(args, "="+mount.MountPath+" ", "="+r.mount(volume)+" ")
			}
		}
	}
	args = strings.NewReplacer("=:9115", "="+address+":9115", "=:9680", "="+address+":443").Replace(args)
	r.Kubectl(t, "-n", r.ns, "delete", "service", "signpost-hooks-webhook")
	r.routeService("signpost-hooks-webhook", address)
	account := r.ServiceAccount(t, r.ns, pod.ServiceAccountName)
	o := lab.SignpostEnv(t, []string{"POD_NAMESPACE=" + r.ns, "KUBECONFIG=" + account.Kubeconfig, "TMPDIR=" + t.TempDir()}, strings.Fields(args)...)
	t.Cleanup(func() { o.Stop(t) })
	o.AwaitReady(t)
	r.awaitAnswer(configMap("a", "1"), "not today")
	r.awaitValue("old a:v2", "things.v2."+group, "old", "-o", "jsonpath={.trail}")

	for _, right := range []string{"update mutatingwebhookconfigurations/signpost-hooks." + r.ns, "update validatingwebhookconfigurations/other", "update crd/other", "create certificates", "get secrets"} {
		if got := lab.Exec(t, r.Command("kubectl", append([]string{"-n", r.ns, "--as=" + account.Name, "auth", "can-i"}, strings.Fields(right)...)...)); got.Stdout != "no\n" {
			t.Errorf("may the hooks %s? %+v", right, got)
		}
	}
	lab.Output(t, r.Command("helm", "uninstall", "signpost", "--namespace="+r.ns))
	r.awaitAnswer(configMap("a", "1"), "admitted")
}

// mount writes the files of a ConfigMap or a Secret into a folder, once the object exists.
func (r *fixture) mount(volume corev1.Volume) string {
	dir := r.t.TempDir()
	if volume.ConfigMap != nil {
		files, err := r.Clientset.CoreV1().ConfigMaps(r.ns).Get(r.t.Context(), volume.ConfigMap.Name, metav1.GetOptions{})
		lab.Must(r.t, err)
		for name, content := range files.Data {
			lab.WriteFile(r.t, dir, name, content)
		}
	}
	if volume.Secret != nil {
		var secret *corev1.Secret
		lab.Eventually(r.t, func() (err error) {
			secret, err = r.Clientset.CoreV1().Secrets(r.ns).Get(r.t.Context(), volume.Secret.SecretName, metav1.GetOptions{})
			return err
		})
		for name, content := range secret.Data {
			lab.WriteFile(r.t, dir, name, string(content))
		}
	}
	return dir
}
