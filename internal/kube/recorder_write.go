package kube

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/base/text"
)

const (
	eventsPerSecond = 25
	eventBurst      = 100
	maxMessageBytes = 1024
	// sweepInterval is how often standing warnings are checked for being due.
	sweepInterval = time.Second
)

// run writes events for one term.
func (r *Recorder) run(term context.Context) {
	r.setLeading(true)
	defer r.setLeading(false)
	limiter := rate.NewLimiter(eventsPerSecond, eventBurst)
	sweep := time.NewTicker(sweepInterval)
	defer sweep.Stop()
	for term.Err() == nil {
		if e := r.next(); e != nil {
			written, err := r.write(term, e)
			r.scheduleNext(term, e, written, err)
			_ = limiter.Wait(term) // fails only when the term ends
			r.signal()
		}
		select {
		case <-term.Done():
		case <-r.wake:
		case <-sweep.C:
			r.sweep()
		}
	}
}

func (r *Recorder) setLeading(leading bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leading, r.oneOffs, r.successes = leading, nil, nil
}

func (r *Recorder) sweep() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for _, entries := range r.standing {
		for _, e := range entries {
			if !e.due.After(now) {
				r.announce(e)
			}
		}
	}
}

// next takes the most urgent entry, or nil. Successes wait for all warnings.
func (r *Recorder) next() (e *entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case len(r.oneOffs) > 0:
		e, r.oneOffs = r.oneOffs[0], r.oneOffs[1:]
	case r.warnings.Len() > 0:
		e, _ = r.warnings.Remove(r.warnings.Front()).(*entry)
		e.queued = nil
	case len(r.successes) > 0:
		e, r.successes = r.successes[0], r.successes[1:]
	}
	return e
}

// scheduleNext decides when e is written next.
func (r *Recorder) scheduleNext(term context.Context, e *entry, written time.Time, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err == nil:
		e.due, e.mustWrite, e.failures = written.Add(repeatInterval), false, 0
		return
	case term.Err() != nil:
		return
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) || apierrors.IsNotFound(err):
		e.due = time.Now().Add(repeatInterval)
		return
	case apierrors.IsForbidden(err):
		e.due = time.Now().Add(repeatInterval)
		if !r.forbidden {
			r.forbidden = true
			r.log.Warn("events are forbidden; carrying on without them. To see problems on the objects, allow get, create and patch on events", "error", err)
		}
	default:
		e.failures++
		e.due = time.Now().Add(fault.Backoff(time.Second, time.Minute, e.failures))
		r.log.Debug("cannot record an event", "kind", e.Kind, "namespace", e.Namespace, "name", e.Name, "error", err)
	}
	r.results.WithLabelValues("failed").Inc()
}

// write creates the entry's Event or counts it up, and says when it was last written.
func (r *Recorder) write(ctx context.Context, e *entry) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	now := time.Now()
	event := e.event(now)
	events := r.events.Events(event.Namespace)

	// Many roles may create and patch events but not read them; then a restart repeats warnings.
	old, err := events.Get(ctx, event.Name, metav1.GetOptions{})
	exists := err == nil
	if exists && !e.mustWrite && now.Sub(old.LastTimestamp.Time).Abs() < repeatInterval {
		return old.LastTimestamp.Time, nil
	}
	count := int32(2)
	if exists {
		count = old.Count + 1
	} else {
		_, err = events.Create(ctx, event, metav1.CreateOptions{})
	}
	if exists || apierrors.IsAlreadyExists(err) {
		patch := fmt.Appendf(nil, `{"count":%d,"lastTimestamp":%q}`, count, now.UTC().Format(time.RFC3339))
		_, err = events.Patch(ctx, event.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if err == nil {
		r.results.WithLabelValues("written").Inc()
	}
	return now, err
}

// event is named for its cause, so that any process finds what another wrote.
func (n note) event(now time.Time) *corev1.Event {
	prefix := strings.TrimRight(n.Name[:min(len(n.Name), 200)], ".-")
	if len(validation.IsDNS1123Subdomain(prefix)) > 0 {
		prefix = "signpost"
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{n.Kind, n.Name, string(n.UID), n.eventType, n.Reason, problem.Cause(n.Message)}))
	return &corev1.Event{
		ObjectMeta:          metav1.ObjectMeta{Name: fmt.Sprintf("%s.%x", prefix, sum[:8]), Namespace: cmp.Or(n.Namespace, metav1.NamespaceDefault)},
		InvolvedObject:      corev1.ObjectReference{APIVersion: n.APIVersion, Kind: n.Kind, Namespace: n.Namespace, Name: n.Name, UID: n.UID},
		Type:                n.eventType,
		Reason:              n.Reason,
		Message:             text.Shorten(n.Message, maxMessageBytes),
		Source:              corev1.EventSource{Component: "signpost"},
		ReportingController: "signpost",
		FirstTimestamp:      metav1.NewTime(now),
		LastTimestamp:       metav1.NewTime(now),
		Count:               1,
	}
}
