package kube

import (
	"container/list"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/base/problem"
)

const (
	// repeatInterval is half the time for which the API server keeps an event.
	repeatInterval = 30 * time.Minute
	// maxQueued bounds the waiting one-off events of each type. Standing
	// warnings are never dropped: each waits at most once.
	maxQueued = 500
	// maxRemembered is how many past events are remembered, so that a repeat of one can be left out.
	maxRemembered = 4096
)

// Ref is the object that an event is about. Without the UID, kubectl describe
// does not show the event.
type Ref struct {
	APIVersion, Kind string
	Namespace, Name  string
	UID              types.UID
}

// RefTo refers to an object of the given kind.
func RefTo(gvk schema.GroupVersionKind, o client.Object) Ref {
	return Ref{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind, Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID()}
}

// Warning is something that stays wrong until it is mended.
type Warning struct{ Reason, Message string }

// subject is an object without its UID, which a caller no longer knows once it is gone.
type subject struct{ kind, namespace, name string }

func (r Ref) subject() subject { return subject{r.Kind, r.Namespace, r.Name} }

// note is the content of an event. Equal notes are one Event in the cluster.
type note struct {
	Ref
	eventType string
	Warning
}

// entry is a note on its way to the cluster. The Recorder's lock guards it.
type entry struct {
	note
	key string // of a standing warning
	// since is when the object first had a standing warning with this reason. announced says that its grace is over.
	since     time.Time
	announced bool
	// mustWrite says to write the note even if the cluster has a recent Event for it.
	mustWrite bool
	due       time.Time     // when a standing warning is to be written next
	queued    *list.Element // in Recorder.warnings
	failures  int
}

// Recorder writes events. No method blocks. Only the leader writes, but a
// standby keeps track of standing warnings for when it takes over. The zero
// value records nothing.
type Recorder struct {
	events  coreclient.EventsGetter
	log     *slog.Logger
	results *prometheus.CounterVec
	wake    chan struct{}

	mu        sync.Mutex
	leading   bool
	standing  map[subject][]*entry
	warnings  list.List // of *entry: standing warnings that are due
	oneOffs   []*entry
	successes []*entry
	latest    *lru.Cache  // each subject's latest one-off event, with its time
	ended     *lru.Cache  // standing warnings that have been cleared
	forbidden bool        // whether the log has said that events are forbidden
	past      []pastEvent // failures that are over, oldest first
}

type pastEvent struct {
	note
	at time.Time
}

func newRecorder(events coreclient.EventsGetter, log *slog.Logger, registry prometheus.Registerer) *Recorder {
	r := &Recorder{
		events: events, log: log, wake: make(chan struct{}, 1),
		standing: map[subject][]*entry{}, latest: lru.New(maxRemembered), ended: lru.New(maxRemembered),
		results: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "signpost_events_total", Help: "Kubernetes events by result: written, dropped under load, or failed.",
		}, []string{"result"}),
	}
	registry.MustRegister(r.results)
	return r
}

// Normal records a success, unless it repeats the object's latest event.
func (r *Recorder) Normal(ref Ref, reason, message string) {
	r.once(note{ref, corev1.EventTypeNormal, Warning{reason, message}}, &r.successes)
}

// Warn records a failure that is over, unless it repeats the object's latest event.
func (r *Recorder) Warn(ref Ref, reason, message string) {
	r.once(note{ref, corev1.EventTypeWarning, Warning{reason, message}}, &r.oneOffs)
}

func (r *Recorder) once(n note, queue *[]*entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.leading {
		return
	}
	if n.eventType == corev1.EventTypeWarning {
		r.rememberPast(n)
	}
	if value, ok := r.latest.Get(n.subject()); ok {
		if last, _ := value.(pastEvent); last.note == n && time.Since(last.at) < repeatInterval {
			return
		}
	}
	if len(*queue) >= maxQueued {
		r.results.WithLabelValues("dropped").Inc()
		return
	}
	r.latest.Add(n.subject(), pastEvent{n, time.Now()})
	*queue = append(*queue, &entry{note: n, mustWrite: true})
	r.signal()
}

// SetWarnings replaces the object's standing warnings under key, which keeps
// apart the parts that report on one object. New ones are recorded now, or after
// problem.Grace if they commonly settle, and all again every 30 minutes. A new
// wording of the same cause is no new warning. With none, the key is cleared.
// It says whether a warning ended that had outlasted its grace, which is when a
// caller may want to record a recovery.
func (r *Recorder) SetWarnings(ref Ref, key string, warnings ...Warning) (ended bool) {
	if r.events == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	now, before := time.Now(), r.standing[ref.subject()]
	entries := slices.DeleteFunc(slices.Clone(before), func(e *entry) bool { return e.key == key })
	for _, w := range warnings {
		e := &entry{note: note{ref, corev1.EventTypeWarning, w}, key: key, since: now}
		sameReason := func(o *entry) bool { return o.key == key && o.Ref == ref && o.Reason == w.Reason }
		sameCause := func(o *entry) bool {
			return sameReason(o) && (o.Message == w.Message || problem.Cause(o.Message) == problem.Cause(w.Message))
		}
		if slices.ContainsFunc(entries, sameCause) {
			continue
		}
		if i := slices.IndexFunc(before, sameCause); i >= 0 {
			entries = append(entries, before[i])
			continue
		}
		if i := slices.IndexFunc(before, sameReason); i >= 0 {
			e.since = before[i].since
		}
		_, e.mustWrite = r.ended.Get(e.note)
		entries = append(entries, e)
		if e.due = e.graceEnd(); !e.due.After(now) {
			r.announce(e)
		}
	}
	for _, e := range before {
		if !slices.Contains(entries, e) {
			ended = r.clear(e) || ended
		}
	}
	r.setStanding(ref.subject(), entries)
	return ended
}

// graceEnd is when a standing warning is first written.
func (e *entry) graceEnd() time.Time {
	if problem.Settles(e.Reason) {
		return e.since.Add(problem.Grace)
	}
	return e.since
}

func (r *Recorder) setStanding(object subject, entries []*entry) {
	if len(entries) == 0 {
		delete(r.standing, object)
	} else {
		r.standing[object] = entries
	}
}

// announce has a standing warning written. After the first time, a success is recorded even if it repeats the last one.
func (r *Recorder) announce(e *entry) {
	if !e.announced {
		e.announced = true
		r.latest.Remove(e.subject())
	}
	r.enqueue(e)
}

// Forget clears all standing warnings of an object that is gone. It reads only
// the kind, namespace and name of ref.
func (r *Recorder) Forget(ref Ref) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.standing[ref.subject()] {
		r.clear(e)
	}
	delete(r.standing, ref.subject())
	r.past = slices.DeleteFunc(r.past, func(s pastEvent) bool { return s.subject() == ref.subject() })
}

func (r *Recorder) clear(e *entry) (wasAnnounced bool) {
	if r.leading && e.announced {
		r.ended.Add(e.note, nil)
	}
	r.dequeue(e)
	return e.announced
}

func (r *Recorder) dequeue(e *entry) {
	if e.queued != nil {
		r.warnings.Remove(e.queued)
		e.queued = nil
	}
}

func (r *Recorder) enqueue(e *entry) {
	if e.queued == nil {
		e.queued = r.warnings.PushBack(e)
		r.signal()
	}
}

func (r *Recorder) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}
