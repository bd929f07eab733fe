package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

var home = config("home", "cluster")

func TestRemovalWaitsAndDeleteThenRecreateNeverShows(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, app := bind(), service("ns/app", "app.example.com", "192.0.2.1")
		r := start(t, home, z, app)
		r.count("write")
		r.remove(app)
		sleep(1900 * time.Millisecond)
		r.put(service("ns/app", "app.example.com", "192.0.2.1"))
		sleep(time.Minute)
		expectEqual(t, "writes", r.count("write"), 0)

		r.remove(app)
		sleep(1999 * time.Millisecond)
		expectNames(t, z, 1)
		sleep(time.Millisecond)
		expectEqual(t, "sets left", len(z.Sets()), 0)
	})
}

func TestSeenDeletionsAreHeldWhenOverFiftyAndOverHalf(t *testing.T) {
	for _, c := range []struct{ owned, deleted, held int }{{60, 50, 0}, {60, 51, 51}, {102, 51, 0}, {102, 52, 52}, {3, 3, 0}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				z, all := bind(), services("a", c.owned, "192.0.2.1")
				r := start(t, home, z, all...)
				r.remove(all[:c.deleted]...)
				sleep(time.Hour)
				expectEqual(t, "held", r.held(), c.held)
				expectNames(t, z, c.owned-c.deleted+c.held)
			})
		})
	}
}

func TestOrphansFoundAtStartAreHeldWhenManyOrOverAQuarter(t *testing.T) {
	for _, c := range []struct{ owned, gone, added, held int }{
		{1, 1, 0, 0}, {2, 2, 0, 2}, {3, 3, 0, 3}, {12, 3, 0, 0}, {11, 3, 0, 3}, {11, 3, 100, 3}, {1000, 50, 0, 0}, {5000, 51, 0, 51},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				z, all := bind(), services("a", c.owned, "192.0.2.1")
				start(t, home, z, all...).stop()
				r := start(t, home, z, append(services("b", c.added, "192.0.2.1"), all[c.gone:]...)...)
				sleep(2 * time.Minute)
				expectEqual(t, "held", r.held(), c.held)
				expectNames(t, z, c.owned+c.added-c.gone+c.held)
			})
		})
	}
}

func TestHoldShowsLetsOtherWorkOnAndEndsWithTheClaimsOrApproval(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, all := bind(), services("a", 10, "192.0.2.1")
		r := start(t, home, z, all...)
		for _, o := range all {
			r.Delete(o.Ref, false)
		}
		sleep(time.Minute)
		expectEqual(t, "held in status", r.Providers()[0].Zones[0].Held, 10)
		expectEqual(t, "held in explain", r.Explain("a0.example.com").Zones[0].Held, engine.ReasonDeletionsHeld)

		other := service("b/other", "other.example.com", "192.0.2.2")
		r.put(other)
		expectNames(t, z, 11)
		r.remove(other)
		sleep(3 * time.Second)
		expectNames(t, z, 10)

		r.put(all[:8]...) // the last two must not go just because they are few now
		sleep(time.Hour)
		expectEqual(t, "held", r.held(), 2)
		r.approve()
		sleep(time.Second)
		expectNames(t, z, 8)
		if n := r.notices; len(n) != 2 || n[0].Reason != engine.ReasonDeletionsHeld || n[0].Over || !n[1].Over {
			t.Errorf("notices: %+v", n)
		}

		for _, o := range all[:8] {
			r.Delete(o.Ref, false)
		}
		sleep(time.Minute)
		expectEqual(t, "held after an earlier approval", r.held(), 8)
	})
}

func TestApprovalFlagCoversOnlyTheFirstSync(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, all := bind(), services("a", 10, "192.0.2.1")
		start(t, home, z, all...).stop()
		cfg := home
		cfg.ApproveAtStart = true
		r := start(t, cfg, z, all[:5]...)
		sleep(5 * time.Second)
		expectNames(t, z, 5)
		for _, o := range all[:5] {
			r.Delete(o.Ref, false)
		}
		sleep(time.Minute)
		expectEqual(t, "held", r.held(), 5)
	})
}

func TestMistypedAllowRuleIsHeld(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z := bind()
		r := start(t, home, z, services("a", 5, "192.0.2.1")...)
		r.use(engine.ProviderSpec{Name: "default", Allow: []engine.AllowRule{{Namespaces: []string{"typo"}, Names: []record.Name{"*"}}}}, z)
		sleep(time.Minute)
		expectNames(t, z, 5)
		expectEqual(t, "held", r.held(), 5)
		r.expect("a0", claim.ReasonNotAllowed)
	})
}

func TestNamesOfWhatCannotBeReadAreKeptAcrossARestart(t *testing.T) {
	ingress := func() *claim.Object {
		o := service("ns/app", "app.example.com", "192.0.2.1")
		o.Kind = claim.Ingress
		return o
	}
	broken := &claim.Object{Ref: service("ns/app", "").Ref, Problems: []claim.Problem{{Reason: "Invalid"}}}
	otherNamespace, otherDomain, upsert := home, home, home
	otherNamespace.Namespace, upsert.Policy = "other", plan.UpsertOnly
	otherDomain.Domains = func(n record.Name) bool { return n.In("sub.example.com") }
	for name, c := range map[string]struct {
		first *claim.Object
		cfg   engine.Config
		then  []*claim.Object
	}{
		"kind not read":         {ingress(), home, nil},
		"namespace not watched": {service("ns/app", "app.example.com", "192.0.2.1"), otherNamespace, nil},
		"domain filtered out":   {service("ns/app", "app.example.com", "192.0.2.1"), otherDomain, nil},
		"upsert only":           {service("ns/app", "app.example.com", "192.0.2.1"), upsert, nil},
		"object does not parse": {service("ns/app", "app.example.com", "192.0.2.1"), home, []*claim.Object{broken}},
		"target unknown":        {service("ns/app", "app.example.com", "192.0.2.1"), home, []*claim.Object{service("ns/app", "app.example.com")}},
		"address unknown":       {service("ns/app", "app.example.com", "192.0.2.1"), home, []*claim.Object{service("ns/app", "app.example.com", "public-ip")}},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				z := bind()
				start(t, home, z, c.first).stop()
				r := start(t, c.cfg, z, c.then...)
				sleep(time.Hour)
				expectEqual(t, "writes", r.count("write"), 0)
				expectNames(t, z, 1)
			})
		})
	}
}

func TestTwoInstallsWithOneOwnerReportInsteadOfFighting(t *testing.T) {
	for name, c := range map[string]struct{ cluster, object string }{
		"two clusters":                 {"another", "ns/app"},
		"one cluster, other objects":   {"cluster", "ns/other"},
		"one cluster, the same object": {"cluster", "ns/app"},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				z := bind()
				a := start(t, home, z, service("ns/app", "app.example.com", "192.0.2.1"), service("ns/only-a", "a.example.com", "192.0.2.1"))
				sleep(10 * time.Second)
				b := start(t, config("home", c.cluster), z, service(c.object, "app.example.com", "192.0.2.2"))
				sleep(10 * time.Minute)
				a.count("write")
				b.count("write")
				sleep(time.Hour)
				expectEqual(t, "writes", a.count("write")+b.count("write"), 0)
				expectNames(t, z, 2)
				a.expect("app", claim.ReasonDuplicateOwner, "--owner")
				expectEqual(t, "what the second holds", b.Explain("a.example.com").Zones[0].Held, claim.ReasonDuplicateOwner)

				b.stop()
				a.approve()
				sleep(time.Second)
				expectValues(t, z, "app.example.com", record.A, "192.0.2.1")
				a.expect("app", claim.ReasonPublished)
			})
		})
	}
}
