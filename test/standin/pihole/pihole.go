// Package pihole is a strict stand-in for the API of Pi-hole v6. It shares no code with the provider. No test has compared it with a real server.
package pihole

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/test/lab"
)

const (
	seats       = 16
	restartTime = 50 * time.Millisecond
)

// Server is one Pi-hole.
type Server struct {
	URL, Password string

	mu       sync.Mutex
	lists    map[string][]string
	sessions map[string]bool
	logins   int
	restarts int
	// servedCNAMEs is the list as the resolver last started with it. The API is away until awayUntil.
	servedCNAMEs []string
	awayUntil    time.Time
}

// Start serves until t ends, with lines that a person has entered: hosts, and CNAMEs, which have a comma.
func Start(t lab.T, lines ...string) *Server {
	s := &Server{Password: rand.Text(), lists: map[string][]string{"hosts": {}, "cnameRecords": {}}, sessions: map[string]bool{}}
	for _, line := range lines {
		if strings.Contains(line, ",") {
			s.lists["cnameRecords"] = append(s.lists["cnameRecords"], line)
		} else {
			s.lists["hosts"] = append(s.lists["hosts"], line)
		}
	}
	s.servedCNAMEs = slices.Clone(s.lists["cnameRecords"])
	mux := http.NewServeMux()
	mux.Handle("POST /api/auth", s.handle(s.logIn))
	mux.Handle("DELETE /api/auth", s.handle(func(r *http.Request) (int, any) {
		delete(s.sessions, r.Header.Get("X-FTL-SID"))
		return http.StatusNoContent, nil
	}))
	mux.Handle("GET /api/config/dns/{list}", s.handle(func(r *http.Request) (int, any) {
		return http.StatusOK, map[string]any{"config": map[string]any{"dns": map[string]any{r.PathValue("list"): s.lists[r.PathValue("list")]}}}
	}))
	mux.Handle("/api/config/dns/{list}/{line}", s.handle(s.write))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Served returns the lines that the resolver answers from, sorted.
func (s *Server) Served() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(slices.Values(slices.Concat(s.lists["hosts"], s.servedCNAMEs)))
}

// Counts returns the attempts to log in, the open sessions and the resolver's restarts.
func (s *Server) Counts() (logins, sessions, restarts int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logins, len(s.sessions), s.restarts
}

// EndSessions lets every session lapse.
func (s *Server) EndSessions() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.sessions)
}

func problem(status int, key, message string) (int, any) {
	return status, map[string]any{"error": map[string]any{"key": key, "message": message, "hint": nil}, "took": time.Now().Nanosecond()}
}

func (s *Server) handle(answer func(*http.Request) (int, any)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if time.Now().Before(s.awayUntil) {
			panic(http.ErrAbortHandler)
		}
		status, reply := problem(http.StatusUnauthorized, "unauthorized", "Unauthorized")
		if r.Method == http.MethodPost || s.sessions[r.Header.Get("X-FTL-SID")] {
			status, reply = answer(r)
		}
		if w.WriteHeader(status); reply != nil {
			_ = json.NewEncoder(w).Encode(reply) // fails only if the client has left
		}
	}
}

func (s *Server) logIn(r *http.Request) (int, any) {
	s.logins++
	var body struct{ Password string }
	switch {
	case json.NewDecoder(r.Body).Decode(&body) != nil || body.Password != s.Password:
		return http.StatusUnauthorized, map[string]any{"session": map[string]any{"valid": false, "sid": nil, "message": "password incorrect"}}
	case len(s.sessions) >= seats:
		return problem(http.StatusTooManyRequests, "api_seats_exceeded", "API seats exceeded")
	}
	id := rand.Text()
	s.sessions[id] = true
	return http.StatusOK, map[string]any{"session": map[string]any{"valid": true, "sid": id}}
}

var validLine = map[string]*regexp.Regexp{
	"hosts":        regexp.MustCompile(`^[0-9a-f.:]+( [\w.-]+)+$`),
	"cnameRecords": regexp.MustCompile(`^[\w.-]+(,[\w.-]+)+$`),
}

func (s *Server) write(r *http.Request) (int, any) {
	list, line := r.PathValue("list"), r.PathValue("line")
	name, _, _ := strings.Cut(line, ",")
	status := http.StatusCreated
	switch at := slices.Index(s.lists[list], line); {
	case r.Method == http.MethodDelete && at < 0:
		return problem(http.StatusNotFound, "not_found", "Item not found")
	case r.Method == http.MethodDelete:
		s.lists[list], status = slices.Delete(s.lists[list], at, at+1), http.StatusNoContent
	case at >= 0:
		return problem(http.StatusBadRequest, "bad_request", "Item already present")
	case r.Method != http.MethodPut || validLine[list] == nil || !validLine[list].MatchString(line):
		return problem(http.StatusBadRequest, "bad_request", "Invalid value")
	case slices.ContainsFunc(s.lists[list], func(other string) bool { return strings.HasPrefix(other, name+",") }):
		return problem(http.StatusBadRequest, "bad_request", "Invalid configuration: duplicate CNAME")
	default:
		s.lists[list] = append(s.lists[list], line)
	}
	if list == "cnameRecords" && r.FormValue("restart") != "false" {
		s.servedCNAMEs, s.awayUntil = slices.Clone(s.lists[list]), time.Now().Add(restartTime)
		s.restarts++
	}
	return status, nil
}
