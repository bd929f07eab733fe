package order

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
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

// IsFinal tells a refusal from a fault that may pass.
func IsFinal(err error) bool { return errors.As(err, new(finalError)) }

// errShared comes of Let's Encrypt giving Certificates for the same names one order, which only one can finalize.
var errShared = errors.New("the order was finalized with another key")

// ladder is the wait after each order that failed: Let's Encrypt's advice, which stays within its limits.
var ladder = []time.Duration{time.Minute, 10 * time.Minute, 100 * time.Minute, 24 * time.Hour}

// Fail records a failed attempt, and when to make the next. expiry is that of the certificate in use, if any.
func (s *State) Fail(err error, attempt string, now, expiry time.Time) {
	now = now.UTC().Truncate(time.Second)
	cause := fault.Of(err, ReasonFailed)
	f := &Failure{For: attempt, Reason: cause.Reason, Message: err.Error(), At: now, Count: 1}
	if s.Failure != nil {
		f.Count = s.Failure.Count + 1
	}
	wait := passingWait(f.Count)
	if over, ok := errors.AsType[finalError](err); ok {
		s.Abandon()
		// A signer that places no orders counts its failures instead.
		if wait = ladder[min(cmp.Or(s.Orders, f.Count), len(ladder))-1]; over.lost && s.Orders <= 1 {
			wait = 5 * time.Second
		}
		if errors.Is(err, errShared) { // at random, or the losers would meet again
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

// passingWait is short for about a minute, to follow the end of a brief fault closely, and then grows.
func passingWait(failures int) time.Duration {
	const brief = 10
	if failures <= brief {
		return fault.Backoff(time.Second, 8*time.Second, failures)
	}
	return fault.Backoff(15*time.Second, 10*time.Minute, failures-brief)
}

// NextOrder is the earliest time for a new order. It holds even against edits
// and requests to renew, which end a back-off, so that they cannot make a loop.
func (s *State) NextOrder() time.Time {
	const free, spacing = 5, 15 * time.Minute
	if s.Orders < free {
		return time.Time{}
	}
	return s.LastOrder.Add(spacing)
}

// Issuance is one certificate that was issued. Request is a digest of the spec or, if a renewal was due, of the old certificate.
type Issuance struct {
	At      time.Time `json:"at"`
	Request string    `json:"request"`
}

// Memory is for how long an Issuance counts.
const Memory = 24 * time.Hour

// Recent returns the issuances that still count, oldest first.
func Recent(now time.Time, lists ...[]Issuance) []Issuance {
	const kept = 32
	all := slices.DeleteFunc(slices.Concat(lists...), func(i Issuance) bool { return now.Sub(i.At) >= Memory })
	slices.SortStableFunc(all, func(a, b Issuance) int { return a.At.Compare(b.At) })
	all = slices.CompactFunc(all, func(a, b Issuance) bool { return a.At.Equal(b.At) })
	return all[max(0, len(all)-kept):]
}

// Brake slows the issuing of one request over and over, as when something keeps deleting the Secret.
type Brake struct {
	// Free is how many may be issued at once. Then the wait starts at First and doubles up to Limit.
	Free         int
	First, Limit time.Duration
}

// Next is the earliest time to issue the request again, or zero.
func (b Brake) Next(recent []Issuance, request string) time.Time {
	same := slices.DeleteFunc(slices.Clone(recent), func(i Issuance) bool { return i.Request != request })
	if len(same) < b.Free {
		return time.Time{}
	}
	return same[len(same)-1].At.Add(fault.Backoff(b.First, b.Limit, len(same)-b.Free+1))
}
