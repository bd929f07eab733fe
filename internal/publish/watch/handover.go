package watch

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

// indexedRef is an object in one of the indexes.
type indexedRef struct {
	index *source.Index
	ref   claim.Ref
}

// keepForSibling keeps the records of an object that has left this shard's filters, for
// Options.HandOver, so that a sibling can take them over. It is false for every other object.
func (w *watcher) keepForSibling(ctx context.Context, at indexedRef, o metav1.Object) bool {
	switch {
	case w.reader.HandOver == 0 || w.reader.PassesFilters(o):
		w.endHandOver(at)
		return false
	case w.leaving[at] != nil:
	case !at.index.Claims(at.ref):
		return false
	default:
		// The claims end, and with them this shard's events and status on the object.
		at.index.Set(at.ref, nil)
		var timer *time.Timer
		timer = time.AfterFunc(w.reader.HandOver, func() {
			w.locked(ctx, func() {
				if w.leaving[at] == timer {
					delete(w.leaving, at)
					at.index.Set(at.ref, nil)
				}
			})
		})
		w.leaving[at] = timer
	}
	at.index.Set(at.ref, source.Undecided(at.ref))
	return true
}

func (w *watcher) endHandOver(at indexedRef) {
	if timer := w.leaving[at]; timer != nil {
		timer.Stop()
		delete(w.leaving, at)
	}
}
