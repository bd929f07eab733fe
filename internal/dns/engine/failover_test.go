package engine_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/publish/check"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

const (
	www             = "www.example.com"
	one, two, three = "192.0.2.1", "192.0.2.2", "192.0.2.3"
	tunnel          = "tunnel.example.net"
	// failoverTime is the promise, and settleTime is enough for any probe to make up its mind.
	failoverTime = 3*check.DefaultInterval + time.Second
	settleTime   = 2 * time.Minute
)

// network is what one install's probes meet. A target that is down lets them time out.
type network struct {
	mu   sync.Mutex
	down []record.Value
	sent map[claim.Probe]bool
}

func (n *network) setDown(targets ...record.Value) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.down = targets
}

func (n *network) send(ctx context.Context, p claim.Probe) error {
	n.mu.Lock()
	down := slices.Contains(n.down, p.Target)
	n.sent[p] = true
	n.mu.Unlock()
	if down {
		<-ctx.Done()
		return errors.New("no answer in time")
	}
	return nil
}

// probes counts the different probes of one interval.
func (n *network) probes() int {
	n.mu.Lock()
	clear(n.sent)
	n.mu.Unlock()
	sleep(check.DefaultInterval)
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.sent)
}

func (n *network) config(owner string) engine.Config {
	cfg := config(owner, owner)
	n.sent, cfg.Checker = map[claim.Probe]bool{}, check.New(check.DefaultInterval, n.send, slog.New(slog.DiscardHandler))
	return cfg
}

func checked(o *claim.Object, fallback ...string) *claim.Object {
	o.Claims[0].Failover = &claim.Failover{Check: claim.Check{Protocol: claim.TCP, Port: 443}}
	if len(fallback) > 0 {
		o.Claims[0].Failover.Fallback = &service("", "", fallback...).Claims[0].Target
	}
	return o
}

func sharing(o *claim.Object) *claim.Object {
	o.Claims[0].Shared = true
	return o
}

func uplink(addr string) engine.Address {
	a, _ := netip.ParseAddr(addr)
	return engine.Address{V4: engine.Family{Enabled: true, Addr: a, Why: "no answer"}}
}

func answerIn(z *memory.Zone) string {
	var values []string
	for _, set := range z.At(www) {
		for _, v := range set.Values() {
			values = append(values, string(v))
		}
	}
	slices.Sort(values)
	return strings.Join(values, " ")
}

func expectAnswer(t *testing.T, z *memory.Zone, want ...string) {
	t.Helper()
	expectEqual(t, "the answer", answerIn(z), strings.Join(want, " "))
}

func onEachKindOfZone(t *testing.T, test func(*testing.T, *memory.Zone)) {
	t.Parallel()
	for name, z := range map[string]*memory.Zone{
		"BIND": bind(), "Cloudflare": memory.NewZone("example.com", memory.LikeCloudflare()), "sidecar": memory.NewZone("example.com", memory.LikeSidecar()),
	} {
		t.Run(name, func(t *testing.T) { onFakeClock(t, func(t *testing.T) { test(t, z) }) })
	}
}

func TestAFailingAddressLeavesAndReturnsAndTheLastOneStays(t *testing.T) {
	onEachKindOfZone(t, func(t *testing.T, z *memory.Zone) {
		var n network
		r := start(t, n.config("home"), z, checked(service("a/www", www, one, two)))
		expectAnswer(t, z, one, two)
		r.count("write")
		sleep(time.Hour)
		expectEqual(t, "writes while all is well", r.count("write"), 0)

		n.setDown(one)
		sleep(failoverTime)
		expectAnswer(t, z, two)
		r.expect("www", claim.ReasonCheckFailed, "192.0.2.1 fails tcp:443 (no answer in time), and is left out")

		n.setDown(one, two)
		sleep(settleTime)
		expectAnswer(t, z, two)
		r.expect("www", claim.ReasonNoHealthyTarget, two)

		n.setDown(two)
		sleep(failoverTime)
		expectAnswer(t, z, one)

		n.setDown()
		sleep(time.Hour)
		expectAnswer(t, z, one, two)
		r.expect("www", claim.ReasonPublished)

		r.count("write")
		n.setDown(one, two)
		sleep(settleTime)
		expectEqual(t, "writes when both fail together", r.count("write"), 0)
	})
}

func TestTheLastAddressOfEachFamilyStays(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, n := bind(), &network{}
		start(t, n.config("home"), z, checked(service("a/www", www, one, "2001:db8::1")))
		sleep(settleTime)
		n.setDown(one)
		sleep(settleTime)
		expectAnswer(t, z, one, "2001:db8::1")
	})
}

func TestObjectsOnOneNameCoverForEachOtherAndOtherNamespacesDoNot(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, n := bind(), &network{}
		r := start(t, n.config("home"), z, checked(service("a/one", www, one)))
		r.put(checked(service("b/rival", www, three)))
		sleep(settleTime)
		n.setDown(one)
		sleep(settleTime)
		expectAnswer(t, z, one)
		r.put(checked(service("a/two", www, two)))
		sleep(settleTime)
		expectAnswer(t, z, two)
		r.expect("one", claim.ReasonCheckFailed)
		r.Delete(claim.Ref{Kind: claim.Service, Namespace: "a", Name: "two"}, true)
		sleep(settleTime)
		expectAnswer(t, z, one)
	})
}

func TestWhatIsPublishedStandsAfterARestart(t *testing.T) {
	for name, c := range map[string]struct {
		down []record.Value
		want string
	}{"an address is out": {[]record.Value{one}, two}, "the fallback is in": {[]record.Value{one, two}, tunnel}} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				z, n, o := bind(), &network{}, checked(service("a/www", www, one, two), tunnel)
				r := start(t, n.config("home"), z, o)
				sleep(settleTime)
				n.setDown(c.down...)
				sleep(settleTime)
				r.stop()
				r = start(t, n.config("home"), z, o)
				sleep(time.Hour)
				expectAnswer(t, z, c.want)
				expectEqual(t, "writes", r.count("write"), 0)
				n.setDown()
				sleep(failoverTime)
				expectAnswer(t, z, one, two)
			})
		})
	}
}

func TestAStandbyKnowsWhichTargetsHavePassed(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, n, o := bind(), &network{}, checked(service("a/www", www, one, two))
		start(t, n.config("home"), z, o).stop()
		r := standby(t, n.config("home"))
		r.use(engine.ProviderSpec{Name: "default"}, z)
		r.Put(o, false)
		r.Synced()
		sleep(settleTime)
		n.setDown(one)
		background(t, r.Lead)
		sleep(failoverTime)
		expectAnswer(t, z, two)
	})
}

func TestWithoutHairpinNATTheNameStillFollowsTheAddress(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, n := bind(), &network{down: []record.Value{one, two, three}}
		r := start(t, n.config("home"), z, checked(service("a/www", www, "public-ip"), tunnel))
		for _, addresses := range [][]string{{one, two}, {two, three}} {
			r.SetAddress(uplink(addresses[0]), uplink(addresses[1]))
			sleep(settleTime)
			expectAnswer(t, z, addresses...)
			r.expect("www", claim.ReasonCheckNeverPassed, "and stays")
		}
	})
}

func TestTheFallbackTakesOverInOneWriteAndNeedsNoApproval(t *testing.T) {
	for _, fallback := range []string{tunnel, three} {
		t.Run(fallback, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				z, n := bind(), &network{}
				cfg := n.config("home")
				cfg.FromFiles = true // which holds every removal that was not seen
				r := start(t, cfg, z, checked(service("a/www", www, one, two), fallback))
				sleep(settleTime)
				r.count("write")
				n.setDown(one, two)
				sleep(failoverTime)
				expectAnswer(t, z, fallback)
				r.expect("www", claim.ReasonFallbackInUse, fallback)
				n.setDown(one)
				sleep(failoverTime)
				expectAnswer(t, z, two)
				expectEqual(t, "writes", r.count("write"), 2)
				expectEqual(t, "held names", r.held(), 0)
			})
		})
	}
}

func TestAFlappingTargetStaysOutLongerEachTime(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, n := bind(), &network{}
		start(t, n.config("home"), z, checked(service("a/www", www, one, two)))
		sleep(settleTime)
		var last time.Duration
		for range 4 {
			n.setDown(one)
			sleep(failoverTime)
			n.setDown()
			began := time.Now()
			for answerIn(z) == two {
				sleep(time.Second)
			}
			if time.Since(began) <= last {
				t.Errorf("it returned after %s, and after %s the time before", time.Since(began), last)
			}
			last = time.Since(began)
		}
	})
}

func TestCarrierNATBringsInTheFallbackWithoutChecks(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, o := bind(), checked(service("a/www", www, "public-ip"), tunnel)
		o.Claims[0].Failover.Check = claim.Check{}
		r := start(t, home, z, o)
		behindNAT := engine.Address{V4: engine.Family{Enabled: true, CarrierNAT: true, Why: "carrier NAT"}}
		for _, step := range []struct {
			uplinks []engine.Address
			want    string
			reason  claim.Reason
		}{
			{[]engine.Address{uplink(one), uplink(two)}, one + " " + two, claim.ReasonPublished},
			{[]engine.Address{uplink(one), behindNAT}, one, claim.ReasonPublished},
			{[]engine.Address{behindNAT, behindNAT}, tunnel, claim.ReasonFallbackInUse},
			{[]engine.Address{uplink(""), uplink("")}, tunnel, claim.ReasonWaitingForTarget},
			{[]engine.Address{uplink(three), behindNAT}, three, claim.ReasonPublished},
		} {
			r.SetAddress(step.uplinks...)
			sleep(time.Second)
			expectAnswer(t, z, step.want)
			r.expect("www", step.reason)
		}
	})
}

func TestAnUplinkWhoseAddressIsUnknownKeepsItWhileAnotherMoves(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, o := bind(), service("a/www", www, "public-ip")
		r := start(t, home, z, o)
		r.SetAddress(uplink(one), uplink(two))
		sleep(time.Second)
		r.stop()
		r = start(t, home, z, o)
		for _, second := range []string{two, three} {
			r.SetAddress(uplink(""), uplink(second))
			sleep(time.Minute)
			expectAnswer(t, z, one, second)
		}
	})
}

func TestTargetsThatCannotBeCheckedArePublishedWithAWarning(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, n := bind(), &network{}
		r := start(t, home, z, checked(service("a/www", www, one)))
		expectAnswer(t, z, one)
		r.expect("www", claim.ReasonNotChecked, "--enable=checks")

		r = start(t, n.config("home"), bind(), checked(service("a/apex", "example.com", one), tunnel))
		r.expect("apex", claim.ReasonFallbackUnusable, "apex")
		for i := range engine.MaxProbes / 250 {
			var targets []string
			for k := range 250 {
				targets = append(targets, fmt.Sprintf("10.0.%d.%d", i, k))
			}
			r.put(checked(service(fmt.Sprint("b/many", i), record.Name(fmt.Sprintf("many%d.example.com", i)), targets...)))
		}
		r.put(checked(service("b/more", "more.example.com", two)), checked(service("c/other", "other.example.com", three)))
		r.expect("more", claim.ReasonNotChecked, "more than 2000")
		r.expect("other", claim.ReasonPublished)
	})
}

func TestNamesShareAProbeUnlessTheHostMattersAndProbesEndWithTheirClaims(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		n, objects := &network{}, services("a", 20, one)
		for i, o := range objects {
			if checked(o); i < 3 {
				o.Claims[0].Failover.Check.Protocol = claim.HTTP
			}
		}
		r := start(t, n.config("home"), bind(), objects...)
		expectEqual(t, "probes", n.probes(), 3+1)
		r.remove(objects...)
		expectEqual(t, "probes", n.probes(), 0)
	})
}

// clusters are two installs that share www.
type clusters struct {
	east, west         *harness
	fromEast, fromWest network
}

func startClusters(t *testing.T, z *memory.Zone, west *claim.Object) *clusters {
	c := &clusters{}
	c.east = start(t, c.fromEast.config("east"), z, sharing(checked(service("a/www", www, one))))
	sleep(time.Second)
	c.west = start(t, c.fromWest.config("west"), z, sharing(west))
	sleep(settleTime)
	expectAnswer(t, z, one, two)
	return c
}

func TestADeadClustersAddressIsTakenOutAndItPutsItBack(t *testing.T) {
	onEachKindOfZone(t, func(t *testing.T, z *memory.Zone) {
		west := checked(service("a/www", www, two))
		c := startClusters(t, z, west)
		for range 6 {
			c.west.stop()
			c.fromEast.setDown(two)
			sleep(failoverTime)
			expectAnswer(t, z, one)
			c.fromEast.setDown()
			c.west = start(t, c.fromWest.config("west"), z, west)
			sleep(failoverTime)
			expectAnswer(t, z, one, two)
			sleep(settleTime)
		}
	})
}

func TestAnAddressWhoseMarkHasNotAgreedIsNeitherProbedNorTakenOut(t *testing.T) {
	onEachKindOfZone(t, func(t *testing.T, z *memory.Zone) {
		c := startClusters(t, z, service("a/www", www, two))
		c.west.stop()
		c.fromEast.setDown(two)
		sleep(settleTime)
		expectAnswer(t, z, one, two)
		expectEqual(t, "probes", c.fromEast.probes(), 1)
		c.fromEast.setDown(one)
		sleep(failoverTime)
		expectAnswer(t, z, two)
	})
}

func TestClustersThatFailTogetherOrCannotReachEachOtherLeaveAnAddressAndDoNotFight(t *testing.T) {
	for name, down := range map[string][2][]record.Value{
		"both fail": {{one, two}, {one, two}}, "each sees only itself fail": {{one}, {two}}, "each sees only the other fail": {{two}, {one}},
	} {
		t.Run(name, func(t *testing.T) {
			onEachKindOfZone(t, func(t *testing.T, z *memory.Zone) {
				c := startClusters(t, z, checked(service("a/www", www, two)))
				for _, r := range []*harness{c.east, c.west} { // so slow that writes cross, unless one side waits
					r.setFault(func(call memory.Call) error {
						if call.Op == "write" {
							time.Sleep(1500 * time.Millisecond)
						}
						return nil
					})
				}
				c.fromEast.setDown(down[0]...)
				c.fromWest.setDown(down[1]...)
				for range 3000 {
					if sleep(100 * time.Millisecond); answerIn(z) == "" {
						t.Fatal("the name is empty")
					}
				}
				c.east.count("write")
				c.west.count("write")
				sleep(10 * time.Minute)
				expectEqual(t, "further writes", c.east.count("write")+c.west.count("write"), 0)
			})
		})
	}
}
