package http01

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/adler32"
	"maps"
	"net/netip"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/dns/lookup"
)

// Router makes and removes the objects that lead a request to the Responder.
type Router struct {
	Cluster   *work.Cluster
	Listening netip.AddrPort
	Resolver  lookup.Resolver

	repairer *repairer
}

// Route names the objects of one challenge. It is stored, so that they can be removed after a restart.
type Route struct {
	// Name is that of the Service, its endpoints and the temporary Ingress or HTTPRoute.
	Name string `json:"name"`
	// Ingress is the user's own, if that is edited in place.
	Ingress string `json:"ingress,omitempty"`
	Gateway bool   `json:"gateway,omitempty"`
}

// NamePrefix starts the name of every object that is made for a challenge.
const NamePrefix = "cm-acme-http-solver-"

// Challenge is one name to prove.
type Challenge struct {
	// Owner is the Certificate or request that the challenge is for.
	Owner  *metav1.PartialObjectMetadata
	Solver *certmanager.HTTP01
	// Host is a name or an address.
	Host, Token, Answer string
}

// Route says which objects the challenge takes.
func (c Challenge) Route() Route {
	route := Route{Gateway: c.Solver.Ingress == nil}
	if !route.Gateway {
		route.Ingress = c.ingressSettings().Name
	}
	sum := sha256.Sum256(fmt.Append(nil, c.Owner.UID, c.Host, c.Token, route))
	route.Name = fmt.Sprintf("%s%x", NamePrefix, sum[:5])
	return route
}

func (c Challenge) path() string { return pathPrefix + c.Token }

// ruleHost is empty for an address, which no rule can name.
func (c Challenge) ruleHost() string {
	if _, err := netip.ParseAddr(c.Host); err == nil {
		return ""
	}
	return c.Host
}

func (c Challenge) metadata(extra certmanager.Metadata) metav1.ObjectMeta {
	checksum := func(s string) string { return strconv.FormatUint(uint64(adler32.Checksum([]byte(s))), 10) }
	m := metav1.ObjectMeta{
		Namespace: c.Owner.Namespace, Name: c.Route().Name,
		Labels: map[string]string{
			"acme.cert-manager.io/http01-solver": "true", "acme.cert-manager.io/http-domain": checksum(c.Host), "acme.cert-manager.io/http-token": checksum(c.Token),
		},
		// signpost must not publish a DNS name for a temporary object.
		Annotations:     map[string]string{"signpost.dev/publish": "false"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: c.Owner.APIVersion, Kind: c.Owner.Kind, Name: c.Owner.Name, UID: c.Owner.UID}},
	}
	maps.Copy(m.Labels, extra.Labels)
	maps.Copy(m.Annotations, extra.Annotations)
	return m
}

// Present makes the route, which is then kept in place until CleanUp. It may be repeated.
func (r *Router) Present(ctx context.Context, c Challenge) error {
	replicas, err := r.replicas(ctx)
	if err == nil {
		err = r.writeRoute(ctx, c, replicas)
	}
	if err == nil {
		r.repairer.add(c, replicas)
	}
	return err
}

func (r *Router) writeRoute(ctx context.Context, c Challenge, replicas []replica) error {
	port := r.Listening.Port()
	if err := errors.Join(r.apply(ctx, c.service(replicas[0].family())), r.apply(ctx, c.endpointSlice(replicas, port))); err != nil {
		return err
	}
	// Most ingress controllers do without Endpoints, so a role need not allow them.
	if err := r.apply(ctx, c.endpoints(replicas, port)); err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	if c.Route().Gateway {
		parents, err := r.parents(ctx, c)
		if err != nil {
			return err
		}
		return r.apply(ctx, c.httpRoute(parents))
	}
	// Some controllers read any other type of path as a pattern, but some versions of ingress-nginx refuse a dot in this one.
	err := r.writeIngress(ctx, c, networkingv1.PathTypeExact)
	if apierrors.IsBadRequest(err) || apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
		return r.writeIngress(ctx, c, networkingv1.PathTypeImplementationSpecific)
	}
	return err
}

func (r *Router) apply(ctx context.Context, object client.Object) error {
	gvk, err := apiutil.GVKForObject(object, r.Cluster.Scheme())
	if err != nil {
		return err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return err
	}
	delete(content, "status")
	u := &unstructured.Unstructured{Object: content}
	u.SetGroupVersionKind(gvk)
	if err := r.Cluster.Apply(ctx, client.ApplyConfigurationFromUnstructured(u), client.ForceOwnership); err != nil {
		return fmt.Errorf("making the %s for HTTP-01: %w", gvk.Kind, err)
	}
	return nil
}

// CleanUp removes what is left of a route.
func (r *Router) CleanUp(ctx context.Context, namespace string, route Route) (err error) {
	r.repairer.remove(work.Key{Namespace: namespace, Name: route.Name})
	m := metav1.ObjectMeta{Namespace: namespace, Name: route.Name}
	objects := []client.Object{&discoveryv1.EndpointSlice{ObjectMeta: m}, &corev1.Service{ObjectMeta: m}}
	switch {
	case route.Gateway:
		err = r.remove(ctx, &gatewayv1.HTTPRoute{ObjectMeta: m})
	case route.Ingress != "":
		err = r.removePath(ctx, namespace, route)
	default:
		err = r.remove(ctx, &networkingv1.Ingress{ObjectMeta: m})
	}
	for _, object := range objects {
		err = cmp.Or(err, r.remove(ctx, object))
	}
	if failure := r.remove(ctx, &endpoints{ObjectMeta: m}); !apierrors.IsForbidden(failure) {
		err = cmp.Or(err, failure)
	}
	return err
}

func (r *Router) remove(ctx context.Context, object client.Object) error {
	if err := r.Cluster.Delete(ctx, object); !meta.IsNoMatchError(err) {
		return client.IgnoreNotFound(err)
	}
	return nil
}
