package hook

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// maxWebhookRuns limits the runs of one webhook binding at a time. Further requests wait.
const maxWebhookRuns = 16

// errNoAnswerInTime is the one failure that failurePolicy: Ignore covers.
var errNoAnswerInTime = errors.New("did not answer in time")

// webhookCaller runs hooks for the API server's requests, on every replica and outside the queues.
type webhookCaller struct {
	runner *runner
	stats  *runStats
	// monitors and watches keep the snapshots that webhook bindings include. The scheduler's
	// own cannot serve for that, since they exist only on the leader.
	monitors map[*watchBinding]*monitor
	watches  map[*watchBinding]*sharedWatch
	// slots holds one value for each run in progress.
	slots map[*binding]chan struct{}
	runs  sync.WaitGroup
}

func newWebhookCaller(hooks []*hook, r *runner, stats *runStats) *webhookCaller {
	c := &webhookCaller{
		runner: r, stats: stats, slots: map[*binding]chan struct{}{},
		monitors: map[*watchBinding]*monitor{}, watches: map[*watchBinding]*sharedWatch{},
	}
	for _, h := range hooks {
		for _, b := range h.webhookBindings() {
			c.slots[b] = make(chan struct{}, maxWebhookRuns)
			for _, included := range b.snapshots {
				c.monitors[included], c.watches[included] = newMonitor(h, included), newSharedWatch(r.api, included.scope)
				c.watches[included].monitors = []*monitor{c.monitors[included]}
			}
		}
	}
	return c
}

// watchSnapshots returns when ctx has ended.
func (c *webhookCaller) watchSnapshots(ctx context.Context) error {
	var wg sync.WaitGroup
	for b, w := range c.watches {
		wg.Go(func() {
			// An onStartup hook, perhaps on another replica, may still have to install the kind.
			var err error
			if w.resource, err = c.runner.api.resolveWithRetry(ctx, c.monitors[b], true); err == nil {
				w.run(ctx)
			}
		})
	}
	wg.Wait()
	return nil
}

func (c *webhookCaller) checkSnapshotsListed() error {
	for b, w := range c.watches {
		select {
		case <-w.listed:
		default:
			return fmt.Errorf("hook %s: binding %q has not listed its objects yet, see the log", c.monitors[b].hook.name, b.name)
		}
	}
	return nil
}

// webhookRun is a run that must write a response.
type webhookRun struct {
	hook    *hook
	binding *binding
	context bindingContext
	output  runOutput
}

// call returns as soon as ctx ends, while the hook is still being killed. Its error is
// for the API server's client, so it names the hook but leaves the hook's output to the log.
func (c *webhookCaller) call(ctx context.Context, run webhookRun) error {
	began := time.Now()
	done := make(chan error, 1)
	c.runs.Go(func() { done <- c.waitAndRun(ctx, run) })
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err == nil {
		c.stats.record(run.hook, run.binding, resultSucceeded, began, nil)
		return nil
	}
	summary := errors.New("failed")
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err() // the client has gone, which is no fault of the hook
	case ctx.Err() != nil:
		summary = errNoAnswerInTime
		err = fmt.Errorf("no answer after %s, which is all that the API server allows", time.Since(began).Round(10*time.Millisecond))
	case errors.Is(err, errInvalidResponse):
		summary = errInvalidResponse
	}
	c.stats.record(run.hook, run.binding, resultFailed, began, err)
	run.hook.log.Error("hook failed on a request of the API server", "binding", run.binding.name, "error", err)
	return fmt.Errorf("hook %s %w; see the log of its pod", run.hook.name, summary)
}

func (c *webhookCaller) waitAndRun(ctx context.Context, run webhookRun) error {
	// A policy must not judge by a snapshot that is empty only because it has not been read yet.
	for _, included := range run.binding.snapshots {
		if !awaitLists(ctx, []*sharedWatch{c.watches[included]}, false) {
			return ctx.Err()
		}
	}
	select {
	case c.slots[run.binding] <- struct{}{}:
		defer func() { <-c.slots[run.binding] }()
	case <-ctx.Done():
		return ctx.Err()
	}
	run.context.Binding = run.binding.name
	run.context.Snapshots = snapshotsFor(run.binding, c.monitors, map[*monitor][]contextObject{})
	return c.runner.runWithOutput(ctx, run.hook, []bindingContext{run.context}, run.output)
}
