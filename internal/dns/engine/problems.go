package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// ObjectProblem is something wrong with what an object's author wrote.
type ObjectProblem struct {
	Object claim.Ref
	claim.Problem
	// Since is when the leader first reported it.
	Since time.Time
}

// Problems lists the problems of all objects, in order.
func (e *Engine) Problems() (all []ObjectProblem) {
	e.mu.RLock()
	pause := e.newPauser()
	for _, o := range e.withProblems {
		for _, p := range o.Problems {
			if p.Reason != claim.ReasonPending {
				all = append(all, ObjectProblem{o.Ref, p, o.since[p.Reason]})
			}
		}
		pause()
	}
	e.mu.RUnlock()
	slices.SortStableFunc(all, func(a, b ObjectProblem) int { return a.Object.Compare(b.Object) })
	return slices.Compact(all)
}

// indexProblems keeps withProblems current for an object that has changed or gone.
func (e *Engine) indexProblems(o *object) {
	if len(o.Problems) > 0 || !o.Complete {
		e.withProblems[o.Ref] = o
	} else {
		delete(e.withProblems, o.Ref)
	}
}

// noteProblemTimes remembers since when an object has had each of the reasons in a report.
func (o *object) noteProblemTimes(r claim.Report) {
	before := o.since
	o.since = nil
	note := func(reason claim.Reason) {
		if o.since == nil {
			o.since = map[claim.Reason]time.Time{}
		}
		if o.since[reason] = before[reason]; o.since[reason].IsZero() {
			o.since[reason] = time.Now()
		}
	}
	for _, p := range o.Problems {
		note(p.Reason)
	}
	for _, outcome := range r.Outcomes {
		if p, ok := outcome.Problem(); ok {
			note(p.Reason)
		}
	}
}

// keptNames finds the names that nothing claims now, and that stay because their mark names an object
// with a problem. After a restart, such a mark is all that ties the name to its object.
func (e *Engine) keptNames() map[record.Name][]ClaimStatus {
	e.mu.RLock()
	defer e.mu.RUnlock()
	objects, pause := map[mark.Claimant]*object{}, e.newPauser()
	for _, o := range e.withProblems {
		if !o.Complete {
			objects[o.by] = o
		}
		pause()
	}
	if len(objects) == 0 {
		return nil
	}
	kept := map[record.Name][]ClaimStatus{}
	for _, z := range slices.Collect(e.zones()) {
		if z.writer == nil {
			continue
		}
		for _, name := range z.writer.Unclaimed() {
			if pause(); z.writer == nil || len(e.names[name]) > 0 {
				continue
			}
			at, holders := z.writer.At(name), map[*object]bool{}
			for _, m := range at.Marks {
				if o := objects[m.By]; o != nil && m.BelongsTo(e.Identity().Owner) {
					holders[o] = true
				}
			}
			for o := range maps.Keys(holders) {
				kept[name] = append(kept[name], keptClaim(o, z, name, at.Sets))
			}
		}
	}
	return kept
}

func keptClaim(o *object, z *providerZone, name record.Name, sets []record.Set) ClaimStatus {
	s := ClaimStatus{Object: o.Ref, Zone: z.info.Name, Origin: "what it asked for before", Outcome: claim.Outcome{
		Name: name, Provider: z.provider.Name, Verdict: o.keptVerdict(),
	}}
	for _, set := range sets {
		for _, r := range set.Records {
			if set.Type.Directs() {
				s.Data = append(s.Data, record.Datum{Type: set.Type, Value: r.Value})
			}
		}
	}
	s.Since = o.firstProblemTime()
	return s
}

// firstProblemTime is since when the object has had any problem.
func (o *object) firstProblemTime() (first time.Time) {
	for _, since := range o.since {
		if first.IsZero() || since.Before(first) {
			first = since
		}
	}
	return first
}
