// Package cache keeps the objects of some kinds in memory, and reads them like a client.
// Each kind is listed and watched alone, so one that cannot be read affects no other.
package cache

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/kube/listwatch"
)

// Kind says which objects to keep. Their managed fields are always dropped.
type Kind struct {
	// API.New must make a client.Object.
	API listwatch.API
	// Namespace is empty for all. Labels is a selector.
	Namespace, Labels string
	// Trim, if set, drops from an object what is not needed.
	Trim func(client.Object)
	// Indexes give an object's value for each name that client.MatchingFields may use. Such a List needs a namespace.
	Indexes map[string]func(client.Object) string
}

// Cache is a client.Reader. While a watch fails, it answers with what it last saw.
// For a kind that has never been listed, it answers with the reason.
type Cache struct {
	stores map[reflect.Type]*store
}

// New makes an empty cache. Run fills it.
func New(kinds ...Kind) *Cache {
	c := &Cache{stores: map[reflect.Type]*store{}}
	for _, kind := range kinds {
		c.stores[reflect.TypeOf(kind.API.New())] = newStore(kind)
	}
	return c
}

// Run keeps the cache current until ctx ends. It calls report with each failure
// to read a resource, and with nil each time that the resource is current again.
func (c *Cache) Run(ctx context.Context, from *listwatch.Client, report func(resource string, err error)) {
	var wg sync.WaitGroup
	for _, s := range c.stores {
		wg.Go(func() { from.Inform(ctx, s.informer(report)) })
	}
	wg.Wait()
}

// storeOf panics for a kind that was not given to New, which is a mistake in the program.
func (c *Cache) storeOf(kind reflect.Type) *store {
	s := c.stores[kind]
	if s == nil {
		panic(fmt.Sprintf("the cache does not hold %s", kind))
	}
	return s
}

// Listed is closed once a kind has been listed whole.
func (c *Cache) Listed(kind client.Object) <-chan struct{} {
	return c.storeOf(reflect.TypeOf(kind)).listed
}

// IsListed reports whether a kind has been listed whole.
func (c *Cache) IsListed(kind client.Object) bool { return isClosed(c.Listed(kind)) }

// AwaitAnswers waits until each kind has been listed, is forbidden or is not installed. It is false if ctx ends first.
func (c *Cache) AwaitAnswers(ctx context.Context) bool {
	for _, s := range c.stores {
		select {
		case <-s.answered:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// DecodeError says why an object could be decoded only in part. It is nil for a sound or missing one.
func (c *Cache) DecodeError(kind client.Object, key client.ObjectKey) error {
	s := c.storeOf(reflect.TypeOf(kind))
	s.mu.RLock()
	defer s.mu.RUnlock()
	if e := s.entries[key.Namespace][key.Name]; e != nil {
		return e.err
	}
	return nil
}

// Get copies an object. One that was decoded only in part is copied too, and its DecodeError returned.
func (c *Cache) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	s := c.storeOf(reflect.TypeOf(into))
	s.mu.RLock()
	defer s.mu.RUnlock()
	if err := s.unlisted(); err != nil {
		return err
	}
	e := s.entries[key.Namespace][key.Name]
	if e == nil {
		return apierrors.NewNotFound(schema.GroupResource{Group: s.API.Groups[0], Resource: s.API.Resource}, key.Name)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(e.object.DeepCopyObject()).Elem())
	return e.err
}

// List takes a namespace, labels, one of the kind's indexes and client.UnsafeDisableDeepCopy.
// It includes the objects that were decoded only in part.
func (c *Cache) List(_ context.Context, list client.ObjectList, given ...client.ListOption) error {
	items, err := meta.GetItemsPtr(list)
	if err != nil {
		return err
	}
	options := new(client.ListOptions).ApplyOptions(given)
	objects, err := c.storeOf(reflect.PointerTo(reflect.TypeOf(items).Elem().Elem())).find(options)
	if err != nil {
		return err
	}
	shared := options.UnsafeDisableDeepCopy != nil && *options.UnsafeDisableDeepCopy
	found := make([]runtime.Object, len(objects))
	for i, o := range objects {
		if found[i] = o; !shared {
			found[i] = o.DeepCopyObject()
		}
	}
	return meta.SetList(list, found)
}

// All lists the objects of a kind without copying them, so they must not be changed. It is empty until the kind has been listed.
func All[T client.Object](c *Cache) []T {
	objects, _ := c.storeOf(reflect.TypeFor[T]()).find(&client.ListOptions{})
	all := make([]T, len(objects))
	for i, o := range objects {
		all[i], _ = o.(T)
	}
	return all
}

// Handler hears of a change. After is nil for an object that is gone. Before is nil for one that
// is new, or that has begun or ceased to decode. It must not block, and must not change the objects.
type Handler func(key client.ObjectKey, before, after client.Object)

// Observe tells handler of each object of a kind, and then of each change until ctx ends.
func (c *Cache) Observe(ctx context.Context, kind client.Object, handler Handler) {
	c.storeOf(reflect.TypeOf(kind)).observe(ctx, handler)
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
