package zone

import (
	"slices"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Cause says why a name is dirty, which decides how its removal is guarded.
type Cause uint8

// The causes.
const (
	// Changed is any change that takes no claim away.
	Changed Cause = iota
	// found is a mark that a read turned up.
	found
	// Vanished is a claim that is gone without its deletion having been seen.
	Vanished
	// Deleted is a claim that was seen to go.
	Deleted
	// Lifted is the end of a record that was meant to be temporary.
	Lifted
)

func (c Cause) unseen() bool { return c == found || c == Vanished }

// Dirty is a name that needs planning.
type Dirty struct {
	Name record.Name
	// Lane groups the names of one tenant. Lanes take turns.
	Lane  string
	Cause Cause
}

// item is a dirty name on its way through the writer.
type item struct {
	Dirty
	// epoch is the number of full reads that had begun when the name was queued.
	epoch uint32
	// strikes counts the failed requests that it was part of.
	strikes uint8
	// drifted and intruded say that someone else changed it, and wrote a mark of our owner.
	drifted, intruded bool
	looked            time.Time
	blamed            claim.Reason
	// second says that the name is planned again only because it was just written.
	second bool
	// only, if set, has the wants to try, to learn whether the refused one is among them.
	only []plan.Want
	// merges counts how often the name was made dirty again while it was queued.
	merges uint32
	// draft belongs to the writer, even while the item is queued.
	draft draft
}

// queue is a set of dirty names, served in turn by lane.
type queue struct {
	wake chan struct{}

	mu    sync.Mutex
	items map[record.Name]*item
	// front holds items that were taken and given back.
	front []*item
	lanes map[string][]*item
	turns []string
	// unseen counts the items that may turn out to be orphans nobody saw go.
	unseen int
	epoch  uint32
	// pushes counts calls of push; the writer is idle while rested equals it.
	pushes, rested uint64
}

func newQueue() *queue {
	return &queue{wake: make(chan struct{}, 1), items: map[record.Name]*item{}, lanes: map[string][]*item{}, pushes: 1}
}

// push adds names, if any, and wakes the writer.
func (q *queue) push(names ...Dirty) {
	q.mu.Lock()
	for _, d := range names {
		q.addLast(&item{Dirty: d, epoch: q.epoch})
	}
	q.pushes++
	q.mu.Unlock()
	q.signal()
}

func (q *queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// pushOwn adds items from the writer itself. full says that the current full read turned them up, and so covers them.
func (q *queue) pushOwn(items []*item, full bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, it := range items {
		if it.epoch = q.epoch; full {
			it.epoch--
		}
		q.addLast(it)
		q.pushes++
	}
}

func (q *queue) addLast(it *item) {
	if !q.add(it) {
		return
	}
	if len(q.lanes[it.Lane]) == 0 {
		q.turns = append(q.turns, it.Lane)
	}
	q.lanes[it.Lane] = append(q.lanes[it.Lane], it)
}

// add indexes it, or merges it into the item that has its name and reports false.
func (q *queue) add(it *item) bool {
	old := q.items[it.Name]
	if old == nil {
		q.items[it.Name] = it
		q.count(it, 1)
		return true
	}
	old.merges++
	q.count(old, -1)
	if it.Cause > found || old.Cause == Changed {
		old.Cause = it.Cause
	}
	q.count(old, 1)
	old.epoch, old.strikes, old.blamed = min(old.epoch, it.epoch), max(old.strikes, it.strikes), ""
	old.drifted, old.intruded = old.drifted || it.drifted, old.intruded || it.intruded
	old.second = old.second && it.second
	if it.looked.After(old.looked) {
		old.looked = it.looked
	}
	return false
}

func (q *queue) count(it *item, delta int) {
	if it.Cause.unseen() {
		q.unseen += delta
	}
}

// take removes up to n items.
func (q *queue) take(n int) (items []*item) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(items) < n && len(q.items) > 0 {
		it := q.next()
		delete(q.items, it.Name)
		q.count(it, -1)
		items = append(items, it)
	}
	if len(items) > 0 && len(q.items) == 0 {
		q.items, q.front = map[record.Name]*item{}, nil // a map never shrinks
	}
	return items
}

func (q *queue) next() (it *item) {
	if len(q.front) > 0 {
		it, q.front = q.front[0], q.front[1:]
		return it
	}
	lane := q.turns[0]
	waiting := q.lanes[lane]
	if q.turns = q.turns[1:]; len(waiting) == 1 {
		delete(q.lanes, lane)
	} else {
		q.lanes[lane], q.turns = waiting[1:], append(q.turns, lane)
	}
	return waiting[0]
}

// snapshot is a queued item as it was at one moment.
type snapshot struct {
	item   *item
	merges uint32
}

// upcoming lists about n of the items that are taken next. They stay queued.
func (q *queue) upcoming(n int) (all []snapshot) {
	q.mu.Lock()
	defer q.mu.Unlock()
	note := func(items []*item, most int) {
		for _, it := range items[:min(most, len(items))] {
			all = append(all, snapshot{it, it.merges})
		}
	}
	note(q.front, n)
	for _, lane := range q.turns[:min(n, len(q.turns))] {
		note(q.lanes[lane], max(1, n/len(q.turns)))
	}
	return all
}

// giveBack puts taken items before all others.
func (q *queue) giveBack(items []*item) {
	q.mu.Lock()
	defer q.mu.Unlock()
	items = slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return !q.add(it) })
	q.front = append(items, q.front...)
}

// supersedes reports whether a taken item's name is dirty again, and then merges the two.
func (q *queue) supersedes(it *item) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.items[it.Name] != nil && !q.add(it)
}

// beginRead returns the number of the full read that starts now.
func (q *queue) beginRead() uint32 {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.epoch++
	return q.epoch
}

// blame returns the names that have not been told of reason yet.
func (q *queue) blame(reason claim.Reason) (names []record.Name) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for name, it := range q.items {
		if it.blamed != reason {
			it.blamed, names = reason, append(names, name)
		}
	}
	return names
}

func (q *queue) size() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.items)
}

// surveying reports whether the count of unseen orphans may still grow.
func (q *queue) surveying() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.unseen > 0
}

func (q *queue) version() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.pushes
}

func (q *queue) rest(version uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.rested = version
}

func (q *queue) idle() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.rested == q.pushes
}
