package manifest

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

// change is an object that is new, different or gone.
type change struct {
	claim.Ref
	// seen says that the object was read before. The first reading of an object
	// never counts as a seen change, even if it comes long after the start.
	seen bool
}

// apply passes on the documents. While any file is bad, no object is taken to be gone.
func (f *Files) apply(all map[claim.Ref]*document) {
	good := f.scanErr == nil && f.duplicatesErr == nil
	if !good {
		f.setReadable(false)
	}
	var changes []change
	for ref, d := range all {
		if before := f.applied[ref]; !d.equal(before) {
			changes = append(changes, change{ref, before != nil})
		}
		f.applied[ref] = d
	}
	for ref := range f.applied {
		if all[ref] == nil && good {
			changes = append(changes, change{ref, true})
			delete(f.applied, ref)
		}
	}
	f.send(changes)
	if good {
		f.setReadable(true)
	}
	if !f.synced {
		f.synced = true
		f.Engine.Synced()
	}
}

func (f *Files) setReadable(ok bool) {
	for _, kind := range f.reader.Kinds {
		f.Engine.SetReadable(kind, ok)
	}
}

// send passes on related objects first, so that claims are made from their new versions. It passes on
// removals last, so that a name which moves to another object is claimed throughout.
func (f *Files) send(changes []change) {
	slices.SortFunc(changes, func(a, b change) int { return a.Compare(b.Ref) })
	for _, c := range changes {
		f.sink.seen = c.seen
		f.setRelated(f.index, c.Ref, f.applied[c.Ref])
	}
	for _, kind := range source.RelatedKinds() {
		f.index.Loaded(kind, nil)
	}
	if !f.synced || slices.ContainsFunc(changes, func(c change) bool {
		return c.Kind == secretKind || c.Kind == providerKind || concernsProviders(c.Kind)
	}) {
		f.sendProviders()
	}
	for _, removals := range []bool{false, true} {
		for _, c := range changes {
			if d := f.applied[c.Ref]; (d == nil) == removals {
				f.sink.seen = c.seen
				f.setSource(f.index, c.Ref, d)
			}
		}
	}
}

var relatedKinds = source.RelatedKinds()

// setRelated does nothing for a kind that others do not look up. A nil document is a deletion.
func (f *Files) setRelated(index *source.Index, ref claim.Ref, d *document) {
	switch {
	case !slices.Contains(relatedKinds, ref.Kind):
	case d == nil:
		index.SetRelated(ref, nil)
	default:
		index.SetRelated(ref, f.reader.Relate(d.object))
	}
}

// setSource does nothing for a kind that may not claim names. A nil document is a deletion.
func (f *Files) setSource(index *source.Index, ref claim.Ref, d *document) {
	switch {
	case !slices.Contains(f.reader.Kinds, ref.Kind):
	case d == nil:
		index.Set(ref, nil)
	default:
		index.Set(ref, f.reader.Read(ref.Kind, d.object, nil))
	}
}

// concernsProviders is true for the kinds that allow rules and default targets look up.
func concernsProviders(kind claim.Kind) bool {
	return kind == source.Namespace || kind == claim.Service
}

func (f *Files) sendProviders() {
	var related []metav1.Object
	var objects []*unstructured.Unstructured
	for _, ref := range slices.SortedFunc(maps.Keys(f.applied), claim.Ref.Compare) {
		if config := f.applied[ref].config; config != nil {
			objects = append(objects, config)
		} else if concernsProviders(ref.Kind) {
			related = append(related, f.applied[ref].object)
		}
	}
	f.Providers(objects, related...)
}
