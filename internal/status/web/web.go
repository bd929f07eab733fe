// Package web serves the status page and its JSON API. Both only read.
package web

import (
	"context"
	"embed"
	"encoding/json"
	"net/http"

	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/status/view"
)

// Source is the running operator, as far as the page needs it.
type Source interface {
	// Status returns lists that the caller may change.
	Status() view.Status
	Explain(context.Context, record.Name) view.Explanation
	Doctor(context.Context) view.Diagnosis
}

// maxRequests are worked on at once; more are refused. Each holds a copy of all names.
const maxRequests = 16

//go:embed assets
var assets embed.FS

// Mount adds the page and the API to mux. They answer loopback callers, and anyone who asks for one of hosts.
func Mount(mux *http.ServeMux, source Source, hosts []string) {
	s := &server{source, make(chan struct{}, maxRequests)}
	mux.Handle("GET /{$}", guard(hosts, s.limit(s.page)))
	mux.Handle("GET /assets/{file}", guard(hosts, http.FileServerFS(assets)))
	mux.Handle("GET /api/v1/status", guard(hosts, s.limit(s.status)))
	mux.Handle("GET /api/v1/names/{name}", guard(hosts, s.limit(s.explain)))
	mux.Handle("GET /api/v1/doctor", guard(hosts, s.limit(s.doctor)))
}

type server struct {
	source Source
	slots  chan struct{}
}

// limit serves a handler, whose error means a bad request.
func (s *server) limit(handle func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case s.slots <- struct{}{}:
			defer func() { <-s.slots }()
			if err := handle(w, r); err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
			}
		default:
			w.Header().Set("Retry-After", "1")
			http.Error(w, "Too many requests at once; try again.", http.StatusTooManyRequests)
		}
	})
}

func (s *server) status(w http.ResponseWriter, r *http.Request) error {
	query, err := view.ParseQuery(r.URL.Query())
	if err != nil {
		return err
	}
	status := s.source.Status()
	query.Filter(&status)
	writeJSON(w, status)
	return nil
}

func (s *server) explain(w http.ResponseWriter, r *http.Request) error {
	name, err := record.ParseName(r.PathValue("name"))
	if err == nil {
		writeJSON(w, s.source.Explain(r.Context(), name))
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
