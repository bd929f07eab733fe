package install

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/signpost-dev/signpost/test/lab"
)

// renderPods gives the pods of the chart's Deployments, by the Deployment's name.
func renderPods(t *testing.T, helmFlags ...string) map[string]corev1.PodSpec {
	t.Helper()
	pods := map[string]corev1.PodSpec{}
	args := append([]string{"template", "signpost", lab.Path(t, "deploy", "chart")}, helmFlags...)
	for name, object := range byName(t, lab.Output(t, lab.Command{Name: "helm", Args: args})) {
		if strings.HasPrefix(name, "Deployment ") {
			var d appsv1.Deployment
			lab.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object, &d))
			pods[d.Name] = d.Spec.Template.Spec
		}
	}
	return pods
}

func TestAPodThatAnswersChallengesOrQueriesWaitsBeforeItStops(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]bool{
		"certificates.enabled=true":                                         true,
		"provider=builtin,zones={example.com},builtin.service.enabled=true": true,
		"certificates.enabled=true,certificates.http01=false":               false,
	} {
		hooks := renderPods(t, "--set="+values)["signpost"].Containers[0].Lifecycle
		if waits := hooks != nil && hooks.PreStop != nil && hooks.PreStop.Sleep != nil && hooks.PreStop.Sleep.Seconds > 0; waits != want {
			t.Errorf("with %s the lifecycle is %v", values, hooks)
		}
	}
}

func TestOpenShiftChoosesThePodsUser(t *testing.T) {
	t.Parallel()
	for flag, onOpenShift := range map[string]bool{"--api-versions=security.openshift.io/v1": true, "--set=openShift=true": true, "--set=openShift=false": false} {
		pods := renderPods(t, flag, "--set=workloads.enabled=true,hooks.enabled=true")
		if len(pods) != 3 {
			t.Fatalf("with %s there are %d Deployments", flag, len(pods))
		}
		for name, pod := range pods {
			outer, inner := pod.SecurityContext, pod.Containers[0].SecurityContext
			namesIDs := outer.RunAsUser != nil || outer.RunAsGroup != nil || outer.FSGroup != nil || inner.RunAsUser != nil || inner.RunAsGroup != nil
			if namesIDs == onOpenShift || !*outer.RunAsNonRoot {
				t.Errorf("with %s, %s has %v and %v", flag, name, outer, inner)
			}
		}
	}
}

func TestTheBuiltInRolesCoverCertificates(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	r.StartControllerManager(t, "clusterrole-aggregation")
	r.install(t, "replicas: 0\ncertificates: {enabled: true}")
	for _, role := range []string{"view", "edit", "admin"} {
		r.Kubectl(t, "create", "clusterrolebinding", role, "--clusterrole="+role, "--user="+role)
	}
	// The refusals come last, when the roles are known to be in force.
	for _, c := range []struct{ user, action, want string }{
		{"view", "list certificates.cert-manager.io", "yes"},
		{"edit", "create issuers.cert-manager.io", "yes"},
		{"admin", "update certificates.cert-manager.io --subresource=status", "yes"},
		{"view", "create certificates.cert-manager.io", "no"},
		{"admin", "list clusterissuers.cert-manager.io", "no"},
	} {
		lab.Eventually(t, func() error {
			answer := lab.Exec(t, r.Command("kubectl", append([]string{"auth", "can-i", "--as=" + c.user}, strings.Fields(c.action)...)...)).Stdout
			if strings.TrimSpace(answer) != c.want {
				return fmt.Errorf("may %s %s? %s", c.user, c.action, answer)
			}
			return nil
		})
	}
}
