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

// asks is an object's want for values given as "TYPE value".
func asks(object string, data ...string) Want {
	w := want(object, record.A, "", record.Options{})
	w.Wishes = nil
	for _, d := range data {
		t, v, _ := strings.Cut(d, " ")
		if n := len(w.Wishes); n == 0 || w.Wishes[n-1].Type != record.Type(t) {
			w.Wishes = append(w.Wishes, record.Wish{Name: app, Key: record.Key{Type: record.Type(t)}})
		}
		last := &w.Wishes[len(w.Wishes)-1]
		last.Values = append(last.Values, record.Value(v))
	}
	if len(data) == 0 {
		w.Unknown, w.Verdict = AddressTypes(), claim.Verdict{State: claim.Waiting, Reason: claim.ReasonWaitingForTarget}
	}
	return w
}

func with(w Want, edit func(*Want)) Want {
	edit(&w)
	return w
}

func valuesAt(sets []record.Set) string {
	var values []string
	for _, s := range sets {
		for _, v := range s.Values() {
			if s.Name == app {
				values = append(values, string(v))
			}
		}
	}
	slices.Sort(values)
	return strings.Join(values, " ")
}

func TestWhatIsAChangeWhatIsARemovalAndWhatIsKept(t *testing.T) {
	const one, two, three, six = "A 10.0.0.1", "A 10.0.0.2", "A 10.0.0.3", "AAAA fd00::1"
	deleted, unseen := known{cause: Deleted}, known{cause: Unseen}
	for name, c := range map[string]struct {
		before, after []Want
		evidence      Evidence
		// left is what the name has while no removal is granted.
		left, removals string
	}{
		"a changed target":               {[]Want{asks("a", one)}, []Want{asks("a", two)}, unseen, "10.0.0.2", ""},
		"a swap to a CNAME":              {[]Want{asks("a", one, six)}, []Want{asks("a", "CNAME x.example.net")}, unseen, "x.example.net", ""},
		"a name that passes":             {[]Want{asks("a", one, six)}, []Want{asks("b", two)}, unseen, "10.0.0.2", ""},
		"a name that passes far":         {[]Want{asks("a", one)}, []Want{from(claim.Ingress, "other", asks("b", two))}, deleted, "10.0.0.2", ""},
		"the last claimant goes":         {[]Want{asks("a", one)}, nil, deleted, "10.0.0.1", "A Deleted"},
		"a type goes":                    {[]Want{asks("a", one, six)}, []Want{asks("a", two)}, unseen, "10.0.0.2 fd00::1", "AAAA Unseen"},
		"one of two claimants goes":      {[]Want{asks("a", one), asks("b", two)}, []Want{asks("b", three)}, deleted, "10.0.0.1 10.0.0.3", "A Deleted"},
		"the one that a mark names goes": {[]Want{asks("a", one, two), asks("b", one)}, []Want{asks("b", one)}, unseen, "10.0.0.1 10.0.0.2", "A Unseen"},
		"text does not pass":             {[]Want{asks("a", "TXT spf")}, []Want{asks("b", "TXT proof")}, unseen, "proof spf", "TXT Unseen"},
		"a rule refuses":                 {[]Want{asks("a", one)}, nil, known{cause: NotAllowed}, "10.0.0.1", "A NotAllowed"},

		"no evidence at all":                     {[]Want{asks("a", one)}, nil, nil, "10.0.0.1", ""},
		"an incomplete object loses no type":     {[]Want{asks("a", one, six)}, []Want{asks("a", two)}, known{}, "10.0.0.2 fd00::1", ""},
		"an unread object may share a value":     {[]Want{asks("a", one), asks("b", one)}, nil, known{Deleted, true}, "10.0.0.1", ""},
		"also after an unseen deletion":          {[]Want{asks("a", one), asks("b", one)}, nil, known{Unseen, true}, "10.0.0.1", ""},
		"but not a value that one object wanted": {[]Want{asks("a", one)}, nil, known{Unseen, true}, "10.0.0.1", "A Unseen"},
		"so may one without a target":            {[]Want{asks("a", one), asks("b", one), asks("c", two)}, []Want{asks("b"), asks("c", two)}, unseen, "10.0.0.1 10.0.0.2", ""},
		"or one that asked for it before": {
			[]Want{asks("a", one), asks("b", one)},
			[]Want{asks("a", two), with(asks("b"), func(w *Want) { w.LastKnown = []record.Datum{{Type: record.A, Value: "10.0.0.1"}} })},
			deleted, "10.0.0.1 10.0.0.2", "",
		},
		"or one that is refused over something else": {
			[]Want{asks("a", one), asks("b", one), asks("c", two)},
			[]Want{with(asks("b", one), func(w *Want) { w.Refuse(claim.Verdict{State: claim.Failed}) }), asks("c", two)},
			deleted, "10.0.0.1 10.0.0.2", "",
		},
		"a target that is known in part": {
			[]Want{asks("a", one, two)}, []Want{with(asks("a", one, three), func(w *Want) { w.Unknown = AddressTypes() })},
			known{}, "10.0.0.1 10.0.0.2 10.0.0.3", "",
		},
		"a second entry that was never read": {
			[]Want{asks("a", "TXT proof"), asks("a", "TXT spf")}, []Want{with(asks("a", "TXT proof"), func(w *Want) { w.MayHaveOthers = true })},
			known{}, "proof spf", "",
		},
		"a claim that loses keeps its values": {[]Want{asks("a", one), asks("b", two)}, []Want{asks("a", one), asks("b", "CNAME x.example.net")}, deleted, "10.0.0.1 10.0.0.2", ""},
	} {
		t.Run(name, func(t *testing.T) {
			inEachFormat(t, func(t *testing.T, caps provider.Caps) {
				rules := rulesFor("home", caps)
				sets, _ := settle(t, rules, nil, c.before...)
				sets, r := apply(t, rules, Input{Name: app, Sets: sets, Wants: c.after, Evidence: c.evidence})
				var removals []string
				for _, removal := range r.Removals {
					removals = append(removals, fmt.Sprint(removal.Type, " ", removal.Cause))
				}
				if got := valuesAt(sets); got != c.left || strings.Join(removals, ", ") != c.removals {
					t.Errorf("the name has %q with the removals %q, want %q with %q", got, removals, c.left, c.removals)
				}
			})
		})
	}
}

func TestOnlyTheGrantedRemovalIsCarriedOut(t *testing.T) {
	rules := rulesFor("home", memory.LikeBIND())
	sets, _ := settle(t, rules, nil, asks("a", "A 10.0.0.1"), asks("b", "A 10.0.0.2"))
	in := Input{Name: app, Sets: sets, Wants: []Want{asks("b", "A 10.0.0.2")}, Evidence: known{cause: Deleted}}
	in.Granted, in.Wants = Plan(rules, in).Removals, nil
	if sets, r := apply(t, rules, in); valuesAt(sets) != "10.0.0.2" || len(r.Removals) != 1 {
		t.Errorf("the name has %q, with the removals %v", valuesAt(sets), r.Removals)
	}
}

func TestAMarkLearnsOfASecondClaimantWhenThatComesAndNotAtARestart(t *testing.T) {
	inEachFormat(t, func(t *testing.T, caps provider.Caps) {
		rules, a, b := rulesFor("home", caps), asks("a", "A 10.0.0.1"), asks("b", "A 10.0.0.1")
		sets, _ := settle(t, rules, nil, a)
		listed := with(b, func(w *Want) { w.Listed = true })
		if _, r := settle(t, rules, sets, a, listed); len(r.Changes) > 0 {
			t.Errorf("a restart wrote %v", r.Changes)
		}
		sets, _ = settle(t, rules, sets, a, b)
		if _, r := settle(t, rules, sets, a, listed); len(r.Changes) > 0 || !rules.Marks.Read(app, sets)[0].More {
			t.Errorf("the marks are %+v, and a restart wrote %v", rules.Marks.Read(app, sets), r.Changes)
		}
	})
}

func TestAMarkWrittenAheadOfRefusedRecordsTakesNoOtherClaimantsValue(t *testing.T) {
	rules := rulesFor("home", memory.LikeSidecar())
	sets, _ := settle(t, rules, nil, asks("a", "A 10.0.0.1"))
	halfway := Plan(rules, Input{Name: app, Sets: sets, Wants: []Want{asks("b", "A 10.0.0.2")}, Evidence: known{cause: NotAllowed}}).Stages[0]
	for _, m := range rules.Marks.Read(app, halfway) {
		if m.By == asks("b").By && (!m.Partial || len(m.Values) > 0) {
			t.Errorf("the mark %q covers a's address", m.Entry.Value)
		}
	}
}

func TestFilesRemoveNothingThatAClusterMarked(t *testing.T) {
	cluster, files := rulesFor("home", memory.LikeBIND()), rulesFor("home", memory.LikeBIND())
	cluster.Identity, files.KeepClustersNames = mark.NewIdentity("home", "uid"), true
	sets, _ := settle(t, cluster, nil, asks("a", "A 10.0.0.1"))
	if sets, r := settle(t, files, sets); valuesAt(sets) != "10.0.0.1" || len(r.Removals) > 0 {
		t.Errorf("the name has %q, with the removals %v", valuesAt(sets), r.Removals)
	}
}

func addByHand(sets []record.Set, t record.Type, v record.Value) []record.Set {
	set := *record.Lookup(sets, app, record.Key{Type: t})
	set.Records = append(slices.Clone(set.Records), record.Record{Value: v})
	set.Sort()
	return record.Change{New: &set}.Apply(sets)
}

func TestAValueAddedByHandBesideOursSurvivesChangeAndRemoval(t *testing.T) {
	for typ, v := range map[record.Type][3]record.Value{
		record.MX:  {"10 a.example.net", "20 b.example.net", "30 hand.example.net"},
		record.CAA: {`0 issue "a"`, `0 issue "b"`, `0 issue "hand"`},
		record.SRV: {"0 0 1 a.example.net", "0 0 2 b.example.net", "0 0 3 hand.example.net"},
	} {
		inEachFormat(t, func(t *testing.T, caps provider.Caps) {
			rules := rulesFor("home", caps)
			rules.AdoptUnowned = true
			sets, _ := settle(t, rules, nil, want("a", typ, v[0], record.Options{}))
			sets, _ = settle(t, rules, addByHand(sets, typ, v[2]), want("a", typ, v[1], record.Options{}))
			if got := valuesAt(sets); got != string(v[1]+" "+v[2]) {
				t.Errorf("after a change the name has %q", got)
			}
			if sets, _ = settle(t, rules, sets); valuesAt(sets) != string(v[2]) || len(sets) != 1 {
				t.Errorf("after the removal the zone has %v", sets)
			}
		})
	}
}

func TestAMarkForAWholeMXSetIsRewrittenOnlyWhenSomethingChanges(t *testing.T) {
	rules, mail := rulesFor("home", memory.LikeBIND()), asks("a", "MX 10 a.example.net", "MX 20 b.example.net")
	stored := []record.Set{
		record.NewSet(app, record.MX, 60, "10 a.example.net", "20 b.example.net"),
		record.NewSet(mark.TXT{Zone: "example.com"}.Places(app)[0], record.TXT, 60, record.Value("signpost=1 owner=home name=app.example.com type=MX by="+mail.By.String())),
	}
	unchanged := Input{Name: app, Sets: stored, Wants: []Want{mail}, Evidence: known{cause: Unseen}}
	if r := Plan(rules, unchanged); len(r.Changes) > 0 {
		t.Errorf("nothing changed, and the plan has %v", r.Changes)
	}
	if sets, _ := settle(t, rules, stored, asks("a", "MX 10 a.example.net")); valuesAt(sets) != "10 a.example.net" {
		t.Errorf("after the object dropped a value, the name has %q", valuesAt(sets))
	}
	unchanged.Sets = addByHand(stored, record.MX, "30 hand.example.net")
	sets, _ := apply(t, rules, unchanged)
	if sets, _ = settle(t, rules, sets); valuesAt(sets) != "30 hand.example.net" {
		t.Errorf("after the object went, the name has %q", valuesAt(sets))
	}
}

func TestAnUnconfirmedAddressFillsAMissingRecordAndOverwritesNone(t *testing.T) {
	stored := with(asks("a", "A 203.0.113.1"), func(w *Want) {
		w.Unconfirmed, w.Verdict = []record.Type{record.A}, claim.Verdict{State: claim.Waiting, Reason: claim.ReasonWaitingForTarget}
	})
	for before, c := range map[string]struct {
		left   string
		reason claim.Reason
	}{
		"":                    {"203.0.113.1", claim.ReasonPublished},
		"A 203.0.113.1":       {"203.0.113.1", claim.ReasonPublished},
		"A 203.0.113.2":       {"203.0.113.2", claim.ReasonWaitingForTarget},
		"CNAME x.example.net": {"x.example.net", claim.ReasonWaitingForTarget},
	} {
		rules := rulesFor("home", memory.LikeBIND())
		var sets []record.Set
		if before != "" {
			sets, _ = settle(t, rules, nil, asks("a", before))
		}
		if sets, r := settle(t, rules, sets, stored); valuesAt(sets) != c.left || r.Verdicts[0].Reason != c.reason {
			t.Errorf("after %q the name has %q as %s, want %q as %s", before, valuesAt(sets), r.Verdicts[0].Reason, c.left, c.reason)
		}
	}
}

// BenchmarkClaimantsOfOneName shows how planning grows with the number of objects that want a name.
func BenchmarkClaimantsOfOneName(b *testing.B) {
	for _, caps := range []provider.Caps{memory.LikeBIND(), memory.LikeCloudflare()} {
		for _, n := range []int{300, 3000} {
			b.Run(fmt.Sprintf("marks=%d/claimants=%d", caps.Marks, n), func(b *testing.B) {
				rules, in := rulesFor("home", caps), Input{Name: app, Evidence: known{cause: Deleted}}
				for i := range n {
					in.Wants = append(in.Wants, asks(fmt.Sprint("o", i), fmt.Sprintf("A 10.0.%d.%d", i/250, i%250)))
				}
				for _, c := range Plan(rules, in).Changes {
					in.Sets = c.Apply(in.Sets)
				}
				in.Wants = in.Wants[1:]
				for b.Loop() {
					Plan(rules, in)
				}
			})
		}
	}
}
