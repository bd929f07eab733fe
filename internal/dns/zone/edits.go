package zone

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	editTTL = 60
	// editsPerRequest is within every provider's batch limit.
	editsPerRequest = 100
)

// ErrStopped is the answer to an edit that its writer did not live to make.
var ErrStopped = errors.New("this replica is not writing the zone at the moment")

type editRequest struct {
	provider.Edit
	done chan error
}

// editQueue has the challenge values that wait to be added or removed. It is safe from any goroutine.
type editQueue struct {
	mu      sync.Mutex
	waiting []editRequest
	closed  bool
}

func (q *editQueue) add(r editRequest) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		r.done <- ErrStopped
		return
	}
	q.waiting = append(q.waiting, r)
}

func (q *editQueue) take() (all []editRequest) {
	q.mu.Lock()
	defer q.mu.Unlock()
	all, q.waiting = q.waiting, nil
	return all
}

func (q *editQueue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, r := range q.waiting {
		r.done <- ErrStopped
	}
	q.waiting, q.closed = nil, true
}

// Edit adds or removes one unmarked TXT value, and leaves the set's others
// alone. It makes one attempt, together with the edits that have gathered.
func (w *Writer) Edit(ctx context.Context, name record.Name, value record.Value, remove bool) error {
	if w.config.DryRun {
		return fault.NeedsPerson("DryRun", "--dry-run keeps the record at %s back", name)
	}
	r := editRequest{provider.Edit{Name: name, Value: value, TTL: max(editTTL, w.rules.Zone.MinTTL), Remove: remove}, make(chan error, 1)}
	w.edits.add(r)
	w.queue.signal()
	select {
	case err := <-r.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// makeEdits sends edits together, and halves a refused request until the refused edit stands alone.
func (w *Writer) makeEdits(ctx context.Context, all []editRequest) {
	for requests := range slices.Chunk(all, editsPerRequest) {
		edits := make([]provider.Edit, len(requests))
		for i, r := range requests {
			edits[i] = r.Edit
		}
		err := w.sendEdits(ctx, edits)
		if errors.Is(err, provider.ErrStale) {
			err = w.sendEdits(ctx, edits)
		}
		if err == nil {
			w.forgetRemovedValues(edits)
		}
		if half := len(requests) / 2; provider.IsRefused(err) && half > 0 {
			w.makeEdits(ctx, requests[:half])
			w.makeEdits(ctx, requests[half:])
			continue
		}
		for _, r := range requests {
			r.done <- err
		}
	}
}

func (w *Writer) sendEdits(ctx context.Context, edits []provider.Edit) error {
	if editor, ok := w.config.Zone.(provider.Editor); ok {
		return w.sender.call(ctx, "write", callTimeout, func(ctx context.Context) error { return editor.Edit(ctx, edits) })
	}
	var names []record.Name
	for _, e := range edits {
		names = append(names, e.Name)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if w.copy.stale || !w.rules.Zone.Conditional {
		if err := w.readNames(ctx, names); err != nil {
			return err
		}
	}
	before := w.copy.sets.at(names)
	after := before
	for _, e := range edits {
		after = edited(after, e)
	}
	err := w.apply(ctx, record.Diff(before, after))
	if err != nil {
		w.distrustCopy(err, nil)
	}
	return err
}

// forgetRemovedValues takes removed values out of the copy, and has their names planned: a CNAME may have been waiting for the place.
func (w *Writer) forgetRemovedValues(edits []provider.Edit) {
	for _, e := range edits {
		if !e.Remove || w.config.Claims == nil || !w.copy.loaded {
			continue
		}
		sets := w.copy.sets[e.Name]
		w.copy.apply(record.Diff(sets, edited(sets, e)))
		w.queue.push(Changed{Name: e.Name})
	}
}

func edited(sets []record.Set, e provider.Edit) []record.Set {
	old := record.Lookup(sets, e.Name, record.Key{Type: record.TXT})
	switch {
	case old.Has(e.Value) != e.Remove:
		return sets
	case e.Remove:
		return record.WithoutValue(old, e.Value).Apply(sets)
	}
	set := record.NewSet(e.Name, record.TXT, e.TTL)
	if old != nil {
		set = *old
	}
	set.Records = append(slices.Clone(set.Records), record.Record{Value: e.Value})
	set.Sort()
	return record.Change{New: &set}.Apply(sets)
}
