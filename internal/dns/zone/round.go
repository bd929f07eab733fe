package zone

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	// namesPerRound bounds the time before edits and other namespaces get their turn.
	namesPerRound = 2000
	// usualBatch is about how many names and marks a full request has.
	usualBatch = 600
	// namesPerAdjust is how many names an Adjuster is asked about at once.
	namesPerAdjust = 250
	// loggedPerBatch is the most creations and updates that get a line each at level info.
	loggedPerBatch = 20
	// manyRefused is how many names may be refused before the search for more uses only spare capacity.
	manyRefused = 16
	// spareCapacityPause is how long that search then waits before it looks for capacity again.
	spareCapacityPause = 250 * time.Millisecond
)

// itemSource is where a round's items come from: the queue, or one group of suspects.
type itemSource interface {
	take(n int) []*item
	giveBack(items []*item)
}

// batch is the jobs of one request.
type batch struct {
	jobs    []*job
	cost    int
	touched nameSet
	// fresh says that every job may be sent without another read.
	fresh bool
}

// round plans names until a request is full, and sends it. It reports false if
// there is nothing to plan, and else how long to pause before the next round.
func (w *Writer) round(ctx context.Context) (pause time.Duration, worked bool) {
	r, queued := w.refusals, w.queue.size() > 0
	if !queued && !r.hasSuspects() {
		return 0, false
	}
	suspectsMayGo := len(r.refused) <= manyRefused || len(r.mixed) > 0 || w.config.RateLimit.hasSpareCapacity()
	if !queued && !suspectsMayGo {
		return spareCapacityPause, true
	}
	if w.sender.waitForRateLimit(ctx) != nil { // first, so that what gathers meanwhile joins in
		return 0, true
	}
	var from itemSource = w.queue
	suspectsGo := r.hasSuspects() && suspectsMayGo && (!queued || r.hasTurn)
	if r.hasTurn = !suspectsGo; suspectsGo {
		from = r.takeGroup()
	}
	b, err := w.fill(ctx, from)
	switch {
	case err != nil:
		w.sender.failed(ctx, writing, err)
	case len(b.jobs) == 0:
	case !b.fresh:
		if w.readAgain(ctx, b) {
			r.hasTurn = suspectsGo // the same source goes next
		}
		from.giveBack(itemsOf(b.jobs))
	default:
		if err := w.send(ctx, b.jobs); err != nil {
			w.handleFailedRequest(ctx, b.jobs, from, err)
			break
		}
		w.sender.recovered()
		for _, j := range b.jobs {
			w.finish(j)
		}
	}
	return 0, true
}

func (w *Writer) fill(ctx context.Context, from itemSource) (*batch, error) {
	b, chunk := &batch{touched: make(nameSet, min(w.queue.size(), usualBatch)), fresh: true}, 1
	if _, ok := w.config.Zone.(provider.Adjuster); ok {
		chunk = namesPerAdjust
	}
	for planned := 0; planned < namesPerRound; planned += chunk {
		items := from.take(chunk)
		if len(items) == 0 {
			break
		}
		jobs, err := w.prepare(ctx, items)
		if err != nil {
			from.giveBack(append(itemsOf(b.jobs), items...))
			return nil, err
		}
		for i, j := range jobs {
			switch {
			case !w.plan(j):
				w.finish(j)
			case w.refusals.refused[j.Name] != nil && from == itemSource(w.queue):
				w.refusals.suspectLast([]*item{j.item}) // it must not fail the others again
			case !w.join(b, j):
				from.giveBack(items[i:])
				return b, nil
			}
		}
	}
	return b, nil
}

// join adds a job to the batch if it fits. The first always does.
func (w *Writer) join(b *batch, j *job) bool {
	cost, fresh := w.cost(j.Changes), w.isFresh(j.item)
	if len(b.jobs) > 0 {
		full := w.rules.Zone.BatchLimit > 0 && b.cost+cost > w.rules.Zone.BatchLimit
		if full || b.fresh && !fresh || slices.ContainsFunc(j.places, b.touched.has) {
			return false
		}
	}
	for _, name := range j.places {
		b.touched.set(name, true)
	}
	b.jobs, b.cost, b.fresh = append(b.jobs, j), b.cost+cost, b.fresh && fresh
	return true
}

func (w *Writer) cost(changes []record.Change) (total int) {
	if w.rules.Zone.Cost == nil {
		return len(changes)
	}
	for _, c := range changes {
		total += w.rules.Zone.Cost(c)
	}
	return total
}

// readAgain reads a batch's names, so that they can be planned on that, and reports whether it could.
func (w *Writer) readAgain(ctx context.Context, b *batch) bool {
	var places []record.Name
	for _, j := range b.jobs {
		places = append(places, j.places...)
	}
	// The write waits for its turn now: behind many other zones, the read would be too old by then, every time.
	err := w.config.RateLimit.wait(ctx)
	if err == nil {
		err = w.readNames(ctx, places)
	}
	if err != nil {
		w.sender.failed(ctx, reading, err)
		return false
	}
	w.sender.reserved = true
	for _, j := range b.jobs {
		j.lookedUp = time.Now()
	}
	return true
}

// send makes the jobs' changes: in one request, or else marks first and last.
func (w *Writer) send(ctx context.Context, jobs []*job) error {
	stages := 1
	for _, j := range jobs {
		stages = max(stages, len(j.Stages))
	}
	for stage := range stages {
		var changes []record.Change
		for _, j := range jobs {
			if len(j.Stages) > 0 {
				changes = append(changes, record.Diff(w.copy.sets.at(j.places), j.Stages[stage])...)
			} else if stage == 0 {
				changes = append(changes, j.Changes...)
			}
		}
		if err := w.apply(ctx, changes); err != nil {
			return err
		}
	}
	return nil
}

// apply makes one request, and keeps the copy in step.
func (w *Writer) apply(ctx context.Context, changes []record.Change) error {
	if len(changes) == 0 {
		return nil
	}
	write := func(ctx context.Context) error {
		return w.planAheadDuring(len(changes), func() error { return w.config.Zone.Apply(ctx, changes) })
	}
	if err := w.sender.call(ctx, "write", callTimeout, write); err != nil {
		return err
	}
	w.copy.apply(changes)

	records, log := slices.DeleteFunc(slices.Clone(changes), w.isMark), w.config.Log
	level := slog.LevelInfo
	if len(records) > loggedPerBatch {
		level = slog.LevelDebug
		log.Info("changed records", "count", len(records))
	}
	for _, c := range records {
		if c.New == nil {
			log.Info("changed a record", "change", c.String())
		} else if log.Enabled(ctx, level) {
			log.Log(ctx, level, "changed a record", "change", c.String())
		}
	}
	w.config.Observer.Applied(records)
	return nil
}

// distrustCopy notes that a failed request may have changed the zone, or that someone else has.
func (w *Writer) distrustCopy(err error, items []*item) {
	atomic := w.rules.Zone.Atomic
	if atomic && fault.Of(err, "").Kind != fault.Retry {
		return
	}
	if w.copy.stale = true; !atomic || !errors.Is(err, provider.ErrStale) {
		w.duplicates.writeUnanswered(time.Now())
		for _, it := range items {
			w.copy.unanswered.set(it.Name, true)
		}
	}
}

// handleFailedRequest tries the jobs again later, splits them, or notes that their one name is refused.
func (w *Writer) handleFailedRequest(ctx context.Context, jobs []*job, from itemSource, err error) {
	r, items := w.refusals, itemsOf(jobs)
	refused, stale := provider.IsRefused(err), errors.Is(err, provider.ErrStale)
	if w.distrustCopy(err, items); !w.rules.Zone.Atomic {
		r.noteLosses(jobs)
	}
	if !refused { // there will be a pause, so what was read for these names no longer stands in for a condition
		for _, it := range items {
			it.readsBefore, it.lookedUp = w.copy.readNumber, time.Time{}
		}
	}
	var failures uint8
	if fault.Of(err, "").Kind == fault.Retry {
		failures = r.countFailure(items, stale)
	}
	// One name that keeps failing says nothing about the zone; several in a row do.
	onlyThisName := r.failsAgainAlone(items) && failures == maxFailures
	if !refused && !onlyThisName && (!stale || failures > 1) {
		w.sender.failed(ctx, writing, err)
	}
	switch {
	case !refused && failures < maxFailures:
		from.giveBack(items)
	case len(items) > 1:
		r.split(items)
	default:
		if retry := r.refuse(jobs[0], err, time.Now()); !retry.IsZero() {
			w.config.Log.Warn("the provider does not take a name's records", "name", jobs[0].Name, "error", err, "retry", time.Until(retry).Round(time.Second))
		}
	}
}

// isMark reports whether a change concerns nothing but ownership marks.
func (w *Writer) isMark(c record.Change) bool {
	set := c.Subject()
	return set.Type == record.TXT && (mark.Reserved(set.Name) || !slices.ContainsFunc(set.Records, func(r record.Record) bool {
		return !mark.Resembles(string(r.Value)) && !w.config.ExternalDNS.Reads(r.Value)
	}))
}

func itemsOf(jobs []*job) []*item {
	items := make([]*item, len(jobs))
	for i, j := range jobs {
		items[i] = j.item
	}
	return items
}
