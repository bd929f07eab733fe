package cluster_test

import (
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

// Other tests conclude "no writes" and "nothing forbidden" from the audit log, so show that it sees both.
func TestAuditLogSeesWritesAndRefusals(t *testing.T) {
	c := cluster.New(t)
	ns := c.Namespace(t)
	c.ApplyIn(t, ns, `
---
# an empty document
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, ports: [{port: 80}]},
 status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}`)
	if out := c.Kubectl(t, "get", "service", "-n", ns); !strings.Contains(out, "192.0.2.1") {
		t.Errorf("the status was not applied:\n%s", out)
	}

	for user, code := range map[cluster.User]int{c.NewUser(t): 201, c.ServiceAccount(t, ns, "nobody"): 403} {
		lab.Exec(t, c.Command("kubectl", "--kubeconfig", user.Kubeconfig, "create", "configmap", "x", "-n", ns))
		if w := c.AwaitWrites(t, user.Name, 1, func(cluster.Request) bool { return true }); len(w) != 1 || w[0].Resource != "configmaps" || w[0].Code != code {
			t.Errorf("writes of %s: %v, want one with code %d", user.Name, w, code)
		}
	}
}
