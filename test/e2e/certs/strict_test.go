package certs

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

// likeCertManagers makes a schema prune what it does not list, and check no rules.
func likeCertManagers(node any) {
	switch node := node.(type) {
	case map[string]any:
		delete(node, "x-kubernetes-validations")
		delete(node, "x-kubernetes-preserve-unknown-fields")
		for _, child := range node {
			likeCertManagers(child)
		}
	case []any:
		for _, child := range node {
			likeCertManagers(child)
		}
	}
}

func TestCRDsThatPruneAndDoNotValidateMayArriveLate(t *testing.T) {
	t.Parallel()
	c := cluster.New(t)
	w := &world{t: t, cluster: c, namespace: c.Namespace(t), user: c.NewUser(t), dns: lab.BIND(t, zone)}
	w.useCA(w.dns.Addr)
	w.start().operator.AwaitLog(t, "waiting for the cert-manager.io CRDs")
	files, _ := filepath.Glob(lab.Path(t, "deploy", "crds", "cert-manager.io_*.yaml"))
	for _, file := range files {
		crds, err := cluster.Decode(lab.ReadFile(t, file))
		lab.Must(t, err)
		likeCertManagers(crds[0].Object)
		text, err := json.Marshal(crds[0])
		lab.Must(t, err)
		c.ApplyCRDs(t, string(text))
	}
	w.acmeIssuer()
	w.certify("bad", "issuerRef: {name: a}, commonName: a, duration: 5m")
	w.request("site", "site.example.com")
	w.issued("site", 1)
	w.await("bad", func(s certmanager.CertificateStatus) bool {
		ready := s.Conditions.Get(certmanager.Ready)
		return ready.Reason == "InvalidSpec" && strings.Contains(ready.Message, "at least 1h")
	})
}
