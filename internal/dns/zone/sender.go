package zone

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Providers give up on one request much sooner; these bound a whole call.
const (
	callTimeout = time.Minute
	readTimeout = 5 * time.Minute
)

type activity string

const (
	reading activity = "read"
	writing activity = "write"
)

// sender makes a zone's calls within the rate limit, and backs off while they fail.
type sender struct {
	zone     record.Name
	limit    *RateLimit
	observer Observer
	log      *slog.Logger

	// reserved says that the next call has already waited for the rate limit.
	reserved    bool
	lastAttempt time.Time
	// err is the last failure, if nothing has mended it. A good read does not mend a failed write.
	err                      error
	writeFailed              bool
	failuresInARow, failures int
	pausedUntil              time.Time
}

// call makes one call to the provider, in its turn.
func (s *sender) call(ctx context.Context, operation string, timeout time.Duration, do func(context.Context) error) error {
	if err := s.waitForRateLimit(ctx); err != nil {
		return err
	}
	s.reserved = false
	if _, cause := s.limit.Paused(); cause != nil {
		return cause
	}
	callCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	s.lastAttempt = time.Now()
	err := do(callCtx)
	if ctx.Err() == nil {
		s.limit.Note(err)
		s.observer.Called(operation, time.Since(s.lastAttempt), err)
	}
	return err
}

// waitForRateLimit reserves the next call's turn.
func (s *sender) waitForRateLimit(ctx context.Context) error {
	if !s.reserved {
		if err := s.limit.wait(ctx); err != nil {
			return err
		}
		s.reserved = true
	}
	return ctx.Err()
}

// failed pauses the zone after a failed call.
func (s *sender) failed(ctx context.Context, doing activity, err error) {
	if ctx.Err() != nil {
		return
	}
	err = fmt.Errorf("cannot %s zone %s: %w", doing, cmp.Or(s.zone, "."), err)
	if s.err == nil || s.err.Error() != err.Error() {
		s.log.Warn("the provider failed; records stay as they are", "error", err)
	}
	s.err, s.writeFailed = err, s.writeFailed || doing == writing
	s.failuresInARow++
	s.failures++
	s.pausedUntil = RetryAt(err, s.failuresInARow, s.lastAttempt)
}

func (s *sender) readSucceeded() {
	if !s.writeFailed {
		s.recovered()
	}
}

func (s *sender) recovered() {
	if s.err != nil {
		s.log.Info("the provider works again")
	}
	s.err, s.failuresInARow, s.writeFailed = nil, 0, false
}

func (s *sender) resumesAt() time.Time {
	if until, _ := s.limit.Paused(); until.After(s.pausedUntil) {
		return until
	}
	return s.pausedUntil
}

// lastingError is the error that keeps the zone from working, if it has lasted.
func (s *sender) lastingError() error {
	if Lasting(s.err, s.failuresInARow) {
		return s.err
	}
	if _, cause := s.limit.Paused(); Lasting(cause, 1) {
		return cause
	}
	return nil
}

// RetryAt is when to call a provider again. Even a fault that needs a person is
// tried often at first, since someone may be mending it right now.
func RetryAt(err error, failures int, attempted time.Time) time.Time {
	const shortFault = 40
	if fault.Of(err, "").Kind == fault.Wait {
		return fault.Next(err, failures, attempted)
	}
	if failures > shortFault {
		return attempted.Add(time.Minute)
	}
	if fault.Of(err, "").Kind == fault.Person {
		return attempted.Add(fault.Backoff(time.Second, 8*time.Second, failures))
	}
	return fault.Next(err, failures, attempted)
}

// Lasting reports whether a failure has gone on long enough to tell users of it.
func Lasting(err error, failures int) bool {
	f := fault.Of(err, "")
	return err != nil && (failures > 1 || f.Kind == fault.Person || time.Until(f.Until) > 10*time.Second)
}

// Verdict is what a claim is told of a provider's error.
func Verdict(err error) claim.Verdict {
	f := fault.Of(err, string(claim.ReasonProviderError))
	v := claim.Verdict{State: claim.Failed, Reason: claim.Reason(f.Reason), Message: problem.WithoutLocalPort(err.Error())}
	switch f.Kind {
	case fault.Wait:
		v.State = claim.Waiting
	case fault.Retry:
		v.Message += "; signpost keeps trying"
	}
	return v
}
