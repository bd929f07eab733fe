package source

import (
	"reflect"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
)

// Sink takes claims as they change. The engine is one.
type Sink interface {
	Put(o *claim.Object, seen bool)
	// Delete's seen is false if the object's end was inferred from a listing.
	Delete(ref claim.Ref, seen bool)
}

// Engine is a Sink that also learns how far the claims are complete.
type Engine interface {
	Sink
	SetReadable(kind claim.Kind, ok bool)
	Synced()
}

// Index keeps a Sink told of what a set of objects claims. It passes on only
// changes, and the work for one does not depend on how many objects there are.
// It is not safe for concurrent use.
type Index struct {
	reader *Reader
	sink   Sink
	need   func(kind claim.Kind, needed bool)

	entries map[claim.Kind]map[objectKey]*entry
	tables  map[claim.Kind]*table
	// listings counts the listings of each kind.
	listings map[claim.Kind]uint32
}

type objectKey struct{ namespace, name string }

// entry is an object that claims names, or may come to.
type entry struct {
	// request is kept only if the claims depend on other objects.
	request *Request
	lookups []lookup
	// told is what the sink has; nil for nothing.
	told    *claim.Object
	listing uint32
}

// NewIndex returns an empty Index. It calls need when claims come to depend on
// a related kind, and when they cease to. The caller then loads that kind, later,
// with SetRelated and Loaded. With a nil need, all kinds are always kept.
func NewIndex(reader *Reader, sink Sink, need func(kind claim.Kind, needed bool)) *Index {
	ix := &Index{
		reader: reader, sink: sink, need: need, listings: map[claim.Kind]uint32{},
		entries: map[claim.Kind]map[objectKey]*entry{}, tables: map[claim.Kind]*table{},
	}
	for _, kind := range ClaimingKinds() {
		ix.entries[kind] = map[objectKey]*entry{}
	}
	for _, kind := range RelatedKinds() {
		ix.tables[kind] = newTable(kind)
	}
	return ix
}

// Set takes the result of Reader.Read, which is nil also for a deleted object.
func (ix *Index) Set(ref claim.Ref, q *Request) {
	entries, key := ix.entries[ref.Kind], objectKey{ref.Namespace, ref.Name}
	e := entries[key]
	if q == nil {
		if e != nil {
			ix.remove(ref, e, true)
		}
		return
	}
	if e == nil {
		e = &entry{}
		entries[key] = e
	}
	e.request, e.listing = q, ix.listings[ref.Kind]
	if ix.evaluate(e); e.request == nil && e.told == nil {
		delete(entries, key)
	}
}

// Claims says whether the sink has the object now.
func (ix *Index) Claims(ref claim.Ref) bool {
	e := ix.entries[ref.Kind][objectKey{ref.Namespace, ref.Name}]
	return e != nil && e.told != nil
}

// BeginListing announces that every object of the kind is about to be Set.
func (ix *Index) BeginListing(kind claim.Kind) { ix.listings[kind]++ }

// EndListing removes the objects that were not. Call it only after a complete listing.
func (ix *Index) EndListing(kind claim.Kind) {
	for key, e := range ix.entries[kind] {
		if e.listing != ix.listings[kind] {
			ix.remove(claim.Ref{Kind: kind, Namespace: key.namespace, Name: key.name}, e, false)
		}
	}
}

func (ix *Index) remove(ref claim.Ref, e *entry, seen bool) {
	delete(ix.entries[ref.Kind], objectKey{ref.Namespace, ref.Name})
	ix.setLookups(e, nil)
	if e.told != nil {
		ix.sink.Delete(ref, seen)
	}
}

// SetRelated takes the result of Reader.Relate, which is nil also for a deleted object.
func (ix *Index) SetRelated(ref claim.Ref, r *Related) {
	for _, e := range ix.tables[ref.Kind].set(objectKey{ref.Namespace, ref.Name}, r) {
		ix.evaluate(e)
	}
}

// Reload forgets the objects of a related kind. Claims that depend on it stay as they are until Loaded.
func (ix *Index) Reload(kind claim.Kind) { ix.tables[kind].clear() }

// Loaded says that a related kind is complete and current, or else why it is not.
func (ix *Index) Loaded(kind claim.Kind, err error) {
	t := ix.tables[kind]
	if !t.loading && (err == nil) == (t.err == nil) {
		return
	}
	t.loading, t.err = false, err
	for _, e := range t.dependents(lookup{kind: kind}) {
		ix.evaluate(e)
	}
}

func (ix *Index) evaluate(e *entry) {
	q, view := e.request, &recordingView{tables: ix.tables}
	object := ix.reader.Claims(q, view)
	if ix.setLookups(e, view.lookups); len(e.lookups) == 0 {
		e.request = nil
	}
	if view.lacks != nil {
		if view.lacks.loading && e.told != nil {
			return
		}
		object = incomplete(q, object, view.lacks, len(q.notes) > 0 || ix.reader.PublishAll)
	}
	if object != nil {
		object.Complete = !slices.ContainsFunc(object.Problems, func(p claim.Problem) bool { return p.Hides })
	}
	switch {
	case reflect.DeepEqual(object, e.told):
	case object == nil:
		e.told = nil
		ix.sink.Delete(q.Ref, true)
	default:
		e.told = object
		ix.sink.Put(object, true)
	}
}

// incomplete marks claims that were made without a kind which they need.
func incomplete(q *Request, object *claim.Object, lacks *table, asks bool) *claim.Object {
	if object == nil {
		object = q.object()
	}
	// A listener that was not found for want of the kind is no fault of the route.
	object.Problems = slices.DeleteFunc(object.Problems, func(p claim.Problem) bool { return p.Reason == ReasonRouteNotAttached })
	problem := claim.Problem{Reason: claim.ReasonPending, Hides: true, Message: "reading " + APIOf(lacks.kind).Resource}
	if lacks.err != nil && asks {
		problem.Reason = ReasonSourceUnreadable
		problem.Message = "the target depends on " + APIOf(lacks.kind).Resource + ", which cannot be read; what is published stays: " + lacks.err.Error()
	}
	object.Problems = append(object.Problems, problem)
	return object
}

// setLookups adds the new before it drops the old, so that a kind which is still needed stays loaded.
func (ix *Index) setLookups(e *entry, lookups map[lookup]struct{}) {
	old := e.lookups
	e.lookups = make([]lookup, 0, len(lookups))
	for l := range lookups {
		e.lookups = append(e.lookups, l)
		if ix.tables[l.kind].addDependent(l, e) && ix.need != nil {
			ix.need(l.kind, true)
		}
	}
	for _, l := range old {
		if _, stays := lookups[l]; !stays && ix.tables[l.kind].removeDependent(l, e) && ix.need != nil {
			ix.tables[l.kind].clear()
			ix.need(l.kind, false)
		}
	}
}
