package order

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
)

// ReasonFailed means that an attempt to issue failed; the message gives the cause and the next attempt.
const ReasonFailed = "Failed"

// Failure is the latest attempt, which failed.
type Failure struct {
	// For is a digest of what was tried; a change of that ends the wait.
	For     string    `json:"for"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	At      time.Time `json:"at"`
	Next    time.Time `json:"next"`
	// Count is of the failures in a row.
	Count int `json:"count"`
}

// ReasonTooOften means that the same certificate was issued or ordered several times in a row, so the next must wait.
const ReasonTooOften = "IssuedTooOften"

// finalError is an error after which only a new order can help.
type finalError struct {
	error
	// lost says that the CA found no fault with the names: the order vanished or stalled.
	lost bool
}

func (e finalError) Unwrap() error { return e.error }

// Final marks an error after which only a new order can help. Fail then gives up the open one and its key.
func Final(err error) error { return finalError{error: err} }

// IsFinal reports whether an error was marked by Final.
func IsFinal(err error) bool { return errors.As(err, new(finalError)) }

// errSharedOrder happens because Let's Encrypt gives one order to all Certificates for the same names, and only one can finalize it.
var errSharedOrder = errors.New("the order was finalized with another key")

// orderRetryWaits is the wait after each order that failed: Let's Encrypt's advice, which stays within its limits.
var orderRetryWaits = []time.Duration{time.Minute, 10 * time.Minute, 100 * time.Minute, 24 * time.Hour}

// Fail records a failed attempt, and when to make the next. expiry is that of the certificate in use, if any.
func (s *State) Fail(err error, attempt string, now, expiry time.Time) {
	now = now.UTC().Truncate(time.Second)
	cause := fault.Of(err, ReasonFailed)
	f := &Failure{For: attempt, Reason: cause.Reason, Message: err.Error(), At: now, Count: 1}
	if s.Failure != nil {
		f.Count = s.Failure.Count + 1
	}
	wait := transientWait(f.Count)
	if over, ok := errors.AsType[finalError](err); ok {
		s.abandon()
		// A signer that places no orders counts its failures instead.
		if wait = orderRetryWaits[min(cmp.Or(s.Orders, f.Count), len(orderRetryWaits))-1]; over.lost && s.Orders <= 1 {
			wait = 5 * time.Second
		}
		if errors.Is(err, errSharedOrder) { // at random, so that the other Certificates do not share an order again
			wait = time.Duration(5+rand.IntN(55)) * time.Second
		}
		// A short-lived certificate must get more tries before it expires.
		if left := expiry.Sub(now); left > 0 {
			wait = min(wait, max(left/4, 15*time.Minute))
		}
	} else if cause.Kind == fault.Person {
		wait = fault.Next(err, f.Count, now).Sub(now)
	} else if cause.Kind == fault.Wait {
		wait = max(wait, cause.Until.Sub(now).Truncate(time.Second)+time.Second)
	}
	f.Next, s.Failure = now.Add(wait), f
}

// transientWait is short for about a minute, to follow the end of a brief fault closely, and then grows.
func transientWait(failures int) time.Duration {
	const brief = 10
	if failures <= brief {
		return fault.Backoff(time.Second, 8*time.Second, failures)
	}
	return fault.Backoff(15*time.Second, 10*time.Minute, failures-brief)
}

// nextOrder is the earliest time for a new order. Edits and requests to renew
// end a back-off but not this wait, so they cannot make a loop.
func (s *State) nextOrder() time.Time {
	const free, spacing = 5, 15 * time.Minute
	if s.Orders < free {
		return time.Time{}
	}
	return s.LastOrder.Add(spacing)
}
