package faults_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/test/e2e/site"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

func TestKilledInTheMiddleOfALargeSyncItFinishesTheWork(t *testing.T) {
	t.Parallel()
	s, bind := site.OnBIND(t)
	relay := s.Through(bind)
	foreign := []string{`example.com. 300 TXT "v=spf1 -all"`, "mail.example.com. 300 A 192.0.2.25"}
	bind.Add(t, foreign...)
	hosts := site.Hosts("app", 3000)
	op := s.Run()
	op.Kill()

	// Each life ends inside an update, after some whole ones.
	killMidway := func(address string, bytes int64) {
		t.Helper()
		relay.CutWhen(func(f lab.Flow) bool {
			if f.Up > bytes {
				op.Kill()
			}
			return f.Up > bytes
		})
		op.Restart(t)
		op.Wait(t)
		relay.CutWhen(nil)
		addresses, others := census(t, bind)
		done := len(slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return addresses[host] != address }))
		if done == 0 || done == len(hosts) || !slices.Equal(others, foreign) {
			t.Fatalf("after the kill %d of %d names are done, and %d records have no mark", done, len(hosts), len(others))
		}
	}
	pointAll(s, "192.0.2.1", hosts)
	killMidway("192.0.2.1", 100_000)
	killMidway("192.0.2.1", 130_000)
	op.Restart(t)
	within(t, recovery, "the rest of the first sync", func() { awaitZone(t, bind, "192.0.2.1", hosts, foreign...) })

	op.Kill()
	s.KeepsResolving(hosts...)
	pointAll(s, "192.0.2.2", hosts)
	killMidway("192.0.2.2", 70_000)
	op.Restart(t)
	within(t, recovery, "the rest of the change", func() { awaitZone(t, bind, "192.0.2.2", hosts, foreign...) })
}

func TestAWriteWhoseReplyIsLostIsNotMadeTwice(t *testing.T) {
	t.Parallel()
	s, cf := site.OnCloudflare(t)
	cf.SetFaults(cloudflare.Faults{After: func(r cloudflare.Request) *cloudflare.Failure {
		if r.Kind == cloudflare.Write {
			return &cloudflare.Failure{}
		}
		return nil
	}})
	hosts := site.Hosts("app", 100)
	pointAll(s, "192.0.2.1", hosts)
	s.Run()
	s.Await("192.0.2.1", hosts...)
	s.Outwait()
	if records, writes := len(cf.Records(site.Zone)), cf.Count(cloudflare.Write); records != len(hosts) || writes != 1+site.MarkerWrites {
		t.Errorf("%d records after %d write requests", records, writes)
	}
}

// leader waits until one of the replicas has begun to lead, and returns it and the others.
func leader(t *testing.T, replicas []*lab.Operator) (found *lab.Operator, others []*lab.Operator) {
	t.Helper()
	lab.Eventually(t, func() error {
		others = slices.DeleteFunc(slices.Clone(replicas), func(op *lab.Operator) bool {
			leads := strings.Contains(op.Logs(), "msg=leading")
			if leads {
				found = op
			}
			return leads
		})
		if leaders := len(replicas) - len(others); leaders != 1 {
			return fmt.Errorf("%d replicas have led", leaders)
		}
		return nil
	})
	return found, others
}

// churn moves hosts to a new address again and again. Its stop function returns the last one.
func churn(t *testing.T, s *site.Site, hosts []string) (stop func() string) {
	stopping, last := make(chan struct{}), make(chan string, 1)
	go func() {
		for i := 0; ; i++ {
			address := fmt.Sprint("198.51.100.", 1+i%250)
			if err := s.Cluster.TryApply(s.Namespace, site.ServiceManifest("busy", "target="+address, "hostname="+strings.Join(hosts, ","))); err != nil {
				address = err.Error() // which the zone will never hold
			}
			select {
			case <-time.After(100 * time.Millisecond):
				continue
			case <-stopping:
			case <-t.Context().Done():
			}
			last <- address
			return
		}
	}()
	return func() string {
		close(stopping)
		return <-last
	}
}

func TestAStandbyTakesOverUnderLoadFromALeaderThatStopsOrDies(t *testing.T) {
	t.Parallel()
	s, bind := site.OnBIND(t)
	hosts := site.Hosts("app", 500)
	pointAll(s, "192.0.2.1", hosts[50:])
	s.Point("busy", "192.0.2.1", hosts[:50]...)
	first, standbys := leader(t, []*lab.Operator{s.Run("--leader-elect"), s.Run("--leader-elect"), s.Run("--leader-elect")})
	awaitZone(t, bind, "192.0.2.1", hosts)
	s.KeepsResolving(hosts...)
	for _, standby := range standbys {
		standby.AwaitReady(t)
	}
	stopChurn := churn(t, s, hosts[:50])
	awaitWork := func() { site.AwaitCount(t, "updates", bind.Updates(t)+2, func() int { return bind.Updates(t) }) }
	awaitWork()
	for _, standby := range standbys {
		if strings.Contains(standby.Logs(), "changed") {
			t.Errorf("a standby wrote:\n%s", standby.Logs())
		}
	}

	var second *lab.Operator
	within(t, 2*time.Second, "the hand-over after a clean stop", func() {
		first.Stop(t)
		second, standbys = leader(t, standbys)
	})
	awaitWork()
	second.Kill()
	within(t, recovery, "the take-over after kill -9", awaitWork)

	last := stopChurn()
	s.Await(last, hosts[:50]...)
	pointAll(s, last, hosts[50:])
	awaitZone(t, bind, last, hosts)
	if logs := standbys[0].Logs(); strings.Contains(logs, "DuplicateOwner") {
		t.Errorf("the new leader took the old one for a rival:\n%s", logs)
	}
}

func TestALeaderThatLosesItsLeaseStopsWritingAndKeepsRunning(t *testing.T) {
	t.Parallel()
	s, cf := site.OnCloudflare(t)
	s.Point("web", "192.0.2.1")
	op := s.Run("--leader-elect", "--leader-elect-lease=signpost")
	s.Await("192.0.2.1", site.Host("web"))
	giveLease := func(holder string) {
		s.Cluster.Kubectl(t, "patch", "lease", "signpost", "-n", s.Namespace, "-p",
			fmt.Sprintf(`{"spec":{"holderIdentity":%q,"leaseDurationSeconds":3600}}`, holder))
	}
	giveLease("another")
	op.AwaitLog(t, "standing by")
	s.Point("web", "192.0.2.2")
	s.Service("typo", "hostname=typo..example.com")
	polls := requestsFor(t, s, "leases")
	site.AwaitCount(t, "looks at the Lease", polls()+2, polls)
	op.AwaitReady(t)
	if writes, events := cf.Count(cloudflare.Write), s.Cluster.Events(t, s.Namespace, "typo"); writes != 1 || len(events) > 0 {
		t.Errorf("without the Lease it made %d writes and the events %v", writes-1, events)
	}
	giveLease("")
	s.Await("192.0.2.2", site.Host("web"))
	s.Warning("typo", "InvalidAnnotation")
}
