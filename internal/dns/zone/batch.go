package zone

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	// namesPerRound bounds the time before edits and other lanes get their turn.
	namesPerRound = 2000
	// namesPerAdjust is how many names an Adjuster is asked about at once.
	namesPerAdjust = 250
	// loggedPerBatch is the most creations and updates that get a line each at level info.
	loggedPerBatch = 20
)

// feed is where a round's items come from: the queue, or one group of suspects.
type feed interface {
	take(n int) []*item
	giveBack(items []*item)
}

// batch is the jobs of one request.
type batch struct {
	jobs    []*job
	cost    int
	touched map[record.Name]bool
	// fresh says that every job may be sent without another read.
	fresh bool
}

// round plans dirty names until a request is full, and sends it. It reports false if there were none.
func (w *Writer) round(ctx context.Context) bool {
	queued := w.queue.size() > 0
	if !queued && len(w.suspects) == 0 {
		return false
	}
	if w.pay(ctx) != nil { // first, so that what gathers meanwhile joins in
		return true
	}
	var from feed = w.queue
	if w.suspectsTurn = len(w.suspects) > 0 && (!queued || !w.suspectsTurn); w.suspectsTurn {
		from = w.nextSuspects()
	}
	b, err := w.fill(ctx, from)
	switch {
	case err != nil:
		w.fail(ctx, "write", err)
	case len(b.jobs) == 0:
	case !b.fresh:
		w.refresh(ctx, b, from)
	default:
		if err := w.send(ctx, b.jobs); err != nil {
			w.setback(ctx, b.jobs, from, err)
			break
		}
		w.recovered()
		for _, j := range b.jobs {
			w.finish(j)
		}
	}
	return true
}

func (w *Writer) fill(ctx context.Context, from feed) (*batch, error) {
	b, chunk := &batch{touched: map[record.Name]bool{}, fresh: true}, 1
	if _, ok := w.Zone.(provider.Adjuster); ok {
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
			case w.refused[j.Name] != nil && from == feed(w.queue):
				w.suspects = append(w.suspects, []*item{j.item}) // it must not fail the others again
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
	cost, fresh := w.cost(j.Changes), w.fresh(j.item)
	if len(b.jobs) > 0 {
		full := w.rules.Zone.BatchLimit > 0 && b.cost+cost > w.rules.Zone.BatchLimit
		if full || b.fresh && !fresh || slices.ContainsFunc(j.places, func(n record.Name) bool { return b.touched[n] }) {
			return false
		}
	}
	for _, name := range j.places {
		b.touched[name] = true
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

// refresh reads a batch's names again, and gives them back to be planned on that.
func (w *Writer) refresh(ctx context.Context, b *batch, from feed) {
	var places []record.Name
	for _, j := range b.jobs {
		places = append(places, j.places...)
	}
	// The write takes its turn now: behind many other zones, the read would be too old by then, every time.
	err := w.Gate.wait(ctx)
	if err == nil {
		err = w.look(ctx, places)
	}
	if err != nil {
		w.fail(ctx, "read", err)
	} else {
		w.prepaid, w.suspectsTurn = true, !w.suspectsTurn // the same feed goes next
		for _, j := range b.jobs {
			j.looked = time.Now()
		}
	}
	from.giveBack(itemsOf(b.jobs))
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
				changes = append(changes, record.Diff(w.store.at(j.places), j.Stages[stage])...)
			} else if stage == 0 {
				changes = append(changes, j.Changes...)
			}
		}
		if err := w.apply(ctx, changes, 2*len(jobs)); err != nil {
			return err
		}
	}
	return nil
}

// apply makes one request, drafts some plans meanwhile, and keeps the copy in step.
func (w *Writer) apply(ctx context.Context, changes []record.Change, drafts int) error {
	if len(changes) == 0 {
		return nil
	}
	err := w.call(ctx, "write", callTimeout, func(ctx context.Context) error {
		return w.drafting(drafts, func() error { return w.Zone.Apply(ctx, changes) })
	})
	if err != nil {
		return err
	}
	w.mu.Lock()
	for _, c := range changes {
		name := c.Subject().Name
		w.store.put(name, c.Apply(w.store[name]))
	}
	w.mu.Unlock()

	records := slices.DeleteFunc(slices.Clone(changes), w.isMark)
	level := slog.LevelInfo
	if len(records) > loggedPerBatch {
		level = slog.LevelDebug
		w.Log.Info("changed records", "count", len(records))
	}
	for _, c := range records {
		if c.New == nil {
			w.Log.Info("changed a record", "change", c.String())
		} else if w.Log.Enabled(ctx, level) {
			w.Log.Log(ctx, level, "changed a record", "change", c.String())
		}
	}
	w.Observer.Applied(records)
	return nil
}

// isMark reports whether a change concerns nothing but ownership marks.
func (w *Writer) isMark(c record.Change) bool {
	set := c.Subject()
	return set.Type == record.TXT && (mark.Reserved(set.Name) || !slices.ContainsFunc(set.Records, func(r record.Record) bool {
		return !mark.Resembles(string(r.Value)) && !w.ExternalDNS.Reads(r.Value)
	}))
}

func itemsOf(jobs []*job) []*item {
	items := make([]*item, len(jobs))
	for i, j := range jobs {
		items[i] = j.item
	}
	return items
}
