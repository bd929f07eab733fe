package zone

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Status is how a zone stands.
type Status struct {
	// Synced says that the first sync is done.
	Synced bool
	// Settled says that nothing more will happen without a change, a retry or an approval.
	Settled bool
	// Err is a failure that has lasted.
	Err error
	// Failures counts the failed attempts since the writer started, and FailuresInARow those since the last success.
	Failures, FailuresInARow int
	// Owned counts the names with our mark, and Queued those that wait to be planned.
	Owned, Queued int
	// Held counts removals that wait for approval. Disputed counts the names,
	// held or wanted, that another install with our owner may be writing.
	Held, Disputed int
	// LastAttempt is the last call, and LastCheck the last time that the copy was known to be right.
	LastAttempt, LastCheck time.Time

	// flood counts the held removals that are not disputed.
	flood int
}

// Status returns how the zone stands.
func (w *Writer) Status() Status {
	// Idle is read first: the writer rests before it publishes, never after new work.
	idle, queued := w.queue.idle(), w.queue.size()
	w.mu.RLock()
	defer w.mu.RUnlock()
	s := w.status
	s.Settled, s.Queued = s.Settled && idle || s.Err != nil, queued
	return s
}

// publish updates the status, and raises or ends alerts.
func (w *Writer) publish() {
	if !w.filled || w.err != nil {
		w.blame(time.Now()) // so that the claims know before anyone sees the zone as settled
	}
	was, g := w.status, &w.guard
	now := Status{
		Synced: w.filled, Settled: w.queue.idle(), Err: w.trouble(), Failures: w.errorCount, FailuresInARow: w.failures, Owned: len(g.owned),
		Held: len(g.held), Disputed: len(w.disputed) + g.rivals, flood: len(g.held) - g.rivals,
		LastAttempt: w.attempted, LastCheck: w.checkedAt,
	}
	w.mu.Lock()
	w.status = now
	w.mu.Unlock()

	switch {
	case was.flood == 0 && now.flood > 0:
		w.alert(ReasonDeletionsHeld, false, "the removal of %d of %d names in zone %s is held, because that many at once is often a mistake; "+
			"bring their objects back, or see `signpost status` and run `signpost approve`", now.flood, now.Owned, w.label())
	case was.flood > 0 && now.flood == 0:
		w.alert(ReasonDeletionsHeld, true, "no removal in zone %s is held any more", w.label())
	}
	switch {
	case was.Disputed == 0 && now.Disputed > 0:
		w.alert(claim.ReasonDuplicateOwner, false, "another install has written names in zone %s as owner %q, so signpost leaves them alone; "+
			"give each live install its own --owner or, if the other is gone, run `signpost approve`", w.label(), w.Name)
	case was.Disputed > 0 && now.Disputed == 0:
		w.alert(claim.ReasonDuplicateOwner, true, "no name in zone %s is in dispute any more", w.label())
	}
	w.Observer.Progressed()
}

func (w *Writer) alert(reason claim.Reason, over bool, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if over {
		w.Log.Info(message, "reason", reason)
	} else {
		w.Log.Warn(message, "reason", reason)
	}
	w.Observer.Alert(reason, message, over)
}

// Held lists the names that wait for approval, by reason.
func (w *Writer) Held() map[claim.Reason][]record.Name {
	w.mu.RLock()
	defer w.mu.RUnlock()
	held := map[claim.Reason][]record.Name{}
	for name, d := range w.guard.held {
		held[d.reason()] = append(held[d.reason()], name)
	}
	for name := range w.disputed {
		held[claim.ReasonDuplicateOwner] = append(held[claim.ReasonDuplicateOwner], name)
	}
	for _, names := range held {
		slices.Sort(names)
	}
	return held
}

func (d departure) reason() claim.Reason {
	if d.rival {
		return claim.ReasonDuplicateOwner
	}
	return ReasonDeletionsHeld
}

// Contents is what a zone holds at one name.
type Contents struct {
	// Read is false while the zone has not been read.
	Read  bool
	Sets  []record.Set
	Marks []mark.Mark
	// Owned says that one of the marks is ours.
	Owned bool
	// Held is why the name waits for approval, if it does.
	Held claim.Reason
}

// At returns what the copy of the zone holds at name.
func (w *Writer) At(name record.Name) Contents {
	w.mu.RLock()
	defer w.mu.RUnlock()
	formats := w.rules.Marks
	c := Contents{Read: w.loaded, Sets: w.store[name], Marks: formats.Read(name, w.store.at(formats.Places(name))), Owned: w.guard.owned[name]}
	if d, ok := w.guard.held[name]; ok {
		c.Held = d.reason()
	}
	return c
}

// Count returns the number of sets of each type, marks aside.
func (w *Writer) Count() map[record.Type]int {
	w.mu.RLock()
	defer w.mu.RUnlock()
	counts := map[record.Type]int{}
	for _, sets := range w.store {
		for i := range sets {
			if !w.isMark(record.Change{New: &sets[i]}) {
				counts[sets[i].Type]++
			}
		}
	}
	return counts
}

// Planned is a change that a dry run kept back.
type Planned struct {
	// Name is the claimed name, which differs from the change's for a mark.
	Name record.Name
	record.Change
	Mark bool
	// Held says that a real run would wait for approval.
	Held bool
}

// Preview lists a dry run's changes by name.
func (w *Writer) Preview() (all []Planned) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	for _, name := range slices.Sorted(maps.Keys(w.preview)) {
		_, held := w.guard.held[name]
		for _, c := range w.preview[name] {
			all = append(all, Planned{Name: name, Change: c, Mark: w.isMark(c), Held: held})
		}
	}
	return all
}
