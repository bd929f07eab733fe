// Package sim runs the real engine on a fake clock against a zone in memory,
// while objects change, people edit the zone, a second owner writes it, and
// calls fail. A seed fixes the script; the order of Go's maps still varies.
package sim

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

var (
	seeds = flag.Uint64("seeds", 300, "how many seeds to run")
	first = flag.Uint64("first", 0, "the first seed")
)

const (
	apex   record.Name = "example.com"
	steps              = 120
	resync             = 20 * time.Second
)

var names = []record.Name{apex, "*.example.com", "a.example.com", "b.example.com", "c.example.com", "d.example.com", "x.a.example.com", "e.example.com"}

func TestPromisesHoldUnderRandomFaults(t *testing.T) {
	var total tally
	for seed := *first; seed < *first+*seeds && !t.Failed(); seed++ {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(seed, &total)
			w.run()
			if w.violation != "" {
				t.Errorf("%s\nviolated: %s\nrepeat with -first=%d -seeds=1 -count=100, since the order of goroutines varies", strings.Join(w.trace, "\n"), w.violation, seed)
			}
		})
	}
	t.Logf("%d seeds: %v", *seeds, total)
	if *seeds >= 100 && !t.Failed() {
		for _, event := range []string{"write", "removal", "lost reply", "half batch", "throttle", "crash", "refusal", "stale", "foreign edit", "hold"} {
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
	mu       sync.Mutex
	script   *rand.Rand
	weather  *rand.Rand
	zone     *memory.Zone
	installs []*install
	// stormy lets calls fail, and quiet forbids writes.
	stormy, quiet bool
	// actor is who changed something last; nil for a person.
	actor     *install
	foreign   map[record.Name]map[record.Datum]bool
	began     time.Time
	trace     []string
	violation string
	total     tally
}

func newWorld(seed uint64, total *tally) *world {
	if *total == nil {
		*total = tally{}
	}
	w := &world{
		script: rand.New(rand.NewPCG(seed, 1)), weather: rand.New(rand.NewPCG(seed, 2)),
		foreign: map[record.Name]map[record.Datum]bool{}, began: time.Now(), total: *total,
	}
	caps := []provider.Caps{memory.LikeBIND(), memory.LikeCloudflare(), memory.LikeSidecar()}[seed%3]
	caps.BatchLimit = []int{0, 4}[w.script.IntN(2)]
	if caps.Conditional && w.script.IntN(2) == 0 {
		caps.Rate, caps.Burst = 3, 4
	}
	w.zone = memory.NewZone(apex, caps)
	w.installs = []*install{newInstall(w, 1), newInstall(w, 2)}
	return w
}

func (w *world) run() {
	for _, in := range w.installs {
		w.pause(time.Second) // so that their timers never fire together
		in.start()
	}
	w.locked(func() { w.stormy = true })
	for range steps {
		w.step()
		w.pause([]time.Duration{time.Millisecond, 300 * time.Millisecond, 3 * time.Second, 15 * time.Second}[w.script.IntN(4)])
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

func (w *world) step() {
	in := w.installs[w.script.IntN(4)/3]
	if in.crashed() {
		w.act(in)
		in.stop()
		in.start()
		return
	}
	switch roll := w.script.IntN(100); {
	case roll < 12:
		w.act(nil)
		w.locked(w.editByHand)
	case roll < 16:
		w.act(in)
		in.stop()
		for range w.script.IntN(5) {
			in.changeObject()
		}
		in.start()
	case roll < 22:
		w.act(in)
		in.toggleKind()
	case roll < 28:
		w.act(in)
		in.changeAddress()
	case roll < 31:
		w.act(in)
		in.approve()
	default:
		w.act(in)
		in.changeObject()
	}
}

// act lets the last actor finish before another begins, where the zone has no
// conditional writes: there, nothing can guard the moment between a read and a write.
func (w *world) act(next *install) {
	if next != w.actor && !w.zone.Info.Conditional {
		w.calm()
		w.pause(2 * time.Second)
		w.locked(func() { w.stormy = true })
	}
	w.actor = next
}

// calm ends the faults, and waits until every retry has happened.
func (w *world) calm() {
	w.locked(func() { w.stormy = false })
	for _, in := range w.installs {
		if in.crashed() {
			in.stop()
			in.start()
		}
		w.pause(time.Second)
	}
	w.sleep(15 * time.Second)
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

func (w *world) logf(format string, args ...any) {
	if w.violation == "" {
		w.trace = append(w.trace, fmt.Sprintf("%9.3f ", time.Since(w.began).Seconds())+fmt.Sprintf(format, args...))
	}
}

func (w *world) violate(format string, args ...any) {
	if w.violation == "" {
		w.violation = fmt.Sprintf(format, args...)
		w.trace = append(w.trace, "the zone:")
		for _, set := range w.zone.Sets() {
			w.trace = append(w.trace, fmt.Sprintf("  %s %v", set, set.Records))
		}
	}
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }
