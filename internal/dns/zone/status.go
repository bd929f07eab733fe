package zone

import (
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// reportFailureEvery is how often names that wait for a failing zone are told why.
const reportFailureEvery = time.Second

// Status is how a zone stands.
type Status struct {
	// Synced says that the first sync is done.
	Synced bool
	// Starting says that not every name with our mark has been planned in full yet.
	Starting bool
	// Planning says that names wait to be planned, and that the zone is not failing.
	Planning bool
	// Settled says that nothing more will happen without a change, a retry or a grant.
	Settled bool
	// Err is a failure that has lasted.
	Err error
	// Failures counts the failed attempts since the writer started, and FailuresInARow those since the last success.
	Failures, FailuresInARow int
	// Owned counts the names with our mark, New those of them that were only just created, and Queued those that wait to be planned.
	Owned, New, Queued int
	// LastAttempt is the last call, and LastCheck the last time that the copy was known to be right.
	LastAttempt, LastCheck time.Time
}

// Status returns how the zone stands.
func (w *Writer) Status() Status {
	// These are read in the order in which the writer passes them, so that it cannot slip between two.
	idle, recheck, queued, planning := w.queue.idle(), w.recheck.Load(), w.queue.size(), w.planning.Load()
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.status
	s.Settled, s.Queued = s.Settled && idle || s.Err != nil, queued
	s.Planning = s.Err == nil && (s.Starting || recheck || queued > 0 || planning)
	return s
}

func (w *Writer) publishStatus() {
	if !w.synced || w.sender.err != nil {
		w.reportFailure(time.Now()) // so that the claims know before anyone sees the zone as settled
	}
	// Names that the provider refuses have been planned, so they do not prolong the start.
	if w.planning.Load() && (w.starting || w.startUndecided) && w.queue.size() == 0 && len(w.names.awaitAddress) == 0 {
		w.starting, w.startUndecided = false, len(w.names.lackEvidence) > 0
		w.config.Guard.Started(w.startUndecided)
	}
	s := w.sender
	status := Status{
		Synced: w.synced, Starting: w.starting, Settled: w.queue.idle(),
		Err: s.lastingError(), Failures: s.failures, FailuresInARow: s.failuresInARow,
		Owned: len(w.names.owned), New: w.names.created, LastAttempt: s.lastAttempt, LastCheck: w.copy.checkedAt,
	}
	w.mu.Lock()
	w.status = status
	w.mu.Unlock()
	w.config.Observer.Progressed()
}

// reportFailure tells the claims that wait for a failing zone what they wait for.
func (w *Writer) reportFailure(now time.Time) {
	err := w.sender.lastingError()
	if err == nil || now.Before(w.nextFailureReport) || !w.started.Load() {
		return
	}
	w.nextFailureReport = now.Add(reportFailureEvery)
	verdict := Verdict(err)
	for _, name := range slices.Concat(w.queue.notToldOf(verdict.Reason), w.refusals.notToldOf(verdict.Reason)) {
		if d := w.config.Claims.Demand(name, func(record.Type) bool { return false }); d.Answer != nil {
			d.Answer(Answer{Verdicts: slices.Repeat([]claim.Verdict{verdict}, len(d.Wants))})
		}
	}
}

// Contents is what a zone holds at one name.
type Contents struct {
	// Read is false while the zone has not been read.
	Read  bool
	Sets  []record.Set
	Marks []mark.Mark
	// Owned says that one of the marks is ours.
	Owned bool
}

// At returns what the copy of the zone holds at name.
func (w *Writer) At(name record.Name) Contents {
	c := w.copy
	c.mu.RLock()
	defer c.mu.RUnlock()
	marks := c.formats.Read(name, c.sets.at(c.formats.Places(name)))
	owned := slices.ContainsFunc(marks, func(m mark.Mark) bool { return m.BelongsTo(c.owner) })
	return Contents{Read: c.loaded, Sets: c.sets[name], Marks: marks, Owned: owned}
}

// MarkedNames lists the names that a mark of any owner may be about.
func (w *Writer) MarkedNames() (names []record.Name) {
	w.copy.mu.RLock()
	defer w.copy.mu.RUnlock()
	for _, sets := range w.copy.sets {
		for _, set := range sets {
			names = append(names, w.copy.formats.Subjects(set)...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Count returns the number of sets of each type, marks aside.
func (w *Writer) Count() map[record.Type]int {
	w.copy.mu.RLock()
	defer w.copy.mu.RUnlock()
	counts := map[record.Type]int{}
	for _, sets := range w.copy.sets {
		for i := range sets {
			if !w.isMark(record.Change{New: &sets[i]}) {
				counts[sets[i].Type]++
			}
		}
	}
	return counts
}
