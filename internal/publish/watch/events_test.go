package watch

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/kube"
)

// journal notes each event as it would first be written.
type journal struct {
	standing []kube.Warning
	lines    []string
}

func (j *journal) Normal(_ kube.Ref, reason, message string) {
	j.lines = append(j.lines, reason+": "+message)
}

func (j *journal) Warn(ref kube.Ref, reason, message string) { j.Normal(ref, reason, message) }

func (j *journal) SetWarnings(_ kube.Ref, _ string, warnings ...kube.Warning) bool {
	for _, w := range warnings {
		if !slices.Contains(j.standing, w) {
			j.lines = append(j.lines, w.Reason+": "+w.Message)
		}
	}
	ended := slices.ContainsFunc(j.standing, func(w kube.Warning) bool { return !slices.Contains(warnings, w) })
	j.standing = warnings
	return ended
}

var (
	web     = &claim.Object{Ref: claim.Ref{Kind: claim.Service, Namespace: "ns", Name: "web"}}
	good    = claim.Outcome{Name: "a.x", Provider: "default", Data: []record.Datum{{Type: record.A, Value: "192.0.2.1"}}}
	waiting = claim.Outcome{Name: "a.x", Verdict: claim.Verdict{State: claim.Waiting, Reason: claim.ReasonWaitingForTarget, Message: "no address"}}
	pending = claim.Outcome{Name: "a.x", Verdict: claim.Verdict{State: claim.Pending, Reason: claim.ReasonPending}}
	refused = claim.Outcome{Name: "a.x", Provider: "lan", Verdict: claim.Verdict{State: claim.Failed, Reason: claim.ReasonConflict, Message: "taken"}}
)

func TestEventsComeOnChangeFailureAndRecovery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := &journal{}
		r := newReporter(j)
		step := func(o claim.Outcome, pause time.Duration, want ...string) {
			t.Helper()
			r.report(claim.Report{Object: web, Outcomes: []claim.Outcome{o}})
			time.Sleep(pause)
			synctest.Wait()
			if !slices.Equal(j.lines, want) {
				t.Errorf("the events are %q, want %q", j.lines, want)
			}
			j.lines = nil
		}
		const success = "Published: a.x is A 192.0.2.1"
		wrote := good
		wrote.Wrote = true

		step(good, time.Hour)
		step(wrote, 0, success)
		step(waiting, 0, "WaitingForTarget: a.x: no address")
		step(good, 0, success)
		step(refused, 0, "Conflict: a.x at provider lan: taken")
		step(pending, 0)
		step(good, 0, success)
		private := good
		private.PrivateAddress = "10.0.0.1"
		step(refused, 0, "Conflict: a.x at provider lan: taken")
		step(private, 0, "PrivateAddress: a.x: 10.0.0.1 is a private address in a public zone, so the internet cannot reach it", success)
		step(private, 0)
		r.forget(web.Ref)
		time.Sleep(time.Hour)
		if len(j.lines)+len(r.withProblems) > 0 {
			t.Errorf("a deleted object left %q and %v", j.lines, r.withProblems)
		}
	})
}

func TestManyNamesMakeFewEvents(t *testing.T) {
	var alike, unlike []claim.Outcome
	for i := range 1000 {
		o := refused
		o.Name = record.Name(fmt.Sprintf("h%03d.x", i))
		alike = append(alike, o)
		o.Message = string(o.Name)
		unlike = append(unlike, o)
	}
	got := warningsOf(claim.Report{Object: web, Outcomes: alike})
	if len(got) != 1 || got[0].Message != "h000.x, h001.x, h002.x, h003.x, h004.x and 995 more at provider lan: taken" {
		t.Errorf("one cause gave %q", got)
	}
	if got := warningsOf(claim.Report{Object: web, Outcomes: unlike}); len(got) != maxWarnings {
		t.Errorf("1000 causes gave %d events", len(got))
	}
}
