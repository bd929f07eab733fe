// Package sim runs the real sources and engine on a fake clock against zones in
// memory. Objects and files change and get typos, filters, rules and providers
// are edited, people edit the zone, a second owner writes it, and calls fail.
// A seed fixes the script; the order of goroutines and of Go's maps still varies.
package sim

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/guard"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

var (
	seeds = flag.Uint64("seeds", 150, "how many seeds to run")
	first = flag.Uint64("first", 0, "the first seed")
)

const (
	apex       record.Name = "example.com"
	childApex  record.Name = "lab.example.com"
	sharedName record.Name = "shared.example.com"

	steps  = 100
	resync = 20 * time.Second
	// recovery is how soon after a short fault the zone is promised to be right again.
	recovery     = 15 * time.Second
	longestBurst = guard.BurstGap + 8*time.Second
)

var (
	contestedNames = []record.Name{apex, "*.example.com", "a.example.com", "b.example.com", "c.example.com", "x.a.example.com", "a.lab.example.com"}
	names          = append(slices.Clone(contestedNames), sharedName)
)

func bulkName(owner, object int) record.Name {
	return apex.Child(fmt.Sprintf("bulk%d-%d", owner, object))
}

func TestPromisesHoldUnderRandomFaults(t *testing.T) {
	total := tally{}
	for seed := *first; seed < *first+*seeds && !t.Failed(); seed++ {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, seed, total)
			w.run()
			if w.violation != "" {
				t.Errorf("%s\nviolated: %s\nrepeat with -first=%d -seeds=1 -count=100, since the order of goroutines varies", w.story(), w.violation, seed)
			}
		})
	}
	t.Logf("%d seeds: %v", *seeds, total)
	if *seeds >= 100 && !t.Failed() {
		for _, event := range []string{"write", "removal", "lost reply", "half batch", "throttle", "crash", "refusal", "stale", "foreign edit", "hold", "bulk mistake"} {
			if total[event] == 0 {
				t.Errorf("no %s happened, so the simulation shows nothing about it", event)
			}
		}
	}
}

// tally counts what happened.
type tally map[string]int

// world is one run. Its lock guards all of it, and is never held while the engine is called.
type world struct {
	mu      sync.Mutex
	script  *rand.Rand
	weather *rand.Rand
	// zones are a parent and its child, each at a provider of its own.
	zones    []*memory.Zone
	installs []*install
	// stormy lets calls fail, and quiet forbids writes.
	stormy, quiet bool
	// actor is who changed something last; nil for a person.
	actor     *install
	foreign   map[record.Name]map[record.Datum]bool
	began     time.Time
	trace     []func() string
	violation string
	total     tally
}

func newWorld(t *testing.T, seed uint64, total tally) *world {
	w := &world{
		script: rand.New(rand.NewPCG(seed, 1)), weather: rand.New(rand.NewPCG(seed, 2)),
		foreign: map[record.Name]map[record.Datum]bool{}, began: time.Now(), total: total,
	}
	caps := []provider.Caps{memory.LikeBIND(), memory.LikeCloudflare(), memory.LikeSidecar()}[seed%3]
	caps.BatchLimit = []int{0, 4}[w.script.IntN(2)]
	if caps.Conditional && w.script.IntN(2) == 0 {
		caps.Rate, caps.Burst = 6, 8
	}
	w.zones = []*memory.Zone{memory.NewZone(apex, caps), memory.NewZone(childApex, caps)}
	dir := ""
	if seed%4 == 3 {
		dir = t.TempDir()
	}
	w.installs = []*install{newInstall(w, 1, dir, seed%50 == 10), newInstall(w, 2, "", false)}
	return w
}

func (w *world) allNames() []record.Name {
	all := slices.Clone(names)
	for _, in := range w.installs {
		for i := randomObjects + 1; i <= allObjects; i++ {
			all = append(all, bulkName(in.id, i))
		}
	}
	return all
}

func (w *world) zoneNamed(name record.Name) *memory.Zone {
	return w.zones[slices.IndexFunc(w.zones, func(z *memory.Zone) bool { return z.Info.Name == name })]
}

// zoneOf is the longest zone that holds name.
func (w *world) zoneOf(name record.Name) *memory.Zone {
	if name.In(childApex) {
		return w.zones[1]
	}
	return w.zones[0]
}

func (w *world) run() {
	for _, in := range w.installs {
		w.pause(time.Second) // so that their timers never fire together
		in.start(false)
	}
	w.locked(func() { w.stormy = true })
	for range steps {
		in := w.step()
		w.pause([]time.Duration{time.Millisecond, 300 * time.Millisecond, 3 * time.Second, 15 * time.Second}[w.script.IntN(4)])
		if !in.crashed() {
			in.notePublished()
		}
	}

	w.calm()
	for _, in := range w.installs {
		in.heal()
		w.settle()
	}
	w.checkConverged()
	w.checkQuiet()
	for _, in := range w.installs {
		in.removeAll()
		w.settle()
	}
	w.checkOnlyForeignRecordsAreLeft()
	for _, in := range w.installs {
		in.stop()
	}
}

func (w *world) step() *install {
	in := w.installs[w.script.IntN(4)/3]
	roll := w.script.IntN(100)
	if roll < 10 && !in.crashed() {
		w.act(nil)
		w.locked(w.editByHand)
		return in
	}
	switch w.act(in); {
	case in.crashed():
		in.restart(func() {})
	case roll < 17:
		in.restart(func() {
			for range w.script.IntN(5) {
				in.changeObject()
			}
			in.reconfigure(func() { in.mistypedFilter = false })
		})
	case roll < 21:
		in.toggleFault(1 + w.script.IntN(randomObjects))
	case roll < 24:
		in.mendFaults()
	case roll < 29:
		in.changeAddress()
	case roll < 31:
		in.approve()
		w.locked(func() { w.stormy = true })
	case roll < 36:
		in.editProviders()
	case roll < 38:
		in.makeBulkMistake()
	case roll < 41:
		in.restoreBulk(w.script.IntN(bulkObjects))
	default:
		in.changeObject()
	}
	return in
}

// act lets the last actor finish before another begins, where the zone has no
// conditional writes: there, nothing can guard the moment between a read and a write.
func (w *world) act(next *install) {
	if next != w.actor && !w.zones[0].Info.Conditional {
		w.calm()
		w.pause(2 * time.Second)
		w.locked(func() { w.stormy = true })
	}
	w.actor = next
}

// calm ends the faults, and waits as long as a recovery may take.
func (w *world) calm() {
	w.locked(func() { w.stormy = false })
	for _, in := range w.installs {
		if in.crashed() {
			in.restart(func() {})
			w.pause(time.Second)
		}
	}
	w.sleep(recovery)
	for _, in := range w.installs {
		in.checkRecovered()
	}
}

// settle approves what is held, and waits for each owner to see what the other did.
func (w *world) settle() {
	for range 4 {
		w.sleep(resync + 5*time.Second)
		for _, in := range w.installs {
			in.approve()
			w.pause(time.Second)
		}
	}
}

func (w *world) pause(most time.Duration) { w.sleep(time.Duration(w.script.Int64N(int64(most))) + 1) }

func (w *world) sleep(d time.Duration) {
	synctest.Wait()
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// logf formats its line only if the seed fails, so its arguments must not change.
func (w *world) logf(format string, args ...any) {
	if at := time.Since(w.began); w.violation == "" {
		w.trace = append(w.trace, func() string { return fmt.Sprintf("%9.3f %.2000s", at.Seconds(), fmt.Sprintf(format, args...)) })
	}
}

func (w *world) violate(format string, args ...any) {
	for _, z := range w.zones {
		w.logf("zone %s:", z.Info.Name)
		for _, set := range z.Sets() {
			w.logf("  %s %v", set, set.Records)
		}
	}
	if w.violation == "" {
		w.violation = fmt.Sprintf(format, args...)
	}
}

func (w *world) story() string {
	var lines []string
	for _, line := range w.trace {
		lines = append(lines, line())
	}
	return strings.Join(lines, "\n")
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }
