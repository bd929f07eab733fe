package zone

import (
	"maps"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	// maxRepairs is how many times the same repair is made before it counts as a dispute.
	maxRepairs = 3
	// lateWriteWithin is how long after a failed write it may still take effect.
	lateWriteWithin = 2 * time.Minute
)

// duplicateDetector notices a second install with our owner, since each would
// undo the other's work for ever. People edit records, but only a program writes
// marks, so a mark of our owner that we did not write shows the other install.
// One that writes the very same marks shows by undoing our repair again and
// again. A disputed name is left alone until we agree with what is there, or someone approves.
type duplicateDetector struct {
	install string
	// rememberFor is how long a repair is remembered.
	rememberFor time.Duration
	repairs     map[record.Name]repair
	disputed    nameSet
	// lateWritesUntil is how long a write of ours without a reply may still show up.
	lateWritesUntil time.Time
}

type repair struct {
	changes []record.Change
	times   int
	at      time.Time
}

func newDuplicateDetector(install string, resync time.Duration) *duplicateDetector {
	return &duplicateDetector{install: install, rememberFor: max(5*resync, 5*time.Minute), repairs: map[record.Name]repair{}, disputed: nameSet{}}
}

func (d *duplicateDetector) writeUnanswered(now time.Time) {
	d.lateWritesUntil = now.Add(lateWriteWithin)
}

func (d *duplicateDetector) forgetOldRepairs(now time.Time) {
	maps.DeleteFunc(d.repairs, func(_ record.Name, r repair) bool { return now.Sub(r.at) > d.rememberFor })
}

// markedByOther reports whether someone else has marked a name as ours since lastCheck.
func (d *duplicateDetector) markedByOther(diff difference, lastCheck time.Time) bool {
	type identity struct {
		key     record.Key
		by      mark.Claimant
		install string
	}
	if len(diff.marksAfter) == 0 {
		return false
	}
	known := map[identity]bool{}
	for _, m := range diff.marksBefore {
		known[identity{m.Key, m.By, m.Install}] = true
	}
	return slices.ContainsFunc(diff.marksAfter, func(m mark.Mark) bool {
		// lastCheck, not now: after a long outage, the mark may be our own from its first minutes.
		return !known[identity{m.Key, m.By, m.Install}] && (m.Install != d.install || lastCheck.After(d.lateWritesUntil))
	})
}

// disputes reports whether a job's changes would undo another install's. isMarked says whether the name has our mark.
func (d *duplicateDetector) disputes(j *job, isMarked func() bool, now time.Time) bool {
	disputed := false
	if len(j.Changes) > 0 {
		otherInstall := d.disputed.has(j.Name) || j.markedByOther || j.drifted && d.repairedTooOften(j, now)
		disputed = otherInstall && isMarked()
	}
	j.drifted = false
	d.disputed.set(j.Name, disputed)
	return disputed
}

func (d *duplicateDetector) endDispute(j *job) {
	j.markedByOther = false
	d.disputed.set(j.Name, false)
}

func (d *duplicateDetector) repairedTooOften(j *job, now time.Time) bool {
	// A record that went missing, one that a peer took out, or our own write without a reply, is no sign of another install.
	if now.Before(d.lateWritesUntil) || j.onlyCreates() || j.mayHavePeers() {
		return false
	}
	r := d.repairs[j.Name]
	if !sameChanges(r.changes, j.Changes) {
		r = repair{changes: j.Changes}
	}
	r.times, r.at = r.times+1, now
	d.repairs[j.Name] = r
	if r.times <= maxRepairs {
		return false
	}
	delete(d.repairs, j.Name)
	return true
}
