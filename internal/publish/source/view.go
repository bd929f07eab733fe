package source

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/signpost-dev/signpost/internal/dns/claim"
)

// errLoading says that a related kind is being listed.
var errLoading = errors.New("still reading")

// recordingView is the View of one evaluation. It records what was looked up.
type recordingView struct {
	tables  map[claim.Kind]*table
	lookups map[lookup]struct{}
	// err prefers a failure to errLoading.
	err error
}

func (v *recordingView) Err() error { return v.err }

func (v *recordingView) setErr(err error) {
	if v.err == nil || errors.Is(v.err, errLoading) {
		v.err = err
	}
}

func (v *recordingView) record(l lookup) {
	if v.lookups == nil {
		v.lookups = map[lookup]struct{}{}
	}
	v.lookups[l] = struct{}{}
}

func (v *recordingView) Has(kinds ...claim.Kind) bool {
	all := true
	for _, kind := range kinds {
		v.record(lookup{kind: kind})
		switch t := v.tables[kind]; {
		case t.loading:
			all = false
			v.setErr(fmt.Errorf("%w %s", errLoading, APIOf(kind).Resource))
		case t.err != nil:
			all = false
			v.setErr(fmt.Errorf("%s, which cannot be read: %w", APIOf(kind).Resource, t.err))
		}
	}
	return all
}

// readable says false for an object that Unreadable made.
func (v *recordingView) readable(kind claim.Kind, r *Related) bool {
	err, failed := detailsOf[error](r)
	if failed {
		v.setErr(fmt.Errorf("%s, which cannot be read: %w", claim.Ref{Kind: kind, Namespace: r.namespace, Name: r.name}, err))
	}
	return !failed
}

func (v *recordingView) Get(kind claim.Kind, namespace, name string) *Related {
	if name == "" || !v.Has(kind) {
		return nil
	}
	key := objectKey{namespace, name}
	v.record(lookup{kind: kind, object: key})
	if r := v.tables[kind].objects[key]; v.readable(kind, r) {
		return r
	}
	return nil
}

func (v *recordingView) Select(kind claim.Kind, namespace string, selector labels.Selector) (matching []*Related) {
	if !v.Has(kind) {
		return nil
	}
	t := v.tables[kind]
	b := t.narrowest(namespace, selector)
	v.record(lookup{kind: kind, bucket: b})
	for r := range t.buckets[b] {
		if selector.Matches(r.labels) && v.readable(kind, r) {
			matching = append(matching, r)
		}
	}
	return matching
}
