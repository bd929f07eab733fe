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
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/signpost-dev/signpost/internal/api/mykind"
	"github.com/signpost-dev/signpost/internal/api/podset"
	"github.com/signpost-dev/signpost/internal/kube"
)

const (
	// workers keeps one large or slow object from holding up the others.
	workers = 4
	// passTimeout bounds one pass over one object.
	passTimeout = 2 * time.Minute
)

// cluster is what a controller works with.
type cluster struct {
	cached client.Reader
	live   client.Reader
	writer client.Client
	events *kube.Recorder
	log    *slog.Logger
}

// kind describes a controller: an owner and the labelled children that it makes.
type kind struct {
	gvk          schema.GroupVersionKind
	owner, child client.Object
	childLabel   string
	// trim drops what is not read from a child before it is cached.
	trim       toolscache.TransformFunc
	reconciler func(cluster) reconcile.Reconciler
}

// Setup adds both controllers to env. Each starts when its CRD is installed.
func Setup(env *kube.Env) error {
	scheme := env.Manager.GetScheme()
	if err := errors.Join(podset.AddToScheme(scheme), mykind.AddToScheme(scheme)); err != nil {
		return err
	}
	for _, k := range []kind{
		{podset.GVK, &podset.PodSet{}, &corev1.Pod{}, podset.Label, trimPod, newPodSets},
		{mykind.GVK, &mykind.MyKind{}, &appsv1.Deployment{}, mykind.Label, cache.TransformStripManagedFields(), newMyKinds},
	} {
		env.Controllers(k.gvk.Kind, func(term context.Context, mgr manager.Manager) error { return k.start(term, env, mgr) })
	}
	return nil
}

// start runs the controller with a cache of its own, which holds no other
// children than labelled ones, and nothing at all on a standby.
func (k kind) start(term context.Context, env *kube.Env, mgr manager.Manager) error {
	log := env.Log.With("kind", k.gvk.Kind)
	if served, err := env.Served(term, k.gvk); err != nil && term.Err() == nil {
		log.Warn("cannot reach the API server; still trying", "error", err)
	} else if err == nil && !served {
		log.Info("waiting for the CRD; install it with: signpost manifests --crds | kubectl apply --server-side -f -")
	}
	if err := env.WaitForKind(term, k.gvk); err != nil {
		return err
	}
	labelled, err := labels.Parse(k.childLabel)
	if err != nil {
		return err
	}
	options := cache.Options{
		Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject:         map[client.Object]cache.ByObject{k.child: {Label: labelled, Transform: k.trim}},
	}
	if env.Namespace != "" {
		options.DefaultNamespaces = map[string]cache.Config{env.Namespace: {}}
	}
	own, err := cache.New(kube.Reconnecting(mgr.GetConfig(), log), options)
	if err != nil {
		return fmt.Errorf("set up the cache: %w", err)
	}
	if err := own.IndexField(term, k.child, byController, controllerUID); err != nil {
		return fmt.Errorf("set up the cache: %w", err)
	}
	c, err := controller.NewUnmanaged(k.gvk.Kind, controller.Options{
		Reconciler:              k.reconciler(cluster{own, mgr.GetAPIReader(), mgr.GetClient(), env.Events, log}),
		MaxConcurrentReconciles: workers,
		ReconciliationTimeout:   passTimeout,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, 8*time.Second),
		SkipNameValidation:      new(true),
		Logger:                  mgr.GetLogger(),
	})
	if err != nil {
		return err
	}
	toOwner := handler.EnqueueRequestForOwner(mgr.GetScheme(), mgr.GetRESTMapper(), k.owner, handler.OnlyControllerOwner())
	return errors.Join(
		c.Watch(source.Kind(own, k.owner, &handler.EnqueueRequestForObject{})),
		c.Watch(source.Kind(own, k.child, toOwner)),
		mgr.Add(own),
		mgr.Add(c),
	)
}

// byController indexes cached children by the UID of the object that controls them.
const byController = "controller"

func controllerUID(o client.Object) []string {
	for _, ref := range o.GetOwnerReferences() {
		if ref.Controller != nil && *ref.Controller {
			return []string{string(ref.UID)}
		}
	}
	return nil
}

// stillCurrent says whether the API server has the version of o that the cache gave.
func (c cluster) stillCurrent(ctx context.Context, o, scratch client.Object) (bool, error) {
	if err := c.live.Get(ctx, client.ObjectKeyFromObject(o), scratch); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return scratch.GetResourceVersion() == o.GetResourceVersion(), nil
}

// deleteExactly deletes o, and never a successor of the same name.
func (c cluster) deleteExactly(ctx context.Context, o client.Object) error {
	return c.writer.Delete(ctx, o, client.Preconditions{UID: new(o.GetUID())})
}
