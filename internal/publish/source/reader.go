package source

import (
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/signpost-dev/signpost/internal/api/dnsendpoint"
	"github.com/signpost-dev/signpost/internal/dns/claim"
)

// The limits of one object.
const (
	MaxNames = 10_000
	// MaxAnnotations counts only those that we read.
	MaxAnnotations = 100
)

// Reader applies Options to objects. It is safe for concurrent use.
type Reader struct {
	Options
	// prefixes has an empty string for a family that is not read.
	prefixes [dynamicDNS + 1]string
}

// NewReader fills in what the options imply.
func NewReader(o Options) *Reader {
	r := &Reader{Options: o, prefixes: [...]string{Prefix, ExternalDNSPrefix, ExternalDNSAlphaPrefix, DynamicDNSPrefix}}
	if r.Kinds == nil {
		r.Kinds = DefaultKinds()
	}
	if o.AnnotationPrefix != "" {
		r.prefixes[externalDNS], r.prefixes[externalDNSAlpha] = o.AnnotationPrefix, ""
	}
	if o.ExternalDNS {
		r.PublishAll, r.prefixes[dynamicDNS] = true, ""
		if o.AnnotationPrefix != "" {
			r.prefixes[own] = ""
		}
	}
	return r
}

// Request is an object that may ask for names, cut down to what decides them.
type Request struct {
	claim.Ref
	uid        string
	generation int64
	created    time.Time

	notes []note
	spec  spec
	// templated is what the name template gave.
	templated   []string
	templateErr error
}

// spec is the part of a Request that depends on the kind.
type spec interface{ claim(b *builder) }

// RefTo names an object of the given kind.
func RefTo(kind claim.Kind, o metav1.Object) claim.Ref {
	return claim.Ref{Kind: kind, Namespace: o.GetNamespace(), Name: o.GetName()}
}

// Read cuts down an object made by API.New. It returns nil for one that is
// filtered out or plainly asks for nothing. An object that was decoded only in
// part comes with that error, and keeps what it has published.
func (r *Reader) Read(kind claim.Kind, o metav1.Object, decodeErr error) *Request {
	if !matches(r.LabelFilter, o.GetLabels()) || !matches(r.AnnotationFilter, o.GetAnnotations()) {
		return nil
	}
	notes := r.readNotes(o.GetAnnotations())
	if !r.mayAsk(o, notes) {
		return nil
	}
	q := &Request{Ref: RefTo(kind, o), uid: string(o.GetUID()), created: o.GetCreationTimestamp().Time, notes: notes}
	if kind == claim.DNSEndpoint {
		// Only here does a new generation matter by itself: the status tells of it.
		q.generation = o.GetGeneration()
	}
	if decodeErr != nil {
		q.spec = undecodable{decodeErr}
		return q
	}
	if q.spec = r.cut(kind, o); q.spec == nil {
		return nil
	}
	// external-dns gives Traefik's routes no names from this template.
	if _, traefik := o.(*traefikObject); r.NameTemplate != nil && kind != claim.DNSEndpoint && (!traefik || !r.ExternalDNS) {
		q.templated, q.templateErr = r.NameTemplate.run(kind, o)
	}
	return q
}

func matches(selector labels.Selector, set map[string]string) bool {
	return selector == nil || selector.Matches(labels.Set(set))
}

func (r *Reader) mayAsk(o metav1.Object, notes []note) bool {
	switch o.(type) {
	case *dnsendpoint.DNSEndpoint, *routeObject, *virtualServiceObject:
		return true // The last two may ask through their Gateway.
	case *appsv1.Deployment, *appsv1.DaemonSet, *appsv1.StatefulSet, *podSetObject, *myKindObject:
		// Charts copy external-dns's annotations onto workloads, where they never meant anything.
		return slices.ContainsFunc(notes, func(n note) bool { return n.family == own && n.setting != misspelt }) ||
			slices.ContainsFunc(notes, func(n note) bool { return n.setting == misspelt && decidesNames(nearestKey(n.key[len(Prefix):])) })
	case *corev1.Pod:
		return len(notes) > 0 || r.PodDomain != "" || r.PublishAll && r.NameTemplate != nil
	case *corev1.Service:
		return len(notes) > 0 || r.PublishAll && r.NameTemplate != nil
	}
	return len(notes) > 0 || r.PublishAll
}

func (r *Reader) cut(kind claim.Kind, o metav1.Object) spec {
	switch o := o.(type) {
	case *corev1.Service:
		return r.cutService(o)
	case *networkingv1.Ingress:
		return r.cutIngress(o)
	case *dnsendpoint.DNSEndpoint:
		return endpoints(o.Spec.Endpoints)
	case *routeObject:
		return r.cutRoute(o)
	case *traefikObject:
		return cutTraefik(o)
	case *istioGatewayObject:
		return cutIstioGateway(o)
	case *virtualServiceObject:
		return o.Spec
	case *corev1.Node:
		return cutNode(o)
	case *corev1.Pod:
		return r.cutPodRequest(o)
	}
	return cutWorkload(kind, o)
}

func admits(allowed []string, value string) bool {
	return len(allowed) == 0 || slices.ContainsFunc(allowed, func(a string) bool { return strings.EqualFold(a, value) })
}

type undecodable struct{ err error }

func (u undecodable) claim(b *builder) {
	if b.read(b.notes) {
		b.add(ReasonInvalidSpec, true, "the object cannot be read: %v", u.err)
	}
}

// Claims says what the object asks for, or nil if that is nothing.
func (r *Reader) Claims(q *Request, view View) *claim.Object {
	b := &builder{Reader: r, Request: q, view: view}
	q.spec.claim(b)
	b.finish()
	if len(b.claims) == 0 && len(b.problems) == 0 && (q.Kind != claim.DNSEndpoint || b.skip) {
		return nil
	}
	object := q.object()
	object.Claims, object.Problems = b.claims, b.problems
	return object
}

func (q *Request) object() *claim.Object {
	return &claim.Object{Ref: q.Ref, UID: q.uid, Generation: q.generation, Created: q.created}
}
