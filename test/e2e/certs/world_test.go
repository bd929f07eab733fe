// Package certs tests certificates with the built binary, a real API server, BIND, Pebble and Traefik.
package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

func TestMain(m *testing.M) {
	if err := certmanager.AddToScheme(cluster.Scheme); err != nil {
		panic(err)
	}
	// These tests mostly wait, so more of them fit than there are processors.
	_ = flag.Set("test.parallel", "6")
	lab.Isolated(m)
}

var sharedCluster = lab.Shared(func(t lab.T) *cluster.Cluster {
	c := cluster.New(t)
	c.InstallCRDs(t)
	c.InstallGatewayCRDs(t)
	return c
})

const zone = "example.com"

// world is one test's namespace, name server, CA and operator. The ClusterIssuer has the namespace's name.
type world struct {
	t         testing.TB
	cluster   *cluster.Cluster
	namespace string
	user      cluster.User
	dns       *lab.NameServer
	ca        *lab.CA
	front     *front
	operator  *lab.Operator
	env       []string
}

func bareWorld(t testing.TB) *world {
	c := sharedCluster(t)
	return &world{t: t, cluster: c, namespace: c.Namespace(t), user: c.NewUser(t)}
}

// newWorld has no operator yet.
func newWorld(t testing.TB, options ...lab.PebbleOptions) *world {
	w := bareWorld(t)
	w.dns = lab.BIND(t, zone, "example.net")
	w.useCA(w.dns.Addr, options...)
	return w
}

func (w *world) useCA(nameServer string, options ...lab.PebbleOptions) {
	w.ca = lab.Pebble(w.t, nameServer, options...)
	w.front = newFront(w.t, w.ca)
}

// start runs signpost with BIND as its provider, and as the server that challenges are checked at.
func (w *world) start(flags ...string) *world {
	w.env = append(w.env, w.dns.Env()...)
	w.operator = w.run(slices.Concat(w.dns.Flags(), []string{"--dns01-recursive-nameservers=" + w.dns.Addr}, flags)...)
	return w
}

// run runs signpost with no provider, unless flags give one.
func (w *world) run(flags ...string) *lab.Operator {
	return lab.SignpostEnv(w.t, w.env, slices.Concat([]string{
		"run", "--enable=certificates", "--kubeconfig=" + w.user.Kubeconfig, "--owner=" + w.namespace, "--namespace=" + w.namespace,
		"--cluster-resource-namespace=" + w.namespace, "--http01-address=" + lab.PodAddress + ":0",
	}, flags)...)
}

func (w *world) apply(format string, args ...any) {
	w.t.Helper()
	w.cluster.ApplyIn(w.t, w.namespace, fmt.Sprintf(format, args...))
}

// acmeIssuer applies the ClusterIssuer, with further fields of spec.acme.
func (w *world) acmeIssuer(fields ...string) {
	w.t.Helper()
	w.apply("%s", w.acmeManifest(fields...))
}

func (w *world) acmeManifest(fields ...string) string {
	manifest := strings.Replace(w.ca.ClusterIssuer(w.namespace), w.ca.Directory, w.front.URL+"/dir", 1)
	for _, field := range fields {
		manifest += "    " + field + "\n"
	}
	return manifest
}

// request applies a Certificate for the ClusterIssuer, whose Secret has its name.
func (w *world) request(name string, hosts ...string) {
	w.t.Helper()
	w.certify(name, fmt.Sprintf(`issuerRef: {kind: ClusterIssuer, name: %s}, privateKey: {algorithm: ECDSA}, dnsNames: ["%s"]`, w.namespace, strings.Join(hosts, `", "`)))
}

func (w *world) certify(name, spec string) {
	w.t.Helper()
	w.apply("apiVersion: cert-manager.io/v1\nkind: Certificate\nmetadata: {name: %s}\nspec: {secretName: %[1]s, %s}", name, spec)
}

func (w *world) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: w.namespace, Name: name}
}

func (w *world) get(name string, into client.Object) error {
	return w.cluster.Client.Get(context.Background(), w.key(name), into)
}

func (w *world) remove(name string, kind client.Object) {
	w.t.Helper()
	kind.SetNamespace(w.namespace)
	kind.SetName(name)
	lab.Must(w.t, w.cluster.Client.Delete(context.Background(), kind))
}

// await waits until a Certificate's status, for its current spec, passes a check.
func (w *world) await(name string, check func(certmanager.CertificateStatus) bool) (c *certmanager.Certificate) {
	w.t.Helper()
	lab.Eventually(w.t, func() error {
		c = &certmanager.Certificate{}
		if err := w.get(name, c); err != nil {
			return err
		}
		if c.Status.Conditions.Get(certmanager.Ready).ObservedGeneration != c.Generation || !check(c.Status) {
			return fmt.Errorf("%s has the status %+v", name, c.Status)
		}
		return nil
	})
	return c
}

// issued waits until a Certificate is ready with that revision, and returns its leaf.
func (w *world) issued(name string, revision int) *x509.Certificate {
	w.t.Helper()
	w.await(name, func(s certmanager.CertificateStatus) bool {
		return len(s.Conditions) == 1 && s.Conditions.Get(certmanager.Ready).True() && s.Revision == revision
	})
	return w.pair(name).Leaf
}

// stalled waits until Issuing is False for that reason, and returns the message.
func (w *world) stalled(name, reason string) string {
	w.t.Helper()
	return w.await(name, func(s certmanager.CertificateStatus) bool {
		issuing := s.Conditions.Get(certmanager.Issuing)
		return !issuing.True() && issuing.Reason == reason
	}).Status.Conditions.Get(certmanager.Issuing).Message
}

// step waits until the status shows a step.
func (w *world) step(name, text string) {
	w.t.Helper()
	w.await(name, func(s certmanager.CertificateStatus) bool {
		return s.Conditions[0].Type == certmanager.Issuing && s.Conditions[0].True() && strings.Contains(s.Conditions[0].Message, text)
	})
}

func (w *world) secret(name string) *corev1.Secret {
	w.t.Helper()
	secret := &corev1.Secret{}
	lab.Must(w.t, w.get(name, secret))
	return secret
}

func (w *world) pair(name string) tls.Certificate {
	w.t.Helper()
	data := w.secret(name).Data
	pair, err := tls.X509KeyPair(data["tls.crt"], data["tls.key"])
	lab.Must(w.t, err)
	return pair
}

// verify checks that a Secret's chain leads to the CA's root, for each host.
func (w *world) verify(name string, hosts ...string) {
	w.t.Helper()
	options := x509.VerifyOptions{Roots: w.ca.Roots(w.t), Intermediates: x509.NewCertPool()}
	options.Intermediates.AppendCertsFromPEM(w.secret(name).Data["tls.crt"])
	for _, options.DNSName = range hosts {
		_, err := w.pair(name).Leaf.Verify(options)
		lab.Must(w.t, err)
	}
}

func (w *world) orderSecrets() []corev1.Secret {
	var list corev1.SecretList
	lab.Must(w.t, w.cluster.Client.List(context.Background(), &list, client.InNamespace(w.namespace), client.HasLabels{"signpost.dev/order"}))
	// One that only counts towards the CA's limits holds no work.
	return slices.DeleteFunc(list.Items, func(s corev1.Secret) bool { return strings.HasPrefix(string(s.Data["state.json"]), `{"v":1,"limits":`) })
}

// awaitClean waits until no order Secret is left, and the zone has just these records.
func (w *world) awaitClean(records ...string) {
	w.t.Helper()
	lab.Eventually(w.t, func() error {
		if left := w.orderSecrets(); len(left) > 0 {
			return fmt.Errorf("the Secret %s is left: %s", left[0].Name, left[0].Data["state.json"])
		}
		if w.dns == nil {
			return nil
		}
		if got := w.dns.Records(w.t, zone); !slices.Equal(got, records) {
			return fmt.Errorf("the zone has %q, want %q", got, records)
		}
		return nil
	})
}

func (w *world) wantOrders(want int) {
	w.t.Helper()
	if got := w.front.orders(); got != want {
		w.t.Errorf("the CA took %d orders, want %d", got, want)
	}
}

// awaitMetric waits, because metrics come from a cache that lags behind the status.
func (w *world) awaitMetric(want int64, name string, labels ...string) {
	w.t.Helper()
	lab.Eventually(w.t, func() error {
		if got := int64(w.operator.Metric(w.t, name, labels...)); got != want {
			return fmt.Errorf("%s is %d, want %d", name, got, want)
		}
		return nil
	})
}

func (w *world) signpost(args ...string) string {
	w.t.Helper()
	return lab.Output(w.t, lab.SignpostCommand(w.t, []string{"KUBECONFIG=" + w.cluster.AdminKubeconfig}, args...))
}

func (w *world) renew(name string) {
	w.t.Helper()
	contains(w.t, w.signpost("renew", "-n", w.namespace, name), "will be renewed")
}

func (w *world) selfSigned() {
	w.t.Helper()
	w.apply("apiVersion: cert-manager.io/v1\nkind: Issuer\nmetadata: {name: self}\nspec: {selfSigned: {}}")
}

// barrier returns once the operator has issued a new certificate, by when it has looked at all older ones.
func (w *world) barrier(name string) {
	w.t.Helper()
	w.selfSigned()
	w.certify(name, "issuerRef: {name: self}, commonName: barrier, privateKey: {algorithm: ECDSA}")
	w.issued(name, 1)
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

func isReason(reason string) func(corev1.Event) bool {
	return func(e corev1.Event) bool { return e.Reason == reason }
}
