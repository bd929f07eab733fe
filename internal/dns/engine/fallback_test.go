package engine_test

import (
	"context"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

func TestAFallbackWhoseAddressIsStillUnknownStandsAfterARestart(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, n, o := bind(), &network{}, checked(service("a/www", www, one), "public-ip")
		r := start(t, n.config("home"), z, o)
		r.SetAddress(uplink(three))
		sleep(settleTime)
		n.setDown(one)
		sleep(settleTime)
		expectAnswer(t, z, three)
		r.stop()
		r = start(t, n.config("home"), z, o)
		sleep(time.Second)
		r.SetAddress(uplink(three))
		sleep(time.Hour)
		expectAnswer(t, z, three)
	})
}

func TestAnEditOfTheFallbackAfterARestartDoesNotBringBackTheDeadTarget(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, n, o := bind(), &network{}, checked(service("a/www", www, one), two)
		r := start(t, n.config("home"), z, o)
		sleep(settleTime)
		n.setDown(one)
		sleep(settleTime)
		r.stop()
		r = start(t, n.config("home"), z, o)
		sleep(settleTime)
		expectAnswer(t, z, two)
		r.put(checked(service("a/www", www, one), three))
		sleep(time.Hour)
		expectAnswer(t, z, three)
	})
}

func TestAFallbackGivesWayToAnotherClusterThatHasRecovered(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z := bind()
		c := startClusters(t, z, checked(service("a/www", www, two), three))
		c.fromEast.setDown(one, two)
		c.fromWest.setDown(one, two)
		sleep(settleTime)
		c.fromEast.setDown(two)
		c.fromWest.setDown(two)
		sleep(time.Hour)
		expectAnswer(t, z, one)
	})
}

func TestAFallbackTakesOverWhenTheOtherClusterDiesToo(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z := bind()
		c := startClusters(t, z, checked(service("a/www", www, two), three))
		c.fromEast.setDown(two)
		c.fromWest.setDown(two)
		sleep(settleTime)
		c.east.stop()
		c.fromWest.setDown(one, two)
		sleep(settleTime)
		expectAnswer(t, z, three)
	})
}

func TestNothingIsTakenOutWhenOurOwnNetworkFailsOrReturns(t *testing.T) {
	for i := range 8 {
		t.Run(fmt.Sprint(60+i), func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				z, n := bind(), &network{}
				var objects []*claim.Object
				var all []record.Value
				for k := range 20 {
					a := fmt.Sprint("192.0.2.", k+1)
					all = append(all, record.Value(a))
					objects = append(objects, checked(service(fmt.Sprint("a/n", k), record.Name(fmt.Sprintf("n%d.example.com", k)), a), tunnel))
				}
				r := start(t, n.config("home"), z, objects...)
				sleep(settleTime)
				r.count("write")
				n.setDown(all...)
				sleep(time.Duration(60+i) * time.Second)
				expectEqual(t, "writes during", r.count("write"), 0)
				r.expect("n0", claim.ReasonChecksSuspended)
				n.setDown()
				sleep(5 * time.Second)
				expectNames(t, z, 20)
			})
		})
	}
}

func TestAnAddressThatNeverPassedIsNotReplacedByTheFallback(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, n := bind(), &network{down: []record.Value{two}}
		start(t, n.config("home"), z, checked(service("a/www", www, one, two), tunnel))
		sleep(settleTime)
		expectAnswer(t, z, one, two)
		n.setDown(one, two)
		sleep(settleTime)
		n.setDown(two)
		sleep(time.Hour)
		expectAnswer(t, z, one, two)
	})
}

func TestTheFallbackEndsWithCarrierNATThoughNoCheckCanPass(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, n := bind(), &network{down: []record.Value{one}}
		r := start(t, n.config("home"), z, checked(service("a/www", www, "public-ip"), tunnel))
		r.SetAddress(engine.Address{V4: engine.Family{Enabled: true, CarrierNAT: true, Why: "carrier NAT"}})
		sleep(settleTime)
		r.SetAddress(uplink(one))
		sleep(time.Hour)
		expectAnswer(t, z, one)
	})
}

func TestAnUplinkWithoutHairpinNATIsAddedWhenTheOtherFails(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, n := bind(), &network{down: []record.Value{two, three}}
		r := start(t, n.config("home"), z, checked(service("a/www", www, "public-ip")))
		r.SetAddress(uplink(one), uplink(two))
		sleep(settleTime)
		expectAnswer(t, z, one, two)
		r.SetAddress(uplink(one), uplink(three))
		sleep(settleTime)
		n.setDown(one, two, three)
		sleep(time.Hour)
		expectAnswer(t, z, three)
	})
}

func TestAnEditOfTheObjectKeepsWhatIsKnownOfAnotherCluster(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z := bind()
		c := startClusters(t, z, checked(service("a/www", www, two)))
		c.west.stop()
		c.fromEast.setDown(two)
		sleep(5 * time.Second)
		c.east.put(sharing(checked(service("a/www", www, one, three))))
		sleep(time.Hour)
		expectAnswer(t, z, one, three)
	})
}

func TestAnUnusableFallbackLetsIPv6GoOnBehindCarrierNAT(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, o := bind(), checked(service("a/www", "example.com", "public-ip"), tunnel)
		o.Claims[0].Failover.Check = claim.Check{}
		r := start(t, home, z, o)
		v6 := func(s string) engine.Family { return engine.Family{Enabled: true, Addr: netip.MustParseAddr(s)} }
		r.SetAddress(engine.Address{V4: uplink(one).V4, V6: v6("2001:db8::1")})
		sleep(time.Minute)
		r.SetAddress(engine.Address{V4: engine.Family{Enabled: true, CarrierNAT: true, Why: "nat"}, V6: v6("2001:db8::2")})
		sleep(time.Minute)
		expectValues(t, z, "example.com", record.AAAA, "2001:db8::2")
	})
}

func TestAFallbackAddsNoFamilyBehindCarrierNAT(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z := bind()
		var objects []*claim.Object
		for _, name := range []string{"www", "b", "c"} {
			o := checked(service("a/"+name, record.Name(name+".example.com"), "public-ip"), three, "2001:db8::3")
			o.Claims[0].Failover.Check = claim.Check{}
			objects = append(objects, o)
		}
		r := start(t, home, z, objects...)
		r.SetAddress(engine.Address{V4: engine.Family{Enabled: true, CarrierNAT: true, Why: "nat"}})
		sleep(settleTime)
		r.SetAddress(uplink(one))
		sleep(time.Hour)
		expectAnswer(t, z, one)
		expectEqual(t, "held", r.held(), 0)
	})
}

func TestAnUnmarkedAddressStaysThoughItFails(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, n := memory.NewZone("example.com", memory.LikeCloudflare()), &network{}
		r := start(t, n.config("home"), z, sharing(checked(service("a/www", www, one))))
		sleep(settleTime)
		set := *z.Get(www, record.A)
		set.Records = append(append([]record.Record{}, set.Records...), record.Record{Value: two})
		z.Put(set)
		sleep(time.Hour)
		r.put(sharing(checked(service("a/www", www, one, two))))
		sleep(settleTime)
		n.setDown(two)
		sleep(settleTime)
		expectAnswer(t, z, one, two)
	})
}

func TestAnAddressThatNeverPassedIsAddedWhenTheOtherClusterDies(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, c := bind(), &clusters{}
		c.fromWest.setDown(two)
		c.east = start(t, c.fromEast.config("east"), z, sharing(checked(service("a/www", www, one))))
		sleep(time.Second)
		c.west = start(t, c.fromWest.config("west"), z, sharing(checked(service("a/www", www, two))))
		sleep(settleTime)
		c.east.stop()
		c.fromWest.setDown(one, two)
		sleep(time.Hour)
		expectAnswer(t, z, two)
	})
}

func TestACheckedAliasIsPublished(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, n := memory.NewZone("example.com", memory.LikeSidecar()), &network{}
		r := start(t, n.config("home"), nil, checked(service("a/www", www, "lb.example.net")))
		r.SetProvider(engine.ProviderSpec{Name: "default", Provider: aliasing{r.provider(z)}})
		sleep(settleTime)
		r.expect("www", claim.ReasonPublished)
	})
}

// aliasing turns a CNAME wish into an A wish with the same value, as Route 53's Adjust does.
type aliasing struct{ provider.Provider }
type aliasingZone struct{ provider.Zone }

func (a aliasing) Zones(ctx context.Context) ([]provider.Zone, error) {
	zones, err := a.Provider.Zones(ctx)
	for i := range zones {
		zones[i] = aliasingZone{zones[i]}
	}
	return zones, err
}

func (aliasingZone) Adjust(_ context.Context, wishes []record.Wish) (all []provider.Adjusted, _ error) {
	for _, w := range wishes {
		if w.Type == record.CNAME {
			w.Type, w.Extra = record.A, &record.Extra{}
			w.Extra.Alias.On.Set, w.Extra.Alias.On.Value = true, true
		}
		all = append(all, provider.Adjusted{Wishes: []record.Wish{w}})
	}
	return all, nil
}
