package zone

import (
	"slices"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Changed is a name that needs planning.
type Changed struct {
	Name record.Name
	// Namespace is that of the object which changed, if any. Namespaces take turns.
	Namespace string
}

// item is a name on its way through the writer.
type item struct {
	Changed
	// readsBefore is the number of full reads that had begun when the name was queued.
	readsBefore uint32
	// lookedUp is when the name was last read for the sake of its write.
	lookedUp time.Time
	// failures counts the failed requests that it was part of.
	failures uint8
	// drifted says that someone else changed the name, and markedByOther that they wrote a mark of our owner.
	drifted, markedByOther bool
	addedByOthers          []record.Datum
	// toldOf is the failure of the zone that the name's claims have heard of.
	toldOf claim.Reason
	// secondPlan says that the name is planned again only because it was just written.
	secondPlan bool
	// onTrial, if set, has the only wants to send, to learn whether the refused one is among them.
	onTrial []plan.Want
	// merges counts how often the name was queued again while it waited.
	merges uint32
	// early belongs to the writer, even while the item is queued.
	early *earlyPlan
}

// merge takes in what another item of the same name knows.
func (it *item) merge(o *item) {
	it.merges++
	it.readsBefore = min(it.readsBefore, o.readsBefore)
	it.failures = max(it.failures, o.failures)
	it.toldOf = ""
	it.drifted, it.markedByOther = it.drifted || o.drifted, it.markedByOther || o.markedByOther
	it.addedByOthers = append(it.addedByOthers, o.addedByOthers...)
	it.secondPlan = it.secondPlan && o.secondPlan
	if o.lookedUp.After(it.lookedUp) {
		it.lookedUp = o.lookedUp
	}
}

// queue is a set of names, served in turn by namespace. It is safe from any goroutine.
type queue struct {
	wake chan struct{}

	mu    sync.Mutex
	items map[record.Name]*item
	// front holds items that were taken and given back.
	front       []*item
	byNamespace map[string][]*item
	turns       []string
	reads       uint32
	// pushes counts additions. The writer is idle while idleAt equals it.
	pushes, idleAt uint64
}

func newQueue() *queue {
	return &queue{wake: make(chan struct{}, 1), items: map[record.Name]*item{}, byNamespace: map[string][]*item{}, pushes: 1}
}

// push adds names, if any, and wakes the writer.
func (q *queue) push(names ...Changed) {
	q.append(names)
	q.signal()
}

func (q *queue) append(names []Changed) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, name := range names {
		q.addLast(&item{Changed: name, readsBefore: q.reads})
	}
	q.pushes++
}

func (q *queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// pushItems adds items from the writer itself. fromFullRead says that the latest full read found them, and so is fresh for them.
func (q *queue) pushItems(items []*item, fromFullRead bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, it := range items {
		if it.readsBefore = q.reads; fromFullRead {
			it.readsBefore--
		}
		q.addLast(it)
		q.pushes++
	}
}

func (q *queue) addLast(it *item) {
	if !q.add(it) {
		return
	}
	if len(q.byNamespace[it.Namespace]) == 0 {
		q.turns = append(q.turns, it.Namespace)
	}
	q.byNamespace[it.Namespace] = append(q.byNamespace[it.Namespace], it)
}

// add indexes it, or merges it into the item that has its name and reports false.
func (q *queue) add(it *item) bool {
	if old := q.items[it.Name]; old != nil {
		old.merge(it)
		return false
	}
	q.items[it.Name] = it
	return true
}

// take removes up to n items.
func (q *queue) take(n int) (items []*item) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(items) < n && len(q.items) > 0 {
		it := q.next()
		delete(q.items, it.Name)
		items = append(items, it)
	}
	if len(items) > 0 && len(q.items) == 0 {
		q.items, q.front = map[record.Name]*item{}, nil // a map never shrinks
	}
	return items
}

// peek lists up to about n of the items that are taken next, with their counts of merges.
func (q *queue) peek(n int) (items []*item, merges []uint32) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, namespace := range q.turns[:min(n, len(q.turns))] {
		waiting := q.byNamespace[namespace]
		for _, it := range waiting[:min(n/len(q.turns)+1, len(waiting))] {
			items, merges = append(items, it), append(merges, it.merges)
		}
	}
	return items, merges
}

func (q *queue) next() (it *item) {
	if len(q.front) > 0 {
		it, q.front = q.front[0], q.front[1:]
		return it
	}
	namespace := q.turns[0]
	waiting := q.byNamespace[namespace]
	q.turns = q.turns[1:]
	if len(waiting) == 1 {
		delete(q.byNamespace, namespace)
	} else {
		q.byNamespace[namespace], q.turns = waiting[1:], append(q.turns, namespace)
	}
	return waiting[0]
}

// giveBack puts taken items before all others.
func (q *queue) giveBack(items []*item) {
	q.mu.Lock()
	defer q.mu.Unlock()
	items = slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return !q.add(it) })
	q.front = append(items, q.front...)
}

// queuedAgain reports whether a taken item's name is in the queue again, and then merges the two.
func (q *queue) queuedAgain(it *item) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.items[it.Name] != nil && !q.add(it)
}

// beginRead returns the number of the full read that starts now.
func (q *queue) beginRead() uint32 {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.reads++
	return q.reads
}

// notToldOf returns the names whose claims have not heard of reason, and notes that they now do.
func (q *queue) notToldOf(reason claim.Reason) (names []record.Name) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for name, it := range q.items {
		if it.toldOf != reason {
			it.toldOf, names = reason, append(names, name)
		}
	}
	return names
}

func (q *queue) size() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.items)
}

func (q *queue) version() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.pushes
}

func (q *queue) markIdle(version uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.idleAt = version
}

func (q *queue) idle() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.idleAt == q.pushes
}
