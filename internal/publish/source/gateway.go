package source

import (
	"errors"
	"fmt"
	"slices"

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

// xListenerSetObject is the ListenerSet of Gateway API 1.3 and 1.4.
type xListenerSetObject struct{ listenerSetObject }

type listener struct {
	Name          string `json:"name"`
	Hostname      string `json:"hostname"`
	Port          int32  `json:"port"`
	Protocol      string `json:"protocol"`
	AllowedRoutes struct {
		Namespaces namespaceRule `json:"namespaces"`
		Kinds      []routeKind   `json:"kinds"`
	} `json:"allowedRoutes"`

	// pending is for a ListenerSet's listener that is neither accepted nor refused for good.
	pending bool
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

// refusedFor says whether the condition is False for one of the reasons.
func (c condition) refusedFor(reasons ...string) bool {
	return c.Status == metav1.ConditionFalse && slices.Contains(reasons, c.Reason)
}

// gateway is a Gateway or a ListenerSet.
type gateway struct {
	listeners []listener
	// annotations are the defaults for routes.
	annotations []annotation

	// identity is that of the Gateway, also for a ListenerSet that is joined with it. Its routes share it.
	identity []claim.Gateway

	// Of a Gateway only.
	addresses    []record.Datum
	excluded     bool
	listenerSets namespaceRule

	// Of a ListenerSet only.
	parent   parentRef
	accepted condition
}

func (r *Reader) newGateway(o *gatewayObject) *gateway {
	g := &gateway{
		listeners: o.Spec.Listeners, listenerSets: o.Spec.AllowedListeners.Namespaces,
		annotations: r.defaultsForRoutes(Gateway, o), excluded: !matches(r.GatewayLabelFilter, o.Labels),
		identity: []claim.Gateway{{Namespace: o.Namespace, Name: o.Name, Labels: claim.NewLabelSet(o.Labels)}},
	}
	for _, a := range o.Status.Addresses {
		g.addresses = append(g.addresses, parseData(a.Value)...)
	}
	return g
}

func (r *Reader) newListenerSet(kind claim.Kind, o *listenerSetObject) *gateway {
	g := &gateway{annotations: r.defaultsForRoutes(kind, o), parent: o.Spec.ParentRef, accepted: acceptance(o.Status.Conditions)}
	if r.AssumeAccepted && len(o.Status.Conditions) == 0 {
		g.accepted.Status, g.listeners = metav1.ConditionTrue, o.Spec.Listeners
		return g
	}
	accepted := map[string]condition{}
	for _, l := range o.Status.Listeners {
		accepted[l.Name] = acceptance(l.Conditions)
	}
	for _, l := range o.Spec.Listeners {
		// The status trails the spec, and a missing certificate may need the name to come back.
		c := accepted[l.Name]
		if c.Status != metav1.ConditionFalse || c.refusedFor("InvalidCertificateRef", "RefNotPermitted", "Invalid") {
			l.pending = c.Status != metav1.ConditionTrue
			g.listeners = append(g.listeners, l)
		}
	}
	return g
}

// defaultsForRoutes are the annotations of a parent that its routes inherit: all but its names.
func (r *Reader) defaultsForRoutes(kind claim.Kind, o metav1.Object) []annotation {
	annotations := slices.DeleteFunc(r.readAnnotations(o.GetAnnotations()), annotation.listsNames)
	for i := range annotations {
		annotations[i].parent = RefTo(kind, o).String()
	}
	return r.filterAnnotations(annotations, kind, true)
}

// admits says whether the rule of an object in home admits namespace. An unset rule means Same.
func (rule namespaceRule) admits(view View, home, namespace string) (bool, error) {
	switch rule.From {
	case "All":
		return true, nil
	case "Same", "":
		return home == namespace, nil
	case "None":
		return false, nil
	case "Selector":
	default:
		return false, fmt.Errorf("namespaces.from is %.40q, not All, Same, Selector or None", rule.From)
	}
	if rule.Selector == nil {
		return false, errors.New("namespaces.from is Selector, and there is no selector")
	}
	selector, err := metav1.LabelSelectorAsSelector(rule.Selector)
	if err != nil {
		return false, fmt.Errorf("namespaces.selector: %w", err)
	}
	if related := view.Get(Namespace, "", namespace); related != nil {
		return selector.Matches(related.labels), nil
	}
	return view.Err() == nil && selector.Matches(claim.NewLabelSet(map[string]string{"kubernetes.io/metadata.name": namespace})), nil
}

var protocols = map[claim.Kind][]string{
	claim.HTTPRoute: {"HTTP", "HTTPS"}, claim.GRPCRoute: {"HTTP", "HTTPS"},
	claim.TLSRoute: {"TLS"}, claim.TCPRoute: {"TCP", "TLS"}, claim.UDPRoute: {"UDP"},
}

// takes says whether the listener of an object in home takes the route through that reference.
func (l listener) takes(b *builder, home string, ref parentRef) (bool, error) {
	kinds := l.AllowedRoutes.Kinds
	referenced := (ref.SectionName == "" || ref.SectionName == l.Name) && (ref.Port == 0 || ref.Port == l.Port)
	kindAllowed := len(kinds) == 0 || slices.ContainsFunc(kinds, func(k routeKind) bool {
		return k.Kind == b.Kind && ptr.Deref(k.Group, gatewayGroup) == gatewayGroup
	})
	if !referenced || !kindAllowed || !slices.Contains(protocols[b.Kind], l.Protocol) {
		return false, nil
	}
	if l.Hostname != "" {
		if _, err := record.ParseName(l.Hostname); err != nil {
			return false, err
		}
	}
	return l.AllowedRoutes.Namespaces.admits(b.view, home, b.Namespace)
}

func (l listener) host() record.Name { return record.StoredName(l.Hostname) }

// closerHosts are the hosts of the other listeners on l's port that lie within
// l's. Requests for those never reach l's routes.
func (l listener) closerHosts(all []listener) (hosts []record.Name) {
	for _, other := range all {
		host := other.host()
		if other.Port == l.Port && other.Protocol == l.Protocol && host != l.host() && host != "" && (l.Hostname == "" || host.Matches(l.host())) {
			hosts = append(hosts, host)
		}
	}
	return hosts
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

// findParent finds a Gateway, or a ListenerSet joined with its Gateway. It is nil if the route takes nothing from it.
func (b *builder) findParent(ref claim.Ref) *gateway {
	if ref.Kind == Gateway && (b.GatewayName != "" && b.GatewayName != ref.Name || b.GatewayNamespace != "" && b.GatewayNamespace != ref.Namespace) {
		return nil
	}
	g, ok := detailsOf[*gateway](b.view.Get(ref.Kind, ref.Namespace, ref.Name))
	switch {
	case !ok:
		b.awaitParent(ref.String() + " to exist")
		return nil
	case g.excluded:
		return nil
	case ref.Kind == Gateway:
		return g
	case g.accepted.refusedFor("NotAllowed"):
		return nil
	case g.accepted.Status != metav1.ConditionTrue:
		b.awaitParent(ref.String() + " to be accepted")
		return nil
	}
	above := g.parent.object(ref.Namespace)
	if above.Kind != Gateway {
		b.failParent(ref, errors.New("spec.parentRef is not a Gateway"))
		return nil
	}
	top := b.findParent(above)
	if top == nil || top.listenerSets.From == "" {
		return nil
	}
	allowed, err := top.listenerSets.admits(b.view, above.Namespace, ref.Namespace)
	if err != nil {
		b.failParent(above, fmt.Errorf("allowedListeners.%w", err))
	}
	if !allowed {
		return nil
	}
	return &gateway{listeners: g.listeners, annotations: withDefaults(g.annotations, top.annotations), addresses: top.addresses, identity: top.identity}
}

// awaitParent keeps a route's names while its parent is missing or undecided.
// Only a route that is known to ask for names gets a warning.
func (b *builder) awaitParent(what string) {
	switch {
	case b.view.Err() != nil:
		// The parent may only seem to be missing. Claims reports why.
	case b.asksByItself():
		b.fail(claim.ReasonWaitingForTarget, "waiting for %s; what is published stays", what)
	default:
		b.wait("waiting for " + what)
	}
}

// failParent keeps a route's names and addresses while its parent has a mistake.
func (b *builder) failParent(parent claim.Ref, err error) {
	b.parentUnreadable = true
	if b.asksByItself() || b.PublishAll {
		b.fail(ReasonInvalidSpec, "%s: %v; what is published stays", parent, err)
	} else {
		b.wait(fmt.Sprintf("%s: %v", parent, err))
	}
}
