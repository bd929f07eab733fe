package engine_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

func TestNamesGoToTheLongestPublicZoneAndToPrivateProviders(t *testing.T) {
	at := func(o *claim.Object, providers ...string) *claim.Object {
		o.Claims[0].Providers = providers
		return o
	}
	for name, c := range map[string]struct {
		object *claim.Object
		want   string
	}{
		"every provider of the zone":     {service("a/o", "app.example.com", "192.0.2.1"), "lan mirror public"},
		"a delegated zone":               {service("a/o", "app.lab.example.com", "192.0.2.1"), "child lan"},
		"a longer private zone":          {service("a/o", "app.office.example.com", "192.0.2.1"), "lan mirror office public"},
		"the delegation, in the parents": {service("a/o", "lab.example.com", "NS ns.example.net"), "lan mirror public"},
		"a named provider":               {at(service("a/o", "app.example.com", "192.0.2.1"), "lan"), "lan"},
		"a named parent, for glue":       {at(service("a/o", "ns.lab.example.com", "192.0.2.1"), "public", "child"), "child public"},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				zones := map[string]*memory.Zone{
					"public": bind(), "mirror": bind(), "lan": bind(),
					"child": memory.NewZone("lab.example.com", memory.LikeBIND()), "office": memory.NewZone("office.example.com", memory.LikeBIND()),
				}
				r := start(t, home, nil)
				for name, z := range zones {
					r.use(engine.ProviderSpec{Name: name, Private: name == "lan" || name == "office", Allow: allowAll}, z)
				}
				r.put(c.object)
				maps.DeleteFunc(zones, func(_ string, z *memory.Zone) bool { return len(z.Sets()) == 0 })
				expectEqual(t, "providers", strings.Join(slices.Sorted(maps.Keys(zones)), " "), c.want)
			})
		})
	}
}

var allowAll = []engine.AllowRule{{Namespaces: []string{"*"}, Names: []record.Name{"*"}}}

func TestOneObjectGetsADifferentTargetAtEachProvider(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		public, lan, vpn, app := bind(), bind(), bind(), service("a/app", "app.example.com", "10.0.0.1")
		app.Claims[0].Target.Kind = claim.Default
		app.Claims[0].TargetAt = map[string]claim.Target{"vpn": service("", "", "10.8.0.1").Claims[0].Target}
		r := start(t, home, nil, app)
		r.expect("app", claim.ReasonNoZone, "no DNS provider")
		r.SetAddress(v4("203.0.113.1"))
		r.SetProvider(engine.ProviderSpec{Name: "broken", Zones: []record.Name{"example.com"}, Err: errors.New("its Secret is missing")})
		r.use(engine.ProviderSpec{Name: "public", DefaultPublicIP: true}, public)
		r.use(engine.ProviderSpec{Name: "lan"}, lan)
		outcomes := r.reports["app"].Outcomes
		expectEqual(t, "a target for no provider is told", strings.Contains(outcomes[len(outcomes)-1].Message, "signpost.dev/target.vpn"), true)
		r.use(engine.ProviderSpec{Name: "vpn", DefaultPublicIP: true}, vpn)
		expectValues(t, public, "app.example.com", record.A, "203.0.113.1")
		expectValues(t, lan, "app.example.com", record.A, "10.0.0.1")
		expectValues(t, vpn, "app.example.com", record.A, "10.8.0.1")
		r.expect("app", claim.ReasonProviderError, "Secret is missing")

		r.RemoveProvider("lan")
		r.remove(app)
		sleep(time.Minute)
		expectNames(t, public, 0)
		expectNames(t, lan, 1)
	})
}

func TestNameThatALongerZoneTakesOverStaysCurrentWhereItWas(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		parent, child := bind(), memory.NewZone("lab.example.com", memory.LikeBIND())
		r := start(t, home, parent, service("a/app", "app.lab.example.com", "192.0.2.1"))
		r.use(engine.ProviderSpec{Name: "child"}, child)
		moved := service("a/app", "app.lab.example.com", "192.0.2.2")
		r.put(moved)
		sleep(time.Minute)
		expectValues(t, parent, "app.lab.example.com", record.A, "192.0.2.2")
		expectValues(t, child, "app.lab.example.com", record.A, "192.0.2.2")
		r.remove(moved)
		sleep(time.Minute)
		expectEqual(t, "sets left", len(parent.Sets())+len(child.Sets()), 0)
	})
}

func TestConfiguredZonesLimitAProvider(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z := bind()
		start(t, home, z, service("a/www", "www.example.com", "192.0.2.1")).stop()
		r := start(t, home, nil, service("a/in", "app.k8s.example.com", "192.0.2.1"), service("a/out", "app.example.com", "192.0.2.1"), service("a/typo", "app.exmaple.com", "192.0.2.1"))
		r.use(engine.ProviderSpec{Name: "default", Zones: []record.Name{"k8s.example.com", "exmaple.com"}}, z)
		sleep(time.Minute)
		r.expect("in", claim.ReasonPublished)
		r.expect("out", claim.ReasonNoZone)
		r.expect("typo", claim.ReasonNoZone, "does not list zone exmaple.com")
		expectValues(t, z, "www.example.com", record.A, "192.0.2.1")
	})
}

func TestNamesOfASlowProviderDoNotFallToAShorterZone(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		parent, child, app := bind(), memory.NewZone("lab.example.com", memory.LikeBIND()), service("a/app", "app.lab.example.com", "192.0.2.1")
		listsAfter := func(delay time.Duration) engine.ProviderSpec {
			return engine.ProviderSpec{Name: "child", Provider: &memory.Provider{Held: []*memory.Zone{child}, Around: func(_ context.Context, c memory.Call, do func(int) error) error {
				if c.Op == "zones" {
					time.Sleep(delay)
				}
				return do(len(c.Changes))
			}}}
		}
		r := standby(t, home)
		background(t, r.Lead)
		r.SetProvider(engine.ProviderSpec{Name: "default", Provider: r.provider(parent)})
		r.SetProvider(listsAfter(time.Second))
		r.Put(app, true)
		r.Synced()
		sleep(time.Millisecond)
		c := challenge("www.example.com", "v")
		r.present(c)
		expectValues(t, parent, c.Name, record.TXT, "v")
		expectEqual(t, "error", r.CleanUp(t.Context(), c), nil)
		sleep(time.Minute)
		expectValues(t, child, "app.lab.example.com", record.A, "192.0.2.1")
		expectEqual(t, "sets in the shorter zone after a start", len(parent.Sets()), 0)

		r.SetProvider(listsAfter(10 * time.Second))
		sleep(time.Minute)
		expectEqual(t, "sets in the shorter zone after a change of credentials", len(parent.Sets()), 0)
	})
}

func TestANameLeftInAShorterZoneFollowsThePublicAddress(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		parent, app := bind(), service("a/app", "app.lab.example.com", "192.0.2.1")
		app.Claims[0].Target.Kind = claim.Default
		r := start(t, home, nil, app)
		r.SetAddress(v4("203.0.113.1"))
		r.use(engine.ProviderSpec{Name: "default", DefaultPublicIP: true}, parent)
		r.use(engine.ProviderSpec{Name: "child"}, memory.NewZone("lab.example.com", memory.LikeBIND()))
		r.SetAddress(v4("203.0.113.2"))
		sleep(time.Second)
		expectValues(t, parent, "app.lab.example.com", record.A, "203.0.113.2")
	})
}
