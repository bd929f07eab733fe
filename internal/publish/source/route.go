package source

import (
	"cmp"
	"reflect"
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
	if ptr.Deref(p.Group, gatewayGroup) != gatewayGroup {
		return claim.Ref{}
	}
	return claim.Ref{Kind: cmp.Or(p.Kind, Gateway), Namespace: cmp.Or(p.Namespace, home), Name: p.Name}
}

type route struct {
	hosts       []string
	attachments []attachment
}

// attachment is a reference to a parent with that parent's verdict.
type attachment struct {
	parentRef
	verdict condition
}

func (r *Reader) cutRoute(o *routeObject) spec {
	rt := &route{hosts: o.Spec.Hostnames}
	for _, ref := range o.Spec.ParentRefs {
		parent := ref.object(o.Namespace)
		if parent.Kind != Gateway && (parent.Kind != ListenerSet || r.IgnoreListenerSets) {
			continue
		}
		before := len(rt.attachments)
		for _, status := range o.Status.Parents {
			said := status.ParentRef
			if said.object(o.Namespace) != parent {
				continue
			}
			if r.ExternalDNS {
				rt.attachments = append(rt.attachments, attachment{said, acceptance(status.Conditions)})
			} else if said.SectionName == ref.SectionName || said.SectionName == "" || ref.SectionName == "" {
				ref := ref
				ref.SectionName = cmp.Or(ref.SectionName, said.SectionName)
				rt.attachments = append(rt.attachments, attachment{ref, acceptance(status.Conditions)})
			}
		}
		if r.AssumeAccepted && len(o.Status.Parents) == 0 {
			rt.attachments = append(rt.attachments, attachment{ref, condition{Status: metav1.ConditionTrue}})
		} else if len(rt.attachments) == before {
			rt.attachments = append(rt.attachments, attachment{ref, acceptance(nil)})
		}
	}
	return rt
}

func (rt *route) claim(b *builder) {
	if !b.read(b.notes) {
		return
	}
	for _, a := range rt.attachments {
		rt.claimUnder(b, a)
	}
	b.mergeClaims()
	if b.read(b.notes); len(b.claims)+len(b.problems) == 0 && (b.asked || b.hostname.given) && !b.ExternalDNS && len(rt.attachments) == 0 {
		b.add(ReasonRouteNotAttached, false, "the route has no Gateway as a parent; add one to spec.parentRefs")
	}
}

func (rt *route) claimUnder(b *builder, a attachment) {
	b.read(b.notes)
	ref := a.object(b.Namespace)
	parent := b.parent(ref)
	if parent == nil || !b.read(b.under(parent.notes)) || !b.wantsSpec() && !b.hostname.given && !b.dynamic.given {
		return
	}
	switch a.verdict.Status {
	case metav1.ConditionTrue:
	case metav1.ConditionFalse:
		b.add(ReasonRouteNotAttached, false, "%s has refused the route (%s): %.300s", ref, a.verdict.Reason, a.verdict.Message)
		return
	default:
		b.awaitParent(ref.String() + " to accept the route")
		return
	}
	wanted := rt.names(b)
	var names []record.Name
	for _, l := range parent.listeners {
		if !l.takes(b, ref.Namespace, a.parentRef) {
			continue
		}
		for _, name := range wanted {
			if name = overlap(name, record.StoredName(l.Hostname)); name != "" && (!b.ExternalDNS || !strings.Contains(string(name), "_")) {
				names = append(names, name)
			}
		}
	}
	if len(names)+len(b.dynamic.value) == 0 && len(rt.attachments) == 1 && (b.hostname.given || b.asked && len(rt.hosts) > 0) && len(b.problems) == 0 && !b.ExternalDNS {
		b.add(ReasonRouteNotAttached, false, "no listener of %s takes this route with these names; check its hostname, port, protocol and allowedRoutes", ref)
	}
	b.claimAll(sortedSet(names), func() claim.Target { return found("the address of "+ref.String(), parent.addresses) })
}

// names are what the route wants; the empty name stands for the listener's.
func (rt *route) names(b *builder) []record.Name {
	source := b.hostnameSource("gateway-hostname-source")
	if source.bad && !b.ExternalDNS {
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
	if b.CombineTemplate || len(rt.hosts) == 0 && (b.ExternalDNS || !b.hostname.given) {
		names = append(names, b.templateNames()...)
	}
	if len(rt.hosts) == 0 && from == "" && b.wantsSpec() {
		names = append(names, "")
	}
	return names
}

// parent finds a Gateway, or a ListenerSet joined with its Gateway. It is nil if the route takes nothing from it.
func (b *builder) parent(ref claim.Ref) *gateway {
	if ref.Kind == Gateway && (b.GatewayName != "" && b.GatewayName != ref.Name || b.GatewayNamespace != "" && b.GatewayNamespace != ref.Namespace) {
		return nil
	}
	if !b.view.Has(ref.Kind) {
		return nil
	}
	g, ok := factsOf[*gateway](b.view.Get(ref.Kind, ref.Namespace, ref.Name))
	switch {
	case !ok:
		b.awaitParent(ref.String() + " to exist")
		return nil
	case g.excluded:
		return nil
	case ref.Kind == Gateway:
		return g
	case g.accepted == metav1.ConditionUnknown:
		b.awaitParent(ref.String() + " to be accepted")
		return nil
	}
	above := g.parent.object(ref.Namespace)
	if g.accepted != metav1.ConditionTrue || above.Kind != Gateway {
		return nil
	}
	top := b.parent(above)
	if top == nil || top.listenerSets.From == "" || !top.listenerSets.admits(b.view, above.Namespace, ref.Namespace) {
		return nil
	}
	return &gateway{listeners: g.listeners, notes: over(g.notes, top.notes), addresses: top.addresses}
}

// awaitParent keeps a route's names while its parent is missing or undecided.
// Only a route that is known to ask for names is told so.
func (b *builder) awaitParent(what string) {
	if b.asked || b.hostname.given {
		b.add(claim.ReasonWaitingForTarget, true, "waiting for %s; what is published stays", what)
	} else {
		b.keep("waiting for " + what)
	}
}

// mergeClaims joins the claims that several parents gave for one name.
func (b *builder) mergeClaims() {
	slices.SortStableFunc(b.claims, func(a, b claim.Claim) int { return cmp.Compare(a.Name, b.Name) })
	merged := b.claims[:0]
	for _, c := range b.claims {
		if len(merged) == 0 || !mergeInto(&merged[len(merged)-1], c) {
			merged = append(merged, c)
		}
	}
	b.claims = merged
}

func mergeInto(first *claim.Claim, next claim.Claim) bool {
	t := next.Target
	next.Target = first.Target
	if t.Kind != first.Target.Kind && (t.Kind.Public() || first.Target.Kind.Public()) || !reflect.DeepEqual(*first, next) {
		return false
	}
	first.Target.Kind = max(first.Target.Kind, t.Kind)
	first.Target.Data = directing(sortedData(slices.Concat(first.Target.Data, t.Data)))
	return true
}
