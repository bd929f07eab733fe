// Package fault sorts errors into three kinds (try again, wait until a given
// time, needs a person) and derives the next attempt from the kind.
package fault

import (
	"errors"
	"fmt"
	"net/url"
	"time"
)

// Kind says what ends an error: another try, time, or a person.
type Kind int

// The kinds. A plain error is of kind Retry.
const (
	Retry Kind = iota
	Wait
	Person
)

// Error is an error with a kind and a reason.
type Error struct {
	Kind Kind
	// Reason is a CamelCase word for events and conditions.
	Reason string
	// Until is the earliest next attempt for kind Wait.
	Until time.Time
	Err   error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// NeedsPerson is an error that lasts until someone changes something.
func NeedsPerson(reason, format string, args ...any) error {
	return &Error{Kind: Person, Reason: reason, Err: fmt.Errorf(format, args...)}
}

// WaitUntil is an error after which the other side wants no call before until.
func WaitUntil(until time.Time, reason, format string, args ...any) error {
	return &Error{Kind: Wait, Reason: reason, Until: until, Err: fmt.Errorf(format, args...)}
}

// TryAgain is a temporary error that has a reason.
func TryAgain(reason, format string, args ...any) error {
	return &Error{Kind: Retry, Reason: reason, Err: fmt.Errorf(format, args...)}
}

// Of classifies any error; one without a reason gets fallbackReason.
func Of(err error, fallbackReason string) Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return Error{Kind: e.Kind, Reason: e.Reason, Until: e.Until, Err: err}
	}
	return Error{Reason: fallbackReason, Err: err}
}

// Next is when to try again after the given number of failures in a row.
// A temporary error is retried at least every 8 seconds, so that recovery is quick.
func Next(err error, failures int, now time.Time) time.Time {
	switch e := Of(err, ""); {
	case e.Kind == Wait && e.Until.After(now):
		return e.Until
	case e.Kind == Person:
		return now.Add(Backoff(5*time.Second, 10*time.Minute, failures))
	}
	return now.Add(Backoff(250*time.Millisecond, 8*time.Second, failures))
}

// Earliest is the earliest of the times that are not zero.
func Earliest(times ...time.Time) (earliest time.Time) {
	for _, t := range times {
		if !t.IsZero() && (earliest.IsZero() || t.Before(earliest)) {
			earliest = t
		}
	}
	return earliest
}

// Backoff is the wait after some failures in a row. It starts at first, and doubles with each further failure up to limit.
func Backoff(first, limit time.Duration, failures int) time.Duration {
	for ; failures > 1 && first < limit; failures-- {
		first *= 2
	}
	return min(first, limit)
}

// WithoutURL cuts the URL in an HTTP client's error down to its host, since
// user, path and query often hold a credential.
func WithoutURL(err error) error {
	e, ok := errors.AsType[*url.Error](err)
	if !ok {
		return err
	}
	if u, bad := url.Parse(e.URL); bad == nil {
		return fmt.Errorf("%s %s: %w", e.Op, u.Host, e.Err)
	}
	return errors.New("the URL does not parse")
}
