package health

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/signpost-dev/signpost/test/e2e/site"
	"github.com/signpost-dev/signpost/test/lab"
)

func TestANameThatTheZoneDoesNotAnswerWithIsNotPublishedAndNotRemoved(t *testing.T) {
	t.Parallel()
	in, bind := onBIND(t)
	hosts := []string{site.Host("app.team"), site.Host("ns.team"), site.Host("app.old")}
	in.Point("app", "192.0.2.1", hosts...)
	in.start("--resync-interval=1s")
	in.awaitWell(3, 0)

	above := []string{"team.example.com 300 NS ns.team.example.com.", "old.example.com 300 DNAME example.net."}
	bind.Add(t, above[0])
	in.Warning("app", "Shadowed", "app.team.example.com", "NS record at team.example.com")
	bind.Add(t, above[1])
	in.says("status --exit-code", 3, "app.team.example.com Failed", "DNAME record at old.example.com", "ns.team.example.com Published", "2 problems")
	if text := in.says("explain app.team.example.com", 0, "Zone ok", "Answer broken Shadowed"); strings.Contains(text, "checks the delegation") {
		t.Error(text)
	}
	if in.Resolve("192.0.2.1", hosts[0]) == nil {
		t.Error("BIND answers for a name below a delegation")
	}
	updates := bind.Updates(t)
	bind.Remove(t, above...)
	in.awaitWell(3, 0)
	in.Expect("192.0.2.1", hosts...)
	if bind.Updates(t) > updates {
		t.Error("the names had to be written again")
	}

	in.Point("all", "lb.apps.example.com", "*.apps.example.com")
	in.Point("a", site.Host("b"))
	in.Point("b", site.Host("a"))
	in.says("status --exit-code", 3, "*.apps.example.com → *.apps.example.com", "a.example.com → b.example.com → a.example.com", "3 problems")
	in.Point("lb", "192.0.2.2", "lb.apps.example.com")
	in.Point("b", "192.0.2.2")
	in.awaitWell(7, 0)
}

func TestAPrivateAddressAtAPublicProviderIsOnlyAWarning(t *testing.T) {
	t.Parallel()
	in, _ := onCloudflare(t, sharedCluster(t))
	in.Point("nas", "192.168.1.2")
	in.start()
	in.says("status --exit-code", 0, "nas.example.com Published", "PrivateAddress", "0 problems, 1 warning")
	in.Await("192.168.1.2", site.Host("nas"))
}

func TestNamesCanBeFound(t *testing.T) {
	t.Parallel()
	in, _ := onBIND(t)
	in.Point("books", "192.0.2.1", "bücher.example.com")
	in.Point("pages", "192.0.2.2", "*.pages.example.com")
	in.Point("web", "192.0.2.3")
	in.apply(ingress("silent", ""))
	in.start()
	in.awaitWell(3, 0)
	in.says("status büch", 0, "bücher.example.com (xn--bcher-kva.example.com) Published")
	in.says("explain https://Bücher.example.com:8443/shop?page=2 --exit-code", 0, "bücher.example.com (xn--bcher-kva.example.com) Published")
	in.says("status https://docs.pages.example.com/start", 0, "*.pages.example.com Published")
	in.says("explain docs.pages.example.com", 0, "Object ok Service NAMESPACE/pages, by *.pages.example.com", "Answer ok A 192.0.2.2")
	in.says("explain silent.example.com", 0, "Ingress NAMESPACE/silent has this host, but does not ask", "--namespace NAMESPACE ingress silent signpost.dev/publish=true")

	in.Service("web", "hostname=web..example.com", "target=192.0.2.3")
	for range 2 { // The second time, only the mark tells whose name it is.
		in.awaitProblem("WaitingForTarget", "web.example.com")
		in.says("status", 0, "web.example.com Waiting A 192.0.2.3 default Service NAMESPACE/web")
		in.says("explain web.example.com", 0, "Object broken Service NAMESPACE/web: InvalidAnnotation", "Held by Service NAMESPACE/web of this install", "empty label")
		in.start()
	}
}

func TestTheRightPartyIsBlamed(t *testing.T) {
	t.Parallel()
	in := onBuiltIn(t)
	in.Ingress("late", site.Host("late"), "")
	in.Point("first", "192.0.2.1", site.Host("shop"))
	in.Point("second", "elsewhere.example.net", site.Host("shop"))
	in.start()
	in.awaitProblem("Conflict", "shop.example.com")
	if text := in.says("explain late.example.com", 0, "Target broken", "The built-in server answers SERVFAIL until"); strings.Contains(text, "delegat") {
		t.Error(text)
	}
	if text := in.says("doctor", 0, "your own objects conflict over shop.example.com (Service NAMESPACE/first, Service NAMESPACE/second)"); strings.Contains(text, "someone else") {
		t.Error(text)
	}
}

func TestAProviderThatDropsConnectionsCausesOneEvent(t *testing.T) {
	t.Parallel()
	in, bind := onBIND(t)
	var attempts atomic.Int64
	in.Through(bind).CutWhen(func(lab.Flow) bool { return attempts.Add(1) > 0 })
	in.Point("web", "192.0.2.1")
	in.start()
	in.Warning("web", "ProviderError")
	before := int(attempts.Load())
	site.AwaitCount(t, "attempts", before+3, func() int { return int(attempts.Load()) })
	if events := in.Cluster.Events(t, in.Namespace, "web"); len(events) != 1 || events[0].Count != 1 || slices.ContainsFunc(events, func(e corev1.Event) bool { return strings.Contains(e.Message, "->") }) {
		t.Errorf("the events are %+v", events)
	}
}
