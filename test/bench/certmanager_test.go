//go:build bench

package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

const admissionManifest = `---
apiVersion: admissionregistration.k8s.io/v1
kind: %sWebhookConfiguration
metadata:
  name: cert-manager
  annotations: {cert-manager.io/inject-ca-from-secret: kube-system/webhook-ca}
webhooks:
- name: webhook.cert-manager.io
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: "https://localhost:%d/%s"}
  rules: [%s]
`

// startAdmission runs cert-manager's webhook and CA injector, wired to each other as in an ordinary install.
func startAdmission(t lab.T, c *cluster.Cluster) []*lab.Process {
	port := lab.FreePort(t)
	webhook := lab.Start(t, lab.Command{Name: certManagerPart("webhook"), Args: []string{"--kubeconfig=" + c.AdminKubeconfig,
		fmt.Sprint("--secure-port=", port), fmt.Sprint("--healthz-port=", lab.FreePort(t)), "--metrics-listen-address=" + lab.FreeAddr(t),
		"--dynamic-serving-ca-secret-namespace=kube-system", "--dynamic-serving-ca-secret-name=webhook-ca", "--dynamic-serving-dns-names=localhost"}})
	injector := lab.Start(t, lab.Command{Name: certManagerPart("cainjector"), Env: []string{"KUBECONFIG=" + c.AdminKubeconfig},
		Args: []string{"--leader-elect=false", "--metrics-listen-address=" + lab.FreeAddr(t)}})
	manifests := fmt.Sprintf(admissionManifest, "Validating", port, "validate",
		`{apiGroups: [cert-manager.io, acme.cert-manager.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: ["*/*"]}`) +
		fmt.Sprintf(admissionManifest, "Mutating", port, "mutate",
			`{apiGroups: [cert-manager.io], apiVersions: [v1], operations: [CREATE], resources: [certificaterequests]}`)
	c.Apply(t, manifests)
	t.Cleanup(func() { c.Delete(t, "", manifests) })
	// The webhook is at work once it turns away an Issuer that has no type.
	injector.Await(t, func() error {
		issuer := object("Issuer")
		issuer.SetNamespace("default")
		issuer.SetName("empty")
		issuer.Object["spec"] = map[string]any{}
		if err := c.Client.Create(context.Background(), issuer, client.DryRunAll); !strings.Contains(fmt.Sprint(err), "denied the request") {
			return fmt.Errorf("an invalid Issuer got %v", err)
		}
		return nil
	})
	return []*lab.Process{webhook, injector}
}

func startController(t lab.T, s subject, user cluster.User, bind *lab.NameServer, flags ...string) *lab.Process {
	args := slices.Concat(flags, resolverFlags(bind), []string{
		"--kubeconfig=" + user.Kubeconfig, "--leader-elect=false",
		"--metrics-listen-address=" + lab.FreeAddr(t), "--internal-healthz-listen-address=" + lab.FreeAddr(t),
	})
	if s != byDefault {
		args = append(args, "--concurrent-workers=100", "--max-concurrent-challenges=200", "--dns01-check-retry-period=1s")
	}
	return lab.Start(t, lab.Command{Name: certManagerPart("controller"), Args: args})
}
