package zone

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const app record.Name = "app.example.com"

func expectEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// itemsNamed makes an item of each "namespace/name".
func itemsNamed(ids ...string) (items []*item) {
	for _, id := range ids {
		namespace, name, _ := strings.Cut(id, "/")
		items = append(items, &item{Changed: Changed{Name: record.Name(name), Namespace: namespace}})
	}
	return items
}

func namesOf(items []*item) string {
	var names []string
	for _, it := range items {
		names = append(names, string(it.Name))
	}
	return strings.Join(names, " ")
}

func TestQueueServesNamespacesInTurnAndEachNameOnce(t *testing.T) {
	q := newQueue()
	q.pushItems(itemsNamed("a/a1", "a/a2", "a/a3", "b/b1", "b/a2"), false)
	taken := q.take(2)
	expectEqual(t, "first", namesOf(taken), "a1 b1")
	q.giveBack(taken[1:])
	expectEqual(t, "then", namesOf(q.take(9)), "b1 a2 a3")
}

func TestQueueCarriesWhatAReadFoundIntoALaterChange(t *testing.T) {
	q := newQueue()
	q.pushItems([]*item{{Changed: Changed{Name: app}, markedByOther: true}}, false)
	taken := q.take(1)[0]
	expectEqual(t, "queued again", q.queuedAgain(taken), false)
	q.push(Changed{Name: app})
	expectEqual(t, "queued again", q.queuedAgain(taken), true)
	expectEqual(t, "marked by another install", q.take(1)[0].markedByOther, true)
}

func TestQueueIsIdleOnlyIfNothingCameWhileTheWriterWorked(t *testing.T) {
	q := newQueue()
	version := q.version()
	q.push()
	q.markIdle(version)
	expectEqual(t, "idle", q.idle(), false)
	q.markIdle(q.version())
	expectEqual(t, "idle", q.idle(), true)
}

func markedAddress(install string, values ...record.Value) []record.Set {
	text := "signpost=1 owner=home install=" + install + " name=" + string(app) + " type=A by=svc:aaaaaaaa:bbbbb"
	return []record.Set{record.NewSet(app, record.A, 60, values...), record.NewSet(mark.TXT{Zone: "example.com"}.Places(app)[0], record.TXT, 60, record.Value(text))}
}

func emptyCopy() *zoneCopy {
	return newZoneCopy(mark.NewRegistry(provider.Info{Name: "example.com"}, mark.Native, mark.ExternalDNS{}), "home")
}

func TestCopyReportsMarkedNamesAtFirstAndThenOnlyWhatDiffers(t *testing.T) {
	c, foreign := emptyCopy(), record.NewSet("www.example.com", record.A, 60, "198.51.100.1")
	first := c.replace(append(markedAddress("here", "192.0.2.1"), foreign), 1, time.Now())
	if len(first) != 1 || first[0].name != app || !first[0].first {
		t.Errorf("the first read found %+v", first)
	}
	expectEqual(t, "differences without a change", len(c.replace(append(markedAddress("here", "192.0.2.1"), foreign), 2, time.Now())), 0)

	found := c.update(indexSets(markedAddress("here", "192.0.2.1", "192.0.2.9")))
	if len(found) != 1 || fmt.Sprint(found[0].added) != fmt.Sprint([]record.Datum{{Type: record.A, Value: "192.0.2.9"}}) {
		t.Errorf("a lookup found %+v", found)
	}
	c.apply(record.Diff(markedAddress("here", "192.0.2.1", "192.0.2.9"), nil))
	expectEqual(t, "names left", len(c.sets), 1)
}

func TestCopyIsFreshOnlyForNamesQueuedBeforeARecentRead(t *testing.T) {
	c, now := emptyCopy(), time.Now()
	c.replace(nil, 2, now)
	expectEqual(t, "queued before the read", c.isFresh(&item{readsBefore: 1}, now), true)
	expectEqual(t, "queued after it", c.isFresh(&item{readsBefore: 2}, now), false)
	expectEqual(t, "after a while", c.isFresh(&item{readsBefore: 1}, now.Add(freshFor)), false)
	expectEqual(t, "looked up", c.isFresh(&item{readsBefore: 2, lookedUp: now}, now), true)
}

func TestARefusedBatchIsSplitByNamespaceFirstAndNamespacesTakeTurns(t *testing.T) {
	r := newRefusals()
	r.split(itemsNamed("noisy/n1", "noisy/n2", "quiet/q", "noisy/n3", "noisy/n4"))
	var sent []string
	for r.hasSuspects() {
		group := r.takeGroup().take(9)
		if sent = append(sent, namesOf(group)); len(group) > 1 {
			r.split(group)
		}
	}
	expectEqual(t, "requests", strings.Join(sent, ", "), "q, n1 n2 n3 n4, n1 n2, n3 n4, n1, n2, n3, n4")
}

func jobFor(values ...record.Value) *job {
	j := &job{item: &item{Changed: Changed{Name: app}}}
	for _, v := range values {
		wish := record.Wish{Name: app, Key: record.Key{Type: record.TXT}, Values: []record.Value{v}}
		j.Wants = append(j.Wants, plan.Want{Object: claim.Ref{Name: string(v)}, Wishes: []record.Wish{wish}})
		j.Verdicts = append(j.Verdicts, claim.Verdict{State: claim.Published})
	}
	return j
}

func TestARefusedWantIsLeftOutUntilItsRetryIsDue(t *testing.T) {
	r, now := newRefusals(), time.Now()
	retry := r.refuse(jobFor("bad"), provider.Refused("no"), now)
	j := jobFor("good", "bad")
	r.withhold(j)
	if len(j.Wants[0].Wishes) != 1 || j.Wants[1].Verdict.Reason != provider.ReasonRecordRefused {
		t.Errorf("the wants are %+v", j.Wants)
	}
	expectEqual(t, "due early", len(r.takeDue(retry.Add(-time.Second))), 0)
	expectEqual(t, "due", len(r.takeDue(retry)), 1)
	j = jobFor("good", "bad")
	r.withhold(j)
	expectEqual(t, "withheld at the retry", j.withheld, false)
	if second := r.refuse(jobFor("bad"), provider.Refused("no"), now); !second.After(retry) {
		t.Errorf("the second retry, %s, is no later than the first", second.Sub(now))
	}
}

func TestTheWantsOfARefusedNameAreTriedOneByOne(t *testing.T) {
	r := newRefusals()
	r.refuse(jobFor("one", "two"), provider.Refused("no"), time.Now())
	var trials []int
	for r.hasSuspects() {
		trials = append(trials, len(r.takeGroup().take(1)[0].onTrial))
	}
	expectEqual(t, "wants on trial in each request", fmt.Sprint(trials), "[1 1 0]")
}

type silentObserver struct{}

func (silentObserver) Called(string, time.Duration, error) {}
func (silentObserver) Applied([]record.Change)             {}
func (silentObserver) Progressed()                         {}

func newSender(limit *RateLimit) *sender {
	return &sender{zone: "example.com", limit: limit, observer: silentObserver{}, log: slog.New(slog.DiscardHandler)}
}

func (s *sender) try(ctx context.Context, result error) error {
	return s.call(ctx, "write", callTimeout, func(context.Context) error { return result })
}

func TestSendersShareOnePaceAndOnePause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, began := &RateLimit{}, time.Now()
		limit.SetPace(provider.Caps{Rate: 2, Burst: 2})
		one, other := newSender(limit), newSender(limit)
		for range 3 {
			expectEqual(t, "error", errors.Join(one.try(t.Context(), nil), other.try(t.Context(), nil)), nil)
		}
		expectEqual(t, "time for six calls", time.Since(began), 2*time.Second)
		expectEqual(t, "spare capacity", limit.hasSpareCapacity(), false)

		until := time.Now().Add(time.Minute)
		throttled := one.try(t.Context(), fault.WaitUntil(until, provider.ReasonRateLimited, "slow down"))
		expectEqual(t, "the other zone's error", other.try(t.Context(), nil), throttled)
		expectEqual(t, "when it resumes", other.resumesAt(), until)
	})
}

func TestASenderBacksOffAndOnlyAWriteMendsAFailedWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, down := newSender(&RateLimit{}), errors.New("down")
		s.failed(t.Context(), writing, s.try(t.Context(), down))
		first := time.Until(s.resumesAt())
		expectEqual(t, "one failure is told", s.lastingError() != nil, false)
		s.failed(t.Context(), writing, s.try(t.Context(), down))
		expectEqual(t, "the second pause", time.Until(s.resumesAt()), 2*first)
		s.readSucceeded()
		expectEqual(t, "still failing after a read", errors.Is(s.lastingError(), down), true)
		s.recovered()
		expectEqual(t, "error", s.lastingError(), nil)
	})
}

func TestAMarkThatWeDidNotWriteShowsAnotherInstall(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		install           string
		unanswered, other bool
	}{{"there", false, true}, {"there", true, true}, {"here", false, true}, {"here", true, false}} {
		d, copied := newDuplicateDetector("here", time.Minute), emptyCopy()
		if copied.replace(nil, 1, now); c.unanswered {
			d.writeUnanswered(now)
		}
		expectEqual(t, fmt.Sprint(c), d.markedByOther(copied.replace(markedAddress(c.install, "192.0.2.1"), 2, now)[0], now), c.other)
	}
}

func TestTheSameRepairUndoneAgainAndAgainIsADispute(t *testing.T) {
	d := newDuplicateDetector("here", time.Minute)
	repair := func() *job {
		j := &job{item: &item{Changed: Changed{Name: app}, drifted: true}}
		j.Changes = record.Diff(markedAddress("here", "192.0.2.9"), markedAddress("here", "192.0.2.1"))
		return j
	}
	var disputed []bool
	for range maxRepairs + 2 {
		disputed = append(disputed, d.disputes(repair(), func() bool { return true }, time.Now()))
	}
	expectEqual(t, "disputes", fmt.Sprint(disputed), "[false false false true true]")
	d.endDispute(repair())
	expectEqual(t, "disputed after the approval", d.disputes(repair(), func() bool { return true }, time.Now()), false)
}

func TestAnEditTouchesOnlyItsOwnValue(t *testing.T) {
	theirs := []record.Set{record.NewSet(app, record.TXT, 900, "theirs")}
	add, remove := provider.Edit{Name: app, Value: "ours", TTL: editTTL}, provider.Edit{Name: app, Value: "ours", Remove: true}
	both := edited(edited(theirs, add), add)
	if !slices.Equal(both[0].Values(), []record.Value{"ours", "theirs"}) || both[0].TTL != 900 {
		t.Errorf("after adding: %v", both)
	}
	expectEqual(t, "differences after removing", len(record.Diff(theirs, edited(edited(both, remove), remove))), 0)
	expectEqual(t, "sets left of our own", len(edited(edited(nil, add), remove)), 0)
}

func TestEditsAreAnsweredWhenTheWriterStops(t *testing.T) {
	q, before, after := &editQueue{}, editRequest{done: make(chan error, 1)}, editRequest{done: make(chan error, 1)}
	q.add(before)
	q.close()
	q.add(after)
	expectEqual(t, "the waiting edit", <-before.done, ErrStopped)
	expectEqual(t, "a later edit", <-after.done, ErrStopped)
}
