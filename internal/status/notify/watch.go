package notify

import (
	"context"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/base/wait"
)

// Watch polls the problems until ctx ends. It sends one message once problems have lasted for the
// duration after, and another once they have been gone for a fifth of that. Shorter gaps do not count.
func Watch(ctx context.Context, after time.Duration, problems func() []Problem, send func(Message)) {
	w := watcher{after: after, known: map[string]*episode{}}
	for wait.Sleep(ctx, min(max(after/20, 100*time.Millisecond), 15*time.Second)) {
		failing, recovered := w.update(problems(), time.Now())
		if len(recovered) > 0 {
			send(problemsMessage(Recovered, recovered))
		}
		if len(failing) > 0 {
			send(problemsMessage(Failing, failing))
		}
	}
}

type watcher struct {
	after time.Duration
	known map[string]*episode
}

// episode is one problem from its start to its end.
type episode struct {
	Problem
	began, seen time.Time
	reported    bool
}

func (w watcher) update(problems []Problem, now time.Time) (failing, recovered []Problem) {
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
	// One cause makes many names fail at slightly different times, so those that are half due join the same message.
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
