package engine

import (
	"context"
	"sync"
)

// Lead writes all zones and delivers reports until term ends. It returns once no write is under way.
func (e *Engine) Lead(term context.Context) {
	e.removals.change(func(r *removals) {
		r.holdsUnread, r.doesWithoutStore, r.loadErr = e.config.Holds != nil, false, nil
		r.awaitsHolds = r.holdsUnread && !e.config.LoadHoldsLate
	})
	e.update(func() {
		e.term = term
		e.reroute()
		e.reportAll()
	})
	e.storeHolds(term)
	<-term.Done()
	e.stopRemoteWriters(func() (stopped []<-chan struct{}) {
		e.term = nil
		for key, s := range e.solvers {
			stopped = append(stopped, s.done)
			delete(e.solvers, key)
		}
		return stopped
	})
	e.removals.change(func(r *removals) { r.holdsUnread, r.awaitsHolds, r.unsaved = false, false, false })
}

// FollowAddress is for a leader that has lost its term because the API server
// cannot be reached. It goes on moving published records to a newly confirmed
// public address, and does nothing else. It returns when ctx ends, or when it
// meets a write that is not its own.
func (e *Engine) FollowAddress(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	foreignWrite := sync.OnceFunc(func() {
		e.config.Log.Warn("someone else is writing our names, so records no longer follow the public address until this replica leads again")
		stop()
	})
	e.update(func() {
		for z := range e.zones() {
			e.startFollowingAddress(ctx, z, foreignWrite)
		}
		e.reroute()
	})
	<-ctx.Done()
	e.stopRemoteWriters(func() []<-chan struct{} { return nil })
}

// stopRemoteWriters waits for the writers of all zones that this process does not serve.
// also is called under the same lock, and returns more to wait for.
func (e *Engine) stopRemoteWriters(also func() []<-chan struct{}) {
	var stopped []<-chan struct{}
	e.update(func() {
		stopped = also()
		for z := range e.zones() {
			if !z.info.Local && z.done != nil {
				z.lastWriter = z.writer
				z.stopWriter()
				stopped = append(stopped, z.done)
			}
		}
		e.reroute()
	})
	for _, done := range stopped {
		<-done
	}
}
