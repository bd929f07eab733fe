// Package workload runs the PodSet and MyKind controllers.
//
// Both notice work through a cache and read the API server itself before they
// create or delete, so a stale cache can delay them but not mislead them.
package workload

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/signpost-dev/signpost/internal/api/mykind"
	"github.com/signpost-dev/signpost/internal/api/podset"
	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/kube/cache"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
)

const (
	// workers keeps one large or slow object from holding up the others.
	workers = 4
	// passTimeout bounds one pass over one object.
	passTimeout = 2 * time.Minute
)

// cluster is what a controller works with.
type cluster struct {
	cached *cache.Cache
	live   client.Client
	events *kube.Recorder
	log    *slog.Logger
	// serverNow is the time by the API server's clock.
	serverNow func() time.Time
}

// controller runs one kind: an owner, and the labelled children that it makes.
type controller struct {
	gvk          schema.GroupVersionKind
	resource     string
	owner, child client.Object
	// children says which children are cached.
	children   cache.Kind
	reconciler func(cluster) reconcile.Reconciler
}

// Setup adds both controllers to env. Each starts when its CRD is installed.
func Setup(env *kube.Env) error {
	scheme := env.Client.Scheme()
	if err := errors.Join(podset.AddToScheme(scheme), mykind.AddToScheme(scheme)); err != nil {
		return err
	}
	pods := cache.Kind{API: listwatch.API{Groups: []string{""}, Resource: "pods"}, Labels: podset.Label, Trim: trimPod}
	deployments := cache.Kind{API: listwatch.API{Groups: []string{appsv1.GroupName}, Resource: "deployments"}, Labels: mykind.Label}
	for _, c := range []controller{
		{podset.GVK, "podsets", &podset.PodSet{}, &corev1.Pod{}, pods, newPodSets},
		{mykind.GVK, "mykinds", &mykind.MyKind{}, &appsv1.Deployment{}, deployments, newMyKinds},
	} {
		env.WhileLeading(func(term context.Context) { c.run(term, env) })
	}
	return nil
}

func copyOf(empty client.Object) func() metav1.Object {
	return func() metav1.Object {
		o, _ := empty.DeepCopyObject().(metav1.Object)
		return o
	}
}

func (c controller) newCache(namespace string) *cache.Cache {
	owners := listwatch.API{Groups: []string{c.gvk.Group}, Version: c.gvk.Version, Resource: c.resource, Large: true, New: copyOf(c.owner)}
	children := c.children
	children.API.BuiltIn, children.API.Large, children.API.New = true, true, copyOf(c.child)
	children.Namespace, children.Indexes = namespace, map[string]func(client.Object) string{byController: controllerUID}
	return cache.New(cache.Kind{API: owners, Namespace: namespace}, children)
}

// run works until the term ends. The cache is the term's own, so a standby holds nothing.
func (c controller) run(term context.Context, env *kube.Env) {
	api := cluster{cached: c.newCache(env.Namespace), live: env.Client, events: env.Events, log: env.Log.With("kind", c.gvk.Kind), serverNow: env.ServerNow}
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[client.ObjectKey](100*time.Millisecond, 8*time.Second))
	api.cached.Observe(term, c.owner, func(key client.ObjectKey, _, _ client.Object) { queue.Add(key) })
	api.cached.Observe(term, c.child, func(key client.ObjectKey, before, after client.Object) {
		for _, child := range []client.Object{before, after} {
			if child == nil {
				continue
			}
			if owner := metav1.GetControllerOfNoCopy(child); owner != nil && owner.Kind == c.gvk.Kind {
				queue.Add(client.ObjectKey{Namespace: key.Namespace, Name: owner.Name})
			}
		}
	})
	var wg sync.WaitGroup
	defer wg.Wait()
	context.AfterFunc(term, queue.ShutDown)
	wg.Go(func() { api.cached.Run(term, env.ListWatch, api.logReads()) })
	for _, kind := range []client.Object{c.owner, c.child} {
		select {
		case <-api.cached.Listed(kind):
		case <-term.Done():
			return
		}
	}
	reconciler := c.reconciler(api)
	for range workers {
		wg.Go(func() {
			for key, stop := queue.Get(); !stop && term.Err() == nil; key, stop = queue.Get() {
				if result, err := c.pass(term, api, reconciler, key); err != nil && term.Err() == nil {
					api.log.Warn("will try again", "object", key.String(), "error", err)
					queue.AddRateLimited(key)
				} else if queue.Forget(key); result.RequeueAfter > 0 {
					queue.AddAfter(key, result.RequeueAfter)
				}
				queue.Done(key)
			}
		})
	}
}

// pass reconciles one owner or, if it cannot be decoded, says so on it.
func (c controller) pass(ctx context.Context, api cluster, reconciler reconcile.Reconciler, key client.ObjectKey) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	if cause := api.cached.DecodeError(c.owner, key); cause != nil {
		owner, _ := c.owner.DeepCopyObject().(client.Object)
		_ = api.cached.Get(ctx, key, owner) // Get repeats the cause, and gives the part that was decoded.
		message := fmt.Sprintf("this %s has a value that cannot be read, and is left alone until that is corrected: %.300v", c.gvk.Kind, cause)
		api.events.SetWarnings(kube.RefTo(c.gvk, owner), warningKey, kube.Warning{Reason: ReasonInvalidTemplate, Message: message})
		return reconcile.Result{}, nil
	}
	return reconciler.Reconcile(ctx, reconcile.Request{NamespacedName: key})
}

// logReads returns what logs when a resource can no longer be read, and when it can again.
func (c cluster) logReads() func(resource string, err error) {
	var failing sync.Map
	return func(resource string, err error) {
		if err == nil {
			if _, failed := failing.LoadAndDelete(resource); failed {
				c.log.Info("a kind can be read now", "resource", resource)
			}
			return
		}
		missing := errors.Is(err, listwatch.ErrNotServed)
		if wasMissing, known := failing.Swap(resource, missing); known && wasMissing == missing {
			return
		}
		if missing {
			c.log.Info("waiting for the CRD; install it with: signpost manifests --crds | kubectl apply --server-side -f -")
		} else {
			c.log.Warn("cannot read a kind; still trying", "resource", resource, "error", err)
		}
	}
}

// byController indexes cached children by the UID of the object that controls them.
const byController = "controller"

func controllerUID(o client.Object) string {
	if owner := metav1.GetControllerOfNoCopy(o); owner != nil {
		return string(owner.UID)
	}
	return ""
}

// isCurrent says whether the API server has the version of o that the cache gave.
func (c cluster) isCurrent(ctx context.Context, o, scratch client.Object) (bool, error) {
	if err := c.live.Get(ctx, client.ObjectKeyFromObject(o), scratch); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return scratch.GetResourceVersion() == o.GetResourceVersion(), nil
}

// deleteExactly deletes o, and never a successor of the same name.
func (c cluster) deleteExactly(ctx context.Context, o client.Object) error {
	return c.live.Delete(ctx, o, client.Preconditions{UID: new(o.GetUID())})
}
