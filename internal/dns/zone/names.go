package zone

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/guard"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// nameSets is what the writer remembers of each name's last plan.
type nameSets struct {
	// owned has the names with our mark.
	owned nameSet
	// lackEvidence has those whose plan may change once more objects can be read.
	lackEvidence nameSet
	// awaitAddress has those that cannot be decided before the public address has been looked up.
	awaitAddress nameSet
	// mayHavePeers has those that are shared and checked.
	mayHavePeers nameSet
	// created counts the names that were made lately, the last at lastCreated.
	created     int
	lastCreated time.Time

	// unclaimed has the owned names that nothing asks for. Other goroutines read it, under mu.
	mu        sync.Mutex
	unclaimed nameSet
}

type nameSet map[record.Name]struct{}

func (s nameSet) has(name record.Name) bool {
	_, ok := s[name]
	return ok
}

func (s nameSet) set(name record.Name, member bool) {
	if member {
		s[name] = struct{}{}
	} else {
		delete(s, name)
	}
}

func newNameSets() *nameSets {
	return &nameSets{owned: nameSet{}, lackEvidence: nameSet{}, awaitAddress: nameSet{}, mayHavePeers: nameSet{}, unclaimed: nameSet{}}
}

// planned takes in a job whose changes are still to be made.
func (n *nameSets) planned(j *job) {
	n.lackEvidence.set(j.Name, j.LacksEvidence)
	n.awaitAddress.set(j.Name, j.Undecided && j.AwaitsAddress)
	if j.Owned && !j.onlyCreates() {
		n.owned.set(j.Name, true)
	}
}

// finished takes in a job whose changes have been made.
func (n *nameSets) finished(j *job, now time.Time) {
	if j.Owned && j.onlyCreates() && !n.owned.has(j.Name) {
		n.created, n.lastCreated = n.created+1, now
	}
	n.owned.set(j.Name, j.Owned)
	if unclaimed := j.Owned && len(j.Wants) == 0; unclaimed != n.isUnclaimed(j.Name) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.unclaimed.set(j.Name, unclaimed)
	}
}

func (n *nameSets) isUnclaimed(name record.Name) bool { return n.unclaimed.has(name) }

// Unclaimed lists, in no order, the names that have our mark and that nothing asks for.
func (w *Writer) Unclaimed() []record.Name {
	w.names.mu.Lock()
	defer w.names.mu.Unlock()
	return slices.Collect(maps.Keys(w.names.unclaimed))
}

func (n *nameSets) noneCreatedLately(now time.Time) bool {
	return n.created > 0 && now.Sub(n.lastCreated) >= guard.BurstGap
}
