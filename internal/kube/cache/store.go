package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/kube/listwatch"
)

// store holds one kind.
type store struct {
	Kind
	// listed is closed after the first whole listing. answered is closed then, or as soon as the kind is forbidden or not installed.
	listed, answered chan struct{}

	// notifying guards handlers. It is held from a change until they have heard of it, so that they hear changes in order.
	notifying sync.Mutex
	handlers  []*Handler

	mu sync.RWMutex // guards all below
	// entries are by namespace and then name.
	entries map[string]map[string]*entry
	indexed map[indexKey][]*entry
	// listing counts the listings that have begun.
	listing int
	// err is the last failure of the list or watch.
	err error
}

type entry struct {
	object client.Object
	// err is why the object was decoded only in part.
	err error
	// listing is the last one that found the object.
	listing int
}

type indexKey struct{ index, namespace, value string }

func newStore(kind Kind) *store {
	return &store{
		Kind: kind, listed: make(chan struct{}), answered: make(chan struct{}),
		entries: map[string]map[string]*entry{}, indexed: map[indexKey][]*entry{},
	}
}

func (s *store) informer(report func(resource string, err error)) listwatch.Informer {
	markListed, markAnswered := sync.OnceFunc(func() { close(s.listed) }), sync.OnceFunc(func() { close(s.answered) })
	return listwatch.Informer{
		API: s.API, Namespace: s.Namespace, Labels: s.Labels,
		Begin: func(schema.GroupVersion) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.listing++
		},
		Set:    s.set,
		Delete: func(o metav1.Object) { s.change(client.ObjectKey{Namespace: o.GetNamespace(), Name: o.GetName()}, nil) },
		Current: func() {
			for _, key := range s.missingFromListing() {
				s.change(key, nil)
			}
			markListed()
			markAnswered()
			report(s.API.Resource, nil)
		},
		Failed: func(err error) {
			s.mu.Lock()
			s.err = err
			s.mu.Unlock()
			if errors.Is(err, listwatch.ErrNotServed) || apierrors.IsForbidden(err) {
				markAnswered()
			}
			report(s.API.Resource, err)
		},
	}
}

func (s *store) set(decoded metav1.Object, err error) {
	o, _ := decoded.(client.Object)
	if o.SetManagedFields(nil); s.Trim != nil {
		s.Trim(o)
	}
	s.change(client.ObjectKeyFromObject(o), &entry{object: o, err: err})
}

func (s *store) missingFromListing() (keys []client.ObjectKey) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, inNamespace := range s.entries {
		for _, e := range inNamespace {
			if e.listing != s.listing {
				keys = append(keys, client.ObjectKeyFromObject(e.object))
			}
		}
	}
	return keys
}

// change stores next, or deletes the object if that is nil, and tells the handlers.
func (s *store) change(key client.ObjectKey, next *entry) {
	s.notifying.Lock()
	defer s.notifying.Unlock()
	old := s.replace(key, next)
	var before, after client.Object
	switch {
	case old == nil && next == nil:
		return
	case next == nil:
		before = old.object
	case old == nil || (old.err == nil) != (next.err == nil):
		after = next.object
	case old.object.GetResourceVersion() == next.object.GetResourceVersion() && old.object.GetUID() == next.object.GetUID():
		return // A new listing has found the object unchanged.
	default:
		before, after = old.object, next.object
	}
	for _, handler := range s.handlers {
		(*handler)(key, before, after)
	}
}

func (s *store) replace(key client.ObjectKey, next *entry) (old *entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old = s.entries[key.Namespace][key.Name]; old != nil {
		for index, valueOf := range s.Indexes {
			at := indexKey{index, key.Namespace, valueOf(old.object)}
			if s.indexed[at] = slices.DeleteFunc(s.indexed[at], func(e *entry) bool { return e == old }); len(s.indexed[at]) == 0 {
				delete(s.indexed, at)
			}
		}
	}
	if next == nil {
		if delete(s.entries[key.Namespace], key.Name); len(s.entries[key.Namespace]) == 0 {
			delete(s.entries, key.Namespace)
		}
		return old
	}
	if s.entries[key.Namespace] == nil {
		s.entries[key.Namespace] = map[string]*entry{}
	}
	next.listing, s.entries[key.Namespace][key.Name] = s.listing, next
	for index, valueOf := range s.Indexes {
		at := indexKey{index, key.Namespace, valueOf(next.object)}
		s.indexed[at] = append(s.indexed[at], next)
	}
	return old
}

func (s *store) observe(ctx context.Context, handler Handler) {
	s.notifying.Lock()
	defer s.notifying.Unlock()
	s.mu.RLock()
	existing := s.inNamespace("")
	s.mu.RUnlock()
	for _, e := range existing {
		handler(client.ObjectKeyFromObject(e.object), nil, e.object)
	}
	s.handlers = append(s.handlers, &handler)
	context.AfterFunc(ctx, func() {
		s.notifying.Lock()
		defer s.notifying.Unlock()
		s.handlers = slices.DeleteFunc(s.handlers, func(other *Handler) bool { return other == &handler })
	})
}

// unlisted says why nothing is known of the kind, or is nil. It hides the cause's type,
// so that a kind that is not found is never taken for an object that is not found.
func (s *store) unlisted() error {
	if isClosed(s.listed) {
		return nil
	}
	return fmt.Errorf("cannot list %s: %v", s.API.Resource, cmp.Or(s.err, errors.New("the API server has not answered yet")))
}

// inNamespace takes "" for all namespaces.
func (s *store) inNamespace(namespace string) (entries []*entry) {
	if namespace != "" {
		for _, e := range s.entries[namespace] {
			entries = append(entries, e)
		}
		return entries
	}
	for _, inNamespace := range s.entries {
		for _, e := range inNamespace {
			entries = append(entries, e)
		}
	}
	return entries
}

func (s *store) find(options *client.ListOptions) (objects []client.Object, err error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if err := s.unlisted(); err != nil {
		return nil, err
	}
	var entries []*entry
	if options.FieldSelector == nil {
		entries = s.inNamespace(options.Namespace)
	} else if wanted := options.FieldSelector.Requirements(); len(wanted) == 1 && s.Indexes[wanted[0].Field] != nil && (options.Namespace != "" || s.API.Cluster) {
		entries = s.indexed[indexKey{wanted[0].Field, options.Namespace, wanted[0].Value}]
	} else {
		return nil, fmt.Errorf("%s have no index for %q in the namespace %q", s.API.Resource, options.FieldSelector, options.Namespace)
	}
	for _, e := range entries {
		if options.LabelSelector == nil || options.LabelSelector.Matches(labels.Set(e.object.GetLabels())) {
			objects = append(objects, e.object)
		}
	}
	return objects, nil
}
