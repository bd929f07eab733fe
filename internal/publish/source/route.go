package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// routeObject is a Gateway API route of any kind.
type routeObject struct {
	Head
	Spec struct {
		ParentRefs []parentRef `json:"parentRefs"`
		Hostnames  []string    `json:"hostnames"`
		// UseDefaultGateways attaches the route to Gateways that only its status names.
		UseDefaultGateways string `json:"useDefaultGateways"`
	} `json:"spec"`
	Status struct {
		Parents []struct {
			ParentRef  parentRef   `json:"parentRef"`
			Conditions []condition `json:"conditions"`
		} `json:"parents"`
	} `json:"status"`
}

type parentRef struct {
	Group       *string    `json:"group"`
	Kind        claim.Kind `json:"kind"`
	Namespace   string     `json:"namespace"`
	Name        string     `json:"name"`
	SectionName string     `json:"sectionName"`
	Port        int32      `json:"port"`
}

// object is what the reference names, from an object in home; zero for a kind of another group.
func (p parentRef) object(home string) claim.Ref {
	group := ptr.Deref(p.Group, gatewayGroup)
	if group != gatewayGroup && group != experimentalGatewayGroup {
		return claim.Ref{}
	}
	return claim.Ref{Kind: cmp.Or(p.Kind, Gateway), Namespace: cmp.Or(p.Namespace, home), Name: p.Name}
}

type route struct {
	hosts       []string
	attachments []attachment
	// awaitsDefaultGateway says that the route asks for default Gateways, and none has answered.
	awaitsDefaultGateway bool
}

// attachment is a reference to a parent, with the Accepted condition that this parent set.
type attachment struct {
	parentRef
	accepted condition
}

func (r *Reader) newRoute(o *routeObject) spec {
	rt := &route{hosts: o.Spec.Hostnames}
	named := map[claim.Ref]bool{}
	for _, ref := range o.Spec.ParentRefs {
		named[ref.object(o.Namespace)] = true
		rt.attachments = append(rt.attachments, r.attachments(o, ref)...)
	}
	if scope := o.Spec.UseDefaultGateways; scope != "" && scope != "None" && !r.RouteParentsFromStatus {
		for _, status := range o.Status.Parents {
			if parent := status.ParentRef.object(o.Namespace); parent.Kind == Gateway && !named[parent] {
				rt.attachments = append(rt.attachments, attachment{status.ParentRef, acceptance(status.Conditions)})
			}
		}
		rt.awaitsDefaultGateway = len(rt.attachments) == 0
	}
	return rt
}

// attachments pairs one of a route's parentRefs with the entries of its status that are about it.
func (r *Reader) attachments(o *routeObject, ref parentRef) (all []attachment) {
	parent := ref.object(o.Namespace)
	if parent.Kind == "" || r.IgnoreListenerSets && (parent.Kind == ListenerSet || parent.Kind == XListenerSet) {
		return nil
	}
	if r.AssumeAccepted && len(o.Status.Parents) == 0 {
		return []attachment{{ref, condition{Status: metav1.ConditionTrue}}}
	}
	for _, status := range o.Status.Parents {
		switch reported := status.ParentRef; {
		case reported.object(o.Namespace) != parent:
		case r.RouteParentsFromStatus:
			all = append(all, attachment{reported, acceptance(status.Conditions)})
		case reported.SectionName == ref.SectionName || reported.SectionName == "" || ref.SectionName == "":
			narrowed := ref
			narrowed.SectionName = cmp.Or(ref.SectionName, reported.SectionName)
			all = append(all, attachment{narrowed, acceptance(status.Conditions)})
		}
	}
	if len(all) == 0 {
		return []attachment{{ref, acceptance(nil)}}
	}
	return all
}

func (rt *route) claim(b *builder) bool {
	if !b.read(b.annotations) {
		return b.optedOut
	}
	routeSettings := b.settings
	for _, a := range rt.attachments {
		rt.claimUnder(b, a)
		b.settings = routeSettings
	}
	b.mergeClaims()
	if rt.awaitsDefaultGateway {
		b.awaitParent("a default Gateway to accept the route")
	}
	if len(rt.attachments) == 0 && b.asksByItself() {
		b.explainNoClaims(ReasonRouteNotAttached, "the route has no Gateway as a parent; add one to spec.parentRefs")
	}
	return true
}

// claimUnder claims the names that one parent gives the route.
func (rt *route) claimUnder(b *builder, a attachment) {
	ref := a.object(b.Namespace)
	if ref.Kind != Gateway && ref.Kind != ListenerSet && ref.Kind != XListenerSet {
		b.failParent(ref, errors.New("the Gateway API has no such kind of parent; correct spec.parentRefs"))
		return
	}
	parent := b.findParent(ref)
	if parent == nil || !b.read(withDefaults(b.annotations, parent.annotations)) || !b.wantsSpec() && !b.hostname.given && !b.dynamic.given {
		return
	}
	const refusal = "%s has refused the route (%s): %.300s"
	switch c := a.accepted; {
	case c.Status == metav1.ConditionTrue:
	case c.Status != metav1.ConditionFalse:
		b.awaitParent(ref.String() + " to accept the route")
		return
	case c.refusedFor("NoMatchingParent", "NoReadyListeners") && rt.wouldAttach(b, a, parent):
		// Traefik and Envoy Gateway say this while the listener lacks its certificate.
		// An HTTP-01 challenge needs the name to get one.
		b.fail(ReasonRouteNotAttached, refusal+"; a listener still matches it, so what is published stays", ref, c.Reason, c.Message)
		return
	default:
		// A controller also refuses a route because of a mistake in a listener, which this reports.
		rt.wouldAttach(b, a, parent)
		b.warn(ReasonRouteNotAttached, refusal, ref, c.Reason, c.Message)
		return
	}
	names, pending := rt.matchListeners(b, a, parent)
	if pending {
		b.awaitParent("a listener of " + ref.String() + " to be accepted")
	}
	if len(names)+len(b.dynamic.value) == 0 && len(rt.attachments) == 1 && (b.hostname.given || b.publishesSpec && len(rt.hosts) > 0) {
		b.explainNoClaims(ReasonRouteNotAttached, "no listener of %s takes this route with these names; check its hostname, port, protocol and allowedRoutes", ref)
	}
	before := len(b.claims)
	b.claimAll(names, func() claim.Target { return b.targetOf("the address of "+ref.String(), parent.addresses) })
	for i := before; i < len(b.claims); i++ {
		b.claims[i].Gateways = parent.identity
	}
}

// wouldAttach says whether the parent's spec takes the route, whatever the status says.
func (rt *route) wouldAttach(b *builder, a attachment, parent *gateway) bool {
	names, pending := rt.matchListeners(b, a, parent)
	return pending || len(names)+len(b.dynamic.value) > 0
}

// matchListeners returns the names that the parent's accepted listeners give
// the route, and says whether a pending listener would give it any.
func (rt *route) matchListeners(b *builder, a attachment, parent *gateway) (names []record.Name, pending bool) {
	ref, wanted := a.object(b.Namespace), rt.names(b)
	for _, l := range parent.listeners {
		takes, err := l.takes(b, ref.Namespace, a.parentRef)
		if err != nil {
			b.failParent(ref, fmt.Errorf("listener %s: %w", l.Name, err))
		}
		if !takes || !b.countMatches(len(wanted)) {
			continue
		}
		var closer []record.Name
		if !b.IgnoreListenerIsolation {
			closer = l.closerHosts(parent.listeners)
		}
		for _, name := range wanted {
			switch name = overlap(name, l.host()); {
			case name == "" || slices.ContainsFunc(closer, name.Matches):
			case b.NoUnderscoresInRoutes && strings.Contains(string(name), "_"):
			case l.pending:
				pending = true
			default:
				names = append(names, name)
			}
		}
	}
	return sortedSet(names), pending
}

// names are what the route wants; the empty name stands for the listener's.
func (rt *route) names(b *builder) []record.Name {
	source := b.hostnameSource("gateway-hostname-source")
	if source.invalid && !b.DefaultWhenInvalid {
		return nil
	}
	from := source.value
	var names []record.Name
	if from != definedHostsOnly {
		names = slices.Clone(b.hostname.value)
	}
	if from == annotationOnly {
		return names
	}
	names = append(names, b.specNames(rt.hosts)...)
	if b.CombineTemplate || len(rt.hosts) == 0 && (b.TemplateBesideRouteAnnotation || !b.hostname.given) {
		names = append(names, b.templateNames()...)
	}
	if len(rt.hosts) == 0 && from == "" && b.wantsSpec() {
		names = append(names, "")
	}
	return names
}
