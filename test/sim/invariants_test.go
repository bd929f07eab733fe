package sim

import (
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// protected lists the names that this install must not stop from resolving at this moment.
func (in *install) protected() (all []record.Name) {
	for _, name := range names {
		// An object that cannot be read or parsed still wants what was published for it.
		unknown := false
		for _, set := range in.zone.At(name) {
			for _, v := range set.Values() {
				if owner, i, _ := author(v); owner == in.id && i != publicObject && set.Type.Directs() && in.objects[i].wants(name) {
					unknown = unknown || in.objects[i].broken || in.unreadable[in.refOf(i).Kind]
				}
			}
		}
		if in.wants(name) || unknown || time.Since(in.unwantedSince[name]) < 2*time.Second {
			all = append(all, name)
		}
	}
	return all
}

func resolves(sets []record.Set, name record.Name) bool {
	return slices.ContainsFunc(sets, func(s record.Set) bool { return s.Name == name && s.Type.Directs() })
}

func hasValueOf(set *record.Set, owners ...int) bool {
	return slices.ContainsFunc(set.Values(), func(v record.Value) bool {
		owner, _, _ := author(v)
		return slices.Contains(owners, owner)
	})
}

// checkWrite holds one write against the zone as it was.
func (in *install) checkWrite(before []record.Set, asked []record.Change, protected []record.Name) {
	if in.quiet {
		in.violate("owner%d wrote although nothing changed: %s", in.id, asked[0])
	}
	after, other := in.zone.Sets(), 3-in.id
	for _, c := range record.Diff(before, after) {
		for _, r := range records(c.Old) {
			now, _ := c.New.Find(r.Value)
			if owner, _, _ := author(r.Value); (owner == byPerson || owner == other) && (now != r || c.New.TTL != c.Old.TTL) {
				in.violate("owner%d changed %s, which is not its own: %s", in.id, r.Value, c)
			}
		}
		if name := c.Subject().Name; c.New != nil && c.New.Type.Directs() && slices.ContainsFunc(before, func(s record.Set) bool {
			return s.Name == name && s.Type.Directs() && hasValueOf(&s, byPerson)
		}) {
			in.violate("owner%d wrote beside a person's address: %s", in.id, c)
		}
	}
	for _, name := range names {
		if !resolves(before, name) || resolves(after, name) {
			continue
		}
		in.total["removal"]++
		// Where half a batch can be applied, nothing can close the gap between a CNAME and what it replaces.
		swap := !in.zone.Info.Atomic && slices.ContainsFunc(asked, func(c record.Change) bool { return c.New != nil && c.New.Name == name && c.New.Type.Directs() })
		if slices.Contains(protected, name) && !swap {
			in.violate("owner%d stopped %s from resolving while it is wanted", in.id, name)
		}
	}
	in.checkEveryValueIsMarked()
}

func records(set *record.Set) []record.Record {
	if set == nil {
		return nil
	}
	return set.Records
}

// checkEveryValueIsMarked fails for a value that its owner would not recognise after a crash.
func (in *install) checkEveryValueIsMarked() {
	for _, name := range names {
		for _, set := range in.zone.At(name) {
			for _, v := range set.Values() {
				if owner, _, _ := author(v); owner == in.id && !slices.ContainsFunc(in.marksAt(name), func(m mark.Mark) bool {
					return m.Owner == in.identity.Owner && m.Key == set.Key && (!m.Partial || slices.Contains(m.Values, v))
				}) {
					in.violate("%s at %s has no mark of owner%d", v, name, in.id)
				}
			}
		}
	}
}

// checkConverged compares the zone with the claims, and the verdicts with the zone.
func (w *world) checkConverged() {
	for _, name := range names {
		var standings []engine.ClaimStatus
		for _, in := range w.installs {
			own := in.engine.Explain(name).Claims
			standings = append(standings, own...)
			w.locked(func() { in.checkName(name, own) })
		}
		w.locked(func() { w.checkSomeoneIsServed(name, standings) })
	}
}

func (in *install) checkName(name record.Name, standings []engine.ClaimStatus) {
	wanted, conflicts := map[record.Value]bool{}, false
	for _, s := range standings {
		switch s.Reason {
		case claim.ReasonPublished:
			for _, d := range s.Data {
				if wanted[d.Value] = true; !in.zone.Get(name, d.Type).Has(d.Value) {
					in.violate("%s of owner%d is told that %s is published, and the zone lacks %s", s.Object, in.id, name, d.Value)
				}
			}
		case claim.ReasonConflict:
			conflicts = true
		default:
			in.violate("%s of owner%d ends as %v at %s", s.Object, in.id, s.Verdict, name)
		}
	}
	for _, set := range in.zone.At(name) {
		for _, v := range set.Values() {
			// A claim that has lost a conflict keeps what it had.
			if owner, _, _ := author(v); owner == in.id && !wanted[v] && !conflicts {
				in.violate("%s at %s is left over", v, name)
			}
		}
	}
	for _, m := range in.marksAt(name) {
		if m.Owner == in.identity.Owner && (in.zone.Get(name, m.Type) == nil || m.Partial && len(m.Values) == 0) {
			in.violate("the mark %q at %s is stray", m.Entry.Value, name)
		}
	}
}

// checkSomeoneIsServed fails if a claim loses although nothing is in its way.
func (w *world) checkSomeoneIsServed(name record.Name, standings []engine.ClaimStatus) {
	for _, s := range standings {
		if s.State == claim.Published {
			continue
		}
		t := s.Data[0].Type
		blocked := slices.ContainsFunc(w.zone.At(name), func(set record.Set) bool {
			return t == record.CNAME || set.Type == record.CNAME || t.Directs() && set.Type.Directs()
		})
		if !blocked || len(standings) == 1 && !slices.ContainsFunc(w.zone.At(name), func(set record.Set) bool { return hasValueOf(&set, byPerson, byDrift) }) {
			w.violate("%s does not get %s, though nothing is in its way: %s", s.Object, name, s.Message)
		}
	}
}

func (w *world) checkQuiet() {
	w.locked(func() { w.quiet = true })
	w.sleep(3 * resync)
	for _, in := range w.installs {
		in.stop()
		in.start()
	}
	w.sleep(2 * resync)
	w.locked(func() { w.quiet = false })
}

func (w *world) checkOnlyForeignRecordsAreLeft() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, set := range w.zone.Sets() {
		for _, r := range set.Records {
			if owner, _, _ := author(r.Value); owner != byPerson && owner != byDrift || r.Comment != "" {
				w.violate("%s is left after every object has gone", set)
			}
		}
	}
	for name, data := range w.foreign {
		for d := range data {
			if !w.zone.Get(name, d.Type).Has(d.Value) {
				w.violate("a person's %s at %s is gone", d.Value, name)
			}
		}
	}
}
