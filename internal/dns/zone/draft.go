package zone

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// While a request is in flight, the writer drafts the plans of the names that
// come next. A plan is a pure function, so a draft stands for as long as its
// inputs do. Only names at which the zone holds nothing are drafted: that is
// the bulk of a first sync, it is cheap to confirm, and it can remove nothing.

// draft is a job that was planned while its item was still queued.
type draft struct {
	*job
	// merges is the item's count of them, and epoch the writer's, from before the plan.
	merges, epoch uint32
}

// drafting makes a request, and meanwhile drafts up to n plans.
func (w *Writer) drafting(n int, request func() error) error {
	upcoming := w.queue.upcoming(n)
	if _, adjusts := w.Zone.(provider.Adjuster); adjusts || len(upcoming) == 0 { // adjusting is a request of its own
		return request()
	}
	done := make(chan error, 1)
	go func() { done <- request() }()
	for i := 0; i < len(upcoming) && len(done) == 0; i++ {
		it := upcoming[i].item
		if it.draft.job != nil {
			continue
		}
		if places := w.rules.Marks.Places(it.Name); w.vacant(places) {
			j := w.newJob(it)
			j.places = places
			j.Result = w.planFor(j, false)
			it.draft = draft{j, upcoming[i].merges, w.epoch}
		}
	}
	return <-done
}

// drafted takes a taken item's draft, and returns its job if nothing has overtaken it.
func (w *Writer) drafted(it *item) *job {
	d := it.draft
	it.draft = draft{}
	if d.job == nil || d.merges != it.merges || d.epoch != w.epoch || w.refused[it.Name] != nil || !w.vacant(d.places) {
		return nil
	}
	return d.job
}

func (w *Writer) vacant(places []record.Name) bool {
	return !slices.ContainsFunc(places, func(name record.Name) bool { return w.store[name] != nil })
}
