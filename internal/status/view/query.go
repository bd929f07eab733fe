package view

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/base/problem"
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
	// Pages, if set, cuts the long lists down to one page each.
	Pages *Pages
}

// Pages says which page of each list is wanted.
type Pages struct{ Problems, Names, Certificates Page }

// Page is one page of a list. The zero value is the whole list.
type Page struct {
	// Number counts from 1.
	Number, Size int
}

// Nearest is the page's number, limited to the pages that a list of that length has.
func (p Page) Nearest(length int) int { return max(1, min(p.Number, (length+p.Size-1)/p.Size)) }

func (p Page) bounds(length int) (from, to int) {
	if p.Size == 0 {
		return 0, length
	}
	return (p.Nearest(length) - 1) * p.Size, p.Nearest(length) * p.Size
}

// Matches counts what a query found, on all pages.
type Matches struct {
	Problems, Names, Certificates int
	// States counts the names that the search found, whichever state was asked for.
	States map[State]int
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

// ParseHost reads a name, also where it is the host of a URL, with or without a scheme.
func ParseHost(text string) (record.Name, error) {
	name, err := record.ParseName(text)
	if text = strings.TrimSpace(text); err == nil {
		return name, nil
	}
	hasScheme := strings.Contains(text, "://")
	if !hasScheme {
		text = "//" + text
	}
	// Without a scheme or a dot, it may as well be NAMESPACE/NAME.
	if u, bad := url.Parse(text); bad == nil && (hasScheme || strings.Contains(u.Hostname(), ".")) {
		if name, bad := record.ParseName(u.Hostname()); bad == nil {
			return name, nil
		}
	}
	return "", err
}

// words splits the search, in lower case. A URL becomes its host. A word in Unicode is not turned into
// punycode, because the punycode of a part of a name is not a part of the name's punycode.
func (q Query) words() []string {
	words := strings.Fields(strings.ToLower(q.Search))
	for i, word := range words {
		if name, err := ParseHost(word); err == nil && strings.Contains(word, "xn--") {
			words[i] = string(name)
		} else if err == nil {
			words[i] = name.Unicode()
		}
	}
	return words
}

// filter takes out the entries that lack a word. The engine does that for the names.
func (s *Status) filter(words []string) {
	if len(words) == 0 {
		return
	}
	lacks := func(words []string, texts ...string) bool {
		text := strings.ToLower(strings.Join(texts, " "))
		return slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(text, w) })
	}
	found := map[string]bool{}
	s.Certificates = slices.DeleteFunc(s.Certificates, func(c summary.Certificate) bool {
		uncovered := slices.DeleteFunc(slices.Clone(words), func(w string) bool { return c.Covers(record.ShownName(w)) })
		if lacks(uncovered, slices.Concat([]string{CertificateName(c), c.Issuer, c.Reason, CertificateState(c)}, c.Names, CertificateNames(c))...) {
			return true
		}
		found[CertificateName(c)] = true
		return false
	})
	s.ProblemList = slices.DeleteFunc(s.ProblemList, func(p problem.Problem) bool {
		return (p.Kind != problem.Certificate || !found[p.Name]) && lacks(words, p.Subject(), p.Reason, p.Message)
	})
	s.Issuers = slices.DeleteFunc(s.Issuers, func(i summary.Issuer) bool { return lacks(words, i.Kind+"/"+i.Name, IssuerName(i), i.Reason) })
	s.ObjectProblems = slices.DeleteFunc(s.ObjectProblems, func(p ObjectProblem) bool { return lacks(words, p.Object.String(), p.Reason, p.Message) })
	s.Recent = slices.DeleteFunc(s.Recent, func(c Change) bool { return lacks(words, string(c.Name), c.Name.Unicode(), c.Provider, c.Data()) })
}
