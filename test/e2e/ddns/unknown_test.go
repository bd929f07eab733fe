package ddns_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/signpost-dev/signpost/test/e2e/site"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

func TestIngressesThatLoseTheirAddressKeepTheirNamesAndWait(t *testing.T) {
	t.Parallel()
	s, cf := site.OnCloudflare(t)
	hosts := site.Hosts("app", 30)
	setAll := func(address string) {
		for i, host := range hosts {
			s.Ingress(fmt.Sprint("app-", i), host, address)
		}
	}
	setAll("192.0.2.10")
	op := s.Run(oftenResync)
	s.Await("192.0.2.10", hosts...)
	writes := cf.Count(cloudflare.Write)

	setAll("")
	s.Warning("app-29", "WaitingForTarget", hosts[29])
	op.Restart(t)
	s.Outwait()
	setAll("192.0.2.10")
	awaitResyncs(t, cf)
	s.Expect("192.0.2.10", hosts...)
	wantWrites(t, cf, writes+site.MarkerWrites)
}

func TestAKindThatCannotBeReadIsNotNothingWanted(t *testing.T) {
	t.Parallel()
	s, cf := site.OnCloudflare(t)
	gate := s.Gate()
	hosts := site.Hosts("app", 50)
	s.Point("many", "192.0.2.10", hosts[2:]...)
	// Two names are too few for the deletion guard, which would hide a mistake here.
	s.Ingress("one", hosts[0], "192.0.2.10")
	s.Ingress("two", hosts[1], "192.0.2.10")
	op := s.Run(oftenResync)
	s.Await("192.0.2.10", hosts...)
	writes := cf.Count(cloudflare.Write)
	s.KeepsResolving(hosts[:3]...)

	gate.Shut("/ingresses")
	site.AwaitCount(t, "refused requests", 1, gate.Refused)
	op.Restart(t)
	s.Outwait()
	wantWrites(t, cf, writes+site.MarkerWrites)
	if !slices.ContainsFunc(strings.Split(op.Logs(), "\n"), func(line string) bool {
		return strings.Contains(line, "level=WARN") && strings.Contains(line, "Ingress")
	}) {
		t.Error("the log has no warning about Ingresses")
	}

	s.Ingress("one", hosts[0], "192.0.2.11")
	gate.Open()
	s.Await("192.0.2.11", hosts[0])
	s.Expect("192.0.2.10", hosts[1:]...)
}

func TestAnAnnotationThatNoLongerParsesKeepsItsName(t *testing.T) {
	t.Parallel()
	s, cf := site.OnCloudflare(t)
	s.Point("target", "192.0.2.1")
	s.Point("name", "192.0.2.1")
	op := s.Run()
	s.Await("192.0.2.1", site.Host("target"), site.Host("name"))
	writes := cf.Count(cloudflare.Write)

	s.Point("target", "192.0.2.300")
	s.Point("name", "192.0.2.1", "name..example.com")
	s.Outwait()
	op.Restart(t)
	s.Outwait()
	wantWrites(t, cf, writes+2*site.MarkerWrites)
}

func TestATransferThatIsRefusedOrCutShortIsNoEmptyZone(t *testing.T) {
	t.Parallel()
	s, bind := site.OnBIND(t)
	relay := s.Through(bind)
	neighbour := site.New(t, s.Cluster, s.Backend)
	neighbour.Point("theirs", "192.0.2.2")
	theirs := neighbour.Run("--owner=neighbour")
	// Signed updates far over 512 bytes, and a transfer of several messages.
	hosts := site.Hosts("app", 400)
	s.Point("many", "192.0.2.1", hosts...)
	op := s.Run()
	s.Await("192.0.2.1", hosts...)
	s.Await("192.0.2.2", site.Host("theirs"))
	op.Kill()
	theirs.Kill()
	want, updates := bind.Records(t, site.Zone), bind.Updates(t)

	mayNotTransfer := site.New(t, s.Cluster, site.Backend{
		Env:   []string{"SIGNPOST_RFC2136_TSIG_SECRET=" + bind.ChallengeKey.Secret},
		Flags: append(bind.Flags(), "--rfc2136-tsig-key="+bind.ChallengeKey.Name, "--rfc2136-tsig-algorithm="+bind.ChallengeKey.Algorithm),
	})
	mayNotTransfer.Point("new", "192.0.2.3")
	refused := mayNotTransfer.Run()
	mayNotTransfer.Warning("new", "AccessDenied", "transfer")
	refused.Kill()

	var cuts atomic.Int64
	relay.CutWhen(func(f lab.Flow) bool { return f.Down > 30_000 && cuts.Add(1) > 0 })
	op.Restart(t)
	site.AwaitCount(t, "cut transfers", 3, func() int { return int(cuts.Load()) })
	relay.CutWhen(nil)
	s.Outwait()
	if n := bind.Updates(t) - updates - site.MarkerWrites; n != 0 {
		t.Errorf("%d updates came of it", n)
	}
	if diff := cmp.Diff(want, bind.Records(t, site.Zone)); diff != "" {
		t.Error(diff)
	}
}
