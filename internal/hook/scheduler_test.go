package hook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signpost-dev/signpost/internal/base/wait"
)

// harness runs real queues and monitors on a fake clock. The test plays the cluster and the hooks.
type harness struct {
	*scheduler
	t       *testing.T
	began   time.Time
	version int

	mu       sync.Mutex
	runs     []string
	failures int           // of the next runs
	takes    time.Duration // each run
}

func withHarness(t *testing.T, configs []string, test func(*harness)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var hooks []*hook
		for i, text := range configs {
			c := mustParse(t, "configVersion: v1\n"+text)
			hooks = append(hooks, &hook{config: c, name: string(rune('a' + i)), limiter: rate.NewLimiter(c.rate, c.burst), log: slog.New(slog.DiscardHandler)})
		}
		b := &harness{t: t, began: time.Now()}
		b.scheduler = newScheduler(hooks, nil, b.record, newRunStats(prometheus.NewRegistry(), hooks))
		for _, q := range b.queues {
			go b.runQueue(t.Context(), q)
		}
		test(b)
	})
}

// record notes a run as "TIME HOOK: CONTEXT, CONTEXT".
func (b *harness) record(ctx context.Context, h *hook, contexts []bindingContext) (err error) {
	var texts []string
	for _, c := range contexts {
		text := fmt.Sprintf("%s %s %s %s", c.Binding, c.Type, c.WatchEvent, c.FilterResult)
		if c.Objects != nil {
			text += results(c.Objects)
		}
		if items, ok := c.Snapshots["w"]; ok {
			text += " w=" + results(items)
		}
		texts = append(texts, strings.Join(strings.Fields(text), " "))
	}
	b.mu.Lock()
	b.runs = append(b.runs, fmt.Sprintf("%s %s: %s", time.Since(b.began), h.name, strings.Join(texts, ", ")))
	if b.failures > 0 {
		b.failures, err = b.failures-1, errors.New("failed")
	}
	takes := b.takes
	b.mu.Unlock()
	wait.Sleep(ctx, takes)
	return err
}

func results(items []contextObject) string {
	var texts []string
	for _, i := range items[:min(len(items), 3)] {
		texts = append(texts, string(i.FilterResult))
	}
	return fmt.Sprint(texts)
}

func (b *harness) behave(failures int, takes time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failures, b.takes = failures, takes
}

func (b *harness) begin() {
	b.runStartupHooks(b.t.Context())
	for _, h := range b.hooks {
		b.enable(b.t.Context(), h)
	}
	synctest.Wait()
}

func (b *harness) monitor() *monitor { return b.monitors[b.hooks[0].watches[0]] }

func (b *harness) object(name, value string) object {
	b.version++
	return object{key: types.NamespacedName{Name: name}, version: strconv.Itoa(b.version), json: json.RawMessage(`{"v":` + value + `}`)}
}

func (b *harness) put(name, value string) {
	b.monitor().put(b.t.Context(), watchRequest{}, b.object(name, value))
}

func (b *harness) after(d time.Duration, want ...string) {
	b.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	equal(b.t, "runs", strings.Join(b.runs, "\n     "), strings.Join(want, "\n     "))
	b.runs = nil
}

const watching = "kubernetes: [{name: w, kind: K, jqFilter: .v}]"

func TestStartupHooksRunByOrderThenNameAndBeforeSynchronization(t *testing.T) {
	withHarness(t, []string{"onStartup: 5\n" + watching, "onStartup: 1", "onStartup: 5"}, func(b *harness) {
		b.begin()
		b.after(0, "0s b: onStartup", "0s a: onStartup", "0s c: onStartup", "0s a: w Synchronization []")
	})
}

func TestFailedRunIsRetriedMoreSlowlyAndBlocksOnlyItsQueue(t *testing.T) {
	withHarness(t, []string{watching, `schedule: [{name: s, crontab: "@every 40s"}]`}, func(b *harness) {
		b.behave(8, 0)
		b.begin()
		var want []string
		for _, at := range []int{0, 5, 11, 18, 27, 40, 61, 93, 125} {
			want = append(want, fmt.Sprintf("%s a: w Synchronization []", time.Duration(at)*time.Second))
		}
		b.after(126*time.Second, append(want, "2m5s b: s Schedule")...)
	})
	withHarness(t, []string{watching, `schedule: [{name: s, crontab: "@every 2s", queue: other}]`}, func(b *harness) {
		b.behave(1, 0)
		b.begin()
		b.after(5*time.Second, "0s a: w Synchronization []", "2s b: s Schedule", "4s b: s Schedule", "5s a: w Synchronization []")
	})
}

func TestAllowedFailureDropsTheRun(t *testing.T) {
	withHarness(t, []string{"kubernetes: [{name: w, kind: K, jqFilter: .v, allowFailure: true}]"}, func(b *harness) {
		b.behave(2, 0)
		b.begin()
		b.put("x", "1")
		b.after(time.Minute, "0s a: w Synchronization []", "0s a: w Event Added 1")
	})
}

func TestEventsWaitForTheSynchronizationAndAreNotRepeatedAfterIt(t *testing.T) {
	withHarness(t, []string{"kubernetes: [{name: w, kind: K, jqFilter: .v, queue: other}]"}, func(b *harness) {
		b.behave(1, time.Second)
		b.put("x", "1")
		b.begin()
		b.put("y", "2") // the retry shows it
		b.after(6500*time.Millisecond, "0s a: w Synchronization [1]", "6s a: w Synchronization [1 2]")
		b.put("z", "3")
		b.after(time.Minute, "7s a: w Event Added 3")
	})
}

func TestRetryHasTheEventAsItWasAndSnapshotsAsTheyAre(t *testing.T) {
	withHarness(t, []string{"kubernetes: [{name: w, kind: K, jqFilter: .v, executeHookOnSynchronization: false, includeSnapshotsFrom: [w]}]"}, func(b *harness) {
		b.begin()
		b.behave(1, 0)
		b.put("x", "1")
		b.after(0, "0s a: w Event Added 1 w=[1]")
		b.put("x", "2")
		b.after(time.Minute, "5s a: w Event Added 1 w=[2], w Event Modified 2 w=[2]")
	})
}

func TestFilterSuppressesOnlyUnchangedModifications(t *testing.T) {
	withHarness(t, []string{"kubernetes: [{name: w, kind: K, jqFilter: '.v[]?, (.v | strings | error)'}]"}, func(b *harness) {
		b.behave(0, time.Second)
		b.begin()
		for _, value := range []string{"[]", "[]", "[9007199254740993]", `"fails"`, "[1,2]"} {
			b.put("x", value)
		}
		b.monitor().remove(b.t.Context(), b.object("x", `"fails"`))
		b.after(time.Minute, "0s a: w Synchronization []",
			"1s a: w Event Added null, w Event Modified 9007199254740993, w Event Modified [1,2], w Event Deleted [1,2]")
	})
}

func TestNewListAfterABrokenWatchGivesOnlyTheDifference(t *testing.T) {
	withHarness(t, []string{watching}, func(b *harness) {
		b.behave(0, time.Second)
		b.put("same", "1")
		b.put("gone", "2")
		b.put("replaced", "3")
		b.monitor().put(b.t.Context(), watchRequest{namespace: "other"}, b.object("elsewhere", "4"))
		b.begin()
		b.put("same", "1")
		replacement := b.object("replaced", "3")
		replacement.uid = "new"
		b.monitor().put(b.t.Context(), watchRequest{}, replacement)
		b.monitor().removeMissing(watchRequest{}, map[types.NamespacedName]bool{{Name: "same"}: true, {Name: "replaced"}: true})
		b.after(time.Minute, "0s a: w Synchronization [4 2 3]", "1s a: w Event Deleted 3, w Event Added 3, w Event Deleted 2")
	})
}

func TestGroupCollapsesAndRateLimitGathersEvents(t *testing.T) {
	withHarness(t, []string{"kubernetes: [{name: w, kind: K, jqFilter: .v, group: g}, {name: other, kind: K, group: g}]\nsettings: {executionMinInterval: 10s}"}, func(b *harness) {
		b.begin()
		for i := range 3 {
			time.Sleep(time.Second)
			b.put("x", strconv.Itoa(i))
		}
		b.after(time.Minute, "0s a: other Group w=[]", "10s a: w Group w=[2]")
	})
}

func TestFloodBehindAFailingHookBecomesOneSynchronization(t *testing.T) {
	withHarness(t, []string{watching}, func(b *harness) {
		b.begin()
		b.behave(1, 0)
		b.put("x", "0")
		b.after(0, "0s a: w Synchronization []", "0s a: w Event Added 0")
		for i := range maxBindingEvents + 5 {
			b.put("x", strconv.Itoa(i+1))
		}
		b.after(time.Minute, "5s a: w Synchronization [10005]")
		b.put("x", "1")
		b.after(0, "1m0s a: w Event Modified 1")
	})
}

// putMegabytes makes n changes to an object of 1 MiB, whose filter result counts up from 1.
func (b *harness) putMegabytes(m *monitor, n int) {
	text := json.RawMessage(strings.Repeat(" ", 1<<20))
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := range n {
		shown := contextObject{Object: text, FilterResult: json.RawMessage(strconv.Itoa(i + 1))}
		m.objects[types.NamespacedName{Name: "big"}] = cachedObject{contextObject: shown}
		m.emit(modified, shown)
	}
}

func TestLargeEventsBehindAFailingHookBecomeOneSynchronization(t *testing.T) {
	for _, options := range []string{"", ", queue: other, waitForSynchronization: false"} {
		withHarness(t, []string{"kubernetes: [{name: w, kind: K, jqFilter: .v" + options + "}]", "schedule: [{name: s, crontab: '@every 1h'}]"}, func(b *harness) {
			b.begin()
			b.behave(1, time.Second)
			b.queues[mainQueue].push(&task{hook: b.hooks[1], binding: &b.hooks[1].schedules[0].binding, contextType: typeSchedule})
			b.after(0, "0s a: w Synchronization []", "0s b: s Schedule")
			b.putMegabytes(b.monitor(), 3*32)
			time.Sleep(time.Minute)
			if options != "" { // An idle queue may take the first events before they are too many.
				b.mu.Lock()
				b.runs = slices.DeleteFunc(b.runs, func(run string) bool { return strings.HasPrefix(run, "0s a: w Event") })
				b.mu.Unlock()
			}
			b.after(0, "6s b: s Schedule", "7s a: w Synchronization [96]")
		})
	}
}

func TestEventsHeldForASlowSynchronizationAreLimitedToo(t *testing.T) {
	withHarness(t, []string{watching}, func(b *harness) {
		b.behave(0, time.Second)
		b.begin()
		b.putMegabytes(b.monitor(), 100)
		m := b.monitor()
		m.mu.Lock()
		equal(t, "held", len(m.held), 0)
		m.mu.Unlock()
		b.after(time.Minute, "0s a: w Synchronization []", "1s a: w Synchronization [100]")
	})
}

func TestFullQueueDropsTheEventsOfLargeBindingsOnly(t *testing.T) {
	withHarness(t, []string{watching, watching, watching, watching}, func(b *harness) {
		b.begin()
		b.behave(0, time.Hour)
		b.put("x", "1")
		synctest.Wait()
		for _, h := range b.hooks[1:] {
			b.putMegabytes(b.monitors[h.watches[0]], 30)
		}
		b.put("x", "2")
		// Left are the two small events, two bindings' large ones, and a Synchronization for the third.
		equal(t, "tasks", b.queues[mainQueue].status().Length, 2+60+1)
	})
}

func TestEndlessFilterIsStopped(t *testing.T) {
	f, err := compileFilter("repeat(1)")
	equal(t, "error", err, nil)
	_, err = f.apply(t.Context(), object{json: []byte("{}")})
	wantError(t, err, "jqFilter")
}

func TestFilterErrorDoesNotQuoteASecret(t *testing.T) {
	f, err := compileFilter(".data | error")
	equal(t, "error", err, nil)
	for secret, quoted := range map[bool]bool{false: true, true: false} {
		_, err = f.apply(t.Context(), object{json: []byte(`{"data":"hunter2"}`), secret: secret})
		equal(t, "quoted", strings.Contains(err.Error(), "hunter2"), quoted)
	}
}
