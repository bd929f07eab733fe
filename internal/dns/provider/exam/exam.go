// Package exam is the one test that every provider must pass. The real engine drives
// the provider through a series of steps. After each, the zone must hold exactly
// what was asked for, and a new engine with a new client must plan no change.
package exam

import (
	"cmp"
	"slices"
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Subject is a provider and a zone that nobody else writes during the exam.
type Subject struct {
	Zone record.Name
	// New returns a new client of the backend, or the same one if it is the backend. The exam does not close it.
	New func(*testing.T) provider.Provider
	// DNS, if set, is the address of a name server that serves each change at once.
	DNS string
	// Many is how many names make the provider page; 120 unless set.
	Many int
	// Refused is left zero only if the backend refuses nothing that signpost would send.
	Refused Refusal
}

// Refusal is a claim that passes signpost's own checks and that the backend refuses.
type Refusal struct {
	Label   string
	Type    record.Type
	Value   string
	Options record.Options
}

// The labels of a stranger's records, which must come through every step unchanged.
const (
	foreignText  = "spf"
	foreignAlias = "taken"
)

// Run runs the exam. Each step builds on the one before, so the first that fails ends it.
func Run(t *testing.T, subject Subject) {
	t.Helper()
	h := newHarness(t, subject)
	us := h.newInstall(t, "exam")
	run := func(name string, step func(*testing.T)) {
		if !t.Run(name, step) {
			t.FailNow()
		}
	}
	for _, s := range steps(subject.Zone, h.caps, cmp.Or(subject.Many, 120)) {
		run(s.name, func(t *testing.T) {
			us.claim(t, s.wants...)
			us.expectFailures(t, nil)
			us.expectNoFailedCall(t)
			h.expect(t, s.wants...)
			us.expectNothingToDo(t)
		})
	}
	if h.caps.Marks == provider.MarksNowhere {
		return
	}
	run("bad names in a batch", func(t *testing.T) { badNames(t, h, us) })
	if !h.caps.Local {
		run("a shared name", func(t *testing.T) { sharedName(t, h, us) })
	}
	run("nothing is left", func(t *testing.T) {
		us.claim(t)
		h.expectAsFound(t)
		us.expectNothingToDo(t)
	})
}

func badNames(t *testing.T, h *harness, us *install) {
	good := manyNames(8, "192.0.2.3")
	wants := append(slices.Clone(good), want(foreignAlias, record.A, "192.0.2.3"))
	failures := map[record.Name]claim.Reason{h.name(t, foreignAlias): claim.ReasonConflict}
	if r := h.Refused; r.Type != "" {
		wants = slices.Insert(wants, 3, want(r.Label, r.Type, r.Value).with(r.Options))
		failures[h.name(t, r.Label)] = provider.ReasonRecordRefused
	}
	us.claim(t, wants...)
	us.expectFailures(t, failures)
	h.expect(t, good...)
	us.claim(t, good...)
	us.expectNothingToDo(t)
}

func sharedName(t *testing.T, h *harness, us *install) {
	them := h.newInstall(t, "exam-too")
	shared := func(values ...string) (wants []wanted) {
		if len(values) > 0 {
			wants = []wanted{{label: "shared", typ: record.A, values: values, shared: true}}
		}
		return wants
	}
	for _, turn := range []struct {
		who      *install
		own, all []string
	}{
		{us, []string{"192.0.2.1"}, []string{"192.0.2.1"}},
		{them, []string{"192.0.2.2", "192.0.2.3"}, []string{"192.0.2.1", "192.0.2.2", "192.0.2.3"}},
		{us, []string{"192.0.2.4"}, []string{"192.0.2.2", "192.0.2.3", "192.0.2.4"}},
		{them, []string{"192.0.2.3"}, []string{"192.0.2.3", "192.0.2.4"}},
		{us, nil, []string{"192.0.2.3"}},
		{them, nil, nil},
	} {
		turn.who.claim(t, shared(turn.own...)...)
		turn.who.expectFailures(t, nil)
		h.expect(t, shared(turn.all...)...)
		us.expectNothingToDo(t)
		them.expectNothingToDo(t)
	}
}
