// Package zone is the only code that writes DNS. One Writer keeps a copy of one
// zone, plans the names that it is told are dirty, and sends what gathers as one
// batch. Rate limit, retry, splitting, dry run and the deletion guard live here.
package zone

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Settings are the same for every zone.
type Settings struct {
	plan.Settings
	Style       mark.Style
	ExternalDNS mark.ExternalDNS
	DryRun      bool
	// Resync is how often the zone is checked for drift.
	Resync time.Duration
	// Once says that no claim will return, so removals need not wait.
	Once bool
	// ApproveAtStart lets through the removals that the first sync would hold.
	ApproveAtStart bool
}

// Demand is what is wanted at one name.
type Demand struct {
	Wants []plan.Want
	// Ignore says that the name is none of our business, whatever its marks say.
	Ignore bool
	// Answer takes one verdict for each want. wrote says that reaching them took
	// a change after the first sync.
	Answer func(verdicts []claim.Verdict, wrote bool)
}

// Claims is where a writer learns what is wanted. Whoever changes an answer
// must mark the name dirty before the new answer can be seen.
type Claims interface {
	// Demand may call owns to learn whether we have marked that type's class at the name.
	Demand(name record.Name, owns func(record.Type) bool) Demand
	// Unread reports whether a claimant may want name without our knowing.
	Unread(name record.Name, by mark.Claimant) bool
}

// Observer hears what a writer does. Its methods must be quick.
type Observer interface {
	Called(operation string, took time.Duration, err error)
	// Applied leaves out changes to marks.
	Applied(changes []record.Change)
	// Alert tells of a trouble that needs a person, or of its end.
	Alert(reason claim.Reason, message string, over bool)
	// Filled says that the first sync is done.
	Filled()
	// Progressed says that Status may have changed.
	Progressed()
}

// Config describes a writer.
type Config struct {
	Settings
	Zone provider.Zone
	// Gate is shared by the zones of one account.
	Gate *Gate
	// Claims is nil for a writer that makes only edits.
	Claims   Claims
	Observer Observer
	Log      *slog.Logger
}

// Writer writes one zone. Its exported methods are safe from any goroutine.
type Writer struct {
	Config
	rules   plan.Rules
	formats mark.Registry
	queue   *queue
	edits   editQueue

	started, approving, rechecking atomic.Bool

	// mu guards the next group against readers. Only Run changes it, and never calls out while it holds mu.
	mu       sync.RWMutex
	store    store
	guard    guard
	disputed map[record.Name]bool
	preview  map[record.Name][]record.Change
	status   Status

	// The rest belongs to Run.
	health
	reading
	refusals
	// unread has the names that are kept for a claimant that cannot be read.
	unread map[record.Name]bool
	drifts map[record.Name]drift
	// prepaid says that the next call has had its turn at the gate.
	prepaid bool
	// filled says that the first sync is done.
	filled bool
}

// New makes a writer. It plans nothing before Start.
func New(cfg Config) *Writer {
	info := cfg.Zone.Info()
	w := &Writer{
		Config: cfg, queue: newQueue(), guard: newGuard(cfg.Settings),
		formats:  mark.NewRegistry(info, cfg.Style, cfg.ExternalDNS),
		disputed: map[record.Name]bool{}, preview: map[record.Name][]record.Change{},
		unread: map[record.Name]bool{}, drifts: map[record.Name]drift{},
		reading:  reading{stale: true},
		refusals: refusals{refused: map[record.Name]*refusal{}, lost: map[record.Name][]record.Set{}},
	}
	w.rules = plan.Rules{Settings: cfg.Settings.Settings, Zone: info, Marks: w.formats}
	w.rules.AdoptUnowned = w.rules.AdoptUnowned || info.Listed
	if cfg.Claims != nil {
		w.rules.Unread = cfg.Claims.Unread
	}
	return w
}

// Start says that all claims are known.
func (w *Writer) Start() { w.raise(&w.started) }

// Approve lets held removals through, and takes disputed names back.
func (w *Writer) Approve() { w.raise(&w.approving) }

// Recheck says that Claims.Unread may answer differently now.
func (w *Writer) Recheck() { w.raise(&w.rechecking) }

func (w *Writer) raise(flag *atomic.Bool) {
	flag.Store(true)
	w.queue.push()
}

// Dirty has names planned again. Names given in one call can share a request.
func (w *Writer) Dirty(names ...Dirty) { w.queue.push(names...) }

// Run writes until ctx ends.
func (w *Writer) Run(ctx context.Context) {
	defer w.edits.close()
	if z, ok := w.Zone.(provider.Rememberer); ok {
		z.Forget()
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		pause := w.step(ctx)
		w.publish()
		if pause <= 0 {
			continue
		}
		timer.Reset(pause)
		select {
		case <-ctx.Done():
		case <-timer.C:
		case <-w.queue.wake:
		}
	}
}

// step does one piece of work, and returns how long there is none unless something happens.
func (w *Writer) step(ctx context.Context) time.Duration {
	w.edit(ctx, w.edits.take())
	started, now := w.started.Load(), time.Now()
	// A zone whose writes are not conditional would only have to be read again.
	if w.Claims == nil || !started && !w.rules.Zone.Conditional {
		return time.Hour
	}
	if resume := w.resumesAt(); resume.After(now) {
		w.blame(now)
		return min(resume.Sub(now), blameEvery)
	}
	if w.stale || !now.Before(w.nextCheck) {
		w.check(ctx)
		if w.stale || !started {
			return 0
		}
	}
	if !started {
		return time.Until(w.nextCheck)
	}
	seen := w.queue.version()
	w.requeueDue()
	if w.round(ctx) {
		return 0
	}
	w.rest(seen)
	return time.Until(fault.Earliest(w.nextCheck, w.guard.next, w.nextRetry))
}

// requeueDue queues the names whose wait is over.
func (w *Writer) requeueDue() {
	now := time.Now()
	if w.rechecking.Swap(false) {
		for name := range w.unread {
			w.queue.push(Dirty{Name: name, Cause: found})
		}
	}
	w.retryRefused(now)
	approved, surveying := w.approving.Swap(false), w.queue.surveying()

	w.mu.Lock()
	defer w.mu.Unlock()
	var due []Dirty
	if approved { // first, since it covers only what was held when it was given
		due = w.guard.approve()
		for name := range w.disputed {
			due = append(due, Dirty{Name: name})
		}
		clear(w.disputed)
	}
	if due = append(due, w.guard.decide(now, surveying)...); len(due) > 0 {
		w.queue.push(due...)
	}
}

// rest notes that nothing is left to send, as of the given version of the queue.
func (w *Writer) rest(version uint64) {
	w.recovered()
	if server, ok := w.Zone.(provider.Server); ok && !w.filled && !w.DryRun {
		server.Filled()
	}
	if !w.filled {
		w.filled = true
		w.Observer.Filled()
	}
	if w.guard.next.IsZero() {
		w.guard.lenient = false
		w.queue.rest(version)
	}
}
