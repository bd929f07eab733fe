package faults_test

import (
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/test/e2e/site"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

func TestWhatChangedWhileTheNameServerFailedIsWrittenAfterwards(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		begin, end    func(*lab.NameServer, lab.T)
		reason, cause string
	}{
		"an outage":     {func(s *lab.NameServer, _ lab.T) { s.Kill() }, (*lab.NameServer).Restart, "ProviderError", "cannot reach"},
		"a revoked key": {(*lab.NameServer).RevokeKey, (*lab.NameServer).RestoreKey, "AccessDenied", "key"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, bind := site.OnBIND(t)
			hosts := site.Hosts("app", 100)
			s.Point("web", "192.0.2.1", hosts...)
			s.Point("old", "192.0.2.1")
			op := s.Run()
			awaitZone(t, bind, "192.0.2.1", append(hosts, site.Host("old")))

			fault.begin(bind, t)
			s.Point("web", "192.0.2.2", hosts...)
			s.Delete("old")
			s.Warning("web", fault.reason, fault.cause)
			op.Get(t, "/healthz")
			op.Restart(t) // it must come up without its provider too
			s.Point("new", "192.0.2.2")
			s.Warning("new", fault.reason, site.Host("new"), fault.cause)

			fault.end(bind, t)
			within(t, recovery, "the recovery", func() { awaitZone(t, bind, "192.0.2.2", append(hosts, site.Host("new"))) })
			s.Cluster.AwaitEvent(t, s.Namespace, "new", "Published")
		})
	}
}

func TestANameServerThatHangsIsGivenUpOnAndTriedAgain(t *testing.T) {
	t.Parallel()
	s, bind := site.OnBIND(t)
	s.Point("web", "192.0.2.1")
	op := s.Run()
	s.Await("192.0.2.1", site.Host("web"))
	bind.Hang(t)
	s.Point("web", "192.0.2.2")
	op.AwaitLog(t, "the provider failed")
	op.Get(t, "/healthz")

	// The update that timed out is still on its way, and must not win.
	s.Point("web", "192.0.2.3")
	bind.Signal(t, syscall.SIGCONT)
	within(t, recovery, "the recovery", func() { awaitZone(t, bind, "192.0.2.3", []string{site.Host("web")}) })
}

func TestAZoneThatHangsHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	s, cf := site.OnCloudflare(t, "example.org")
	hosts := []string{site.Host("web"), "web.example.org"}
	s.Point("web", "192.0.2.1", hosts...)
	op := s.Run()
	s.Await("192.0.2.1", hosts...)
	released := make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	cf.SetFaults(cloudflare.Faults{Before: func(r cloudflare.Request) *cloudflare.Failure {
		if r.Zone == site.Zone {
			<-released
		}
		return nil
	}})

	for _, address := range []string{"192.0.2.2", "192.0.2.3"} {
		s.Point("web", address, hosts...)
		s.Await(address, hosts[1])
	}
	op.AwaitLog(t, "no reply within 10s")
	s.Expect("192.0.2.1", hosts[0])
	release()
	within(t, recovery, "the recovery", func() { s.Await("192.0.2.3", hosts[0]) })
}

func TestARevokedTokenLosesNothingAndANewOneInItsFileIsPickedUp(t *testing.T) {
	t.Parallel()
	s, cf := site.OnCloudflare(t)
	dir := t.TempDir()
	s.Env = []string{"CLOUDFLARE_BASE_URL=" + cf.URL, "CF_API_TOKEN=file:" + lab.WriteFile(t, dir, "token", "an-expired-token\n")}
	s.Point("web", "192.0.2.1")
	s.Run()
	s.Warning("web", "AccessDenied", "token")
	lab.WriteFile(t, dir, "token", cf.Token+"\n")
	within(t, recovery, "the change of token", func() { s.Await("192.0.2.1", site.Host("web")) })

	s.KeepsResolving(site.Host("web"))
	cf.SetFaults(cloudflare.Faults{Revoked: true})
	s.Point("web", "192.0.2.2")
	s.Point("new", "192.0.2.2")
	s.Warning("new", "AccessDenied", site.Host("new"), "9109")
	cf.SetFaults(cloudflare.Faults{})
	within(t, recovery, "the recovery", func() { s.Await("192.0.2.2", site.Host("web"), site.Host("new")) })
}

func TestNoRequestIsMadeBeforeRetryAfterIsOver(t *testing.T) {
	t.Parallel()
	s, cf := site.OnCloudflare(t)
	s.Point("web", "192.0.2.1")
	op := s.Run()
	s.Await("192.0.2.1", site.Host("web"))
	before := cf.Count()
	cf.Throttle(3 * time.Second)
	s.Point("web", "192.0.2.2")
	s.Await("192.0.2.2", site.Host("web"))
	// The refused request, and then lookups of the name and its mark, and the write.
	if requests := cf.Requests()[before:]; len(requests) > 4 || !strings.Contains(op.Logs(), "limit on requests") {
		t.Errorf("want a logged pause and one refused request, got %+v", requests)
	}
}
