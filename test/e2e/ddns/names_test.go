package ddns_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/e2e/site"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

func TestAConflictAndAMalformedNameBlockNoOtherName(t *testing.T) {
	t.Parallel()
	s, bind := site.OnBIND(t)
	const handMade = "shop.example.com. 300 CNAME shops.example.net."
	bind.Add(t, handMade)
	for _, name := range []string{"shop", "one", "two"} {
		s.Point(name, "192.0.2.1")
	}
	s.Point("bad", "192.0.2.1", ".bad.example.com")
	s.Run()
	s.Await("192.0.2.1", site.Host("one"), site.Host("two"))
	s.Warning("shop", "Conflict", "shop.example.com", "CNAME", "--adopt-from=unowned")
	s.Warning("bad", "InvalidAnnotation", ".bad.example.com", "empty label")
	if n := bind.Updates(t); n != 1 || !slices.Contains(bind.Records(t, site.Zone), handMade) {
		t.Errorf("%d updates left %q, want one that spares the CNAME", n, bind.Records(t, site.Zone))
	}
	if events := s.Cluster.Events(t, s.Namespace, "one"); len(events) > 0 {
		t.Errorf("a first sync gave the events %v", events)
	}
}

func TestARecordThatTheProviderRefusesIsShownOnItsObjectUntilMended(t *testing.T) {
	t.Parallel()
	s, _ := site.OnCloudflare(t)
	s.Service("private", "hostname=private.example.com", "target=10.0.0.1", "proxied=TRUE")
	s.Point("others", "192.0.2.1", site.Hosts("other", 20)...)
	s.Run()
	s.Await("192.0.2.1", site.Hosts("other", 20)...)
	s.Warning("private", "RecordRefused", "private.example.com", "9003", "turn the proxy off")
	s.Point("private", "10.0.0.1")
	s.Await("10.0.0.1", site.Host("private"))
	s.Cluster.AwaitEvent(t, s.Namespace, "private", "Published")
}

func TestAProxiedRecordSettlesDespiteItsTTLAndItsPublicAnswer(t *testing.T) {
	t.Parallel()
	s, cf := site.OnCloudflare(t)
	_, source := publicAddress(t, "203.0.113.7")
	app := site.Host("app")
	s.Service("app", "hostname="+app, "target=public-ip", "ttl=120", "proxied=true")
	op := s.Run(append(source, oftenResync)...)
	awaitRecords(t, cf, app, "A 203.0.113.7 1 proxied")
	s.Expect(cloudflare.EdgeIPv4, app)
	awaitResyncs(t, cf)
	wantWrites(t, cf, 1)
	op.AwaitReady(t)
	for _, event := range s.Cluster.Events(t, s.Namespace, "app") {
		t.Errorf("a healthy name has the event %q", event.Message)
	}

	s.Service("app", "hostname="+app, "target=public-ip", "ttl=120", "proxied=false")
	awaitRecords(t, cf, app, "A 203.0.113.7 120")
	awaitResyncs(t, cf)
	wantWrites(t, cf, 2)
}

func TestTheApexIsOwnedFromInsideTheZoneBesideItsSPF(t *testing.T) {
	t.Parallel()
	s, bind := site.OnBIND(t)
	const spf = `example.com. 3600 TXT "v=spf1 -all"`
	bind.Add(t, spf)
	s.Ingress("apex", site.Zone, "192.0.2.10")
	s.Run()
	s.Await("192.0.2.10", site.Zone)
	records := bind.Records(t, site.Zone)
	if len(records) != 3 || !strings.HasPrefix(records[0], "_signpost") || records[1] != spf {
		t.Errorf("want a mark, the SPF record and the address, got %q", records)
	}
	s.DeleteIngress("apex")
	s.Await("", site.Zone)
	if diff := cmp.Diff([]string{spf}, bind.Records(t, site.Zone)); diff != "" {
		t.Error(diff)
	}
}

func TestTheLongestLabelComesAndGoesAndALongerOneIsRefused(t *testing.T) {
	t.Parallel()
	s, bind := site.OnBIND(t)
	longest := site.Host(strings.Repeat("a", 63))
	s.Point("longest", "192.0.2.1", longest)
	s.Point("longer", "192.0.2.1", "a"+longest)
	op := s.Run()
	s.Await("192.0.2.1", longest)
	s.Warning("longer", "InvalidAnnotation", "64 characters")
	op.Restart(t) // so that only the mark says whose the name is
	s.Delete("longest")
	s.Await("", longest)
	if records := bind.Records(t, site.Zone); len(records) > 0 {
		t.Errorf("left behind: %q", records)
	}
}

func TestAnAddressAndACNAMESwapInOneRequest(t *testing.T) {
	t.Parallel()
	onBIND, bind := site.OnBIND(t)
	onCloudflare, cf := site.OnCloudflare(t)
	for s, writes := range map[*site.Site]func() int{
		onBIND:       func() int { return bind.Updates(t) },
		onCloudflare: func() int { return cf.Count(cloudflare.Write) },
	} {
		app := site.Host("app")
		s.Point("app", "192.0.2.10")
		s.Run()
		s.Await("192.0.2.10", app)
		s.KeepsResolving(app)
		s.Point("app", "edge.example.net")
		lab.AwaitDNS(t, s.DNS, app, dns.TypeCNAME, "edge.example.net.")
		s.Point("app", "192.0.2.10")
		s.Await("192.0.2.10", app)
		if n := writes(); n != 3 {
			t.Errorf("%d write requests for a creation and two swaps", n)
		}
	}
}

func TestAdoptionTakesOnlyTheNamesThatThisClusterWants(t *testing.T) {
	t.Parallel()
	s, bind := site.OnBIND(t)
	a, b, handMade := site.Host("a"), site.Host("b"), site.Host("www")
	bind.Add(t, handMade+" 300 A 192.0.2.9")
	s.Point("a", "192.0.2.1")
	s.Point("b", "192.0.2.2")
	op := s.Run("--owner=default")
	s.Await("192.0.2.1", a)
	s.Await("192.0.2.2", b)
	op.Kill()
	s.Delete("b")
	s.Point("www", "192.0.2.3")
	s.KeepsResolving(a, b, handMade)
	before := bind.Records(t, site.Zone)

	op = s.Run("--owner=new")
	s.Warning("a", "Conflict", a, "--adopt-from=default")
	op.Kill()
	op = s.Run("--owner=new", "--adopt-from=default")
	s.Outwait()
	for i, line := range before {
		if strings.Contains(line, " name="+a+" ") {
			before[i] = strings.Replace(line, "owner=default", "owner=new", 1)
		}
	}
	if diff := cmp.Diff(before, bind.Records(t, site.Zone)); diff != "" {
		t.Errorf("want a new mark for a and nothing else (-want +got):\n%s", diff)
	}

	op.Kill()
	s.Run("--owner=new", "--adopt-from=unowned")
	s.Await("192.0.2.3", handMade)
}

func TestAcrossNamespacesTheHolderKeepsItsNameAndWithinOneAddressesMerge(t *testing.T) {
	t.Parallel()
	s, _ := site.OnCloudflare(t, "tenants.example")
	rival := site.New(t, s.Cluster, s.Backend)
	const name = "www.tenants.example"
	rival.Service("older")
	s.Point("first", "192.0.2.1", name)
	// It watches all namespaces, and so those of other tests: the zone keeps their names out, and its user may write no event there.
	s.Kubeconfig = readsAllAndWritesIn(t, s.Cluster, s.Namespace, rival.Namespace)
	op := s.Run("--namespace=", "--zone=tenants.example")
	s.Await("192.0.2.1", name)

	rival.Point("older", "192.0.2.66", name)
	rival.Warning("older", "Conflict", name, s.Namespace+"/first")
	op.Restart(t)
	s.Point("second", "192.0.2.2", name)
	s.Await("192.0.2.1 192.0.2.2", name)

	rival.Point("reserved", "192.0.2.66", "_signpost-x.tenants.example")
	rival.Warning("reserved", "NotAllowed", "_signpost")
	s.KeepsResolving(name)
	s.Delete("first")
	s.Delete("second")
	s.Await("192.0.2.66", name)
}

func readsAllAndWritesIn(t *testing.T, c *cluster.Cluster, namespaces ...string) (kubeconfig string) {
	t.Helper()
	user := c.ServiceAccount(t, namespaces[0], "signpost")
	c.Apply(t, fmt.Sprintf(`apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %[1]s}
rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [{kind: User, name: %[2]q}]`, namespaces[0], user.Name))
	for _, namespace := range namespaces {
		c.Kubectl(t, "create", "rolebinding", "signpost", "-n", namespace, "--clusterrole=cluster-admin", "--user="+user.Name)
	}
	c.AwaitRBAC(t)
	return user.Kubeconfig
}
