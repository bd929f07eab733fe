package engine_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/cloudflare"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

// These tests are about what particular services need of the engine.

func TestAnInactiveZoneIsWrittenButHidesNoParentAndTakesNoChallenge(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		parent, child := bind(), memory.NewZone("sub.example.com", memory.LikeBIND())
		child.Info.Inactive = "the zone is pending"
		r := start(t, config("home", "one"), parent)
		r.use(engine.ProviderSpec{Name: "other"}, child)
		r.put(service("web/app", "app.sub.example.com", "192.0.2.1"))
		sleep(time.Second)
		expectValues(t, parent, "app.sub.example.com", record.A, "192.0.2.1")
		expectValues(t, child, "app.sub.example.com", record.A, "192.0.2.1")
		inactive := func() bool {
			return slices.ContainsFunc(r.Names(), func(n engine.NameStatus) bool {
				return n.Reason == claim.ReasonZoneInactive && n.State != claim.Published
			})
		}
		expectEqual(t, "the name is reported", inactive(), true)

		challenge := engine.Challenge{Name: "_acme-challenge.sub.example.com", Value: "token", Domain: "sub.example.com"}
		for _, solver := range []*engine.Solver{nil, {Key: "own", Provider: r.provider(parent, child)}} {
			challenge.Solver = solver
			if presented, err := r.Present(t.Context(), challenge); err != nil || presented.Zone != "example.com" {
				t.Errorf("the challenge went to %q (%v)", presented.Zone, err)
			}
		}

		r.locked(func() { child.Info.Inactive = "" })
		sleep(6 * time.Minute)
		expectEqual(t, "the name is reported once the zone is active", inactive(), false)
	})
}

func TestAHostThatTakesBothFamiliesAtOnceWaitsForBothLookups(t *testing.T) {
	v4 := engine.Family{Enabled: true, Addr: netip.MustParseAddr("203.0.113.7")}
	stored := engine.Family{Enabled: true, Addr: netip.MustParseAddr("203.0.113.1"), Unconfirmed: true, Why: "no answer"}
	for name, c := range map[string]struct {
		first, then engine.Address
		sets        int
	}{
		"IPv6 is slower":        {engine.Address{V4: v4, V6: engine.Family{Enabled: true}}, engine.Address{V4: v4, V6: engine.Family{Enabled: true, Addr: netip.MustParseAddr("2001:db8::1")}}, 2},
		"IPv6 never answers":    {engine.Address{V4: v4, V6: engine.Family{Enabled: true}}, engine.Address{V4: v4, V6: engine.Family{Enabled: true, Why: "no answer"}}, 1},
		"only a stored address": {engine.Address{V4: stored}, engine.Address{V4: v4}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				z := memory.NewZone("home.example.com", provider.Caps{Types: record.Types(), Marks: provider.MarksNowhere, Atomic: true, BothFamilies: true})
				z.Info.Listed = true
				r := start(t, config("home", "one"), z, service("web/app", "home.example.com", "public-ip"))
				r.SetAddress(c.first)
				sleep(time.Second)
				expectEqual(t, "sets at first", len(z.Sets()), 0)
				r.SetAddress(c.then)
				sleep(time.Second)
				expectEqual(t, "sets", len(z.Sets()), c.sets)
				expectEqual(t, "writes", r.count("write"), 1)
			})
		})
	}
}

func TestZonesWithoutClaimsAreReadWithSpareQuotaOnly(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		caps := cloudflare.Caps()
		caps.Cost = nil
		var zones []*memory.Zone
		for i := range 200 {
			zones = append(zones, memory.NewZone(record.Name(fmt.Sprintf("zone%03d.test", i)), caps))
		}
		r := start(t, config("home", "one"), bind(), service("web/app", "app.zone100.test", "192.0.2.1"))
		r.use(engine.ProviderSpec{Name: "many"}, zones...)
		sleep(time.Second)
		expectValues(t, zones[100], "app.zone100.test", record.A, "192.0.2.1")
		r.put(service("web/late", "app.zone199.test", "192.0.2.1"))
		sleep(time.Second)
		expectValues(t, zones[199], "app.zone199.test", record.A, "192.0.2.1")

		sleep(20 * time.Minute)
		r.count("read")
		sleep(5 * time.Minute)
		if n := r.count("read"); n > 110 || n < 50 {
			t.Errorf("%d reads in five idle minutes, want under a tenth of 1,200, and every zone checked in turn", n)
		}
	})
}
