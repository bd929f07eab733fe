package view

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/cert/review"
	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
)

// InstallProblems are those of the sources, the address, the providers and the deletion guard.
// Each call notes when a new one was first seen, so call it every few seconds. It is cheap.
func (l Live) InstallProblems() []problem.Problem {
	s := Status{Unread: Map(l.Unread(), errorText), Addresses: l.Addresses(), Providers: l.Providers(), Holds: Map(l.Engine.Holds(), holdOf)}
	return l.FirstSeen.setSince(s.installProblems())
}

// Problems lists every problem. underWay lists the names and certificates that are being worked on, with only Kind and Name set.
func (l Live) Problems() (problems, underWay []problem.Problem) {
	s := l.withoutNames()
	names := l.Engine.Search(nil, func(n engine.NameState) bool { return n.Problems > 0 || n.State == claim.Pending }).Matches
	names = slices.DeleteFunc(names, func(n engine.NameState) bool {
		if n.State == claim.Pending {
			underWay = append(underWay, problem.Problem{Kind: problem.Name, Name: string(n.Name)})
		}
		return n.Problems == 0
	})
	s.addNameProblems(l.describe(names, 0, len(names)))
	for _, c := range s.Certificates {
		if c.Step != "" {
			underWay = append(underWay, problem.Problem{Kind: problem.Certificate, Name: CertificateName(c)})
		}
	}
	return s.ProblemList, underWay
}

// CountProblems counts what Status lists.
func (l Live) CountProblems() map[problem.Class]int {
	return countProblems(l.withoutNames().ProblemList, l.Engine.Search(nil, func(engine.NameState) bool { return false }))
}

func countProblems(others []problem.Problem, names engine.Search) map[problem.Class]int {
	counts := map[problem.Class]int{}
	for _, p := range others {
		counts[problem.Class{Reason: p.Reason, Severity: p.Severity}]++
	}
	for reason, n := range names.Reasons {
		counts[problem.Class{Reason: string(reason), Severity: problem.SeverityOf(string(reason))}] += n
	}
	return counts
}

func (s *Status) installProblems() (all []problem.Problem) {
	for _, cause := range s.Unread {
		all = append(all, problem.New(problem.Reading, "objects", string(claim.ReasonSourceUnreadable), cause))
	}
	for _, a := range s.Addresses {
		if !a.Healthy() {
			all = append(all, problem.New(problem.Address, a.Label(), a.Reason, a.Message))
		}
	}
	for _, p := range s.Providers {
		if fault := p.FirstError(); fault != "" {
			all = append(all, problem.New(problem.Provider, p.Name, p.Reason, fault))
		}
	}
	for _, h := range s.Holds {
		all = append(all, h.Problem())
	}
	return all
}

// Problem is the hold as a problem.
func (h Hold) Problem() problem.Problem {
	p := problem.New(problem.Zone, string(h.Zone), h.Reason, h.Message)
	p.Provider = h.Provider
	return p
}

// Problem is the object's problem in the common form.
func (o ObjectProblem) Problem() problem.Problem {
	return problem.OnObject(string(o.Object.Kind), o.Object.Namespace, o.Object.Name, o.Reason, o.Message)
}

func problemOfObject(o engine.ObjectProblem) problem.Problem {
	p := objectProblemOf(o).Problem()
	p.Since = o.Since
	return p
}

// certificateProblems come from the objects' status, which every replica knows.
func (s *Status) certificateProblems() (all []problem.Problem) {
	add := func(kind, namespace, name, reason, message string, since time.Time) {
		p := problem.OnObject(kind, namespace, name, reason, message)
		p.Since = since
		all = append(all, p)
	}
	for _, i := range s.Issuers {
		if i.Reason != "" {
			add(i.Kind, i.Namespace, i.Name, i.Reason, i.Cause, i.Since)
		}
	}
	for _, c := range s.Certificates {
		if c.Reason != "" {
			add("Certificate", c.Namespace, c.Name, c.Reason, c.Cause, c.Since)
		}
		if c.Expired() && c.Reason != review.ReasonExpired {
			add("Certificate", c.Namespace, c.Name, review.ReasonExpired, "the certificate expired at "+c.NotAfter.UTC().Format(time.RFC3339)+", so clients refuse it", c.NotAfter)
		}
	}
	return all
}

// addRecorded adds the problems that only the event recorder has. A Certificate with such an error is marked as failed.
func (s *Status) addRecorded(recorded []problem.Problem) {
	type key struct {
		kind         problem.Kind
		name, reason string
	}
	listed, certificates := map[key]bool{}, map[string]*summary.Certificate{}
	for _, p := range s.ProblemList {
		// Objects of different kinds can share a name, so the key does not identify a problem of the kind Object.
		listed[key{p.Kind, p.Name, p.Reason}] = p.Kind != problem.Object
	}
	for i, c := range s.Certificates {
		certificates[CertificateName(c)] = &s.Certificates[i]
	}
	slices.SortFunc(recorded, problem.Compare)
	for _, p := range recorded {
		c := certificates[p.Name]
		certificateIsGone := p.Kind == problem.Certificate && c == nil
		if listed[key{p.Kind, p.Name, p.Reason}] || certificateIsGone {
			continue
		}
		if p.Kind == problem.Certificate && p.Severity == problem.Error && c.Reason == "" {
			c.Reason, c.Cause, c.Since = p.Reason, p.Message, p.Since
		}
		s.ProblemList = append(s.ProblemList, p)
	}
}

// addNameProblems inserts the names' problems, in the names' order, after the other errors and before the other warnings.
func (s *Status) addNameProblems(names []Name) {
	var problems []problem.Problem
	for _, n := range names {
		problems = append(problems, n.Problems()...)
	}
	warnings := slices.IndexFunc(s.ProblemList, func(p problem.Problem) bool { return p.Severity == problem.Warning })
	if warnings < 0 {
		warnings = len(s.ProblemList)
	}
	s.ProblemList = slices.Insert(s.ProblemList, warnings, problems...)
}

// Problems has one for each claim that waits, fails or has a warning.
func (n Name) Problems() (all []problem.Problem) {
	for _, c := range n.Claims {
		if c.problem.Reason != "" {
			p := problem.New(problem.Name, string(n.Name), string(c.problem.Reason), c.problem.Message)
			p.Object, p.Provider, p.Since = c.Object.String(), c.Provider, c.since
			all = append(all, p)
		}
	}
	return all
}

// FirstSeen remembers when each problem of the install was first seen, since nothing else stores that.
type FirstSeen struct {
	mu    sync.Mutex
	since map[problem.Problem]time.Time
}

// setSince sets Since in each of the problems, and forgets all others.
func (o *FirstSeen) setSince(problems []problem.Problem) []problem.Problem {
	o.mu.Lock()
	defer o.mu.Unlock()
	since := make(map[problem.Problem]time.Time, len(problems))
	for i, p := range problems {
		key := problem.Problem{Kind: p.Kind, Name: p.Name, Provider: p.Provider, Reason: p.Reason}
		since[key] = cmp.Or(o.since[key], time.Now())
		problems[i].Since = since[key]
	}
	o.since = since
	return problems
}
