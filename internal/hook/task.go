package hook

import "encoding/json"

// bindingContext is one element of the array in BINDING_CONTEXT_PATH.
type bindingContext struct {
	Binding    string      `json:"binding"`
	Type       contextType `json:"type,omitempty"`
	GroupName  string      `json:"groupName,omitempty"`
	WatchEvent watchEvent  `json:"watchEvent,omitempty"`
	item
	Objects   []item            `json:"objects,omitzero"`
	Snapshots map[string][]item `json:"snapshots,omitempty"`
}

// item is an object as a binding shows it.
type item struct {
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
)

// task is one reason to run a hook.
type task struct {
	hook    *hook
	binding *binding
	cause   contextType
	monitor *monitor // of a Synchronization or an Event
	event   watchEvent
	item    item
	// done, if set, is called when the task has succeeded or was allowed to fail.
	done func()
}

// runsAlone says that no later task may join a run that starts with t.
func (t *task) runsAlone() bool {
	return t.cause == typeStartup || t.cause == typeSynchronization && t.binding.group == ""
}

// contextsOf describes a batch as of now. Of adjacent tasks of one group, the last stands for all.
func contextsOf(batch []*task, monitors map[*watchBinding]*monitor) []bindingContext {
	snapshots := map[*monitor][]item{}
	for _, t := range batch {
		if t.cause == typeSynchronization {
			snapshots[t.monitor] = t.monitor.synchronize()
		}
	}
	var contexts []bindingContext
	for i, t := range batch {
		c := bindingContext{Binding: t.binding.name, Type: t.cause, Snapshots: map[string][]item{}}
		switch group := t.binding.group; {
		case group != "" && i+1 < len(batch) && batch[i+1].binding.group == group:
			continue
		case group != "":
			c.Type, c.GroupName = typeGroup, group
		case t.cause == typeSynchronization:
			c.Objects = snapshots[t.monitor]
		case t.cause == typeEvent:
			c.WatchEvent, c.item = t.event, t.item
		}
		for _, b := range t.binding.snapshots {
			m := monitors[b]
			if snapshots[m] == nil {
				snapshots[m] = m.snapshot()
			}
			if earlier := c.Snapshots[b.name]; earlier == nil {
				c.Snapshots[b.name] = snapshots[m]
			} else { // unnamed bindings of one group share their default name
				c.Snapshots[b.name] = append(earlier[:len(earlier):len(earlier)], snapshots[m]...)
			}
		}
		contexts = append(contexts, c)
	}
	return contexts
}
