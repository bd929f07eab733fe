package zone

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// A refused batch is halved until the refused name stands alone, and that
// name's wants are then tried one by one. What is refused is left out of the
// plan until its next attempt, so that everything else goes on.
const (
	// maxStrikes is how often a batch may fail for no stated reason before it is split too.
	maxStrikes = 3
	// maxProbes is the most wants at one name that are tried one by one, and not by namespace.
	maxProbes = 16
	// unsureFor is how long after a failed write it may still take effect.
	unsureFor = 2 * time.Minute
)

type refusals struct {
	// suspects are the halves of failed batches. They take turns with the queue.
	suspects     [][]*item
	suspectsTurn bool
	refused      map[record.Name]*refusal
	nextRetry    time.Time
	// lastAlone is the name whose request failed last, if it was alone in it.
	lastAlone record.Name
	// lost has the sets that a half-applied batch may have deleted without their replacement.
	lost map[record.Name][]record.Set
}

// refusal is what the provider would not take at one name.
type refusal struct {
	err      error
	failures int
	// next is zero once the name has been queued for another attempt.
	next    time.Time
	wants   []plan.Want
	changes []record.Change
	probed  bool
}

// group is a feed of suspects.
type group struct {
	*refusals
	items []*item
}

func (r *refusals) nextSuspects() feed {
	g := &group{r, r.suspects[0]}
	r.suspects = r.suspects[1:]
	return g
}

func (g *group) take(n int) (items []*item) {
	n = min(n, len(g.items))
	items, g.items = g.items[:n], g.items[n:]
	return items
}

func (g *group) giveBack(items []*item) {
	g.suspects = slices.Insert(g.suspects, 0, slices.Concat(items, g.items))
	g.items = nil
}

// setback deals with a failed request.
func (w *Writer) setback(ctx context.Context, jobs []*job, from feed, err error) {
	kind, refused, stale := fault.Of(err, "").Kind, provider.IsRefused(err), errors.Is(err, provider.ErrStale)
	if !w.rules.Zone.Atomic || kind == fault.Retry {
		w.stale = true
		w.noteLosses(jobs)
		if !stale || !w.rules.Zone.Atomic {
			w.unsureUntil = time.Now().Add(unsureFor)
		}
	}
	items, strikes := itemsOf(jobs), uint8(0)
	if !refused { // there will be a pause, so what was read for these names no longer stands in for a condition
		for _, it := range items {
			it.epoch, it.looked = w.epoch, time.Time{}
		}
	}
	if kind == fault.Retry {
		for _, it := range items {
			it.strikes = min(it.strikes+1, maxStrikes)
			if r := w.refused[it.Name]; r != nil && !provider.IsRefused(r.err) && !stale {
				it.strikes = maxStrikes // it has had its three already
			}
			strikes = max(strikes, it.strikes)
		}
	}
	// One name that keeps failing says nothing about the zone; several in a row do.
	sameAgain := strikes == maxStrikes && len(jobs) == 1 && w.lastAlone == jobs[0].Name
	if w.lastAlone = ""; len(jobs) == 1 {
		w.lastAlone = jobs[0].Name
	}
	if !refused && !sameAgain && (!stale || strikes > 1) {
		w.fail(ctx, "write", err)
	}
	switch half := len(items) / 2; {
	case !refused && strikes < maxStrikes:
		from.giveBack(items)
	case half > 0:
		w.suspects = slices.Insert(w.suspects, 0, items[:half:half], items[half:])
	default:
		w.refuse(jobs[0], err)
	}
}

// refuse notes that a request for one name alone has failed.
func (w *Writer) refuse(j *job, err error) {
	r := w.refused[j.Name]
	if r == nil {
		r = &refusal{}
		w.refused[j.Name] = r
	}
	if r.err = err; r.next.IsZero() {
		r.failures++
		if r.next = RetryAt(err, r.failures, time.Now()); provider.IsRefused(err) {
			r.next = fault.Next(err, r.failures, time.Now())
		}
		w.nextRetry = fault.Earliest(w.nextRetry, r.next)
		w.Log.Warn("the provider does not take a name's records", "name", j.Name, "error", err, "retry", time.Until(r.next).Round(time.Second))
	}
	var tried []plan.Want
	for i, want := range j.Wants {
		if j.Verdicts[i].State == claim.Published {
			tried = append(tried, want)
		}
	}
	if j.only != nil {
		r.wants = append(r.wants, tried...)
		return
	}
	w.suspects = slices.Insert(w.suspects, 0, []*item{j.item})
	if parts := probes(tried); len(parts) > 1 && !r.probed {
		r.probed = true
		for _, part := range parts {
			probe := *j.item
			probe.only = part
			w.suspects = slices.Insert(w.suspects, 0, []*item{&probe})
		}
	} else {
		r.wants, r.changes = append(r.wants, tried...), j.Changes
	}
}

// probes divides wants into those that are tried together.
func probes(wants []plan.Want) (parts [][]plan.Want) {
	for _, want := range wants {
		i := slices.IndexFunc(parts, func(part []plan.Want) bool {
			return len(wants) > maxProbes && part[0].Object.Namespace == want.Object.Namespace && plan.SameClass(part[0].Type(), want.Type())
		})
		if i < 0 {
			i, parts = len(parts), append(parts, nil)
		}
		parts[i] = append(parts[i], want)
	}
	return parts
}

// withhold keeps refused wants, or all but those on trial, out of a plan.
func (w *Writer) withhold(j *job) {
	r := w.refused[j.Name]
	if r == nil {
		return
	}
	if slices.ContainsFunc(r.wants, func(w plan.Want) bool { return !slices.ContainsFunc(j.Wants, w.Same) }) {
		r.wants, r.probed = nil, false // a refused want has changed, so the others get another chance too
	}
	for i := range j.Wants {
		want := &j.Wants[i]
		if len(want.Wishes) > 0 && (j.only != nil && !slices.ContainsFunc(j.only, want.Same) || slices.ContainsFunc(r.wants, want.Same)) {
			want.Refuse(Verdict(r.err))
			j.withheld = true
		}
	}
}

func (w *Writer) stillRefused(j *job) bool {
	r := w.refused[j.Name]
	return r != nil && len(j.Changes) > 0 && sameChanges(r.changes, j.Changes)
}

func (w *Writer) retryRefused(now time.Time) {
	if w.nextRetry.IsZero() || now.Before(w.nextRetry) {
		return
	}
	w.nextRetry = time.Time{}
	for name, r := range w.refused {
		// Those that are nearly due come along, so that many names do not cost a scan each.
		if !r.next.IsZero() && r.next.Before(now.Add(decideEvery)) {
			*r = refusal{err: r.err, failures: r.failures}
			w.queue.push(Dirty{Name: name})
		}
		w.nextRetry = fault.Earliest(w.nextRetry, r.next)
	}
}

// noteLosses remembers the sets that were to give way to others.
func (w *Writer) noteLosses(jobs []*job) {
	if w.rules.Zone.Atomic {
		return
	}
	for _, j := range jobs {
		for _, c := range j.Changes {
			if old := c.Old; c.New == nil && old.Name == j.Name && old.Type.Directs() && !j.removing && record.Lookup(w.lost[j.Name], old.Name, old.Key) == nil {
				w.lost[j.Name] = append(w.lost[j.Name], *old)
			}
		}
	}
}

// restore replaces a job's changes with putting back what was deleted to make
// room for something that was then refused, if its marks are still there.
func (w *Writer) restore(j *job) bool {
	lost := w.lost[j.Name]
	if !j.withheld || lost == nil {
		return false
	}
	marks := w.ourMarks(w.rules.Marks, j.Name, w.store)
	changes := record.Diff(nil, slices.DeleteFunc(slices.Clone(lost), func(s record.Set) bool {
		return !slices.ContainsFunc(marks, func(m mark.Mark) bool { return m.Key == s.Key })
	}))
	resolves := slices.ContainsFunc(w.store[j.Name], func(s record.Set) bool { return s.Type.Directs() })
	if resolves || len(changes) == 0 || sameChanges(w.refused[j.Name].changes, changes) {
		delete(w.lost, j.Name)
		return false
	}
	j.Changes, j.Stages, j.Owned, j.again = changes, nil, true, true
	return true
}
