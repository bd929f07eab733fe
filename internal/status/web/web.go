// Package web serves the status page and its JSON API. Both only read.
package web

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/status/view"
)

// Source is the running operator, as far as the page needs it.
type Source interface {
	Status(view.Query) view.Status
	Explain(context.Context, record.Name) view.Explanation
	ExplainCertificate(name string) (view.CertificateExplanation, error)
	Doctor(context.Context) view.Diagnosis
}

// maxRequests limits the requests that are served at once, since each may hold a copy of all names.
const maxRequests = 16

//go:embed assets
var assets embed.FS

// Mount adds the page and the API to mux. They answer loopback callers, and anyone who asks for one of hosts.
func Mount(mux *http.ServeMux, source Source, hosts []string) {
	s := &server{source, make(chan struct{}, maxRequests)}
	mux.Handle("GET /{$}", restrictCallers(hosts, s.limit(s.page)))
	mux.Handle("GET /assets/{file}", restrictCallers(hosts, http.FileServerFS(assets)))
	mux.Handle("GET /api/v1/status", restrictCallers(hosts, s.limit(s.status)))
	mux.Handle("GET /api/v1/names/{name}", restrictCallers(hosts, s.limit(s.explain)))
	mux.Handle("GET /api/v1/certificates/{name...}", restrictCallers(hosts, s.limit(s.explainCertificate)))
	mux.Handle("/", restrictCallers(hosts, s.limit(notFound)))
	mux.Handle("GET /api/v1/doctor", restrictCallers(hosts, s.limit(s.doctor)))
}

type server struct {
	source Source
	slots  chan struct{}
}

// limit runs a handler unless maxRequests are running. An error from the handler means a bad request.
func (s *server) limit(handle func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case s.slots <- struct{}{}:
			defer func() { <-s.slots }()
			if err := handle(w, r); err != nil {
				writeError(w, r, err)
			}
		default:
			w.Header().Set("Retry-After", "1")
			http.Error(w, "Too many requests at once; try again.", http.StatusTooManyRequests)
		}
	})
}

var errNoPage = errors.New("there is no such page")

func notFound(w http.ResponseWriter, r *http.Request) error {
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return errNoPage
	}
	w.Header().Set("Allow", "GET, HEAD")
	http.Error(w, "The status page is read-only.", http.StatusMethodNotAllowed)
	return nil
}

// writeError answers a script with plain text, and a person with a page that leads back.
func writeError(w http.ResponseWriter, r *http.Request, err error) {
	code := http.StatusBadRequest
	if errors.Is(err, errNoPage) || errors.Is(err, view.ErrNoCertificate) {
		code = http.StatusNotFound
	}
	if strings.HasPrefix(r.URL.Path, "/api/") {
		http.Error(w, err.Error(), code)
		return
	}
	writePage(w, code, page{Error: err.Error(), Root: "./" + strings.Repeat("../", strings.Count(r.URL.EscapedPath(), "/")-1)})
}

func (s *server) status(w http.ResponseWriter, r *http.Request) error {
	query, err := view.ParseQuery(r.URL.Query())
	if err != nil {
		return err
	}
	writeJSON(w, s.source.Status(query))
	return nil
}

func (s *server) explain(w http.ResponseWriter, r *http.Request) error {
	name, err := view.ParseHost(r.PathValue("name"))
	if err == nil {
		writeJSON(w, s.source.Explain(r.Context(), name))
	}
	return err
}

func (s *server) explainCertificate(w http.ResponseWriter, r *http.Request) error {
	e, err := s.source.ExplainCertificate(r.PathValue("name"))
	if err == nil {
		writeJSON(w, e)
	}
	return err
}

func (s *server) doctor(w http.ResponseWriter, r *http.Request) error {
	writeJSON(w, s.source.Doctor(r.Context()))
	return nil
}

func writeJSON(w http.ResponseWriter, v any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(v) // It fails only if the caller has left.
}
