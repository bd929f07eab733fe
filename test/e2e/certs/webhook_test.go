package certs

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
)

// webhookSolver serves an aggregated API as cert-manager's webhook solvers do, and writes to the world's name server.
func (w *world) webhookSolver(group string, failing *atomic.Bool) (port string) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /apis/"+group+"/v1alpha1", func(reply http.ResponseWriter, _ *http.Request) {
		reply.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(reply, `{"kind":"APIResourceList","apiVersion":"v1","groupVersion":"%s/v1alpha1","resources":[{"name":"bind","kind":"ChallengePayload","verbs":["create"]}]}`, group)
	})
	mux.HandleFunc("POST /apis/"+group+"/v1alpha1/bind", func(reply http.ResponseWriter, r *http.Request) {
		var payload struct{ Request map[string]any }
		_ = json.NewDecoder(r.Body).Decode(&payload)
		in := payload.Request
		got := fmt.Sprintln(r.Header.Get("X-Remote-User"), in["type"], in["dnsName"], in["resolvedFQDN"], in["resolvedZone"], in["resourceNamespace"], in["allowAmbientCredentials"], in["config"])
		if want := fmt.Sprintln(w.user.Name, "dns-01 example.com _acme-challenge.example.com. example.com.", w.namespace, "false map[ttl:60]"); got != want {
			w.t.Errorf("the webhook got %swant %s", got, want)
		}
		reply.Header().Set("Content-Type", "application/json")
		reply.WriteHeader(http.StatusCreated)
		record := fmt.Sprintf("%s 60 IN TXT %q", in["resolvedFQDN"], in["key"])
		switch {
		case failing.Load():
			fmt.Fprint(reply, `{"response":{"success":false,"status":{"message":"the registrar is closed"}}}`)
			return
		case in["action"] == "Present":
			w.dns.Add(w.t, record)
		case in["action"] == "CleanUp":
			w.dns.Remove(w.t, record)
		}
		fmt.Fprint(reply, `{"response":{"success":true}}`)
	})
	server := httptest.NewTLSServer(mux)
	w.t.Cleanup(server.Close)
	_, port, _ = net.SplitHostPort(server.Listener.Addr().String())
	return port
}

func TestAWebhookSolverIsCalledThroughTheAPIServer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	grant := w.limitedUser()
	group := w.namespace + ".example.com"
	var failing atomic.Bool
	failing.Store(true)
	service := fmt.Sprintf(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1alpha1.%s},
  spec: {group: %[1]s, version: v1alpha1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: %s, name: solver, port: %s}}}`,
		group, w.namespace, w.webhookSolver(group, &failing))
	w.apply("{apiVersion: v1, kind: Service, metadata: {name: solver}, spec: {type: ExternalName, externalName: localhost}}")
	w.apply("%s", service)
	defer w.cluster.Delete(t, w.namespace, service)
	w.operator = w.run("--ca-injection=false", "--dns01-recursive-nameservers="+w.dns.Addr, "--dns01-propagation-pause=0s")
	w.tenantIssuer(fmt.Sprintf("solvers: [{dns01: {webhook: {groupName: %s, solverName: bind, config: {ttl: 60}}}}]", group))
	w.tenantRequest("site", "*.example.com")
	contains(t, w.stalled("site", "AccessDenied"), `create "bind" in the API group `+group)

	grant(readSecrets + fmt.Sprintf(`{apiGroups: [%s], resources: ["*"], verbs: [create]},`, group))
	w.cluster.AwaitEvent(t, w.namespace, "site", "Failed", "the registrar is closed")
	failing.Store(false)
	w.issued("site", 1)
	w.wantOrders(1)
	w.awaitClean()
}

// acmeDNS has one account, which keeps its last two values at account.example.com.
func (w *world) acmeDNS() (url string) {
	var mu sync.Mutex
	var records []string
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		var update struct{ Subdomain, TXT string }
		_ = json.NewDecoder(r.Body).Decode(&update)
		if r.URL.Path != "/update" || r.Header.Get("X-Api-User") != "user" || r.Header.Get("X-Api-Key") != "the-password" || update.Subdomain != "account" || len(update.TXT) != 43 {
			reply.WriteHeader(http.StatusUnauthorized)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		if records = append(records, fmt.Sprintf("account.example.com. 1 IN TXT %q", update.TXT)); len(records) > 2 {
			w.dns.Remove(w.t, records[len(records)-3])
		}
		w.dns.Add(w.t, records[len(records)-1])
	}))
	w.t.Cleanup(server.Close)
	return server.URL
}

func TestAnAcmeDNSAccountTakesItsChallengesTwoAtATime(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var accounts []string
	for _, host := range []string{"a", "b", "c", "d"} {
		w.dns.Add(t, "_acme-challenge."+host+".example.com. 60 CNAME account.example.com.")
		accounts = append(accounts, fmt.Sprintf(`"%s.example.com": {"username": "user", "password": "the-password", "subdomain": "account", "fulldomain": "account.example.com"}`, host))
	}
	w.credential("accounts", "{"+strings.Join(accounts, ",")+"}")
	w.operator = w.run("--dns01-recursive-nameservers="+w.dns.Addr, "--dns01-propagation-pause=0s")
	w.acmeIssuer(fmt.Sprintf("solvers: [{dns01: {cnameStrategy: None, acmeDNS: {host: %q, accountSecretRef: {name: accounts, key: value}}}}]", w.acmeDNS()))
	w.request("three", "a.example.com", "*.a.example.com", "b.example.com")
	w.request("two", "c.example.com", "d.example.com")
	w.request("unknown", "x.a.example.com")
	w.issued("three", 1)
	w.issued("two", 1)
	contains(t, w.stalled("unknown", "NoSolver"), "no account for x.a.example.com")
	w.wantOrders(2)
	w.expectUnseen("the-password")
	lab.Eventually(t, func() error {
		if left := w.orderSecrets(); len(left) > 0 {
			return fmt.Errorf("the Secret %s is left", left[0].Name)
		}
		return nil
	})
}
