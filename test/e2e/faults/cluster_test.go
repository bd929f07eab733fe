package faults_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/signpost-dev/signpost/test/e2e/site"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

// These steps need a cluster besides the shared one, and take turns on it because some of them stop it.
func TestWithASecondCluster(t *testing.T) {
	t.Parallel()
	second := cluster.New(t)
	t.Run("two installs with default settings share a zone", func(t *testing.T) { defaultOwnersDiffer(t, second) })
	t.Run("two live installs with one owner are reported and do not fight", func(t *testing.T) { oneOwnerTwice(t, second) })
	t.Run("restarts of etcd and the API server lose nothing", func(t *testing.T) { controlPlaneRestarts(t, second) })
	t.Run("what an expired watch missed is found", func(t *testing.T) { watchExpires(t, second) })
}

func defaultOwnersDiffer(t *testing.T, second *cluster.Cluster) {
	dev, bind := site.OnBIND(t)
	prod := site.New(t, second, dev.Backend)
	dev.Point("dev", "192.0.2.1")
	prod.Point("prod", "192.0.2.1")
	installs := []*lab.Operator{dev.Run(oftenResync), prod.Run(oftenResync)}
	awaitZone(t, bind, "192.0.2.1", []string{site.Host("dev"), site.Host("prod")})
	want, serial := bind.Records(t, site.Zone), bind.Serial(t, site.Zone)
	if owner := func(line string) string { return strings.Fields(line)[4] }; owner(want[0]) == owner(want[1]) {
		t.Errorf("both marks have one owner: %q", want)
	}

	for _, op := range installs {
		op.Restart(t)
	}
	dev.Outwait()
	if diff, writes := cmp.Diff(want, bind.Records(t, site.Zone)), bind.Serial(t, site.Zone)-serial-site.MarkerWrites; diff != "" || writes != 0 {
		t.Errorf("%d writes after the restart\n%s", writes, diff)
	}
	dev.Point("dev", "192.0.2.2")
	prod.Point("prod", "192.0.2.2")
	awaitZone(t, bind, "192.0.2.2", []string{site.Host("dev"), site.Host("prod")})
}

func oneOwnerTwice(t *testing.T, second *cluster.Cluster) {
	old, bind := site.OnBIND(t)
	twin := site.New(t, second, old.Backend)
	twin.Namespace = old.Namespace // as after a restore from a backup
	second.Kubectl(t, "create", "namespace", twin.Namespace)
	web, oldOnly, twinOnly := site.Host("web"), site.Host("old-only"), site.Host("twin-only")
	old.Point("web", "192.0.2.1")
	old.Point("old-only", "192.0.2.1")
	oldOp := old.Run("--owner=home", oftenResync)
	old.Await("192.0.2.1", web, oldOnly)
	old.KeepsResolving(web, oldOnly)

	twin.Point("web", "192.0.2.2")
	twin.Point("twin-only", "192.0.2.2")
	twinOp := twin.Run("--owner=home", oftenResync)
	old.Warning("web", "DuplicateOwner", web, "--owner")
	oldOp.AwaitLog(t, "DuplicateOwner")
	twinOp.AwaitLog(t, "DuplicateOwner")
	serial := bind.Serial(t, site.Zone)
	twin.Outwait()
	if writes := bind.Serial(t, site.Zone) - serial - site.MarkerWrites; writes != 0 {
		t.Errorf("they went on for %d writes", writes)
	}
	old.Expect("192.0.2.1", oldOnly)
	old.Expect("192.0.2.2", twinOnly)
}

func controlPlaneRestarts(t *testing.T, c *cluster.Cluster) {
	bind := lab.BIND(t, site.Zone)
	s := site.New(t, c, site.Backend{Env: bind.Env(), Flags: bind.Flags(), DNS: bind.Addr})
	hosts := site.Hosts("app", 200)
	pointAll(s, "192.0.2.1", hosts)
	s.Run("--leader-elect", oftenResync)
	awaitZone(t, bind, "192.0.2.1", hosts)
	s.KeepsResolving(hosts...)

	c.RestartEtcd(t)
	pointAll(s, "192.0.2.2", hosts)
	within(t, recovery, "the recovery from etcd's restart", func() { awaitZone(t, bind, "192.0.2.2", hosts) })
	c.RestartAPIServer(t)
	pointAll(s, "192.0.2.3", hosts)
	within(t, recovery, "the recovery from the API server's restart", func() { awaitZone(t, bind, "192.0.2.3", hosts) })
}

// watchExpires needs an API server that has been restarted, and so has forgotten its first versions.
func watchExpires(t *testing.T, c *cluster.Cluster) {
	bind := lab.BIND(t, site.Zone)
	s := site.New(t, c, site.Backend{Env: bind.Env(), Flags: bind.Flags(), DNS: bind.Addr})
	gate := s.Gate()
	hosts := site.Hosts("app", 20)
	s.Point("stays", "192.0.2.1", hosts...)
	s.Point("goes", "192.0.2.1")
	s.Run()
	awaitZone(t, bind, "192.0.2.1", append(hosts, site.Host("goes")))
	s.KeepsResolving(hosts...)

	gate.Stall()
	s.Delete("goes")
	s.Point("stays", "192.0.2.2", hosts...)
	gate.OpenTooLate(t, "/services")
	within(t, recovery, "the recovery", func() { awaitZone(t, bind, "192.0.2.2", hosts) })
	if gate.Expired() == 0 {
		t.Error("no watch has expired")
	}
}
