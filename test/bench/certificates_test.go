//go:build bench

package bench

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

const issuerManifests = `apiVersion: v1
kind: Secret
metadata: {name: tsig}
stringData: {secret: %q}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: pebble}
spec:
  acme:
    server: %s
    caBundle: %s
    privateKeySecretRef: {name: account}
    solvers:
    - dns01:
        rfc2136: {nameserver: %q, tsigKeyName: %s, tsigAlgorithm: HMACSHA256, tsigSecretSecretRef: {name: tsig, key: secret}}
`

const certificateManifest = `apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: site-%[1]d, namespace: %[2]s}
spec:
  secretName: site-%[1]d
  dnsNames: [site-%[1]d.` + zone + `]
  issuerRef: %[4]s
  privateKey: {algorithm: %[3]s}
`

// issuing is one run's namespace, with a ready Issuer and a CA of its own.
type issuing struct {
	*cluster.Cluster
	namespace string
	ca        *lab.CA
}

func newIssuing(t lab.T, c *cluster.Cluster, namespace string, bind *lab.NameServer, selfCheck bool) issuing {
	s := issuing{c, namespace, lab.Pebble(t, bind.Addr)}
	manifests := fmt.Sprintf(issuerManifests, bind.Key.Secret, s.ca.Directory, base64.StdEncoding.EncodeToString([]byte(s.ca.Bundle)), bind.Addr, bind.Key.Name)
	if !selfCheck {
		manifests += "      waitInsteadOfSelfCheck: 0s\n"
	}
	c.ApplyIn(t, namespace, manifests)
	awaitReady(t, c, namespace, "Issuer", 1)
	return s
}

func object(kind string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "cert-manager.io/v1", "kind": kind}}
}

// awaitReady looks in all namespaces if namespace is empty. It gives up once nothing has become ready for the length of deadline.
func awaitReady(t lab.T, c *cluster.Cluster, namespace, kind string, count int) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	stall := time.AfterFunc(deadline, cancel)
	defer stall.Stop()
	ready := map[string]bool{}
	for len(ready) < count { // the server ends a watch that falls behind
		watchReady(ctx, t, c, namespace, kind, func(name string) bool {
			if !ready[name] {
				ready[name] = true
				stall.Reset(deadline)
			}
			return len(ready) == count
		})
		if ctx.Err() != nil {
			t.Fatalf("%d of %d %ss became ready", len(ready), count, kind)
		}
	}
}

// watchReady tells of ready objects until done says so or the watch ends.
func watchReady(ctx context.Context, t lab.T, c *cluster.Cluster, namespace, kind string, done func(name string) bool) {
	list := &unstructured.UnstructuredList{Object: object(kind + "List").Object}
	events, err := c.Client.Watch(ctx, list, client.InNamespace(namespace))
	lab.Must(t, err)
	defer events.Stop()
	for event := range events.ResultChan() {
		o, ok := event.Object.(*unstructured.Unstructured)
		if !ok {
			return
		}
		conditions, _, _ := unstructured.NestedSlice(o.Object, "status", "conditions")
		for _, c := range conditions {
			if c, _ := c.(map[string]any); c["type"] == "Ready" && c["status"] == "True" && done(o.GetName()) {
				return
			}
		}
	}
}

// order creates Certificates, returns how long they took to be Ready, and then verifies each Secret.
func (s issuing) order(t lab.T, count int, algorithm string) time.Duration {
	start := time.Now()
	createAll(t, 0, count, func(i int) error {
		return create(s.Cluster, fmt.Sprintf(certificateManifest, i, s.namespace, algorithm, "{name: pebble}"))
	})
	awaitReady(t, s.Cluster, s.namespace, "Certificate", count)
	took := time.Since(start)
	roots := s.ca.Roots(t)
	for i := range count {
		var secret corev1.Secret
		lab.Must(t, s.Client.Get(context.Background(), client.ObjectKey{Namespace: s.namespace, Name: fmt.Sprint("site-", i)}, &secret))
		verify(t, &secret, roots)
	}
	return took
}

// verify checks that a Secret has a pair for the name SECRET.ZONE.
func verify(t lab.T, secret *corev1.Secret, roots *x509.CertPool) {
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	lab.Must(t, err)
	chain := x509.NewCertPool()
	chain.AppendCertsFromPEM(secret.Data[corev1.TLSCertKey])
	_, err = pair.Leaf.Verify(x509.VerifyOptions{DNSName: secret.Name + "." + zone, Roots: roots, Intermediates: chain})
	lab.Must(t, err)
}

// certificates measures count orders at once, for each product in a cluster with its own CRDs.
func (r *results) certificates(t *testing.T, count int) {
	for _, s := range []subject{signpost, unchecked, fastest, byDefault} {
		n := runsOf(s, s == byDefault, certManagerDir)
		if n == 0 {
			continue
		}
		t.Run(string(s), func(t *testing.T) {
			// Without this, which real clusters have, cert-manager holds itself to 20 requests a second.
			c := newCluster(t, s != signpost, "--enable-priority-and-fairness=true")
			if s != signpost {
				startAdmission(t, c)
			}
			if !*overlap || s == signpost || s == unchecked {
				for i := range n {
					t.Run(fmt.Sprint(i), func(t *testing.T) { r.prepareOrders(t, c, s, count)(t) })
				}
				return
			}
			measures := make([]func(*testing.T), n)
			for i := range measures {
				measures[i] = r.prepareOrders(t, c, s, count)
			}
			// Each run starts while the ones before it sleep.
			step := 3 * time.Second
			if count > 1 {
				step = time.Minute / time.Duration(n)
			}
			staggered(t, n, func(i int) time.Duration { return time.Duration(i) * step }, func(t *testing.T, i int) { measures[i](t) })
		})
	}
}

// prepareOrders starts a subject for one new namespace, and returns the measurement.
func (r *results) prepareOrders(t lab.T, c *cluster.Cluster, s subject, count int) func(*testing.T) {
	namespace, bind, user := c.Namespace(t), lab.BIND(t, zone), c.NewUser(t)
	if s == signpost {
		lab.Signpost(t, slices.Concat([]string{"run", "--enable=certificates", "--kubeconfig=" + user.Kubeconfig, "--namespace=" + namespace}, resolverFlags(bind))...).AwaitReady(t)
	} else {
		startController(t, s, user, bind, "--namespace="+namespace)
	}
	run := newIssuing(t, c, namespace, bind, s != unchecked)
	algorithm := "ECDSA"
	if s == byDefault {
		algorithm = "RSA"
	}
	if count > 1 {
		return func(t *testing.T) { r.add(t, certificatesRow(count), s, run.order(t, count, algorithm).Seconds()) }
	}
	before := restingWrites(t, c, user)
	return func(t *testing.T) {
		r.add(t, certificatesRow(1), s, run.order(t, 1, algorithm).Seconds())
		r.add(t, orderWritesRow(), s, float64(restingWrites(t, c, user)-before))
	}
}

// restingWrites counts a user's writes once there has been none for a second, so that clean-up is included.
func restingWrites(t lab.T, c *cluster.Cluster, user cluster.User) int {
	for last := -1; ; time.Sleep(time.Second) {
		now := len(c.Writes(t, user.Name))
		if now == last {
			return now
		}
		last = now
	}
}

// memory adds up what runs to serve all names and one certificate.
func (r *results) memory(t *testing.T, f *fleet) {
	counts := map[subject]int{signpost: runsOf(signpost, false), byDefault: runsOf(byDefault, false, externalDNSPath, certManagerDir)}
	inTurn(t, counts, func(t *testing.T, s subject) {
		p := publish(t, f.Cluster, s, "--enable=certificates")
		processes := []*lab.Process{p.Process}
		if s != signpost {
			processes = append(append(processes, startAdmission(t, f.Cluster)...), startController(t, s, p.user, p.bind))
		}
		awaitZone(t, p, f.names, fixedTarget)
		run := newIssuing(t, f.Cluster, f.Namespace(t), p.bind, s == signpost)
		run.order(t, 1, "ECDSA")
		time.Sleep(2 * time.Second)
		var total float64
		for _, process := range processes {
			total += residentBytes(t, process)
		}
		r.add(t, memoryRow(f.names, f.secrets), s, total)
		for _, kind := range []string{"Certificate", "Issuer"} {
			lab.Must(t, f.Client.DeleteAllOf(context.Background(), object(kind), client.InNamespace(run.namespace)))
		}
	})
}
