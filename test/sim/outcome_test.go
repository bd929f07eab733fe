package sim

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// checkRecovered holds the engine to its promise: a while after a fault's end, no name still waits because of it.
func (in *install) checkRecovered() {
	for _, n := range in.engine.Names() {
		for _, s := range n.Claims {
			switch s.Reason {
			case claim.ReasonPending, claim.ReasonProviderError, provider.ReasonAccessDenied, provider.ReasonRateLimited:
				in.locked(func() {
					in.violate("owner%d has not recovered %s after the fault: %s is %v", in.id, recovery, n.Name, s.Verdict)
				})
			}
		}
	}
}

// checkConverged compares the verdicts with the objects, and the zones with the verdicts.
func (w *world) checkConverged() {
	for _, name := range w.allNames() {
		var all []engine.ClaimStatus
		for _, in := range w.installs {
			own := in.engine.Explain(name).Claims
			all = append(all, own...)
			w.locked(func() { in.checkName(name, own) })
		}
		w.locked(func() { w.checkSomeoneIsServed(name, all) })
	}
}

func (in *install) checkName(name record.Name, statuses []engine.ClaimStatus) {
	for _, o := range in.objects {
		if o != nil && slices.ContainsFunc(o.entries, func(e entry) bool { return e.name == name }) &&
			!slices.ContainsFunc(statuses, func(s engine.ClaimStatus) bool { return s.Object == o.ref }) {
			in.violate("%s of owner%d has no verdict for %s", o.ref, in.id, name)
		}
	}
	z, conflicts := in.zoneOf(name), false
	for _, s := range statuses {
		switch s.Reason {
		case claim.ReasonPublished:
			for _, d := range s.Data {
				if !z.Get(name, d.Type).Has(d.Value) {
					in.violate("%s of owner%d is told that %s is published, and the zone lacks %s", s.Object, in.id, name, d.Value)
				}
			}
		case claim.ReasonConflict:
			conflicts = true
		default:
			in.violate("%s of owner%d ends as %v at %s", s.Object, in.id, s.Verdict, name)
		}
	}
	for _, set := range z.At(name) {
		for _, v := range set.Values() {
			d := record.Datum{Type: set.Type, Value: v}
			meant := slices.ContainsFunc(statuses, func(s engine.ClaimStatus) bool { return slices.Contains(s.Data, d) })
			// A claim that has lost a conflict keeps what it had.
			if owner, _, _ := author(v); owner == in.id && !meant && !conflicts {
				in.violate("%s at %s is left over", v, name)
			}
		}
	}
	for _, m := range marksAt(z, name) {
		if m.Owner == in.identity.Owner && (z.Get(name, m.Type) == nil || m.Partial && len(m.Values) == 0) {
			in.violate("the mark %q at %s marks nothing", m.Entry.Value, name)
		}
	}
}

// checkSomeoneIsServed fails if a claim loses although nothing is in its way.
func (w *world) checkSomeoneIsServed(name record.Name, statuses []engine.ClaimStatus) {
	sets := w.zoneOf(name).At(name)
	for _, s := range statuses {
		if s.State == claim.Published || len(s.Data) == 0 {
			continue
		}
		t := s.Data[0].Type
		blocked := slices.ContainsFunc(sets, func(set record.Set) bool {
			return t == record.CNAME || set.Type == record.CNAME || t.Directs() && set.Type.Directs() || t == record.MX && set.Type == t
		})
		if !blocked || len(statuses) == 1 && !slices.ContainsFunc(sets, func(set record.Set) bool { return hasValueOf(&set, byPerson, byDrift) }) {
			w.violate("%s does not get %s, though nothing is in its way: %s", s.Object, name, s.Message)
		}
	}
}

func (w *world) checkQuiet() {
	w.locked(func() { w.quiet = true })
	w.sleep(2 * resync)
	for _, in := range w.installs {
		in.restart(func() {})
	}
	w.sleep(2 * resync)
	w.locked(func() { w.quiet = false })
}

func (w *world) checkOnlyForeignRecordsAreLeft() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, z := range w.zones {
		for _, set := range z.Sets() {
			for _, r := range set.Records {
				if owner, _, _ := author(r.Value); owner != byPerson && owner != byDrift || r.Comment != "" {
					w.violate("%s is left after every object has gone", set)
				}
			}
		}
	}
	for name, data := range w.foreign {
		for d := range data {
			if !w.zones[0].Get(name, d.Type).Has(d.Value) {
				w.violate("a person's %s at %s is gone", d.Value, name)
			}
		}
	}
}
