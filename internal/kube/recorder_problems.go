package kube

import (
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/base/problem"
)

const (
	// pastWarningsLast is as long as the API server keeps an event.
	pastWarningsLast = 2 * repeatInterval
	maxPastWarnings  = 100
)

// Problems lists the standing warnings, other than those under one key, in no order.
// Failures that are over follow for an hour, with the severity of a warning.
func (r *Recorder) Problems(exceptKey string) (all []problem.Problem) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, entries := range r.standing {
		for _, e := range entries {
			if e.key != exceptKey {
				all = append(all, e.problem(e.since))
			}
		}
	}
	for _, s := range r.past {
		if time.Since(s.at) < pastWarningsLast {
			p := s.problem(s.at)
			p.Severity = problem.Warning
			all = append(all, p)
		}
	}
	return all
}

func (n note) problem(since time.Time) problem.Problem {
	p := problem.OnObject(n.Kind, n.Namespace, n.Name, n.Reason, n.Message)
	p.Since = since
	return p
}

// rememberPast keeps the latest failure of each object and reason.
func (r *Recorder) rememberPast(n note) {
	r.past = slices.DeleteFunc(r.past, func(s pastEvent) bool { return s.subject() == n.subject() && s.Reason == n.Reason })
	r.past = append(r.past[max(0, len(r.past)+1-maxPastWarnings):], pastEvent{n, time.Now()})
}

// DropWarnings forgets all standing warnings under the keys, for a part that stops
// and so will not hear when they end. If it sets one again, it gets no second event.
func (r *Recorder) DropWarnings(keys ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for object, entries := range r.standing {
		r.setStanding(object, slices.DeleteFunc(entries, func(e *entry) bool {
			dropped := slices.Contains(keys, e.key)
			if dropped {
				r.dequeue(e)
			}
			return dropped
		}))
	}
}
