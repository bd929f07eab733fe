package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/guard"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

// publishedValue is a value that was published for an object.
type publishedValue struct {
	zone   *memory.Zone
	name   record.Name
	datum  record.Datum
	object int
}

// oracle knows what an install's users mean, whatever they wrote and whatever can be read.
type oracle struct {
	// meant has the published values that their objects still mean. No write may remove one.
	meant map[publishedValue]bool
	// mustHold has the names that a bulk mistake took away. They go only with an approval.
	mustHold map[record.Name]bool
	// told has the objects as the engine has been able to read them, if it accepts them.
	told [allObjects + 1]*object
	// lastWanted is when each published name was last known to be wanted.
	lastWanted map[record.Name]time.Time
	// approvedAt is the last approval. What it covers does not wait for the end of a burst.
	approvedAt time.Time
}

func newOracle() oracle {
	return oracle{meant: map[publishedValue]bool{}, mustHold: map[record.Name]bool{}, lastWanted: map[record.Name]time.Time{}}
}

func (in *install) refuses(i int) bool { return in.refusesBlue && refOf(i).Namespace == "blue" }

// forgetTold notes that the engine may no longer have object i as it was.
func (in *install) forgetTold(i int) {
	for v := range in.oracle.meant {
		if v.object == i && in.oracle.told[i].asksForAddress(v.name) {
			in.oracle.lastWanted[v.name] = time.Now()
		}
	}
	in.oracle.told[i] = nil
}

// noteIntent follows a change to object i, before the engine can learn of it.
func (in *install) noteIntent(i int) {
	o := in.objects[i]
	in.forgetTold(i)
	maps.DeleteFunc(in.oracle.meant, func(v publishedValue, _ bool) bool { return v.object == i && !o.means(v.name, v.datum) })
	if o != nil && i > randomObjects && !in.mistypedFilter {
		delete(in.oracle.mustHold, o.entries[0].name)
	}
}

// reconfigure changes the administrator's settings, before the engine can learn of it.
func (in *install) reconfigure(change func()) {
	in.locked(func() {
		wasMistyped := in.mistypedFilter
		change()
		for i := range in.objects {
			if in.forgetTold(i); wasMistyped && !in.mistypedFilter {
				in.noteIntent(i)
			}
		}
		if in.mistypedFilter {
			clear(in.oracle.meant) // Few unseen removals may go, and mustHold knows when they are many.
		}
	})
}

// noteDelivery follows the engine's reading of all that it can read.
func (in *install) noteDelivery() {
	in.locked(func() {
		for i, o := range in.objects {
			if in.engine != nil && !in.mistypedFilter && !in.refuses(i) && !in.store.unreadable(i) {
				in.oracle.told[i] = o
			}
		}
	})
}

// notePublished finds the values that the engine has published for each object.
func (in *install) notePublished() {
	for i, o := range in.oracle.told {
		if o == nil {
			continue
		}
		for _, e := range o.entries {
			for _, s := range in.engine.Explain(e.name).Claims {
				if s.Object == o.ref && s.State == claim.Published && e.typo == noTypo {
					in.locked(func() { in.noteValues(i, in.zoneNamed(s.Zone), e.name, s.Data) })
				}
			}
		}
	}
}

func (in *install) noteValues(i int, z *memory.Zone, name record.Name, data []record.Datum) {
	for _, d := range data[:min(len(data), 4)] {
		if !z.Get(name, d.Type).Has(d.Value) || !in.objects[i].means(name, d) {
			continue
		}
		// A mark learns of a second object only from a write, and a start makes none for that alone.
		if isShareable(d) && !slices.ContainsFunc(in.marksOn(z, name, d), func(m mark.Mark) bool { return m.More || m.By == mark.ClaimantOf(refOf(i)) }) {
			continue
		}
		in.oracle.meant[publishedValue{z, name, d, i}] = true
	}
}

func isShareable(d record.Datum) bool {
	_, object, _ := author(d.Value)
	return object == commonObject || object == publicObject
}

// expectHold notes that the last n bulk names must be held, if the documented limits say so.
func (in *install) expectHold(n int, seen bool) {
	in.locked(func() {
		owned := 0
		for _, name := range in.allNames() {
			before := owned
			for _, z := range in.zones {
				if slices.ContainsFunc(marksAt(z, name), func(m mark.Mark) bool { return m.Owner == in.identity.Owner }) {
					owned++
				}
			}
			// The other install may give up a name during the burst, which this one then publishes.
			if seen && owned == before && slices.ContainsFunc(in.objects[:], func(o *object) bool { return o.asksForAddress(name) }) {
				owned++
			}
		}
		held := n >= 3 && 4*n > owned || in.holds == nil
		if seen {
			held = n > holdDeletionsOver && 2*n > owned
		}
		for i := allObjects; held && i > allObjects-n; i-- {
			in.oracle.mustHold[bulkName(in.id, i)] = true
		}
		if held {
			in.total["bulk mistake"]++
		}
	})
}

// noteApproval frees the names that a person was shown. What an object still asks for stays meant.
func (in *install) noteApproval(names ...record.Name) {
	in.oracle.approvedAt = time.Now()
	for _, name := range names {
		delete(in.oracle.mustHold, name)
	}
	maps.DeleteFunc(in.oracle.meant, func(v publishedValue, _ bool) bool {
		return slices.Contains(names, v.name) && in.oracle.told[v.object] == nil
	})
}

// wantedNames lists the names that this install must not stop from resolving at this moment.
func (in *install) wantedNames() (wanted []record.Name) {
	for _, name := range names {
		justLeft := time.Since(in.oracle.lastWanted[name]) < guard.BurstGap && time.Since(in.oracle.approvedAt) > recovery
		if justLeft || slices.ContainsFunc(in.oracle.told[:], func(o *object) bool { return o.asksForAddress(name) }) {
			wanted = append(wanted, name)
		}
	}
	return wanted
}

// write is one request that reached a zone.
type write struct {
	zone  *memory.Zone
	asked []record.Change
	// made is what it changed, which may be less.
	made   []record.Change
	before []record.Set
	// wanted has the names that were wanted when the request was sent.
	wanted []record.Name
}

// addsTo reports whether the write was to add a value to a class at name.
func (w write) addsTo(name record.Name, t record.Type) bool {
	return slices.ContainsFunc(w.asked, func(c record.Change) bool {
		return c.New != nil && c.New.Name == name && (c.New.Type == t || c.New.Type.Directs() && t.Directs()) &&
			slices.ContainsFunc(c.New.Values(), func(v record.Value) bool { return !c.Old.Has(v) })
	})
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

func (in *install) checkWrite(w write) {
	if in.quiet {
		in.violate("owner%d wrote although nothing changed: %s", in.id, w.asked[0])
	}
	for _, c := range w.made {
		name := c.Subject().Name
		in.checkForeignValues(w, c)
		for _, v := range c.Old.Values() {
			if owner, _, _ := author(v); owner == in.id && !c.New.Has(v) {
				in.checkLoss(w, name, record.Datum{Type: c.Old.Type, Value: v})
			}
		}
		if !resolves(w.before, name) || resolves(w.zone.At(name), name) {
			continue
		}
		in.total["removal"]++
		// Where half a batch can be applied, nothing can close the gap between a CNAME and what it replaces.
		if slices.Contains(w.wanted, name) && (w.zone.Info.Atomic || !w.addsTo(name, record.A)) {
			in.violate("owner%d stopped %s from resolving while it is wanted", in.id, name)
		}
	}
	in.checkEveryValueIsMarked(w)
}

func (in *install) checkForeignValues(w write, c record.Change) {
	for _, v := range c.Old.Values() {
		was, _ := c.Old.Find(v)
		now, _ := c.New.Find(v)
		if owner, _, _ := author(v); (owner == byPerson || owner == 3-in.id) && (now != was || c.New.TTL != c.Old.TTL) {
			in.violate("owner%d changed %s, which is not its own: %s", in.id, v, c)
		}
	}
	if c.New != nil && c.New.Type.Directs() && slices.ContainsFunc(w.before, func(s record.Set) bool {
		return s.Name == c.New.Name && s.Type.Directs() && hasValueOf(&s, byPerson)
	}) {
		in.violate("owner%d wrote beside a person's address: %s", in.id, c)
	}
}

// checkLoss fails unless someone meant d to go.
func (in *install) checkLoss(w write, name record.Name, d record.Datum) {
	if in.oracle.mustHold[name] {
		in.violate("owner%d removed %s in a bulk mistake, without an approval", in.id, name)
	}
	replaced := w.addsTo(name, d.Type)
	for i, o := range in.objects {
		v := publishedValue{w.zone, name, d, i}
		if !in.oracle.meant[v] {
			continue
		}
		delete(in.oracle.meant, v)
		entriesHere := len(slices.DeleteFunc(slices.Clone(o.entries), func(e entry) bool { return e.name != name }))
		switch {
		case (replaced || isShareable(d)) && (in.refuses(i) || in.store.looksDeleted(i)): // the name or value has passed to another object
		case isShareable(d) && (replaced || hasValueOf(w.zone.Get(name, d.Type), in.id)): // the object that the mark names has a new target
		case entriesHere > 1 && (replaced || hasValueOf(w.zone.Get(name, d.Type), in.id)): // so has another entry of this object
		default:
			in.violate("owner%d removed %s %s at %s, which o%d still means", in.id, d.Type, d.Value, name, i)
		}
	}
}

func (in *install) marksOn(z *memory.Zone, name record.Name, d record.Datum) []mark.Mark {
	return slices.DeleteFunc(marksAt(z, name), func(m mark.Mark) bool {
		return m.Owner != in.identity.Owner || m.Type != d.Type || m.Partial && !slices.Contains(m.Values, d.Value)
	})
}

// checkEveryValueIsMarked fails for a value that its owner would not recognise after a crash.
func (in *install) checkEveryValueIsMarked(w write) {
	touched := map[record.Name]bool{}
	for _, c := range w.made {
		touched[c.Subject().Name] = true
		for _, name := range markFormats(w.zone).Subjects(*c.Subject()) {
			touched[name] = true
		}
	}
	for name := range touched {
		listed, whole := map[record.Datum]bool{}, map[record.Type]bool{}
		for _, m := range marksAt(w.zone, name) {
			for _, v := range m.Values {
				listed[record.Datum{Type: m.Type, Value: v}] = listed[record.Datum{Type: m.Type, Value: v}] || m.Owner == in.identity.Owner
			}
			whole[m.Type] = whole[m.Type] || m.Owner == in.identity.Owner && !m.Partial
		}
		for _, set := range w.zone.At(name) {
			for _, v := range set.Values() {
				if owner, _, _ := author(v); owner == in.id && !whole[set.Type] && !listed[record.Datum{Type: set.Type, Value: v}] {
					in.violate("%s at %s has no mark of owner%d", v, name, in.id)
				}
			}
		}
	}
}
