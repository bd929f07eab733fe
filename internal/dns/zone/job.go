package zone

import (
	"context"
	"errors"
	"fmt"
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
	// granted has the removals that the changes carry out.
	granted []plan.Removal
	// withheld says that something which is wanted was left out.
	withheld bool
	// restoring says that the changes only put back a lost record, so the name must be planned again afterwards.
	restoring bool
	// changedByOthers is what the item's drifted was before the plan.
	changedByOthers bool
}

func (j *job) onlyCreates() bool {
	return len(j.Changes) > 0 && !slices.ContainsFunc(j.Changes, func(c record.Change) bool { return c.Old != nil })
}

// mayHavePeers reports whether other owners may add addresses to the name, and take ours out.
func (j *job) mayHavePeers() bool {
	return slices.ContainsFunc(j.Wants, func(w plan.Want) bool { return w.Shared && w.Checks != nil })
}

// wishLists has each want's wishes and, if it has checks, its fallback.
func (j *job) wishLists() (lists [][]record.Wish) {
	for _, want := range j.Wants {
		if lists = append(lists, want.Wishes); want.Checks != nil {
			lists = append(lists, want.Checks.Fallback)
		}
	}
	return lists
}

// newJob fetches what is wanted, less the options that the zone knows nothing of.
func (w *Writer) newJob(it *item) *job {
	owns := func(t record.Type) bool {
		return slices.ContainsFunc(w.copy.ourMarks(it.Name), func(m mark.Mark) bool { return plan.SameClass(m.Type, t) })
	}
	j := &job{item: it, changedByOthers: it.drifted, Demand: w.config.Claims.Demand(it.Name, owns)}
	_, adjusts := w.config.Zone.(provider.Adjuster)
	for _, wishes := range j.wishLists() {
		for k := range wishes {
			if !w.rules.Zone.SetIDs {
				wishes[k].ID = ""
			}
			if !adjusts {
				wishes[k].Extra = nil
			}
		}
	}
	return j
}

// prepare makes a job of each item, with its wishes in the shape that the zone stores.
func (w *Writer) prepare(ctx context.Context, items []*item) ([]*job, error) {
	adjuster, adjusts := w.config.Zone.(provider.Adjuster)
	jobs := make([]*job, len(items))
	var wishes []record.Wish
	for i, it := range items {
		if jobs[i] = w.takeEarlyPlan(it); jobs[i] != nil {
			continue
		}
		if jobs[i] = w.newJob(it); adjusts {
			wishes = append(wishes, slices.Concat(jobs[i].wishLists()...)...)
		}
	}
	if len(wishes) == 0 {
		return jobs, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	w.sender.lastAttempt = time.Now()
	adjusted, err := adjuster.Adjust(ctx, wishes)
	if err == nil && len(adjusted) != len(wishes) {
		err = errors.New("the provider did not answer for every record")
	}
	if err != nil {
		w.config.RateLimit.Note(err)
		return nil, err
	}
	for _, j := range jobs {
		for i := range j.Wants {
			n := len(j.Wants[i].Wishes)
			adjust(&j.Wants[i], adjusted[:n])
			adjusted = adjusted[n:]
			if checks := j.Wants[i].Checks; checks != nil {
				n, checks.Fallback = len(checks.Fallback), nil
				for _, r := range adjusted[:n] { // One that the provider refuses has no wishes.
					checks.Fallback = append(checks.Fallback, r.Wishes...)
				}
				adjusted = adjusted[n:]
			}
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
	if plannedEarly := j.places != nil; !plannedEarly {
		j.places = w.rules.Marks.Places(j.Name)
		w.refusals.withhold(j)
		j.Result = w.planWith(j, nil)
	}
	if j.onTrial != nil {
		// A trial removes no marks, which a restoration may need. The name's own job follows and does that.
		j.Stages = j.Stages[:max(len(j.Stages)-1, 0)]
		return len(j.Changes) > 0
	}
	// If the claims changed under the plan, the name is in the queue again.
	if j.Ignore = w.queue.queuedAgain(j.item) || w.foreignWrite != nil && !w.onlyMovesAddresses(j); j.Ignore {
		return false
	}
	isMarked := func() bool { return len(w.copy.ourMarks(j.Name)) > 0 }
	disputed := !w.config.DryRun && w.duplicates.disputes(j, isMarked, time.Now())
	if w.askGuard(j, disputed) {
		j.granted, disputed = j.Removals, false
		j.Result = w.planWith(j, j.granted)
		w.duplicates.endDispute(j)
	}
	w.names.planned(j)
	switch {
	case w.config.DryRun:
		w.recordDryRun(j)
	case disputed:
		w.dropChanges(j, w.duplicateOwnerVerdict())
	case j.withheld && w.restore(j):
	default:
		if err := w.refusals.stillRefused(j); err != nil {
			w.dropChanges(j, Verdict(err))
		}
	}
	return len(j.Changes) > 0
}

func (w *Writer) planWith(j *job, granted []plan.Removal) plan.Result {
	return plan.Plan(&w.rules, plan.Input{Name: j.Name, Sets: w.copy.sets.at(j.places), Wants: j.Wants, Evidence: j.Evidence, Granted: granted})
}

// askGuard tells the guard what a job wants to remove, and reports whether that is granted.
// To overwrite what another install has written counts as a removal too.
func (w *Writer) askGuard(j *job, disputed bool) bool {
	removals := slices.Clone(j.Removals)
	for i, r := range removals {
		if j.markedByOther && r.Cause != plan.Deleted {
			removals[i].Cause = plan.OtherInstall
		}
	}
	if disputed {
		removals = append(removals, plan.Removal{Cause: plan.OtherInstall})
	}
	switch g := w.config.Guard; {
	case len(removals) > 0:
		return g.Request(j.Name, removals, w.starting)
	case j.Undecided:
		g.Suspend(j.Name)
	default:
		g.Withdraw(j.Name)
	}
	return false
}

func (w *Writer) duplicateOwnerVerdict() claim.Verdict {
	return claim.Verdict{State: claim.Failed, Reason: claim.ReasonDuplicateOwner, Message: fmt.Sprintf(
		"another program writes this name as owner %q, so signpost leaves it alone; stop the other or give it its own --owner, then run `signpost approve`", w.config.Name)}
}

// dropChanges gives verdict to the wants that counted on the job's changes.
func (w *Writer) dropChanges(j *job, verdict claim.Verdict) {
	j.Changes, j.withheld, j.Owned = nil, true, len(w.copy.ourMarks(j.Name)) > 0
	for i, v := range j.Verdicts {
		if v.State == claim.Published {
			j.Verdicts[i] = verdict
		}
	}
}

// restore replaces a job's changes with those that put back a lost record, if there is one.
func (w *Writer) restore(j *job) bool {
	changes := w.refusals.restoration(j.Name, w.copy)
	if j.restoring = len(changes) > 0; j.restoring {
		j.Changes, j.Stages, j.Owned, j.granted = changes, nil, true, nil
	}
	return j.restoring
}

// finish delivers the verdicts of a job whose changes, if any, have been made.
func (w *Writer) finish(j *job) {
	if j.Ignore || j.onTrial != nil {
		return
	}
	wrote := len(j.Changes) > 0
	removed := wrote && len(j.granted) > 0
	if removed {
		w.config.Guard.Done(j.Name, !j.Owned)
	}
	// A conflict may have rested on a left-over mark that the changes removed, so it gets one second plan.
	contested := wrote && !j.secondPlan && slices.ContainsFunc(j.Verdicts, func(v claim.Verdict) bool { return v.Reason == claim.ReasonConflict })
	if j.restoring || contested || removed && len(j.Removals) > 0 {
		w.queue.pushItems([]*item{{Changed: j.Changed, secondPlan: contested}}, false)
	}
	// Another tool's marks stand at ordinary names, where a CNAME may have been waiting for the place.
	for _, c := range j.Changes {
		if name := c.Subject().Name; c.New == nil && name != j.Name && !mark.Reserved(name) {
			w.queue.push(Changed{Name: name})
		}
	}
	if !j.withheld {
		w.refusals.forget(j.Name)
	}
	if server, ok := w.config.Zone.(provider.Server); ok && !w.config.DryRun {
		server.SetUnknown(j.Name, j.Unknown)
	}
	w.names.finished(j, time.Now())
	w.lookForPeers(j, wrote)
	w.judgeAnswers(j, wrote)
	overwritten := j.overwritten()
	if len(overwritten) > 0 {
		w.config.Log.Warn("removed values that someone else had added to a record of ours", "name", j.Name, "values", overwritten)
	}
	if j.Answer != nil {
		j.Answer(Answer{Verdicts: j.Verdicts, Wrote: wrote && w.synced, Overwritten: overwritten, Checked: j.Checked})
	}
}

// overwritten lists the values that others had added and that the job's changes took away.
func (j *job) overwritten() (data []record.Datum) {
	for _, d := range j.addedByOthers {
		gone := slices.ContainsFunc(j.Changes, func(c record.Change) bool {
			return c.Old != nil && c.Old.Name == j.Name && c.Old.Type == d.Type && c.Old.Has(d.Value) && !c.New.Has(d.Value)
		})
		if gone && !slices.Contains(data, d) {
			data = append(data, d)
		}
	}
	return data
}
