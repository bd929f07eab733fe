//go:build bench

package bench

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

const (
	// caNamespaces spreads the Certificates out, since cert-manager's work for each grows with the number in its namespace.
	caNamespaces = 100

	caManifests = `apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata: {name: self-signed}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: root, namespace: kube-system}
spec:
  secretName: root
  commonName: Benchmark root
  isCA: true
  duration: 87600h
  privateKey: {algorithm: ECDSA}
  issuerRef: {kind: ClusterIssuer, name: self-signed}
`
	caIssuer = `{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: private}, spec: {ca: {secretName: root}}}`
)

func caTitle() string { return thousands(*caSize) + " certificates from a CA issuer" }

func caRow() row {
	return row{caTitle() + ", from start", seconds, []aim{{text: "1/5 of the fastest", limit: 0.2, of: fastest}}}
}

func caRestartWritesRow() row {
	return row{"Writes in a restart on those certificates", count, []aim{{text: "0"}}}
}

func caPeakRow() row { return row{title: "Peak memory while issuing " + caTitle(), unit: bytes} }

func caRestartPeakRow() row {
	return row{"Peak memory in a restart on " + thousands(*caSize) + " certificates", bytes,
		[]aim{{text: "150 MiB", limit: 150 * mebibyte}, {text: "half of the fastest", limit: 0.5, of: fastest}}}
}

func caScrapePeakRow() row {
	return row{title: "The same once their metrics have been scraped", unit: bytes}
}

// privateCA starts a subject on a cluster full of new Certificates, and then again once all are Ready.
func (r *results) privateCA(t *testing.T) {
	inTurn(t, map[subject]int{signpost: runsOf(signpost, false), fastest: runsOf(fastest, true, certManagerDir)}, func(t *testing.T, s subject) {
		c := newCluster(t, s != signpost, "--enable-priority-and-fairness=true")
		user, bind := c.NewUser(t), lab.BIND(t, zone)
		const home = "--cluster-resource-namespace=kube-system"
		var operator *lab.Operator
		var process *lab.Process
		if s == signpost {
			operator = lab.Signpost(t, slices.Concat([]string{"run", "--enable=certificates", "--kubeconfig=" + user.Kubeconfig, home}, resolverFlags(bind))...)
			process = operator.Process
		} else {
			startAdmission(t, c)
			process = startController(t, s, user, bind, home)
		}
		c.Apply(t, caManifests)
		awaitReady(t, c, "", "Certificate", 1)
		c.Apply(t, caIssuer)
		awaitReady(t, c, "", "ClusterIssuer", 2)
		process.Stop(t)
		createLeaves(t, c)

		start := time.Now()
		process.Restart(t)
		awaitReady(t, c, "", "Certificate", *caSize+1)
		r.add(t, caRow(), s, time.Since(start).Seconds())
		r.add(t, caPeakRow(), s, peakBytes(t, process))
		awaitIdle(t, process)
		process.Stop(t)
		verifyLeaves(t, c)

		before := len(c.Writes(t, user.Name))
		process.Restart(t)
		awaitIdle(t, process)
		r.add(t, caRestartPeakRow(), s, peakBytes(t, process))
		r.add(t, caRestartWritesRow(), s, float64(len(c.Writes(t, user.Name))-before))
		if s == signpost {
			for range 3 {
				operator.Get(t, "/metrics")
			}
			r.add(t, caScrapePeakRow(), s, peakBytes(t, process))
		}
	})
}

func createLeaves(t lab.T, c *cluster.Cluster) {
	namespaces := make([]string, caNamespaces)
	for i := range namespaces {
		namespaces[i] = c.Namespace(t)
	}
	createAll(t, 0, *caSize, func(i int) error {
		return create(c, fmt.Sprintf(certificateManifest, i, namespaces[i%caNamespaces], "ECDSA", "{kind: ClusterIssuer, name: private}"))
	})
}

func verifyLeaves(t lab.T, c *cluster.Cluster) {
	var secrets corev1.SecretList
	lab.Must(t, c.Client.List(context.Background(), &secrets, client.MatchingFields{"type": string(corev1.SecretTypeTLS)}))
	root := slices.IndexFunc(secrets.Items, func(s corev1.Secret) bool { return s.Name == "root" })
	if root < 0 || len(secrets.Items) != *caSize+1 {
		t.Fatalf("there are %d Secrets for the root and %d certificates", len(secrets.Items), *caSize)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(secrets.Items[root].Data[corev1.TLSCertKey])
	for i := range secrets.Items {
		if i != root {
			verify(t, &secrets.Items[i], roots)
		}
	}
}
