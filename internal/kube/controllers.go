package kube

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/wait"
)

// Controllers calls setup at the start of each term, since a controller cannot
// be started twice. What setup adds to mgr, as the builder does, runs until the
// term ends. Setup may block, on WaitForKind for example.
// If it or a controller fails, all of it is stopped and set up again.
func (e *Env) Controllers(name string, setup func(term context.Context, mgr manager.Manager) error) {
	e.WhileLeading(func(term context.Context) {
		for failures := 1; ; failures++ {
			group, ctx := errgroup.WithContext(term)
			group.Go(func() error { return setup(ctx, termManager{e.Manager, ctx, group}) })
			err := group.Wait()
			if err == nil || term.Err() != nil {
				return
			}
			e.Log.Error("controllers stopped and will be started again", "part", name, "error", err)
			if !wait.Sleep(term, fault.Backoff(time.Second, 30*time.Second, failures)) {
				return
			}
		}
	})
}

// termManager starts what is added to it at once, under a term's context.
type termManager struct {
	manager.Manager
	ctx   context.Context
	group *errgroup.Group
}

func (m termManager) Add(r manager.Runnable) error {
	m.group.Go(func() error { return r.Start(m.ctx) })
	return nil
}
