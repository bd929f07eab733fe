package hook

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
)

// watchRequest identifies one of the watches that together cover a scope.
type watchRequest struct{ namespace, fields string }

// sharedWatch watches one scope of one kind for all the bindings that ask for it. It
// keeps no objects, so that a binding that wants none costs no memory for them.
type sharedWatch struct {
	api      *cluster
	resource resource
	scope    scope
	monitors []*monitor

	// pendingLists counts the requests that have not yet given their first list.
	pendingLists atomic.Int64
	// listed is closed when pendingLists first reaches zero, and failed at the first error.
	listed, failed         chan struct{}
	listedOnce, failedOnce sync.Once
}

func newSharedWatch(api *cluster, s scope) *sharedWatch {
	return &sharedWatch{api: api, scope: s, listed: make(chan struct{}), failed: make(chan struct{})}
}

// resolveWithRetry finds the kind of a binding, and retries while the API server does not answer.
// A kind that does not exist is an error, unless waitForKind is set.
func (c *cluster) resolveWithRetry(ctx context.Context, m *monitor, waitForKind bool) (resource, error) {
	for failures := 1; ctx.Err() == nil; failures++ {
		r, err := c.resolve(m.apiVersion, m.kind)
		if err == nil || !waitForKind && fault.Of(err, "").Kind == fault.Person {
			return r, err
		}
		if failures == 1 {
			m.hook.log.Error("cannot watch; still trying", "binding", m.name, "error", err)
		}
		wait.Sleep(ctx, fault.Backoff(500*time.Millisecond, 8*time.Second, failures))
	}
	return resource{}, ctx.Err()
}

// awaitLists waits until all watches have listed their objects, and returns false if it gave up.
func awaitLists(ctx context.Context, watches []*sharedWatch, giveUpOnFailure bool) bool {
	for _, w := range watches {
		var failed chan struct{}
		if giveUpOnFailure {
			failed = w.failed
		}
		select {
		case <-w.listed:
		case <-failed:
			return false
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// run returns when ctx has ended.
func (w *sharedWatch) run(ctx context.Context) {
	if w.resource.namespaced && w.scope.namespaceLabels != "" {
		w.watchMatchingNamespaces(ctx)
		return
	}
	namespaces := w.scope.namespaces
	if len(namespaces) == 0 || !w.resource.namespaced {
		namespaces = []string{metav1.NamespaceAll}
	}
	var wg sync.WaitGroup
	allStarted := w.expectList()
	for _, namespace := range namespaces {
		w.watchNamespace(ctx, &wg, namespace)
	}
	allStarted()
	wg.Wait()
}

// expectList keeps w.listed open until the returned function is called.
func (w *sharedWatch) expectList() func() {
	w.pendingLists.Add(1)
	return sync.OnceFunc(func() {
		if w.pendingLists.Add(-1) == 0 {
			w.listedOnce.Do(func() { close(w.listed) })
		}
	})
}

func (w *sharedWatch) watchNamespace(ctx context.Context, wg *sync.WaitGroup, namespace string) {
	for _, fields := range w.scope.fields {
		request, listed := watchRequest{namespace, fields}, w.expectList()
		wg.Go(func() {
			defer listed() // in case the namespace stops matching first
			w.listAndWatch(ctx, w.resource, w.scope.labels, request, watchHandlers{
				put:    func(o object) { w.eachMonitor(func(m *monitor) { m.put(ctx, request, o) }) },
				remove: func(o object) { w.eachMonitor(func(m *monitor) { m.remove(ctx, o) }) },
				listed: func(present map[types.NamespacedName]bool) {
					w.eachMonitor(func(m *monitor) { m.removeMissing(request, present) })
					listed()
				},
			})
		})
	}
}

func (w *sharedWatch) eachMonitor(do func(*monitor)) {
	for _, m := range w.monitors {
		do(m)
	}
}

var namespaceResource = resource{gvr: schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, kind: "Namespace"}

// watchMatchingNamespaces watches each namespace for as long as its labels match.
func (w *sharedWatch) watchMatchingNamespaces(ctx context.Context) {
	stops := map[string]func(){}
	start := func(namespace string) {
		if stops[namespace] != nil || len(w.scope.namespaces) > 0 && !slices.Contains(w.scope.namespaces, namespace) {
			return
		}
		ctx, cancel := context.WithCancel(ctx)
		wg := new(sync.WaitGroup)
		stops[namespace] = func() { cancel(); wg.Wait() }
		w.watchNamespace(ctx, wg, namespace)
	}
	stop := func(namespace string, namespaceDeleted bool) {
		if stops[namespace] == nil {
			return
		}
		stops[namespace]()
		delete(stops, namespace)
		if !namespaceDeleted {
			w.eachMonitor(func(m *monitor) { m.forgetNamespace(namespace) })
			return
		}
		// The objects were deleted with the namespace, and their own events may not have arrived yet.
		for _, fields := range w.scope.fields {
			w.eachMonitor(func(m *monitor) { m.removeMissing(watchRequest{namespace, fields}, nil) })
		}
	}
	listed := w.expectList()
	w.listAndWatch(ctx, namespaceResource, w.scope.namespaceLabels, watchRequest{}, watchHandlers{
		put:    func(o object) { start(o.key.Name) },
		remove: func(o object) { stop(o.key.Name, o.terminating) },
		listed: func(present map[types.NamespacedName]bool) {
			for namespace := range stops {
				if !present[types.NamespacedName{Name: namespace}] {
					stop(namespace, false)
				}
			}
			listed()
		},
	})
	for _, stop := range stops {
		stop()
	}
}

// watchHandlers are called from one goroutine.
type watchHandlers struct {
	put, remove func(object)
	// listed is called after put has been called for every object of a complete list.
	listed func(present map[types.NamespacedName]bool)
}

// listAndWatch returns when ctx has ended.
func (w *sharedWatch) listAndWatch(ctx context.Context, r resource, labels string, request watchRequest, on watchHandlers) {
	var present map[types.NamespacedName]bool // nil between lists
	var lastError string
	report := func(err error) {
		if err.Error() != lastError {
			lastError = err.Error()
			w.reportFailure(err)
		}
	}
	convert := func(value metav1.Object, then func(object)) {
		u := &value.(*untypedObject).Unstructured
		u.SetGroupVersionKind(r.gvr.GroupVersion().WithKind(r.kind))
		if o, err := objectOf(u); err != nil {
			report(err)
		} else {
			then(o)
		}
	}
	informer := listwatch.Informer{
		API: listwatch.API{
			Groups: []string{r.gvr.Group}, Version: r.gvr.Version, Resource: r.gvr.Resource,
			BuiltIn: r.gvr.Group == "", Cluster: !r.namespaced, Large: true,
			New: func() metav1.Object { return &untypedObject{} },
		},
		Namespace: request.namespace, Labels: labels, Fields: request.fields,
		Begin: func(schema.GroupVersion) { present = map[types.NamespacedName]bool{} },
		Set: func(value metav1.Object, err error) {
			if present != nil {
				present[types.NamespacedName{Namespace: value.GetNamespace(), Name: value.GetName()}] = true
			}
			if err != nil {
				report(err)
				return
			}
			convert(value, on.put)
		},
		Delete: func(value metav1.Object) { convert(value, on.remove) },
		Current: func() {
			on.listed(present)
			present, lastError = nil, ""
		},
		Failed: report,
	}
	if r.listOnly {
		w.api.poll(ctx, r, informer)
	} else {
		w.api.watches.Inform(ctx, informer)
	}
}

// poll lists a kind that cannot be watched at intervals, and passes each list to the informer, until ctx ends.
func (c *cluster) poll(ctx context.Context, r resource, in listwatch.Informer) {
	const interval, timeout = 8 * time.Second, 2 * time.Minute
	for more := true; more; more = wait.Sleep(ctx, interval) {
		limited, cancel := context.WithTimeout(ctx, timeout)
		list, err := c.dynamic.Resource(r.gvr).Namespace(in.Namespace).List(limited, metav1.ListOptions{LabelSelector: in.Labels, FieldSelector: in.Fields})
		cancel()
		if ctx.Err() != nil {
			return
		} else if err != nil {
			in.Failed(err)
			continue
		}
		in.Begin(r.gvr.GroupVersion())
		for _, o := range list.Items {
			in.Set(&untypedObject{o}, nil)
		}
		in.Current()
	}
}

func (w *sharedWatch) reportFailure(err error) {
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("allow the hooks' ServiceAccount to list and watch: %w", err)
	}
	w.eachMonitor(func(m *monitor) { m.hook.log.Error("cannot watch; still trying", "binding", m.name, "error", err) })
	w.failedOnce.Do(func() { close(w.failed) })
}

// untypedObject is an Unstructured that can be decoded without a kind, which the items of built-in lists lack.
type untypedObject struct{ unstructured.Unstructured }

func (o *untypedObject) UnmarshalJSON(data []byte) error { return utiljson.Unmarshal(data, &o.Object) }

func objectOf(u *unstructured.Unstructured) (object, error) {
	text, err := u.MarshalJSON()
	return object{
		key: types.NamespacedName{Namespace: u.GetNamespace(), Name: u.GetName()},
		uid: u.GetUID(), version: u.GetResourceVersion(), json: text,
		secret: u.GetKind() == "Secret", terminating: u.GetDeletionTimestamp() != nil,
	}, err
}
