package cluster

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/test/lab"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: None, users: [admin, "system:apiserver"]}
- {level: Metadata}
`

// Request is one call that the API server answered.
type Request struct {
	Verb      string // get, list, watch, create, update, patch, delete
	Group     string
	Resource  string // such as "services" or "services/status"; empty for discovery
	Namespace string
	Name      string
	URI       string
	Code      int
}

func (r Request) String() string { return fmt.Sprintf("%s %s (%d)", r.Verb, r.URI, r.Code) }

func (c *Cluster) auditLog() string { return filepath.Join(c.dir, "audit.log") }

// Requests returns all that a user has asked so far, oldest first.
func (c *Cluster) Requests(t lab.T, user string) []Request {
	t.Helper()
	var requests []Request
	seen := map[string]bool{} // a watch is logged when it starts and when it ends
	for line := range strings.Lines(lab.ReadFile(t, c.auditLog())) {
		if !strings.HasSuffix(line, "\n") || !strings.Contains(line, `"`+user+`"`) {
			continue
		}
		var e struct {
			AuditID, Verb, RequestURI string
			User, ImpersonatedUser    struct{ Username string }
			ObjectRef                 struct{ APIGroup, Resource, Subresource, Namespace, Name string }
			ResponseStatus            struct{ Code int }
		}
		lab.Must(t, json.Unmarshal([]byte(line), &e))
		if e.ImpersonatedUser.Username != "" {
			e.User = e.ImpersonatedUser
		}
		if e.User.Username != user || seen[e.AuditID] {
			continue
		}
		seen[e.AuditID] = true
		ref := e.ObjectRef
		requests = append(requests, Request{
			Verb: e.Verb, Group: ref.APIGroup, Resource: strings.TrimSuffix(ref.Resource+"/"+ref.Subresource, "/"),
			Namespace: ref.Namespace, Name: ref.Name, URI: e.RequestURI, Code: e.ResponseStatus.Code,
		})
	}
	return requests
}

// AwaitWrites waits until a user has made at least n writes that counts accepts, and returns all of those.
// A write takes effect before it is logged.
func (c *Cluster) AwaitWrites(t lab.T, user string, n int, counts func(Request) bool) (writes []Request) {
	t.Helper()
	lab.Eventually(t, func() error {
		if writes = slices.DeleteFunc(c.Writes(t, user), func(r Request) bool { return !counts(r) }); len(writes) < n {
			return fmt.Errorf("%s has made the writes %v, want %d", user, writes, n)
		}
		return nil
	})
	return writes
}

// Writes returns a user's requests that tried to change something other than a Lease.
func (c *Cluster) Writes(t lab.T, user string) []Request {
	t.Helper()
	return slices.DeleteFunc(c.Requests(t, user), func(r Request) bool {
		return r.Verb == "get" || r.Verb == "list" || r.Verb == "watch" || r.Resource == "leases" || r.Group == "authorization.k8s.io"
	})
}
