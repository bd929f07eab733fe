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

// object is one version of a watched object. Monitors of one feed share its JSON.
type object struct {
	key     types.NamespacedName
	uid     types.UID
	version string
	secret  bool
	json    json.RawMessage
}

// known is what a monitor remembers of an object.
type known struct {
	item
	from    part
	uid     types.UID
	version string
}

// phase says what a monitor does with events.
type phase int

const (
	// Before its Synchronization has started, the objects in that will say it all.
	dropping phase = iota
	holding
	delivering
)

// monitor keeps the snapshot of one kubernetes binding and turns changes into tasks.
type monitor struct {
	*watchBinding
	hook *hook
	// own is the binding's queue, and main the one for Synchronizations.
	own, main *queue
	overflows prometheus.Counter

	mu      sync.Mutex
	objects map[types.NamespacedName]known
	phase   phase
	held    []*task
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
	return []*task{{hook: m.hook, binding: &m.binding, cause: typeSynchronization, monitor: m, done: m.release}}
}

// synchronize returns the snapshot for a Synchronization, and holds the events that follow it.
func (m *monitor) synchronize() []item {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.holdEvents {
		m.phase, m.held = holding, nil
	}
	return m.items()
}

func (m *monitor) release() {
	m.mu.Lock()
	defer m.mu.Unlock()
	held := m.held
	m.phase, m.held = delivering, nil
	for _, t := range held {
		m.deliver(t)
	}
}

func (m *monitor) snapshot() []item {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.items()
}

func (m *monitor) items() []item {
	items := make([]item, 0, len(m.objects))
	for _, key := range slices.SortedFunc(maps.Keys(m.objects), compareKeys) {
		items = append(items, m.objects[key].item)
	}
	return items
}

func compareKeys(a, b types.NamespacedName) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// view is o as the binding shows it. It says false if the filter fails.
func (m *monitor) view(ctx context.Context, o object) (shown item, ok bool) {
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

func (m *monitor) put(ctx context.Context, from part, o object) {
	shown, ok := m.view(ctx, o)
	if !ok {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	old, had := m.objects[o.key]
	m.objects[o.key] = known{shown, from, o.uid, o.version}
	switch {
	case !had:
		m.emit(added, shown)
	case old.uid != o.uid: // replaced while the watch was broken
		m.emit(deleted, old.item)
		m.emit(added, shown)
	case old.version != o.version && (m.filter == nil || !bytes.Equal(old.FilterResult, shown.FilterResult)):
		m.emit(modified, shown)
	}
}

func (m *monitor) remove(ctx context.Context, o object) {
	shown, ok := m.view(ctx, o)
	m.mu.Lock()
	defer m.mu.Unlock()
	old, had := m.objects[o.key]
	if !had {
		return
	}
	if !ok {
		shown = old.item
	}
	delete(m.objects, o.key)
	m.emit(deleted, shown)
}

// keepOnly removes the objects that came from one watch and are not among present.
func (m *monitor) keepOnly(from part, present map[types.NamespacedName]bool) {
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
		m.emit(deleted, m.objects[key].item)
		delete(m.objects, key)
	}
}

func (m *monitor) emit(event watchEvent, shown item) {
	if slices.Contains(m.events, event) {
		m.deliver(&task{hook: m.hook, binding: &m.binding, cause: typeEvent, monitor: m, event: event, item: shown})
	}
}

func (m *monitor) deliver(t *task) {
	switch {
	case m.phase == holding:
		m.held = append(m.held, t)
	case m.phase == delivering && !m.own.offer(t):
		m.overflows.Inc()
		m.hook.log.Warn("too many events are waiting; dropping them and synchronizing the binding again, as after a restart", "binding", m.name, "queue", m.queue, "limit", maxWaitingEvents)
		m.main.push(m.restart()...)
	}
}
