package hook

import (
	"context"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// maxWaitingEvents bounds the events of one binding in its queue.
	maxWaitingEvents = 10_000
	// maxSnapshotContexts bounds a run in which each context repeats whole snapshots.
	maxSnapshotContexts = 100
)

// queue holds tasks in order. A task stays in it until its run has ended well.
type queue struct {
	name   string
	length prometheus.Gauge
	wake   chan struct{}

	mu    sync.Mutex
	tasks []*task
	// running counts the tasks at the head that belong to the current run.
	running int
	// waiting counts each binding's tasks.
	waiting map[*binding]int
}

func newQueue(name string, length prometheus.Gauge) *queue {
	return &queue{name: name, length: length, wake: make(chan struct{}, 1), waiting: map[*binding]int{}}
}

// push adds tasks, all at once.
func (q *queue) push(tasks ...*task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, t := range tasks {
		q.add(t)
	}
}

// offer adds a tick or an event, unless a waiting task says the same. It says
// false if the binding has too many tasks, and then drops its waiting events.
func (q *queue) offer(t *task) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting := q.tasks[q.running:]
	same := func(o *task) bool { return o.binding == t.binding && o.cause == t.cause }
	switch {
	case (t.cause == typeSchedule || t.binding.group != "") && slices.ContainsFunc(waiting, same):
	case q.waiting[t.binding] < maxWaitingEvents:
		q.add(t)
	default:
		kept := slices.DeleteFunc(waiting, same)
		q.waiting[t.binding] -= len(waiting) - len(kept)
		q.tasks = q.tasks[:q.running+len(kept)]
		q.length.Set(float64(len(q.tasks)))
		return false
	}
	return true
}

func (q *queue) add(t *task) {
	q.tasks = append(q.tasks, t)
	q.waiting[t.binding]++
	q.length.Set(float64(len(q.tasks)))
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// next waits until the head's hook may run, and returns the tasks of that run; nil once ctx has ended.
func (q *queue) next(ctx context.Context) []*task {
	for ctx.Err() == nil {
		h := q.headHook()
		if h == nil {
			select {
			case <-ctx.Done():
			case <-q.wake:
			}
		} else if h.limiter.Wait(ctx) == nil {
			if batch := q.take(h); len(batch) > 0 {
				return batch
			}
		}
	}
	return nil
}

func (q *queue) headHook() *hook {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.tasks) == 0 {
		return nil
	}
	return q.tasks[0].hook
}

func (q *queue) take(h *hook) []*task {
	q.mu.Lock()
	defer q.mu.Unlock()
	n, withSnapshots := 0, 0
	for _, t := range q.tasks {
		if t.hook != h || n > 0 && q.tasks[0].runsAlone() || withSnapshots == maxSnapshotContexts {
			break
		}
		if n++; len(t.binding.snapshots) > 0 && t.binding.group == "" {
			withSnapshots++
		}
	}
	q.running = n
	return slices.Clone(q.tasks[:n])
}

// finish ends the current run. Its tasks stay at the head if they are to be tried again.
func (q *queue) finish(again bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !again {
		for _, t := range q.tasks[:q.running] {
			q.waiting[t.binding]--
		}
		q.tasks = slices.Delete(q.tasks, 0, q.running)
		q.length.Set(float64(len(q.tasks)))
	}
	q.running = 0
}
