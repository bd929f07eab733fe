package engine

import (
	"iter"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/dns/zone"
)

// zonesHolding lists the zones that could hold name, with their scopes, longest first.
func (e *Engine) zonesHolding(name record.Name) iter.Seq2[record.Name, *providerZone] {
	return func(yield func(record.Name, *providerZone) bool) {
		for scope := name; ; scope = scope.Parent() {
			for _, z := range e.scopes[scope] {
				if (!z.info.Listed || z.info.Name == name) && !yield(scope, z) {
					return
				}
			}
			if scope == "" {
				return
			}
		}
	}
}

// route finds the zones for a claim. A name belongs to the longest public zone
// that holds it, at every provider of that zone. Private providers stand apart:
// each uses its own longest zone, and hides none of the others.
// A provider whose select takes the claim gets it even if another has a longer zone.
func (e *Engine) route(en *entry) (zones []*providerZone) {
	var public record.Name
	var apex []*providerZone
	longest := map[*providerState]record.Name{}
	for scope, z := range e.zonesHolding(en.Name) {
		own, hasOwn := longest[z.provider]
		_, hasTargetHere := en.TargetAt[z.provider.Name]
		switch {
		case slices.Contains(zones, z):
			continue
		case !goesTo(en, z.provider):
			// A name that its own zone does not select must not fall to the zone above.
			if len(en.Providers) == 0 && public == "" && !z.private() && !z.info.Listed {
				public = scope
			}
			continue
		case z.info.Name == en.Name && delegates(en.Target.Data): // a delegation belongs in the parent
			apex = append(apex, z)
			continue
		case z.info.Private || z.info.Listed:
			zones = append(zones, z)
			continue
		case hasOwn && own != scope:
			continue
		case z.info.Inactive != "" && (public == "" || public == scope): // it answers nobody, so it hides no shorter zone
			zones = append(zones, z)
			continue
		case z.provider.Private || scope == "":
		case public == "" || public == scope:
			public = scope
		case !hasTargetHere && len(en.Providers) == 0 && len(z.provider.Select) == 0:
			continue
		}
		longest[z.provider], zones = scope, append(zones, z)
	}
	if len(zones) == 0 {
		return apex
	}
	return zones
}

func (e *Engine) namesUnknownProvider(c *claim.Claim) bool {
	return slices.ContainsFunc(c.Providers, func(name string) bool { return e.providers[name] == nil })
}

// updateResults brings an entry's results in line with the zones and writers that there
// are now, and reports whether they changed.
func (e *Engine) updateResults(en *entry) bool {
	zones := e.route(en)
	changed, public := len(zones) != len(en.results), false
	results := make([]result, len(zones))
	for i, z := range zones {
		if r := en.resultAt(z); r != nil && r.writer == z.writer {
			results[i] = *r
		} else {
			results[i], changed = result{zone: z, writer: z.writer}, true
		}
	}
	for _, z := range e.zonesHolding(en.Name) { // not only the routed ones: a shorter zone may still have the name
		public = public || goesTo(en, z.provider) && e.targetAt(en, z.provider).Kind.Public()
	}
	public = public || len(zones) > 0 && en.Failover != nil && en.Failover.Fallback != nil && en.Failover.Fallback.Kind.Public()
	en.results = results
	e.setPublic(en, public)
	return changed
}

func (en *entry) resultAt(z *providerZone) *result {
	for i := range en.results {
		if en.results[i].zone == z {
			return &en.results[i]
		}
	}
	return nil
}

// reroute follows a change of providers, zones or leadership.
func (e *Engine) reroute() {
	e.scopes = map[record.Name][]*providerZone{}
	for z := range e.zones() {
		e.startWriter(z)
		for _, scope := range z.scopes {
			e.scopes[scope] = append(e.scopes[scope], z)
		}
	}
	for _, o := range e.objects {
		for _, en := range o.entries {
			changed := e.updateResults(en)
			if changed || len(en.Providers) > 0 {
				e.replan(en)
			}
			if changed || len(en.results) == 0 || len(en.Providers)+len(en.TargetAt) > 0 || !en.results[0].judged {
				e.report(o)
			}
		}
	}
}

// replan follows a change to an entry, its target or its zones.
func (e *Engine) replan(en *entry) {
	e.updateProbes(en)
	e.queueName(en)
}

// queueName has an entry's name planned wherever it is, or may have been, published.
func (e *Engine) queueName(en *entry) {
	for _, z := range e.zonesHolding(en.Name) {
		if z.writer != nil {
			e.toReplan[z.writer] = append(e.toReplan[z.writer], zone.Changed{Name: en.Name, Namespace: en.object.Namespace})
			e.followWildcard(z, en)
		}
	}
}
