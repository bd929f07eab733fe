package workloads_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
)

func service(name, shard string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Service, spec: {clusterIP: None},
 metadata: {name: %[1]s, labels: {dns-shard: %[2]s}, annotations: {signpost.dev/hostname: %[1]s.example.com, signpost.dev/target: 192.0.2.1}}}
---
`, name, shard)
}

// startDNS runs an operator that publishes the namespace's names on a real server.
func (r *rig) startDNS(server *lab.NameServer, args ...string) *lab.Operator {
	return lab.SignpostEnv(r.t, append(server.Env(), "POD_NAMESPACE="+r.ns),
		slices.Concat([]string{"run", "--leader-elect", "--kubeconfig", r.Kubeconfig, "--namespace", r.ns}, server.Flags(), args)...)
}

func TestShardsLeadSideBySideAndHandANameOverWithoutAGap(t *testing.T) {
	r := newRig(t)
	server := lab.BIND(t, "example.com")
	r.apply(service("one", "a") + service("later", "a") + service("two", "b") + service("shop", "b"))
	a := r.startDNS(server, "--owner=a", "--label-filter=dns-shard=a")
	r.startDNS(server, "--owner=b", "--label-filter=dns-shard!=a", "--exclude-domain=shop.example.com", "--adopt-from=a")
	r.startDNS(server, "--owner=shop", "--domain-filter=shop.example.com")
	for _, name := range []string{"one", "later", "two", "shop"} {
		lab.AwaitDNS(t, server.Addr, name+".example.com", dns.TypeA, "192.0.2.1")
	}

	a.Stop(t)
	serial := server.Serial(t, "example.com")
	r.apply(service("one", "b"))
	lab.Eventually(t, func() error {
		lab.Must(t, lab.Resolves(server.Addr, "one.example.com", dns.TypeA, "192.0.2.1"))
		if server.Serial(t, "example.com") == serial {
			return errors.New("the name has not been adopted")
		}
		return nil
	})
	// When the first shard has removed one orphan, it has also decided about the name that moved.
	r.Delete(t, r.ns, service("later", "a"))
	a.Restart(t)
	a.Await(t, func() error {
		lab.Must(t, lab.Resolves(server.Addr, "one.example.com", dns.TypeA, "192.0.2.1"))
		return lab.Resolves(server.Addr, "later.example.com", dns.TypeA)
	})
	lab.Must(t, lab.Resolves(server.Addr, "one.example.com", dns.TypeA, "192.0.2.1"))
}

func TestStandbyAnswersDNSBeforeAndAfterAHandOver(t *testing.T) {
	r := newRig(t)
	start := func(server string) *lab.Operator {
		return r.startWith(r.Kubeconfig, "--dns=true", "--leader-elect", "--provider=builtin", "--zone=example.com", "--builtin-address", server)
	}
	server := lab.FreeAddr(t)
	leader := start(lab.FreeAddr(t))
	leader.AwaitLog(t, "msg=leading")
	standby := start(server)
	standby.AwaitLog(t, "standing by")
	r.apply(service("web", "a"))
	lab.AwaitDNS(t, server, "web.example.com", dns.TypeA, "192.0.2.1")
	standby.AwaitReady(t)
	leader.Stop(t)
	r.apply(service("new", "a"))
	standby.Await(t, func() error {
		lab.Must(t, lab.Resolves(server, "web.example.com", dns.TypeA, "192.0.2.1"))
		if standby.Metric(t, "signpost_leader") != 1 {
			return errors.New("it does not lead")
		}
		return lab.Resolves(server, "new.example.com", dns.TypeA, "192.0.2.1")
	})
}
