package workloads_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/signpost-dev/signpost/test/lab"
)

// proxy returns a kubeconfig whose requests pass through intercept on their way to the API server.
func (r *rig) proxy(intercept func(w http.ResponseWriter, req *http.Request, next http.Handler)) string {
	target, err := url.Parse(r.Config.Host)
	lab.Must(r.t, err)
	next := httputil.NewSingleHostReverseProxy(target)
	next.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	next.Transport, err = rest.TransportFor(r.Config)
	lab.Must(r.t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { intercept(w, req, next) }))
	r.t.Cleanup(server.Close)
	return lab.WriteFile(r.t, r.t.TempDir(), "kubeconfig", fmt.Sprintf(
		"{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", server.URL))
}

func isPods(req *http.Request) bool { return strings.Contains(req.URL.Path+"/", "/pods/") }

// peak replays all changes to the namespace's pods from now on. The function gives the most that existed at once.
func (r *rig) peak() func() int {
	pods := r.Clientset.CoreV1().Pods(r.ns)
	none, err := pods.List(r.t.Context(), metav1.ListOptions{})
	lab.Must(r.t, err)
	// The API server ends a watch that falls behind, so it must be taken up again.
	changes, err := watchtools.NewRetryWatcherWithContext(r.t.Context(), none.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: pods.Watch})
	lab.Must(r.t, err)
	result := make(chan int, 1)
	go func() {
		defer close(result)
		now, most := 0, 0
		for change := range changes.ResultChan() {
			switch pod, _ := change.Object.(*corev1.Pod); {
			case pod != nil && pod.Name == "end":
				result <- most
				return
			case change.Type == watch.Added:
				now++
			case change.Type == watch.Deleted:
				now--
			}
			most = max(most, now)
		}
	}()
	return func() int {
		r.apply("{apiVersion: v1, kind: Pod, metadata: {name: end}, spec: {containers: [{name: c, image: i}]}}")
		return <-result
	}
}

// killAfter runs an operator until n of its writes to pods have been answered, and lets no others through.
func (r *rig) killAfter(n int32) {
	var begun, answered atomic.Int32
	o := r.startWith(r.proxy(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if isPods(req) && req.Method != http.MethodGet {
			if begun.Add(1) > n {
				http.Error(w, "cut off", http.StatusBadGateway)
				return
			}
			defer answered.Add(1)
		}
		next.ServeHTTP(w, req)
	}))
	o.Await(r.t, func() error {
		if answered.Load() < n {
			return fmt.Errorf("only %d writes", answered.Load())
		}
		return nil
	})
	o.Kill()
}

func TestPodSetNeverOvershootsWhenTheOperatorIsKilledMidway(t *testing.T) {
	r := newRig(t)
	peak := r.peak()
	for _, replicas := range []int32{200, 3} {
		r.apply(podSet("web", fmt.Sprint("replicas: ", replicas)))
		r.killAfter(70)
		o := r.startWith(r.Kubeconfig)
		r.awaitPodSet("web", "WaitingForPods", replicas, 0)
		r.pods("podset", "web", int(replicas))
		o.Kill()
	}
	equal(t, "most pods at once", peak(), 200)
}

// stalled is a watch that stops delivering once frozen is set.
type stalled struct {
	http.ResponseWriter
	frozen *atomic.Bool
}

func (s stalled) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s stalled) Write(p []byte) (int, error) {
	if s.frozen.Load() {
		return len(p), nil
	}
	return s.ResponseWriter.Write(p)
}

func TestPodSetNeverOvershootsOnAStaleCache(t *testing.T) {
	r := newRig(t)
	peak := r.peak()
	var frozen atomic.Bool
	r.startWith(r.proxy(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if isPods(req) && req.URL.Query().Has("watch") {
			w = stalled{w, &frozen}
		}
		next.ServeHTTP(w, req)
	}))
	r.apply(podSet("web", "replicas: 0"))
	r.awaitPodSet("web", "PodsReady", 0, 0)
	frozen.Store(true)
	for replicas := range int32(5) {
		r.apply(podSet("web", fmt.Sprint("replicas: ", replicas+1)))
		r.awaitPodSet("web", "WaitingForPods", replicas+1, 0)
	}
	equal(t, "most pods at once", peak(), 5)
}

func TestEachKindStartsWhenItsCRDAppears(t *testing.T) {
	r := newRig(t)
	var installed atomic.Bool
	o := r.startWith(r.proxy(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if !installed.Load() && strings.HasPrefix(req.URL.Path, "/apis/sample.oudishen.net") {
			next = http.NotFoundHandler()
		}
		next.ServeHTTP(w, req)
	}))
	r.apply(podSet("set", "replicas: 1") + myKind("mine", "deploymentName: web"))
	o.AwaitReady(t).AwaitLog(t, "waiting for the CRD")
	r.awaitMyKind("mine", "WaitingForPods", 0)
	installed.Store(true)
	r.awaitPodSet("set", "WaitingForPods", 1, 0)
}
