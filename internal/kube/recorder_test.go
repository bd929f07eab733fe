package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/signpost-dev/signpost/internal/base/problem"
)

// eventStore plays the API server for recorders, and takes their log.
type eventStore struct {
	coreclient.EventInterface
	t *testing.T

	mu     sync.Mutex
	events map[string]*corev1.Event
	writes []string // "REASON xCOUNT"
	fault  error
	log    string
}

func (s *eventStore) Events(string) coreclient.EventInterface { return s }

func (s *eventStore) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log += string(p)
	return len(p), nil
}

func (s *eventStore) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Event, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fault == nil && s.events[name] == nil {
		return nil, errNotFound
	}
	return s.events[name].DeepCopy(), s.fault
}

func (s *eventStore) Create(_ context.Context, e *corev1.Event, _ metav1.CreateOptions) (*corev1.Event, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fault == nil {
		s.events[e.Name] = e
		s.writes = append(s.writes, e.Reason+" x1")
	}
	return e, s.fault
}

func (s *eventStore) Patch(_ context.Context, name string, _ types.PatchType, patch []byte, _ metav1.PatchOptions, _ ...string) (*corev1.Event, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.events[name]
	err := json.Unmarshal(patch, e)
	s.writes = append(s.writes, fmt.Sprintf("%s x%d", e.Reason, e.Count))
	return e, err
}

func (s *eventStore) suffer(fault error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

func (s *eventStore) recorder() *Recorder {
	return newRecorder(s, slog.New(slog.NewTextHandler(s, nil)), prometheus.NewRegistry())
}

func (s *eventStore) lead(r *Recorder) (stop func()) {
	term, stop := context.WithCancel(s.t.Context())
	go r.run(term)
	synctest.Wait()
	return stop
}

func (s *eventStore) taken(d time.Duration) []string {
	pass(d)
	s.mu.Lock()
	defer s.mu.Unlock()
	writes := s.writes
	s.writes = nil
	return writes
}

func (s *eventStore) after(d time.Duration, want ...string) {
	s.t.Helper()
	if got := s.taken(d); !slices.Equal(got, want) {
		s.t.Errorf("wrote %q, want %q", got, want)
	}
}

func recording(t *testing.T, test func(s *eventStore, r *Recorder, stop func())) {
	synctest.Test(t, func(t *testing.T) {
		s := &eventStore{t: t, events: map[string]*corev1.Event{}}
		r := s.recorder()
		test(s, r, s.lead(r))
	})
}

var (
	web      = Ref{APIVersion: "v1", Kind: "Service", Namespace: "shop", Name: "web", UID: "1"}
	conflict = Warning{"Conflict", "someone else has the name"}
)

func TestStandingWarningIsWrittenOnceAndThenEveryHalfHour(t *testing.T) {
	recording(t, func(s *eventStore, r *Recorder, _ func()) {
		r.SetWarnings(web, "dns", conflict, conflict)
		s.after(0, "Conflict x1")
		r.SetWarnings(web, "dns", conflict)
		r.SetWarnings(web, "certificates")
		s.after(29 * time.Minute)
		s.after(2*time.Minute, "Conflict x2")
		s.after(30*time.Minute, "Conflict x3")
		r.Forget(Ref{Kind: web.Kind, Namespace: web.Namespace, Name: web.Name})
		s.after(time.Hour)
	})
}

func TestEachFailureAndRecoveryIsNews(t *testing.T) {
	recording(t, func(s *eventStore, r *Recorder, _ func()) {
		for _, count := range []string{" x1", " x2"} {
			if r.SetWarnings(web, "dns", conflict) {
				s.t.Error("a failure counts as a recovery")
			}
			s.after(time.Second, "Conflict"+count)
			if !r.SetWarnings(web, "dns") {
				s.t.Error("the recovery is not reported")
			}
			r.Normal(web, "Published", "web.example.com")
			r.Normal(web, "Published", "web.example.com")
			s.after(time.Second, "Published"+count)
		}
		s.after(time.Hour)
	})
}

func TestStandbyWritesNothingAndKeepsTheLeadersRhythm(t *testing.T) {
	recording(t, func(s *eventStore, leader *Recorder, stop func()) {
		standby := s.recorder()
		leader.SetWarnings(web, "dns", conflict)
		standby.SetWarnings(web, "dns", conflict)
		standby.Normal(web, "Published", "")
		s.after(20*time.Minute, "Conflict x1")
		stop()
		s.lead(standby)
		s.after(9 * time.Minute)
		s.after(2*time.Minute, "Conflict x2")
	})
}

func TestUnderLoadSuccessesAreDroppedAndWarningsGoFirst(t *testing.T) {
	recording(t, func(s *eventStore, r *Recorder, _ func()) {
		const n = 4 * maxQueued
		object := func(i int) Ref { return Ref{Kind: "Service", Name: fmt.Sprint(i)} }
		for i := range n {
			r.Normal(object(i), "Published", "")
		}
		early := len(s.taken(0))
		for i := range n {
			r.SetWarnings(object(i), "dns", conflict)
		}
		writes := s.taken(10 * time.Minute)
		if warnings := slices.Index(writes, "Published x1"); warnings != n || early+len(writes)-n > maxQueued+eventBurst+1 {
			s.t.Errorf("%d of %d warnings came first, and %d successes were written", warnings, n, early+len(writes)-n)
		}
	})
}

func TestForbiddenEventsAreMentionedOnce(t *testing.T) {
	recording(t, func(s *eventStore, r *Recorder, _ func()) {
		s.suffer(errForbidden)
		r.SetWarnings(web, "dns", conflict)
		r.Warn(web, "Failed", "")
		s.after(2 * time.Hour)
		s.suffer(nil)
		s.after(repeatInterval, "Conflict x1")
		if n := strings.Count(s.log, "\n"); n != 1 || !strings.Contains(s.log, "events are forbidden") {
			s.t.Errorf("the log is:\n%s", s.log)
		}
	})
}

func TestWarningOutlastsAnOutage(t *testing.T) {
	recording(t, func(s *eventStore, r *Recorder, _ func()) {
		s.suffer(errDown)
		r.SetWarnings(web, "dns", conflict)
		s.after(10 * time.Second)
		s.suffer(nil)
		s.after(15*time.Second, "Conflict x1")
	})
}

func TestEventIsValidForAnyNameAndMessage(t *testing.T) {
	for _, name := range []string{"web", "system:odd name", strings.Repeat("a.", 126) + "a", ""} {
		e := note{Ref: Ref{Name: name}, Warning: Warning{Message: strings.Repeat("é", 2000)}}.event(time.Now())
		if problems := validation.IsDNS1123Subdomain(e.Name); problems != nil || e.Namespace != "default" || len(e.Message) > maxMessageBytes || !utf8.ValidString(e.Message) {
			t.Errorf("for %q: %v, namespace %q, %d bytes", name, problems, e.Namespace, len(e.Message))
		}
	}
}

func TestOneCauseIsOneEventHoweverItIsWorded(t *testing.T) {
	recording(t, func(s *eventStore, r *Recorder, _ func()) {
		for port := range 18 {
			r.SetWarnings(web, "dns", Warning{"ProviderError", fmt.Sprintf("read tcp 10.0.0.1:%d->192.0.2.1:53: read: connection reset by peer", 40000+port)})
			pass(time.Second)
		}
		s.after(0, "ProviderError x1")
		r.SetWarnings(web, "dns", Warning{"ProviderError", "the server refuses the key"})
		s.after(time.Second, "ProviderError x1")
	})
}

func TestWhatSettlesWithinTheGraceIsListedButGetsNoEvent(t *testing.T) {
	recording(t, func(s *eventStore, r *Recorder, _ func()) {
		r.SetWarnings(web, "certificate", Warning{"IssuerNotFound", "there is none"})
		s.after(problem.Grace - time.Second)
		if listed := r.Problems(""); len(listed) != 1 || listed[0].Object != "Service shop/web" || len(r.Problems("certificate")) > 0 {
			t.Errorf("listed %+v", listed)
		}
		if r.SetWarnings(web, "certificate") {
			t.Error("a warning that nobody saw calls for a recovery")
		}
		s.after(time.Hour)

		// A new message does not start the grace again.
		r.SetWarnings(web, "certificate", Warning{"IssuerNotReady", "one cause"})
		s.after(problem.Grace - time.Second)
		r.SetWarnings(web, "certificate", Warning{"IssuerNotReady", "another"})
		s.after(3*time.Second, "IssuerNotReady x1")

		r.DropWarnings("certificate")
		if s.after(time.Hour); len(r.Problems("")) > 0 {
			t.Errorf("still listed: %+v", r.Problems(""))
		}
	})
}
