package source

import (
	"errors"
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
	if o.IgnoreOwnPrefix {
		r.prefixes[own] = ""
	}
	if o.IgnoreDynamicDNSPrefix {
		r.prefixes[dynamicDNS] = ""
	}
	return r
}

// Request is an object that may ask for names, reduced to the fields that decide them.
type Request struct {
	claim.Ref
	uid        string
	generation int64
	created    time.Time
	traits     claim.Traits

	annotations []annotation
	spec        spec
	templated   templateResults
}

// spec is the part of a Request that depends on the kind.
type spec interface {
	// claim adds the object's claims to b. It returns true only if it went
	// through all that the object asks for; false keeps what is published.
	claim(b *builder) (finished bool)
}

// RefTo names an object of the given kind.
func RefTo(kind claim.Kind, o metav1.Object) claim.Ref {
	return claim.Ref{Kind: kind, Namespace: o.GetNamespace(), Name: o.GetName()}
}

// Read reduces an object made by API.New. It returns nil for one that is
// filtered out or plainly asks for nothing. An object that was decoded only in
// part comes with that error, and keeps what it has published.
func (r *Reader) Read(kind claim.Kind, o metav1.Object, decodeErr error) *Request {
	var annotations []annotation
	wanted := r.PassesFilters(o)
	if wanted {
		annotations = r.filterAnnotations(r.readAnnotations(o.GetAnnotations()), kind, false)
		wanted = r.mayAsk(o, annotations)
	}
	if !wanted && decodeErr == nil {
		return nil
	}
	q := &Request{Ref: RefTo(kind, o), uid: string(o.GetUID()), created: o.GetCreationTimestamp().Time, annotations: annotations}
	q.traits = claim.Traits{Labels: claim.NewLabelSet(o.GetLabels()), Annotations: claim.NewLabelSet(o.GetAnnotations()), IngressClass: ingressClass(o)}
	if kind == claim.DNSEndpoint {
		// Only this kind's status reports the generation, so only here is a new one a change.
		q.generation = o.GetGeneration()
	}
	if decodeErr != nil {
		// The labels and annotations may be what is missing, so even an object that seems unwanted is kept.
		q.spec = undecodable{err: decodeErr, quiet: !wanted}
		return q
	}
	if q.spec = r.newSpec(kind, o); q.spec == nil {
		return nil
	}
	q.templated = r.runTemplates(kind, o)
	return q
}

// PassesFilters reports whether an object matches the filters of labels and annotations.
func (r *Reader) PassesFilters(o metav1.Object) bool {
	return matches(r.LabelFilter, o.GetLabels()) && matches(r.AnnotationFilter, o.GetAnnotations())
}

// Undecided is a request that claims nothing, and keeps what its object has published.
func Undecided(ref claim.Ref) *Request { return &Request{Ref: ref, spec: undecodable{quiet: true}} }

func (r *Reader) filterAnnotations(annotations []annotation, kind claim.Kind, inherited bool) []annotation {
	if r.KeepAnnotation == nil {
		return annotations
	}
	return slices.DeleteFunc(annotations, func(a annotation) bool {
		setting := a.setting
		if setting == misspelt {
			setting = nearestKey(a.name())
		}
		return a.family != own && !r.KeepAnnotation(kind, setting, inherited)
	})
}

func matches(selector labels.Selector, set map[string]string) bool {
	return selector == nil || selector.Matches(labels.Set(set))
}

// solverLabel marks the Ingress or route that serves an HTTP-01 challenge. It
// copies a host from another object, whose author may not want it published.
const solverLabel = "acme.cert-manager.io/http01-solver"

// mayAsk says false for an object that cannot ask for names, whatever else is in the cluster.
func (r *Reader) mayAsk(o metav1.Object, annotations []annotation) bool {
	if o.GetLabels()[solverLabel] == "true" && len(annotations) == 0 && !r.IncludeSolverRoutes {
		return false
	}
	switch o.(type) {
	case *dnsendpoint.DNSEndpoint, *routeObject, *virtualServiceObject, *glooProxyObject:
		return true // All but the first may ask through another object.
	case *appsv1.Deployment, *appsv1.DaemonSet, *appsv1.StatefulSet, *podSetObject, *myKindObject:
		// Charts copy external-dns's annotations onto workloads, where they never meant anything.
		return slices.ContainsFunc(annotations, func(a annotation) bool { return a.family == own })
	case *corev1.Pod:
		return len(annotations) > 0 || r.PodDomain != "" || r.PublishAll && (r.NameTemplate != nil || r.PairTemplate != nil)
	case *corev1.Service:
		return len(annotations) > 0 || r.PublishAll && (r.NameTemplate != nil || r.PairTemplate != nil)
	}
	return len(annotations) > 0 || r.PublishAll
}

// newSpec returns nil for an object that a filter of its kind leaves out.
func (r *Reader) newSpec(kind claim.Kind, o metav1.Object) spec {
	switch o := o.(type) {
	case *corev1.Service:
		return r.newService(o)
	case *networkingv1.Ingress:
		return r.newIngress(o)
	case *dnsendpoint.DNSEndpoint:
		return endpoints(o.Spec.Endpoints)
	case *routeObject:
		return r.newRoute(o)
	case *traefikObject:
		return newTraefik(kind, o)
	case *istioGatewayObject:
		return newIstioGateway(o)
	case *virtualServiceObject:
		return o.Spec
	case *hostObject:
		return r.newHostSpec(kind, o)
	case *openShiftRouteObject:
		return r.newOpenShiftRoute(o)
	case *glooProxyObject:
		return r.newGlooProxy(o)
	case *corev1.Node:
		return newNode(o)
	case *corev1.Pod:
		return r.newPodRequest(o)
	}
	return newWorkload(kind, o)
}

func admits(allowed []string, value string) bool {
	return len(allowed) == 0 || slices.ContainsFunc(allowed, func(a string) bool { return strings.EqualFold(a, value) })
}

// undecodable is the spec of an object that cannot be read.
type undecodable struct {
	err error
	// quiet is for an object that shows no sign of asking for names.
	quiet bool
}

func (u undecodable) claim(b *builder) bool {
	switch {
	case u.quiet:
	case b.read(b.annotations):
		b.fail(ReasonInvalidSpec, "the object cannot be read: %v", u.err)
	}
	return b.optedOut
}

// Claims says what the object asks for. It returns nil only if that is known to be nothing.
func (r *Reader) Claims(q *Request, view View) *claim.Object {
	b, _ := builders.Get().(*builder)
	defer builders.Put(b)
	*b = builder{Reader: r, Request: q, view: view}
	finished := q.spec.claim(b)
	if finished && !b.optedOut {
		b.claimTemplateTargets()
	}
	b.adjustClaims()
	if b.overLimit {
		b.claims = nil
	}
	if err := view.Err(); err != nil {
		b.reportUnavailable(err)
	}
	complete := finished && !b.overLimit && b.hideNothing()
	// A DNSEndpoint without entries still needs its status written.
	if complete && len(b.claims) == 0 && b.none() && (q.Kind != claim.DNSEndpoint || b.optedOut) {
		return nil
	}
	return &claim.Object{
		Ref: q.Ref, UID: q.uid, Generation: q.generation, Created: q.created, Traits: q.traits,
		Claims: b.claims, Complete: complete, Problems: b.list(),
	}
}

// reportUnavailable is for claims that were made without some related object.
func (b *builder) reportUnavailable(err error) {
	// A listener that was not found for that reason is no fault of the route.
	b.warnings = slices.DeleteFunc(b.warnings, func(p claim.Problem) bool { return p.Reason == ReasonRouteNotAttached })
	if errors.Is(err, errLoading) || len(b.annotations) == 0 && !b.PublishAll {
		b.wait(err.Error())
	} else {
		b.fail(claim.ReasonSourceUnreadable, "what is published stays, since the target depends on %v", err)
	}
}
