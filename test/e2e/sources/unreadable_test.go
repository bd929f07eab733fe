package sources_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

// externalDNSCRD has, like external-dns's own, nothing in its status but a generation.
var externalDNSCRD = strings.Replace(looseCRD("externaldns.k8s.io", "v1alpha1", "DNSEndpoint"), "x-kubernetes-preserve-unknown-fields: true",
	"properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true}, status: {type: object, properties: {observedGeneration: {type: integer}}}}", 1)

func (s *site) awaitReadable(kind string, want float64) {
	s.t.Helper()
	lab.Eventually(s.t, func() error {
		if series := fmt.Sprintf("signpost_source_readable{kind=%q} %v\n", kind, want); !strings.Contains(s.operator.Get(s.t, "/metrics"), series) {
			return fmt.Errorf("the metrics lack %s", series)
		}
		return nil
	})
}

// The steps share a cluster of their own, in which they install CRDs and cause an outage.
func TestKindsThatAreMissingOrFail(t *testing.T) {
	t.Parallel()
	const gateways = "gateway.networking.k8s.io"
	c := cluster.New(t)
	c.ApplyCRDs(t, looseCRD(gateways, "v1beta1", "Gateway")+looseCRD(gateways, "v1", "TLSRoute"))
	s := newSite(t, c).start()
	route := func(version, kind, host string) string {
		return fmt.Sprintf(`{apiVersion: %s/%s, kind: %s, metadata: {name: %s, annotations: {signpost.dev/hostname: %[4]s.example.com}},
		  spec: {parentRefs: [{name: edge}]}, status: %s}`, gateways, version, kind, host, accepted)
	}

	t.Run("the served version is used and a missing kind stops nothing", func(*testing.T) {
		s.apply(fixed("plain", "192.0.2.1"), route("v1", "TLSRoute", "tls"),
			`{apiVersion: `+gateways+`/v1beta1, kind: Gateway, metadata: {name: edge}, spec: {listeners: [{protocol: TLS}]}, status: {addresses: [{value: 192.0.2.2}]}}`)
		s.await("plain", "192.0.2.1")
		s.await("tls", "192.0.2.2")
		s.operator.AwaitLog(t, "TCPRoute")
	})

	t.Run("a CRD that is installed later is picked up", func(*testing.T) {
		c.ApplyCRDs(t, looseCRD(gateways, "v1alpha2", "TCPRoute")+externalDNSCRD)
		s.apply(route("v1alpha2", "TCPRoute", "tcp"), endpoint("e", "{dnsName: e.example.com, recordType: A, targets: [192.0.2.3]}"))
		s.await("tcp", "192.0.2.2")
		s.await("e", "192.0.2.3")
	})

	t.Run("an object of the wrong shape hurts only itself", func(*testing.T) {
		s.apply(endpoint("odd", "{dnsName: odd.example.com, recordType: A, targets: 192.0.2.4}"))
		s.event("odd", "InvalidSpec", "targets")
	})

	t.Run("external-dns's CRD gets events, and its status once", func(*testing.T) {
		s.event("e", "Published", "e.example.com is A 192.0.2.3")
		s.awaitField("dnsendpoint/e", "{.status.observedGeneration}", "1")
		s.operator.Restart(t)
		s.apply(endpoint("later", "{dnsName: later.example.com, recordType: A, targets: [192.0.2.5]}"))
		s.awaitField("dnsendpoint/later", "{.status.observedGeneration}", "1")
		writes := c.AwaitWrites(t, s.user.Name, 1, func(r cluster.Request) bool { return r.Resource == "dnsendpoints/status" && r.Name == "e" })
		if len(writes) != 1 {
			t.Errorf("the status writes are %v", writes)
		}
	})

	t.Run("an outage deletes nothing and work resumes", func(*testing.T) {
		serial := s.bind.Serial(t, zone)
		c.APIServer.Kill()
		s.awaitReadable("Service", 0)
		s.awaitReadable("Gateway", 0)
		c.RestartAPIServer(t)
		s.apply(fixed("after", "192.0.2.6"))
		s.await("after", "192.0.2.6")
		s.awaitReadable("Gateway", 1)
		if got := s.bind.Serial(t, zone) - serial; got != 1 {
			t.Errorf("the outage and one new name changed the zone %d times", got)
		}
	})
}

func TestAForbiddenKindKeepsItsNamesAndStopsNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, full(t)).start()
	gone := endpoint("gone", "{dnsName: gone.example.com, recordType: A, targets: [192.0.2.1]}")
	s.apply(gone, service("web", "signpost.dev/hostname: web.example.com, signpost.dev/target: pods"), pod("p", "web", "none", "192.0.2.2", "True"))
	s.await("gone", "192.0.2.1")
	s.await("web", "192.0.2.2")
	s.operator.Stop(t)
	s.delete(gone)

	s.user = s.ServiceAccount(t, s.namespace, "limited")
	s.grant("limited", `services, events`)
	s.start()
	s.apply(fixed("new", "192.0.2.3"))
	s.await("new", "192.0.2.3")
	s.event("web", "SourceUnreadable", "forbidden")
	s.awaitReadable("DNSEndpoint", 0)
	s.holds("gone", "192.0.2.1")
	s.holds("web", "192.0.2.2")

	s.grant("limited", `services, events, dnsendpoints`)
	s.await("gone")
}

// grant lets a ServiceAccount do anything to these resources in the namespace.
func (s *site) grant(account, resources string) { s.grantIn(account, `"*"`, resources) }

func (s *site) grantIn(account, groups, resources string) {
	s.apply(
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r}, rules: [{apiGroups: [`+groups+`], resources: [`+resources+`], verbs: ["*"]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: r},
		  subjects: [{kind: ServiceAccount, name: `+account+`, namespace: `+s.namespace+`}]}`)
	s.AwaitRBAC(s.t)
}
