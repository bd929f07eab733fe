package engine

import (
	"iter"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/dns/zone"
)

// around lists the sites that could hold name, with their scopes, longest first.
func (e *Engine) around(name record.Name) iter.Seq2[record.Name, *site] {
	return func(yield func(record.Name, *site) bool) {
		for scope := name; ; scope = scope.Parent() {
			for _, s := range e.scopes[scope] {
				if (!s.info.Listed || s.info.Name == name) && !yield(scope, s) {
					return
				}
			}
			if scope == "" {
				return
			}
		}
	}
}

// route finds the sites for a claim. A name belongs to the longest public zone
// that holds it, at every provider of that zone. Private providers stand apart:
// each uses its own longest zone, and hides none of the others.
func (e *Engine) route(c *claim.Claim) (sites []*site) {
	var public record.Name
	var apex []*site
	longest := map[*account]record.Name{}
	for scope, s := range e.around(c.Name) {
		own, hasOwn := longest[s.account]
		_, aimed := c.TargetAt[s.account.Name]
		switch {
		case !goesTo(c, s.account) || slices.Contains(sites, s):
			continue
		case s.info.Name == c.Name && delegates(c): // a delegation belongs in the parent
			apex = append(apex, s)
			continue
		case s.info.Private || s.info.Listed:
			sites = append(sites, s)
			continue
		case hasOwn && own != scope:
			continue
		case s.account.Private || scope == "":
		case public == "" || public == scope:
			public = scope
		case !aimed && len(c.Providers) == 0:
			continue
		}
		longest[s.account], sites = scope, append(sites, s)
	}
	if len(sites) == 0 {
		return apex
	}
	return sites
}

func goesTo(c *claim.Claim, a *account) bool {
	return len(c.Providers) == 0 || slices.Contains(c.Providers, a.Name)
}

func (e *Engine) namesUnknownProvider(c *claim.Claim) bool {
	return slices.ContainsFunc(c.Providers, func(name string) bool { return e.accounts[name] == nil })
}

func delegates(c *claim.Claim) bool {
	return slices.ContainsFunc(c.Target.Data, func(d record.Datum) bool { return d.Type.Delegates() })
}

// place brings an entry's results in line with the sites and writers that there
// are now, and reports whether they changed.
func (e *Engine) place(en *entry) bool {
	sites := e.route(en.Claim)
	changed, public := len(sites) != len(en.results), false
	results := make([]result, len(sites))
	for i, s := range sites {
		if r := en.resultAt(s); r != nil && r.writer == s.writer {
			results[i] = *r
		} else {
			results[i], changed = result{site: s, writer: s.writer}, true
		}
	}
	for _, s := range e.around(en.Name) { // not only the routed ones: a shorter zone may still have the name
		public = public || goesTo(en.Claim, s.account) && targetAt(en.Claim, s.account).Kind.Public()
	}
	en.results = results
	e.setPublic(en, public)
	return changed
}

func (en *entry) resultAt(s *site) *result {
	for i := range en.results {
		if en.results[i].site == s {
			return &en.results[i]
		}
	}
	return nil
}

// reroute follows a change of providers, zones or leadership.
func (e *Engine) reroute() {
	e.scopes = map[record.Name][]*site{}
	for s := range e.sites() {
		e.staff(s)
		for _, scope := range s.scopes {
			e.scopes[scope] = append(e.scopes[scope], s)
		}
	}
	for _, o := range e.objects {
		for _, en := range o.entries {
			changed := e.place(en)
			if changed || len(en.Providers) > 0 {
				e.dirty(en, zone.Vanished)
			}
			if changed || len(en.results) == 0 || len(en.Providers)+len(en.TargetAt) > 0 || !en.results[0].judged {
				e.report(o)
			}
		}
	}
}

// dirty has an entry's name planned wherever it is, or may have been, published.
func (e *Engine) dirty(en *entry, cause zone.Cause) {
	for _, s := range e.around(en.Name) {
		if s.writer == nil {
			continue
		}
		e.dirt[s.writer] = append(e.dirt[s.writer], zone.Dirty{Name: en.Name, Lane: en.object.Namespace, Cause: cause})
		for name, sh := range s.shelters {
			if sh.wildcard == en.Name {
				e.dirt[s.writer] = append(e.dirt[s.writer], zone.Dirty{Name: name, Cause: zone.Lifted})
			}
		}
	}
}
