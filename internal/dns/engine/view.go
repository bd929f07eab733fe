package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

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
	// FollowsAddress says that the target is the public address.
	FollowsAddress bool
	// Since is when the leader first reported the claim's problem, if it has one.
	Since time.Time
}

// NameStatus is how a claimed name stands.
type NameStatus struct {
	Name record.Name
	// Verdict is the worst of Claims.
	claim.Verdict
	Claims []ClaimStatus
}

// Names lists every claimed or kept name, in order. On a standby most are pending.
func (e *Engine) Names() []NameStatus {
	names := e.Search(nil, func(NameState) bool { return true }).Matches
	slices.SortFunc(names, func(a, b NameState) int { return cmp.Compare(a.Name, b.Name) })
	return e.NameStatuses(slices.CompactFunc(names, func(a, b NameState) bool { return a.Name == b.Name }))
}

// nameStatus uses the kept claims, which are from keptNames, unless the name has been claimed since.
func (e *Engine) nameStatus(name record.Name, kept ...ClaimStatus) NameStatus {
	status := NameStatus{Name: name}
	for _, en := range e.names[name] {
		for _, s := range e.claimStatuses(en) {
			if s.Since = en.object.since[s.ProblemReason()]; en.missing {
				s.Since = en.object.firstProblemTime()
			}
			status.Claims = append(status.Claims, s)
		}
	}
	if len(status.Claims) == 0 {
		status.Claims = kept
	}
	slices.SortStableFunc(status.Claims, func(a, b ClaimStatus) int { return a.Object.Compare(b.Object) })
	for i, s := range status.Claims {
		if i == 0 || s.State > status.State {
			status.Verdict = s.Verdict
		}
	}
	return status
}

// Explanation is all that is known about one name, claimed or not.
type Explanation struct {
	NameStatus
	// Zones are those that could hold the name, longest first.
	Zones []NameInZone
	// Selections say why each claim does or does not go to each of their providers.
	Selections []Selection
}

// NameInZone is what one zone holds at a name.
type NameInZone struct {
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
	kept := e.keptNames()[name]
	e.mu.RLock()
	defer e.mu.RUnlock()
	x := Explanation{NameStatus: e.nameStatus(name, kept...), Selections: e.selections(name)}
	for _, z := range e.zonesHolding(name) {
		h := NameInZone{Provider: z.provider.Name, Zone: z.info, Err: z.status().Err}
		if z.writer != nil {
			h.Contents, h.Held = z.writer.At(name), e.heldAt(z, name)
		}
		for _, m := range h.Marks {
			holder := Holder{Owner: m.Owner, Ours: m.BelongsTo(e.Identity().Owner), Object: claim.Ref{Kind: m.By.Kind}}
			if i := slices.IndexFunc(x.Claims, func(c ClaimStatus) bool { return mark.ClaimantOf(c.Object) == m.By }); i >= 0 {
				holder.Object = x.Claims[i].Object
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
		state := e.providers[name]
		p := ProviderStatus{Name: name, Private: state.Private, Listed: state.listed, Err: state.lastingError()}
		for _, z := range state.zones {
			status := z.status()
			for _, h := range pending {
				if h.Zone == z.id() {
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

func (z *providerZone) status() ZoneStatus {
	status := ZoneStatus{Info: z.info, Writing: z.writer != nil && !z.followsAddress}
	if z.writer != nil {
		status.Status = z.writer.Status()
	} else if z.client == nil {
		status.Err = z.whyNoZone()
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
	e.eachWrittenZone(func(z *providerZone) {
		for _, p := range z.writer.Preview() {
			all = append(all, Planned{z.provider.Name, z.info.Name, p, p.Guarded && e.heldAt(z, p.Name) != ""})
		}
	})
	return all
}

// CountSets counts the sets of each type in all zones, whoever owns them, marks aside.
func (e *Engine) CountSets() map[record.Type]int {
	counts := map[record.Type]int{}
	e.eachWrittenZone(func(z *providerZone) {
		for t, n := range z.writer.Count() {
			counts[t] += n
		}
	})
	return counts
}

// eachWrittenZone calls do for each zone that is being written.
func (e *Engine) eachWrittenZone(do func(*providerZone)) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for z := range e.zones() {
		if z.writer != nil {
			do(z)
		}
	}
}
