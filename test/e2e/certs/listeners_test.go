package certs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/test/lab"
)

// awaitNames waits until a Certificate is ready for exactly these names, which are sorted.
func (w *world) awaitNames(name string, want ...string) *certmanager.Certificate {
	w.t.Helper()
	return w.await(name, func(s certmanager.CertificateStatus) bool {
		return s.Conditions.Get(certmanager.Ready).True() && slices.Equal(slices.Sorted(slices.Values(w.pair(name).Leaf.DNSNames)), want)
	})
}

func (w *world) route(name, parent, hostname string) {
	w.t.Helper()
	w.apply("{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: %s}, spec: {parentRefs: [%s], hostnames: [%s]}}", name, parent, hostname)
}

func TestAListenerSetGetsCertificatesAndARouteToItsGateway(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	w.selfSigned()
	set := func(issuer, listeners string) {
		w.apply(`{apiVersion: gateway.networking.k8s.io/v1, kind: ListenerSet, metadata: {name: team, annotations: {%s}},
  spec: {parentRef: {namespace: network, name: edge}, listeners: [%s]}}`, quickKey+issuer, listeners)
	}
	listener := func(name, secret string) string {
		return fmt.Sprintf("{name: %s, protocol: HTTPS, port: 443, hostname: %[1]s.example.com, tls: {certificateRefs: [{name: %s}]}},", name, secret)
	}
	set("cert-manager.io/issuer: self", listener("a", "one")+listener("b", "two"))
	if owner := w.awaitNames("one", "a.example.com").OwnerReferences[0]; owner.Kind != "ListenerSet" || owner.Name != "team" {
		t.Errorf("the owner is %v", owner)
	}
	w.awaitNames("two", "b.example.com")
	set("cert-manager.io/issuer: self", listener("a", "one")+listener("b", "one"))
	w.awaitNames("one", "a.example.com", "b.example.com")
	w.cluster.AwaitEvent(t, w.namespace, "team", "DeleteCertificate", "two")

	w.acmeIssuer("solvers: [{http01: {gatewayHTTPRoute: {}}}]")
	set("cert-manager.io/cluster-issuer: "+w.namespace, listener("a", "one"))
	routes := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRouteList"}}
	lab.Eventually(t, func() error {
		lab.Must(t, w.cluster.Client.List(context.Background(), routes, client.InNamespace(w.namespace), solverLabel))
		if text := fmt.Sprint(routes.Items); !strings.Contains(text, "kind:ListenerSet name:team") || !strings.Contains(text, "kind:Gateway name:edge namespace:network") {
			return fmt.Errorf("the routes are %s", text)
		}
		return nil
	})
}

func TestAListenersCertificateCoversItsRoutes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// The CA asks a server that knows only example.com, so it can validate nothing in example.net.
	w.dns = lab.BIND(t, zone)
	hidden := lab.BIND(t, "example.net")
	w.useCA(w.dns.Addr)
	w.start("--allow="+w.namespace+"=*.example.com", "--allow="+w.namespace+"=*.example.net", "--allow=other=*.example.com")
	w.apply("{apiVersion: v1, kind: Secret, metadata: {name: tsig}, stringData: {key: %q}}", hidden.Key.Secret)
	w.acmeIssuer(fmt.Sprintf(`solvers: [{selector: {dnsZones: [example.com]}, dns01: {}}, {selector: {dnsZones: [example.net]}, waitInsteadOfSelfCheck: 1ms,
      dns01: {rfc2136: {nameserver: %q, tsigKeyName: %s, tsigAlgorithm: HMACSHA256, tsigSecretSecretRef: {name: tsig, key: key}}}}]`, hidden.Addr, hidden.Key.Name))
	const edge = "{name: edge}"
	w.route("a", edge, "a.example.com")
	w.route("b", "{name: edge, sectionName: https}", "b.example.com")
	w.route("plain", "{name: edge, sectionName: http}", "plain.example.com")
	w.route("elsewhere", "{name: other}", "elsewhere.example.com")
	w.route("denied", edge, "example.com")
	w.apply(`{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway,
  metadata: {name: edge, annotations: {%s cert-manager.io/cluster-issuer: %s, signpost.dev/certificate-names: routes}},
  spec: {gatewayClassName: none, listeners: [{name: http, protocol: HTTP, port: 80}, {name: https, protocol: HTTPS, port: 443, tls: {certificateRefs: [{name: edge}]}}]}}`,
		quickKey, w.namespace)
	w.awaitNames("edge", "a.example.com", "b.example.com")
	w.cluster.AwaitEvent(t, w.namespace, "edge", "NameLeftOut", "example.com of the HTTPRoute", "/denied")
	w.wantOrders(1)

	// The operator is held, so that the changes are one burst however slowly they are made.
	w.operator.Hang(t)
	for _, name := range []string{"c", "d", "e"} {
		w.route(name, edge, name+".example.com")
	}
	w.operator.Signal(t, syscall.SIGCONT)
	w.awaitNames("edge", "a.example.com", "b.example.com", "c.example.com", "d.example.com", "e.example.com")
	w.wantOrders(2)

	w.route("c", edge, "fails.example.net")
	w.route("d", edge, "unsolved.example.org")
	w.route("e", edge, "new.example.com")
	w.cluster.AwaitEvent(t, w.namespace, "edge", "NameLeftOut", "fails.example.net")
	w.cluster.AwaitEvent(t, w.namespace, "edge", "NameLeftOut", "unsolved.example.org")
	generation := w.awaitNames("edge", "a.example.com", "b.example.com", "new.example.com").Generation

	w.operator.Restart(t)
	w.route("e", edge, "newer.example.com")
	if c := w.awaitNames("edge", "a.example.com", "b.example.com", "newer.example.com"); c.Generation != generation+1 {
		t.Errorf("after a restart the Certificate changed %d times, want once", c.Generation-generation)
	}
}
