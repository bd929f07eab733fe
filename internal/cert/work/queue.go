// Package work is what the certificate controllers share: a queue in which no
// key waits for another, and access to the cluster that caches no Secret.
package work

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signpost-dev/signpost/internal/base/fault"
)

// Key names an object. A cluster-scoped one has no namespace.
type Key = types.NamespacedName

// Pass brings one object up to date, and says when to look again; zero is only when woken.
type Pass func(ctx context.Context, key Key) (again time.Time, err error)

// At most maxStarting passes count as starting at once, which bounds the memory when thousands of keys are woken together.
// A pass stops counting when it ends, or when it has run for startTime and is not waiting for the API server.
const (
	maxStarting = 128
	startTime   = 500 * time.Millisecond
)

// apiCallsKey is the key, in a pass's context, of an *atomic.Int32 that counts its calls to the API server that are under way.
type apiCallsKey struct{}

// Queue runs passes, one at a time for a key. Each has its own goroutine, not
// one of a pool, so that a pass may wait for minutes and hold up nothing else.
type Queue struct {
	ctx  context.Context
	pass Pass
	log  *slog.Logger
	wg   sync.WaitGroup

	mu   sync.Mutex
	jobs map[Key]*job
	// starting counts the passes that are starting.
	starting int
	// waiting has the names that wait to start, by namespace. The namespaces take turns in the order of turns.
	waiting map[string][]string
	turns   []string
}

type job struct {
	cancel context.CancelFunc // set while a pass runs
	// woken says that a pass is to start. Unless one is running, the key is then in Queue.waiting.
	woken    bool
	timer    *time.Timer
	failures int
}

// NewQueue makes a queue that works until ctx ends.
func NewQueue(ctx context.Context, log *slog.Logger, pass Pass) *Queue {
	return &Queue{ctx: ctx, pass: pass, log: log, jobs: map[Key]*job{}, waiting: map[string][]string{}}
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
	idle := !j.woken && j.cancel == nil
	if j.woken = true; idle {
		q.enqueue(key)
	}
}

func (q *Queue) enqueue(key Key) {
	if len(q.waiting[key.Namespace]) == 0 {
		q.turns = append(q.turns, key.Namespace)
	}
	q.waiting[key.Namespace] = append(q.waiting[key.Namespace], key.Name)
	q.startWaiting()
}

func (q *Queue) startWaiting() {
	for q.starting < maxStarting && len(q.turns) > 0 && q.ctx.Err() == nil {
		namespace := q.turns[0]
		names := q.waiting[namespace]
		if q.turns = q.turns[1:]; len(names) > 1 {
			q.waiting[namespace], q.turns = names[1:], append(q.turns, namespace)
		} else {
			delete(q.waiting, namespace)
		}
		q.start(Key{Namespace: namespace, Name: names[0]})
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

func (q *Queue) start(key Key) {
	j := q.jobs[key]
	if j.timer != nil {
		j.timer.Stop()
	}
	apiCalls := new(atomic.Int32)
	ctx, cancel := context.WithCancel(context.WithValue(q.ctx, apiCallsKey{}, apiCalls))
	j.cancel, j.woken = cancel, false
	q.starting++
	started := sync.OnceFunc(func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.starting--
		q.startWaiting()
	})
	var check func()
	check = func() {
		if apiCalls.Load() > 0 {
			time.AfterFunc(startTime, check)
		} else {
			started()
		}
	}
	slow := time.AfterFunc(startTime, check)
	q.wg.Go(func() {
		defer started()
		defer slow.Stop()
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
		q.enqueue(key)
	case again.IsZero():
		delete(q.jobs, key)
	default:
		j.timer = time.AfterFunc(min(time.Until(again), longestSleep), func() { q.Wake(key) })
	}
}
