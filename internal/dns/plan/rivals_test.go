package plan

import (
	"fmt"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

func from(kind claim.Kind, namespace string, w Want) Want {
	w.Object.Kind, w.Object.Namespace = kind, namespace
	w.By = mark.ClaimantOf(w.Object)
	return w
}

func TestARefusedClaimAdoptsNothing(t *testing.T) {
	rules := rulesFor("home", memory.LikeBIND())
	rules.AdoptUnowned = true
	hand := []record.Set{record.NewSet(app, record.A, 60, "192.0.2.1"), record.NewSet(app, record.AAAA, 300, "2001:db8::1"), record.NewSet(app, record.HTTPS, 300, "1 .")}
	sets, _ := settle(t, rules, hand, address("192.0.2.1"))
	sets, r := settle(t, rules, sets, want("x", record.CNAME, "edge.example.net", record.Options{}), address("192.0.2.1"))
	expectVerdict(t, r, claim.ReasonConflict, "make them agree")
	expect(t, sets, "A 192.0.2.1 (ttl 60)", "AAAA 2001:db8::1 (ttl 300)", "HTTPS 1 . (ttl 300)")
}

func TestALostAddressStaysThroughAdoption(t *testing.T) {
	inEachFormat(t, func(t *testing.T, caps provider.Caps) {
		a, b := want("a", record.A, "192.0.2.1", record.Options{}), want("b", record.A, "192.0.2.2", record.Options{})
		sets, _ := settle(t, rulesFor("old", caps), nil, a, b)
		rules := rulesFor("new", caps)
		rules.Adopt = []mark.Owner{"old"}
		b.Refuse(claim.Verdict{State: claim.Waiting, Reason: claim.ReasonWaitingForTarget})
		sets, _ = settle(t, rules, sets, a, b)
		expect(t, sets, "A 192.0.2.1, 192.0.2.2 (ttl 60)")
		sets, _ = settle(t, rules, sets, a)
		expect(t, sets, "A 192.0.2.1 (ttl 60)")
	})
}

func TestGrowingToTheLimitPushesOutNoOtherTenant(t *testing.T) {
	rules := rulesFor("home", memory.LikeBIND())
	big := from(claim.DNSEndpoint, "one", want("big", record.TXT, "0000", record.Options{}))
	spf := from(claim.DNSEndpoint, "two", want("spf", record.TXT, "v=spf1 -all", record.Options{}))
	spf.Created = time.Unix(1, 0)
	sets, _ := settle(t, rules, nil, spf, big)
	for i := 1; i < MaxValues; i++ {
		big.Wishes[0].Values = append(big.Wishes[0].Values, record.Value(fmt.Sprintf("%04d", i)))
	}
	sets, r := settle(t, rules, sets, spf, big)
	if !record.Lookup(sets, app, record.Key{Type: record.TXT}).Has("v=spf1 -all") {
		t.Errorf("the SPF value is gone: %v", r.Verdicts)
	}
}

func TestOptionsSettleUnderExternalDNSWhicheverObjectCameFirst(t *testing.T) {
	rules := rulesFor("home", memory.LikeCloudflare())
	rules.BySource, rules.Marks = true, mark.NewRegistry(rules.Zone, mark.ExternalDNSRegistry, mark.ExternalDNS{})
	a := from(claim.Ingress, "shop", want("a", record.A, "192.0.2.2", record.Options{Proxied: record.Some(true)}))
	b := from(claim.Ingress, "shop", want("b", record.A, "192.0.2.1", record.Options{Proxied: record.Some(false)}))
	for _, first := range [][]Want{nil, {a}, {b}} {
		sets, _ := settle(t, rules, nil, first...)
		if sets, _ = settle(t, rules, sets, a, b); !record.Lookup(sets, app, record.Key{Type: record.A}).Proxied {
			t.Errorf("after %d earlier objects the record is not proxied", len(first))
		}
	}
}

func TestUnderExternalDNSATTLThatNobodyNamesLastsUntilTheValuesChange(t *testing.T) {
	rules := rulesFor("home", memory.LikeSidecar())
	rules.BySource, rules.KeepTTL, rules.Marks = true, true, mark.NewRegistry(rules.Zone, mark.ExternalDNSRegistry, mark.ExternalDNS{})
	sets, _ := settle(t, rules, nil, want("a", record.A, "192.0.2.1", record.Options{TTL: record.Some[uint32](90)}))
	for address, ttl := range map[record.Value]uint32{"192.0.2.1": 90, "192.0.2.2": rules.Zone.DefaultTTL} {
		after, _ := settle(t, rules, sets, want("a", record.A, address, record.Options{}))
		if got := record.Lookup(after, app, record.Key{Type: record.A}).TTL; got != ttl {
			t.Errorf("at %s the TTL is %d, want %d", address, got, ttl)
		}
	}
}

func TestUnderExternalDNSTraefiksKindsShareAName(t *testing.T) {
	rules := rulesFor("home", memory.LikeSidecar())
	rules.BySource, rules.Marks = true, mark.NewRegistry(rules.Zone, mark.ExternalDNSRegistry, mark.ExternalDNS{})
	sets, _ := settle(t, rules, nil,
		from(claim.IngressRoute, "shop", want("a", record.A, "192.0.2.1", record.Options{})),
		from(claim.IngressRouteUDP, "shop", want("b", record.A, "192.0.2.2", record.Options{})))
	if got := record.Lookup(sets, app, record.Key{Type: record.A}).Values(); len(got) != 2 {
		t.Errorf("the name has %v", got)
	}
}
