package hook

import (
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"
)

const (
	// StatusPath is where the HTTP address serves a Status as JSON, to local callers only.
	StatusPath = "/queues"
	// maxTasksShown limits QueueStatus.Tasks.
	maxTasksShown = 10
)

// Status is what `signpost queue list` shows.
type Status struct {
	// Leading is false on a standby, which has no queues.
	Leading bool          `json:"leading"`
	Queues  []QueueStatus `json:"queues"`
	Hooks   []HookStatus  `json:"hooks"`
}

// QueueStatus describes one queue.
type QueueStatus struct {
	Name   string `json:"name"`
	Length int    `json:"length"`
	// Bytes is the size of the objects in its events.
	Bytes   int  `json:"bytes"`
	Running bool `json:"running"`
	// Tasks are the first few.
	Tasks []TaskStatus `json:"tasks"`
}

// TaskStatus describes one task of a queue.
type TaskStatus struct {
	Hook       string `json:"hook"`
	Binding    string `json:"binding"`
	Type       string `json:"type,omitempty"`
	WatchEvent string `json:"watchEvent,omitempty"`
}

// HookStatus describes one hook.
type HookStatus struct {
	Name    string     `json:"name"`
	LastRun *RunStatus `json:"lastRun,omitempty"`
}

// RunStatus describes a run that has ended.
type RunStatus struct {
	Binding string    `json:"binding"`
	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"`
	Result  string    `json:"result"`
	Error   string    `json:"error,omitempty"`
}

// statusOf takes a nil scheduler on a standby.
func statusOf(hooks []*hook, stats *runStats, s *scheduler) Status {
	status := Status{Leading: s != nil, Queues: []QueueStatus{}, Hooks: []HookStatus{}}
	for _, h := range hooks {
		status.Hooks = append(status.Hooks, HookStatus{Name: h.name, LastRun: stats.lastRun(h)})
	}
	if s != nil {
		for _, name := range slices.Sorted(maps.Keys(s.queues)) {
			status.Queues = append(status.Queues, s.queues[name].status())
		}
	}
	return status
}

// statusHandler refuses other machines, since an error quotes the hook's output.
func statusHandler(status func() Status) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !isLocalRequest(r) {
			http.Error(w, "the queues are shown only inside the pod; use kubectl exec or kubectl port-forward", http.StatusForbidden)
			return
		}
		writeJSON(w, status())
	}
}

func isLocalRequest(r *http.Request) bool {
	// A web page can reach a port-forward under its own domain name, so only localhost and addresses count.
	host := (&url.URL{Host: r.Host}).Hostname()
	if _, err := netip.ParseAddr(host); err != nil && host != "localhost" {
		return false
	}
	caller, err := netip.ParseAddrPort(r.RemoteAddr)
	listener, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if err != nil || !ok {
		return false
	}
	// A sidecar proxy forwards outside calls from a loopback address to the pod's address.
	return caller.Addr() == listener.AddrPort().Addr().Unmap() || caller.Addr().IsLoopback() && listener.IP.IsLoopback()
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // fails only if the caller has gone
}
