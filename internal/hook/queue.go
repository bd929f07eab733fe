package hook

import (
	"context"
	"slices"
	"sync"
)

const (
	// maxBindingEvents and maxBindingBytes limit the events that wait for one binding.
	maxBindingEvents = 10_000
	maxBindingBytes  = 32 << 20
	// While a queue holds more than maxQueueBytes, each of its bindings is limited to
	// maxBindingBytesInFullQueue. That way a quiet binding loses no events to busy ones.
	maxQueueBytes              = 64 << 20
	maxBindingBytesInFullQueue = 1 << 20
	// maxSnapshotContexts bounds a run in which each context repeats whole snapshots.
	maxSnapshotContexts = 100
)

// backlog measures a set of tasks.
type backlog struct{ tasks, bytes int }

func (b backlog) plus(t *task) backlog  { return backlog{b.tasks + 1, b.bytes + t.size()} }
func (b backlog) minus(t *task) backlog { return backlog{b.tasks - 1, b.bytes - t.size()} }
func (b backlog) overLimit() bool       { return b.tasks > maxBindingEvents || b.bytes > maxBindingBytes }

// queue holds tasks in order. A task stays in it until its run has succeeded or was allowed to fail.
type queue struct {
	name string
	// reportLength is called at each change.
	reportLength func(int)
	wake         chan struct{}

	mu    sync.Mutex
	tasks []*task
	// running counts the tasks at the head that belong to the current run.
	running int
	// byBinding and total measure the tasks that are not dropped.
	byBinding map[*binding]backlog
	total     backlog
}

func newQueue(name string, reportLength func(int)) *queue {
	return &queue{name: name, reportLength: reportLength, wake: make(chan struct{}, 1), byBinding: map[*binding]backlog{}}
}

// push adds tasks all at once, so that they can share a run. It skips one that repeats a waiting task.
func (q *queue) push(tasks ...*task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, t := range tasks {
		if !q.repeatsWaitingTask(t) {
			q.add(t)
		}
	}
}

// pushEvent adds an event. If that would pass a limit, it drops all events of the binding and returns false.
func (q *queue) pushEvent(t *task) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.binding.group != "" {
		t.object = contextObject{} // a Group context does not show it
		if q.repeatsWaitingTask(t) {
			return true
		}
	}
	own := q.byBinding[t.binding].plus(t)
	if own.overLimit() || q.total.plus(t).bytes > maxQueueBytes && own.bytes > maxBindingBytesInFullQueue {
		q.dropEvents(t.binding)
		return false
	}
	q.add(t)
	return true
}

func (q *queue) repeatsWaitingTask(t *task) bool {
	return slices.ContainsFunc(q.tasks[q.running:], func(o *task) bool { return o.binding == t.binding && o.contextType == t.contextType })
}

func (q *queue) add(t *task) {
	q.tasks = append(q.tasks, t)
	q.byBinding[t.binding], q.total = q.byBinding[t.binding].plus(t), q.total.plus(t)
	q.reportLength(len(q.tasks))
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *queue) dropEvents(b *binding) {
	for _, t := range q.tasks {
		if t.binding == b && t.contextType == typeEvent {
			q.drop(t)
		}
	}
	q.removeDropped()
}

func (q *queue) drop(t *task) {
	if !t.dropped {
		t.dropped = true
		q.byBinding[t.binding], q.total = q.byBinding[t.binding].minus(t), q.total.minus(t)
	}
}

// removeDropped leaves the tasks of the current run in place until it ends.
func (q *queue) removeDropped() {
	kept := slices.DeleteFunc(q.tasks[q.running:], func(t *task) bool { return t.dropped })
	q.tasks = q.tasks[:q.running+len(kept)]
	q.reportLength(len(q.tasks))
}

// next waits until the hook of the first task may run, and returns the tasks of that run; nil once ctx has ended.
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
func (q *queue) finish(retry bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !retry {
		for _, t := range q.tasks[:q.running] {
			q.drop(t)
		}
	}
	q.running = 0
	q.removeDropped()
}

func (q *queue) status() QueueStatus {
	q.mu.Lock()
	defer q.mu.Unlock()
	status := QueueStatus{Name: q.name, Length: len(q.tasks), Bytes: q.total.bytes, Running: q.running > 0, Tasks: []TaskStatus{}}
	for _, t := range q.tasks[:min(len(q.tasks), maxTasksShown)] {
		status.Tasks = append(status.Tasks, TaskStatus{Hook: t.hook.name, Binding: t.binding.name, Type: string(t.contextType), WatchEvent: string(t.event)})
	}
	return status
}
