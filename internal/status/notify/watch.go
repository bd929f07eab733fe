package notify

import (
	"context"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/base/wait"
)

// Watch looks at the problems until ctx ends. It sends one message for those
// that have lasted for after, and one when they have been gone for a fifth of
// that: a fault that comes and goes is one fault.
func Watch(ctx context.Context, after time.Duration, problems func() []Problem, send func(Message)) {
	w := watcher{after: after, known: map[string]*episode{}}
	for wait.Sleep(ctx, min(max(after/20, 100*time.Millisecond), 15*time.Second)) {
		failing, recovered := w.look(problems(), time.Now())
		if len(recovered) > 0 {
			send(about(Recovered, recovered))
		}
		if len(failing) > 0 {
			send(about(Failing, failing))
		}
	}
}

type watcher struct {
	after time.Duration
	known map[string]*episode
}

// episode is one spell of failure.
type episode struct {
	Problem
	began, seen time.Time
	reported    bool
}

func (w watcher) look(problems []Problem, now time.Time) (failing, recovered []Problem) {
	for _, p := range problems {
		switch e := w.known[p.subject()]; {
		case e != nil && p.underWay:
			e.seen = now
		case e != nil:
			e.Problem, e.seen = p, now
		case !p.underWay:
			w.known[p.subject()] = &episode{Problem: p, began: now, seen: now}
		}
	}
	due := false
	for subject, e := range w.known {
		if e.seen.Equal(now) {
			due = due || !e.reported && now.Sub(e.began) >= w.after
		} else if now.Sub(e.seen) > w.after/5 {
			delete(w.known, subject)
			if e.reported {
				recovered = append(recovered, Problem{Problem: problem.Problem{Kind: e.Kind, Name: e.Name, Object: e.Object}})
			}
		}
	}
	// One fault reaches many names a little apart. Those that are nearly due join in.
	for _, e := range w.known {
		if due && !e.reported && e.seen.Equal(now) && now.Sub(e.began) >= w.after/2 {
			e.reported = true
			failing = append(failing, e.Problem)
		}
	}
	slices.SortFunc(failing, causesFirst)
	slices.SortFunc(recovered, causesFirst)
	return failing, recovered
}

func causesFirst(a, b Problem) int { return problem.Compare(a.Problem, b.Problem) }
