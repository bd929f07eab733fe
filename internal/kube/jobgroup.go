package kube

import (
	"context"
	"sync"
)

// jobGroup is a set of jobs that start and stop together, any number of times.
type jobGroup struct {
	mu   sync.Mutex
	jobs []func(context.Context)
	ctx  context.Context // nil between runs
	wg   sync.WaitGroup
}

// add makes job a part of the current run and of all later ones.
func (g *jobGroup) add(job func(context.Context)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.jobs = append(g.jobs, job)
	if ctx := g.ctx; ctx != nil {
		g.wg.Go(func() { job(ctx) })
	}
}

// run returns when ctx has ended and all jobs have returned.
func (g *jobGroup) run(ctx context.Context) {
	g.mu.Lock()
	g.ctx = ctx
	for _, job := range g.jobs {
		g.wg.Go(func() { job(ctx) })
	}
	g.mu.Unlock()

	<-ctx.Done()
	g.mu.Lock()
	g.ctx = nil
	g.mu.Unlock()
	g.wg.Wait()
}

func (g *jobGroup) running() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.ctx != nil && g.ctx.Err() == nil
}
