// Package view is what signpost shows about itself: the JSON of its API and of
// `-o json`, which the status page and the terminal only lay out. Field names are API.
package view

import (
	"slices"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/publish/publicip"
	"github.com/signpost-dev/signpost/internal/status/authority"
)

// State is how a name or claim stands.
type State string

// The states, and that of a name which no object claims.
const (
	Published State = "Published"
	Pending   State = "Pending"
	Waiting   State = "Waiting"
	Failed    State = "Failed"
	Unclaimed State = "Unclaimed"
)

// States lists the states of claims, worst first.
func States() []State { return []State{Failed, Waiting, Pending, Published} }

// NeedsAttention reports whether the state is Failed or Waiting, which do not end by themselves.
func (s State) NeedsAttention() bool { return s == Failed || s == Waiting }

// Status is the whole install at one moment. Every list has its problems first.
type Status struct {
	Version string `json:"version"`
	Owner   string `json:"owner"`
	// Leader is false on a replica that stands by.
	Leader bool `json:"leader"`
	DryRun bool `json:"dryRun"`
	// Problems counts the errors, Warnings the other problems, and Counts the names by state. A query does not change them.
	Problems int           `json:"problems"`
	Warnings int           `json:"warnings"`
	Counts   map[State]int `json:"counts"`
	Matches  Matches       `json:"-"`

	// ProblemList has all that is wrong: errors before warnings, and causes before their effects.
	ProblemList []problem.Problem `json:"problemList"`
	// Unread lists the kinds and files that cannot be read; their names are kept as they are.
	Unread         []string              `json:"unread"`
	Addresses      []publicip.State      `json:"addresses"`
	Providers      []Provider            `json:"providers"`
	Holds          []Hold                `json:"holds"`
	ObjectProblems []ObjectProblem       `json:"objectProblems"`
	Names          []Name                `json:"names"`
	Issuers        []summary.Issuer      `json:"issuers"`
	Certificates   []summary.Certificate `json:"certificates"`
	// Recent has the newest first.
	Recent []Change `json:"recent"`
}

// Provider is one account at a DNS backend.
type Provider struct {
	Name string `json:"name"`
	// Listed is false until the provider has named its zones.
	Listed bool `json:"listed"`
	// Reason is the reason of the error that FirstError returns.
	Reason string `json:"reason,omitempty"`
	Error  string `json:"error,omitempty"`
	Zones  []Zone `json:"zones"`
}

// FirstError is the provider's error, or that of its first zone with one.
func (p Provider) FirstError() string {
	for _, z := range p.Zones {
		if p.Error == "" && z.Error != "" {
			return "zone " + string(z.Name) + ": " + z.Error
		}
	}
	return p.Error
}

// HasNoZones reports whether the provider works, but lists no zone.
func (p Provider) HasNoZones() bool {
	return p.Listed && len(p.Zones) == 0 && p.Reason == string(claim.ReasonNoZone)
}

const noZones = "No zones"

// State is the provider's state in a word or two.
func (p Provider) State() string {
	switch {
	case p.HasNoZones():
		return noZones
	case p.FirstError() != "":
		return "Failed"
	case !p.Listed:
		return "Pending"
	}
	return "Ready"
}

// Zone is one zone at a provider.
type Zone struct {
	Name    record.Name `json:"name"`
	Private bool        `json:"private,omitempty"`
	// Listed says that this is not a zone, but a single name that the administrator listed.
	Listed bool `json:"listed,omitempty"`
	// Server is the provider's own DNS server, where signpost knows one.
	Server string `json:"server,omitempty"`
	// Synced is false until the zone has been read, and stays so on a standby.
	Synced bool `json:"synced"`
	// Owned counts the names that carry this install's mark.
	Owned int    `json:"owned"`
	Error string `json:"error,omitempty"`
}

// Hold is a group of names that wait for `signpost approve`.
type Hold struct {
	Provider string      `json:"provider"`
	Zone     record.Name `json:"zone"`
	Reason   string      `json:"reason"`
	// Cause is Deleted, Unseen, NotAllowed or OtherInstall.
	Cause   string        `json:"cause"`
	Names   []record.Name `json:"names"`
	Message string        `json:"message"`
}

// ObjectProblem is something wrong with what an object's author wrote.
type ObjectProblem struct {
	Object  claim.Ref `json:"object"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
}

// Verdict is a state with its cause.
type Verdict struct {
	State   State  `json:"state"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// Name is one claimed name, with the verdict of its worst claim.
type Name struct {
	Name record.Name `json:"name"`
	Verdict
	Claims []Claim `json:"claims"`
}

// Claim is one object's request for a name at one provider.
type Claim struct {
	Object   claim.Ref `json:"object"`
	Provider string    `json:"provider,omitempty"`
	Verdict
	// Targets read "A 203.0.113.7".
	Targets []string `json:"targets"`
	// Origin says where the targets come from.
	Origin string `json:"origin,omitempty"`

	problem        claim.Problem
	since          time.Time
	followsAddress bool
}

// Targets lists what the claims that are not refused point at.
func (n Name) Targets() []string {
	return n.distinct(func(c Claim) []string {
		if c.State == Failed {
			return nil
		}
		return c.Targets
	})
}

// Objects lists who claims the name.
func (n Name) Objects() []string {
	return n.distinct(func(c Claim) []string { return []string{c.Object.String()} })
}

// Providers lists where the name goes.
func (n Name) Providers() []string {
	return n.distinct(func(c Claim) []string { return strings.Fields(c.Provider) })
}

func (n Name) distinct(of func(Claim) []string) (list []string) {
	for _, c := range n.Claims {
		list = append(list, of(c)...)
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// Set is the records of one name and type.
type Set struct {
	Type    record.Type    `json:"type"`
	Values  []record.Value `json:"values"`
	TTL     uint32         `json:"ttl"`
	Proxied bool           `json:"proxied,omitempty"`
	Alias   bool           `json:"alias,omitempty"`
	ID      string         `json:"setIdentifier,omitempty"`
}

// Change is one change to one set, made or planned.
type Change struct {
	Time     time.Time   `json:"time,omitzero"`
	Provider string      `json:"provider"`
	Zone     record.Name `json:"zone"`
	// Action is "create", "update" or "delete".
	Action string      `json:"action"`
	Name   record.Name `json:"name"`
	Type   record.Type `json:"type"`
	Old    *Set        `json:"old,omitempty"`
	New    *Set        `json:"new,omitempty"`
	// Mark says that the change touches only an ownership mark.
	Mark bool `json:"mark,omitempty"`
	// Held says that a run would wait for approval.
	Held bool `json:"held,omitempty"`
}

// Selection says whether an object's claim for a name goes to a provider that holds its zone, and why.
type Selection struct {
	Name     record.Name `json:"name"`
	Object   claim.Ref   `json:"object"`
	Provider string      `json:"provider"`
	Selected bool        `json:"selected"`
	Why      string      `json:"why"`
}

// Explanation is the whole chain for one name.
type Explanation struct {
	Name
	// Wildcard is the nearest claimed wildcard above a name that is not claimed itself.
	Wildcard     record.Name           `json:"wildcard,omitempty"`
	Selections   []Selection           `json:"selections"`
	Zones        []NameInZone          `json:"zones"`
	Certificates []summary.Certificate `json:"certificates"`
	Recent       []Change              `json:"recent"`
	// Health is the worst state of the name, its objects, its address and its certificates, in a word or two.
	Health string `json:"health"`
	Chain  []Link `json:"chain"`
	// Problems are those of the name and of all that it depends on.
	Problems []problem.Problem `json:"problems"`
	// Mentions are the objects that have an unclaimed name in their spec.
	Mentions []Mention `json:"mentions,omitempty"`
	// Next says what to do, one step each.
	Next []string `json:"next"`

	// serving is the name whose records answer: this one, or Wildcard.
	serving Name
}

// NameInZone is what one zone has at a name.
type NameInZone struct {
	Provider string      `json:"provider"`
	Zone     record.Name `json:"zone"`
	// Holders says in words who holds the name there; it is empty for a free name.
	Holders []string `json:"holders"`
	// Ours says that this install is among them.
	Ours    bool  `json:"ours,omitempty"`
	Records []Set `json:"records"`
	// Held is why the name waits for `signpost approve`, if it does.
	Held string `json:"held,omitempty"`
	// Error says why the zone's content is not known.
	Error   string             `json:"error,omitempty"`
	Answers []authority.Answer `json:"answers"`

	// ownServer says that the provider's own server was asked, and builtIn that it is this process.
	ownServer, builtIn bool
}

// Plan is what a run would do.
type Plan struct {
	Changes []Change `json:"changes"`
	Holds   []Hold   `json:"holds"`
	// Blocked lists the names with a claim that is refused or waits.
	Blocked        []Name          `json:"blocked"`
	ObjectProblems []ObjectProblem `json:"objectProblems"`
	// Selections is empty unless a provider has a select.
	Selections []Selection `json:"selections"`
	// Certificates is empty unless that part is on.
	Certificates []summary.Forecast `json:"certificates"`
	// Errors lists what could not be read. With any, the plan is incomplete.
	Errors []string `json:"errors"`
}

// Problems counts what needs a look.
func (p Plan) Problems() int {
	return len(p.Holds) + len(p.ObjectProblems) + len(p.Blocked) + p.CountCertificates(summary.Blocked)
}

// ToIssue counts the certificates that would be issued.
func (p Plan) ToIssue() int { return p.CountCertificates(summary.Issue, summary.Reissue) }

// CountCertificates counts those with one of the actions.
func (p Plan) CountCertificates(actions ...summary.Action) (n int) {
	for _, c := range p.Certificates {
		if slices.Contains(actions, c.Action) {
			n++
		}
	}
	return n
}

// Result is the outcome of a check.
type Result string

// The results.
const (
	OK      Result = "ok"
	Skipped Result = "skipped"
	Warning Result = "warning"
	Failure Result = "failure"
)

// Check is one finding of `signpost doctor`.
type Check struct {
	Topic   string `json:"topic"`
	Result  Result `json:"result"`
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
}

// Diagnosis is all findings.
type Diagnosis struct {
	// Place says where the checks ran; the command fills it in.
	Place  string  `json:"place,omitempty"`
	Checks []Check `json:"checks"`
}
