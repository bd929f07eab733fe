package sources_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

// BenchmarkUnrelatedPods reports the resident memory that 10,000 unrelated pods
// add, at its peak. Run it with -benchtime=1x, on Linux.
func BenchmarkUnrelatedPods(b *testing.B) {
	c := cluster.New(b)
	namespace := c.Namespace(b)
	// peak is the median of five starts.
	peak := func(manifests ...string) float64 {
		var samples []float64
		for range 5 {
			s := &site{Cluster: c, t: b, namespace: namespace, bind: lab.BIND(b, zone), user: c.NewUser(b)}
			s.apply(manifests...)
			s.start().await("proxy", "192.0.2.1")
			_, after, _ := strings.Cut(lab.ReadFile(b, fmt.Sprintf("/proc/%d/status", s.operator.PID())), "VmHWM:")
			kib, err := strconv.ParseFloat(strings.Fields(after)[0], 64)
			lab.Must(b, err)
			samples = append(samples, kib/1024)
			s.operator.Stop(b)
			s.bind.Kill()
		}
		slices.Sort(samples)
		return samples[len(samples)/2]
	}
	idle, following := []string{fixed("proxy", "192.0.2.1")}, []string{proxy, pod("proxy-1", "proxy", "none", "192.0.2.1", "True")}
	idleBefore, followingBefore := peak(idle...), peak(following...)
	createPods(b, c, namespace, 10_000)
	b.ReportMetric(peak(idle...)-idleBefore, "MiB-added-idle")
	b.ReportMetric(peak(following...)-followingBefore, "MiB-added-following")
	b.ReportMetric(0, "ns/op")
}

// createPods makes pods with the labels and about the size of real ones.
func createPods(b *testing.B, c *cluster.Cluster, namespace string, n int) {
	var env []corev1.EnvVar
	for i := range 30 {
		env = append(env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: strings.Repeat("v", 40)})
	}
	var group errgroup.Group
	group.SetLimit(8)
	for i := range n {
		group.Go(func() error {
			app := fmt.Sprint("application-", i/5)
			_, err := c.Clientset.CoreV1().Pods(namespace).Create(context.Background(), &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{GenerateName: app + "-7d4b9c6f58-", Labels: map[string]string{
					"app": app, "app.kubernetes.io/instance": app, "app.kubernetes.io/managed-by": "Helm", "pod-template-hash": "7d4b9c6f58",
				}},
				Spec: corev1.PodSpec{NodeName: fmt.Sprint("worker-", i%100), Containers: []corev1.Container{{Name: "main", Image: "none", Env: env}}},
			}, metav1.CreateOptions{})
			return err
		})
	}
	lab.Must(b, group.Wait())
}

// BenchmarkFailover reports the time from writing a pod's readiness to the new answer from BIND.
func BenchmarkFailover(b *testing.B) {
	s := newSite(b, cluster.Shared(b)).start()
	s.apply(proxy, pod("proxy-1", "proxy", "none", "192.0.2.1", "True"))
	s.await("proxy", "192.0.2.1")
	var took []time.Duration
	for n := 2; n <= 21; n++ {
		took = append(took, s.failOver(n))
	}
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "ms-median")
	b.ReportMetric(took[len(took)-1].Seconds()*1000, "ms-worst")
	b.ReportMetric(0, "ns/op")
}
