package notify

import (
	"context"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/publish/publicip"
)

// Problems chooses the problems that get a message. It leaves out warnings, names that
// only wait for their target, and held removals, for which Notice makes the message.
func Problems(problems, underWay []problem.Problem) (all []Problem) {
	// The watcher keeps the last problem of each subject, so the most important must come last.
	for _, p := range slices.Backward(problems) {
		if p.Severity == problem.Error && p.Kind != problem.Zone && p.Reason != string(claim.ReasonWaitingForTarget) {
			all = append(all, Problem{Problem: p})
		}
	}
	for _, p := range underWay {
		all = append(all, Problem{Problem: p, underWay: true})
	}
	return all
}

// Notice is the message for a deletion hold or a duplicate owner, or for its end.
func Notice(n engine.Notice) Message {
	m := Message{Event: DeletionsHeld, Text: n.Message}
	if n.Over {
		m.Event = Recovered
	} else if n.Reason == claim.ReasonDuplicateOwner {
		m.Event = DuplicateOwner
	}
	m.Title = string(m.Event) + ": zone " + string(n.Zone) + " at " + n.Provider
	return m
}

// WatchAddress sends a message for each move of the address after since, until ctx ends.
func WatchAddress(ctx context.Context, since time.Time, states func() []publicip.State, send func(Message)) {
	lastSent := map[string]time.Time{}
	for wait.Sleep(ctx, 250*time.Millisecond) {
		for _, s := range states() {
			for _, c := range slices.Backward(s.Changes) {
				if c.Time.After(since) && c.Time.After(lastSent[s.Label()]) && c.From.IsValid() && !publicip.SameNetwork(c.From, c.To) {
					lastSent[s.Label()] = c.Time
					send(addressMessage(c.From, c.To))
				}
			}
		}
	}
}
