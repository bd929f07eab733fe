// Package work is what the certificate controllers share: a queue in which no
// key waits for another, and access to the cluster that caches no Secret.
package work

import (
	"context"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signpost-dev/signpost/internal/base/fault"
)

// Key names an object. A cluster-scoped one has no namespace.
type Key = types.NamespacedName

// Pass brings one object up to date, and says when to look again; zero is only when woken.
type Pass func(ctx context.Context, key Key) (again time.Time, err error)

// Queue runs passes, one at a time for a key. Each has its own goroutine, not
// one of a pool, so that a pass may wait for minutes and hold up nothing else.
type Queue struct {
	ctx  context.Context
	pass Pass
	log  *slog.Logger
	wg   sync.WaitGroup

	mu   sync.Mutex
	jobs map[Key]*job
}

type job struct {
	cancel   context.CancelFunc // set while a pass runs
	woken    bool
	timer    *time.Timer
	failures int
}

// NewQueue makes a queue that works until ctx ends.
func NewQueue(ctx context.Context, log *slog.Logger, pass Pass) *Queue {
	return &Queue{ctx: ctx, pass: pass, log: log, jobs: map[Key]*job{}}
}

// Wake asks for a pass, after the one that is running.
func (q *Queue) Wake(key Key) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.ctx.Err() != nil {
		return
	}
	j := q.jobs[key]
	if j == nil {
		j = &job{}
		q.jobs[key] = j
	}
	if j.woken = true; j.cancel == nil {
		q.start(key, j)
	}
}

// Interrupt is Wake, but cancels the pass that is running.
func (q *Queue) Interrupt(key Key) {
	q.mu.Lock()
	if j := q.jobs[key]; j != nil && j.cancel != nil {
		j.cancel()
	}
	q.mu.Unlock()
	q.Wake(key)
}

// Wait returns when the queue's context has ended and no pass is running.
func (q *Queue) Wait() {
	<-q.ctx.Done()
	q.mu.Lock()
	for _, j := range q.jobs {
		if j.timer != nil {
			j.timer.Stop()
		}
	}
	q.mu.Unlock()
	q.wg.Wait()
}

func (q *Queue) start(key Key, j *job) {
	if j.timer != nil {
		j.timer.Stop()
	}
	ctx, cancel := context.WithCancel(q.ctx)
	j.cancel, j.woken = cancel, false
	q.wg.Go(func() {
		defer cancel()
		again, err := q.pass(ctx, key)
		if ctx.Err() != nil {
			err = nil
		} else if err != nil && !apierrors.IsConflict(err) {
			q.log.Warn("will try again", "object", key.String(), "error", err)
		}
		q.finish(key, j, again, err)
	})
}

// longestSleep bounds a timer, which stands still while the machine is suspended.
const longestSleep = 6 * time.Hour

func (q *Queue) finish(key Key, j *job, again time.Time, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if j.cancel = nil; err == nil {
		j.failures = 0
	} else {
		j.failures++
		again = fault.Earliest(again, fault.Next(err, j.failures, time.Now()))
	}
	switch {
	case q.ctx.Err() != nil:
	case j.woken:
		q.start(key, j)
	case again.IsZero():
		delete(q.jobs, key)
	default:
		j.timer = time.AfterFunc(min(time.Until(again), longestSleep), func() { q.Wake(key) })
	}
}
