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

func TestSiblingShardsHandANameOverWithNoGap(t *testing.T) {
	t.Parallel()
	// A cluster of its own, without the DNSProviders of the other tests.
	s := sceneIn(t, cluster.New(t))
	bind := lab.BIND(t, s.zone)
	shard := func(own, sibling string, flags ...string) *lab.Operator {
		return lab.SignpostEnv(t, bind.Env(), slices.Concat([]string{
			"run", "--kubeconfig=" + s.Kubeconfig, "--owner=" + own, "--label-filter=shard=" + own, "--sibling=" + sibling, "--resync-interval=1s",
		}, bind.Flags(), flags)...).AwaitReady(t)
	}
	label := func(name, shard string) {
		s.Kubectl(t, "label", "--overwrite", "-n", s.ns, "ingress", name, "shard="+shard)
	}
	awaitOwner := func(owner string) {
		t.Helper()
		lab.Eventually(t, func() error {
			lab.Must(t, lab.Resolves(bind.Addr, "app."+s.zone, dns.TypeA, "192.0.2.1"))
			marks := slices.DeleteFunc(bind.Records(t, s.zone), func(line string) bool { return !isMark(line) })
			if len(marks) != 1 || !strings.Contains(marks[0], "owner="+owner+" ") {
				return fmt.Errorf("the marks are %q", marks)
			}
			return nil
		})
	}
	s.apply(ingress("app", "app.ZONE", "192.0.2.1"), ingress("gone", "gone.ZONE", "192.0.2.1"), ingress("rival", "app.ZONE", "192.0.2.2"))
	label("app", "a")
	label("gone", "a")
	a := shard("a", "b")
	lab.AwaitDNS(t, bind.Addr, "app."+s.zone, dns.TypeA, "192.0.2.1")
	lab.AwaitDNS(t, bind.Addr, "gone."+s.zone, dns.TypeA, "192.0.2.1")

	// The sibling is not running yet. By the time that a later deletion is through, app would have gone too.
	label("app", "b")
	s.Kubectl(t, "delete", "-n", s.ns, "ingress", "gone")
	lab.AwaitDNS(t, bind.Addr, "gone."+s.zone, dns.TypeA)
	awaitOwner("a")
	b := shard("b", "a")
	awaitOwner("b")
	label("app", "a")
	awaitOwner("a")

	// A sibling's name is not free for another object.
	label("rival", "b")
	s.AwaitEvent(t, s.ns, "rival", "Conflict", `owner "a"`)
	awaitOwner("a")

	// A name that no sibling takes is removed in the end.
	b.Stop(t)
	a.Stop(t)
	a = shard("a", "b", "--sibling-wait=1s")
	label("app", "none")
	a.Await(t, func() error { return lab.Resolves(bind.Addr, "app."+s.zone, dns.TypeA) })
}
