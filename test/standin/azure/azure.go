// Package azure is a strict stand-in for Azure DNS, Azure Private DNS and the endpoints that issue their
// tokens. It follows the API's description and shares no code with the provider. No test has compared it with the service.
package azure

import (
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/nameserver"
)

// The only subscription, resource group, tenant and application.
const (
	Subscription  = "11111111-1111-1111-1111-111111111111"
	ResourceGroup = "dns"
	Tenant        = "22222222-2222-2222-2222-222222222222"
	Client        = "33333333-3333-3333-3333-333333333333"
)

// Server is one resource group with a public and a private zone of the same name.
type Server struct {
	// URL is the resource manager's, and Authority the sign-in service's, which CA (PEM) has certified.
	URL, Authority, CA string
	// ClientSecret or FederatedToken signs in as Client.
	ClientSecret, FederatedToken string
	// DNS is a name server for the public zone.
	DNS             string
	Public, Private *Zone

	mu     sync.Mutex // guards the zones too
	token  string
	faults Faults
}

// Faults say how the server misbehaves.
type Faults struct {
	// NoZoneList is an identity whose role covers the zones, and not their group.
	NoZoneList bool
	// Creations, if not 0, replaces a zone's limit of 200 creations (60 in a private zone) in a Window, which is a minute unless set.
	Creations int
	Window    time.Duration
	// TTL, if not 0, is stored in place of the one that was sent.
	TTL float64
}

// Start serves until t ends.
func Start(t lab.T, zone string) *Server {
	t.Helper()
	s := &Server{ClientSecret: rand.Text(), FederatedToken: rand.Text(), token: rand.Text()}
	s.Public, s.Private = newZone(s, zone, false), newZone(s, zone, true)
	mux := http.NewServeMux()
	for _, z := range []*Zone{s.Public, s.Private} {
		zones := "/subscriptions/" + Subscription + "/resourceGroups/" + ResourceGroup + "/providers/Microsoft.Network/" + z.kind
		mux.Handle("GET "+zones, s.handle(z, z.listZones))
		mux.Handle("GET "+zones+"/{zone}", s.handle(z, func(*http.Request) (int, any) { return http.StatusOK, map[string]string{"name": z.name} }))
		mux.Handle("GET "+zones+"/{zone}/"+z.allSets, s.handle(z, z.listSets))
		mux.Handle(zones+"/{zone}/{type}/{name}", s.handle(z, z.write))
	}
	mux.HandleFunc("GET /identity", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Identity-Header") != s.FederatedToken {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_on":"%d","resource":%q}`, s.token, time.Now().Add(time.Hour).Unix(), r.FormValue("resource"))
	})
	signIn := http.NewServeMux()
	signIn.HandleFunc("GET /"+Tenant+"/v2.0/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"issuer":"%s/v2.0","authorization_endpoint":"%[1]s/oauth2/v2.0/authorize","token_endpoint":"%[1]s/oauth2/v2.0/token"}`, "https://"+r.Host+"/"+Tenant)
	})
	signIn.HandleFunc("POST /"+Tenant+"/oauth2/v2.0/token", s.issueToken)
	api, authority := httptest.NewServer(mux), httptest.NewTLSServer(signIn)
	t.Cleanup(api.Close)
	t.Cleanup(authority.Close)
	s.URL, s.Authority = api.URL, authority.URL
	s.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Certificate().Raw}))
	s.DNS = nameserver.Serve(t, func(query *dns.Msg) *dns.Msg { return nameserver.Answer(query, zone, s.Public.records()) })
	return s
}

// Env points signpost at this server. It gives no credential.
func (s *Server) Env(t lab.T) []string {
	return []string{"SIGNPOST_AZURE_URL=" + s.URL, "AZURE_AUTHORITY_HOST=" + s.Authority, "SSL_CERT_FILE=" + lab.WriteFile(t, t.TempDir(), "ca.pem", s.CA)}
}

// SetFaults replaces the faults.
func (s *Server) SetFaults(f Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = f
}

func (s *Server) issueToken(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	proven := r.FormValue("client_secret") == s.ClientSecret || r.FormValue("client_assertion") == s.FederatedToken
	if !proven || r.FormValue("client_id") != Client || !strings.Contains(r.FormValue("scope"), "https://management.azure.com/.default") {
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error":"invalid_client","error_description":"AADSTS7000215: Invalid client secret provided. Trace ID: %s"}`, rand.Text())
		return
	}
	fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3599}`, s.token)
}

// problem is an error of the DNS service. The resource manager wraps its own.
func problem(status int, code, message string) (int, any) {
	return status, map[string]string{"code": code, "message": message}
}

func managerProblem(status int, code, message string) (int, any) {
	_, inner := problem(status, code, message)
	return status, map[string]any{"error": inner}
}

func (s *Server) handle(z *Zone, answer func(*http.Request) (int, any)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		var status int
		var reply any
		switch zone := r.PathValue("zone"); {
		case r.Header.Get("Authorization") != "Bearer "+s.token:
			status, reply = managerProblem(http.StatusUnauthorized, "InvalidAuthenticationToken", "The access token is invalid.")
		case r.URL.Query().Get("api-version") != z.version:
			status, reply = managerProblem(http.StatusBadRequest, "NoRegisteredProviderFound", "The API version is not supported.")
		case zone != "" && zone != z.name:
			status, reply = managerProblem(http.StatusNotFound, "ParentResourceNotFound", "The parent resource was not found.")
		default:
			status, reply = answer(r)
		}
		if status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", strconv.Itoa(int(time.Until(z.windowEnds).Seconds())+1))
		}
		if w.WriteHeader(status); reply != nil {
			_ = json.NewEncoder(w).Encode(reply) // fails only if the client has left
		}
	}
}
