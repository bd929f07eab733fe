package web

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/status/view"
)

// A page shows this many entries of a list, so that its size does not grow with the cluster.
const (
	pageSize     = 100
	problemsSize = 10
	recentSize   = 20
)

// The parameters that hold each list's page number.
const (
	namesPage        = "page"
	problemsPage     = "problems"
	certificatesPage = "certificates"
)

//go:embed *.html
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"tone":             func(word any) view.Tone { return view.ToneOf(fmt.Sprint(word)) },
	"relative":         view.RelativeTime,
	"count":            view.Count,
	"some":             view.JoinFew,
	"states":           view.States,
	"subject":          view.Subject,
	"addressState":     view.AddressState,
	"addressTimeline":  addressTimeline,
	"certificateName":  view.CertificateName,
	"certificateNames": view.CertificateNames,
	"certificateState": view.CertificateState,
	"issuerName":       view.IssuerName,
	"issuerState":      view.IssuerState,
	"lifetime":         lifetimeOf,
	"join":             strings.Join,
}).ParseFS(templateFiles, "*.html"))

// page is an error, the view of one name or certificate, or else the overview.
type page struct {
	view.Status
	Query       view.Query
	Explanation *view.Explanation
	Certificate *view.CertificateExplanation
	Error       string
	// Root leads from the page's path to the overview's. Links are relative, for proxies that add a path.
	Root string
	// listQuery is the reader's search, state and page numbers. Links carry it, so that the way back leads to the same list.
	listQuery url.Values
}

func (s *server) page(w http.ResponseWriter, r *http.Request) (err error) {
	values, p := r.URL.Query(), page{Root: "./"}
	if p.Query, err = view.ParseQuery(values); err != nil {
		return err
	}
	p.listQuery = p.Query.Values()
	pageOf := func(parameter string, size int) view.Page {
		number, _ := strconv.Atoi(values.Get(parameter))
		if number > 1 {
			p.listQuery.Set(parameter, strconv.Itoa(number))
		}
		return view.Page{Number: number, Size: size}
	}
	p.Query.Pages = &view.Pages{Problems: pageOf(problemsPage, problemsSize), Names: pageOf(namesPage, pageSize), Certificates: pageOf(certificatesPage, pageSize)}
	p.Status = s.source.Status(p.Query)
	p.Recent = p.Recent[:min(len(p.Recent), recentSize)]
	switch {
	case values.Has("name"):
		name, err := view.ParseHost(values.Get("name"))
		if err != nil {
			return err
		}
		p.Explanation = new(s.source.Explain(r.Context(), name))
		p.Certificates, p.Recent = p.Explanation.Certificates, p.Explanation.Recent
	case values.Has("certificate"):
		e, err := s.source.ExplainCertificate(values.Get("certificate"))
		if err != nil {
			return err
		}
		p.Certificate, p.Certificates = &e, append(p.Certificates[:0], e.Certificate)
	}
	writePage(w, http.StatusOK, p)
	return nil
}

func writePage(w http.ResponseWriter, code int, p page) {
	var html bytes.Buffer
	if err := templates.ExecuteTemplate(&html, "page", &p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(code)
	_, _ = html.WriteTo(w)
}

// link is the URL of the present list with some parameters changed. They come as key and value; an empty value removes the key.
func (p *page) link(anchor string, parameters ...string) string {
	values := url.Values{}
	maps.Copy(values, p.listQuery)
	for i := 0; i < len(parameters); i += 2 {
		if values.Set(parameters[i], parameters[i+1]); parameters[i+1] == "" {
			values.Del(parameters[i])
		}
	}
	return (&url.URL{RawQuery: values.Encode(), ForceQuery: true, Fragment: anchor}).String()
}

// Back leads to the overview as the reader left it, at the element with that id.
func (p *page) Back(id string) string { return p.link(id) }

func (p *page) ToName(name record.Name) string { return p.link("", "name", string(name)) }

func (p *page) ToCertificate(name string) string { return p.link("", "certificate", name) }

// ToState leads to the names in one state or, if the page already shows only those, to all names.
func (p *page) ToState(state view.State) string {
	if state == p.Query.State {
		state = ""
	}
	return p.link("names", "state", string(state), namesPage, "")
}

// ToProblem leads to the view that has most to say about it.
func (p *page) ToProblem(about problem.Problem) string {
	switch about.Kind {
	case problem.Name:
		return p.ToName(record.Name(about.Name))
	case problem.Certificate:
		return p.ToCertificate(about.Name)
	case problem.Address:
		return "?#address-" + about.Name
	case problem.Provider, problem.Zone:
		return "?#providers"
	case problem.Reading:
		return "?" + view.Query{Search: about.Reason}.Values().Encode()
	case problem.Issuer:
		kind, _, _ := strings.Cut(about.Object, " ")
		about.Name = kind + "/" + about.Name[strings.Index(about.Name, "/")+1:] // As its certificates name it.
	}
	return "?" + view.Query{Search: about.Name}.Values().Encode()
}

// SearchedName is the search, if it is a name that the list does not show. It may still be explained.
func (p *page) SearchedName() record.Name {
	name, err := view.ParseHost(p.Query.Search)
	if err != nil || name.Parent().Parent() == "" && len(p.Names) > 0 || name.Parent() == "" {
		return ""
	}
	for _, n := range p.Names {
		if n.Name == name {
			return ""
		}
	}
	return name
}

// pager is the navigation below a list that has several pages.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

// Pager is nil for a list that fits on one page. list is the id of its section.
func (p *page) Pager(list string) *pager {
	parameter, at, total := namesPage, p.Query.Pages.Names, p.Matches.Names
	switch list {
	case "problems":
		parameter, at, total = problemsPage, p.Query.Pages.Problems, p.Matches.Problems
	case "certificates":
		parameter, at, total = certificatesPage, p.Query.Pages.Certificates, p.Matches.Certificates
	}
	if total <= at.Size || p.Explanation != nil || p.Certificate != nil {
		return nil
	}
	number := at.Nearest(total)
	nav := &pager{First: (number-1)*at.Size + 1, Last: min(number*at.Size, total), Total: total}
	if number > 1 {
		nav.Previous = p.link(list, parameter, strconv.Itoa(number-1))
	}
	if nav.Last < total {
		nav.Next = p.link(list, parameter, strconv.Itoa(number+1))
	}
	return nav
}
