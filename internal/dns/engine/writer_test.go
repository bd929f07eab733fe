package engine_test

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

func v4(address string) engine.Address {
	return engine.Address{V4: engine.Family{Enabled: true, Addr: netip.MustParseAddr(address)}}
}

func TestAddressChangeTakesAsFewRequestsAsTheBatchLimitAllows(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z := memory.NewZone("example.com", memory.LikeCloudflare())
		r := start(t, home, z, append(services("a", 1000, "public-ip"), service("b/fixed", "fixed.example.com", "192.0.2.1"))...)
		expectNames(t, z, 1)
		expectEqual(t, "objects told while the address is looked up", len(r.reports), 1)
		for _, address := range []string{"203.0.113.1", "203.0.113.2"} {
			r.count("write")
			r.SetAddress(v4(address))
			sleep(0)
			expectEqual(t, "writes", r.count("write"), 5)
			expectEqual(t, "it is news", r.reports["a0"].Outcomes[0].Wrote, address == "203.0.113.2")
			expectValues(t, z, "a999.example.com", record.A, record.Value(address))
		}
	})
}

func TestAddressIsNeededOnlyWhileARoutedClaimFollowsIt(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r, needed := start(t, home, bind()), false
		r.OnNeedAddress(func(now bool) { needed = now })
		r.put(service("a/elsewhere", "example.org", "public-ip"))
		expectEqual(t, "needed for a name in no zone", needed, false)
		app := service("a/app", "app.example.com", "public-ip")
		r.put(app)
		expectEqual(t, "needed", needed, true)
		r.remove(app)
		expectEqual(t, "needed afterwards", needed, false)
	})
}

func TestFamiliesAreIndependentAndASuffixReplacesTheHostPart(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, app := bind(), service("a/app", "app.example.com", "public-ip")
		app.Claims[0].Suffix = netip.MustParsePrefix("0:0:0:1::80/60")
		r, a := start(t, home, z, app), v4("203.0.113.1")
		a.V6 = engine.Family{Enabled: true, Addr: netip.MustParseAddr("2001:db8:1:ffff:aaaa::1")}
		r.SetAddress(a)
		sleep(0)
		a.V4 = engine.Family{Enabled: true, Why: "no answer"}
		a.V6.Addr = netip.MustParseAddr("2001:db8:2:ffff:bbbb::2")
		r.SetAddress(a)
		sleep(time.Minute)
		expectValues(t, z, "app.example.com", record.A, "203.0.113.1")
		expectValues(t, z, "app.example.com", record.AAAA, "2001:db8:2:fff1::80")
	})
}

func TestBadNameInABatchHurtsOnlyItselfAndIsRetriedSlowly(t *testing.T) {
	for name, c := range map[string]struct {
		err    error
		reason claim.Reason
	}{
		"refused":             {provider.Refused("no"), provider.ReasonRecordRefused},
		"fails with no cause": {errors.New("500"), claim.ReasonProviderError},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				z, r := bind(), start(t, home, nil, append(services("a", 100, "192.0.2.1"), service("a/bad", "bad.example.com", "192.0.2.66"))...)
				r.setFault(refuseValue("192.0.2.66", c.err))
				r.use(engine.ProviderSpec{Name: "default"}, z)
				sleep(30 * time.Second)
				expectNames(t, z, 100)
				r.expect("a0", claim.ReasonPublished)
				r.expect("bad", c.reason)

				sleep(time.Hour)
				r.count("write")
				r.put(service("a/new", "new.example.com", "192.0.2.1"))
				expectNames(t, z, 101)
				sleep(10 * time.Minute)
				if n := r.count("write"); n < 2 || n > 12 {
					t.Errorf("%d writes in ten minutes", n)
				}
			})
		})
	}
}

func TestOutageIsToldToWaitingClaimsAndEndsWithinSecondsOfTheFault(t *testing.T) {
	for name, c := range map[string]struct {
		err    error
		reason claim.Reason
	}{
		"down":    {errors.New("timeout"), claim.ReasonProviderError},
		"revoked": {fault.NeedsPerson(provider.ReasonAccessDenied, "bad key"), provider.ReasonAccessDenied},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				z := bind()
				r := start(t, home, z, service("a/old", "old.example.com", "192.0.2.1"))
				r.setFault(func(memory.Call) error { return c.err })
				r.put(service("a/first", "first.example.com", "192.0.2.1"))
				sleep(2 * time.Minute)
				r.put(service("a/second", "second.example.com", "192.0.2.1"))
				sleep(time.Second)
				r.expect("first", c.reason, "example.com")
				r.expect("second", c.reason)
				r.expect("old", claim.ReasonPublished)

				r.setFault(nil)
				sleep(8 * time.Second)
				expectNames(t, z, 3)
				r.expect("first", claim.ReasonPublished)
				expectEqual(t, "error", r.Providers()[0].Zones[0].Err, nil)
			})
		})
	}
}

func TestRetryAfterStopsEveryZoneOfTheAccount(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		com, org, r := bind(), memory.NewZone("example.org", memory.LikeBIND()), start(t, home, nil)
		r.use(engine.ProviderSpec{Name: "default"}, com, org)
		r.setFault(func(memory.Call) error {
			return fault.WaitUntil(time.Now().Add(5*time.Minute), provider.ReasonRateLimited, "slow down")
		})
		r.put(service("a/com", "example.com", "192.0.2.1"))
		r.setFault(nil)
		r.put(service("a/org", "example.org", "192.0.2.1"))
		r.locked(func() { r.calls = nil })
		sleep(5*time.Minute - time.Second)
		expectEqual(t, "calls", len(r.calls), 0)
		r.expect("org", provider.ReasonRateLimited)
		sleep(time.Second)
		expectNames(t, com, 1)
		expectNames(t, org, 1)
	})
}

func TestRecordDeletedForARefusedReplacementIsPutBackWithItsMark(t *testing.T) {
	t.Run("alone", func(t *testing.T) { expectPutBack(t, "bad.example.net") })
	t.Run("among wants that are tried one by one", func(t *testing.T) {
		expectPutBack(t, "2001:db8::bad", service("a/text", "app.example.com", "TXT hello"))
	})
}

func expectPutBack(t *testing.T, bad record.Value, others ...*claim.Object) {
	onFakeClock(t, func(t *testing.T) {
		z := memory.NewZone("example.com", memory.LikeSidecar())
		r := start(t, home, z, append(others, service("a/app", "app.example.com", "192.0.2.1"))...)
		before := z.Sets()
		r.setFault(func(call memory.Call) error {
			err := refuseValue(bad, provider.Refused("no"))(call)
			if err != nil {
				z.Put(record.NewSet("app.example.com", record.A, 0)) // the half of the batch that it took
			}
			return err
		})
		r.remove(service("a/app", ""))
		r.put(service("a/next", "app.example.com", string(bad)))
		if changes := record.Diff(before, z.Sets()); len(changes) > 0 {
			t.Errorf("after %s was refused, the zone differs by %v", bad, changes)
		}
		r.expect("next", provider.ReasonRecordRefused)
	})
}

func TestDryRunPreviewsWhatARealRunThenDoes(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, all := bind(), services("a", 2, "192.0.2.1")
		start(t, home, z, all...).stop()
		before, cfg := z.Sets(), home
		wanted := []*claim.Object{service("a/a0", "a0.example.com", "edge.example.net"), service("a/new", "new.example.com", "192.0.2.2")}
		cfg.DryRun, cfg.Once = true, true
		r := start(t, cfg, z, wanted...)
		if err := r.Settle(t.Context()); err != nil {
			t.Fatal(err)
		}
		expectEqual(t, "writes", r.count("write"), 0)
		r.expect("new", claim.ReasonDryRun)
		predicted := before
		for _, p := range r.Preview() {
			predicted = p.Apply(predicted)
		}
		r.stop()

		start(t, home, z, wanted...)
		sleep(3 * time.Second)
		expectNames(t, z, 1)
		expectEqual(t, "differences", len(record.Diff(predicted, z.Sets())), 0)
	})
}

func TestOnlyTheLeaderWritesButEveryReplicaFillsItsOwnZones(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		remote, local, r := bind(), bind(), standby(t, home)
		local.Info.Local = true
		r.use(engine.ProviderSpec{Name: "remote"}, remote)
		r.use(engine.ProviderSpec{Name: "local"}, local)
		r.put(services("a", 1, "192.0.2.1")...)
		expectNames(t, local, 0)
		r.Synced()
		sleep(time.Minute)
		expectNames(t, local, 1)
		expectNames(t, remote, 0)
		expectEqual(t, "reports", len(r.reports), 0)

		resign := background(t, r.Lead)
		sleep(0)
		expectNames(t, remote, 1)
		r.expect("a0", claim.ReasonPublished)
		expectEqual(t, "a first sync is news", r.reports["a0"].Outcomes[1].Wrote, false)
		r.put(services("a", 2, "192.0.2.1")...)
		expectEqual(t, "a later write is news", r.reports["a1"].Outcomes[1].Wrote, true)

		resign()
		r.put(services("a", 3, "192.0.2.1")...)
		sleep(time.Minute)
		expectNames(t, local, 3)
		expectNames(t, remote, 2)
	})
}

func TestWhatChangesDuringARequestIsNotSentAsItWas(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, objects := bind(), services("a", 8, "192.0.2.1")
		z.Info.BatchLimit = 8 // four names with their marks
		r := start(t, home, z)
		var sent []string
		r.setFault(func(call memory.Call) error {
			for _, c := range call.Changes {
				if c.New != nil && c.New.Type == record.A {
					r.locked(func() { sent = append(sent, fmt.Sprint(c.New.Name, c.New.Values())) })
				}
			}
			time.Sleep(time.Second)
			return nil
		})
		r.put(service("b/slow", "slow.example.com", "192.0.2.1"))
		r.put(objects...)
		sleep(1500 * time.Millisecond) // the first four are in flight

		r.put(service("a/a4", "a4.example.com", "192.0.2.2"))
		r.remove(objects[5])
		sleep(time.Minute)
		r.locked(func() {
			expectEqual(t, "what was sent next", fmt.Sprint(sent[5:]), "[a4.example.com[192.0.2.2] a6.example.com[192.0.2.1] a7.example.com[192.0.2.1]]")
		})
	})
}

func TestANameThatChangesWhileAFirstSyncIsSlowGetsOnlyItsNewTarget(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		caps := memory.LikeBIND()
		caps.BatchLimit = 20
		z, r := memory.NewZone("example.com", caps), start(t, home, nil, services("a", 100, "192.0.2.1")...)
		r.setFault(func(memory.Call) error {
			time.Sleep(time.Second)
			return nil
		})
		r.use(engine.ProviderSpec{Name: "default"}, z)
		sleep(4500 * time.Millisecond) // Some names are written, and the next are planned already.
		r.put(services("a", 100, "192.0.2.2")...)
		sleep(time.Minute)
		expectNames(t, z, 100)
		for _, o := range services("a", 100, "") {
			expectValues(t, z, o.Claims[0].Name, record.A, "192.0.2.2")
		}
	})
}
