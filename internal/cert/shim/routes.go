package shim

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signpost-dev/signpost/internal/cert/http01"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/kube/cache"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
)

// route is what is needed of an HTTPRoute or a GRPCRoute.
type route struct {
	kind            string
	namespace, name string
	created         time.Time
	parents         []gatewayv1.ParentReference
	hostnames       []gatewayv1.Hostname
}

// routeOf is false for the route of a challenge, which is temporary and adds no name to a certificate.
func routeOf(o client.Object) (_ route, ok bool) {
	r := route{namespace: o.GetNamespace(), name: o.GetName(), created: o.GetCreationTimestamp().Time}
	switch o := o.(type) {
	case *gatewayv1.HTTPRoute:
		r.kind, r.parents, r.hostnames = "HTTPRoute", o.Spec.ParentRefs, o.Spec.Hostnames
	case *gatewayv1.GRPCRoute:
		r.kind, r.parents, r.hostnames = "GRPCRoute", o.Spec.ParentRefs, o.Spec.Hostnames
	}
	return r, !strings.HasPrefix(r.name, http01.NamePrefix)
}

func trimRoute(o client.Object) {
	o.SetAnnotations(nil)
	o.SetLabels(nil)
	switch o := o.(type) {
	case *gatewayv1.HTTPRoute:
		o.Spec.Rules, o.Status = nil, gatewayv1.HTTPRouteStatus{}
	case *gatewayv1.GRPCRoute:
		o.Spec.Rules, o.Status = nil, gatewayv1.GRPCRouteStatus{}
	}
}

// parentID names a Gateway or a ListenerSet.
type parentID struct {
	kind string
	work.Key
}

func (r route) parentOf(ref gatewayv1.ParentReference) parentID {
	if ptr.Deref(ref.Group, gatewayv1.GroupName) != gatewayv1.GroupName {
		return parentID{}
	}
	namespace := cmp.Or(string(ptr.Deref(ref.Namespace, "")), r.namespace)
	return parentID{string(ptr.Deref(ref.Kind, kindGateway)), work.Key{Namespace: namespace, Name: string(ref.Name)}}
}

// What a pass needs, beside a route's parent, when it reads routes.
const (
	needRoutesOf      = "routes of "
	needRoutesListed  = "routes listed"
	needNamespaceKind = "Namespace"
)

// routes follows routes and namespaces from when the first parent asks for the names of its routes.
type routes struct {
	Config
	start func()
	cache *cache.Cache
	// answered is closed once each kind has been listed or refused.
	answered chan struct{}

	mu sync.Mutex
	// failures has why a resource cannot be read now.
	failures map[string]error
}

func newRoutes(ctx context.Context, c Config, running *sync.WaitGroup) *routes {
	api := func(resource string, newObject func() metav1.Object) cache.Kind {
		return cache.Kind{
			API:       listwatch.API{Groups: []string{gatewayv1.GroupName}, Resource: resource, Large: true, New: newObject},
			Namespace: c.Cluster.Env.Namespace, Trim: trimRoute,
		}
	}
	r := &routes{Config: c, answered: make(chan struct{}), failures: map[string]error{}, cache: cache.New(
		api("httproutes", func() metav1.Object { return &gatewayv1.HTTPRoute{} }),
		api("grpcroutes", func() metav1.Object { return &gatewayv1.GRPCRoute{} }),
		work.Namespaces(),
	)}
	r.start = sync.OnceFunc(func() {
		r.cache.Observe(ctx, &gatewayv1.HTTPRoute{}, r.routeChanged)
		r.cache.Observe(ctx, &gatewayv1.GRPCRoute{}, r.routeChanged)
		r.cache.Observe(ctx, &corev1.Namespace{}, func(key work.Key, _, _ client.Object) { c.Needs.Changed(needNamespaceKind, key) })
		running.Go(func() { r.cache.Run(ctx, c.Cluster.Env.ListWatch, r.reportRead) })
		running.Go(func() {
			r.cache.AwaitAnswers(ctx)
			close(r.answered)
		})
	})
	return r
}

func (r *routes) reportRead(resource string, err error) {
	r.Cluster.ReportRead(resource, err)
	r.mu.Lock()
	r.failures[resource] = err
	r.mu.Unlock()
	if err == nil {
		r.Needs.Changed(needRoutesListed, work.Key{})
	}
}

func (r *routes) routeChanged(_ work.Key, before, after client.Object) {
	if before != nil && after != nil && before.GetUID() == after.GetUID() && before.GetGeneration() == after.GetGeneration() {
		return
	}
	for _, o := range []client.Object{before, after} {
		if o == nil {
			continue
		}
		if route, ok := routeOf(o); ok {
			for _, ref := range route.parents {
				parent := route.parentOf(ref)
				r.Needs.Changed(needRoutesOf+parent.kind, parent.Key)
			}
		}
	}
}

// of returns the routes that name a parent, oldest first. It fails if some may be missing.
func (r *routes) of(ctx context.Context, reader work.Reader, parent parentID) (found []route, err error) {
	r.start()
	reader.Need(needRoutesOf+parent.kind, parent.Key)
	reader.Need(needRoutesListed, work.Key{})
	select {
	case <-r.answered:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var http gatewayv1.HTTPRouteList
	var grpc gatewayv1.GRPCRouteList
	for resource, list := range map[string]client.ObjectList{"httproutes": &http, "grpcroutes": &grpc} {
		if err := r.cache.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil && !r.notInstalled(resource) {
			return nil, err
		}
	}
	add := func(o client.Object) {
		route, ok := routeOf(o)
		if ok && slices.ContainsFunc(route.parents, func(ref gatewayv1.ParentReference) bool { return route.parentOf(ref) == parent }) {
			found = append(found, route)
		}
	}
	for i := range http.Items {
		add(&http.Items[i])
	}
	for i := range grpc.Items {
		add(&grpc.Items[i])
	}
	slices.SortFunc(found, func(a, b route) int {
		return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name), cmp.Compare(a.kind, b.kind))
	})
	return found, nil
}

func (r *routes) notInstalled(resource string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Is(r.failures[resource], listwatch.ErrNotServed)
}

// attaches judges by the specs alone. A route's status may not say so before the listener has its certificate.
func (r *routes) attaches(ctx context.Context, reader work.Reader, route route, parent parentID, l gatewayv1.Listener) (bool, error) {
	named := slices.ContainsFunc(route.parents, func(ref gatewayv1.ParentReference) bool {
		return route.parentOf(ref) == parent && ptr.Deref(ref.SectionName, l.Name) == l.Name && ptr.Deref(ref.Port, l.Port) == l.Port
	})
	allowed := ptr.Deref(l.AllowedRoutes, gatewayv1.AllowedRoutes{})
	kindAllowed := len(allowed.Kinds) == 0 || slices.ContainsFunc(allowed.Kinds, func(k gatewayv1.RouteGroupKind) bool { return string(k.Kind) == route.kind })
	if !named || !kindAllowed || l.Protocol != gatewayv1.HTTPSProtocolType {
		return false, nil
	}
	namespaces := ptr.Deref(allowed.Namespaces, gatewayv1.RouteNamespaces{})
	switch ptr.Deref(namespaces.From, gatewayv1.NamespacesFromSame) {
	case gatewayv1.NamespacesFromAll:
		return true, nil
	case gatewayv1.NamespacesFromSame:
		return route.namespace == parent.Namespace, nil
	case gatewayv1.NamespacesFromSelector:
		selector, err := metav1.LabelSelectorAsSelector(namespaces.Selector)
		if err != nil {
			return false, err
		}
		var namespace corev1.Namespace
		reader.Need(needNamespaceKind, work.Key{Name: route.namespace})
		err = r.cache.Get(ctx, work.Key{Name: route.namespace}, &namespace)
		return err == nil && selector.Matches(labels.Set(namespace.Labels)), client.IgnoreNotFound(err)
	}
	return false, nil
}

// hostnamesAt are the route's host names that the listener accepts.
func (r route) hostnamesAt(l gatewayv1.Listener) (names []string) {
	suffix, wildcard := strings.CutPrefix(string(ptr.Deref(l.Hostname, "*")), "*")
	for _, name := range r.hostnames {
		if wildcard && strings.HasSuffix(string(name), suffix) { // A listener's exact name is in its certificate anyway.
			names = append(names, string(name))
		}
	}
	return names
}
