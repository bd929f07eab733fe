package source

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

type gatewayObject struct {
	Head
	Spec struct {
		Listeners        []listener `json:"listeners"`
		AllowedListeners struct {
			Namespaces namespaceRule `json:"namespaces"`
		} `json:"allowedListeners"`
	} `json:"spec"`
	Status struct {
		Addresses []struct {
			Value string `json:"value"`
		} `json:"addresses"`
	} `json:"status"`
}

type listenerSetObject struct {
	Head
	Spec struct {
		ParentRef parentRef  `json:"parentRef"`
		Listeners []listener `json:"listeners"`
	} `json:"spec"`
	Status struct {
		Conditions []condition `json:"conditions"`
		Listeners  []struct {
			Name       string      `json:"name"`
			Conditions []condition `json:"conditions"`
		} `json:"listeners"`
	} `json:"status"`
}

type listener struct {
	Name          string `json:"name"`
	Hostname      string `json:"hostname"`
	Port          int32  `json:"port"`
	Protocol      string `json:"protocol"`
	AllowedRoutes struct {
		Namespaces namespaceRule `json:"namespaces"`
		Kinds      []routeKind   `json:"kinds"`
	} `json:"allowedRoutes"`
}

type routeKind struct {
	Group *string    `json:"group"`
	Kind  claim.Kind `json:"kind"`
}

type namespaceRule struct {
	From     string                `json:"from"`
	Selector *metav1.LabelSelector `json:"selector"`
}

type condition struct {
	Type    string                 `json:"type"`
	Status  metav1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason"`
	Message string                 `json:"message"`
}

// acceptance is the Accepted condition, which is Unknown until a controller has decided.
func acceptance(conditions []condition) condition {
	for _, c := range conditions {
		if c.Type == "Accepted" && c.Reason != "Pending" {
			return c
		}
	}
	return condition{Status: metav1.ConditionUnknown}
}

// gateway is a Gateway or a ListenerSet.
type gateway struct {
	listeners []listener
	// notes are the defaults for routes.
	notes []note

	// Of a Gateway only.
	addresses    []record.Datum
	excluded     bool
	listenerSets namespaceRule

	// Of a ListenerSet only.
	parent   parentRef
	accepted metav1.ConditionStatus
}

func (r *Reader) cutGateway(o *gatewayObject) *gateway {
	g := &gateway{
		listeners: o.Spec.Listeners, listenerSets: o.Spec.AllowedListeners.Namespaces,
		notes:    inherited(r.readNotes(o.Annotations), RefTo(Gateway, o)),
		excluded: !matches(r.GatewayLabelFilter, o.Labels),
	}
	for _, a := range o.Status.Addresses {
		g.addresses = append(g.addresses, parseData(a.Value)...)
	}
	return g
}

func (r *Reader) cutListenerSet(o *listenerSetObject) *gateway {
	g := &gateway{
		notes:  inherited(r.readNotes(o.Annotations), RefTo(ListenerSet, o)),
		parent: o.Spec.ParentRef, accepted: acceptance(o.Status.Conditions).Status,
	}
	accepted := map[string]bool{}
	for _, l := range o.Status.Listeners {
		accepted[l.Name] = acceptance(l.Conditions).Status == metav1.ConditionTrue
	}
	assume := r.AssumeAccepted && len(o.Status.Conditions) == 0
	if assume {
		g.accepted = metav1.ConditionTrue
	}
	g.listeners = slices.DeleteFunc(o.Spec.Listeners, func(l listener) bool { return !assume && !accepted[l.Name] })
	return g
}

// inherited are the notes of a parent that its routes take as defaults: all but its names.
func inherited(notes []note, parent claim.Ref) []note {
	notes = without(notes, func(n note) bool { return strings.HasSuffix(n.setting, "hostname") })
	for i := range notes {
		notes[i].on = parent.String()
	}
	return notes
}

// under adds a parent's defaults to the object's notes. external-dns takes
// only the target from a parent, and ignores a Gateway API route's own.
func (b *builder) under(defaults []note) []note {
	if !b.ExternalDNS {
		return over(b.notes, defaults)
	}
	return over(
		without(b.notes, func(n note) bool { return n.family != own && n.setting == "target" }),
		without(defaults, func(n note) bool { return n.family != own && n.setting != "target" && n.setting != "ingress" }))
}

// admits says whether the rule of an object in home admits namespace. An unset rule means Same.
func (rule namespaceRule) admits(view View, home, namespace string) bool {
	switch rule.From {
	case "All":
		return true
	case "Same", "":
		return home == namespace
	case "Selector":
		selector, err := metav1.LabelSelectorAsSelector(rule.Selector)
		if err != nil || !view.Has(Namespace) {
			return false
		}
		if related := view.Get(Namespace, "", namespace); related != nil {
			return selector.Matches(related.labels)
		}
		return selector.Matches(listLabels(map[string]string{"kubernetes.io/metadata.name": namespace}))
	}
	return false
}

var protocols = map[claim.Kind][]string{
	claim.HTTPRoute: {"HTTP", "HTTPS"}, claim.GRPCRoute: {"HTTP", "HTTPS"},
	claim.TLSRoute: {"TLS"}, claim.TCPRoute: {"TCP", "TLS"}, claim.UDPRoute: {"UDP"},
}

// takes says whether the listener of an object in home takes the route through that reference.
func (l listener) takes(b *builder, home string, ref parentRef) bool {
	kinds := l.AllowedRoutes.Kinds
	return (ref.SectionName == "" || ref.SectionName == l.Name) && (ref.Port == 0 || ref.Port == l.Port) &&
		slices.Contains(protocols[b.Kind], l.Protocol) &&
		(len(kinds) == 0 || slices.ContainsFunc(kinds, func(k routeKind) bool { return k.Kind == b.Kind && ptr.Deref(k.Group, gatewayGroup) == gatewayGroup })) &&
		l.AllowedRoutes.Namespaces.admits(b.view, home, b.Namespace)
}

// overlap is the more specific of a route's name and a listener's, either of
// which may be empty for any. It is empty if they have nothing in common.
func overlap(a, b record.Name) record.Name {
	switch {
	case b == "" || a.Matches(b):
		return a
	case a == "" || b.Matches(a):
		return b
	}
	return ""
}
