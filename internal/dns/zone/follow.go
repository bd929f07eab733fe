package zone

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// FollowAddress makes a writer that goes on from where last has stopped, and only
// changes the addresses in records that exist. It calls foreignWrite, before it
// writes again, when it finds that someone else has changed a name with our mark.
// It returns nil if last has never read the zone, and so cannot tell.
func FollowAddress(last *Writer, claims Claims, foreignWrite func()) *Writer {
	if !last.copy.loaded {
		return nil
	}
	cfg := last.config
	cfg.Claims, cfg.Guard = claims, noRemovals{}
	w := New(cfg)
	w.copy, w.rules, w.foreignWrite, w.synced = last.copy, last.rules, foreignWrite, true
	return w
}

// onlyMovesAddresses reports whether a job does nothing but update A and AAAA sets, with their marks.
func (w *Writer) onlyMovesAddresses(j *job) bool {
	changes := slices.DeleteFunc(slices.Clone(j.Changes), w.isMark)
	return len(changes) > 0 && !slices.ContainsFunc(changes, func(c record.Change) bool {
		return c.Old == nil || c.New == nil || c.New.Type != record.A && c.New.Type != record.AAAA
	})
}

// noRemovals is a Guard that grants nothing.
type noRemovals struct{}

func (noRemovals) Request(record.Name, []plan.Removal, bool) bool { return false }
func (noRemovals) Withdraw(record.Name)                           {}
func (noRemovals) Suspend(record.Name)                            {}
func (noRemovals) Done(record.Name, bool)                         {}
func (noRemovals) Waiting() bool                                  { return false }
func (noRemovals) Started(bool)                                   {}
