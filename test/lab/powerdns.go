package lab

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// Where Debian's pdns-backend-sqlite3 puts it.
const powerDNSSchema = "/usr/share/pdns-backend-sqlite3/schema/schema.sqlite3.sql"

// It must never call out: no security poll, no resolver, no NOTIFY. With the caches off, a write shows at once.
const powerDNSConfig = `launch=gsqlite3
gsqlite3-database=%s
gsqlite3-pragma-synchronous=0
local-address=127.0.0.1
local-port=%s
socket-dir=%s
api=yes
api-key=%s
webserver-address=127.0.0.1
webserver-port=%d
security-poll-suffix=
disable-syslog=yes
distributor-threads=1
cache-ttl=0
query-cache-ttl=0
negquery-cache-ttl=0
`

// PowerDNSServer is a real PowerDNS Authoritative Server with its HTTP API on.
type PowerDNSServer struct {
	*Process
	Addr   string // of the DNS server
	URL    string // of the API
	APIKey string

	dir     string
	apiPort int
}

// PowerDNS starts pdns_server with the zones, each holding an SOA and the NS record ns.example.net.
func PowerDNS(t T, zones ...string) *PowerDNSServer {
	t.Helper()
	s := &PowerDNSServer{Addr: FreeAddr(t), dir: t.TempDir(), apiPort: FreePort(t)}
	s.URL = "http://" + loopback(s.apiPort)
	Output(t, Command{Name: "sqlite3", Args: []string{s.database()}, Stdin: "PRAGMA synchronous=0;\n" + ReadFile(t, powerDNSSchema) + "\nPRAGMA journal_mode=WAL;"})
	s.configure(t)
	s.Process = Start(t, Command{Name: "pdns_server", Args: []string{"--config-dir=" + s.dir}, Dir: s.dir})
	s.await(t)
	for _, zone := range zones {
		s.AddZone(t, zone)
	}
	return s
}

func (s *PowerDNSServer) database() string { return filepath.Join(s.dir, "pdns.db") }

func (s *PowerDNSServer) configure(t T) {
	s.APIKey = rand.Text()
	// The control socket's path is relative, since a test's folder can be too long for one.
	WriteFile(t, s.dir, "pdns.conf", fmt.Sprintf(powerDNSConfig, s.database(), portOf(s.Addr), ".", s.APIKey, s.apiPort))
}

func (s *PowerDNSServer) await(t T) {
	t.Helper()
	s.Await(t, func() error { return s.Call(http.MethodGet, "", nil, nil) })
	s.AwaitLog(t, "operating unthreaded")
}

// RotateKey restarts the server with a new APIKey.
func (s *PowerDNSServer) RotateKey(t T) {
	t.Helper()
	s.configure(t)
	s.Restart(t)
	s.await(t)
}

// Call sends body to a path below the API's zones, and decodes the answer into reply. Both may be nil.
func (s *PowerDNSServer) Call(method, path string, body, reply any) error {
	var data []byte
	if body != nil {
		data, _ = json.Marshal(body) // tests pass plain maps
	}
	req, err := http.NewRequest(method, s.URL+"/api/v1/servers/localhost/zones"+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	req.Header.Set("X-API-Key", s.APIKey)
	req.Close = true
	resp, err := httpClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	switch data, err = io.ReadAll(resp.Body); {
	case resp.StatusCode/100 != 2:
		return fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, data)
	case err != nil || reply == nil:
		return err
	}
	return json.Unmarshal(data, reply)
}

// AddZone creates an empty zone.
func (s *PowerDNSServer) AddZone(t T, zone string) {
	t.Helper()
	Must(t, s.Call(http.MethodPost, "", map[string]any{"name": dns.Fqdn(zone), "kind": "Native", "nameservers": []string{"ns.example.net."}}, nil))
}

// Set replaces a record set as a person would; with no values it deletes the set. A value that starts with "#" is disabled.
func (s *PowerDNSServer) Set(t T, zone, name, rrType string, ttl uint32, values ...string) {
	t.Helper()
	records := []map[string]any{}
	for _, value := range values {
		content, disabled := strings.CutPrefix(value, "#")
		records = append(records, map[string]any{"content": content, "disabled": disabled})
	}
	set := map[string]any{"name": dns.Fqdn(name), "type": rrType, "ttl": ttl, "changetype": "REPLACE", "records": records}
	Must(t, s.Call(http.MethodPatch, "/"+dns.Fqdn(zone), map[string]any{"rrsets": []any{set}}, nil))
}

// Records returns sorted lines like "www.example.com. 300 A 192.0.2.1", less the SOA and the apex NS. Disabled values start with "#".
func (s *PowerDNSServer) Records(t T, zone string) []string {
	t.Helper()
	var reply struct {
		RRSets []struct {
			Name, Type string
			TTL        uint32
			Records    []struct {
				Content  string
				Disabled bool
			}
		}
	}
	Must(t, s.Call(http.MethodGet, "/"+dns.Fqdn(zone), nil, &reply))
	var lines []string
	for _, set := range reply.RRSets {
		if set.Type == "SOA" || set.Type == "NS" && set.Name == dns.Fqdn(zone) {
			continue
		}
		for _, r := range set.Records {
			if r.Disabled {
				r.Content = "#" + r.Content
			}
			lines = append(lines, fmt.Sprintf("%s %d %s %s", set.Name, set.TTL, set.Type, r.Content))
		}
	}
	slices.Sort(lines)
	return lines
}

// Serial is the zone's SOA serial, which every write raises.
func (s *PowerDNSServer) Serial(t T, zone string) uint32 {
	t.Helper()
	var reply struct{ Serial uint32 }
	Must(t, s.Call(http.MethodGet, "/"+dns.Fqdn(zone), nil, &reply))
	return reply.Serial
}
