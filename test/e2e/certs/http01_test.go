package certs

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/test/lab"
)

var solverLabel = client.MatchingLabels{"acme.cert-manager.io/http01-solver": "true"}

func (w *world) solverIngress() *networkingv1.Ingress {
	w.t.Helper()
	var list networkingv1.IngressList
	lab.Eventually(w.t, func() error {
		if err := w.cluster.Client.List(context.Background(), &list, client.InNamespace(w.namespace), solverLabel); err != nil || len(list.Items) > 0 {
			return err
		}
		return fmt.Errorf("there is no temporary Ingress")
	})
	return &list.Items[0]
}

func (w *world) awaitNoSolverObjects() {
	w.t.Helper()
	routes := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRouteList"}}
	for _, list := range []client.ObjectList{&networkingv1.IngressList{}, &corev1.ServiceList{}, &discoveryv1.EndpointSliceList{}, routes} {
		lab.Eventually(w.t, func() error {
			if err := w.cluster.Client.List(context.Background(), list, client.InNamespace(w.namespace), solverLabel); err != nil || meta.LenList(list) == 0 {
				return err
			}
			return fmt.Errorf("left behind: %v", list)
		})
	}
}

// serveApp makes the Service "example", which answers 200.
func (w *world) serveApp() {
	listener, err := net.Listen("tcp", lab.PodAddress+":0")
	lab.Must(w.t, err)
	app := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}}
	app.Start()
	w.t.Cleanup(app.Close)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	w.apply(`
apiVersion: v1
kind: Service
metadata: {name: example}
spec: {ports: [{name: http, port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: example, labels: {kubernetes.io/service-name: example}}
addressType: IPv4
endpoints: [{addresses: [%s], conditions: {ready: true}}]
ports: [{name: http, port: %s}]`, lab.PodAddress, port)
}

// awaitHTTPS waits until a request for host, sent to address, verifies against the CA and reaches the app.
func (w *world) awaitHTTPS(host, address string) {
	w.t.Helper()
	browser := &http.Client{Timeout: lab.Patience, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{ServerName: host, RootCAs: w.ca.Roots(w.t)}}}
	lab.Eventually(w.t, func() error {
		request, _ := http.NewRequest(http.MethodGet, "https://"+address+"/", nil)
		request.Host = host
		response, err := browser.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s answers %s", host, response.Status)
		}
		return nil
	})
}

const appIngress = `
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: app, annotations: {signpost.dev/publish: "true", cert-manager.io/cluster-issuer: %s, cert-manager.io/private-key-algorithm: ecdsa}}
spec:
  tls: [{hosts: [app.example.com], secretName: app-tls}]
  rules: [{host: app.example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: example, port: {number: 80}}}}]}}]`

func TestAnAnnotatedIngressGetsItsNameAndServesHTTPS(t *testing.T) {
	t.Parallel()
	const address = "127.0.2.1"
	w := newWorld(t).start()
	w.serveApp()
	w.acmeIssuer("solvers: [{http01: {ingress: {ingressTemplate: {metadata: {labels: {team: web}}}}}}]")
	w.apply(appIngress, w.namespace)
	// With no ingress controller the name has no address yet, and the CA must not be asked.
	if temporary := w.solverIngress(); temporary.Labels["team"] != "web" {
		t.Errorf("the temporary Ingress has the labels %v", temporary.Labels)
	}
	w.step("app-tls", "the HTTP-01 answer for app.example.com")
	lab.Traefik(t, w.cluster.AdminKubeconfig, w.namespace, address)
	w.issued("app-tls", 1)
	w.awaitHTTPS("app.example.com", address)
	w.awaitNoSolverObjects()
	w.wantOrders(1)

	w.request("wild", "*.example.com")
	contains(t, w.stalled("wild", "NoSolver"), "needs a dns01 solver")
	w.wantOrders(1)
}

func TestHTTP01WorksWithoutHairpinNAT(t *testing.T) {
	t.Parallel()
	const address = "127.0.2.2"
	w := newWorld(t)
	w.dns.Add(t, "app.example.com. 60 A "+address)
	// From inside, the names lead to an address where nothing answers.
	inside := lab.BIND(t, zone)
	inside.Add(t, "*.example.com. 60 A 127.0.2.200")
	lab.Traefik(t, w.cluster.AdminKubeconfig, w.namespace, address)
	w.operator = w.run("--dns01-recursive-nameservers="+inside.Addr, "--challenge-check-timeout=1h")
	w.acmeIssuer("solvers: [{http01: {ingress: {serviceType: ClusterIP}}}]")
	w.request("app", "app.example.com")
	w.issued("app", 1)
	w.verify("app", "app.example.com")

	// Under this class nothing serves the route, and the Ingress gets no address: the CA is asked all the same.
	w.operator.Stop(t)
	w.ca.Restart(t) // Pebble reuses one authorization in a hundred even when told to reuse none.
	w.acmeIssuer("solvers: [{http01: {ingress: {class: absent}}}]")
	w.operator = w.run("--dns01-recursive-nameservers="+inside.Addr, "--challenge-check-timeout=1s")
	w.renew("app")
	contains(t, w.stalled("app", "Failed"), "404", "cannot be reached at 127.0.2.200")
	w.await("app", isReady)
	w.awaitNoSolverObjects()
}

func TestRetiredManifestsAreConvertedAndEditedInPlace(t *testing.T) {
	t.Parallel()
	const address = "127.0.2.3"
	w := newWorld(t).start()
	w.dns.Add(t, "example.com. 60 A "+address, "www.example.com. 60 A "+address)
	w.serveApp()
	lab.Traefik(t, w.cluster.AdminKubeconfig, w.namespace, address)
	const solver = "solvers: [{http01: {ingress: {}}}]"
	w.apply("%s", strings.Replace(w.acmeManifest(solver), "{name: "+w.namespace+"}", "{name: letsencrypt-prod}", 1))
	t.Cleanup(func() { w.cluster.Kubectl(t, "delete", "clusterissuer", "letsencrypt-prod") })
	w.apply("%s", strings.NewReplacer("ClusterIssuer", "Issuer", w.namespace, "letsencrypt-staging").Replace(w.acmeManifest(solver)))

	converted := lab.Exec(t, lab.SignpostCommand(t, nil, "convert", "--publish", "-f", lab.Path(t, "internal/cert/convert/testdata/retired.yaml")))
	contains(t, converted.Stderr, "spec.acme cannot be carried over", `"class":"nginx"`)
	apply := w.cluster.Command("kubectl", "apply", "-n", w.namespace, "--validate=strict", "-f", "-")
	apply.Stdin = strings.Replace(converted.Stdout, "namespace: default", "namespace: "+w.namespace, 1)
	lab.Output(t, apply)

	w.issued("example-tls", 1)
	w.awaitHTTPS("web.example.com", address)
	w.await("example-com", isReady)
	w.verify("example-com-tls", "example.com", "www.example.com")
	w.awaitNoSolverObjects()
	var ingress networkingv1.Ingress
	if lab.Must(t, w.get("example", &ingress)); len(ingress.Spec.Rules[0].HTTP.Paths) != 1 || ingress.Generation != 3 {
		t.Errorf("the Ingress should have had a path added and removed: generation %d, %v", ingress.Generation, ingress.Spec.Rules)
	}
	if secret := w.secret("example-tls"); secret.Data["ca.crt"] != nil {
		t.Error("the temporary certificate left a ca.crt")
	}
}

func TestAnAnnotatedGatewayIsSolvedThroughAnHTTPRoute(t *testing.T) {
	t.Parallel()
	const address = "127.0.2.4"
	w := newWorld(t).start()
	w.dns.Add(t, "a.example.com. 60 A "+address, "b.example.com. 60 A "+address)
	lab.Traefik(t, w.cluster.AdminKubeconfig, w.namespace, address, "--providers.kubernetesgateway.namespaces="+w.namespace)
	w.acmeIssuer("solvers: [{http01: {gatewayHTTPRoute: {}}}]")
	w.apply(`
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: %[1]s}
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, annotations: {cert-manager.io/cluster-issuer: %[1]s, cert-manager.io/ignore-tls-listeners: own}}
spec:
  gatewayClassName: %[1]s
  listeners:
  - {name: http, protocol: HTTP, port: 80}
  - {name: a, protocol: HTTPS, port: 443, hostname: a.example.com, tls: {certificateRefs: [{name: edge}]}}
  - {name: b, protocol: HTTPS, port: 443, hostname: b.example.com, tls: {certificateRefs: [{name: edge}]}}
  - {name: own, protocol: HTTPS, port: 443, hostname: own.example.com, tls: {certificateRefs: [{name: edge}]}}`, w.namespace)
	if leaf := w.issued("edge", 1); !slices.Equal(slices.Sorted(slices.Values(leaf.DNSNames)), []string{"a.example.com", "b.example.com"}) {
		t.Errorf("the certificate is for %q", leaf.DNSNames)
	}
	w.awaitNoSolverObjects()
}
