// Package site lets end-to-end tests tell their story in a few lines: a
// namespace of annotated objects, the binary that watches it, and the name server to ask.
package site

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

// Zone is the zone of every site. Each has a provider of its own.
const Zone = "example.com"

// Main is lab.Main for tests that mostly wait, and so can run more at once than there are cores.
func Main(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // the command line, parsed later, still wins
	lab.Main(m)
}

// Backend is what signpost needs to write a zone, and where the test sees the result.
type Backend struct {
	Env, Flags []string
	DNS        string
}

// Site is one namespace and one provider.
type Site struct {
	Backend
	Cluster   *cluster.Cluster
	Namespace string
	// Kubeconfig is the one that Run uses.
	Kubeconfig string

	t *testing.T
}

// New makes a site in a new namespace.
func New(t *testing.T, c *cluster.Cluster, b Backend) *Site {
	t.Helper()
	return &Site{Backend: b, Cluster: c, Namespace: c.Namespace(t), Kubeconfig: c.Kubeconfig, t: t}
}

// OnCloudflare makes a site in the shared cluster whose zone is at the Cloudflare stand-in.
func OnCloudflare(t *testing.T, otherZones ...string) (*Site, *cloudflare.Server) {
	t.Helper()
	cf := cloudflare.Start(t, append([]string{Zone}, otherZones...)...)
	return New(t, cluster.Shared(t), Backend{Env: cf.Env(), DNS: cf.DNS}), cf
}

// OnBIND makes a site in the shared cluster whose zone is on BIND.
func OnBIND(t *testing.T) (*Site, *lab.NameServer) {
	t.Helper()
	bind := lab.BIND(t, Zone)
	return New(t, cluster.Shared(t), Backend{bind.Env(), bind.Flags(), bind.Addr}), bind
}

// Through makes signpost reach a name server through a relay.
func (s *Site) Through(server *lab.NameServer) *lab.Relay {
	relay := lab.NewRelay(s.t, server.Addr)
	s.Flags = server.Flags()
	s.Flags[slices.Index(s.Flags, "--rfc2136-server="+server.Addr)] = "--rfc2136-server=" + relay.Addr
	return relay
}

// Gate makes signpost reach the API server through a gate.
func (s *Site) Gate() *cluster.Gate {
	gate := s.Cluster.Gate(s.t)
	s.Kubeconfig = gate.Kubeconfig
	return gate
}

// Run starts signpost on the site's namespace, which is also its own.
func (s *Site) Run(flags ...string) *lab.Operator {
	s.t.Helper()
	return lab.SignpostEnv(s.t, append([]string{"POD_NAMESPACE=" + s.Namespace}, s.Env...),
		slices.Concat([]string{"run", "--kubeconfig=" + s.Kubeconfig, "--namespace=" + s.Namespace}, s.Flags, flags)...)
}

// Host is the name with that label in the zone.
func Host(label string) string { return label + "." + Zone }

// Hosts is n names that start with prefix.
func Hosts(prefix string, n int) []string {
	hosts := make([]string, n)
	for i := range hosts {
		hosts[i] = Host(fmt.Sprintf("%s-%d", prefix, i))
	}
	return hosts
}

// metadata takes annotations as KEY=VALUE, where a key without a prefix is one of signpost's.
func metadata(name string, annotations []string) string {
	byKey := map[string]string{}
	for _, annotation := range annotations {
		key, value, _ := strings.Cut(annotation, "=")
		if !strings.Contains(key, "/") {
			key = "signpost.dev/" + key
		}
		byKey[key] = value
	}
	text, _ := json.Marshal(map[string]any{"name": name, "annotations": byKey}) // strings always encode
	return string(text)
}

// ServiceManifest is a Service with annotations, each KEY=VALUE; "signpost.dev/" may be left out.
func ServiceManifest(name string, annotations ...string) string {
	return "apiVersion: v1\nkind: Service\nspec: {ports: [{port: 80}]}\nmetadata: " + metadata(name, annotations)
}

// Service creates or replaces the Service of ServiceManifest.
func (s *Site) Service(name string, annotations ...string) {
	s.t.Helper()
	s.Cluster.ApplyIn(s.t, s.Namespace, ServiceManifest(name, annotations...))
}

// Point creates or replaces a Service that points hosts at a target, or without hosts, the Host of its name.
func (s *Site) Point(name, target string, hosts ...string) {
	s.t.Helper()
	if len(hosts) == 0 {
		hosts = []string{Host(name)}
	}
	s.Service(name, "hostname="+strings.Join(hosts, ","), "target="+target)
}

// Delete deletes a Service.
func (s *Site) Delete(name string) {
	s.t.Helper()
	s.Cluster.Delete(s.t, s.Namespace, ServiceManifest(name))
}

func ingressManifest(name, host, address string) string {
	addresses := "[]"
	if address != "" {
		addresses = "[{ip: " + address + "}]"
	}
	return fmt.Sprintf(`apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: %s
spec: {rules: [{host: %q}]}
status: {loadBalancer: {ingress: %s}}`, metadata(name, []string{"publish=true"}), host, addresses)
}

// Ingress creates or replaces an Ingress that publishes its host. Its load balancer has that address, or none.
func (s *Site) Ingress(name, host, address string) {
	s.t.Helper()
	s.Cluster.ApplyIn(s.t, s.Namespace, ingressManifest(name, host, address))
}

// DeleteIngress deletes an Ingress.
func (s *Site) DeleteIngress(name string) {
	s.t.Helper()
	s.Cluster.Delete(s.t, s.Namespace, ingressManifest(name, Zone, ""))
}

// Warning waits for a warning with that reason on an object that mentions each of words.
func (s *Site) Warning(name, reason string, words ...string) {
	s.t.Helper()
	if event := s.Cluster.AwaitEvent(s.t, s.Namespace, name, reason, words...); event.Type != "Warning" {
		s.t.Errorf("%s has the %s event %q, want a warning", name, event.Type, event.Message)
	}
}

// Resolve returns nil if each host has that one address, or with "", none.
func (s *Site) Resolve(address string, hosts ...string) error {
	for _, host := range hosts {
		if err := lab.Resolves(s.DNS, host, dns.TypeA, strings.Fields(address)...); err != nil {
			return err
		}
	}
	return nil
}

// Await waits until Resolve holds.
func (s *Site) Await(address string, hosts ...string) {
	s.t.Helper()
	lab.Eventually(s.t, func() error { return s.Resolve(address, hosts...) })
}

// Expect fails the test unless Resolve holds now.
func (s *Site) Expect(address string, hosts ...string) {
	s.t.Helper()
	lab.Must(s.t, s.Resolve(address, hosts...))
}

// MarkerWrites is how many write requests Outwait causes.
const MarkerWrites = 2

// Outwait publishes and removes a name of its own. Whatever signpost had in mind
// before, even a removal with its delay, has then happened or is not going to.
func (s *Site) Outwait() {
	s.t.Helper()
	s.Point("marker", "192.0.2.254")
	s.Await("192.0.2.254", Host("marker"))
	s.Delete("marker")
	s.Await("", Host("marker"))
}

// KeepsResolving asks for the hosts in turn until stop is called or the test ends,
// and fails the test if one of them ever has no answer.
func (s *Site) KeepsResolving(hosts ...string) (stop func()) {
	s.t.Helper()
	stopping, stopped, server := make(chan struct{}, 1), make(chan struct{}), s.DNS
	go func() {
		defer close(stopped)
		for i := 0; ; i++ {
			// A time-out is the loaded machine's doing, or an outage that the test has caused.
			if reply, err := lab.Query(server, hosts[i%len(hosts)], dns.TypeA); err == nil && len(reply.Answer) == 0 {
				s.t.Errorf("%s stopped resolving: %s", hosts[i%len(hosts)], dns.RcodeToString[reply.Rcode])
				return
			}
			select {
			case <-stopping:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	}()
	stop = func() {
		select {
		case stopping <- struct{}{}:
		default:
		}
		<-stopped
	}
	s.t.Cleanup(stop)
	return stop
}

// AwaitCount waits until count has reached n.
func AwaitCount(t *testing.T, what string, n int, count func() int) {
	t.Helper()
	lab.Eventually(t, func() error {
		if got := count(); got < n {
			return fmt.Errorf("%d %s, want %d", got, what, n)
		}
		return nil
	})
}
