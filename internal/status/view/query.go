package view

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// MaxSearch is the longest search, in bytes.
const MaxSearch = 1024

// Query narrows a Status. The zero value keeps all of it.
type Query struct {
	// Search holds words that must all occur in an entry, in any letter case.
	Search string
	// State keeps only the names in that state.
	State State
}

// ParseQuery reads the parameters search and state.
func ParseQuery(values url.Values) (Query, error) {
	q, state := Query{Search: strings.TrimSpace(values.Get("search"))}, values.Get("state")
	if len(q.Search) > MaxSearch {
		return Query{}, fmt.Errorf("the search is longer than %d bytes", MaxSearch)
	}
	for _, s := range States() {
		if strings.EqualFold(state, string(s)) {
			q.State = s
		}
	}
	if state != "" && q.State == "" {
		return Query{}, fmt.Errorf("%.40q is not a state: write failed, waiting, pending or published", state)
	}
	return q, nil
}

// Values is the inverse of ParseQuery.
func (q Query) Values() url.Values {
	values := url.Values{}
	if q.Search != "" {
		values.Set("search", q.Search)
	}
	if q.State != "" {
		values.Set("state", string(q.State))
	}
	return values
}

// Filter takes out of s what the query does not ask for.
func (q Query) Filter(s *Status) {
	words := strings.Fields(strings.ToLower(q.Search))
	for i, word := range words {
		if name, err := record.ParseName(word); err == nil {
			words[i] = string(name) // Punycode, and no final dot.
		}
	}
	lacks := func(texts ...string) bool {
		text := strings.ToLower(strings.Join(texts, " "))
		return slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(text, w) })
	}
	s.Names = slices.DeleteFunc(s.Names, func(n Name) bool {
		return q.State != "" && n.State != q.State || len(words) > 0 && lacks(n.searchable()...)
	})
	s.Certificates = slices.DeleteFunc(s.Certificates, func(c summary.Certificate) bool {
		return lacks(c.Namespace+"/"+c.Name, strings.Join(c.Names, " "), c.Issuer, c.Reason)
	})
	s.ObjectProblems = slices.DeleteFunc(s.ObjectProblems, func(p ObjectProblem) bool { return lacks(p.Object.String(), p.Reason, p.Message) })
	s.Recent = slices.DeleteFunc(s.Recent, func(c Change) bool { return lacks(string(c.Name), c.Provider, c.Data()) })
}

func (n Name) searchable() []string {
	texts := []string{string(n.Name)}
	for _, c := range n.Claims {
		texts = append(append(texts, c.Object.String(), c.Provider, c.Reason), c.Targets...)
	}
	return texts
}

// Summarize puts problems first, and counts them and the names.
func (s *Status) Summarize() {
	order := States()
	slices.SortFunc(s.Names, func(a, b Name) int {
		return cmp.Or(slices.Index(order, a.State)-slices.Index(order, b.State), cmp.Compare(a.Name, b.Name))
	})
	troubledFirst(s.Providers, func(p Provider) bool { return p.Fault() != "" })
	slices.SortFunc(s.Certificates, func(a, b summary.Certificate) int {
		return cmp.Or(a.NotAfter.Compare(b.NotAfter), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	troubledFirst(s.Certificates, func(c summary.Certificate) bool { return CertificateState(c) == "Failed" })

	s.Counts = map[State]int{Failed: 0, Waiting: 0, Pending: 0, Published: 0}
	for _, n := range s.Names {
		s.Counts[n.State]++
	}
	s.Problems = s.Counts[Failed] + s.Counts[Waiting] + len(s.Unread) + len(s.Holds) + len(s.ObjectProblems)
	for _, a := range s.Addresses {
		s.Problems += one(!a.Healthy())
	}
	for _, p := range s.Providers {
		s.Problems += one(p.Fault() != "")
	}
	for _, c := range s.Certificates {
		s.Problems += one(CertificateState(c) == "Failed")
	}
}

func troubledFirst[T any](list []T, troubled func(T) bool) {
	slices.SortStableFunc(list, func(a, b T) int { return one(troubled(b)) - one(troubled(a)) })
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}
