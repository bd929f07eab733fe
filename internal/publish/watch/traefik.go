package watch

import (
	"cmp"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

// A Traefik kind can be read from two API groups at once. Each group has its
// own index, and two objects with one namespace and name count as one.

// group is 0 for the usual API group of a kind, and 1 for Traefik's legacy group.
type group int

const (
	usualGroup group = iota
	legacyGroup
)

// groupSink takes the claims of one group's index.
type groupSink struct {
	*watcher
	group group
}

func (s groupSink) Put(o *claim.Object, seen bool) { s.set(o.Ref, o, seen) }

func (s groupSink) Delete(ref claim.Ref, seen bool) { s.set(ref, nil, seen) }

func (s groupSink) set(ref claim.Ref, o *claim.Object, seen bool) {
	if s.informers[legacyGroup][ref.Kind] != nil {
		both := s.inBothGroups[ref]
		both[s.group] = o
		if s.onlyKeeps(legacyGroup) {
			o = cmp.Or(both[usualGroup], both[legacyGroup])
		} else {
			o = mergeObjects(both[usualGroup], both[legacyGroup])
		}
		if o == nil {
			delete(s.inBothGroups, ref)
		} else {
			s.inBothGroups[ref] = both
		}
	}
	switch {
	case o == nil:
		s.engine.Delete(ref, seen)
		s.reporter.forget(ref)
		s.status.forget(ref)
	case seen && s.dependents != nil:
		s.dependents = append(s.dependents, o)
	default:
		s.engine.Put(o, seen)
	}
}

var errLegacyGroup = errors.New("its group " + source.LegacyTraefikGroup + " is not read where traefik.io is installed, so its records stay as they are; move it to traefik.io, or delete it")

// onlyKeeps reports whether a group's objects publish nothing, and keep what they have published.
func (w *watcher) onlyKeeps(g group) bool {
	return g == legacyGroup && w.reader.LegacyTraefik == source.LegacyKept
}

// keepLegacyObjects starts reading the legacy group once a kind is read at traefik.io. Traefik 2.10
// serves both groups, so the routes that are left in the legacy one must not be taken for deleted.
func (w *watcher) keepLegacyObjects(kind claim.Kind, readAt schema.GroupVersion) {
	hasLegacyGroup := slices.Contains(source.APIOf(kind).Groups, source.LegacyTraefikGroup)
	if !w.onlyKeeps(legacyGroup) || !hasLegacyGroup || readAt.Group == source.LegacyTraefikGroup || w.informers[legacyGroup][kind] != nil {
		return
	}
	w.engine.ForgetKind(kind) // until both groups have been listed
	w.startInGroup(kind, legacyGroup, []string{source.LegacyTraefikGroup})
}

// recordLegacyResult is for the informer of keepLegacyObjects. The log and the metrics tell of it only when a failure begins or ends.
func (w *watcher) recordLegacyResult(kind claim.Kind, state *informerState, err error) {
	w.reportReadable(kind, legacyGroup, state, err)
	if failing := func(err error) bool { return err != nil && !notServed(err) }; failing(err) || failing(state.err) {
		w.recordResult(kind, state, err)
		return
	}
	state.hasResult, state.err = true, err
	w.checkSynced()
}

// mergeObjects has the claims of both, either of which may be nil.
func mergeObjects(a, b *claim.Object) *claim.Object {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	merged := *a
	merged.Claims, merged.Problems = slices.Concat(a.Claims, b.Claims), slices.Concat(a.Problems, b.Problems)
	merged.Complete = a.Complete && b.Complete
	return &merged
}
