package zone

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/provider"
)

// Gate paces the calls to one account, and stops them all while it asks for a pause.
// The zero value is open.
type Gate struct {
	mu      sync.Mutex
	limiter *rate.Limiter
	until   time.Time
	cause   error
}

// Limit sets the pace, unless it is set already.
func (g *Gate) Limit(caps provider.Caps) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.limiter == nil && caps.Rate > 0 {
		g.limiter = rate.NewLimiter(rate.Limit(caps.Rate), max(caps.Burst, 1))
	}
}

// Note closes the gate if err asks for a pause.
func (g *Gate) Note(err error) {
	if f := fault.Of(err, ""); f.Kind == fault.Wait {
		g.mu.Lock()
		defer g.mu.Unlock()
		if f.Until.After(g.until) {
			g.until, g.cause = f.Until, err
		}
	}
}

// Closed returns the error that asked for a pause, while the pause lasts.
func (g *Gate) Closed() (until time.Time, cause error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Now().Before(g.until) {
		return g.until, g.cause
	}
	return time.Time{}, nil
}

func (g *Gate) pace() *rate.Limiter {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.limiter
}

func (g *Gate) wait(ctx context.Context) error {
	if limiter := g.pace(); limiter != nil {
		return limiter.Wait(ctx)
	}
	return nil
}

// spare reports whether there is room for a call that can wait, so that checks
// of many zones never use up what changes need.
func (g *Gate) spare() bool {
	limiter := g.pace()
	return limiter == nil || limiter.Tokens() >= float64(limiter.Burst())/2
}

// Providers give up on one request much sooner; these bound a whole call.
const (
	callTimeout = time.Minute
	readTimeout = 5 * time.Minute
)

// call makes one call to the provider, in its turn.
func (w *Writer) call(ctx context.Context, operation string, timeout time.Duration, do func(context.Context) error) error {
	if err := w.pay(ctx); err != nil {
		return err
	}
	w.prepaid = false
	if _, cause := w.Gate.Closed(); cause != nil {
		return cause
	}
	callCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	w.attempted = time.Now()
	err := do(callCtx)
	if ctx.Err() == nil {
		w.Gate.Note(err)
		w.Observer.Called(operation, time.Since(w.attempted), err)
	}
	return err
}

// pay waits for the next call's turn.
func (w *Writer) pay(ctx context.Context) error {
	if !w.prepaid {
		if err := w.Gate.wait(ctx); err != nil {
			return err
		}
		w.prepaid = true
	}
	return ctx.Err()
}
