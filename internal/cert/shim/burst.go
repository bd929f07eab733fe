package shim

import (
	"fmt"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

// burst is a run of changes to the names that a parent's routes ask for.
type burst struct {
	names       string
	first, last time.Time
}

// burstEnd is when the names may be written, so that routes which come together cost one order.
func (s *shim) burstEnd(key work.Key, names *routeNames) time.Time {
	now, current := time.Now(), fmt.Sprint(names.hosts)
	stored, _ := s.bursts.Load(key)
	b, _ := stored.(burst)
	if b.names != current {
		if now.Sub(b.last) > quietTime || now.Sub(b.first) > longestBurst {
			b.first = now
		}
		b.names, b.last = current, now
	}
	if names.justLeftOut {
		b.last = time.Time{}
	}
	s.bursts.Store(key, b)
	return fault.Earliest(b.last.Add(quietTime), b.first.Add(longestBurst))
}
