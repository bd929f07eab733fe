package notify

import (
	"context"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/publish/publicip"
	"github.com/signpost-dev/signpost/internal/status/view"
)

// Problems lists what fails in a status. A name that only waits for its target does not.
func Problems(s view.Status) (all []Problem) {
	if len(s.Unread) > 0 {
		all = append(all, Problem{Kind: "reading", Name: "objects", Reason: "SourceUnreadable", Message: view.Some(s.Unread)})
	}
	for _, a := range s.Addresses {
		if !a.Healthy() {
			all = append(all, Problem{Kind: "address", Name: string(a.Family), Reason: a.Reason, Message: a.Message})
		}
	}
	for _, p := range s.Providers {
		if fault := p.Fault(); fault != "" {
			all = append(all, Problem{Kind: "provider", Name: p.Name, Reason: string(claim.ReasonProviderError), Message: fault})
		}
	}
	for _, c := range s.Certificates {
		if c.Reason != "" || c.Step != "" {
			all = append(all, Problem{Kind: "certificate", Name: c.Namespace + "/" + c.Name, Reason: c.Reason, Message: c.Cause, trying: c.Reason == ""})
		}
	}
	for _, n := range s.Names {
		if n.State == view.Failed || n.State == view.Pending {
			all = append(all, Problem{Kind: "name", Name: string(n.Name), Reason: n.Reason, Message: n.Message, trying: n.State == view.Pending})
		}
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
	told := map[publicip.Family]time.Time{publicip.IPv4: since, publicip.IPv6: since}
	for wait.Sleep(ctx, 250*time.Millisecond) {
		for _, s := range states() {
			for _, c := range slices.Backward(s.Changes) {
				if c.Time.After(told[s.Family]) && c.From.IsValid() && !publicip.SameNetwork(c.From, c.To) {
					told[s.Family] = c.Time
					send(newAddress(c.From, c.To))
				}
			}
		}
	}
}
