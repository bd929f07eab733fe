package watch

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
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
		if o = mergeObjects(both[usualGroup], both[legacyGroup]); o == nil {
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
