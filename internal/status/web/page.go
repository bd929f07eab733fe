package web

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/status/view"
)

// A page shows this many entries of a list, so that its size does not grow with the cluster.
const (
	pageSize   = 100
	recentSize = 20
)

//go:embed *.html
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"tone":             func(word any) view.Tone { return view.ToneOf(fmt.Sprint(word)) },
	"relative":         view.Relative,
	"count":            view.Count,
	"some":             view.Some,
	"states":           view.States,
	"addressState":     view.AddressState,
	"certificateState": view.CertificateState,
	"expiry":           expiryOf,
	"join":             strings.Join,
}).ParseFS(templateFiles, "*.html"))

// page is the overview or, with an Explanation, the view of one name.
type page struct {
	view.Status
	Query       view.Query
	Explanation *view.Explanation
	// Number counts from 1, and More says that there is a next page.
	Number int
	More   bool
	// Matches counts the names on all pages.
	Matches int
}

func (s *server) page(w http.ResponseWriter, r *http.Request) error {
	values := r.URL.Query()
	query, err := view.ParseQuery(values)
	if err != nil {
		return err
	}
	p := page{Status: s.source.Status(), Query: query}
	if values.Has("name") {
		name, err := record.ParseName(values.Get("name"))
		if err != nil {
			return err
		}
		p.Explanation = new(s.source.Explain(r.Context(), name))
	} else {
		query.Filter(&p.Status)
		number, _ := strconv.Atoi(values.Get("page"))
		p.turnTo(number)
	}
	var html bytes.Buffer
	if err := templates.ExecuteTemplate(&html, "page", p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return nil
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = html.WriteTo(w)
	return nil
}

// turnTo cuts the long lists down to one page, the nearest that exists.
func (p *page) turnTo(number int) {
	last := (max(len(p.Names), len(p.Certificates), len(p.ObjectProblems), 1)-1)/pageSize + 1
	p.Number = min(max(number, 1), last)
	p.More, p.Matches = p.Number < last, len(p.Names)
	p.Names, p.Certificates, p.ObjectProblems = onPage(p.Names, p.Number), onPage(p.Certificates, p.Number), onPage(p.ObjectProblems, p.Number)
	p.Recent = p.Recent[:min(len(p.Recent), recentSize)]
}

func onPage[T any](list []T, number int) []T {
	return list[min((number-1)*pageSize, len(list)):min(number*pageSize, len(list))]
}

// Turn is the link to a page before or after this one. Links are relative, for proxies that add a path.
func (p page) Turn(by int) string {
	values := p.Query.Values()
	values.Set("page", strconv.Itoa(p.Number+by))
	return "?" + values.Encode()
}

// Only is the link that shows only one state, or all again if this page does.
func (p page) Only(state view.State) string {
	if state == p.Query.State {
		state = ""
	}
	return "?" + view.Query{Search: p.Query.Search, State: state}.Values().Encode()
}

// expiry is a bar that empties over the last 90 days of a certificate.
type expiry struct {
	Days int
	Tone view.Tone
}

func expiryOf(c summary.Certificate) expiry {
	left := time.Until(c.NotAfter)
	e := expiry{Days: min(max(int(left.Hours()/24), 1), 90), Tone: view.Good}
	// Lifetimes run from days to years, so what counts is whether the renewal is overdue.
	if renewal := cmp.Or(c.RenewalTime, c.NotAfter); left <= c.NotAfter.Sub(renewal)/3 {
		e.Tone = view.Bad
	} else if time.Now().After(renewal) {
		e.Tone = view.Warn
	}
	return e
}
