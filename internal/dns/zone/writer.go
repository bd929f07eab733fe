// Package zone is the only code that writes DNS. One Writer keeps a copy of one
// zone, plans the names that it is told have changed, and sends what gathers as
// one batch. It removes records only when its Guard has granted that.
//
// The Writer is a loop over parts that each keep their own state: zoneCopy,
// queue, sender, refusals, editQueue, duplicateDetector and preview.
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

// Settings are the administrator's choices.
type Settings struct {
	plan.Settings
	Style       mark.Style
	ExternalDNS mark.ExternalDNS
	// AdoptFormats are further ways in which external-dns names its marks. They are only read.
	AdoptFormats []mark.ExternalDNS
	DryRun       bool
	// Resync is how often the zone is checked for drift.
	Resync time.Duration
	// PeerResync, if set, replaces it while a name is shared and checked, where asking for changes is cheap.
	PeerResync time.Duration
}

// Demand is what is wanted at one name.
type Demand struct {
	Wants    []plan.Want
	Evidence plan.Evidence
	// Ignore says that the name is none of our business, whatever its marks say.
	Ignore bool
	// AwaitsAddress says that a want needs the public address, which is still being looked up.
	AwaitsAddress bool
	// Answer, if set, is told how the wants stand.
	Answer func(Answer)
}

// Answer is how the wants of a Demand stand.
type Answer struct {
	// Verdicts has one entry for each want.
	Verdicts []claim.Verdict
	// Wrote says that reaching them took a change after the first sync.
	Wrote bool
	// Overwritten has the values that someone else had put into our sets, and that are gone now.
	Overwritten []record.Datum
	// Checked is as in the plan's result.
	Checked *plan.Checked
}

// Claims is where a writer learns what is wanted. Whoever changes an answer
// must queue the name with Replan before the new answer can be seen.
type Claims interface {
	// Demand may call owns to learn whether we have marked that type's class at the name.
	Demand(name record.Name, owns func(record.Type) bool) Demand
}

// Guard is the install's guard, as one zone sees it. When it grants a request, it has the name planned again.
type Guard interface {
	// Request reports whether removals are granted. atStart says that the zone's first plans found them.
	Request(name record.Name, removals []plan.Removal, atStart bool) bool
	// Withdraw says that nothing is to be removed at name, and Suspend that this is not known.
	Withdraw(name record.Name)
	Suspend(name record.Name)
	// Done says that granted removals were carried out.
	Done(name record.Name, nameIsGone bool)
	// Waiting reports whether any removal, in any zone, is still to be judged.
	Waiting() bool
	// Started says that every name has been planned once, and whether some are undecided. It is repeated until none is.
	Started(undecided bool)
}

// Observer hears what a writer does. Its methods must be quick.
type Observer interface {
	Called(operation string, took time.Duration, err error)
	// Applied leaves out changes to marks.
	Applied(changes []record.Change)
	// Progressed says that Status may have changed.
	Progressed()
}

// Config describes a writer.
type Config struct {
	Settings
	Zone provider.Zone
	// RateLimit is shared by the zones of one provider.
	RateLimit *RateLimit
	// Claims and Guard are nil for a writer that makes only edits.
	Claims   Claims
	Guard    Guard
	Observer Observer
	// OtherZones is nil if the writer knows of no zone but its own.
	OtherZones OtherZones
	Log        *slog.Logger
}

// Writer writes one zone. Its exported methods are safe from any goroutine.
type Writer struct {
	config Config
	rules  plan.Rules

	copy       *zoneCopy
	queue      *queue
	sender     *sender
	refusals   *refusals
	edits      *editQueue
	duplicates *duplicateDetector
	preview    *preview
	names      *nameSets
	obstacles  *obstacles

	// started says that all claims are known, and recheck that Evidence may answer differently now.
	started, recheck atomic.Bool
	// claimed says that some claim has concerned the zone. Until then its reads give way to those of other zones.
	claimed atomic.Bool
	// planning is set while names are being read and planned.
	planning atomic.Bool
	// synced says that the first sync is done. starting lasts until no name of it waits for the public address.
	synced, starting bool
	// startUndecided says that some names have lacked evidence ever since the start.
	startUndecided    bool
	nextFailureReport time.Time
	// foreignWrite is set for a writer that only follows the public address; see FollowAddress.
	foreignWrite func()

	mu     sync.Mutex
	status Status
}

// New makes a writer. It plans nothing before Start.
func New(cfg Config) *Writer {
	info := cfg.Zone.Info()
	formats := mark.NewRegistry(info, cfg.Style, cfg.ExternalDNS, cfg.AdoptFormats...)
	w := &Writer{
		config: cfg, rules: plan.Rules{Settings: cfg.Settings.Settings, Zone: info, Marks: formats},
		copy: newZoneCopy(formats, cfg.Owner), queue: newQueue(), refusals: newRefusals(), edits: &editQueue{},
		sender:     &sender{zone: info.Name, limit: cfg.RateLimit, observer: cfg.Observer, log: cfg.Log},
		duplicates: newDuplicateDetector(cfg.Install, cfg.Resync), preview: &preview{}, names: newNameSets(),
		obstacles: &obstacles{byName: map[record.Name]obstacle{}},
		starting:  true, status: Status{Starting: true},
	}
	w.rules.AdoptUnowned = w.rules.AdoptUnowned || info.Listed
	return w
}

// Zone is the zone that the writer writes.
func (w *Writer) Zone() provider.Zone { return w.config.Zone }

// Start says that all claims are known.
func (w *Writer) Start() {
	w.started.Store(true)
	w.queue.push()
}

// Recheck says that Evidence may answer differently now.
func (w *Writer) Recheck() {
	w.recheck.Store(true)
	w.queue.push()
}

// Replan has names planned again. Names given in one call can share a request.
func (w *Writer) Replan(names ...Changed) {
	firstClaim := len(names) > 0 && !w.claimed.Swap(true)
	// Before the start there is nothing to do but read the zone, so a listing need not wake the writer for each name.
	if w.queue.append(names); firstClaim || w.started.Load() {
		w.queue.signal()
	}
}

// Run writes until ctx ends.
func (w *Writer) Run(ctx context.Context) {
	defer w.edits.close()
	if z, ok := w.config.Zone.(provider.Rememberer); ok && w.foreignWrite == nil {
		z.Forget()
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		pause := w.step(ctx)
		w.publishStatus()
		w.planning.Store(false)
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
	w.makeEdits(ctx, w.edits.take())
	started, now := w.started.Load(), time.Now()
	// A zone whose writes are not conditional would only have to be read again.
	if w.config.Claims == nil || !started && !w.rules.Zone.Conditional {
		return time.Hour
	}
	if resume := w.sender.resumesAt(); resume.After(now) {
		w.reportFailure(now)
		return min(resume.Sub(now), reportFailureEvery)
	}
	claimed := w.claimed.Load()
	if w.copy.stale && !claimed && !w.config.RateLimit.hasSpareCapacity() {
		return time.Second
	}
	if claimed && w.copy.nextCheck.After(now.Add(w.config.Resync)) {
		w.copy.nextCheck = now // it was put off while nothing was claimed
	}
	if w.copy.stale || !now.Before(w.copy.nextCheck) {
		w.check(ctx)
		if w.copy.stale || !started || ctx.Err() != nil {
			return 0
		}
	}
	if !started {
		return time.Until(w.copy.nextCheck)
	}
	version := w.queue.version()
	w.planning.Store(true)
	w.queueWhatIsDue()
	if pause, worked := w.round(ctx); worked {
		return pause
	}
	w.markIdle(version)
	return time.Until(fault.Earliest(w.copy.nextCheck, w.refusals.nextRetry))
}

func (w *Writer) queueWhatIsDue() {
	now := time.Now()
	due := append(w.refusals.takeDue(now), w.answersThatChanged()...)
	if w.recheck.Swap(false) {
		for name := range w.names.lackEvidence {
			due = append(due, Changed{Name: name})
		}
	}
	if len(due) > 0 {
		w.queue.push(due...)
	}
	if !w.starting && w.names.noneCreatedLately(now) && !w.config.Guard.Waiting() {
		w.names.created = 0
	}
}

// markIdle notes that nothing is left to send, as of the given version of the queue.
func (w *Writer) markIdle(version uint64) {
	w.sender.recovered()
	if server, ok := w.config.Zone.(provider.Server); ok && !w.synced && !w.config.DryRun {
		server.Filled()
	}
	w.synced = true
	w.queue.markIdle(version)
}
