package source

import (
	"cmp"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
)

// The prefixes of the annotation families.
const (
	Prefix                 = "signpost.dev/"
	ExternalDNSPrefix      = "external-dns.kubernetes.io/"
	ExternalDNSAlphaPrefix = "external-dns.alpha.kubernetes.io/"
	DynamicDNSPrefix       = "cloudflare-dynamic-dns.alpha.kubernetes.io/"
)

// Annotation describes one setting. Its keys are without their prefix, and
// empty where that family has none. A part in capitals stands for any text.
type Annotation struct {
	Key, ExternalDNS, DynamicDNS string
	Value, Meaning               string
}

// setting is the annotation's name in this package, whichever family spells it.
func (a Annotation) setting() string { return cmp.Or(a.Key, a.ExternalDNS) }

var catalogue = []Annotation{
	{"hostname", "hostname", "hostname", "names", "Names to publish, split on commas and white space. The Cloudflare dynamic DNS controller's names point at the public IPv4 address."},
	{"internal-hostname", "internal-hostname", "", "names", "Names for a Service's cluster IP or a Pod's own address."},
	{"publish", "", "", "`true`, `false`", "Publish the hosts in the object's spec, or never publish the object."},
	{"target", "target", "", "`public-ip`, `pods`, `object`, addresses, or one host name", "What the names point at: the public address, the nodes of the ready pods, the object's own address, or what is written."},
	{"target.NAME", "", "", "as `target`", "The target at the provider called NAME."},
	{"provider", "", "", "names of providers", "Where to publish. The default is every provider that holds the zone."},
	{"ttl", "ttl", "", "seconds, or a duration such as `5m` or `1d`", "The TTL. On Cloudflare, 1 means automatic."},
	{"proxied", "cloudflare-proxied", "proxied", "`true`, `false`", "Cloudflare's proxy. Unmentioned, a record keeps its state; for the Cloudflare dynamic DNS controller's names it is then off."},
	{"comment", "cloudflare-record-comment", "", "text", "The record's comment, where the provider keeps one. Empty removes it."},
	{"ipv6-suffix", "", "", "`::80`, `::1:0:0:0:80/56`", "The host part of a `public-ip` AAAA record. The first 64 bits, or as many as written, come from the detected address."},
	{"shared", "", "", "`true`, `false`", "Let other clusters keep their addresses in the same record set."},
	{"check", "", "", "`tcp:PORT`, `http:PORT/PATH`, `https:PORT/PATH`", "Publish only the targets that pass this check. Needs `--enable=checks`."},
	{"fallback-target", "", "", "as `target`", "What the names point at while no target passes its check, or while `public-ip` is behind carrier NAT."},
	{"", "controller", "", "`dns-controller`", "Any other value skips the object."},
	{"", "access", "", "`public`, `private`", "Whether a NodePort Service takes the nodes' external or internal addresses."},
	{"", "endpoints-type", "", "`NodeExternalIP`, `HostIP`", "Which address of each pod a headless Service takes."},
	{"", "ingress-hostname-source", "", "`defined-hosts-only`, `annotation-only`", "Take an Ingress's names only from its spec, or only from `hostname`."},
	{"", "gateway-hostname-source", "", "`defined-hosts-only`, `annotation-only`", "The same for a Gateway API route."},
	{"", "ingress", "", "`NAME`, `NAMESPACE/NAME`", "The Ingress whose address an Istio or Gloo Gateway takes."},
	{"", "record-type", "", "`ptr`", "Also publish a PTR record for each address."},
	{"", "cloudflare-tags", "", "a list", "The record's tags on Cloudflare. Empty removes them."},
	{"", "alias", "", "`true`, `false`", "Publish a host name as the provider's alias, not as a CNAME."},
	{"", "set-identifier", "", "text", "Tells apart the sets of a Route 53 routing policy."},
	{"", "aws-weight", "", "0 to 255", "Weighted routing."},
	{"", "aws-region", "", "a region", "Latency routing."},
	{"", "aws-failover", "", "`PRIMARY`, `SECONDARY`", "Failover routing."},
	{"", "aws-geolocation-continent-code", "", "a code", "Geolocation routing by continent."},
	{"", "aws-geolocation-country-code", "", "a code", "Geolocation routing by country."},
	{"", "aws-geolocation-subdivision-code", "", "a code", "Geolocation routing by part of a country."},
	{"", "aws-multi-value-answer", "", "any value", "Multivalue answer routing."},
	{"", "aws-health-check-id", "", "an id", "The health check of the set."},
	{"", "aws-evaluate-target-health", "", "`true`, `false`", "Whether an alias follows its target's health."},
	{"", "aws-target-hosted-zone", "", "a zone id", "The hosted zone of an alias's target."},
	{"", "webhook-NAME", "", "text", "Passed to a webhook provider as the property `webhook/NAME`."},
}

// Annotations lists every annotation that is read.
func Annotations() []Annotation { return slices.Clone(catalogue) }

// The reasons for problems with what an object says.
const (
	// ReasonInvalidAnnotation means that an annotation's value does not parse; what is published stays.
	ReasonInvalidAnnotation claim.Reason = "InvalidAnnotation"
	// ReasonUnknownAnnotation means that an annotation's key is misspelt.
	ReasonUnknownAnnotation claim.Reason = "UnknownAnnotation"
	// ReasonAnnotationConflict means that two annotation families disagree; the message says which one counts.
	ReasonAnnotationConflict claim.Reason = "AnnotationConflict"
	// ReasonInvalidSpec means that a host, rule, endpoint or address is not valid; the others are published, and nothing is removed.
	ReasonInvalidSpec claim.Reason = "InvalidSpec"
	// ReasonTemplateFailed means that a template such as --fqdn-template fails on the object, or gives a name that is not valid.
	ReasonTemplateFailed claim.Reason = "TemplateFailed"
	// ReasonNoNames means that the object asks to be published, but has no name.
	ReasonNoNames claim.Reason = "NoNames"
	// ReasonRouteNotAttached means that the Gateway has refused the route, or no listener matches its names.
	ReasonRouteNotAttached claim.Reason = "RouteNotAttached"
)
