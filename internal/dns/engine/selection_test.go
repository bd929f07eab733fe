package engine_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

var labelledPublic = []engine.Selector{{Labels: func(l claim.LabelSet) bool { return l.Has("public") }}}

func withLabel(o *claim.Object) *claim.Object {
	labelled := *o
	labelled.Labels = claim.NewLabelSet(map[string]string{"public": ""})
	return &labelled
}

func TestANameThatIsNotSelectedIsNeverWrittenAndIsNoFailure(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, app := bind(), service("a/app", "app.example.com", "192.0.2.1")
		r := start(t, home, nil, app)
		r.use(engine.ProviderSpec{Name: "public", Select: labelledPublic}, z)
		sleep(time.Hour)
		expectEqual(t, "sets", len(z.Sets()), 0)
		expectEqual(t, "names in the status", len(r.Names()), 0)
		want := engine.Selection{Name: "app.example.com", Object: app.Ref, Provider: "public", Why: "select[0] asks for other labels"}
		expectEqual(t, "the explanation", r.Explain("app.example.com").Selections[0], want)

		named := service("a/named", "named.example.com", "192.0.2.1")
		named.Claims[0].Providers = []string{"public"}
		r.put(named, withLabel(app))
		expectNames(t, z, 2)
	})
}

func TestALabelEditRemovesAsADeletionAndAChangedSelectIsHeld(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, all := bind(), services("a", 10, "192.0.2.1")
		r := start(t, home, nil)
		r.use(engine.ProviderSpec{Name: "public", Select: labelledPublic}, z)
		for _, o := range all {
			r.put(withLabel(o))
		}
		r.put(all[:5]...)
		sleep(time.Hour)
		expectNames(t, z, 5)

		r.use(engine.ProviderSpec{Name: "public", Select: []engine.Selector{{Namespaces: []string{"typo"}}}}, z)
		sleep(time.Hour)
		expectNames(t, z, 5)
		expectEqual(t, "held", r.held(), 5)
	})
}

func TestAnIncompleteObjectLosesNoNameToASelect(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, app := bind(), service("a/app", "app.example.com", "192.0.2.1")
		r := start(t, home, nil, withLabel(app))
		r.use(engine.ProviderSpec{Name: "public", Select: labelledPublic}, z)
		r.put(&claim.Object{Ref: app.Ref, Created: app.Created})
		sleep(time.Hour)
		expectNames(t, z, 1)
	})
}

func TestANameThatItsZoneDoesNotSelectDoesNotFallToTheZoneAbove(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		parent, child := bind(), memory.NewZone("eu.example.com", memory.LikeBIND())
		r := start(t, home, nil)
		r.use(engine.ProviderSpec{Name: "parent"}, parent)
		r.use(engine.ProviderSpec{Name: "child", Select: labelledPublic}, child)
		r.put(service("a/app", "app.eu.example.com", "192.0.2.1"))
		expectNames(t, parent, 0)
		r.use(engine.ProviderSpec{Name: "parent", Select: []engine.Selector{{Namespaces: []string{"a"}}}}, parent)
		expectNames(t, parent, 1)
	})
}

func TestAServiceAsDefaultTargetIsFollowedAndKeepsNamesWhileItIsMissing(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, app, proxy := bind(), service("a/app", "app.example.com", "192.0.2.1"), claim.Ref{Kind: claim.Service, Namespace: "network", Name: "proxy"}
		app.Claims[0].Target.Kind = claim.Default
		r := start(t, home, nil, app, service("a/fixed", "fixed.example.com", "192.0.2.1"))
		r.use(engine.ProviderSpec{Name: "lan", DefaultService: proxy}, z)
		expectValues(t, z, "app.example.com", record.A)
		for _, address := range []record.Value{"192.0.2.7", "192.0.2.8"} {
			r.SetServiceAddress(proxy, claim.Target{Data: []record.Datum{{Type: record.A, Value: address}}})
			synctest.Wait()
			expectValues(t, z, "app.example.com", record.A, address)
		}
		r.SetServiceAddress(proxy, claim.Target{Origin: "the proxy"})
		sleep(time.Hour)
		r.expect("app", claim.ReasonWaitingForTarget, "the proxy")
		expectValues(t, z, "app.example.com", record.A, "192.0.2.8")
		expectValues(t, z, "fixed.example.com", record.A, "192.0.2.1")
	})
}

func TestSiblingsThatBothMatchAnObjectDoNotTakeTurns(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, app := bind(), service("a/app", "app.example.com", "192.0.2.1")
		shard := func(own, cluster string, sibling mark.Owner) *harness {
			cfg := config(own, cluster)
			cfg.Siblings = []mark.Owner{sibling}
			return start(t, cfg, z, app)
		}
		first, second := shard("a", "one", "b"), shard("b", "one", "a")
		sleep(time.Hour)
		if first.count("write") == 0 || second.count("write") == 0 {
			t.Error("the name was not handed over")
		}
		inOtherClusters := []*harness{shard("c", "two", "a"), shard("d", "two", "b")}
		sleep(time.Hour)
		for _, r := range append(inOtherClusters, first, second) {
			expectEqual(t, "later writes", r.count("write"), 0)
		}
		expectValues(t, z, "app.example.com", record.A, "192.0.2.1")
	})
}
