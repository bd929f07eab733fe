// Package holdstore keeps holds and approvals in memory, in place of the ConfigMaps.
package holdstore

import (
	"context"
	"slices"
	"sync"

	"github.com/signpost-dev/signpost/internal/dns/guard"
)

// Store is an engine.HoldStore for one install. The zero value is empty.
type Store struct {
	mu       sync.Mutex
	stored   []guard.Hold
	approved []string
	err      error
}

// Fail has every call fail with err, or with nil, work again.
func (h *Store) Fail(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.err = err
}

// Load implements engine.HoldStore.
func (h *Store) Load(context.Context, string) ([]guard.Hold, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.err != nil {
		return nil, h.err
	}
	return slices.Clone(h.stored), nil
}

// Save implements engine.HoldStore.
func (h *Store) Save(_ context.Context, _ string, _, after []guard.Hold) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.err == nil {
		h.stored = slices.Clone(after)
	}
	return h.err
}

// Approved implements engine.HoldStore.
func (h *Store) Approved(context.Context, string) ([]string, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.err != nil {
		return nil, h.err
	}
	return h.approved, nil
}

// Approve does what `signpost approve` does, and returns what it would show.
func (h *Store) Approve() []guard.Hold {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.approved = nil
	for _, hold := range h.stored {
		h.approved = append(h.approved, hold.ID)
	}
	return slices.Clone(h.stored)
}
