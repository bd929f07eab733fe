package work

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signpost-dev/signpost/internal/kube/listwatch"
)

// Follow tells changed of each object of a kind and of each change, until ctx ends. It keeps
// nothing, so objects that do not matter cost no memory. The namespace is empty for all.
func (c *Cluster) Follow(ctx context.Context, api listwatch.API, namespace string, changed func(o metav1.Object, deleted bool)) {
	c.inform(ctx, listwatch.Informer{
		API: api, Namespace: namespace,
		Set:    func(o metav1.Object, _ error) { changed(o, false) },
		Delete: func(o metav1.Object) { changed(o, true) },
	}, func() {})
}

// FollowSecrets wakes the passes that have read a Secret when it changes. It lists no
// Secrets, so whenever changes may have gone unseen it wakes every pass.
func (c *Cluster) FollowSecrets(ctx context.Context, needs *Needs, namespace string) {
	changed := func(o metav1.Object) { needs.Changed(kindSecret, Key{Namespace: o.GetNamespace(), Name: o.GetName()}) }
	c.inform(ctx, listwatch.Informer{
		API: listwatch.API{Groups: []string{""}, Resource: "secrets", BuiltIn: true}, Namespace: namespace, ChangesOnly: true,
		Set: func(o metav1.Object, _ error) { changed(o) }, Delete: changed,
	}, needs.wakeAll)
}

func (c *Cluster) inform(ctx context.Context, in listwatch.Informer, current func()) {
	name := in.API.Resource
	if in.ChangesOnly {
		name = "changes to " + name
	}
	if in.Namespace != "" {
		name += " in " + in.Namespace
	}
	in.Begin = func(schema.GroupVersion) {}
	in.Failed = func(err error) { c.ReportRead(name, err) }
	in.Current = func() {
		c.ReportRead(name, nil)
		current()
	}
	c.Env.ListWatch.Inform(ctx, in)
	_ = c.unread.set(name, nil)
}

// unreadKinds has the present failure of each watch that fails.
type unreadKinds struct {
	mu     sync.Mutex
	causes map[string]error
}

func (u *unreadKinds) set(resource string, err error) (previous error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.causes == nil {
		u.causes = map[string]error{}
	}
	previous = u.causes[resource]
	if u.causes[resource] = err; err == nil {
		delete(u.causes, resource)
	}
	return previous
}

// ReportRead records that a resource cannot be read or, with nil, that it can. A kind that is not installed is no failure.
func (c *Cluster) ReportRead(resource string, err error) {
	if errors.Is(err, listwatch.ErrNotServed) {
		_ = c.unread.set(resource, nil)
		return
	}
	switch previous := c.unread.set(resource, err); {
	case err == nil && previous != nil:
		c.Log.Info("a kind can be read now", "resource", resource)
	case err != nil && (previous == nil || apierrors.IsForbidden(previous) != apierrors.IsForbidden(err)):
		c.Log.Warn("cannot read a kind; what depends on it waits", "resource", resource, "error", err)
	}
}

// Unread says which resources cannot be read now, and why.
func (c *Cluster) Unread() (faults []error) {
	c.unread.mu.Lock()
	defer c.unread.mu.Unlock()
	for _, resource := range slices.Sorted(maps.Keys(c.unread.causes)) {
		faults = append(faults, fmt.Errorf("for certificates, cannot read %s: %w", resource, c.unread.causes[resource]))
	}
	return faults
}
