package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// LabelSelector reports whether it takes a set of labels. Nil takes every set.
type LabelSelector func(claim.LabelSet) bool

func (s LabelSelector) takes(labels claim.LabelSet) bool { return s == nil || s(labels) }

// Selector chooses the claims that go to a provider. A claim must match every part that is set.
type Selector struct {
	Kinds               []claim.Kind
	Namespaces          []string
	IngressClasses      []string
	Labels, Annotations LabelSelector
	// Gateways and GatewayLabels choose routes, and among a route's Gateways those whose addresses count.
	Gateways      []GatewayPattern
	GatewayLabels LabelSelector
}

// GatewayPattern names Gateways. Either part may be "*".
type GatewayPattern struct{ Namespace, Name string }

func (s *Selector) asksForGateway() bool { return len(s.Gateways) > 0 || s.GatewayLabels != nil }

func (s *Selector) takesGateway(g claim.Gateway) bool {
	return s.GatewayLabels.takes(g.Labels) && (len(s.Gateways) == 0 || slices.ContainsFunc(s.Gateways, func(p GatewayPattern) bool {
		return (p.Namespace == "*" || p.Namespace == g.Namespace) && (p.Name == "*" || p.Name == g.Name)
	}))
}

// mismatch says which part an entry does not match, or is empty.
func (s *Selector) mismatch(en *entry) string {
	switch o := en.object; {
	case len(s.Kinds) > 0 && !slices.Contains(s.Kinds, o.Kind):
		return "takes other kinds"
	case len(s.Namespaces) > 0 && !slices.Contains(s.Namespaces, o.Namespace):
		return "takes other namespaces"
	case len(s.IngressClasses) > 0 && !slices.ContainsFunc(s.IngressClasses, func(class string) bool { return strings.EqualFold(class, o.IngressClass) }):
		return "takes other ingress classes"
	case s.asksForGateway() && !slices.ContainsFunc(en.Gateways, s.takesGateway):
		return "takes the routes of other Gateways"
	case !s.Labels.takes(o.Labels):
		return "asks for other labels"
	case !s.Annotations.takes(o.Annotations):
		return "asks for other annotations"
	}
	return ""
}

// matchingSelector is the index of the first selector that an entry matches, or -1.
func (p *providerState) matchingSelector(en *entry) int {
	for i := range p.Select {
		if p.Select[i].mismatch(en) == "" {
			return i
		}
	}
	return -1
}

func (p *providerState) selects(en *entry) bool {
	return len(p.Select) == 0 || p.matchingSelector(en) >= 0
}

// goesTo reports whether an entry is meant for a provider. The providers that a claim names override every select.
func goesTo(en *entry, p *providerState) bool {
	if len(en.Providers) > 0 {
		return slices.Contains(en.Providers, p.Name)
	}
	return p.selects(en)
}

// selectedTarget is an entry's own target, without the addresses of the Gateways that the provider does not select.
func (p *providerState) selectedTarget(en *entry) claim.Target {
	if len(p.Select) == 0 || len(en.Gateways) < 2 {
		return en.Target
	}
	var counted []claim.Gateway
	for i := range p.Select {
		if s := &p.Select[i]; s.mismatch(en) == "" {
			counted = append(counted, slices.DeleteFunc(slices.Clone(en.Gateways), func(g claim.Gateway) bool { return !s.takesGateway(g) })...)
		}
	}
	if len(counted) == 0 {
		return en.Target
	}
	t := claim.Target{Partial: en.Target.Partial}
	for _, g := range counted {
		own := cmp.Or(g.Target, &en.Target)
		t.Kind, t.Origin = max(t.Kind, own.Kind), cmp.Or(t.Origin, own.Origin)
		for _, d := range own.Data {
			if !slices.Contains(t.Data, d) {
				t.Data = append(t.Data, d)
			}
		}
	}
	return t
}

// reselect follows a change of an object's labels, annotations or class. seen is as for Put.
func (e *Engine) reselect(o *object, seen bool) {
	for _, p := range e.providers {
		if len(p.Select) == 0 {
			continue
		}
		for _, en := range o.entries {
			if e.updateResults(en) {
				e.known.noteChange(o.by, en.Name, seen)
			}
			e.replan(en)
		}
		return
	}
}

// isLeftOut reports whether an entry goes nowhere because of a select. As with a domain filter, that is no failure.
func (e *Engine) isLeftOut(en *entry) bool {
	if len(en.results) > 0 || len(en.Providers) > 0 {
		return false
	}
	for _, z := range e.zonesHolding(en.Name) {
		if !z.provider.selects(en) {
			return true
		}
	}
	return false
}

// Selection says whether an object's claim for a name goes to a provider that holds its zone, and why.
type Selection struct {
	Name     record.Name
	Object   claim.Ref
	Provider string
	Selected bool
	Why      string
}

// Selections lists them for all names, in order. It is empty unless a provider has a select.
func (e *Engine) Selections() (all []Selection) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if !slices.ContainsFunc(slices.Collect(maps.Values(e.providers)), func(p *providerState) bool { return len(p.Select) > 0 }) {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(e.names)) {
		all = append(all, e.selections(name)...)
	}
	return all
}

func (e *Engine) selections(name record.Name) (all []Selection) {
	for _, z := range e.zonesHolding(name) {
		for _, en := range e.names[name] {
			s := Selection{Name: name, Object: en.object.Ref, Provider: z.provider.Name}
			s.Selected, s.Why = whySelected(en, z.provider)
			// An object may have several claims for a name, and one that is selected is enough.
			switch i := slices.IndexFunc(all, func(o Selection) bool { return o.Object == s.Object && o.Provider == s.Provider }); {
			case i < 0:
				all = append(all, s)
			case s.Selected:
				all[i] = s
			}
		}
	}
	slices.SortFunc(all, func(a, b Selection) int {
		return cmp.Or(cmp.Compare(a.Provider, b.Provider), a.Object.Compare(b.Object))
	})
	return all
}

func whySelected(en *entry, p *providerState) (selected bool, why string) {
	routed := slices.ContainsFunc(en.results, func(r result) bool { return r.zone.provider == p })
	switch goes := goesTo(en, p); {
	case goes && !routed:
		return false, "another provider has a longer zone for the name"
	case goes && len(en.Providers) > 0:
		return true, "signpost.dev/provider names the provider"
	case len(en.Providers) > 0:
		return false, "signpost.dev/provider names other providers"
	case len(p.Select) == 0:
		return true, "the provider has no select"
	case goes:
		return true, fmt.Sprintf("select[%d] matches", p.matchingSelector(en))
	}
	reasons := make([]string, len(p.Select))
	for i := range p.Select {
		reasons[i] = fmt.Sprintf("select[%d] %s", i, p.Select[i].mismatch(en))
	}
	return false, strings.Join(reasons, ", and ")
}

// SetServiceAddress gives the address of a Service that is a provider's default target.
// Without data the address is unknown, and the target's Origin says what is being waited for.
func (e *Engine) SetServiceAddress(service claim.Ref, address claim.Target) {
	e.update(func() {
		if old := e.serviceAddresses[service]; old.Origin == address.Origin && slices.Equal(old.Data, address.Data) {
			return
		}
		e.serviceAddresses[service] = address
		for _, o := range e.objects {
			for _, en := range o.entries {
				if slices.ContainsFunc(en.results, func(r result) bool { return r.zone.provider.DefaultService == service }) {
					e.replan(en)
				}
			}
		}
	})
}
