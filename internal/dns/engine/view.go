package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/guard"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/dns/zone"
)

// ClaimStatus is how one claim stands in one zone.
type ClaimStatus struct {
	Object claim.Ref
	claim.Outcome
	Zone record.Name
	// Origin says where the target comes from, or what is being waited for.
	Origin string
}

// NameStatus is how a claimed name stands.
type NameStatus struct {
	Name record.Name
	// Verdict is the worst of Claims.
	claim.Verdict
	Claims []ClaimStatus
}

// Names lists every claimed name, in order. On a standby most are pending.
func (e *Engine) Names() []NameStatus {
	e.mu.RLock()
	all := make([]NameStatus, 0, len(e.names))
	for name := range e.names {
		if status := e.nameStatus(name); len(status.Claims) > 0 { // it has none if no provider selects it
			all = append(all, status)
		}
	}
	e.mu.RUnlock()
	slices.SortFunc(all, func(a, b NameStatus) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

func (e *Engine) nameStatus(name record.Name) NameStatus {
	status := NameStatus{Name: name}
	for _, en := range e.names[name] {
		status.Claims = append(status.Claims, e.claimStatuses(en)...)
	}
	slices.SortStableFunc(status.Claims, func(a, b ClaimStatus) int { return a.Object.Compare(b.Object) })
	for i, s := range status.Claims {
		if i == 0 || s.State > status.State {
			status.Verdict = s.Verdict
		}
	}
	return status
}

// ObjectProblem is something wrong with what an object's author wrote.
type ObjectProblem struct {
	Object claim.Ref
	claim.Problem
}

// Problems lists the problems of all objects, in order.
func (e *Engine) Problems() (all []ObjectProblem) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for _, o := range e.objects {
		for _, p := range o.Problems {
			if p.Reason != claim.ReasonPending {
				all = append(all, ObjectProblem{o.Ref, p})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b ObjectProblem) int { return a.Object.Compare(b.Object) })
	return all
}

// Explanation is all that is known about one name, claimed or not.
type Explanation struct {
	NameStatus
	// Zones are those that could hold the name, longest first.
	Zones []Holding
	// Selections say why each claim does or does not go to each of their providers.
	Selections []Selection
}

// Holding is what one zone holds at a name.
type Holding struct {
	Provider string
	Zone     provider.Info
	// Err is why the zone cannot be read or written.
	Err error
	zone.Contents
	// Held is why the name waits for approval, if it does.
	Held    claim.Reason
	Holders []Holder
}

// Holder is someone whom a mark names.
type Holder struct {
	Owner mark.Owner
	// Ours says that the owner is this install's.
	Ours bool
	// Object has only its kind unless it is among the name's claimants.
	Object claim.Ref
}

// Explain tells all that is known about name.
func (e *Engine) Explain(name record.Name) Explanation {
	e.mu.RLock()
	defer e.mu.RUnlock()
	x := Explanation{NameStatus: e.nameStatus(name), Selections: e.selections(name)}
	for _, s := range e.zonesHolding(name) {
		h := Holding{Provider: s.provider.Name, Zone: s.info, Err: s.status().Err}
		if s.writer != nil {
			h.Contents, h.Held = s.writer.At(name), e.heldAt(s, name)
		}
		for _, m := range h.Marks {
			holder := Holder{Owner: m.Owner, Ours: m.Ours && m.Owner == e.Identity().Owner, Object: claim.Ref{Kind: m.By.Kind}}
			if i := slices.IndexFunc(e.names[name], func(en *entry) bool { return en.object.by == m.By }); i >= 0 {
				holder.Object = e.names[name][i].object.Ref
			}
			if !slices.Contains(h.Holders, holder) {
				h.Holders = append(h.Holders, holder)
			}
		}
		x.Zones = append(x.Zones, h)
	}
	return x
}

// ProviderStatus is how a provider stands since its last SetProvider.
type ProviderStatus struct {
	Name    string
	Private bool
	// Listed says that its zones have been listed. Err is a failure to list them that has lasted.
	Listed bool
	Err    error
	Zones  []ZoneStatus
}

// ZoneStatus is how one zone stands.
type ZoneStatus struct {
	provider.Info
	// Writing is false on a standby, and for a zone that the provider does not list.
	Writing bool
	zone.Status
	// Held counts the names that wait for approval. Disputed counts those among them that another install with our owner may be writing.
	Held, Disputed int
}

// Providers lists the providers by name. Its cost grows with zones and held names, not with all names.
func (e *Engine) Providers() (all []ProviderStatus) {
	var pending []guard.Hold
	e.removals.read(func(g *guard.Guard) { pending = g.Pending() })
	e.mu.RLock()
	defer e.mu.RUnlock()
	for _, name := range slices.Sorted(maps.Keys(e.providers)) {
		a := e.providers[name]
		p := ProviderStatus{Name: name, Private: a.Private, Listed: a.listed, Err: a.lastingError()}
		for _, s := range a.zones {
			status := s.status()
			for _, h := range pending {
				if h.Zone == s.id() {
					status.Held += len(h.Names)
					if h.Cause == plan.OtherInstall {
						status.Disputed += len(h.Names)
					}
				}
			}
			p.Zones = append(p.Zones, status)
		}
		all = append(all, p)
	}
	return all
}

func (s *providerZone) status() ZoneStatus {
	status := ZoneStatus{Info: s.info, Writing: s.writer != nil && !s.followsAddress}
	if s.writer != nil {
		status.Status = s.writer.Status()
	} else if s.client == nil {
		status.Err = s.whyNoZone()
	}
	return status
}

// Planned is a change that a dry run kept back.
type Planned struct {
	Provider string
	Zone     record.Name
	zone.Planned
	// Held says that a real run would wait for approval.
	Held bool
}

// Preview lists a dry run's changes by provider, zone and name.
func (e *Engine) Preview() (all []Planned) {
	e.visit(func(s *providerZone) {
		for _, p := range s.writer.Preview() {
			all = append(all, Planned{s.provider.Name, s.info.Name, p, p.Guarded && e.heldAt(s, p.Name) != ""})
		}
	})
	return all
}

// Census counts the sets of each type in all zones, whoever owns them, marks aside.
func (e *Engine) Census() map[record.Type]int {
	counts := map[record.Type]int{}
	e.visit(func(s *providerZone) {
		for t, n := range s.writer.Count() {
			counts[t] += n
		}
	})
	return counts
}

// visit calls do for each zone that is being written.
func (e *Engine) visit(do func(*providerZone)) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for s := range e.zones() {
		if s.writer != nil {
			do(s)
		}
	}
}
