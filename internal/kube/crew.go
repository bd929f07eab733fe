package kube

import (
	"context"
	"sync"
)

// crew is a set of jobs that start and stop together, any number of times.
type crew struct {
	mu   sync.Mutex
	jobs []func(context.Context)
	ctx  context.Context // nil between runs
	wg   sync.WaitGroup
}

// add makes job a part of the current run and of all later ones.
func (c *crew) add(job func(context.Context)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.jobs = append(c.jobs, job)
	if ctx := c.ctx; ctx != nil {
		c.wg.Go(func() { job(ctx) })
	}
}

// run returns when ctx has ended and all jobs have returned.
func (c *crew) run(ctx context.Context) {
	c.mu.Lock()
	c.ctx = ctx
	for _, job := range c.jobs {
		c.wg.Go(func() { job(ctx) })
	}
	c.mu.Unlock()

	<-ctx.Done()
	c.mu.Lock()
	c.ctx = nil
	c.mu.Unlock()
	c.wg.Wait()
}

func (c *crew) running() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ctx != nil && c.ctx.Err() == nil
}
