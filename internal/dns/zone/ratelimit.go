package zone

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/provider"
)

// RateLimit paces the calls to one provider, and stops them all while it asks for a pause.
// The zero value limits nothing.
type RateLimit struct {
	mu      sync.Mutex
	limiter *rate.Limiter
	until   time.Time
	cause   error
	// lastIdleCheck is the latest time that a zone without claims has been given for its check.
	lastIdleCheck time.Time
}

// SetPace takes the pace from caps, unless it is set already.
func (l *RateLimit) SetPace(caps provider.Caps) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.limiter == nil && caps.Rate > 0 {
		l.limiter = rate.NewLimiter(rate.Limit(caps.Rate), max(caps.Burst, 1))
	}
}

// Note begins a pause if err asks for one.
func (l *RateLimit) Note(err error) {
	if f := fault.Of(err, ""); f.Kind == fault.Wait {
		l.mu.Lock()
		defer l.mu.Unlock()
		if f.Until.After(l.until) {
			l.until, l.cause = f.Until, err
		}
	}
}

// Paused returns the error that asked for a pause, while the pause lasts.
func (l *RateLimit) Paused() (until time.Time, cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.until) {
		return l.until, l.cause
	}
	return time.Time{}, nil
}

func (l *RateLimit) pace() *rate.Limiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.limiter
}

func (l *RateLimit) wait(ctx context.Context) error {
	if limiter := l.pace(); limiter != nil {
		return limiter.Wait(ctx)
	}
	return nil
}

// idleCheckAt gives a zone without claims its turn for a check, at earliest or later.
func (l *RateLimit) idleCheckAt(earliest time.Time, perSecond float64) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	gap := time.Duration(float64(time.Second) / perSecond)
	l.lastIdleCheck = l.lastIdleCheck.Add(gap)
	if l.lastIdleCheck.Before(earliest) {
		l.lastIdleCheck = earliest
	}
	return l.lastIdleCheck
}

// hasSpareCapacity reports whether there is room for a call that can wait, so
// that such calls never use up what changes need.
func (l *RateLimit) hasSpareCapacity() bool {
	limiter := l.pace()
	return limiter == nil || limiter.Tokens() >= float64(limiter.Burst())/2
}
