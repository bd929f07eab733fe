package providers

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

// These steps need a cluster in which they alone run signpost, and share one to save its start.
func TestLifeOfAnInstall(t *testing.T) {
	t.Parallel()
	s := sceneIn(t, cluster.New(t))
	bind, builtin, witness := lab.BIND(t, s.zone), lab.FreeAddr(t), lab.FreeAddr(t)
	start := func(user cluster.User, flags ...string) *lab.Operator {
		flags = append([]string{"run", "--kubeconfig=" + user.Kubeconfig, "--owner=test", "--resync-interval=500ms"}, flags...)
		return lab.SignpostEnv(t, []string{"POD_NAMESPACE=" + s.ns}, flags...).AwaitReady(t)
	}
	statusWrites := func(user cluster.User) []cluster.Request {
		return slices.DeleteFunc(s.Writes(t, user.Name), func(r cluster.Request) bool { return r.Resource != "dnsproviders/status" })
	}
	step := func(name string, run func(*testing.T)) {
		if !t.Run(name, func(t *testing.T) { s.t = t; run(t) }) {
			t.FailNow()
		}
	}
	first, second := s.NewUser(t), s.NewUser(t)
	s.apply(ingress("app", "app.ZONE", "192.0.2.1"), secretYAML("bind", bind.Key.Secret), secretYAML("unrelated", "x"))
	leader := start(first, "--leader-elect", "--provider=builtin", "--zone="+s.zone, "--builtin-address="+builtin)

	step("it works without the CRD, and takes it up later", func(t *testing.T) {
		lab.AwaitDNS(t, builtin, "app."+s.zone, dns.TypeA, "192.0.2.1")
		s.InstallCRDs(t, lab.Path(t, "deploy/crds/signpost.dev_dnsproviders.yaml"))
		s.apply(providerYAML("lan", fmt.Sprintf("zones: [ZONE], rfc2136: {server: %q, tsig: {keyName: signpost, secretRef: {name: bind, key: value}}}", bind.Addr)))
		s.await("lan", "ProviderReady", records(1))
		lab.Must(t, lab.Resolves(bind.Addr, "app."+s.zone, dns.TypeA, "192.0.2.1"))
	})

	step("it asks only for the Secrets that are named", func(t *testing.T) {
		asked := slices.DeleteFunc(s.Requests(t, first.Name), func(r cluster.Request) bool { return r.Resource != "secrets" })
		if len(asked) == 0 || slices.ContainsFunc(asked, func(r cluster.Request) bool { return r.Namespace != s.ns || r.Name != "bind" }) {
			t.Fatalf("it asked for %v", asked)
		}
	})

	standby := start(second, "--leader-elect")
	step("the flags keep the name default, and a standby writes no status", func(t *testing.T) {
		s.apply(providerYAML("default", fmt.Sprintf("zones: [other.test], builtin: {address: %q}", lab.FreeAddr(t))))
		if ready := s.await("default", "InvalidProvider"); !strings.Contains(ready.Message, "another name") {
			t.Errorf("the message is %q", ready.Message)
		}
		lab.Must(t, lab.Resolves(builtin, "app."+s.zone, dns.TypeA, "192.0.2.1"))
		s.remove("default")
		if writes := statusWrites(second); len(writes) > 0 {
			t.Errorf("the standby wrote %v", writes)
		}
	})

	step("a new leader writes nothing that has not changed", func(t *testing.T) {
		serial := bind.Serial(t, s.zone)
		leader.Stop(t)
		// That this one has a status shows that the new leader has been through all.
		awaitChecks(t, standby, "lan")
		s.apply(providerYAML("witness", fmt.Sprintf("zones: [other.test], builtin: {address: %q}", witness)))
		s.await("witness", "ProviderReady")
		if writes := statusWrites(second); slices.ContainsFunc(writes, func(r cluster.Request) bool { return r.Name == "lan" }) {
			t.Errorf("the status was written again: %v", writes)
		}
		if bind.Serial(t, s.zone) != serial {
			t.Error("the zone was written again")
		}
	})

	step("a Secret that may not be read is reported, and used once it may", func(t *testing.T) {
		standby.Stop(t)
		s.apply(limitedRights)
		start(s.ServiceAccount(t, s.ns, "limited"))
		if ready := s.await("lan", "SecretUnavailable"); !strings.Contains(ready.Message, "may not list and watch") {
			t.Errorf("the message is %q", ready.Message)
		}
		s.apply(rightToOneSecret)
		s.await("lan", "ProviderReady", records(1))
	})

	step("a provider keeps its credential while the API server is away", func(t *testing.T) {
		s.APIServer.Kill()
		bind.Remove(t, "app."+s.zone+" 60 A 192.0.2.1")
		lab.AwaitDNS(t, bind.Addr, "app."+s.zone, dns.TypeA, "192.0.2.1")
	})
}

const limitedRights = `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: limited}
rules:
- {apiGroups: [""], resources: [services, namespaces], verbs: [get, list, watch]}
- {apiGroups: [networking.k8s.io, signpost.dev], resources: [ingresses, dnsproviders], verbs: [list, watch]}
- {apiGroups: [signpost.dev], resources: [dnsproviders/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: limited}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: limited}
subjects: [{kind: ServiceAccount, namespace: $NS, name: limited}]`

const rightToOneSecret = `apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: limited}
rules: [{apiGroups: [""], resources: [secrets], resourceNames: [bind], verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: limited}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: limited}
subjects: [{kind: ServiceAccount, namespace: $NS, name: limited}]`
