package zone

import (
	"maps"
	"slices"
	"sync"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// preview has the changes that a dry run kept back. It is safe from any goroutine.
type preview struct {
	mu     sync.Mutex
	byName map[record.Name][]Planned
}

// Planned is a change that a dry run kept back.
type Planned struct {
	// Name is the claimed name, which differs from the change's for a mark.
	Name record.Name
	record.Change
	Mark bool
	// Guarded says that the change is made only if the guard grants it.
	Guarded bool
}

// put replaces a name's changes, and reports whether they differ from the last.
func (p *preview) put(name record.Name, planned []Planned) (isNews bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	isNews = !slices.EqualFunc(p.byName[name], planned, func(a, b Planned) bool { return sameChange(a.Change, b.Change) })
	if p.byName == nil {
		p.byName = map[record.Name][]Planned{}
	}
	if p.byName[name] = planned; len(planned) == 0 {
		delete(p.byName, name)
	}
	return isNews
}

// Preview lists a dry run's changes by name.
func (w *Writer) Preview() (all []Planned) {
	w.preview.mu.Lock()
	defer w.preview.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(w.preview.byName)) {
		all = append(all, w.preview.byName[name]...)
	}
	return all
}

// recordDryRun keeps a job's changes for Preview, removals included, in place of sending them.
func (w *Writer) recordDryRun(j *job) {
	changes := j.Changes
	if len(j.Removals) > 0 {
		changes = w.planWith(j, slices.Concat(j.granted, j.Removals)).Changes
	}
	var planned []Planned
	for _, c := range changes {
		madeAnyway := slices.ContainsFunc(j.Changes, func(o record.Change) bool { return sameChange(c, o) })
		planned = append(planned, Planned{Name: j.Name, Change: c, Mark: w.isMark(c), Guarded: !madeAnyway})
	}
	if w.preview.put(j.Name, planned) {
		for _, c := range changes {
			w.config.Log.Info("dry run", "change", c.String())
		}
	}
	if len(j.Changes) > 0 {
		w.dropChanges(j, claim.Verdict{State: claim.Pending, Reason: claim.ReasonDryRun, Message: "a change is due, and --dry-run keeps it back"})
	}
}
