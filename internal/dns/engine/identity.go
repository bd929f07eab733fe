package engine

import (
	"context"
	"sync/atomic"

	"github.com/signpost-dev/signpost/internal/dns/mark"
)

// identity is found when it is first needed, and then never changes.
type identity struct {
	find  func(context.Context) (mark.Identity, error)
	turn  chan struct{}
	known *atomic.Pointer[mark.Identity]
}

func newIdentity(cfg Config) identity {
	id := identity{find: cfg.Identify, turn: make(chan struct{}, 1), known: &atomic.Pointer[mark.Identity]{}}
	if id.find == nil {
		id.known.Store(&cfg.Identity)
	}
	return id
}

func (id identity) resolve(ctx context.Context) error {
	select {
	case id.turn <- struct{}{}:
		defer func() { <-id.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if id.known.Load() != nil {
		return nil
	}
	found, err := id.find(ctx)
	if err == nil {
		id.known.Store(&found)
	}
	return err
}

// Identity is who signs the marks. It is zero until a provider has needed it.
func (e *Engine) Identity() mark.Identity {
	if id := e.identity.known.Load(); id != nil {
		return *id
	}
	return mark.Identity{}
}
