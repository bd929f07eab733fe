// Package claim is the language between sources and the engine: what an
// object asks for, and what came of it.
package claim

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Kind is a kind of object that can claim names.
type Kind string

// The kinds. Each has a code in ownership marks.
const (
	Service         Kind = "Service"
	Ingress         Kind = "Ingress"
	DNSEndpoint     Kind = "DNSEndpoint"
	HTTPRoute       Kind = "HTTPRoute"
	GRPCRoute       Kind = "GRPCRoute"
	TLSRoute        Kind = "TLSRoute"
	TCPRoute        Kind = "TCPRoute"
	UDPRoute        Kind = "UDPRoute"
	IngressRoute    Kind = "IngressRoute"
	IngressRouteTCP Kind = "IngressRouteTCP"
	IngressRouteUDP Kind = "IngressRouteUDP"
	IstioGateway    Kind = "IstioGateway"
	VirtualService  Kind = "VirtualService"
	Node            Kind = "Node"
	Pod             Kind = "Pod"
	Deployment      Kind = "Deployment"
	DaemonSet       Kind = "DaemonSet"
	StatefulSet     Kind = "StatefulSet"
	PodSet          Kind = "PodSet"
	MyKind          Kind = "MyKind"

	OpenShiftRoute    Kind = "OpenShiftRoute"
	HTTPProxy         Kind = "HTTPProxy"
	TCPIngress        Kind = "TCPIngress"
	RouteGroup        Kind = "RouteGroup"
	AmbassadorHost    Kind = "AmbassadorHost"
	GlooProxy         Kind = "GlooProxy"
	F5VirtualServer   Kind = "F5VirtualServer"
	F5TransportServer Kind = "F5TransportServer"
)

// Ref names an object.
type Ref struct {
	Kind      Kind   `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (r Ref) String() string {
	if r.Namespace == "" {
		return string(r.Kind) + " " + r.Name
	}
	return string(r.Kind) + " " + r.Namespace + "/" + r.Name
}

// Compare orders by kind, namespace and name.
func (r Ref) Compare(o Ref) int {
	return cmp.Or(cmp.Compare(r.Kind, o.Kind), cmp.Compare(r.Namespace, o.Namespace), cmp.Compare(r.Name, o.Name))
}

// Object is all that one object asks for. The engine keeps it: do not change it afterwards.
type Object struct {
	Ref
	UID        string
	Generation int64
	Created    time.Time
	Traits
	Claims []Claim
	// Complete says that Claims holds all that the object's author asks for. An
	// object that is not complete loses no name and no record type.
	Complete bool
	Problems []Problem
}

// Problem is something wrong with what the object's author wrote.
type Problem struct {
	Reason Reason `json:"reason"`
	// Message names the cause and what to do.
	Message string `json:"message"`
}

// Claim is one object's wish for one name. An object may have several for a name.
type Claim struct {
	Name record.Name
	// ID is the set identifier of a routing policy.
	ID     string
	Target Target
	// TargetAt replaces Target at the providers that it names.
	TargetAt map[string]Target
	// Providers limits where the name goes; empty means all that hold its zone.
	Providers []string
	// Gateways are those through which a route has the name.
	Gateways []Gateway
	Options  record.Options
	// Suffix, if valid, is the host part of a public IPv6 target; its prefix
	// length is the number of bits taken from the detected address.
	Suffix netip.Prefix
	// Shared lets other owners keep their addresses in the same set.
	Shared bool
	// Failover is nil for a claim without a check or a fallback.
	Failover *Failover
	// Labels go into marks of a format that has room for them.
	Labels map[string]string
}

// TargetKind says where a claim's values come from.
type TargetKind uint8

const (
	// Default means that the user named no target. Data is the object's own
	// address, which a provider whose default target is public-ip replaces.
	Default TargetKind = iota
	// Fixed means Data at every provider.
	Fixed
	// PublicIP is the public address in every enabled family.
	PublicIP
	// PublicIPv4 is the public IPv4 address alone.
	PublicIPv4
	// PublicIPv6 is the public IPv6 address alone.
	PublicIPv6
)

// Public says whether the values come from the public address.
func (k TargetKind) Public() bool { return k >= PublicIP }

// Target is what a name should point at. A Default or Fixed target without
// Data is unknown, which is never the same as empty: the name keeps what it has.
type Target struct {
	Kind TargetKind
	Data []record.Datum
	// Partial says that some of the target's values could not be read. Data is
	// added to the name, and the values that the claim has published there stay.
	Partial bool
	// Origin says in a few words where Data comes from, or, without Data, what
	// is being waited for: "the load balancer's address", "a ready pod".
	Origin string
}
