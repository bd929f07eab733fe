package engine_test

import (
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/engine"
	"github.com/signpost-dev/signpost/internal/mark"
	"github.com/signpost-dev/signpost/internal/record"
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
