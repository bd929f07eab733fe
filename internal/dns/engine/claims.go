package engine

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/dns/zone"
)

// claimTable is who wants what.
type claimTable struct {
	objects map[claim.Ref]*object
	// firstEntries has the first entry of each name, mostly oldest first. That is their
	// order in memory, so a search over them is several times as fast as one over names.
	firstEntries []*entry
	// withProblems has the objects that have a problem or are incomplete.
	withProblems map[claim.Ref]*object
	names        map[record.Name][]*entry
	quotas       map[string]*quota
	known        knowledge
	// publicEntries counts the entries that need the public address.
	publicEntries int
}

func newClaimTable(namespace string) claimTable {
	return claimTable{objects: map[claim.Ref]*object{}, withProblems: map[claim.Ref]*object{}, names: map[record.Name][]*entry{}, quotas: map[string]*quota{}, known: newKnowledge(namespace)}
}

type object struct {
	*claim.Object
	by      mark.Claimant
	entries []*entry
	// neverComplete says that the object was incomplete when a listing found it, and
	// has been ever since. It may have published names that this process never read.
	neverComplete bool
	// queued says that the object is in the outbox.
	queued bool
	// since has, for the reason of each problem in its last report, when that began.
	since map[claim.Reason]time.Time
}

// entry is one claim.
type entry struct {
	*claim.Claim
	object *object
	// results has one element for each zone that the claim is routed to.
	results []result
	// lastKnown is the target's values from before it became unknown.
	lastKnown []record.Datum
	// probes has one for each checked target and peer. It is nil for one that is past the namespace's limit.
	probes map[record.Value]*probe
	// missing says that the object no longer has this claim, and is incomplete. Its records stay.
	missing bool
	// public says that the claim needs the public address.
	public bool
	// overQuota says that the claim is past its namespace's limit.
	overQuota bool
	// atStart says that the claim was there before planning began, and listed that a listing found it.
	atStart, listed bool
	// These are set only in the first entry of a name. slot is its index in
	// firstEntries, and sharesName says that the name has more entries.
	slot       int32
	sharesName bool
}

// class is the first type in the class of types that the entry asks for.
func (en *entry) class() record.Type {
	if len(en.Target.Data) > 0 {
		return plan.TypesInClass(en.Target.Data[0].Type)[0]
	}
	return record.A
}

// result is how a claim stands in one zone.
type result struct {
	zone *providerZone
	// writer is the one whose verdict counts.
	writer *zone.Writer
	claim.Verdict
	judged, wrote bool
	// behindCarrierNAT says that the fallback was last published for that reason, and so need not wait for a check to pass.
	behindCarrierNAT bool
	// everWritten says that this writer has published the claim by a write after its first sync.
	// A verdict alone may rest on a copy of the zone from before a sibling took the name.
	everWritten bool
	overwritten []record.Datum
	// checked is nil unless the claim's targets are checked.
	checked *checkedResult
}

// quota counts a namespace's claims against the limit.
type quota struct {
	admitted int
	excess   map[*entry]bool
}

// Put takes all that an object asks for, in place of what it asked before.
// seen says that the change was observed as it happened, and not found by a listing.
func (e *Engine) Put(next *claim.Object, seen bool) {
	e.update(func() { e.put(next, seen) })
}

// PutAll is Put for objects that were seen to change for one reason. Their names can share requests.
func (e *Engine) PutAll(objects []*claim.Object) {
	e.update(func() {
		for _, next := range objects {
			e.put(next, true)
		}
	})
}

// claimsNothing is what an object asked for before it was known.
var claimsNothing = &claim.Object{Complete: true}

func (e *Engine) put(next *claim.Object, seen bool) {
	o := e.objects[next.Ref]
	if o == nil {
		o = &object{Object: claimsNothing, by: mark.ClaimantOf(next.Ref), neverComplete: !seen}
		e.objects[next.Ref] = o
	}
	e.replace(o, next, seen)
	e.report(o)
}

// Delete forgets an object that is gone or asks for nothing any more. seen is as for Put.
func (e *Engine) Delete(ref claim.Ref, seen bool) {
	e.update(func() {
		if o := e.objects[ref]; o != nil {
			e.replace(o, &claim.Object{Ref: ref, Complete: true}, seen)
			delete(e.objects, ref)
		}
	})
}

// SetReadable says whether all objects of a kind are known. While they are not,
// as before the first call, no name that such an object held is removed.
func (e *Engine) SetReadable(kind claim.Kind, ok bool) {
	e.update(func() {
		if e.known.setReadable(kind, ok) {
			e.evidenceChanged()
		}
	})
}

// ForgetKind undoes SetReadable, for a kind that is not installed. Its names
// are kept, and it does not count as failing.
func (e *Engine) ForgetKind(kind claim.Kind) {
	e.update(func() {
		if _, tried := e.known.readable[kind]; tried {
			delete(e.known.readable, kind)
			e.evidenceChanged()
		}
	})
}

// replace swaps an object's claims, and leaves the unchanged ones undisturbed.
func (e *Engine) replace(o *object, next *claim.Object, seen bool) {
	before := o.Object
	added, left := e.matchEntries(o, next, seen)
	var addedAt map[record.Name][]*entry
	if len(left) > 0 {
		addedAt = entriesByName(added)
	}
	var checkedResults map[record.Name][]result
	for name, entries := range left {
		if i := slices.IndexFunc(entries, (*entry).hasCheck); i >= 0 {
			if checkedResults == nil {
				checkedResults = map[record.Name][]result{}
			}
			checkedResults[name] = entries[i].results
		}
		e.dropEntries(o, entries, addedAt[name], seen)
	}
	for _, en := range added {
		e.add(en)
		e.inheritPeers(en, checkedResults[en.Name])
	}
	if before.Traits != next.Traits && len(added) < len(o.entries) {
		e.reselect(o, seen)
	}
	e.admitExcess(next.Namespace)
	e.indexProblems(o)
	if !before.Complete && next.Complete {
		e.known.noteChange(o.by, anyName, seen)
	}
	o.neverComplete = o.neverComplete && !next.Complete
	if e.known.setObject(o) {
		e.evidenceChanged()
	}
}

func entriesByName(entries []*entry) map[record.Name][]*entry {
	if len(entries) == 0 {
		return nil
	}
	byName := make(map[record.Name][]*entry, len(entries))
	for _, en := range entries {
		byName[en.Name] = append(byName[en.Name], en)
	}
	return byName
}

// matchEntries gives o an entry for each claim of next. It returns those that are new and, by name, the old ones that are left.
func (e *Engine) matchEntries(o *object, next *claim.Object, seen bool) (added []*entry, left map[record.Name][]*entry) {
	left = entriesByName(o.entries)
	sameAge := o.Created.Equal(next.Created)
	o.Object, o.entries = next, make([]*entry, 0, len(next.Claims))
	for i := range next.Claims {
		c := &next.Claims[i]
		if e.config.Domains != nil && !e.config.Domains(c.Name) {
			continue
		}
		en := &entry{object: o, atStart: !e.started(), listed: !seen}
		unchanged := func(old *entry) bool { return sameAge && !old.missing && reflect.DeepEqual(old.Claim, c) }
		if k := slices.IndexFunc(left[c.Name], unchanged); k >= 0 {
			en = left[c.Name][k]
			left[c.Name] = slices.Delete(left[c.Name], k, k+1)
		} else {
			added = append(added, en)
		}
		en.Claim, o.entries = c, append(o.entries, en)
	}
	return added, left
}

// dropEntries removes the old entries that are left at one name, in favour of the added ones.
// If the object is incomplete, those that nothing replaces stay as missing.
func (e *Engine) dropEntries(o *object, left, added []*entry, seen bool) {
	// surplus is, for each class, how many more claims there were than there are now.
	surplus := map[record.Type]int{}
	known := map[record.Datum]bool{}
	for _, en := range left {
		for _, d := range slices.Concat(en.lastKnown, en.Target.Data) {
			known[d] = true
		}
		if !en.missing {
			surplus[en.class()]++
		}
	}
	lastKnown := slices.Collect(maps.Keys(known))
	for _, en := range added {
		surplus[en.class()]--
		if len(en.Target.Data) == 0 && !en.Target.Kind.Public() {
			en.lastKnown = lastKnown
		}
	}
	for _, en := range left {
		// A claim that had lost its name everywhere must not go on competing for it.
		lost := len(en.results) > 0 && !slices.ContainsFunc(en.results, func(r result) bool { return r.Reason != claim.ReasonConflict })
		if n := surplus[en.class()]; !o.Complete && !lost && (n > 0 || n == 0 && en.missing) {
			en.missing, o.entries = true, append(o.entries, en)
			e.replan(en)
			continue
		}
		e.remove(en)
		e.known.noteChange(o.by, en.Name, seen)
	}
}

func (e *Engine) add(en *entry) {
	q := e.quotas[en.object.Namespace]
	if q == nil {
		q = &quota{excess: map[*entry]bool{}}
		e.quotas[en.object.Namespace] = q
	}
	if en.overQuota = q.admitted >= e.config.MaxNames; en.overQuota {
		q.excess[en] = true
	} else {
		q.admitted++
	}
	e.names[en.Name] = append(e.names[en.Name], en)
	e.noteEntryAdded(en)
	e.updateResults(en)
	e.replan(en)
}

func (e *Engine) remove(en *entry) {
	if q := e.quotas[en.object.Namespace]; en.overQuota {
		delete(q.excess, en)
	} else {
		q.admitted--
	}
	e.noteEntryLeaving(en)
	e.names[en.Name] = slices.DeleteFunc(e.names[en.Name], func(o *entry) bool { return o == en })
	if len(e.names[en.Name]) == 0 {
		delete(e.names, en.Name)
	}
	en.results = nil
	e.setPublic(en, false)
	e.replan(en)
}

// admitExcess gives the room that has come free to claims that were past the limit.
func (e *Engine) admitExcess(namespace string) {
	q := e.quotas[namespace]
	if q == nil {
		return
	}
	for en := range q.excess {
		if q.admitted >= e.config.MaxNames {
			return
		}
		delete(q.excess, en)
		en.overQuota = false
		q.admitted++
		e.replan(en)
	}
	if q.admitted == 0 {
		delete(e.quotas, namespace)
	}
}
