package hook

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/wait"
)

// part is what one watch request covers of a scope.
type part struct{ namespace, fields string }

// feed watches one scope of one kind for all the bindings that ask for it. It
// keeps no objects, so that a binding that wants none costs no memory for them.
type feed struct {
	api      dynamic.Interface
	resource resource
	scope    scope
	monitors []*monitor

	// unlisted counts the watches that have not yet given their first list.
	unlisted   atomic.Int64
	listedOnce sync.Once
	listed     chan struct{}
	failedOnce sync.Once
	failed     chan struct{}
}

// run returns when ctx has ended.
func (f *feed) run(ctx context.Context) {
	if f.resource.namespaced && f.scope.namespaceLabels != "" {
		f.followNamespaces(ctx)
		return
	}
	namespaces := f.scope.namespaces
	if len(namespaces) == 0 || !f.resource.namespaced {
		namespaces = []string{metav1.NamespaceAll}
	}
	var wg sync.WaitGroup
	started := f.expectList()
	for _, namespace := range namespaces {
		f.watchNamespace(ctx, &wg, namespace)
	}
	started()
	wg.Wait()
}

// expectList keeps the feed from counting as listed until the function is called.
func (f *feed) expectList() func() {
	f.unlisted.Add(1)
	return sync.OnceFunc(func() {
		if f.unlisted.Add(-1) == 0 {
			f.listedOnce.Do(func() { close(f.listed) })
		}
	})
}

func (f *feed) watchNamespace(ctx context.Context, wg *sync.WaitGroup, namespace string) {
	for _, fields := range f.scope.fields {
		from, listed := part{namespace, fields}, f.expectList()
		wg.Go(func() {
			defer listed()
			f.watch(ctx, f.api.Resource(f.resource.gvr).Namespace(namespace), f.scope.labels, fields, sink{
				put:      func(o object) { f.each(func(m *monitor) { m.put(ctx, from, o) }) },
				remove:   func(o object) { f.each(func(m *monitor) { m.remove(ctx, o) }) },
				keepOnly: func(present map[types.NamespacedName]bool) { f.keepOnly(from, present); listed() },
			})
		})
	}
}

func (f *feed) each(do func(*monitor)) {
	for _, m := range f.monitors {
		do(m)
	}
}

func (f *feed) keepOnly(from part, present map[types.NamespacedName]bool) {
	f.each(func(m *monitor) { m.keepOnly(from, present) })
}

// followNamespaces watches each namespace for as long as its labels match.
func (f *feed) followNamespaces(ctx context.Context) {
	stops := map[string]func(){}
	leave := func(namespace string) {
		if stop := stops[namespace]; stop != nil {
			stop()
			delete(stops, namespace)
			for _, fields := range f.scope.fields {
				f.keepOnly(part{namespace, fields}, nil)
			}
		}
	}
	enter := func(namespace string) {
		if stops[namespace] != nil || len(f.scope.namespaces) > 0 && !slices.Contains(f.scope.namespaces, namespace) {
			return
		}
		ctx, cancel := context.WithCancel(ctx)
		wg := new(sync.WaitGroup)
		stops[namespace] = func() { cancel(); wg.Wait() }
		f.watchNamespace(ctx, wg, namespace)
	}
	listed := f.expectList()
	f.watch(ctx, f.api.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")), f.scope.namespaceLabels, "", sink{
		put:    func(o object) { enter(o.key.Name) },
		remove: func(o object) { leave(o.key.Name) },
		keepOnly: func(present map[types.NamespacedName]bool) {
			for namespace := range stops {
				if !present[types.NamespacedName{Name: namespace}] {
					leave(namespace)
				}
			}
			listed()
		},
	})
	for _, stop := range stops {
		stop()
	}
}

// watch lists and watches until ctx ends, and lists again whenever the watch cannot be resumed.
func (f *feed) watch(ctx context.Context, api dynamic.ResourceInterface, labels, fields string, into sink) {
	var last error
	requests := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			ctx, cancel := context.WithTimeout(ctx, listTimeout)
			defer cancel()
			o.LabelSelector, o.FieldSelector = labels, fields
			return api.List(ctx, o)
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			o.LabelSelector, o.FieldSelector = labels, fields
			return api.Watch(ctx, o)
		},
	}
	reflector := cache.NewReflectorWithOptions(requests, &unstructured.Unstructured{}, into, cache.ReflectorOptions{Name: f.resource.gvr.Resource})
	for failures := 0; ; {
		err := reflector.ListAndWatchWithContext(ctx)
		if ctx.Err() != nil {
			return
		}
		if failures++; err == nil {
			failures = 0
		} else if last == nil || err.Error() != last.Error() {
			f.report(err)
		}
		last = err
		if !wait.Sleep(ctx, fault.Backoff(500*time.Millisecond, 8*time.Second, failures)) {
			return
		}
	}
}

func (f *feed) report(err error) {
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("allow the hooks' ServiceAccount to list and watch: %w", err)
	}
	f.each(func(m *monitor) { m.hook.log.Error("cannot watch; still trying", "binding", m.name, "error", err) })
	f.failedOnce.Do(func() { close(f.failed) })
}

// sink is the store of a reflector, which calls it from one goroutine.
type sink struct {
	put, remove func(object)
	// keepOnly follows the puts of a complete list.
	keepOnly func(present map[types.NamespacedName]bool)
}

func (s sink) Add(o any) error    { return pass(o, s.put) }
func (s sink) Update(o any) error { return pass(o, s.put) }
func (s sink) Delete(o any) error { return pass(o, s.remove) }
func (sink) Resync() error        { return nil }

func (s sink) Replace(list []any, _ string) error {
	present := make(map[types.NamespacedName]bool, len(list))
	for _, o := range list {
		if err := pass(o, func(o object) { present[o.key] = true; s.put(o) }); err != nil {
			return err
		}
	}
	s.keepOnly(present)
	return nil
}

func pass(value any, to func(object)) error {
	u, ok := value.(*unstructured.Unstructured)
	if !ok {
		return fmt.Errorf("the watch gave a %T", value)
	}
	o, err := objectOf(u)
	if err == nil {
		to(o)
	}
	return err
}

func objectOf(u *unstructured.Unstructured) (object, error) {
	text, err := u.MarshalJSON()
	return object{
		key: types.NamespacedName{Namespace: u.GetNamespace(), Name: u.GetName()},
		uid: u.GetUID(), version: u.GetResourceVersion(), secret: u.GetKind() == "Secret", json: text,
	}, err
}
