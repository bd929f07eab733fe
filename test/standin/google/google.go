// Package google is a strict stand-in for Google Cloud DNS, its token endpoint and the metadata server of
// a pod. It follows the API's description and shares no code with the provider. No test has compared it with the service.
package google

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/nameserver"
)

// Project is the only project.
const Project = "test-project"

const setsPerPage = 100

// Server is one project.
type Server struct {
	// URL is the API's, and Key a service account's key in JSON.
	URL, Key string
	// MetadataHost is for GCE_METADATA_HOST.
	MetadataHost string
	// DNS is a name server for the first zone.
	DNS string

	mu      sync.Mutex
	zones   []*Zone
	token   string
	faults  Faults
	changes int
}

// Zone is a managed zone.
type Zone struct {
	Name       string    `json:"name"`
	DNSName    string    `json:"dnsName"`
	Visibility string    `json:"visibility,omitempty"`
	Peering    *struct{} `json:"peeringConfig,omitempty"`

	sets []Set
}

// Faults say how the server misbehaves.
type Faults struct {
	// KeyDeleted refuses to issue tokens, NoZoneList to list zones, and Throttled every call of the API.
	KeyDeleted, NoZoneList, Throttled bool
	// Alters changes an addition before it is stored.
	Alters func(*Set)
}

var accountKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, _ := rsa.GenerateKey(rand.Reader, 2048) // it fails only for a bad size
	return key
})

// Start serves a project with one public zone, named "main", until t ends.
func Start(t lab.T, zone string) *Server {
	t.Helper()
	s := &Server{token: "ya29." + rand.Text()}
	s.AddZone(Zone{Name: "main", DNSName: zone})
	const zones = "/dns/v1/projects/" + Project + "/managedZones"
	mux := http.NewServeMux()
	mux.HandleFunc("POST /token", s.exchangeKey)
	mux.HandleFunc("GET /computeMetadata/v1/project/project-id", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, Project) })
	mux.HandleFunc("GET /computeMetadata/v1/instance/service-accounts/default/token", s.issueToken)
	mux.Handle("GET "+zones, s.handle(s.listZones))
	mux.Handle("GET "+zones+"/{zone}", s.handle(func(_ *http.Request, z *Zone) (any, *failure) { return z, nil }))
	mux.Handle("GET "+zones+"/{zone}/rrsets", s.handle(listSets))
	mux.Handle("POST "+zones+"/{zone}/changes", s.handle(s.createChange))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	key, err := json.Marshal(map[string]string{
		"type": "service_account", "project_id": Project, "client_email": "dns@" + Project + ".iam.gserviceaccount.com", "token_uri": server.URL + "/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(accountKey())})),
	})
	lab.Must(t, err)
	s.URL, s.Key, s.MetadataHost = server.URL+"/dns/v1", string(key), server.Listener.Addr().String()
	s.DNS = nameserver.Serve(t, func(query *dns.Msg) *dns.Msg { return nameserver.Answer(query, zone, s.records()) })
	return s
}

// AddZone creates a zone with its SOA and NS sets.
func (s *Server) AddZone(z Zone) {
	s.mu.Lock()
	defer s.mu.Unlock()
	z.DNSName = dns.Fqdn(z.DNSName)
	z.sets = []Set{
		{Name: z.DNSName, Type: "NS", TTL: 21600, Data: []string{"ns." + z.DNSName}},
		{Name: z.DNSName, Type: "SOA", TTL: 21600, Data: []string{"ns.example.net. hostmaster.example.net. 1 21600 3600 259200 300"}},
	}
	s.zones = append(s.zones, &z)
}

// SetFaults replaces the faults.
func (s *Server) SetFaults(f Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = f
}

// Put creates or replaces a set in the first zone, as a person would.
func (s *Server) Put(set Set) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.zones[0].sets = append(slices.DeleteFunc(s.zones[0].sets, set.samePlace), set)
}

// Records describes the first zone; see nameserver.Lines.
func (s *Server) Records() []string {
	records := s.records()
	return nameserver.Lines(records[0].Header().Name, records)
}

// Changes counts the changes that were made.
func (s *Server) Changes() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changes
}

func (s *Server) records() (records []dns.RR) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, set := range s.zones[0].sets {
		if rrs, _ := set.parse(); set.Type != "SOA" {
			records = append(records, rrs...)
		}
	}
	return records
}

// exchangeKey takes a JWT that the service account's key has signed.
func (s *Server) exchangeKey(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	parts := append(strings.Split(r.FormValue("assertion"), "."), "", "")
	claims, _ := base64.RawURLEncoding.DecodeString(parts[1])
	signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
	digest := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	if s.faults.KeyDeleted || !bytes.Contains(claims, []byte("ndev.clouddns.readwrite")) || rsa.VerifyPKCS1v15(&accountKey().PublicKey, crypto.SHA256, digest[:], signature) != nil {
		http.Error(w, `{"error":"invalid_grant","error_description":"Invalid JWT Signature."}`, http.StatusBadRequest)
		return
	}
	s.issueToken(w, r)
}

func (s *Server) issueToken(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, s.token)
}

type failure struct {
	status          int
	reason, message string
}

func (s *Server) handle(answer func(*http.Request, *Zone) (any, *failure)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		var reply any
		var f *failure
		switch i := slices.IndexFunc(s.zones, func(z *Zone) bool { return z.Name == r.PathValue("zone") }); {
		case r.Header.Get("Authorization") != "Bearer "+s.token:
			f = &failure{http.StatusUnauthorized, "authError", "Invalid Credentials"}
		case s.faults.Throttled:
			f = &failure{http.StatusForbidden, "rateLimitExceeded", "Rate Limit Exceeded"}
		case i < 0 && r.PathValue("zone") != "":
			f = &failure{http.StatusNotFound, "notFound", fmt.Sprintf("The 'parameters.managedZone' resource named '%s' does not exist.", r.PathValue("zone"))}
		default:
			reply, f = answer(r, s.zones[max(i, 0)])
		}
		if f != nil {
			w.WriteHeader(f.status)
			reply = map[string]any{"error": map[string]any{"code": f.status, "message": f.message, "errors": []any{map[string]string{"reason": f.reason}}}}
		}
		_ = json.NewEncoder(w).Encode(reply) // fails only if the client has left
	}
}

func (s *Server) listZones(r *http.Request, _ *Zone) (any, *failure) {
	if s.faults.NoZoneList {
		return nil, &failure{http.StatusForbidden, "forbidden", "Forbidden"}
	}
	return page(r, "managedZones", s.zones, 2), nil
}

func listSets(r *http.Request, z *Zone) (any, *failure) {
	name := r.FormValue("name")
	return page(r, "rrsets", slices.DeleteFunc(slices.Clone(z.sets), func(set Set) bool { return name != "" && set.Name != name }), setsPerPage), nil
}

func page[T any](r *http.Request, field string, all []T, size int) any {
	first, _ := strconv.Atoi(r.FormValue("pageToken")) // none is the start
	reply := map[string]any{field: all[min(first, len(all)):min(first+size, len(all))]}
	if first+size < len(all) {
		reply["nextPageToken"] = strconv.Itoa(first + size)
	}
	return reply
}
