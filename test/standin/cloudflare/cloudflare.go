// Package cloudflare is a strict stand-in for Cloudflare's v4 DNS API and its
// name servers. It follows the public documentation, refuses what that refuses,
// and shares no code with the provider. No test has compared it with the real API.
package cloudflare

import (
	"crypto/rand"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/nameserver"
)

// Plan is a zone's plan, which sets its limits.
type Plan string

// The plans. Zones start on Free: 200 records, 200 operations in a batch, comments of 100 characters, no tags.
const (
	Free       Plan = "free"
	Pro        Plan = "pro"
	Enterprise Plan = "enterprise"
	// Roomy is no real plan: it is Free with room for many records, to count batches of 200.
	Roomy Plan = "roomy"
)

type limits struct{ records, batch, comment, tags, minTTL int }

var plans = map[Plan]limits{
	Free:       {records: 200, batch: 200, comment: 100, minTTL: 60},
	Roomy:      {records: 1_000_000, batch: 200, comment: 100, minTTL: 60},
	Pro:        {records: 3500, batch: 3500, comment: 500, tags: 20, minTTL: 60},
	Enterprise: {records: 1_000_000, batch: 3500, comment: 500, tags: 20, minTTL: 30},
}

// Server is one account.
type Server struct {
	// URL is the value for CLOUDFLARE_BASE_URL.
	URL string
	// DNS is the address of a name server, UDP and TCP, for all zones. Proxied names answer EdgeIPv4 and EdgeIPv6.
	DNS string
	// FarDNS is another such server, which lags more; see SetLag.
	FarDNS string
	// Token, or Key with Email, is accepted.
	Token, Key, Email string

	mu       sync.Mutex // guards the rest and the zones
	zones    []*zone
	requests []Request
	faults   Faults
	lag      nameserver.Lag
	window   quota
	// failedLogins counts refused credentials since the faults were replaced.
	failedLogins int
	blocked      time.Time
	throttle     time.Duration
	unchanged    chan struct{} // closed when faults are replaced
}

type zone struct {
	id, name      string
	plan          Plan
	status, setup string
	records       []Record
	history       nameserver.History[[]Record]
}

// Start starts a server with empty zones, which stops when t ends.
func Start(t lab.T, zones ...string) *Server {
	t.Helper()
	s := &Server{Token: "cfut_" + rand.Text(), Key: newID(), Email: "admin@example.com", unchanged: make(chan struct{})}
	for _, name := range zones {
		s.zones = append(s.zones, &zone{id: newID(), name: name, plan: Free, status: "active", setup: "full"})
	}
	api := httptest.NewServer(http.StripPrefix("/client/v4", http.HandlerFunc(s.serve)))
	t.Cleanup(func() {
		s.SetFaults(Faults{})
		api.Close()
	})
	s.URL, s.DNS, s.FarDNS = api.URL+"/client/v4", s.serveDNS(t, &s.lag.Near), s.serveDNS(t, &s.lag.Far)
	return s
}

func newID() string {
	var id [16]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// Env makes this server signpost's default provider.
func (s *Server) Env() []string {
	return []string{"CF_API_TOKEN=" + s.Token, "CLOUDFLARE_BASE_URL=" + s.URL}
}

// zone finds a zone by name. It panics if there is none, which is a mistake in the test.
func (s *Server) zone(name string) *zone {
	return s.zones[slices.IndexFunc(s.zones, func(z *zone) bool { return z.name == name })]
}

// holder is the longest zone that holds name, or nil.
func (s *Server) holder(name string) *zone { return s.longest(name, func(*zone) bool { return true }) }

func (s *Server) longest(name string, counts func(*zone) bool) (found *zone) {
	for _, z := range s.zones {
		if within(name, z.name) && counts(z) && (found == nil || len(z.name) > len(found.name)) {
			found = z
		}
	}
	return found
}

// ZoneID returns a zone's id.
func (s *Server) ZoneID(zone string) string { return s.zone(zone).id }

// SetPlan changes a zone's plan.
func (s *Server) SetPlan(zone string, plan Plan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.zone(zone).plan = plan
}

// SetStatus changes a zone's status, such as "pending", and its type of setup, such as "partial".
// The name servers answer only for zones that are active and "full".
func (s *Server) SetStatus(zone, status, setup string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.zone(zone).status, s.zone(zone).setup = status, setup
}

// Records returns a zone's records, sorted by name, type and content.
func (s *Server) Records(zone string) []Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return sorted(s.zone(zone).records)
}

// At returns the records at one name, sorted by type and content.
func (s *Server) At(name string) []Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return sorted(s.holder(name).at(name))
}

// Add creates records as a person would in the dashboard, under the same rules as the API and uncounted.
// Names are complete, and a TTL of 0 is automatic.
func (s *Server) Add(t lab.T, records ...Record) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range records {
		r.ID, r.TTL = newID(), max(r.TTL, 1)
		if err := s.holder(r.Name).store(r); err != nil {
			t.Fatalf("adding %v: %s", r, err.Message)
		}
	}
}

// Edit changes every record at a name as a person would. A record whose Name the function empties is deleted.
func (s *Server) Edit(t lab.T, name string, edit func(*Record)) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	z := s.holder(name)
	for _, r := range z.at(name) {
		z.take(r.ID)
		if edit(&r); r.Name == "" {
			continue
		}
		if err := z.store(r); err != nil {
			t.Fatalf("editing %v: %s", r, err.Message)
		}
	}
}

// Remove deletes every record at a name.
func (s *Server) Remove(t lab.T, name string) {
	t.Helper()
	s.Edit(t, name, func(r *Record) { r.Name = "" })
}

// Kind is what a request asks for.
type Kind string

// The kinds of request.
const (
	// Zones lists zones or describes one.
	Zones Kind = "zones"
	// Listing is one page of all records of a zone.
	Listing Kind = "listing"
	// Lookup lists the records at one name.
	Lookup Kind = "lookup"
	// Write is a batch.
	Write Kind = "write"
)

// Request is one call of the API.
type Request struct {
	Kind Kind
	// Zone is the zone's name; empty for a list of zones.
	Zone string
	Page int
	// A batch's records: deleted and patched ones as they were, posted ones as they were sent.
	Deletes, Patches, Posts []Record
}

// Requests returns the calls of one kind so far, or with no kind all, whether they succeeded or not.
func (s *Server) Requests(kind ...Kind) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool { return len(kind) > 0 && !slices.Contains(kind, r.Kind) })
}

// Count is the number of Requests.
func (s *Server) Count(kind ...Kind) int { return len(s.Requests(kind...)) }
