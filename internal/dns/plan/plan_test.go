package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

const app record.Name = "app.example.com"

func rulesFor(owner string, caps provider.Caps) *Rules {
	info := provider.Info{Name: "example.com", Caps: caps}
	return &Rules{
		Settings: Settings{Identity: mark.NewIdentity(owner, "")}, Zone: info, Marks: mark.NewRegistry(info, mark.Native, mark.ExternalDNS{}),
	}
}

func want(object string, t record.Type, value record.Value, options record.Options) Want {
	ref := claim.Ref{Kind: claim.Service, Namespace: "shop", Name: object}
	return Want{Object: ref, By: mark.ClaimantOf(ref), Wishes: []record.Wish{{Name: app, Key: record.Key{Type: t}, Values: []record.Value{value}, Options: options}}}
}

func address(value record.Value) Want { return want("web", record.A, value, record.Options{}) }

// known is the same evidence about every claimant.
type known struct {
	cause  Cause
	unread bool
}

func (k known) About(mark.Claimant) Cause { return k.cause }
func (k known) MayHaveUnread(string) bool { return k.unread }

// settle applies a plan with all its removals, and fails unless a second one is empty.
func settle(t *testing.T, rules *Rules, sets []record.Set, wants ...Want) ([]record.Set, Result) {
	t.Helper()
	in := Input{Name: app, Sets: sets, Wants: wants, Evidence: known{cause: Deleted}}
	in.Granted = Plan(rules, in).Removals
	return apply(t, rules, in)
}

// apply makes a plan's changes, and fails unless a second plan has none.
func apply(t *testing.T, rules *Rules, in Input) ([]record.Set, Result) {
	t.Helper()
	result := Plan(rules, in)
	for _, c := range result.Changes {
		in.Sets = c.Apply(in.Sets)
	}
	if again := Plan(rules, in); len(again.Changes) > 0 {
		t.Errorf("a second plan has %v", again.Changes)
	}
	return in.Sets, result
}

func expect(t *testing.T, sets []record.Set, want ...string) {
	t.Helper()
	var got []string
	for _, s := range sets {
		if s.Name == app {
			got = append(got, fmt.Sprintf("%s %s", s.Type, s.Data()))
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the name has %q, want %q", got, want)
	}
}

func expectVerdict(t *testing.T, r Result, reason claim.Reason, words string) {
	t.Helper()
	if v := r.Verdicts[0]; v.Reason != reason || !strings.Contains(v.Message, words) {
		t.Errorf("the verdict is %+v, want %s with %q", v, reason, words)
	}
}

func inEachFormat(t *testing.T, test func(t *testing.T, caps provider.Caps)) {
	comments := memory.LikeCloudflare()
	comments.DefaultTTL = 60
	t.Run("txt", func(t *testing.T) { test(t, memory.LikeBIND()) })
	t.Run("comment", func(t *testing.T) { test(t, comments) })
}

func TestForeignRecordOfAnyAddressTypeBlocksUntilTheAdministratorAdopts(t *testing.T) {
	inEachFormat(t, func(t *testing.T, caps provider.Caps) {
		rules := rulesFor("home", caps)
		for _, foreign := range []record.Set{record.NewSet(app, record.AAAA, 300, "2001:db8::1"), record.NewSet(app, record.HTTPS, 300, "1 .")} {
			_, r := settle(t, rules, []record.Set{foreign}, address("192.0.2.1"))
			if expectVerdict(t, r, claim.ReasonConflict, "--adopt-from=unowned"); len(r.Changes) > 0 {
				t.Errorf("changes: %v", r.Changes)
			}
		}
		rules.AdoptUnowned = true
		hand := []record.Set{record.NewSet(app, record.CNAME, 300, "old.example.net")}
		sets, _ := settle(t, rules, hand)
		expect(t, sets, "CNAME old.example.net (ttl 300)")
		sets, _ = settle(t, rules, hand, address("192.0.2.1"))
		expect(t, sets, "A 192.0.2.1 (ttl 60)")
	})
}

func TestAnotherOwnersNameIsTakenOnlyWithTheFlagThatTheConflictPrints(t *testing.T) {
	inEachFormat(t, func(t *testing.T, caps provider.Caps) {
		theirs, _ := settle(t, rulesFor("old", caps), nil, address("192.0.2.1"))
		rules := rulesFor("new", caps)
		_, r := settle(t, rules, theirs, address("192.0.2.2"))
		expectVerdict(t, r, claim.ReasonConflict, "--adopt-from=old")

		rules.Adopt = []mark.Owner{"old"}
		if _, r := settle(t, rules, theirs); len(r.Changes) > 0 {
			t.Errorf("an unwanted name was touched: %v", r.Changes)
		}
		sets, _ := settle(t, rules, theirs, address("192.0.2.2"))
		expect(t, sets, "A 192.0.2.2 (ttl 60)")
		if sets, _ = settle(t, rules, sets); len(sets) > 0 {
			t.Errorf("left: %v", sets)
		}
	})
}

func TestTextStandsBesideOtherPeoplesAndTheSetKeepsItsTTL(t *testing.T) {
	inEachFormat(t, func(t *testing.T, caps provider.Caps) {
		rules, spf := rulesFor("home", caps), []record.Set{record.NewSet(app, record.TXT, 3600, "v=spf1 -all")}
		rules.AdoptUnowned = true
		sets, _ := settle(t, rules, spf, want("web", record.TXT, "proof", record.Options{TTL: record.Some[uint32](120)}))
		expect(t, sets, `TXT "proof", "v=spf1 -all" (ttl 3600)`)
		if sets, _ = settle(t, rules, sets); len(record.Diff(spf, sets)) > 0 {
			t.Errorf("left: %v", sets)
		}
	})
}

func TestSharedNameNeedsEverySideAndEachTakesOnlyItsOwnAddresses(t *testing.T) {
	inEachFormat(t, func(t *testing.T, caps provider.Caps) {
		east, west := rulesFor("east", caps), rulesFor("west", caps)
		one, two := address("192.0.2.1"), address("192.0.2.2")
		one.Shared = true
		sets, _ := settle(t, east, nil, one)
		_, r := settle(t, west, sets, two)
		expectVerdict(t, r, claim.ReasonConflict, "on every side")

		for _, second := range []record.Value{"192.0.2.2", "192.0.2.1"} { // also when both have the same address
			two = address(second)
			two.Shared = true
			both, _ := settle(t, west, sets, two)
			if both, r = settle(t, east, both, one); len(r.Changes) > 0 {
				t.Errorf("east undoes west's work: %v", r.Changes)
			}
			rest, _ := settle(t, east, both)
			expect(t, rest, "A "+string(second)+" (ttl 60)")
			rest, _ = settle(t, west, rest, two)
			if rest, _ = settle(t, west, rest); len(rest) > 0 {
				t.Errorf("left: %v", rest)
			}
		}
	})
}

func TestOptionsThatNoClaimMentionsKeepWhatTheRecordHas(t *testing.T) {
	caps := memory.LikeCloudflare()
	caps.Tags = true
	rules := rulesFor("home", caps)
	sets, _ := settle(t, rules, nil, want("web", record.A, "192.0.2.1", record.Options{
		TTL: record.Some[uint32](120), Proxied: record.Some(true), Comment: record.Some("the shop"), Tags: []string{"team:a"},
	}))
	sets, _ = settle(t, rules, sets, address("192.0.2.2"))
	expect(t, sets, "A 192.0.2.2 (ttl 1, proxied)")
	if s := sets[0]; mark.UserText(s.Records[0].Comment) != "the shop" || len(s.Tags) != 1 {
		t.Errorf("the record is %+v", s.Records)
	}
	sets, _ = settle(t, rules, sets, want("web", record.A, "192.0.2.2", record.Options{TTL: record.Some[uint32](120), Proxied: record.Some(false)}))
	expect(t, sets, "A 192.0.2.2 (ttl 120)")
}

func TestUpsertOnlyUpdatesButNeverDeletes(t *testing.T) {
	rules := rulesFor("home", memory.LikeBIND())
	rules.Policy = UpsertOnly
	sets, _ := settle(t, rules, nil, address("192.0.2.1"))
	sets, _ = settle(t, rules, sets, address("192.0.2.2"))
	sets, r := settle(t, rules, sets, want("web", record.CNAME, "edge.example.net", record.Options{}))
	expectVerdict(t, r, claim.ReasonNotAllowed, "upsert-only")
	sets, _ = settle(t, rules, sets)
	expect(t, sets, "A 192.0.2.2 (ttl 60)")
}

func TestPairLeftByTheDynamicDNSControllerPassesOnlyToTheObjectItNames(t *testing.T) {
	rules := rulesFor("home", memory.LikeCloudflare())
	left := []record.Set{record.NewSet(app, record.A, 1, "192.0.2.1"), record.NewSet(app, record.TXT, 1, "service/shop/web")}
	_, r := settle(t, rules, left, want("other", record.A, "192.0.2.2", record.Options{}))
	expectVerdict(t, r, claim.ReasonConflict, "service/shop/web")
	sets, _ := settle(t, rules, left, address("192.0.2.2"))
	expect(t, sets, "A 192.0.2.2 (ttl 1)")
}

func TestBackendWithoutMarksNeedsAdoptionAndNeverDeletes(t *testing.T) {
	caps := memory.LikeSidecar()
	caps.Marks = provider.MarksNowhere
	rules := rulesFor("home", caps)
	_, r := settle(t, rules, nil, address("192.0.2.1"))
	expectVerdict(t, r, claim.ReasonUnsupported, "--adopt-from=unowned")
	rules.AdoptUnowned = true
	sets, _ := settle(t, rules, nil, address("192.0.2.1"))
	sets, _ = settle(t, rules, sets, address("192.0.2.2"))
	sets, _ = settle(t, rules, sets)
	expect(t, sets, "A 192.0.2.2 (ttl 60)")
}

func TestClaimThatWouldTakeASetPastItsLimitIsRefusedAlone(t *testing.T) {
	many := want("a-many", record.TXT, "0000", record.Options{})
	for i := 1; i < MaxValues; i++ {
		many.Wishes[0].Values = append(many.Wishes[0].Values, record.Value(fmt.Sprintf("%04d", i)))
	}
	again, more := want("b-again", record.TXT, "0007", record.Options{}), want("c-more", record.TXT, "one more", record.Options{})
	sets, r := settle(t, rulesFor("home", memory.LikeBIND()), nil, more, again, many)
	expectVerdict(t, r, claim.ReasonLimitExceeded, "1001 values")
	if got := len(record.Lookup(sets, app, record.Key{Type: record.TXT}).Records); got != MaxValues || r.Verdicts[1].State != claim.Published {
		t.Errorf("%d values, and the verdicts %v", got, r.Verdicts)
	}
}
