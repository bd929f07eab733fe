package zone

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// During a first sync, the writer plans the next names while a request is in flight.
// It does so only where the zone holds nothing, so such a plan can remove nothing.

// earlyPlan is a job that was planned while its item was still queued.
type earlyPlan struct {
	job *job
	// merges is the item's count, and readNumber the copy's, from before the plan.
	merges, readNumber uint32
}

// planAheadDuring makes a request, and meanwhile plans up to n of the queued names.
func (w *Writer) planAheadDuring(n int, request func() error) error {
	// To adjust wishes is a request of its own, and a write without a condition needs a read after its plan.
	if _, adjusts := w.config.Zone.(provider.Adjuster); adjusts || w.synced || !w.rules.Zone.Conditional {
		return request()
	}
	done := make(chan error, 1)
	go func() { done <- request() }()
	items, merges := w.queue.peek(n)
	for i := 0; i < len(items) && len(done) == 0; i++ {
		it := items[i]
		if places := w.rules.Marks.Places(it.Name); it.early == nil && w.isVacant(it.Name, places) {
			j := w.newJob(it)
			j.places = places
			j.Result = w.planWith(j, nil)
			it.early = &earlyPlan{j, merges[i], w.copy.readNumber}
		}
	}
	return <-done
}

// takeEarlyPlan returns the job that was planned for a taken item, unless its claims or the zone have changed since.
func (w *Writer) takeEarlyPlan(it *item) *job {
	early := it.early
	if it.early = nil; early == nil || early.merges != it.merges || early.readNumber != w.copy.readNumber || !w.isVacant(it.Name, early.job.places) {
		return nil
	}
	return early.job
}

func (w *Writer) isVacant(name record.Name, places []record.Name) bool {
	return w.refusals.refused[name] == nil && !slices.ContainsFunc(places, func(place record.Name) bool { return w.copy.sets[place] != nil })
}
