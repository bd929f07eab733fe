package hook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
)

// object is one version of a watched object. The monitors of one sharedWatch share its JSON.
type object struct {
	key     types.NamespacedName
	uid     types.UID
	version string
	secret  bool
	// terminating says that the object has a deletionTimestamp.
	terminating bool
	json        json.RawMessage
}

// cachedObject is what a monitor remembers of an object.
type cachedObject struct {
	contextObject
	from    watchRequest
	uid     types.UID
	version string
}

// phase says what a monitor does with events.
type phase int

const (
	// dropping: a Synchronization is still to start, and its objects will include the change.
	dropping phase = iota
	// holding: the Synchronization has started, and events wait until it has succeeded.
	holding
	// delivering: events go to the queue.
	delivering
)

// monitor keeps the snapshot of one kubernetes binding and turns changes into tasks.
type monitor struct {
	*watchBinding
	hook *hook
	// These three are nil in a monitor that only keeps a snapshot, and is never started.
	eventQueue, syncQueue *queue
	overflows             prometheus.Counter

	mu      sync.Mutex
	objects map[types.NamespacedName]cachedObject
	phase   phase
	held    []*task
	// heldSize measures the events since the Synchronization started. Once it is over the limit, held stays empty.
	heldSize backlog
}

func newMonitor(h *hook, b *watchBinding) *monitor {
	return &monitor{watchBinding: b, hook: h, objects: map[types.NamespacedName]cachedObject{}}
}

// start begins to make tasks. It returns the first Synchronization, if the binding wants one.
func (m *monitor) start() []*task {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.restart()
}

func (m *monitor) restart() []*task {
	if m.phase, m.held = delivering, nil; m.holdEvents {
		m.phase = dropping
	}
	if !m.runOnSync {
		return nil
	}
	return []*task{{hook: m.hook, binding: &m.binding, contextType: typeSynchronization, monitor: m, done: m.deliverHeld}}
}

// synchronize returns the snapshot for a Synchronization, and holds the events that follow it.
func (m *monitor) synchronize() []contextObject {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.holdEvents {
		m.phase, m.held, m.heldSize = holding, nil, backlog{}
	}
	return m.sortedObjects()
}

// deliverHeld is called when the Synchronization has succeeded.
func (m *monitor) deliverHeld() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.heldSize.overLimit() {
		m.synchronizeAgain()
		return
	}
	held := m.held
	m.phase, m.held = delivering, nil
	for _, t := range held {
		m.deliver(t)
	}
}

func (m *monitor) snapshot() []contextObject {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.sortedObjects()
}

func (m *monitor) sortedObjects() []contextObject {
	items := make([]contextObject, 0, len(m.objects))
	for _, key := range slices.SortedFunc(maps.Keys(m.objects), compareKeys) {
		items = append(items, m.objects[key].contextObject)
	}
	return items
}

func compareKeys(a, b types.NamespacedName) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// toContextObject applies jqFilter and keepFullObjectsInMemory. It returns false if the filter fails.
func (m *monitor) toContextObject(ctx context.Context, o object) (shown contextObject, ok bool) {
	if m.keepObjects {
		shown.Object = o.json
	}
	if m.filter == nil {
		return shown, true
	}
	var err error
	if shown.FilterResult, err = m.filter.apply(ctx, o); err != nil && ctx.Err() == nil {
		m.hook.log.Warn("skipping a change to an object", "binding", m.name, "namespace", o.key.Namespace, "name", o.key.Name, "error", err)
	}
	return shown, err == nil
}

func (m *monitor) put(ctx context.Context, from watchRequest, o object) {
	shown, ok := m.toContextObject(ctx, o)
	if !ok {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	old, had := m.objects[o.key]
	m.objects[o.key] = cachedObject{shown, from, o.uid, o.version}
	switch {
	case !had:
		m.emit(added, shown)
	case old.uid != o.uid: // replaced while the watch was broken
		m.emit(deleted, old.contextObject)
		m.emit(added, shown)
	case old.version != o.version && (m.filter == nil || !bytes.Equal(old.FilterResult, shown.FilterResult)):
		m.emit(modified, shown)
	}
}

func (m *monitor) remove(ctx context.Context, o object) {
	shown, ok := m.toContextObject(ctx, o)
	m.mu.Lock()
	defer m.mu.Unlock()
	old, had := m.objects[o.key]
	if !had {
		return
	}
	if !ok {
		shown = old.contextObject
	}
	delete(m.objects, o.key)
	m.emit(deleted, shown)
}

// removeMissing reports as deleted the objects that came from one request and are not in present.
func (m *monitor) removeMissing(from watchRequest, present map[types.NamespacedName]bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var gone []types.NamespacedName
	for key, old := range m.objects {
		if old.from == from && !present[key] {
			gone = append(gone, key)
		}
	}
	slices.SortFunc(gone, compareKeys)
	for _, key := range gone {
		m.emit(deleted, m.objects[key].contextObject)
		delete(m.objects, key)
	}
}

// forgetNamespace takes a namespace's objects out of the snapshot. They still exist, so it reports nothing.
func (m *monitor) forgetNamespace(namespace string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.objects, func(key types.NamespacedName, _ cachedObject) bool { return key.Namespace == namespace })
}

func (m *monitor) emit(event watchEvent, shown contextObject) {
	if slices.Contains(m.events, event) {
		m.deliver(&task{hook: m.hook, binding: &m.binding, contextType: typeEvent, monitor: m, event: event, object: shown})
	}
}

func (m *monitor) deliver(t *task) {
	switch {
	case m.phase == holding:
		m.held, m.heldSize = append(m.held, t), m.heldSize.plus(t)
		if m.heldSize.overLimit() {
			m.held = nil
		}
	case m.phase == delivering && !m.eventQueue.pushEvent(t):
		m.synchronizeAgain()
	}
}

// synchronizeAgain makes up for events that were dropped at a limit.
func (m *monitor) synchronizeAgain() {
	m.overflows.Inc()
	m.hook.log.Warn("too many events are waiting; dropping them and starting the binding again, as after a restart",
		"binding", m.name, "queue", m.queue, "maxEvents", maxBindingEvents, "maxBytes", maxBindingBytes)
	m.syncQueue.push(m.restart()...)
}
