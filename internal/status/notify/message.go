// Package notify tells people about changes, through webhooks, ntfy and chat
// services, and pings a heartbeat URL. Nothing in it makes a caller wait.
package notify

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/base/text"
)

// Event says what a message is about. Events are API.
type Event string

// The events.
const (
	AddressChanged Event = "AddressChanged"
	Failing        Event = "Failing"
	Recovered      Event = "Recovered"
	DeletionsHeld  Event = "DeletionsHeld"
	DuplicateOwner Event = "DuplicateOwner"
)

func (e Event) needsPerson() bool { return e != AddressChanged && e != Recovered }

const (
	// maxText fits the strictest chat service.
	maxText = 1800
	// maxCause has room for a link that a CA sends, such as the one that ends a pause.
	maxCause = 1300
	// maxProblems is how many problems one message lists.
	maxProblems = 100
)

// Message is one notification; it is also the body of a JSON webhook.
type Message struct {
	Event Event     `json:"event"`
	Time  time.Time `json:"time"`
	// Owner tells installs apart.
	Owner string `json:"owner"`
	Title string `json:"title"`
	Text  string `json:"message"`

	From netip.Addr `json:"from,omitzero"`
	To   netip.Addr `json:"to,omitzero"`

	Problems []Problem `json:"problems,omitempty"`
	// Count is the number of problems, listed or not.
	Count int `json:"count,omitempty"`
}

// Problem is something that does not work now. Kind and Name identify it.
type Problem struct {
	problem.Problem
	// underWay says that this is not a problem, but an attempt in progress. It neither starts nor ends a failure.
	underWay bool
}

func (p Problem) subject() string {
	if p.Kind == problem.Object { // Objects of two kinds may share a name.
		return p.Object
	}
	return string(p.Kind) + " " + p.Name
}

// addressMessage is the message for a move of the public address.
func addressMessage(from, to netip.Addr) Message {
	return Message{
		Event: AddressChanged, Title: "New public address", From: from, To: to,
		Text: fmt.Sprintf("The public address changed from %s to %s.", from, to),
	}
}

// problemsMessage is one message for any number of problems.
func problemsMessage(event Event, problems []Problem) Message {
	m := Message{Event: event, Count: len(problems), Problems: problems[:min(len(problems), maxProblems)]}
	subject := problems[0].subject()
	if len(problems) > 1 {
		subject += fmt.Sprintf(" and %d more", len(problems)-1)
	}
	m.Title = string(event) + ": " + subject
	for i, p := range problems {
		line := fmt.Sprintf("%s: %s (%s)\n", p.subject(), text.Shorten(p.Message, maxCause), p.Reason)
		if event == Recovered {
			line = p.subject() + " no longer fails.\n"
		}
		if i > 0 && len(m.Text)+len(line) > maxText-len(m.Title)-100 {
			m.Text += fmt.Sprintf("… and %d more; see signpost status", len(problems)-i)
			break
		}
		m.Text += line
	}
	m.Text = strings.TrimSpace(m.Text)
	return m
}
