package exam

import (
	"context"
	"sync"

	"github.com/signpost-dev/signpost/internal/dns/provider"
)

// Store is a provider.Store in memory. The zero value is empty.
type Store struct {
	mu    sync.Mutex
	texts map[string]string
}

// Load implements provider.Store.
func (s *Store) Load(_ context.Context, key string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.texts[key], nil
}

// Swap implements provider.Store.
func (s *Store) Swap(_ context.Context, key, old, text string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.texts[key] != old {
		return provider.ErrStale
	}
	if s.texts == nil {
		s.texts = map[string]string{}
	}
	s.texts[key] = text
	return nil
}
