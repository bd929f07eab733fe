package hook

import (
	"encoding/json"
	"slices"
)

// bindingContext is one element of the array in BINDING_CONTEXT_PATH.
type bindingContext struct {
	Binding    string      `json:"binding"`
	Type       contextType `json:"type,omitempty"`
	GroupName  string      `json:"groupName,omitempty"`
	WatchEvent watchEvent  `json:"watchEvent,omitempty"`
	contextObject
	FromVersion string                     `json:"fromVersion,omitempty"`
	ToVersion   string                     `json:"toVersion,omitempty"`
	Review      json.RawMessage            `json:"review,omitempty"`
	Objects     []contextObject            `json:"objects,omitzero"`
	Snapshots   map[string][]contextObject `json:"snapshots,omitempty"`
}

// contextObject is an object as it appears in a context: whole, filtered, or both.
type contextObject struct {
	Object       json.RawMessage `json:"object,omitempty"`
	FilterResult json.RawMessage `json:"filterResult,omitempty"`
}

type contextType string

const (
	typeStartup         contextType = ""
	typeSchedule        contextType = "Schedule"
	typeSynchronization contextType = "Synchronization"
	typeEvent           contextType = "Event"
	typeGroup           contextType = "Group"
	typeValidating      contextType = "Validating"
	typeMutating        contextType = "Mutating"
	typeConversion      contextType = "Conversion"
)

// task is one reason to run a hook.
type task struct {
	hook        *hook
	binding     *binding
	contextType contextType
	monitor     *monitor // of a Synchronization or an Event
	event       watchEvent
	object      contextObject
	// dropped marks an event of the current run that must not be retried, because its binding passed a limit.
	dropped bool
	// done, if set, is called when the task has succeeded or was allowed to fail.
	done func()
}

// size is the number of bytes of JSON that the task keeps in memory.
func (t *task) size() int { return len(t.object.Object) + len(t.object.FilterResult) }

// runsAlone says that no later task may join a run that starts with t.
func (t *task) runsAlone() bool {
	return t.contextType == typeStartup || t.contextType == typeSynchronization && t.binding.group == ""
}

// contextsOf builds the contexts of one run, with current snapshots. Adjacent tasks of one group give one context.
func contextsOf(batch []*task, monitors map[*watchBinding]*monitor) []bindingContext {
	snapshots := map[*monitor][]contextObject{}
	for _, t := range batch {
		if t.contextType == typeSynchronization {
			snapshots[t.monitor] = t.monitor.synchronize()
		}
	}
	var contexts []bindingContext
	for i, t := range batch {
		c := bindingContext{Binding: t.binding.name, Type: t.contextType}
		switch group := t.binding.group; {
		case group != "" && i+1 < len(batch) && batch[i+1].binding.group == group:
			continue
		case group != "":
			c.Type, c.GroupName = typeGroup, group
		case t.contextType == typeSynchronization:
			c.Objects = snapshots[t.monitor]
		case t.contextType == typeEvent:
			c.WatchEvent, c.contextObject = t.event, t.object
		}
		c.Snapshots = snapshotsFor(t.binding, monitors, snapshots)
		contexts = append(contexts, c)
	}
	return contexts
}

// snapshotsFor returns the snapshots that b includes, by binding name. It takes each from taken,
// or else from its monitor and adds it to taken, so that all contexts of a run agree.
func snapshotsFor(b *binding, monitors map[*watchBinding]*monitor, taken map[*monitor][]contextObject) map[string][]contextObject {
	snapshots := map[string][]contextObject{}
	for _, included := range b.snapshots {
		m := monitors[included]
		if taken[m] == nil {
			taken[m] = m.snapshot()
		}
		if earlier := snapshots[included.name]; earlier == nil {
			snapshots[included.name] = taken[m]
		} else { // unnamed bindings of one group share their default name
			snapshots[included.name] = append(slices.Clip(earlier), taken[m]...)
		}
	}
	return snapshots
}
