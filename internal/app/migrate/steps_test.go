package migrate

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func stored(kind, name string) metav1.PartialObjectMetadata {
	return metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{Kind: kind}, ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func named(name string) corev1.LocalObjectReference { return corev1.LocalObjectReference{Name: name} }

// removalCommands gives the commands that remove a Helm release of external-dns, once its sidecar runs in signpost's pod.
func removalCommands(sidecar corev1.Container, objects ...metav1.PartialObjectMetadata) string {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "dns", Name: "external-dns"}}
	d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "external-dns"}, sidecar}
	d.Spec.Template.Spec.Volumes = []corev1.Volume{
		{Name: "files", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: named("files")}}},
		{Name: "unused", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: named("unused")}}},
		{Name: "projected", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
			Sources: []corev1.VolumeProjection{{Secret: &corev1.SecretProjection{LocalObjectReference: named("key")}}},
		}}},
	}
	old := &tool{kind: externalDNS, deployment: d, container: &d.Spec.Template.Spec.Containers[0], installer: installer{
		method: byHelm, release: client.ObjectKeyFromObject(d),
		stored: &storedRelease{namespace: "dns", objects: append(objects, stored("Deployment", d.Name))},
	}}
	r := &Result{Options: Options{Namespace: "dns"}, tools: []*tool{old}}
	r.carrySidecars(old)
	var commands []string
	for _, s := range r.removalSteps() {
		commands = append(commands, s.commands...)
	}
	return strings.Join(commands, "\n")
}

func TestRemovingAReleaseSparesWhatASidecarStillReads(t *testing.T) {
	got := removalCommands(corev1.Container{
		Name:         "webhook",
		EnvFrom:      []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: named("settings")}}},
		Env:          []corev1.EnvVar{{Name: "TOKEN", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: named("token")}}}},
		VolumeMounts: []corev1.VolumeMount{{Name: "files"}, {Name: "projected"}},
	}, stored("ConfigMap", "settings"), stored("ConfigMap", "files"), stored("ConfigMap", "unused"))
	for _, want := range []string{"configmap/settings helm.sh/resource-policy=keep", "secret/token helm.sh/resource-policy=keep",
		"configmap/files helm.sh/resource-policy=keep", "secret/key helm.sh/resource-policy=keep", "delete --ignore-not-found configmap/unused deployment/external-dns\n"} {
		if !strings.Contains(got, want) || strings.Contains(got, "helm uninstall") {
			t.Errorf("want %q and no uninstall, got:\n%s", want, got)
		}
	}
}

func TestRemovingAReleaseSparesWhatItsChartKeeps(t *testing.T) {
	kept := stored("ConfigMap", "kept")
	kept.Annotations = map[string]string{"helm.sh/resource-policy": "keep"}
	if got := removalCommands(corev1.Container{Name: "webhook"}, kept, stored("Secret", "token")); !strings.Contains(got, "delete --ignore-not-found deployment/external-dns\n") {
		t.Errorf("got:\n%s", got)
	}
}
