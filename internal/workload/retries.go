package workload

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/signpost-dev/signpost/internal/base/fault"
)

// errStale ends a pass whose input was out of date. It is no failure.
var errStale = errors.New("the cache is behind")

// staleDelay is the wait after errStale, in case no watch event follows.
const staleDelay = time.Second

// retryState is a run of failures of one version of one object.
type retryState struct {
	uid        types.UID
	generation int64
	failures   int
	err        error
	until      time.Time
}

// retries spaces out attempts. The work queue's own back-off would not do that,
// because any watch event ends it, even the one for our own write of the status.
type retries struct {
	mu     sync.Mutex
	byName map[types.NamespacedName]retryState
}

// of gives the zero value after a success or a change of the spec.
func (s *retries) of(o client.Object) retryState {
	s.mu.Lock()
	defer s.mu.Unlock()
	if retry := s.byName[client.ObjectKeyFromObject(o)]; retry.uid == o.GetUID() && retry.generation == o.GetGeneration() {
		return retry
	}
	return retryState{}
}

// add counts a failure.
func (s *retries) add(o client.Object, err error) retryState {
	retry := s.of(o)
	retry.uid, retry.generation, retry.err = o.GetUID(), o.GetGeneration(), err
	retry.failures++
	now := time.Now()
	retry.until = now.Add(min(fault.Next(err, retry.failures, now).Sub(now), maxRetryDelay))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byName == nil {
		s.byName = map[types.NamespacedName]retryState{}
	}
	s.byName[client.ObjectKeyFromObject(o)] = retry
	return retry
}

func (s *retries) clear(key types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byName, key)
}

// attempt calls write, unless the wait after an earlier failure is not over, and
// returns the new state. errStale does not count as a failure.
func (s *retries) attempt(o client.Object, write func() error) retryState {
	if retry := s.of(o); retry.waiting() {
		return retry
	}
	switch err := write(); {
	case err == nil:
		s.clear(client.ObjectKeyFromObject(o))
		return retryState{}
	case errors.Is(err, errStale) || errors.Is(err, context.Canceled):
		return retryState{err: errStale, until: time.Now().Add(staleDelay)}
	default:
		return s.add(o, err)
	}
}

func (retry retryState) waiting() bool { return time.Now().Before(retry.until) }

func (retry retryState) stale() bool { return errors.Is(retry.err, errStale) }

// result schedules the next attempt, if one is due.
func (retry retryState) result() reconcile.Result {
	if retry.err == nil {
		return reconcile.Result{}
	}
	return reconcile.Result{RequeueAfter: max(time.Until(retry.until), time.Millisecond)}
}

func retryIfStale(err error) (reconcile.Result, error) {
	if errors.Is(err, errStale) {
		return reconcile.Result{RequeueAfter: staleDelay}, nil
	}
	return reconcile.Result{}, err
}
