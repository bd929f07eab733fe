package engine

import (
	"slices"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

const historySize = 200

// Applied is a change that this process made.
type Applied struct {
	Time     time.Time
	Provider string
	Zone     record.Name
	record.Change
}

type history struct {
	mu      sync.Mutex
	changes []Applied
}

func (h *history) add(providerName string, zoneName record.Name, changes []record.Change) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	for _, c := range changes[max(0, len(changes)-historySize):] {
		h.changes = append(h.changes, Applied{now, providerName, zoneName, c})
	}
	h.changes = h.changes[max(0, len(h.changes)-historySize):]
}

// Recent lists the last changes to records, newest first.
func (e *Engine) Recent() []Applied {
	e.history.mu.Lock()
	defer e.history.mu.Unlock()
	recent := slices.Clone(e.history.changes)
	slices.Reverse(recent)
	return recent
}
