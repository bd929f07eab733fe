package publicip

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/signpost-dev/signpost/internal/api/publicaddress"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/wait"
)

// recheckObject is how soon a CRD that is installed later, or a deleted object, is noticed.
const recheckObject = 15 * time.Second

// Store keeps the states in the PublicAddress object, where its CRD is installed.
type Store struct {
	api     dynamic.ResourceInterface
	log     *slog.Logger
	changed chan struct{}
}

// NewStore does no I/O.
func NewStore(client dynamic.Interface, log *slog.Logger) *Store {
	return &Store{api: client.Resource(publicaddress.Resource), log: log, changed: make(chan struct{}, 1)}
}

// Load returns the stored states; there are none without the CRD or the object.
func (s *Store) Load(ctx context.Context) ([]State, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	list, err := s.list(ctx)
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	object, err := decode(&list.Items[0], nil)
	return statesOf(object.Status), err
}

// list is used in place of a get, which gives the same error for a missing CRD as for a missing object.
func (s *Store) list(ctx context.Context) (*unstructured.UnstructuredList, error) {
	return s.api.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + publicaddress.Name})
}

// Changed tells Keep to look at the tracker again. It does not block.
func (s *Store) Changed() { signal(s.changed) }

// Keep writes the tracker's states whenever they change, until ctx ends.
func (s *Store) Keep(ctx context.Context, t *Tracker) {
	if !s.restore(ctx, t) {
		return
	}
	// Only a change of our own is a reason to write, so that two installs in
	// one cluster do not overwrite each other for ever.
	var saved *publicaddress.Status
	recheck := time.NewTicker(recheckObject)
	defer recheck.Stop()
	for failures, mustRead := 0, true; ; {
		var retry <-chan time.Time
		states := t.States()
		same := saved != nil && equality.Semantic.DeepEqual(*saved, statusOf(states, saved.Conditions))
		pending := slices.ContainsFunc(states, func(s State) bool { return s.Reason == ReasonAddressPending })
		if (mustRead || !same) && !pending {
			status, err := s.save(ctx, states, same)
			if err == nil {
				saved, failures = &status, 0
			} else if failures++; ctx.Err() == nil {
				retry = time.After(s.backOff(failures, err))
			}
		}
		changed := s.changed
		if retry != nil {
			changed = nil
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
			mustRead = false
		case <-retry:
			mustRead = true
		case <-recheck.C:
			mustRead = true
		}
	}
}

// restore retries until it has read the object, which may hold a history that a write would lose.
func (s *Store) restore(ctx context.Context, t *Tracker) bool {
	for failures := 1; ; failures++ {
		stored, err := s.Load(ctx)
		if err == nil {
			t.Restore(stored)
			return true
		}
		if !wait.Sleep(ctx, s.backOff(failures, err)) {
			return false
		}
	}
}

func (s *Store) backOff(failures int, err error) time.Duration {
	if failures == 3 {
		s.log.Warn("cannot keep the PublicAddress object up to date; DNS is not affected", "error", err)
	}
	return fault.Backoff(250*time.Millisecond, time.Minute, failures)
}

// save writes the states if the object differs; with onlyIfEmpty, if it has no status at all.
func (s *Store) save(ctx context.Context, states []State, onlyIfEmpty bool) (publicaddress.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*Timeout)
	defer cancel()
	list, err := s.list(ctx)
	if apierrors.IsNotFound(err) {
		return statusOf(states, nil), nil
	} else if err != nil {
		return publicaddress.Status{}, err
	}
	raw := &unstructured.Unstructured{}
	if len(list.Items) > 0 {
		raw = &list.Items[0]
	} else {
		raw.SetGroupVersionKind(publicaddress.Resource.GroupVersion().WithKind("PublicAddress"))
		raw.SetName(publicaddress.Name)
		raw, err = s.api.Create(ctx, raw, metav1.CreateOptions{})
	}
	object, err := decode(raw, err)
	if err != nil {
		return publicaddress.Status{}, err
	}
	status := statusOf(states, object.Status.Conditions)
	if equality.Semantic.DeepEqual(status, object.Status) || onlyIfEmpty && len(object.Status.Conditions) > 0 {
		return status, nil
	}
	if raw.Object["status"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&status); err != nil {
		return status, err
	}
	_, err = s.api.UpdateStatus(ctx, raw, metav1.UpdateOptions{})
	return status, err
}

func decode(raw *unstructured.Unstructured, err error) (object publicaddress.PublicAddress, _ error) {
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, &object)
	}
	return object, err
}
