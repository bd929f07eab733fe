package engine_test

import (
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

func TestADelegationFollowsTheChallengeThatWasInItsWay(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, r, c := bind(), start(t, home, nil), challenge("app.example.com", "v")
		r.use(engine.ProviderSpec{Name: "default", Allow: []engine.AllowRule{{Namespaces: []string{"a"}, Names: []record.Name{"*.example.com"}}}}, z)
		r.present(c)
		r.put(service("a/delegate", c.Name, "acme.example.net"))
		sleep(time.Minute)
		expectValues(t, z, c.Name, record.CNAME)
		expectEqual(t, "error", r.CleanUp(t.Context(), c), nil)
		sleep(time.Second)
		expectValues(t, z, c.Name, record.CNAME, "acme.example.net")
	})
}

func TestANameFollowsTheMarkThatWasInItsWay(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		cfg := home
		cfg.Style, cfg.BySource = mark.ExternalDNSRegistry, true
		z, web := bind(), service("a/web", "team.example.com", "192.0.2.1")
		r := start(t, cfg, z, web)
		r.put(service("a/other", "a-team.example.com", "edge.example.net"))
		sleep(time.Minute)
		expectValues(t, z, "a-team.example.com", record.CNAME)
		r.remove(web)
		sleep(5 * time.Second)
		expectValues(t, z, "a-team.example.com", record.CNAME, "edge.example.net")
	})
}

func TestAClaimOfAnotherTypeKeepsNoOldAddressOfItsObject(t *testing.T) {
	for name, sibling := range map[string]claim.Target{
		"a family that is off": {Kind: claim.PublicIPv6},
		"an unsupported type":  {Kind: claim.Fixed, Data: []record.Datum{{Type: record.HTTPS, Value: "1 ."}}},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				caps := memory.LikeBIND()
				caps.Types = []record.Type{record.A, record.AAAA, record.CNAME, record.TXT}
				z, o := memory.NewZone("example.com", caps), service("a/app", "app.example.com")
				o.Claims = []claim.Claim{{Name: "app.example.com", Target: claim.Target{Kind: claim.PublicIPv4}}, {Name: "app.example.com", Target: sibling}}
				r := start(t, home, z, o)
				for _, address := range []string{"203.0.113.1", "203.0.113.2"} {
					r.SetAddress(v4(address))
					sleep(time.Second)
					expectValues(t, z, "app.example.com", record.A, record.Value(address))
				}
			})
		})
	}
}
