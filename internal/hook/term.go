package hook

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/wait"
)

// term is all that runs during one spell of leadership. Each starts afresh, as a new process would.
type term struct {
	hooks    []*hook
	api      *cluster
	run      runFunc
	stats    *stats
	queues   map[string]*queue
	monitors map[*watchBinding]*monitor
	wg       sync.WaitGroup
}

func newTerm(hooks []*hook, api *cluster, run runFunc, stats *stats) *term {
	t := &term{hooks: hooks, api: api, run: run, stats: stats, queues: map[string]*queue{}, monitors: map[*watchBinding]*monitor{}}
	queueNamed := func(name string) *queue {
		if t.queues[name] == nil {
			t.queues[name] = newQueue(name, stats.queueLength.WithLabelValues(name))
		}
		return t.queues[name]
	}
	main := queueNamed(mainQueue)
	for _, h := range hooks {
		for _, b := range h.schedules {
			queueNamed(b.queue)
		}
		for _, b := range h.watches {
			t.monitors[b] = &monitor{
				watchBinding: b, hook: h, own: queueNamed(b.queue), main: main,
				overflows: stats.overflows.WithLabelValues(h.name), objects: map[types.NamespacedName]known{},
			}
		}
	}
	return t
}

// start runs the onStartup hooks, which may install CRDs, and then enables the
// other bindings hook by hook. A hook whose watch fails joins later, when it works.
func (t *term) start(ctx context.Context, started func(*hook)) error {
	for _, q := range t.queues {
		t.wg.Go(func() { t.work(ctx, q) })
	}
	t.runStartupHooks(ctx)
	feeds, err := t.startFeeds(ctx)
	if err != nil {
		return err
	}
	for _, h := range t.hooks {
		enable := func() {
			t.enable(ctx, h)
			started(h)
		}
		if awaitLists(ctx, feeds[h], true) {
			enable()
			continue
		}
		t.wg.Go(func() {
			if awaitLists(ctx, feeds[h], false) {
				enable()
			}
		})
	}
	return nil
}

func (t *term) runStartupHooks(ctx context.Context) {
	hooks := slices.DeleteFunc(slices.Clone(t.hooks), func(h *hook) bool { return h.startupOrder == nil })
	slices.SortStableFunc(hooks, func(a, b *hook) int { return cmp.Compare(*a.startupOrder, *b.startupOrder) })
	for _, h := range hooks {
		done := make(chan struct{})
		t.queues[mainQueue].push(&task{hook: h, binding: &binding{name: "onStartup"}, cause: typeStartup, done: func() { close(done) }})
		select {
		case <-done:
		case <-ctx.Done():
			return
		}
	}
}

// startFeeds returns the feeds that each hook depends on.
func (t *term) startFeeds(ctx context.Context) (map[*hook][]*feed, error) {
	shared, byHook := map[string]*feed{}, map[*hook][]*feed{}
	for _, h := range t.hooks {
		for _, b := range h.watches {
			r, err := t.resolve(ctx, h, b)
			if err != nil {
				return nil, fmt.Errorf("hook %s: binding %q: %w", h.name, b.name, err)
			}
			key := fmt.Sprintf("%q %q", r.gvr, b.scope)
			if shared[key] == nil {
				shared[key] = &feed{api: t.api.dynamic, resource: r, scope: b.scope, listed: make(chan struct{}), failed: make(chan struct{})}
			}
			shared[key].monitors = append(shared[key].monitors, t.monitors[b])
			byHook[h] = append(byHook[h], shared[key])
		}
	}
	for _, f := range shared {
		t.wg.Go(func() { f.run(ctx) })
	}
	return byHook, nil
}

// resolve waits out an API server that does not answer.
func (t *term) resolve(ctx context.Context, h *hook, b *watchBinding) (resource, error) {
	for failures := 1; ctx.Err() == nil; failures++ {
		r, err := t.api.resolve(b.apiVersion, b.kind)
		if err == nil || fault.Of(err, "").Kind == fault.Person {
			return r, err
		}
		if failures == 1 {
			h.log.Error("cannot watch; still trying", "binding", b.name, "error", err)
		}
		wait.Sleep(ctx, time.Until(fault.Next(err, failures, time.Now())))
	}
	return resource{}, ctx.Err()
}

// awaitLists says whether all feeds have listed their objects.
func awaitLists(ctx context.Context, feeds []*feed, giveUpOnFailure bool) bool {
	for _, f := range feeds {
		var failed chan struct{}
		if giveUpOnFailure {
			failed = f.failed
		}
		select {
		case <-f.listed:
		case <-failed:
			return false
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

func (t *term) enable(ctx context.Context, h *hook) {
	var synchronizations []*task
	for _, b := range h.watches {
		synchronizations = append(synchronizations, t.monitors[b].start()...)
	}
	t.queues[mainQueue].push(synchronizations...)
	for _, b := range h.schedules {
		t.wg.Go(func() {
			for wait.Sleep(ctx, time.Until(b.schedule.Next(time.Now()))) {
				t.queues[b.queue].offer(&task{hook: h, binding: &b.binding, cause: typeSchedule})
			}
		})
	}
}

// work runs the tasks of one queue. A failed run blocks the queue until it succeeds.
func (t *term) work(ctx context.Context, q *queue) {
	defer q.length.Set(0)
	for failures := 0; ; {
		batch := q.next(ctx)
		if batch == nil {
			return
		}
		h, began := batch[0].hook, time.Now()
		err := t.run(ctx, h, contextsOf(batch, t.monitors))
		if ctx.Err() != nil {
			return
		}
		log := h.log.With("binding", batch[0].binding.name, "queue", q.name)
		switch {
		case err == nil:
			t.stats.count(h, resultSucceeded, began)
			if failures > 0 {
				log.Info("hook succeeded after failing", "failures", failures)
			}
		case !slices.ContainsFunc(batch, func(t *task) bool { return !t.binding.allowFailure }):
			t.stats.count(h, resultFailureAllowed, began)
			log.Warn("hook failed; going on, since it has allowFailure", "error", err)
		default:
			t.stats.count(h, resultFailed, began)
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
