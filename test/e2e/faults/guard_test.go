package faults_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/signpost-dev/signpost/test/e2e/site"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

func awaitHeld(t *testing.T, op *lab.Operator, want int) {
	t.Helper()
	lab.Eventually(t, func() error {
		if held := int(op.Metric(t, "signpost_held_deletions")); held != want {
			return fmt.Errorf("%d deletions are held, want %d", held, want)
		}
		return nil
	})
}

func approve(t *testing.T, s *site.Site, kubeconfig string, flags ...string) lab.Result {
	t.Helper()
	return lab.Exec(t, lab.SignpostCommand(t, nil, append([]string{"approve", "--kubeconfig=" + kubeconfig, "-n", s.Namespace}, flags...)...))
}

func TestAnObjectThatIsDeletedAndMadeAgainNeverShows(t *testing.T) {
	t.Parallel()
	s, cf := site.OnCloudflare(t)
	gate := s.Gate()
	s.Point("web", "192.0.2.1")
	s.Run()
	s.Await("192.0.2.1", site.Host("web"))
	// Both events reach signpost together, however slow the machine is.
	gate.Stall()
	s.Delete("web")
	s.Point("web", "192.0.2.1")
	gate.Open()
	s.Outwait()
	if writes := cf.Requests(cloudflare.Write); len(writes) != 1+site.MarkerWrites {
		t.Errorf("the writes are %+v", writes)
	}
}

func TestABadPruneIsHeldUntilItIsUndoneOrApproved(t *testing.T) {
	t.Parallel()
	var notified atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "signpost approve") {
			notified.Add(1)
		}
	}))
	t.Cleanup(receiver.Close)
	s, bind := site.OnBIND(t)
	pruned, web := site.Hosts("app", 60), site.Host("web")
	all := append(slices.Clone(pruned), web)
	s.Point("apps", "192.0.2.1", pruned...)
	s.Point("web", "192.0.2.1")
	op := s.Run("--notify-url=" + receiver.URL)
	awaitZone(t, bind, "192.0.2.1", all)
	stopWatching := s.KeepsResolving(all...)

	s.Delete("apps")
	awaitHeld(t, op, 60)
	op.AwaitLog(t, "signpost approve")
	site.AwaitCount(t, "notifications", 1, func() int { return int(notified.Load()) })
	if status := op.Get(t, "/api/v1/status"); !strings.Contains(status, "DeletionsHeld") {
		t.Errorf("the status does not show the hold: %.2000s", status)
	}
	s.Point("web", "192.0.2.2")
	s.Await("192.0.2.2", web)
	s.Point("apps", "192.0.2.2", pruned...)
	awaitHeld(t, op, 0)
	awaitZone(t, bind, "192.0.2.2", all)

	s.Delete("apps")
	awaitHeld(t, op, 60)
	op.Restart(t) // a restart is no approval
	awaitHeld(t, op, 60)
	if r := approve(t, s, s.Cluster.ServiceAccount(t, s.Namespace, "tenant").Kubeconfig); r.Code == 0 {
		t.Errorf("someone without write access may approve: %+v", r)
	}
	stopWatching()
	s.Expect("192.0.2.2", all...)
	if r := approve(t, s, s.Cluster.AdminKubeconfig); r.Code != 0 || !strings.Contains(r.Stdout, pruned[59]) {
		t.Fatalf("approve failed: %+v", r)
	}
	awaitZone(t, bind, "192.0.2.2", []string{web})
	awaitHeld(t, op, 0)

	// An approval is used up.
	s.Point("apps", "192.0.2.2", pruned...)
	awaitZone(t, bind, "192.0.2.2", all)
	op.Kill()
	s.Delete("apps")
	op.Restart(t)
	awaitHeld(t, op, 60)
	s.Point("web", "192.0.2.3")
	s.Await("192.0.2.3", web)
	s.Expect("192.0.2.2", pruned...)
}

func TestAFewNamesFoundOrphanedAtStartAreHeldUntilAFlagLetsThemGo(t *testing.T) {
	t.Parallel()
	s, bind := site.OnBIND(t)
	hosts := site.Hosts("app", 8)
	s.Point("orphans", "192.0.2.1", hosts[:3]...)
	s.Point("rest", "192.0.2.1", hosts[3:]...)
	op := s.Run()
	awaitZone(t, bind, "192.0.2.1", hosts)
	op.Kill()
	s.Delete("orphans")

	op.Restart(t)
	awaitHeld(t, op, 3)
	s.Outwait() // a removal that was seen goes through meanwhile
	s.Expect("192.0.2.1", hosts...)
	op.Kill()
	s.Run("--approve-deletions")
	awaitZone(t, bind, "192.0.2.1", hosts[3:])
}

func TestAHoldOutlivesARestartAfterWhichItsNamesAreFew(t *testing.T) {
	t.Parallel()
	s, bind := site.OnBIND(t)
	old, added := site.Hosts("old", 40), site.Hosts("new", 40)
	s.Point("gone", "192.0.2.1", old[:12]...)
	s.Point("rest", "192.0.2.1", old[12:]...)
	op := s.Run()
	awaitZone(t, bind, "192.0.2.1", old)
	op.Kill()
	s.Delete("gone")
	op.Restart(t)
	awaitHeld(t, op, 12)
	s.Point("added", "192.0.2.1", added...)
	awaitZone(t, bind, "192.0.2.1", slices.Concat(old, added))

	op.Restart(t)
	awaitHeld(t, op, 12)
	s.Outwait()
	s.Expect("192.0.2.1", old...)
}

func TestAnApprovalReleasesOneOwnersHolds(t *testing.T) {
	t.Parallel()
	s, _ := site.OnBIND(t)
	operators := map[string]*lab.Operator{}
	for _, owner := range []string{"east", "west"} {
		s.Service(owner, "hostname="+strings.Join(site.Hosts(owner, 2), ","), "target=192.0.2.1", "example.com/shard="+owner)
		operators[owner] = s.Run("--owner="+owner, "--annotation-filter=example.com/shard="+owner, "--hold-deletions-over=1")
		s.Await("192.0.2.1", site.Hosts(owner, 2)...)
		s.Delete(owner)
	}
	awaitHeld(t, operators["east"], 2)
	awaitHeld(t, operators["west"], 2)
	lab.Eventually(t, func() error {
		if r := approve(t, s, s.Cluster.AdminKubeconfig, "--dry-run"); r.Code == 0 || !strings.Contains(r.Stderr, "--owner") {
			return fmt.Errorf("approve does not ask which owner is meant: %+v", r)
		}
		return nil
	})
	if r := approve(t, s, s.Cluster.AdminKubeconfig, "--owner=east"); r.Code != 0 || strings.Contains(r.Stdout, "west") {
		t.Fatalf("approve gave %+v", r)
	}
	s.Await("", site.Hosts("east", 2)...)
	awaitHeld(t, operators["west"], 2)
	s.Expect("192.0.2.1", site.Hosts("west", 2)...)
}

func TestAMistypedLabelFilterIsHeldOverManySmallZones(t *testing.T) {
	t.Parallel()
	var zones, hosts []string
	for i := range 30 {
		zones = append(zones, fmt.Sprintf("example%d.org", i))
		hosts = append(hosts, "a."+zones[i], "b."+zones[i])
	}
	bind := lab.BIND(t, zones...)
	s := site.New(t, cluster.Shared(t), site.Backend{Env: bind.Env(), Flags: bind.Flags(), DNS: bind.Addr})
	s.Point("web", "192.0.2.1", hosts...)
	op := s.Run()
	s.Await("192.0.2.1", hosts...)
	op.Kill()
	awaitHeld(t, s.Run("--label-filter=tpyo=yes"), len(hosts))
	s.Expect("192.0.2.1", hosts...)
}

func TestFilesWithAClustersOwnerRemoveNoneOfItsNames(t *testing.T) {
	t.Parallel()
	s, _ := site.OnBIND(t)
	s.Point("web", "192.0.2.1")
	op := s.Run("--owner=home")
	s.Await("192.0.2.1", site.Host("web"))
	op.Kill()

	dir := t.TempDir()
	file := func(label string) string {
		return lab.WriteFile(t, dir, label+".yaml", site.ServiceManifest(label, "hostname="+site.Host(label), "target=192.0.2.2")+"\n")
	}
	file("stays")
	marker := file("marker")
	lab.SignpostEnv(t, s.Env, append([]string{"run", "--owner=home", "--approve-deletions", "-f", dir}, s.Flags...)...)
	s.Await("192.0.2.2", site.Host("marker"))
	lab.Must(t, os.Remove(marker))
	s.Await("", site.Host("marker"))
	s.Expect("192.0.2.1", site.Host("web"))
}

func TestAMistypedNamespaceDeletesNothing(t *testing.T) {
	t.Parallel()
	s, bind := site.OnBIND(t)
	s.Point("web", "192.0.2.1")
	op := s.Run()
	s.Await("192.0.2.1", site.Host("web"))
	op.Kill()
	elsewhere := site.New(t, s.Cluster, s.Backend)
	elsewhere.Run("--approve-deletions")
	elsewhere.Outwait()
	awaitZone(t, bind, "192.0.2.1", []string{site.Host("web")})
}
