// Package webhook is a stand-in for a sidecar that speaks external-dns's
// provider protocol, with the habits that real ones have.
package webhook

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/test/lab"
)

const mediaType = "application/external.dns.webhook+json;version=1"

// Endpoint is a record set on the wire.
type Endpoint struct {
	Name       string     `json:"dnsName"`
	Type       string     `json:"recordType"`
	Targets    []string   `json:"targets"`
	TTL        int64      `json:"recordTTL,omitempty"`
	ID         string     `json:"setIdentifier,omitempty"`
	Properties []Property `json:"providerSpecific,omitempty"`
	// Labels carry the backend's id of the set, which a deletion must repeat.
	Labels map[string]string `json:"labels,omitempty"`
}

// Property is an option that only the backend knows.
type Property struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Habits are how a sidecar behaves. With none it holds anything under any name.
// Like most real ones, it applies a batch item by item and stops at the first failure.
type Habits struct {
	// Include and Exclude are its domain filter.
	Include, Exclude []string
	// Pattern is its filter as a regular expression.
	Pattern string
	// Hides stores such an endpoint and never lists it.
	Hides func(Endpoint) bool
	// Unlocked reads all records, edits them and writes them all back, so that of two overlapping batches one is lost.
	Unlocked bool
	// Refuses fails the batch at such an endpoint, with HTTP 500 and no reason.
	Refuses func(Endpoint) bool
	// Ignores reports success for such an endpoint, and stores nothing.
	Ignores func(Endpoint) bool
	// Adjusts answers /adjustendpoints for one endpoint.
	Adjusts func(Endpoint) []Endpoint
	// NoTTL lists every endpoint without its TTL.
	NoTTL bool
	// Singly lists each target as an endpoint of its own.
	Singly bool
	// Down answers HTTP 500 to every call but the first of the protocol.
	Down bool
}

// IsTXT is for Refuses and Ignores.
func IsTXT(e Endpoint) bool { return e.Type == "TXT" }

// IsWildcard is for Refuses and Ignores.
func IsWildcard(e Endpoint) bool { return strings.HasPrefix(e.Name, "*") }

// Server is one sidecar.
type Server struct {
	URL string

	mu       sync.Mutex
	habits   Habits
	held     []Endpoint
	made     int
	posts    int
	listings int
}

// Start serves until t ends.
func Start(t lab.T, habits Habits) *Server {
	s := &Server{habits: habits}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", s.handle(s.negotiate))
	mux.Handle("GET /records", s.handle(s.list))
	mux.Handle("POST /adjustendpoints", s.handle(s.adjust))
	mux.Handle("POST /records", s.handle(s.apply))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// SetHabits replaces the habits.
func (s *Server) SetHabits(habits Habits) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.habits = habits
}

// Add stores an endpoint as a person would.
func (s *Server) Add(e Endpoint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store(e)
}

// Posts counts the batches so far.
func (s *Server) Posts() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.posts
}

// Listings counts the listings so far.
func (s *Server) Listings() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listings
}

// Find returns the endpoint with that name and type, or the zero one.
func (s *Server) Find(name, recordType string) Endpoint {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := s.index(Endpoint{Name: name, Type: recordType}); i >= 0 {
		return s.held[i]
	}
	return Endpoint{}
}

// Records returns sorted lines like "www.example.com A 192.0.2.1".
func (s *Server) Records() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var lines []string
	for _, e := range s.held {
		for _, target := range e.Targets {
			lines = append(lines, e.Name+" "+e.Type+" "+target)
		}
	}
	slices.Sort(lines)
	return lines
}

func (s *Server) handle(answer func(*json.Decoder) (reply any, status int)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch post := r.Method == http.MethodPost; {
		case post && r.Header.Get("Content-Type") != mediaType:
			w.WriteHeader(http.StatusUnsupportedMediaType)
		case !post && r.Header.Get("Accept") != mediaType:
			w.WriteHeader(http.StatusNotAcceptable)
		case s.habits.Down && r.URL.Path != "/":
			w.WriteHeader(http.StatusInternalServerError)
		default:
			body := json.NewDecoder(r.Body)
			body.DisallowUnknownFields()
			reply, status := answer(body)
			w.Header().Set("Content-Type", mediaType)
			if w.WriteHeader(status); reply != nil {
				_ = json.NewEncoder(w).Encode(reply)
			}
		}
	}
}

func (s *Server) negotiate(*json.Decoder) (any, int) {
	return map[string]any{"include": s.habits.Include, "exclude": s.habits.Exclude, "regexInclude": s.habits.Pattern}, http.StatusOK
}

func (s *Server) list(*json.Decoder) (any, int) {
	// An empty backend answers null, as a nil slice in a Go sidecar does.
	var listed []Endpoint
	s.listings++
	for _, e := range s.held {
		if s.habits.Hides != nil && s.habits.Hides(e) {
			continue
		}
		if !s.habits.Singly {
			listed = append(listed, e)
			continue
		}
		for targets := range slices.Chunk(e.Targets, 1) {
			e.Targets = targets
			listed = append(listed, e)
		}
	}
	return listed, http.StatusOK
}

func (s *Server) adjust(body *json.Decoder) (any, int) {
	var asked, adjusted []Endpoint
	if body.Decode(&asked) != nil {
		return nil, http.StatusBadRequest
	}
	if s.habits.Adjusts == nil {
		return asked, http.StatusOK
	}
	for _, e := range asked {
		adjusted = append(adjusted, s.habits.Adjusts(e)...)
	}
	return adjusted, http.StatusOK
}

func (s *Server) apply(body *json.Decoder) (any, int) {
	s.posts++
	var batch struct{ Create, UpdateOld, UpdateNew, Delete []Endpoint }
	if body.Decode(&batch) != nil || len(batch.UpdateOld) != len(batch.UpdateNew) {
		return nil, http.StatusBadRequest
	}
	if s.habits.Unlocked {
		read := slices.Clone(s.held)
		s.mu.Unlock()
		time.Sleep(20 * time.Millisecond) // the round trip to its backend
		s.mu.Lock()
		s.held = read
	}
	// An update is a deletion and then a creation, so a failure can fall between them.
	for _, e := range slices.Concat(batch.Delete, batch.UpdateOld) {
		i := s.index(e)
		if i < 0 || !reflect.DeepEqual(s.held[i], e) {
			return nil, http.StatusInternalServerError
		}
		s.held = slices.Delete(s.held, i, i+1)
	}
	for _, e := range slices.Concat(batch.UpdateNew, batch.Create) {
		if !s.takes(e) {
			return nil, http.StatusInternalServerError
		}
		if s.habits.Ignores == nil || !s.habits.Ignores(e) {
			s.store(e)
		}
	}
	return nil, http.StatusNoContent
}

func (s *Server) takes(e Endpoint) bool {
	clashes := func(o Endpoint) bool { return o.Name == e.Name && (o.Type == "CNAME") != (e.Type == "CNAME") }
	return len(e.Targets) > 0 && !strings.HasSuffix(e.Name, ".") && s.index(e) < 0 && !slices.ContainsFunc(s.held, clashes) &&
		(s.habits.Refuses == nil || !s.habits.Refuses(e))
}

func (s *Server) store(e Endpoint) {
	s.made++
	if e.Labels = map[string]string{"id": fmt.Sprint(s.made)}; s.habits.NoTTL {
		e.TTL = 0
	}
	s.held = append(s.held, e)
}

func (s *Server) index(e Endpoint) int {
	return slices.IndexFunc(s.held, func(o Endpoint) bool { return o.Name == e.Name && o.Type == e.Type && o.ID == e.ID })
}
