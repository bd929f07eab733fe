package order

import (
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
)

// Issuance is one certificate that was issued. Request is a digest of the spec or, if a renewal was due, of the old certificate.
type Issuance struct {
	At      time.Time `json:"at"`
	Request string    `json:"request"`
}

// RepeatWindow is how long an Issuance counts.
const RepeatWindow = 24 * time.Hour

// Recent returns the issuances that still count, oldest first.
func Recent(now time.Time, lists ...[]Issuance) []Issuance {
	const kept = 32
	all := slices.DeleteFunc(slices.Concat(lists...), func(i Issuance) bool { return now.Sub(i.At) >= RepeatWindow })
	slices.SortStableFunc(all, func(a, b Issuance) int { return a.At.Compare(b.At) })
	all = slices.CompactFunc(all, func(a, b Issuance) bool { return a.At.Equal(b.At) })
	return all[max(0, len(all)-kept):]
}

// RepeatLimit slows the issuing of one request over and over, as when something keeps deleting the Secret.
type RepeatLimit struct {
	// Free is how many may be issued at once. Then the wait starts at First and doubles up to Limit.
	Free         int
	First, Limit time.Duration
}

// Next is the earliest time to issue the request again, or zero.
func (b RepeatLimit) Next(recent []Issuance, request string) time.Time {
	same := slices.DeleteFunc(slices.Clone(recent), func(i Issuance) bool { return i.Request != request })
	if len(same) < b.Free {
		return time.Time{}
	}
	return same[len(same)-1].At.Add(fault.Backoff(b.First, b.Limit, len(same)-b.Free+1))
}
