package zone

import (
	"fmt"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Two installs with one owner would each undo the other's work for ever. People
// edit records, but only a program writes marks, so a mark of our owner that we
// did not write gives the other install away. One that writes the very same
// marks is known by undoing our repair again and again. We then leave the name
// alone until we agree with what is there, or someone approves.

// fightAfter is how many times the same repair is made before it counts as a fight.
const fightAfter = 3

// drift is a repair that was made.
type drift struct {
	changes []record.Change
	times   int
	at      time.Time
}

func (w *Writer) driftMemory() time.Duration { return max(5*w.Resync, 5*time.Minute) }

func (w *Writer) ourMarks(formats mark.Registry, name record.Name, s store) []mark.Mark {
	marks := formats.Read(name, s.at(formats.Places(name)))
	return slices.DeleteFunc(marks, func(m mark.Mark) bool { return !m.Ours || m.Owner != w.Owner })
}

func (w *Writer) marked(name record.Name) bool {
	return len(w.ourMarks(w.rules.Marks, name, w.store)) > 0
}

// owns reports whether we have marked the class of type t at name.
func (w *Writer) owns(name record.Name, t record.Type) bool {
	return slices.ContainsFunc(w.ourMarks(w.rules.Marks, name, w.store), func(m mark.Mark) bool { return plan.SameClass(m.Type, t) })
}

// intruded reports whether someone else has marked name as ours.
func (w *Writer) intruded(name record.Name, before, after store) bool {
	known := w.ourMarks(w.formats, name, before)
	return slices.ContainsFunc(w.ourMarks(w.formats, name, after), func(m mark.Mark) bool {
		isNew := !slices.ContainsFunc(known, func(k mark.Mark) bool { return k.Key == m.Key && k.By == m.By && k.Install == m.Install })
		// The mark came after the last check, however long ago an outage has made that.
		return isNew && (m.Install != w.Install || w.checkedAt.After(w.unsureUntil))
	})
}

// disputes reports whether a job's changes are kept back because of a rival.
func (w *Writer) disputes(j *job) bool {
	disputed := len(j.Changes) > 0 && (w.disputed[j.Name] || j.intruded || j.drifted && w.fighting(j)) && w.marked(j.Name)
	j.drifted = false
	if disputed != w.disputed[j.Name] {
		w.mu.Lock()
		defer w.mu.Unlock()
		setMember(w.disputed, j.Name, disputed)
	}
	return disputed
}

func (w *Writer) fighting(j *job) bool {
	// A record that went missing, or our own write without a reply, is no sign of a rival.
	if time.Now().Before(w.unsureUntil) || j.creates() {
		return false
	}
	d := w.drifts[j.Name]
	if !sameChanges(d.changes, j.Changes) {
		d = drift{changes: j.Changes}
	}
	d.times, d.at = d.times+1, time.Now()
	if w.drifts[j.Name] = d; d.times <= fightAfter {
		return false
	}
	delete(w.drifts, j.Name)
	return true
}

func (w *Writer) rivalVerdict() claim.Verdict {
	return claim.Verdict{State: claim.Failed, Reason: claim.ReasonDuplicateOwner, Message: fmt.Sprintf(
		"another program writes this name as owner %q, so signpost leaves it alone; stop the other or give it its own --owner, then run `signpost approve`", w.Name)}
}

func sameChanges(a, b []record.Change) bool {
	same := func(x, y *record.Set) bool { return (x == nil) == (y == nil) && (x == nil || x.Equal(*y)) }
	return slices.EqualFunc(a, b, func(x, y record.Change) bool { return same(x.Old, y.Old) && same(x.New, y.New) })
}

func setMember(set map[record.Name]bool, name record.Name, member bool) {
	if member {
		set[name] = true
	} else {
		delete(set, name)
	}
}
