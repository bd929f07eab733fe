package http01

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signpost-dev/signpost/internal/cert/work"
)

// recheckInterval is how often a route is looked at for what no watch reports: a deleted HTTPRoute, or a change of replicas.
const recheckInterval = 10 * time.Second

// openChallenge is one that has been presented and not yet cleaned up.
type openChallenge struct {
	// mu is held while the route is written, so that a repair cannot put back what CleanUp removes.
	mu        sync.Mutex
	challenge Challenge
	replicas  []replica
	closed    bool
}

// repairer holds the open challenges of one term of leadership.
type repairer struct {
	queue *work.Queue
	// open has an *openChallenge for the namespace and name of each route.
	open sync.Map
}

// RepairRoutes puts back, until ctx ends, the route of an open challenge that someone has removed, as a redeploy
// of an Ingress does. Call it before Present. Someone must report changed Ingresses to needs.
func (r *Router) RepairRoutes(ctx context.Context, needs *work.Needs) (wait func()) {
	rp := &repairer{}
	rp.queue = work.NewQueue(ctx, r.Cluster.Log.With("kind", "HTTP-01 route"), func(ctx context.Context, key work.Key) (time.Time, error) {
		return r.repair(ctx, rp.find(key), needs.Begin(r.Cluster, rp.queue, key))
	})
	r.repairer = rp
	return rp.queue.Wait
}

func (rp *repairer) find(key work.Key) *openChallenge {
	stored, _ := rp.open.Load(key)
	o, _ := stored.(*openChallenge)
	return o
}

func (rp *repairer) add(c Challenge, replicas []replica) {
	key := work.Key{Namespace: c.Owner.Namespace, Name: c.Route().Name}
	rp.open.LoadOrStore(key, &openChallenge{challenge: c, replicas: replicas})
	rp.queue.Wake(key)
}

// remove returns once no repair of the route is under way.
func (rp *repairer) remove(key work.Key) {
	if o := rp.find(key); o != nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.closed = true
		rp.open.Delete(key)
		rp.queue.Wake(key) // so that the queue forgets it
	}
}

func (r *Router) repair(ctx context.Context, o *openChallenge, reader work.Reader) (again time.Time, err error) {
	if o == nil {
		return again, nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return again, nil
	}
	intact, err := r.routeExists(ctx, o.challenge, reader)
	if err != nil {
		return again, err
	}
	replicas, err := r.replicas(ctx)
	if err == nil && (!intact || !slices.Equal(replicas, o.replicas)) {
		r.Cluster.Log.Info("writing the route of an HTTP-01 challenge again", "namespace", o.challenge.Owner.Namespace, "host", o.challenge.Host, "removed", !intact)
		if err = r.writeRoute(ctx, o.challenge, replicas); err == nil {
			o.replicas = replicas
		}
	}
	return time.Now().Add(recheckInterval), err
}

func (r *Router) routeExists(ctx context.Context, c Challenge, reader work.Reader) (bool, error) {
	route := c.Route()
	key := work.Key{Namespace: c.Owner.Namespace, Name: cmp.Or(route.Ingress, route.Name)}
	if route.Gateway {
		return r.Cluster.Find(ctx, key, &gatewayv1.HTTPRoute{})
	}
	reader.Need("Ingress", key)
	var ingress networkingv1.Ingress
	_, err := r.Cluster.Find(ctx, key, &ingress)
	return slices.ContainsFunc(ingress.Spec.Rules, func(rule networkingv1.IngressRule) bool {
		return rule.HTTP != nil && slices.ContainsFunc(rule.HTTP.Paths, route.serves)
	}), err
}
