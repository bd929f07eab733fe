package certs

import (
	"context"
	"fmt"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/test/lab"
)

// BenchmarkDNS01 times certificates from the first create to the last Ready, with the check at the authoritative server on.
func BenchmarkDNS01(b *testing.B) {
	for _, n := range []int{1, 100} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			w := newWorld(b).start()
			w.apply("%s", w.ca.ClusterIssuer(w.namespace))
			w.request("warm", "warm.example.com")
			w.issued("warm", 1)
			w.cluster.AwaitEvent(b, w.namespace, "warm", "Issued")
			before := len(w.cluster.Writes(b, w.user.Name))
			changes, err := w.cluster.Client.Watch(context.Background(), &certmanager.CertificateList{}, client.InNamespace(w.namespace))
			lab.Must(b, err)
			defer changes.Stop()
			ready, asked := map[string]bool{"warm": true}, 0
			for b.Loop() {
				for range n {
					asked++
					w.request(fmt.Sprint("c", asked), fmt.Sprintf("c%d.example.com", asked))
				}
				for event := range changes.ResultChan() {
					if c, ok := event.Object.(*certmanager.Certificate); ok && isReady(c.Status) {
						if ready[c.Name] = true; len(ready) > asked {
							break
						}
					}
				}
			}
			w.awaitClean()
			b.ReportMetric(float64(len(w.cluster.Writes(b, w.user.Name))-before)/float64(asked), "writes/certificate")
		})
	}
}
