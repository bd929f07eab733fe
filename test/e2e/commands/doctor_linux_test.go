package commands_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

func TestDoctorGivesARemedyForWhatIsSetUpWrong(t *testing.T) {
	t.Parallel()
	c, bind := cluster.Shared(t), lab.BIND(t, "example.com")
	ns := c.Namespace(t)
	bind.Add(t, "shop.example.com 300 A 192.0.2.1")
	c.ApplyIn(t, ns, service("home", "public-ip")+service("shop", "192.0.2.2")+`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: old}
spec:
  selector: {matchLabels: {app: old}}
  template:
    metadata: {labels: {app: old}}
    spec: {containers: [{name: main, image: "registry.example.com:5000/external-dns/external-dns:v0.19.0"}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: short}
rules: [{apiGroups: [""], resources: [services], verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: short}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: short}
subjects: [{kind: ServiceAccount, name: short}]`)
	doctor := func(env []string, user cluster.User, sources ...string) lab.Result {
		args := []string{"doctor", "--owner=home", "--kubeconfig=" + user.Kubeconfig, "--namespace=" + ns,
			"--dns01-recursive-nameservers=" + bind.Addr, "--dns01-recursive-nameservers-only"}
		for _, answer := range sources {
			args = append(args, "--public-ip-source="+lab.Echo(t, answer).URL)
		}
		return signpost(t, env, slices.Concat(args, bind.Flags())...)
	}

	admin := c.NewUser(t)
	expect(t, doctor(bind.Env(), admin, "203.0.113.7", "198.51.100.1", "203.0.113.7"), 0,
		"ok credentials", "ok zone access example.com at default", "ok delegation example.com is served by ns.example.com", "address is 203.0.113.7",
		"says 198.51.100.1, unlike the others", "skipped carrier NAT", "ok RBAC", "someone else holds shop.example.com",
		"runs external-dns", "kubectl scale --namespace "+ns+" deployment/old --replicas=0", "0 failures, 3 warnings")
	if writes := c.Writes(t, admin.Name); len(writes) > 0 || bind.Updates(t) > 0 {
		t.Errorf("doctor wrote: %v", writes)
	}

	expect(t, doctor([]string{"SIGNPOST_RFC2136_TSIG_SECRET=d3Jvbmc="}, c.ServiceAccount(t, ns, "short"), ""), 3,
		"failure zone access example.com at default", "failure address sources", "HTTP status 503",
		"failure RBAC signpost may not list, watch ingresses.networking.k8s.io in namespace "+ns+" → apply the roles")
}

// Name servers are asked on port 53, so this test has a network of its own.
func TestDoctorSeesAWrongDelegationAndCarrierNAT(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t)
	host.IP(t, "addr add 100.64.12.34/32 dev lo")
	// One signpost plays the internet: the resolver, and the server that example.com is delegated to.
	internet := lab.WriteFile(t, t.TempDir(), "all.yaml", service("ns", "127.0.0.1"))
	lab.Start(t, host.Inside(t, lab.SignpostCommand(t, nil, "run", "-f", internet, "--owner=internet", "--http-address=127.0.0.1:8080",
		"--provider=builtin", "--zone=example.com", "--builtin-address=127.0.0.1:53"))).Await(t, func() error {
		if r := lab.Exec(t, host.Inside(t, lab.SignpostCommand(t, nil, "explain", "ns.example.com", "--server=127.0.0.1:8080"))); !strings.Contains(r.Stdout, "Nothing to do: the name is published") {
			return errors.New(r.Stdout + r.Stderr)
		}
		return nil
	})
	manifests := lab.WriteFile(t, t.TempDir(), "all.yaml", service("home", "public-ip"))
	doctor := func(args ...string) lab.Result {
		return lab.Exec(t, host.Inside(t, lab.SignpostCommand(t, nil, append([]string{"doctor", "-f", manifests, "--owner=home", "--provider=builtin",
			"--dns01-recursive-nameservers=127.0.0.1"}, args...)...)))
	}
	expect(t, doctor("--zone=example.com", "--zone=lan.example.com", "--public-ip-source=fixed:203.0.113.7"), 0,
		"ok delegation example.com is served by ns.example.com", "warning delegation lan.example.com: no name servers are delegated")
	expect(t, doctor("--zone=example.com", "--builtin-nameserver=ns.example.net", "--public-ip-source=interface:lo"), 3,
		"example.com is delegated to ns.example.com, but provider default names ns.example.net", "failure carrier NAT", "use IPv6 or a tunnel")
}
