// Package sources_test takes each kind of source from the API server to an answer from BIND.
package sources_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

func TestMain(m *testing.M) { lab.Main(m) }

const zone = "example.com"

// full is the cluster that has every CRD.
var full = lab.Shared(func(t lab.T) *cluster.Cluster {
	c := cluster.Shared(t)
	c.InstallGatewayCRDs(t)
	for _, name := range []string{"externaldns.k8s.io_dnsendpoints", "sample.oudishen.net_podsets", "mygroup.k8s.io_mykinds"} {
		c.InstallCRDs(t, lab.Path(t, "deploy", "crds", name+".yaml"))
	}
	c.ApplyCRDs(t, looseCRD("traefik.io", "v1alpha1", "IngressRoute")+looseCRD("traefik.io", "v1alpha1", "IngressRouteTCP")+
		looseCRD("networking.istio.io", "v1beta1", "Gateway")+looseCRD("networking.istio.io", "v1", "VirtualService")+
		looseCRD("traefik.containo.us", "v1alpha1", "IngressRoute")+looseCRD("route.openshift.io", "v1", "Route")+looseCRD("cis.f5.com", "v1", "VirtualServer"))
	return c
})

// looseCRD stands in for another project's CRD. It takes any fields.
func looseCRD(group, version, kind string) string {
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[4]s.%[1]s, annotations: {api-approved.kubernetes.io: unapproved}}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[4]s}
  versions:
  - name: %[2]s
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`, group, version, kind, strings.ToLower(kind)+"s")
}

// site is a namespace, a zone on BIND, and a signpost between them.
type site struct {
	*cluster.Cluster
	t         lab.T
	namespace string
	bind      *lab.NameServer
	user      cluster.User
	operator  *lab.Operator
}

func newSite(t lab.T, c *cluster.Cluster) *site {
	return &site{Cluster: c, t: t, namespace: c.Namespace(t), bind: lab.BIND(t, zone), user: c.NewUser(t)}
}

func (s *site) start(flags ...string) *site {
	args := slices.Concat([]string{"run", "--kubeconfig=" + s.user.Kubeconfig, "--namespace=" + s.namespace, "--owner=test"}, s.bind.Flags(), flags)
	s.operator = lab.SignpostEnv(s.t, s.bind.Env(), args...).AwaitReady(s.t)
	return s
}

func (s *site) apply(manifests ...string) {
	s.t.Helper()
	s.ApplyIn(s.t, s.namespace, "---\n"+strings.Join(manifests, "\n---\n"))
}

func (s *site) delete(manifest string) {
	s.t.Helper()
	s.Delete(s.t, s.namespace, "---\n"+manifest)
}

// await waits until a host in the zone has these A records.
func (s *site) await(host string, want ...string) {
	s.t.Helper()
	lab.AwaitDNS(s.t, s.bind.Addr, host+"."+zone, dns.TypeA, want...)
}

// holds checks that without waiting.
func (s *site) holds(host string, want ...string) {
	s.t.Helper()
	lab.Must(s.t, lab.Resolves(s.bind.Addr, host+"."+zone, dns.TypeA, want...))
}

func (s *site) event(name, reason, text string) {
	s.t.Helper()
	if e := s.AwaitEvent(s.t, s.namespace, name, reason, text); e.InvolvedObject.UID == "" {
		s.t.Fatalf("the event on %v lacks the object's UID", e.InvolvedObject)
	}
}

// awaitField waits until kubectl prints want for a JSONPath.
func (s *site) awaitField(object, path, want string) {
	s.t.Helper()
	s.Kubectl(s.t, "wait", "-n", s.namespace, object, "--for=jsonpath="+path+"="+want, "--timeout="+lab.Patience.String())
}

func service(name, annotations string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s, annotations: {%s}}, spec: {ports: [{port: 80}], selector: {app: %[1]s}}}", name, annotations)
}

// fixed is a Service that names its target.
func fixed(name, address string) string {
	return service(name, "signpost.dev/hostname: "+name+"."+zone+", signpost.dev/target: "+address)
}

func endpoint(name, entries string) string {
	return fmt.Sprintf("{apiVersion: externaldns.k8s.io/v1alpha1, kind: DNSEndpoint, metadata: {name: %s}, spec: {endpoints: [%s]}}", name, entries)
}

func pod(name, app, node, hostIP, ready string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: %s}},
  spec: {nodeName: %s, terminationGracePeriodSeconds: 0, containers: [{name: c, image: none}]},
  status: {phase: Running, hostIP: %s, conditions: [{type: Ready, status: %q}]}}`, name, app, node, hostIP, ready)
}

func node(name, externalIP, ready string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s},
  status: {addresses: [{type: ExternalIP, address: %s}], conditions: [{type: Ready, status: %q}]}}`, name, externalIP, ready)
}
