package engine

import (
	"reflect"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/dns/zone"
)

// table is who wants what.
type table struct {
	objects map[claim.Ref]*object
	names   map[record.Name][]*entry
	tenants map[string]*tenant
	// readable has the kinds whose objects are all known.
	readable map[claim.Kind]bool
	// hiding has the objects that may want more than they could say.
	hiding map[mark.Claimant]*object
	// watched is the hash of the one namespace that is watched, or empty.
	watched string
	// needing counts the entries that need the public address.
	needing int
}

func newTable(namespace string) table {
	t := table{
		objects: map[claim.Ref]*object{}, names: map[record.Name][]*entry{}, tenants: map[string]*tenant{},
		readable: map[claim.Kind]bool{}, hiding: map[mark.Claimant]*object{},
	}
	if namespace != "" {
		t.watched = mark.HashNamespace(namespace)
	}
	return t
}

type object struct {
	*claim.Object
	by      mark.Claimant
	entries []*entry
	// released has the names that were taken off while the same problems stood, which therefore do not hide them.
	released []record.Name
	// queued says that the object is in the outbox.
	queued bool
}

// entry is one claim.
type entry struct {
	*claim.Claim
	object *object
	// results has one element for each site that the claim is routed to.
	results []result
	public  bool
	// excess says that the claim is past its namespace's limit.
	excess  bool
	atStart bool
}

// result is how a claim stands at one site.
type result struct {
	site *site
	// writer is the one whose verdict counts.
	writer *zone.Writer
	claim.Verdict
	judged, wrote bool
}

// tenant counts a namespace's claims against the limit.
type tenant struct {
	admitted int
	excess   map[*entry]bool
}

// Put takes all that an object asks for, in place of what it asked before.
// seen says that the change was observed as it happened, and not found by a listing.
func (e *Engine) Put(next *claim.Object, seen bool) {
	e.update(func() {
		o := e.objects[next.Ref]
		if o == nil {
			o = &object{Object: &claim.Object{}, by: mark.ClaimantOf(next.Ref)}
			e.objects[next.Ref] = o
		}
		cause := zone.Vanished
		if seen {
			cause = zone.Deleted
		}
		e.replace(o, next, cause)
		e.report(o)
	})
}

// Delete forgets an object that is gone or asks for nothing any more. seen says
// that this was observed, and not merely concluded from a list that lacks it.
func (e *Engine) Delete(ref claim.Ref, seen bool) {
	e.update(func() {
		o, cause := e.objects[ref], zone.Vanished
		if o == nil {
			return
		}
		if seen {
			cause = zone.Deleted
		}
		e.replace(o, &claim.Object{Ref: ref, Complete: true}, cause)
		delete(e.objects, ref)
	})
}

// SetReadable says whether all objects of a kind are known. While they are not,
// as at first, no name that such an object held is removed.
func (e *Engine) SetReadable(kind claim.Kind, ok bool) {
	e.update(func() {
		if e.readable[kind] != ok {
			e.readable[kind] = ok
			e.eachWriter((*zone.Writer).Recheck)
		}
	})
}

// ForgetKind undoes SetReadable, for a kind that is not installed. Its names
// are kept, and it does not count as failing.
func (e *Engine) ForgetKind(kind claim.Kind) {
	e.update(func() {
		delete(e.readable, kind)
		e.eachWriter((*zone.Writer).Recheck)
	})
}

// replace swaps an object's claims, and leaves the unchanged ones undisturbed.
func (e *Engine) replace(o *object, next *claim.Object, cause zone.Cause) {
	var old map[record.Name][]*entry
	if len(o.entries) > 0 {
		old = make(map[record.Name][]*entry, len(o.entries))
		for _, en := range o.entries {
			old[en.Name] = append(old[en.Name], en)
		}
	}
	sameAge, sameProblems := o.Created.Equal(next.Created), slices.Equal(o.Problems, next.Problems)
	o.Object, o.entries = next, make([]*entry, 0, len(next.Claims))
	var added []*entry
	for i := range next.Claims {
		c := &next.Claims[i]
		if e.config.Domains != nil && !e.config.Domains(c.Name) {
			continue
		}
		en := &entry{object: o, atStart: !e.started()}
		if k := slices.IndexFunc(old[c.Name], func(en *entry) bool { return sameAge && reflect.DeepEqual(en.Claim, c) }); k >= 0 {
			en = old[c.Name][k]
			old[c.Name] = slices.Delete(old[c.Name], k, k+1)
		} else {
			added = append(added, en)
		}
		en.Claim, o.entries = c, append(o.entries, en)
	}
	if !sameProblems {
		o.released = nil
	}
	hides := !next.Complete
	for name, entries := range old {
		for _, en := range entries {
			e.remove(en, cause)
		}
		if hides && sameProblems && len(entries) > 0 && !slices.Contains(o.released, name) {
			o.released = append(o.released, name)
		}
	}
	for _, en := range added {
		e.add(en)
	}
	e.admitExcess(next.Namespace)
	if e.hiding[o.by] != nil && !sameProblems {
		delete(e.hiding, o.by)
		e.eachWriter((*zone.Writer).Recheck)
	}
	if hides {
		e.hiding[o.by] = o
	}
}

func (e *Engine) add(en *entry) {
	t := e.tenants[en.object.Namespace]
	if t == nil {
		t = &tenant{excess: map[*entry]bool{}}
		e.tenants[en.object.Namespace] = t
	}
	if en.excess = t.admitted >= e.config.MaxNames; en.excess {
		t.excess[en] = true
	} else {
		t.admitted++
	}
	e.names[en.Name] = append(e.names[en.Name], en)
	e.place(en)
	e.dirty(en, zone.Changed)
}

func (e *Engine) remove(en *entry, cause zone.Cause) {
	if t := e.tenants[en.object.Namespace]; en.excess {
		delete(t.excess, en)
	} else {
		t.admitted--
	}
	if e.names[en.Name] = slices.DeleteFunc(e.names[en.Name], func(o *entry) bool { return o == en }); len(e.names[en.Name]) == 0 {
		delete(e.names, en.Name)
	}
	en.results = nil
	e.setPublic(en, false)
	e.dirty(en, cause)
}

// admitExcess gives the room that has come free to claims that were past the limit.
func (e *Engine) admitExcess(namespace string) {
	t := e.tenants[namespace]
	if t == nil {
		return
	}
	for en := range t.excess {
		if t.admitted >= e.config.MaxNames {
			return
		}
		delete(t.excess, en)
		en.excess = false
		t.admitted++
		e.dirty(en, zone.Changed)
	}
	if t.admitted == 0 {
		delete(e.tenants, namespace)
	}
}

// unread reports whether a claimant may want name without our knowing.
func (e *Engine) unread(name record.Name, by mark.Claimant) bool {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if !e.readable[by.Kind] || e.watched != "" && by.Namespace != e.watched && by.Kind != claim.Node {
		return true
	}
	if by.Object == "" { // another tool's mark, which stands for any object of the kind
		for other := range e.hiding {
			if other.Kind == by.Kind {
				return true
			}
		}
	}
	o := e.hiding[by]
	return o != nil && !slices.Contains(o.released, name)
}
