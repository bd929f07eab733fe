package http01

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
)

const portName = "http"

func (r replica) family() corev1.IPFamily {
	if r.address.Is4() {
		return corev1.IPv4Protocol
	}
	return corev1.IPv6Protocol
}

// service has no selector, because signpost's pods are in another namespace.
func (c Challenge) service(family corev1.IPFamily) *corev1.Service {
	var kind string
	if c.Solver.Ingress != nil {
		kind = c.Solver.Ingress.ServiceType
	} else {
		kind = c.Solver.GatewayHTTPRoute.ServiceType
	}
	return &corev1.Service{ObjectMeta: c.metadata(certmanager.Metadata{}), Spec: corev1.ServiceSpec{
		Type:       cmp.Or(corev1.ServiceType(kind), corev1.ServiceTypeNodePort),
		IPFamilies: []corev1.IPFamily{family},
		Ports:      []corev1.ServicePort{{Name: portName, Protocol: corev1.ProtocolTCP, Port: Port}},
	}}
}

// endpointSlice names each replica's pod and node, without which the load balancers of AWS and GKE skip an address.
func (c Challenge) endpointSlice(replicas []replica, port uint16) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: c.metadata(certmanager.Metadata{Labels: map[string]string{
			discoveryv1.LabelServiceName: c.Route().Name, discoveryv1.LabelManagedBy: "signpost.dev",
		}}),
		AddressType: discoveryv1.AddressType(replicas[0].family()),
		Ports:       []discoveryv1.EndpointPort{{Name: new(portName), Protocol: new(corev1.ProtocolTCP), Port: new(int32(port))}},
	}
	for _, r := range replicas {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{r.address.String()}, Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true)},
			TargetRef: unlessZero(r.pod), NodeName: unlessZero(r.node),
		})
	}
	return slice
}

//nolint:staticcheck // The kind is deprecated, but Traefik before 3.1 and Azure's ingress controller read no other.
type (
	endpoints       = corev1.Endpoints
	endpointsSubset = corev1.EndpointSubset
)

// endpoints repeats the EndpointSlice in the older kind.
func (c Challenge) endpoints(replicas []replica, port uint16) *endpoints {
	subset := endpointsSubset{Ports: []corev1.EndpointPort{{Name: portName, Protocol: corev1.ProtocolTCP, Port: int32(port)}}}
	for _, r := range replicas {
		subset.Addresses = append(subset.Addresses, corev1.EndpointAddress{IP: r.address.String(), TargetRef: unlessZero(r.pod), NodeName: unlessZero(r.node)})
	}
	return &endpoints{
		ObjectMeta: c.metadata(certmanager.Metadata{Labels: map[string]string{discoveryv1.LabelSkipMirror: "true"}}),
		Subsets:    []endpointsSubset{subset},
	}
}
