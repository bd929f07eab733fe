package engine_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

func challenge(domain record.Name, value record.Value) engine.Challenge {
	return engine.Challenge{Name: domain.Child("_acme-challenge"), Value: value, Namespace: "a", Domain: domain}
}

func (r *harness) present(c engine.Challenge) engine.Presented {
	r.t.Helper()
	p, err := r.Present(r.t.Context(), c)
	if err != nil {
		r.t.Fatal(err)
	}
	return p
}

func TestChallengesStandBesideOtherValuesAndGoByExactValueAfterARestart(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		public, private := memory.NewZone("example.com", memory.LikeSidecar()), bind()
		r := start(t, home, public)
		r.use(engine.ProviderSpec{Name: "lan", Private: true}, private)
		public.Put(record.NewSet("_acme-challenge.example.com", record.TXT, 900, "theirs"))
		for _, value := range []record.Value{"one", "two", "two"} {
			expectEqual(t, "zone", r.present(challenge("example.com", value)).Zone, "example.com")
		}
		sleep(time.Hour)
		expectValues(t, public, "_acme-challenge.example.com", record.TXT, "one", "theirs", "two")
		expectEqual(t, "sets at the private provider", len(private.Sets()), 0)

		r.stop()
		r = start(t, home, public)
		expectEqual(t, "error", errors.Join(r.CleanUp(t.Context(), challenge("example.com", "one")), r.CleanUp(t.Context(), challenge("example.org", "one"))), nil)
		expectValues(t, public, "_acme-challenge.example.com", record.TXT, "theirs", "two")
		expectEqual(t, "TTL", public.Get("_acme-challenge.example.com", record.TXT).TTL, 900)
	})
}

func TestAllowRulesGovernChallenges(t *testing.T) {
	rules := []engine.AllowRule{{Namespaces: []string{"a"}, Names: []record.Name{"*.a.example.com"}}}
	tenant := func(c engine.Challenge) engine.Challenge {
		c.NeedsRule = true
		return c
	}
	aimed := tenant(challenge("app.a.example.com", "v"))
	aimed.Name = "_acme-challenge.www.example.com"
	for name, c := range map[string]struct {
		allow     []engine.AllowRule
		challenge engine.Challenge
		want      claim.Reason
	}{
		"a cluster issuer without rules":   {nil, challenge("www.example.com", "v"), ""},
		"a cluster issuer outside a rule":  {rules, challenge("www.example.com", "v"), claim.ReasonNotAllowed},
		"a tenant's issuer without rules":  {nil, tenant(challenge("www.example.com", "v")), claim.ReasonNotAllowed},
		"a tenant's issuer within a rule":  {rules, tenant(challenge("app.a.example.com", "v")), ""},
		"a CNAME aimed at another's name":  {rules, aimed, claim.ReasonNotAllowed},
		"a name in no zone, whoever wants": {nil, challenge("example.org", "v"), claim.ReasonNoZone},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				z, r := bind(), start(t, home, nil)
				r.use(engine.ProviderSpec{Name: "default", Allow: c.allow}, z)
				expectEqual(t, "CanPresent", fault.Of(r.CanPresent(t.Context(), c.challenge), "").Reason, string(c.want))
				_, err := r.Present(t.Context(), c.challenge)
				expectEqual(t, "Present", fault.Of(err, "").Reason, string(c.want))
				expectEqual(t, "something was written", len(z.Sets()) > 0, c.want == "")
			})
		})
	}
}

func TestSolverNeedsNoConfiguredProviderAndReadsOnlyItsName(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, r, c := bind(), start(t, home, nil), challenge("app.example.com", "v")
		c.Solver = &engine.Solver{Key: "k", Provider: r.provider(z)}
		r.present(c)
		expectValues(t, z, c.Name, record.TXT, "v")
		sleep(time.Hour)
		expectEqual(t, "error", r.CleanUp(t.Context(), c), nil)
		expectEqual(t, "sets", len(z.Sets()), 0)
		expectEqual(t, "full reads", r.count("read"), 0)
	})
}

func TestNamesUnderOurWildcardResolveThroughoutAChallenge(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, c := bind(), challenge("app.example.com", "v")
		r := start(t, home, z, service("a/all", "*.example.com", "192.0.2.1"))
		r.setFault(func(call memory.Call) error {
			hides := z.Get(c.Name, record.TXT) != nil || slices.ContainsFunc(call.Changes, func(x record.Change) bool { return x.Subject().Name == c.Name })
			if hides && (z.Get("app.example.com", record.A) == nil || z.Get("*.app.example.com", record.A) == nil) {
				t.Errorf("app is hidden at %v", call)
			}
			return nil
		})
		expectEqual(t, "hides", r.present(c).HidesWildcard, false)
		r.put(service("a/all", "*.example.com", "192.0.2.2"))
		sleep(time.Minute)
		expectValues(t, z, "app.example.com", record.A, "192.0.2.2")
		expectEqual(t, "error", r.CleanUp(t.Context(), c), nil)
		sleep(3 * time.Second)
		expectNames(t, z, 1)
	})
}

func TestChallengeUnderAForeignWildcardSaysSo(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z := bind()
		z.Put(record.NewSet("*.example.com", record.A, 60, "192.0.2.1"))
		z.Put(record.NewSet("www.example.com", record.A, 60, "192.0.2.1"))
		r := start(t, home, z)
		expectEqual(t, "app hidden", r.present(challenge("app.example.com", "v")).HidesWildcard, true)
		expectEqual(t, "www hidden", r.present(challenge("www.example.com", "v")).HidesWildcard, false)
		expectEqual(t, "apex hidden", r.present(challenge("example.com", "v")).HidesWildcard, false)
		expectNames(t, z, 2)
	})
}

func TestAwaitNameWaitsForTheRecordOnlyIfWePublishIt(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z := bind()
		r := start(t, home, z, service("a/app", "app.example.com", "public-ip"))
		time.AfterFunc(time.Minute, func() { r.SetAddress(v4("203.0.113.1")) })
		for _, name := range []record.Name{"other.example.com", "app.example.com"} {
			published, err := r.AwaitName(t.Context(), name)
			expectEqual(t, "error", err, nil)
			expectEqual(t, "published", published, name == "app.example.com")
			expectEqual(t, "in the zone", len(z.Sets()) > 0, published)
		}
	})
}
