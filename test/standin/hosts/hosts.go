// Package hosts has strict stand-ins for the smaller DNS hosts, each with one zone. They follow
// the APIs' descriptions and share no code with the provider. No test has compared them with the services.
package hosts

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/nameserver"
)

// Server is one account.
type Server struct {
	// URL is the API's, and DNS a name server that has each change at once.
	URL, DNS string
	Token    string

	zone string
	mu   sync.Mutex
	rows []row
	made int
}

// row is one record. Its name is relative, and fields is how the API lists it.
type row struct {
	id     int
	name   string
	rr     dns.RR
	fields map[string]any
}

type answer func(*http.Request) (status int, reply any)

// start serves the routes, behind a check of the bearer token.
func (s *Server) start(t lab.T, prefix string, routes map[string]answer) *Server {
	t.Helper()
	mux := http.NewServeMux()
	for pattern, answer := range routes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			status, reply := problem(http.StatusUnauthorized, "Unable to authenticate you")
			if r.Header.Get("Authorization") == "Bearer "+s.Token {
				status, reply = answer(r)
			}
			if w.WriteHeader(status); reply != nil {
				_ = json.NewEncoder(w).Encode(reply) // fails only if the client has left
			}
		})
	}
	server := httptest.NewServer(http.StripPrefix(prefix, mux))
	t.Cleanup(server.Close)
	s.URL, s.Token = server.URL+prefix, rand.Text()
	s.DNS = nameserver.Serve(t, func(query *dns.Msg) *dns.Msg { return nameserver.Answer(query, s.zone, s.records()) })
	return s
}

func problem(status int, message string) (int, any) {
	return status, map[string]any{"code": status, "message": message}
}

func (s *Server) owner(name string) string { return strings.TrimPrefix(name+"."+s.zone+".", "@.") }

// admits reports whether a record can stand beside the others, the one with its id aside.
func (s *Server) admits(r row) bool {
	isCNAME := func(r row) bool { return r.rr.Header().Rrtype == dns.TypeCNAME }
	return r.rr != nil && (r.rr.Header().Rrtype != dns.TypeNS || !strings.HasPrefix(r.name, "*")) &&
		!slices.ContainsFunc(s.rows, func(o row) bool { return o.id != r.id && o.name == r.name && (isCNAME(o) || isCNAME(r)) })
}

func (s *Server) records() []dns.RR {
	s.mu.Lock()
	defer s.mu.Unlock()
	records := []dns.RR{&dns.NS{Hdr: dns.RR_Header{Name: s.owner("@"), Rrtype: dns.TypeNS, Class: dns.ClassINET}, Ns: s.owner("ns")}}
	for _, r := range s.rows {
		records = append(records, r.rr)
	}
	return records
}

// Records describes the zone; see nameserver.Lines.
func (s *Server) Records() []string { return nameserver.Lines(s.zone, s.records()) }
