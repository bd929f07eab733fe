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
}

// Route is the way of one challenge. It is stored, and is all that removing it takes.
type Route struct {
	// Name is that of the Service, the EndpointSlice and the temporary Ingress or HTTPRoute.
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
		// A name must not come and go with its challenge.
		Annotations:     map[string]string{"signpost.dev/publish": "false"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: c.Owner.APIVersion, Kind: c.Owner.Kind, Name: c.Owner.Name, UID: c.Owner.UID}},
	}
	maps.Copy(m.Labels, extra.Labels)
	maps.Copy(m.Annotations, extra.Annotations)
	return m
}

// Present makes the route. It may be repeated, and then points the route at the replicas of the day.
func (r *Router) Present(ctx context.Context, c Challenge) error {
	own, err := r.Address(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(r.apply(ctx, c.service(own)), r.apply(ctx, c.endpoints(own, r.replicas(ctx, own), r.Listening.Port()))); err != nil {
		return err
	}
	switch route := c.Route(); {
	case route.Gateway:
		return r.apply(ctx, c.httpRoute())
	case route.Ingress != "":
		return r.addPath(ctx, c)
	}
	return r.apply(ctx, c.ingress())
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
	return err
}

func (r *Router) remove(ctx context.Context, object client.Object) error {
	if err := r.Cluster.Delete(ctx, object); !meta.IsNoMatchError(err) {
		return client.IgnoreNotFound(err)
	}
	return nil
}

const portName = "http"

func familyOf(addr netip.Addr) corev1.IPFamily {
	if addr.Is4() {
		return corev1.IPv4Protocol
	}
	return corev1.IPv6Protocol
}

// service has no selector, because signpost's pods are in another namespace.
func (c Challenge) service(own netip.Addr) *corev1.Service {
	var kind string
	if c.Solver.Ingress != nil {
		kind = c.Solver.Ingress.ServiceType
	} else {
		kind = c.Solver.GatewayHTTPRoute.ServiceType
	}
	return &corev1.Service{ObjectMeta: c.metadata(certmanager.Metadata{}), Spec: corev1.ServiceSpec{
		Type:       cmp.Or(corev1.ServiceType(kind), corev1.ServiceTypeNodePort),
		IPFamilies: []corev1.IPFamily{familyOf(own)},
		Ports:      []corev1.ServicePort{{Name: portName, Protocol: corev1.ProtocolTCP, Port: Port}},
	}}
}

func (c Challenge) endpoints(own netip.Addr, replicas []string, port uint16) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: c.metadata(certmanager.Metadata{Labels: map[string]string{
			discoveryv1.LabelServiceName: c.Route().Name, discoveryv1.LabelManagedBy: "signpost.dev",
		}}),
		AddressType: discoveryv1.AddressType(familyOf(own)),
		Ports:       []discoveryv1.EndpointPort{{Name: new(portName), Protocol: new(corev1.ProtocolTCP), Port: new(int32(port))}},
	}
	for _, address := range replicas {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{address}, Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true)},
		})
	}
	return slice
}
