// Package wait pauses and polls until a context ends.
package wait

import (
	"context"
	"time"
)

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Poll calls done at once, and then at growing intervals until it is true. It reports false if timeout or ctx ends first.
func Poll(ctx context.Context, timeout time.Duration, done func() bool) bool {
	deadline := time.Now().Add(timeout)
	for pause := 15 * time.Millisecond; !done(); pause = min(2*pause, 4*time.Second) {
		left := time.Until(deadline)
		if left <= 0 || !Sleep(ctx, min(pause, left)) {
			return false
		}
	}
	return true
}
