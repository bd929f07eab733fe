package zone

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// job is an item with its plan.
type job struct {
	*item
	Demand
	plan.Result
	// places are the names that the plan has read and may change.
	places []record.Name
	// removing says that the guard has let the removal through.
	removing bool
	// withheld says that a refused want was left out.
	withheld bool
	// again says that the changes are not the plan's, which is still to be made.
	again bool
}

// creates reports whether the job has changes, and only adds.
func (j *job) creates() bool {
	return len(j.Changes) > 0 && !slices.ContainsFunc(j.Changes, func(c record.Change) bool { return c.Old != nil })
}

// newJob fetches what is wanted, less the options that the zone knows nothing of.
func (w *Writer) newJob(it *item) *job {
	j := &job{item: it, Demand: w.Claims.Demand(it.Name, func(t record.Type) bool { return w.owns(it.Name, t) })}
	_, adjusts := w.Zone.(provider.Adjuster)
	for _, want := range j.Wants {
		for k := range want.Wishes {
			if !w.rules.Zone.SetIDs {
				want.Wishes[k].ID = ""
			}
			if !adjusts {
				want.Wishes[k].Extra = nil
			}
		}
	}
	return j
}

// prepare makes a job of each item, with its wishes in the shape that the zone stores.
func (w *Writer) prepare(ctx context.Context, items []*item) ([]*job, error) {
	adjuster, adjusts := w.Zone.(provider.Adjuster)
	jobs := make([]*job, len(items))
	var wishes []record.Wish
	for i, it := range items {
		if jobs[i] = w.drafted(it); jobs[i] == nil {
			jobs[i] = w.newJob(it)
		}
		if adjusts {
			for _, want := range jobs[i].Wants {
				wishes = append(wishes, want.Wishes...)
			}
		}
	}
	if len(wishes) == 0 {
		return jobs, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	w.attempted = time.Now()
	adjusted, err := adjuster.Adjust(ctx, wishes)
	if err == nil && len(adjusted) != len(wishes) {
		err = errors.New("the provider did not answer for every record")
	}
	if err != nil {
		w.Gate.Note(err)
		return nil, err
	}
	for _, j := range jobs {
		for i := range j.Wants {
			n := len(j.Wants[i].Wishes)
			adjust(&j.Wants[i], adjusted[:n])
			adjusted = adjusted[n:]
		}
	}
	return jobs, nil
}

func adjust(want *plan.Want, results []provider.Adjusted) {
	var wishes []record.Wish
	for _, r := range results {
		if r.Err != nil {
			want.Refuse(claim.Verdict{State: claim.Failed, Reason: claim.ReasonUnsupported, Message: r.Err.Error()})
			return
		}
		wishes = append(wishes, r.Wishes...)
	}
	if len(wishes) == 0 && len(results) > 0 {
		want.Refuse(claim.Verdict{State: claim.Failed, Reason: claim.ReasonNoZone, Message: "the provider does not take this name; check its domain filter"})
		return
	}
	want.Wishes = wishes
}

// plan fills in a job's result, and reports whether there is something to send.
func (w *Writer) plan(j *job) bool {
	if j.Ignore {
		return false
	}
	j.removing = w.guard.cleared[j.Name] && j.Cause <= found && j.only == nil && !j.intruded
	if drafted := j.places != nil; !drafted {
		j.places = w.rules.Marks.Places(j.Name)
		w.withhold(j)
		j.Result = w.planFor(j, j.removing)
	}
	if j.only != nil {
		// A trial removes no marks, which restore may need. The name's own job follows and does that.
		j.Stages = j.Stages[:max(len(j.Stages)-1, 0)]
		return len(j.Changes) > 0
	}
	if w.queue.supersedes(j.item) {
		j.Ignore = true // the claims changed under the plan
		return false
	}
	w.tellGuard(j)
	switch {
	case w.DryRun:
		w.rehearse(j)
	case w.disputes(j):
		w.override(j, w.rivalVerdict())
	case w.restore(j):
	case w.stillRefused(j):
		w.override(j, Verdict(w.refused[j.Name].err))
	}
	return len(j.Changes) > 0
}

func (w *Writer) planFor(j *job, remove bool) plan.Result {
	return plan.Plan(&w.rules, plan.Input{Name: j.Name, Sets: w.store.at(j.places), Wants: j.Wants, Remove: remove})
}

// override drops the changes, and gives verdict to the wants that counted on them.
func (w *Writer) override(j *job, verdict claim.Verdict) {
	j.Changes, j.withheld, j.Owned = nil, true, w.marked(j.Name)
	for i, v := range j.Verdicts {
		if v.State == claim.Published {
			j.Verdicts[i] = verdict
		}
	}
}

// tellGuard passes on whether the name is an orphan.
func (w *Writer) tellGuard(j *job) {
	setMember(w.unread, j.Name, j.Unread)
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case j.Orphan || j.Handover:
		w.guard.depart(j.Name, departure{
			at: time.Now(), seen: j.Cause == Deleted, exempt: !j.Orphan || j.Cause == Lifted,
			rival: j.Orphan && j.Cause != Deleted && (j.OtherInstall || j.intruded),
		}, j.Cause > found)
	case !j.removing && (j.Owned || len(j.Wants) > 0 || w.guard.owned[j.Name]):
		w.guard.forget(j.Name)
	}
	if j.Owned && !j.creates() {
		w.guard.owned[j.Name] = true
	}
	j.Cause = Changed // the guard has it now, should the item come round again
}

// rehearse keeps a dry run's changes for Preview, removals included.
func (w *Writer) rehearse(j *job) {
	changes := j.Changes
	if j.Orphan || j.Handover {
		changes = w.planFor(j, true).Changes
	}
	if !sameChanges(w.preview[j.Name], changes) {
		for _, c := range changes {
			w.Log.Info("dry run", "change", c.String())
		}
	}
	if len(j.Changes) > 0 {
		w.override(j, claim.Verdict{State: claim.Pending, Reason: claim.ReasonDryRun, Message: "a change is due, and --dry-run keeps it back"})
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.preview[j.Name] = changes; len(changes) == 0 {
		delete(w.preview, j.Name)
	}
}

// finish delivers the verdicts of a job whose changes, if any, have been made.
func (w *Writer) finish(j *job) {
	if j.Ignore || j.only != nil {
		return
	}
	// A conflict may have rested on a stray mark that the changes removed, so it gets one second look.
	contested := len(j.Changes) > 0 && !j.second && slices.ContainsFunc(j.Verdicts, func(v claim.Verdict) bool { return v.Reason == claim.ReasonConflict })
	if j.again || contested {
		w.queue.pushOwn([]*item{{Dirty: Dirty{Name: j.Name, Lane: j.Lane}, second: contested}}, false)
	}
	// Another tool's marks stand at ordinary names, where a CNAME may have been waiting for the place.
	for _, c := range j.Changes {
		if name := c.Subject().Name; c.New == nil && name != j.Name && !mark.Reserved(name) {
			w.queue.push(Dirty{Name: name})
		}
	}
	if !j.withheld {
		delete(w.refused, j.Name)
		delete(w.lost, j.Name)
	}
	if server, ok := w.Zone.(provider.Server); ok && !w.DryRun {
		server.SetUnknown(j.Name, j.Unknown)
	}
	w.mu.Lock()
	if j.Owned && !w.guard.owned[j.Name] && j.creates() {
		w.guard.created++
	}
	setMember(w.guard.owned, j.Name, j.Owned)
	if !j.withheld {
		delete(w.guard.cleared, j.Name)
	}
	w.mu.Unlock()
	j.answer(j.Verdicts, len(j.Changes) > 0 && w.filled)
}
