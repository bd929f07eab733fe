package engine_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

func TestOwnWriteFoundAfterALongOutageIsNotTakenForARivals(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, r := bind(), start(t, home, nil)
		var downUntil time.Time
		r.SetProvider(engine.ProviderSpec{Name: "default", Provider: &memory.Provider{Held: []*memory.Zone{z}, Around: func(_ context.Context, call memory.Call, do func(int) error) (err error) {
			r.locked(func() {
				if !time.Now().Before(downUntil) {
					err = do(len(call.Changes))
				}
				if call.Op == "write" && downUntil.IsZero() {
					downUntil = time.Now().Add(10 * time.Minute)
				}
				if time.Now().Before(downUntil) {
					err = errors.New("the line is down")
				}
			})
			return err
		}}})
		r.put(service("ns/app", "app.example.com", "192.0.2.1"))
		expectValues(t, z, "app.example.com", record.A, "192.0.2.1")
		r.put(service("ns/app", "app.example.com", "192.0.2.2"))
		sleep(12 * time.Minute)
		expectValues(t, z, "app.example.com", record.A, "192.0.2.2")
		r.expect("app", claim.ReasonPublished)
	})
}

func TestZonesThatQueueForOneRateLimitAllGetTheirWrite(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		caps := memory.LikeCloudflare()
		caps.Rate, caps.Burst = 4, 10
		r := start(t, home, nil)
		var zones []*memory.Zone
		for i := range 60 {
			z := memory.NewZone(record.Name(fmt.Sprintf("example%d.com", i)), caps)
			zones = append(zones, z)
			r.Put(service(fmt.Sprint("ns/app", i), z.Info.Name, "public-ip"), true)
		}
		r.use(engine.ProviderSpec{Name: "default"}, zones...)
		for _, address := range []string{"203.0.113.1", "203.0.113.2"} {
			r.SetAddress(v4(address))
			sleep(5 * time.Minute)
			behind := 0
			for _, z := range zones {
				if !z.Get(z.Info.Name, record.A).Has(record.Value(address)) {
					behind++
				}
			}
			expectEqual(t, "zones without "+address, behind, 0)
		}
	})
}

func TestApprovalFlagDoesNotCoverALaterChangeOfProvider(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, cfg := bind(), home
		cfg.ApproveAtStart = true
		r := start(t, cfg, z, services("a", 5, "192.0.2.1")...)
		sleep(time.Hour)
		r.use(engine.ProviderSpec{Name: "default", Allow: []engine.AllowRule{{Namespaces: []string{"typo"}, Names: []record.Name{"*"}}}}, z)
		sleep(time.Minute)
		expectNames(t, z, 5)
	})
}

func TestApprovalDuringAnOutageDoesNotCoverWhatIsHeldAfterIt(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, all := bind(), services("a", 60, "192.0.2.1")
		r := start(t, home, z, all...)
		r.remove(all...)
		r.setFault(func(memory.Call) error { return errors.New("down") })
		r.put(service("b/other", "other.example.com", "192.0.2.2"))
		expectEqual(t, "held", r.held(), 0)
		r.approve() // meant for another zone
		sleep(30 * time.Second)
		r.setFault(nil)
		sleep(time.Minute)
		expectNames(t, z, 61)
	})
}

func TestMisspeltProviderLeavesTheNameAsItIs(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z := bind()
		r := start(t, home, z, service("ns/app", "app.example.com", "192.0.2.1"))
		moved := service("ns/app", "app.example.com", "10.0.0.1")
		moved.Claims[0].Providers = []string{"lan"}
		r.put(moved)
		sleep(time.Hour)
		expectValues(t, z, "app.example.com", record.A, "192.0.2.1")
		r.expect("app", claim.ReasonNoZone, "no provider called")

		lan := bind()
		r.use(engine.ProviderSpec{Name: "lan", Private: true}, lan)
		sleep(3 * time.Second)
		expectValues(t, lan, "app.example.com", record.A, "10.0.0.1")
		expectNames(t, z, 0)
	})
}

func TestRefusedRecordAmongManyClaimsDoesNotBlockAnotherNamespace(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z := bind()
		r := start(t, home, z, service("a/site", "example.com", "192.0.2.1"))
		r.setFault(refuseValue("bad", provider.Refused("no")))
		for i := range 20 {
			r.put(service(fmt.Sprint("b/tenant", i), "example.com", "TXT bad"))
		}
		r.put(service("a/site", "example.com", "192.0.2.2"))
		sleep(time.Hour)
		expectValues(t, z, "example.com", record.A, "192.0.2.2")
		r.expect("site", claim.ReasonPublished)
		r.expect("tenant0", provider.ReasonRecordRefused)
	})
}

func TestChallengeTakesOverTheCopiesThatAnEarlierOneLeft(t *testing.T) {
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart=", restart), func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				z, all, c := bind(), service("a/all", "*.example.com", "192.0.2.1"), challenge("app.example.com", "v")
				r := start(t, home, z, all)
				r.present(c)
				if restart {
					r.stop()
					r = start(t, home, z, all)
				} else {
					expectEqual(t, "error", r.CleanUp(t.Context(), c), nil)
				}
				sleep(time.Second)
				r.present(c)
				sleep(time.Minute)
				expectValues(t, z, "app.example.com", record.A, "192.0.2.1")
				expectEqual(t, "error", r.CleanUp(t.Context(), c), nil)
				sleep(3 * time.Second)
				expectNames(t, z, 1)
			})
		})
	}
}

func TestRunWithoutAClusterLeavesTheClustersMarksAlone(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, app := bind(), service("ns/app", "app.example.com", "192.0.2.1")
		start(t, home, z, app).stop()
		expectEqual(t, "writes", start(t, config("home", ""), z, app).count("write"), 0)
	})
}
