package view

import (
	"cmp"
	"slices"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/publish/publicip"
)

// Status is the part of the install's state that the query asks for. Only the names on the page are described,
// so that a page costs little more than counting all names.
func (l Live) Status(q Query) Status {
	s := l.withoutNames()
	words := q.words()
	found := l.Engine.Search(words, func(engine.NameState) bool { return true })
	for state, n := range found.States {
		s.Counts[stateOf(claim.State(state))] = n
	}
	for class, n := range countProblems(s.ProblemList, found) {
		if class.Severity == problem.Error {
			s.Problems += n
		} else {
			s.Warnings += n
		}
	}
	s.filter(words)

	var withProblems []engine.NameState
	var byState [claim.Failed + 1]int
	s.Matches.Problems = len(s.ProblemList)
	listed := slices.DeleteFunc(found.Matches, func(n engine.NameState) bool {
		byState[n.State]++
		otherState := q.State != "" && stateOf(n.State) != q.State
		// On the page, the chosen state filters the list of names, but not the list of problems.
		if n.Problems > 0 && (!otherState || q.Pages != nil) {
			withProblems, s.Matches.Problems = append(withProblems, n), s.Matches.Problems+int(n.Problems)
		}
		return otherState
	})
	for state, n := range byState {
		s.Matches.States[stateOf(claim.State(state))] = n
	}
	s.Matches.Names, s.Matches.Certificates = len(listed), len(s.Certificates)

	pages := cmp.Or(q.Pages, &Pages{})
	from, to := pages.Names.bounds(len(listed))
	s.Names = l.describe(listed, from, to)
	from, to = pages.Problems.bounds(s.Matches.Problems)
	s.addNameProblems(l.describe(withProblems, 0, to))
	s.ProblemList = subslice(s.ProblemList, from, to)
	from, to = pages.Certificates.bounds(len(s.Certificates))
	s.Certificates = subslice(s.Certificates, from, to)
	return s
}

// withoutNames is the part of Status whose cost does not grow with the names.
func (l Live) withoutNames() Status {
	objectProblems := l.Engine.Problems()
	s := Status{
		Version: l.Version, Owner: l.Owner(), Leader: l.Leading(), DryRun: l.DryRun,
		Counts: map[State]int{}, Matches: Matches{States: map[State]int{}},
		Addresses:      append([]publicip.State{}, l.Addresses()...),
		Unread:         Map(l.Unread(), errorText),
		Providers:      l.Providers(),
		Holds:          Map(l.Engine.Holds(), holdOf),
		ObjectProblems: Map(objectProblems, objectProblemOf),
		Issuers:        append([]summary.Issuer{}, l.Issuers()...),
		Certificates:   append([]summary.Certificate{}, l.Certificates()...),
		Recent:         Map(l.Engine.Recent(), appliedOf),
	}
	s.ProblemList = slices.Concat(l.FirstSeen.setSince(s.installProblems()), s.certificateProblems(), Map(objectProblems, problemOfObject))
	if s.Leader { // On a standby, what was recorded in its last term is out of date.
		s.addRecorded(l.Recorded())
	}
	slices.SortFunc(s.ProblemList, problem.Compare)

	moveToFront(s.Providers, func(p Provider) bool { return p.FirstError() != "" })
	slices.SortFunc(s.Issuers, func(a, b summary.Issuer) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	moveToFront(s.Issuers, func(i summary.Issuer) bool { return i.Reason != "" })
	slices.SortFunc(s.Certificates, func(a, b summary.Certificate) int {
		return cmp.Or(a.NotAfter.Compare(b.NotAfter), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	moveToFront(s.Certificates, func(c summary.Certificate) bool { return ToneOf(CertificateState(c)) == Bad })
	return s
}

// describe sorts names, and describes those from position from up to position to. It overwrites names.
func (l Live) describe(names []engine.NameState, from, to int) []Name {
	return Map(l.Engine.NameStatuses(subslice(sortFirst(names, to), from, to)), nameOf)
}

// sortFirst returns at least the first n names in order, without sorting all. It overwrites names.
func sortFirst(names []engine.NameState, n int) []engine.NameState {
	first := names
	if n > 0 && n < len(names)/4 {
		first = names[:0]
		var last *engine.NameState
		for _, name := range names {
			if last != nil && name.Compare(*last) > 0 {
				continue
			}
			if first = append(first, name); len(first) == 2*n {
				slices.SortFunc(first, engine.NameState.Compare)
				first, last = first[:n], new(first[n-1])
			}
		}
	}
	slices.SortFunc(first, engine.NameState.Compare)
	return slices.Compact(first) // A search may meet a name twice.
}

// subslice is list[from:to], as far as that exists, and never nil.
func subslice[T any](list []T, from, to int) []T {
	if from >= len(list) {
		return []T{}
	}
	return list[from:min(to, len(list))]
}

func moveToFront[T any](list []T, matches func(T) bool) {
	var first, rest []T
	for _, v := range list {
		if matches(v) {
			first = append(first, v)
		} else {
			rest = append(rest, v)
		}
	}
	copy(list[copy(list, first):], rest)
}
