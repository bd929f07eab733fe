package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

func TestClaimsThatTenantsMayNotMake(t *testing.T) {
	rules := []engine.AllowRule{{Namespaces: []string{"a"}, Names: []record.Name{"*.a.example.com", "example.com"}}}
	commented := service("a/o", "c.example.com", "192.0.2.1")
	commented.Claims[0].Options.Comment = record.Some("x [sp1:home::svc:aaaaaaaa:bbbbb]")
	for name, c := range map[string]struct {
		allow  []engine.AllowRule
		object *claim.Object
		want   claim.Reason
	}{
		"any free name without rules":   {nil, service("b/o", "www.example.com", "192.0.2.1"), claim.ReasonPublished},
		"a rule matches at any depth":   {rules, service("a/o", "x.y.a.example.com", "192.0.2.1"), claim.ReasonPublished},
		"but not its own parent":        {rules, service("a/o", "a.example.com", "192.0.2.1"), claim.ReasonNotAllowed},
		"nor another namespace":         {rules, service("b/o", "x.a.example.com", "192.0.2.1"), claim.ReasonNotAllowed},
		"NS without a rule":             {nil, service("a/o", "x.a.example.com", "NS ns.example.net"), claim.ReasonNotAllowed},
		"NS with a rule":                {rules, service("a/o", "x.a.example.com", "NS ns.example.net"), claim.ReasonPublished},
		"NS at the apex, rule or not":   {rules, service("a/o", "example.com", "NS ns.example.net"), claim.ReasonNotAllowed},
		"challenge name without a rule": {nil, service("a/o", "_acme-challenge.example.com", "evil.example.net"), claim.ReasonNotAllowed},
		"a mark's name":                 {rules, service("a/o", "_signpost-x.a.example.com", "TXT hello"), claim.ReasonNotAllowed},
		"our mark as a value":           {nil, service("a/o", "x.example.com", "TXT signpost=1 owner=home"), claim.ReasonNotAllowed},
		"external-dns's mark":           {nil, service("a/o", "a-www.example.com", "TXT heritage=external-dns,external-dns/owner=home"), claim.ReasonNotAllowed},
		"the dynamic DNS mark":          {nil, service("a/o", "www.example.com", "TXT service/a/o"), claim.ReasonNotAllowed},
		"a mark as a comment":           {nil, commented, claim.ReasonNotAllowed},
		"a name in no zone":             {nil, service("a/o", "example.org", "192.0.2.1"), claim.ReasonNoZone},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				z, r := bind(), start(t, home, nil)
				r.use(engine.ProviderSpec{Name: "default", Allow: c.allow}, z)
				r.put(c.object)
				r.expect("o", c.want)
				expectEqual(t, "something was written", len(z.Sets()) > 0, c.want == claim.ReasonPublished)
			})
		})
	}
}

func TestHolderKeepsANameAgainstAnOlderObjectAndHandsItOverWithNoGap(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, older := bind(), service("b/older", "app.example.com", "192.0.2.9")
		sleep(time.Hour)
		holder, sibling := service("a/holder", "app.example.com", "192.0.2.1"), service("a/sibling", "app.example.com", "192.0.2.2")
		start(t, home, z, holder, sibling).stop()

		r := start(t, home, z, older, holder, sibling)
		expectValues(t, z, "app.example.com", record.A, "192.0.2.1", "192.0.2.2")
		r.expect("older", claim.ReasonConflict, "Service a/holder")

		r.remove(sibling)
		sleep(2 * time.Second)
		expectValues(t, z, "app.example.com", record.A, "192.0.2.1")
		r.count("write")
		r.remove(holder)
		expectValues(t, z, "app.example.com", record.A, "192.0.2.9")
		expectEqual(t, "writes", r.count("write"), 1)
		r.expect("older", claim.ReasonPublished)
	})
}

func TestOldestObjectWinsAFreeNameUnlessItMayNotHaveIt(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		oldest := service("c/oldest", "app.example.com", "192.0.2.3")
		sleep(time.Second)
		older := service("b/older", "app.example.com", "192.0.2.2")
		sleep(time.Second)
		z, r := bind(), start(t, home, nil, service("a/new", "app.example.com", "192.0.2.1"), older, oldest)
		r.use(engine.ProviderSpec{Name: "default", Allow: []engine.AllowRule{{Namespaces: []string{"a", "b"}, Names: []record.Name{"*"}}}}, z)
		expectValues(t, z, "app.example.com", record.A, "192.0.2.2")
	})
}

func TestClaimsPastTheNamespaceLimitWaitForRoom(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		cfg, z, all := home, bind(), services("a", 3, "192.0.2.1")
		cfg.MaxNames = 2
		r := start(t, cfg, z, append(services("b", 1, "192.0.2.1"), all...)...)
		expectNames(t, z, 3)
		r.expect("a2", claim.ReasonLimitExceeded, "--max-names-per-namespace")
		r.remove(all[0])
		r.expect("a2", claim.ReasonPublished)
	})
}

func TestOneTenantsFloodDoesNotStarveAnother(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		caps := memory.LikeBIND()
		caps.BatchLimit, caps.Rate = 20, 1
		z := memory.NewZone("example.com", caps)
		r := start(t, home, z, services("flood", 1000, "192.0.2.1")...)
		sleep(5 * time.Second)
		r.put(service("calm/app", "app.example.com", "192.0.2.2"))
		sleep(time.Second)
		expectValues(t, z, "app.example.com", record.A, "192.0.2.2")
		if queued := r.Providers()[0].Zones[0].Queued; queued < 900 {
			t.Errorf("only %d of the flood are left, so this shows nothing", queued)
		}
	})
}

func refuseValue(bad record.Value, err error) func(memory.Call) error {
	return func(call memory.Call) error {
		if slices.ContainsFunc(call.Changes, func(c record.Change) bool { return c.New.Has(bad) }) {
			return err
		}
		return nil
	}
}

func TestRefusedRecordDoesNotBlockAnotherObjectAtTheSameName(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z := bind()
		r := start(t, home, z, service("a/site", "example.com", "192.0.2.1"))
		r.setFault(refuseValue("bad", provider.Refused("no")))
		r.put(service("b/tenant", "example.com", "TXT bad"))
		for _, address := range []record.Value{"192.0.2.2", "192.0.2.3"} {
			sleep(5 * time.Second) // the moment of a retry
			r.put(service("a/site", "example.com", string(address)))
			expectValues(t, z, "example.com", record.A, address)
			r.expect("site", claim.ReasonPublished)
			r.expect("tenant", provider.ReasonRecordRefused)
		}
	})
}
