// Package adguard is a strict stand-in for the rewrite API of AdGuard Home. It shares no code with the provider. No test has compared it with a real server.
package adguard

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/signpost-dev/signpost/test/lab"
)

const maxFailedLogins = 5

// Server is one AdGuard Home.
type Server struct {
	URL, Username, Password string

	mu           sync.Mutex
	rewrites     []Rewrite
	failedLogins int
}

// Rewrite is one entry.
type Rewrite struct {
	Domain  string `json:"domain"`
	Answer  string `json:"answer"`
	Enabled bool   `json:"enabled"`
}

func (r Rewrite) same(o Rewrite) bool { return r.Domain == o.Domain && r.Answer == o.Answer }

// Start serves until t ends, with entries that a person has made.
func Start(t lab.T, rewrites ...Rewrite) *Server {
	s := &Server{Username: "admin", Password: rand.Text(), rewrites: append([]Rewrite{}, rewrites...)}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Served returns the enabled entries as sorted lines like "www.example.com 192.0.2.1".
func (s *Server) Served() (lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.rewrites {
		if r.Enabled {
			lines = append(lines, r.Domain+" "+r.Answer)
		}
	}
	slices.Sort(lines)
	return lines
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Once blocked, the right password is refused too.
	if user, password, _ := r.BasicAuth(); user != s.Username || password != s.Password || s.failedLogins >= maxFailedLogins {
		s.failedLogins++
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	body := struct {
		Rewrite
		Target, Update Rewrite
	}{Rewrite: Rewrite{Enabled: true}, Update: Rewrite{Enabled: true}}
	if r.Method != http.MethodGet && (r.Header.Get("Content-Type") != "application/json" || json.NewDecoder(r.Body).Decode(&body) != nil) {
		http.Error(w, "only content-type application/json is allowed", http.StatusUnsupportedMediaType)
		return
	}
	switch r.Method + " " + r.URL.Path {
	case "GET /control/rewrite/list":
		_ = json.NewEncoder(w).Encode(s.rewrites) // fails only if the client has left
	case "POST /control/rewrite/add": // it takes duplicates
		body.Domain = strings.ToLower(body.Domain)
		s.rewrites = append(s.rewrites, body.Rewrite)
	case "POST /control/rewrite/delete":
		s.rewrites = slices.DeleteFunc(s.rewrites, body.same)
	case "PUT /control/rewrite/update":
		if i := slices.IndexFunc(s.rewrites, body.Target.same); i >= 0 {
			s.rewrites[i] = body.Update
		} else {
			http.Error(w, "target rule not found", http.StatusBadRequest)
		}
	default:
		http.NotFound(w, r)
	}
}
