package zone

import (
	"context"
	"fmt"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// blameEvery is how often names that wait for a failing zone are told why.
const blameEvery = time.Second

// health is how the zone as a whole has been answering.
type health struct {
	// err is the last failure, if nothing has mended it, and failures how many came in a row.
	err      error
	failures int
	// writing says that a write failed, which a good read does not mend.
	writing     bool
	attempted   time.Time
	pausedUntil time.Time
	nextBlame   time.Time
	errorCount  int
}

// RetryAt is when to call an account again. Even a fault that needs a person is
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

// Lasting reports whether a failure is worth telling users of, and not one hiccup.
func Lasting(err error, failures int) bool {
	f := fault.Of(err, "")
	return err != nil && (failures > 1 || f.Kind == fault.Person || time.Until(f.Until) > 10*time.Second)
}

// Verdict is what a claim is told of a provider's error.
func Verdict(err error) claim.Verdict {
	f := fault.Of(err, string(claim.ReasonProviderError))
	v := claim.Verdict{State: claim.Failed, Reason: claim.Reason(f.Reason), Message: err.Error()}
	switch f.Kind {
	case fault.Wait:
		v.State = claim.Waiting
	case fault.Retry:
		v.Message += "; signpost keeps trying"
	}
	return v
}

// fail pauses the zone after a failed call.
func (w *Writer) fail(ctx context.Context, doing string, err error) {
	if ctx.Err() != nil {
		return
	}
	err = fmt.Errorf("cannot %s zone %s: %w", doing, w.label(), err)
	if w.err == nil || w.err.Error() != err.Error() {
		w.Log.Warn("the provider failed; records stay as they are", "error", err)
	}
	w.err, w.writing = err, w.writing || doing == "write"
	w.failures++
	w.errorCount++
	w.pausedUntil = RetryAt(err, w.failures, w.attempted)
}

func (w *Writer) recovered() {
	if w.err != nil {
		w.Log.Info("the provider works again")
	}
	w.err, w.failures, w.writing = nil, 0, false
}

func (w *Writer) resumesAt() time.Time {
	if until, _ := w.Gate.Closed(); until.After(w.pausedUntil) {
		return until
	}
	return w.pausedUntil
}

// trouble is the error that keeps the zone from working, if it has lasted.
func (w *Writer) trouble() error {
	if Lasting(w.err, w.failures) {
		return w.err
	}
	if _, cause := w.Gate.Closed(); Lasting(cause, 1) {
		return cause
	}
	return nil
}

// blame tells the claims that are waiting what they wait for.
func (w *Writer) blame(now time.Time) {
	err := w.trouble()
	if err == nil || now.Before(w.nextBlame) || !w.started.Load() {
		return
	}
	w.nextBlame = now.Add(blameEvery)
	verdict := Verdict(err)
	names := w.queue.blame(verdict.Reason)
	for _, group := range w.suspects {
		for _, it := range group {
			if it.blamed != verdict.Reason {
				it.blamed, names = verdict.Reason, append(names, it.Name)
			}
		}
	}
	for _, name := range names {
		w.Claims.Demand(name, func(record.Type) bool { return false }).answerAll(verdict)
	}
}

func (d Demand) answerAll(verdict claim.Verdict) {
	verdicts := make([]claim.Verdict, len(d.Wants))
	for i := range verdicts {
		verdicts[i] = verdict
	}
	d.answer(verdicts, false)
}

func (d Demand) answer(verdicts []claim.Verdict, wrote bool) {
	if d.Answer != nil {
		d.Answer(verdicts, wrote)
	}
}

// label is the zone's name for people.
func (w *Writer) label() string {
	if w.rules.Zone.Name == "" {
		return "."
	}
	return string(w.rules.Zone.Name)
}
