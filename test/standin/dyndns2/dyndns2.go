// Package dyndns2 is a stand-in for a dynamic DNS service that speaks the update protocol of DynDNS.
package dyndns2

import (
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/signpost-dev/signpost/test/lab"
)

// NoContent is for Force: the reply is HTTP 204.
const NoContent = "204"

// Server is one account.
type Server struct {
	URL, Username, Password string

	mu       sync.Mutex
	hosts    map[string]string // to its myip
	requests []url.Values
	forced   string
}

// Start serves an account with the hosts until t ends.
func Start(t lab.T, hosts ...string) *Server {
	s := &Server{Username: "home", Password: rand.Text(), hosts: map[string]string{}}
	for _, host := range hosts {
		s.hosts[host] = ""
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /nic/update", func(w http.ResponseWriter, r *http.Request) {
		reply := s.update(r)
		if reply == NoContent {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		if reply == "badauth" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, reply+"\r\n")
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func (s *Server) update(r *http.Request) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r.URL.Query())
	host, myip := r.FormValue("hostname"), r.FormValue("myip")
	if r.Form.Has("myipv4") || r.FormValue("myipv6") == "preserve" {
		myip = s.asDeSEC(host, r.Form)
	}
	user, password, _ := r.BasicAuth()
	switch held, known := s.hosts[host]; {
	case s.forced != "":
		return s.forced
	case user != s.Username || password != s.Password:
		return "badauth"
	case !strings.Contains(r.UserAgent(), " "), !addresses(myip):
		return "badagent"
	case !known:
		return "nohost"
	case held == myip:
		return "nochg " + myip
	}
	s.hosts[host] = myip
	return "good " + myip
}

// asDeSEC is what a host holds after an update in deSEC's dialect: each family comes from the
// first of its parameters that has a value for it, and one without a value is deleted.
func (s *Server) asDeSEC(host string, query url.Values) string {
	var kept []string
	for i, parameters := range [][]string{{"myip", "myipv4"}, {"myipv6", "myip"}} {
		var offered []string
		for _, parameter := range parameters {
			offered = append(offered, strings.Split(strings.Replace(query.Get(parameter), "preserve", s.hosts[host], 1), ",")...)
		}
		if at := slices.IndexFunc(offered, func(a string) bool { return a != "" && strings.Contains(a, ":") == (i == 1) }); at >= 0 {
			kept = append(kept, offered[at])
		}
	}
	return strings.Join(kept, ",")
}

func addresses(list string) bool {
	return !slices.ContainsFunc(strings.Split(list, ","), func(text string) bool {
		_, err := netip.ParseAddr(text)
		return err != nil
	})
}

// Force makes reply the answer to every request; "" ends that.
func (s *Server) Force(reply string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forced = reply
}

// Address is what the host was last given: one address, or two with a comma between.
func (s *Server) Address(host string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hosts[host]
}

// Requests returns the query of each request so far.
func (s *Server) Requests() []url.Values {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}
