// Package route53 is a strict stand-in for Amazon Route 53 and for the two STS
// calls that assume a role. It checks signatures, refuses what the service is
// documented to refuse, and answers DNS queries for its public zones.
package route53

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/nameserver"
)

// Server is one AWS account.
type Server struct {
	// URL is for AWS_ENDPOINT_URL.
	URL string
	// DNSAddr serves the public zones, UDP and TCP.
	DNSAddr string
	// FarDNSAddr is another such server, which lags more; see SetLag.
	FarDNSAddr string
	// Key may do anything.
	Key Key

	mu        sync.Mutex
	zones     []*Zone
	users     map[string]user // by access key id
	roles     map[string]Role // by ARN
	calls     []Call
	throttled func(Call) bool
	lag       nameserver.Lag
	// submitted has the time of each change, by its id.
	submitted map[string]time.Time
	// denied has the record names that no policy allows to change.
	denied []string
}

// Call is one request that reached the service.
type Call struct {
	Action string
	// Caller is an access key id, or the ARN of an assumed role.
	Caller string
	// Changes is the batch of a ChangeResourceRecordSets.
	Changes []Change
	// Error is the code that the call failed with, if it did.
	Error string
}

// failure is an error as AWS sends it.
type failure struct {
	status        int
	code, message string
}

func invalidInput(format string, args ...any) *failure {
	return &failure{http.StatusBadRequest, "InvalidInput", fmt.Sprintf(format, args...)}
}

func invalidBatch(format string, args ...any) *failure {
	return &failure{http.StatusBadRequest, "InvalidChangeBatch", fmt.Sprintf(format, args...)}
}

// request is a call that is being answered.
type request struct {
	*http.Request
	body []byte
	call *Call
}

// Start serves an account with the given public zones until t ends.
func Start(t lab.T, zones ...string) *Server {
	t.Helper()
	s := &Server{users: map[string]user{}, roles: map[string]Role{}, submitted: map[string]time.Time{}}
	s.Key = s.AddKey()
	for _, name := range zones {
		s.AddZone(Zone{Name: name})
	}
	const api = "/2013-04-01"
	mux := http.NewServeMux()
	mux.Handle("GET "+api+"/hostedzone", s.handle("ListHostedZones", s.listZones))
	mux.Handle("GET "+api+"/hostedzonesbyname", s.handle("ListHostedZonesByName", s.listZonesByName))
	mux.Handle("POST "+api+"/tags/hostedzone", s.handle("ListTagsForResources", s.listTags))
	mux.Handle("GET "+api+"/hostedzone/{id}/rrset", s.handle("ListResourceRecordSets", s.listSets))
	mux.Handle("POST "+api+"/hostedzone/{id}/rrset", s.handle("ChangeResourceRecordSets", s.changeSets))
	mux.Handle("GET "+api+"/change/{id}", s.handle("GetChange", s.getChange))
	mux.HandleFunc("POST /{$}", s.serveSTS)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL, s.DNSAddr, s.FarDNSAddr = server.URL, s.serveDNS(t, &s.lag.Near), s.serveDNS(t, &s.lag.Far)
	return s
}

// Env makes the AWS SDK use this server with Key.
func (s *Server) Env() []string {
	return []string{"AWS_ENDPOINT_URL=" + s.URL, "AWS_ACCESS_KEY_ID=" + s.Key.ID, "AWS_SECRET_ACCESS_KEY=" + s.Key.Secret}
}

// Calls returns the calls of one action so far, oldest first.
func (s *Server) Calls(action string) []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.calls), func(c Call) bool { return c.Action != action })
}

// Throttle answers Throttling to the calls for which when is true; nil ends that.
func (s *Server) Throttle(when func(Call) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.throttled = when
}

func (s *Server) handle(action string, answer func(request) (any, *failure)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.serve(w, r, func(r request) (any, *failure) {
			r.call.Action = action
			if f := s.authorize(r, "route53"); f != nil {
				return nil, f
			}
			if s.throttled != nil && s.throttled(*r.call) {
				return nil, &failure{http.StatusBadRequest, "Throttling", "Rate exceeded"}
			}
			return answer(r)
		})
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, answer func(request) (any, *failure)) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	s.mu.Lock()
	defer s.mu.Unlock()
	var call Call
	reply, f := answer(request{r, body, &call})
	w.Header().Set("Content-Type", "text/xml")
	w.Header().Set("X-Amzn-Requestid", fmt.Sprint("request-", len(s.calls)))
	if f != nil {
		call.Error, reply = f.code, f.reply()
		w.WriteHeader(f.status)
	}
	s.calls = append(s.calls, call)
	_ = xml.NewEncoder(w).Encode(reply)
}

func (f *failure) reply() any {
	if f.code == "InvalidChangeBatch" {
		return struct {
			XMLName xml.Name `xml:"InvalidChangeBatch"`
			Message string   `xml:"Messages>Message"`
		}{Message: f.message}
	}
	return struct {
		XMLName xml.Name `xml:"ErrorResponse"`
		Code    string   `xml:"Error>Code"`
		Message string   `xml:"Error>Message"`
	}{Code: f.code, Message: f.message}
}
