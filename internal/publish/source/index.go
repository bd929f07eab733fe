package source

import (
	"errors"
	"reflect"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Sink takes claims as they change. The engine is one.
//
// Seen is true only for a change that was observed as it happened. What a
// listing finds may have happened at any time, or be a mistake in a filter.
type Sink interface {
	Put(o *claim.Object, seen bool)
	Delete(ref claim.Ref, seen bool)
}

// Engine is a Sink that also learns which kinds can be read.
type Engine interface {
	Sink
	SetReadable(kind claim.Kind, ok bool)
	Synced()
}

// Index keeps a Sink up to date with what a set of objects claims. It passes on only
// changes, and the work for one does not depend on how many objects there are.
// It is not safe for concurrent use.
type Index struct {
	reader   *Reader
	sink     Sink
	need     func(kind claim.Kind, needed bool)
	needHost func(host record.Name, needed bool)

	entries map[claim.Kind]map[objectKey]*entry
	tables  map[claim.Kind]*table
	// listings counts the listings of each kind.
	listings map[claim.Kind]uint32
	// inListing has the kinds between BeginListing and EndListing.
	inListing map[claim.Kind]bool
}

type objectKey struct{ namespace, name string }

// entry is an object that claims names, or may come to.
type entry struct {
	// request is kept only if the claims depend on other objects.
	request *Request
	lookups []lookup
	// sent is what the sink has; nil for nothing.
	sent    *claim.Object
	listing uint32
}

// NewIndex returns an empty Index. It calls need when claims come to depend on
// a related kind, and when they cease to. The caller then loads that kind, later,
// with SetRelated and Loaded. With a nil need, all kinds are always kept.
func NewIndex(reader *Reader, sink Sink, need func(kind claim.Kind, needed bool)) *Index {
	ix := &Index{
		reader: reader, sink: sink, need: need, listings: map[claim.Kind]uint32{}, inListing: map[claim.Kind]bool{},
		entries: map[claim.Kind]map[objectKey]*entry{}, tables: map[claim.Kind]*table{},
	}
	for _, kind := range ClaimingKinds() {
		ix.entries[kind] = map[objectKey]*entry{}
	}
	for _, kind := range RelatedKinds() {
		ix.tables[kind] = newTable(kind)
	}
	// Host names are looked up one by one, so there is no listing to wait for.
	ix.tables[resolvedHost] = newTable(resolvedHost)
	ix.tables[resolvedHost].loading = false
	return ix
}

// Set takes the result of Reader.Read, which is nil also for a deleted object.
// The change counts as seen, unless the kind is being listed.
func (ix *Index) Set(ref claim.Ref, q *Request) {
	entries, key := ix.entries[ref.Kind], objectKey{ref.Namespace, ref.Name}
	e, seen := entries[key], !ix.inListing[ref.Kind]
	if q == nil {
		if e != nil {
			ix.remove(ref, e, seen)
		}
		return
	}
	if e == nil {
		e = &entry{}
		entries[key] = e
	}
	e.request, e.listing = q, ix.listings[ref.Kind]
	ix.evaluate(e, seen)
	if e.request == nil && e.sent == nil {
		delete(entries, key)
	}
}

// Claims says whether the sink has the object now.
func (ix *Index) Claims(ref claim.Ref) bool {
	e := ix.entries[ref.Kind][objectKey{ref.Namespace, ref.Name}]
	return e != nil && e.sent != nil
}

// BeginListing announces that every object of the kind is about to be Set.
func (ix *Index) BeginListing(kind claim.Kind) {
	ix.listings[kind]++
	ix.inListing[kind] = true
}

// EndListing removes the objects that were not Set. Call it only after a complete listing.
func (ix *Index) EndListing(kind claim.Kind) {
	delete(ix.inListing, kind)
	for key, e := range ix.entries[kind] {
		if e.listing != ix.listings[kind] {
			ix.remove(claim.Ref{Kind: kind, Namespace: key.namespace, Name: key.name}, e, false)
		}
	}
}

func (ix *Index) remove(ref claim.Ref, e *entry, seen bool) {
	delete(ix.entries[ref.Kind], objectKey{ref.Namespace, ref.Name})
	ix.setLookups(e, nil)
	if e.sent != nil {
		ix.sink.Delete(ref, seen)
	}
}

// SetRelated takes the result of Reader.Relate, which is nil also for a deleted object.
// Between Reload and Loaded it only stores the object.
func (ix *Index) SetRelated(ref claim.Ref, r *Related) {
	for _, e := range ix.tables[ref.Kind].set(objectKey{ref.Namespace, ref.Name}, r) {
		ix.evaluate(e, !ix.inListing[e.request.Kind])
	}
}

// Reload forgets the objects of a related kind. Claims that depend on it stay as they are until Loaded.
func (ix *Index) Reload(kind claim.Kind) { ix.tables[kind].clear() }

// Loaded says that a related kind is complete and current, or else why it is not.
// The changes that follow from it are unseen.
func (ix *Index) Loaded(kind claim.Kind, err error) {
	t := ix.tables[kind]
	if !t.loading && (err == nil) == (t.err == nil) {
		return
	}
	t.loading, t.err = false, err
	for _, e := range t.dependents(lookup{kind: kind}) {
		ix.evaluate(e, false)
	}
}

// evaluate makes the claims of e again, and sends them if they have changed.
func (ix *Index) evaluate(e *entry, seen bool) {
	q, view := e.request, &recordingView{tables: ix.tables}
	object := ix.reader.Claims(q, view)
	ix.setLookups(e, view.lookups)
	if len(e.lookups) == 0 {
		e.request = nil
	}
	switch {
	case errors.Is(view.err, errLoading) && e.sent != nil:
		// Loaded will evaluate it again.
	case reflect.DeepEqual(object, e.sent):
	case object == nil:
		e.sent = nil
		ix.sink.Delete(q.Ref, seen)
	default:
		e.sent = object
		ix.sink.Put(object, seen)
	}
}

// setLookups adds the new before it drops the old, so that a kind which is still needed stays loaded.
func (ix *Index) setLookups(e *entry, lookups map[lookup]struct{}) {
	old := e.lookups
	e.lookups = make([]lookup, 0, len(lookups))
	for l := range lookups {
		e.lookups = append(e.lookups, l)
		if ix.tables[l.kind].dependentsOf.add(l, e) {
			ix.setNeeded(l, true)
		}
	}
	for _, l := range old {
		if _, stays := lookups[l]; !stays && ix.tables[l.kind].dependentsOf.remove(l, e) {
			ix.setNeeded(l, false)
		}
	}
}

// setNeeded is called when a lookup gets its first dependent, and when it loses its last.
func (ix *Index) setNeeded(l lookup, needed bool) {
	switch t, wholeKind := ix.tables[l.kind], l == (lookup{kind: l.kind}); {
	case l.kind == resolvedHost && !wholeKind && ix.needHost != nil:
		if !needed {
			delete(t.objects, l.object)
		}
		ix.needHost(record.Name(l.object.name), needed)
	case l.kind != resolvedHost && wholeKind && ix.need != nil:
		if !needed {
			t.clear()
		}
		ix.need(l.kind, needed)
	}
}
