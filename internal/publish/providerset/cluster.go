package providerset

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
)

var (
	providerAPI = listwatch.API{
		Groups: []string{dnsprovider.GroupVersion.Group}, Resource: dnsprovider.Resource.Resource, Cluster: true,
		New: func() metav1.Object { return &dnsprovider.DNSProvider{} },
	}
	secretAPI = listwatch.API{Groups: []string{""}, Resource: "secrets", BuiltIn: true, New: func() metav1.Object { return &corev1.Secret{} }}
)

// Cluster follows the DNSProviders of a cluster, and only those Secrets that they name.
type Cluster struct {
	set    *Set
	env    *kube.Env
	client *listwatch.Client
	wake   chan struct{}

	mu        sync.Mutex // guards the mirrors, and applied
	providers mirror
	secrets   map[types.NamespacedName]*mirror
	// applied is the objects as the engine has them.
	applied []object
}

// mirror is what a watch last saw. A failure leaves it as it is, so that an
// outage of the API server stops no provider.
type mirror struct {
	// objects is nil until the first listing is complete.
	objects, listing map[string]decoded
	err              error
	stop             context.CancelFunc
}

// decoded is an object, which with an error is only in part what the cluster holds.
type decoded struct {
	metav1.Object
	err error
}

func (m *mirror) pending() bool { return m.objects == nil && m.err == nil }

// NewCluster does not call the cluster.
func NewCluster(set *Set, env *kube.Env) (*Cluster, error) {
	return &Cluster{set: set, env: env, client: env.ListWatch, wake: make(chan struct{}, 1), secrets: map[types.NamespacedName]*mirror{}}, nil
}

// Run keeps the set current until ctx ends. It calls loaded once, when every
// DNSProvider is at the engine or it is clear that none can be read for now.
func (c *Cluster) Run(ctx context.Context, loaded func()) {
	var watches sync.WaitGroup
	defer watches.Wait()
	follow := func(m *mirror, in listwatch.Informer) {
		var watchCtx context.Context
		watchCtx, m.stop = context.WithCancel(ctx)
		watches.Go(func() { c.client.Inform(watchCtx, c.fill(m, in)) })
	}
	follow(&c.providers, listwatch.Informer{API: providerAPI})
	loaded = sync.OnceFunc(loaded)
	for complained := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-c.wake:
		}
		c.mu.Lock()
		complete, err := c.apply(follow), c.providers.err
		c.mu.Unlock()
		if complete {
			loaded()
		}
		failing := err != nil && !errors.Is(err, listwatch.ErrNotServed)
		if failing && !complained {
			c.env.Log.Warn("cannot read DNSProviders; the providers stay as they are", "error", err)
		}
		complained = failing
	}
}

// fill makes in write to m.
func (c *Cluster) fill(m *mirror, in listwatch.Informer) listwatch.Informer {
	change := func(edit func()) {
		c.mu.Lock()
		defer c.mu.Unlock()
		edit()
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
	// From Current to the next Begin, objects and listing are one map.
	in.Begin = func(schema.GroupVersion) { change(func() { m.listing = map[string]decoded{} }) }
	in.Set = func(o metav1.Object, err error) { change(func() { m.listing[o.GetName()] = decoded{o, err} }) }
	in.Delete = func(o metav1.Object) { change(func() { delete(m.listing, o.GetName()) }) }
	in.Current = func() { change(func() { m.objects, m.err = m.listing, nil }) }
	in.Failed = func(err error) { change(func() { m.err = err }) }
	return in
}

// apply gives the set each provider whose Secrets have been looked at, and says whether that was all.
func (c *Cluster) apply(follow func(*mirror, listwatch.Informer)) (complete bool) {
	var objects []object
	named := map[types.NamespacedName]bool{}
	for _, name := range slices.Sorted(maps.Keys(c.providers.objects)) {
		d := c.providers.objects[name]
		o := object{err: d.err}
		o.DNSProvider, _ = d.Object.(*dnsprovider.DNSProvider)
		for _, ref := range o.Spec.SecretRefs() {
			at := c.set.place(ref)
			if named[at] = true; c.secrets[at] == nil {
				c.secrets[at] = &mirror{}
				follow(c.secrets[at], listwatch.Informer{API: secretAPI, Namespace: at.Namespace, Fields: fields.OneTermEqualSelector("metadata.name", at.Name).String()})
			}
			o.waiting = o.waiting || c.secrets[at].pending()
		}
		objects = append(objects, o)
	}
	for at, m := range c.secrets {
		if !named[at] {
			m.stop()
			delete(c.secrets, at)
		}
	}
	c.set.declare(objects, c.secret)
	c.applied = objects
	return !c.providers.pending() && !slices.ContainsFunc(objects, func(o object) bool { return o.waiting })
}

func (c *Cluster) secret(at types.NamespacedName) (*corev1.Secret, error) {
	switch m := c.secrets[at]; {
	case m.objects != nil:
		found, _ := m.objects[at.Name].Object.(*corev1.Secret)
		return found, nil
	case apierrors.IsForbidden(m.err):
		return nil, fmt.Errorf("signpost may not list and watch it; grant that, or move it to the namespace %s", c.env.OwnNamespace)
	default:
		return nil, m.err
	}
}
