package hook

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/wait"
)

// scheduler runs the onStartup, schedule and kubernetes bindings. A new one is made
// each time that the process becomes the leader.
type scheduler struct {
	hooks    []*hook
	api      *cluster
	run      runFunc
	stats    *runStats
	queues   map[string]*queue
	monitors map[*watchBinding]*monitor
	wg       sync.WaitGroup
}

func newScheduler(hooks []*hook, api *cluster, run runFunc, stats *runStats) *scheduler {
	s := &scheduler{hooks: hooks, api: api, run: run, stats: stats, queues: map[string]*queue{}, monitors: map[*watchBinding]*monitor{}}
	queueNamed := func(name string) *queue {
		if s.queues[name] == nil {
			s.queues[name] = newQueue(name, func(length int) { stats.setQueueLength(name, length) })
			stats.setQueueLength(name, 0)
		}
		return s.queues[name]
	}
	main := queueNamed(mainQueue)
	for _, h := range hooks {
		for _, b := range h.schedules {
			queueNamed(b.queue)
		}
		for _, b := range h.watches {
			m := newMonitor(h, b)
			m.eventQueue, m.syncQueue, m.overflows = queueNamed(b.queue), main, stats.overflows.WithLabelValues(h.name)
			s.monitors[b] = m
		}
	}
	return s
}

// start runs the onStartup hooks, which may install CRDs, and then enables the
// other bindings hook by hook. A hook whose watch fails joins later, when it works.
func (s *scheduler) start(ctx context.Context, waitForKinds bool, started func(*hook)) error {
	for _, q := range s.queues {
		s.wg.Go(func() { s.runQueue(ctx, q) })
	}
	s.runStartupHooks(ctx)
	watches, err := s.startWatches(ctx, waitForKinds)
	if err != nil {
		return err
	}
	for _, h := range s.hooks {
		enable := func() {
			s.enable(ctx, h)
			started(h)
		}
		if awaitLists(ctx, watches[h], true) {
			enable()
			continue
		}
		s.wg.Go(func() {
			if awaitLists(ctx, watches[h], false) {
				enable()
			}
		})
	}
	return nil
}

func startupBinding() *binding { return &binding{name: "onStartup", queue: mainQueue} }

func (s *scheduler) runStartupHooks(ctx context.Context) {
	hooks := slices.DeleteFunc(slices.Clone(s.hooks), func(h *hook) bool { return h.startupOrder == nil })
	slices.SortStableFunc(hooks, func(a, b *hook) int { return cmp.Compare(*a.startupOrder, *b.startupOrder) })
	for _, h := range hooks {
		done := make(chan struct{})
		s.queues[mainQueue].push(&task{hook: h, binding: startupBinding(), contextType: typeStartup, done: func() { close(done) }})
		select {
		case <-done:
		case <-ctx.Done():
			return
		}
	}
}

// startWatches returns the watches that each hook depends on.
func (s *scheduler) startWatches(ctx context.Context, waitForKinds bool) (map[*hook][]*sharedWatch, error) {
	shared, byHook := map[string]*sharedWatch{}, map[*hook][]*sharedWatch{}
	for _, h := range s.hooks {
		for _, b := range h.watches {
			r, err := s.api.resolveWithRetry(ctx, s.monitors[b], waitForKinds)
			if err != nil {
				return nil, fmt.Errorf("hook %s: binding %q: %w", h.name, b.name, err)
			}
			key := fmt.Sprintf("%q %q", r.gvr, b.scope)
			if shared[key] == nil {
				shared[key] = newSharedWatch(s.api, b.scope)
				shared[key].resource = r
			}
			shared[key].monitors = append(shared[key].monitors, s.monitors[b])
			byHook[h] = append(byHook[h], shared[key])
		}
	}
	for _, w := range shared {
		s.wg.Go(func() { w.run(ctx) })
	}
	return byHook, nil
}

func (s *scheduler) enable(ctx context.Context, h *hook) {
	var synchronizations []*task
	for _, b := range h.watches {
		synchronizations = append(synchronizations, s.monitors[b].start()...)
	}
	s.queues[mainQueue].push(synchronizations...)
	for _, b := range h.schedules {
		s.wg.Go(func() {
			for wait.Sleep(ctx, time.Until(b.schedule.Next(time.Now()))) {
				s.queues[b.queue].push(&task{hook: h, binding: &b.binding, contextType: typeSchedule})
			}
		})
	}
}

// runQueue runs the tasks of one queue. A failed run blocks the queue until it succeeds.
func (s *scheduler) runQueue(ctx context.Context, q *queue) {
	defer q.reportLength(0)
	for failures := 0; ; {
		batch := q.next(ctx)
		if batch == nil {
			return
		}
		h, first, began := batch[0].hook, batch[0].binding, time.Now()
		err := s.run(ctx, h, contextsOf(batch, s.monitors))
		if ctx.Err() != nil {
			return
		}
		log := h.log.With("binding", first.name, "queue", q.name)
		switch {
		case err == nil:
			s.stats.record(h, first, resultSucceeded, began, nil)
			if failures > 0 {
				log.Info("hook succeeded after failing", "failures", failures)
			}
		case !slices.ContainsFunc(batch, func(t *task) bool { return !t.binding.allowFailure }):
			s.stats.record(h, first, resultFailureAllowed, began, err)
			log.Warn("hook failed; going on, since it has allowFailure", "error", err)
		default:
			s.stats.record(h, first, resultFailed, began, err)
			failures++
			log.Error("hook failed; its queue waits until it succeeds", "error", err, "retryIn", retryDelay(failures))
			q.finish(true)
			wait.Sleep(ctx, retryDelay(failures))
			continue
		}
		failures = 0
		q.finish(false)
		for _, finished := range batch {
			if finished.done != nil {
				finished.done()
			}
		}
	}
}

// retryDelay is shell-operator's: 5, 6, 7, 9, 13, 21 and then 32 seconds.
func retryDelay(failures int) time.Duration {
	const least, most = 5 * time.Second, 32 * time.Second
	if failures == 1 {
		return least
	}
	return least + fault.Backoff(time.Second, most-least, failures-1)
}
