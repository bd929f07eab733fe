package mark

import (
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/claim"
)

// Claimant is an object as a mark names it: hashed, since zones are public.
type Claimant struct {
	Kind              claim.Kind
	Namespace, Object string
}

// ClaimantOf hashes a reference.
func ClaimantOf(ref claim.Ref) Claimant {
	return Claimant{ref.Kind, HashNamespace(ref.Namespace), digest(ref.Namespace+"/"+ref.Name, 5)}
}

// HashNamespace is a namespace as it stands in a Claimant.
func HashNamespace(namespace string) string { return digest(namespace, 8) }

// kindCodes are stored in zones: add to them, and never change one.
var kindCodes = map[claim.Kind]string{
	claim.Service: "svc", claim.Ingress: "ing", claim.DNSEndpoint: "dnse",
	claim.HTTPRoute: "http", claim.GRPCRoute: "grpc", claim.TLSRoute: "tls", claim.TCPRoute: "tcp", claim.UDPRoute: "udp",
	claim.IngressRoute: "ir", claim.IngressRouteTCP: "irtcp", claim.IngressRouteUDP: "irudp",
	claim.IstioGateway: "igw", claim.VirtualService: "vs", claim.Node: "node", claim.Pod: "pod",
	claim.Deployment: "dep", claim.DaemonSet: "ds", claim.StatefulSet: "sts", claim.PodSet: "pset", claim.MyKind: "mk",
	claim.OpenShiftRoute: "ocp", claim.HTTPProxy: "hp", claim.TCPIngress: "kong", claim.RouteGroup: "rg",
	claim.AmbassadorHost: "amb", claim.GlooProxy: "gloo", claim.F5VirtualServer: "f5vs", claim.F5TransportServer: "f5ts",
}

var kindsByCode = invert(kindCodes)

func invert(codes map[claim.Kind]string) map[string]claim.Kind {
	kinds := make(map[string]claim.Kind, len(codes))
	for kind, code := range codes {
		kinds[code] = kind
	}
	return kinds
}

// translate keeps a word that the table lacks. So a kind from a later release
// survives a rewrite, and, as no source reads it, its names are kept.
func translate[From, To ~string](table map[From]To, word From) To {
	if known, ok := table[word]; ok {
		return known
	}
	return To(word)
}

func (c Claimant) String() string {
	return translate(kindCodes, c.Kind) + ":" + c.Namespace + ":" + c.Object
}

func parseClaimant(s string) (Claimant, bool) {
	code, rest, _ := strings.Cut(s, ":")
	namespace, object, _ := strings.Cut(rest, ":")
	return Claimant{translate(kindsByCode, code), namespace, object}, code != "" && namespace != "" && object != ""
}
