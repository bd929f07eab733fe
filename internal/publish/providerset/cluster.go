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
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

var (
	providerAPI = listwatch.API{
		Groups: []string{dnsprovider.GroupVersion.Group}, Resource: dnsprovider.Resource.Resource, Cluster: true,
		New: func() metav1.Object { return &dnsprovider.DNSProvider{} },
	}
	secretAPI    = listwatch.API{Groups: []string{""}, Resource: "secrets", BuiltIn: true, New: func() metav1.Object { return &corev1.Secret{} }}
	serviceAPI   = source.APIOf(claim.Service).ListWatch()
	namespaceAPI = source.APIOf(source.Namespace).ListWatch()
)

// Cluster follows the DNSProviders of a cluster, and only those Secrets and Services that they name.
// It follows namespaces while a rule selects by their labels.
type Cluster struct {
	set  *Set
	env  *kube.Env
	wake chan struct{}

	mu                sync.Mutex // guards all below
	providers         watchState
	secrets, services watchStates
	// namespaces is nil while no rule needs them.
	namespaces       *watchState
	namespacesFailed bool
	// applied is the objects as the engine has them.
	applied []object
}

// watchState is what a watch last saw. A failure leaves it as it is, so that an
// outage of the API server stops no provider.
type watchState struct {
	// objects is nil until the first listing is complete.
	objects, listing map[string]decoded
	err              error
	stop             context.CancelFunc
}

// decoded is an object. If err is set, only a part of it could be decoded.
type decoded struct {
	metav1.Object
	err error
}

func (m *watchState) pending() bool { return m.objects == nil && m.err == nil }

// startWatch fills a watchState until its stop is called.
type startWatch func(*watchState, listwatch.Informer)

// watchStates has a watch for each single object that is needed.
type watchStates map[types.NamespacedName]*watchState

// watch returns the state of an object's watch, and starts the watch if there is none.
func (all watchStates) watch(api listwatch.API, at types.NamespacedName, start startWatch) *watchState {
	if all[at] == nil {
		all[at] = &watchState{}
		start(all[at], listwatch.Informer{API: api, Namespace: at.Namespace, Fields: fields.OneTermEqualSelector("metadata.name", at.Name).String()})
	}
	return all[at]
}

func (all watchStates) stopAllBut(needed map[*watchState]bool) {
	for at, m := range all {
		if !needed[m] {
			m.stop()
			delete(all, at)
		}
	}
}

// NewCluster does not call the cluster.
func NewCluster(set *Set, env *kube.Env) *Cluster {
	return &Cluster{set: set, env: env, wake: make(chan struct{}, 1), secrets: watchStates{}, services: watchStates{}}
}

// Run keeps the set current until ctx ends. It calls loaded once, when every
// DNSProvider is at the engine or it is clear that none can be read for now.
func (c *Cluster) Run(ctx context.Context, loaded func()) {
	var watches sync.WaitGroup
	defer watches.Wait()
	follow := func(m *watchState, in listwatch.Informer) {
		var watchCtx context.Context
		watchCtx, m.stop = context.WithCancel(ctx)
		watches.Go(func() { c.env.ListWatch.Inform(watchCtx, c.fill(m, in)) })
	}
	follow(&c.providers, listwatch.Informer{API: providerAPI})
	loaded = sync.OnceFunc(loaded)
	for warned := false; ; {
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
		if failing && !warned {
			c.env.Log.Warn("cannot read DNSProviders; the providers stay as they are", "error", err)
		}
		warned = failing
	}
}

// fill sets the informer's callbacks, so that they keep m current.
func (c *Cluster) fill(m *watchState, in listwatch.Informer) listwatch.Informer {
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

// apply gives the set each provider whose Secrets, Service and namespaces have been listed, or have failed to be.
// It reports whether no provider still waits for that.
func (c *Cluster) apply(start startWatch) (complete bool) {
	needed := map[*watchState]bool{}
	complete = !c.providers.pending()
	waitFor := func(all []*watchState) (waiting bool) {
		for _, m := range all {
			needed[m], waiting = true, waiting || m.pending()
		}
		complete = complete && !waiting
		return waiting
	}
	for _, static := range c.set.config.Static {
		waitFor(c.watchRelated(&static.Spec, start))
	}
	var objects []object
	for _, name := range slices.Sorted(maps.Keys(c.providers.objects)) {
		d := c.providers.objects[name]
		o := object{err: d.err}
		if o.DNSProvider, _ = d.Object.(*dnsprovider.DNSProvider); !c.set.isForThisInstall(o) {
			continue
		}
		watched := c.watchRelated(&o.Spec, start)
		for _, ref := range o.Spec.SecretRefs() {
			watched = append(watched, c.secrets.watch(secretAPI, c.set.secretName(ref), start))
		}
		o.waiting = waitFor(watched)
		objects = append(objects, o)
	}
	c.secrets.stopAllBut(needed)
	c.services.stopAllBut(needed)
	if c.namespaces != nil && !needed[c.namespaces] {
		c.namespaces.stop()
		c.namespaces = nil
	}
	c.sendRelated()
	c.set.setObjects(objects, c.secret)
	c.applied = objects
	return complete
}

// watchRelated returns the watches of the Service and the namespaces that a spec depends on.
func (c *Cluster) watchRelated(spec *dnsprovider.Spec, start startWatch) (watched []*watchState) {
	if ref, ok := defaultService(spec.DefaultTarget); ok {
		watched = append(watched, c.services.watch(serviceAPI, types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}, start))
	}
	if !selectsNamespaces(spec) {
		return watched
	}
	if c.namespaces == nil {
		c.namespaces = &watchState{}
		start(c.namespaces, listwatch.Informer{API: namespaceAPI})
	}
	return append(watched, c.namespaces)
}

// sendRelated tells the engine the Services' addresses and the namespaces' labels.
func (c *Cluster) sendRelated() {
	for at, m := range c.services {
		if m.pending() {
			continue
		}
		d := m.objects[at.Name]
		if m.objects == nil {
			d.err = m.err
		}
		found, _ := d.Object.(*corev1.Service)
		c.set.setService(claim.Ref{Kind: claim.Service, Namespace: at.Namespace, Name: at.Name}, found, d.err)
	}
	m := c.namespaces
	if m == nil || m.pending() {
		return
	}
	if m.err != nil && !c.namespacesFailed {
		c.env.Log.Warn("cannot read namespaces; an allow rule with a namespaceSelector admits no new name", "error", m.err)
	}
	c.namespacesFailed = m.err != nil
	labels := make(map[string]claim.LabelSet, len(m.objects))
	for name, d := range m.objects {
		if d.err == nil {
			labels[name] = claim.NewLabelSet(d.GetLabels())
		}
	}
	c.set.config.Engine.SetNamespaces(engine.Namespaces{Labels: labels, Err: m.err})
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
