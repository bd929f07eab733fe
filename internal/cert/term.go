package cert

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/copies"
	"github.com/signpost-dev/signpost/internal/cert/inject"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/request"
	"github.com/signpost-dev/signpost/internal/cert/shim"
	"github.com/signpost-dev/signpost/internal/cert/trust"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	// A namespace has at most slotsPerNamespace orders that are younger than slotTime. So a flood of
	// Certificates is spread out, and orders that take long do not keep others from starting.
	slotsPerNamespace = 100
	slotTime          = 5 * time.Second
	maxHistories      = 4096
)

// term is the work of a leader while cert-manager is not running.
type term struct {
	*Manager
	ctx            context.Context
	needs          *work.Needs
	queue          *work.Queue
	solvers        *order.Solvers
	requestService *request.Service
	// histories holds a history by key.
	histories *lru.Cache
	// trust knows the hierarchies of private CAs. It is complete once firstReads is done.
	trust      *trust.Index
	firstReads firstReads

	mu    sync.Mutex
	notes map[work.Key]*notes
	slots map[string]chan struct{}
}

// newTerm leaves the queue, the solvers and the request service to its caller.
func (m *Manager) newTerm(ctx context.Context) *term {
	return &term{
		Manager: m, ctx: ctx, needs: work.NewNeeds(), trust: trust.NewIndex(cmp.Or(m.options.RotationDelay, defaultRotationDelay), time.Now()),
		histories: lru.New(maxHistories), notes: map[work.Key]*notes{}, slots: map[string]chan struct{}{},
	}
}

func (t *term) issuerConfig() issuer.Config {
	return issuer.Config{Cluster: t.cluster, Cache: t.cache, Needs: t.needs, ClusterNamespace: t.options.ClusterNamespace, Resolver: t.resolver, Requests: t.requests}
}

func (t *term) requestConfig() request.Config {
	return request.Config{Cluster: t.cluster, Cache: t.cache, Needs: t.needs, Solvers: t.solvers, ClusterNamespace: t.options.ClusterNamespace}
}

// work runs all controllers until ctx ends.
func (m *Manager) work(ctx context.Context) {
	t := m.newTerm(ctx)
	t.queue = work.NewQueue(ctx, m.cluster.Log.With("kind", certmanager.KindCertificate), t.passIfDecodable)
	issuers := issuer.NewRegistry(ctx, t.issuerConfig())
	t.solvers = &order.Solvers{Engine: m.engine, HTTP: m.router, Issuers: issuers, CheckTimeout: m.options.checkTimeout(), Pause: m.options.Pause}
	unprovable := &shim.Unprovable{Needs: t.needs}
	t.solvers.Unprovable = func(requester *order.Requester, name string, cause error) {
		unprovable.Report(work.Key{Namespace: requester.Namespace, Name: cmp.Or(requester.Annotations[certmanager.AnnotationCertificateName], requester.Name)}, name, cause)
	}
	requests := t.requestConfig()
	requests.Approve, requests.TakeSlot = m.options.ApproveRequests, t.takeSlot
	t.requestService = request.New(ctx, requests)

	m.issuers.Store(issuers)
	defer m.issuers.Store(nil)
	defer m.cluster.Env.Events.DropWarnings("certificate", "certificates", "copies", "decoding", "inject", "issuer", "request")
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(m.router.RepairRoutes(ctx, t.needs))
	wg.Go(t.queue.Wait)
	wg.Go(issuers.Queue.Wait)
	namespace := m.cluster.Env.Namespace
	wg.Go(func() { m.cluster.FollowSecrets(ctx, t.needs, namespace) })
	if namespace != "" && namespace != m.options.ClusterNamespace && m.cache.IsListed(&certmanager.ClusterIssuer{}) {
		wg.Go(func() { m.cluster.FollowSecrets(ctx, t.needs, m.options.ClusterNamespace) })
	}
	wg.Go(func() {
		shim.Run(ctx, shim.Config{
			Cluster: m.cluster, Cache: m.cache, Needs: t.needs, DefaultIssuer: m.options.DefaultIssuer, MayHaveName: m.mayHaveName, Unprovable: unprovable,
		})
	})
	wg.Go(func() { t.requestService.Run(ctx) })
	wg.Go(func() { copies.Run(ctx, m.cluster, m.cache, t.needs, m.options.CopyFrom) })
	if m.options.InjectCAs {
		wg.Go(func() { inject.Run(ctx, m.cluster, m.cache, t.needs) })
	} else {
		wg.Go(func() { inject.WarnThatItIsOff(ctx, m.cluster) })
	}
	decoding := work.NewQueue(ctx, m.cluster.Log.With("kind", certmanager.KindIssuer), t.checkIssuerDecodes)
	wg.Go(decoding.Wait)
	for _, kind := range issuerKinds() {
		m.cache.Observe(ctx, kind, func(key work.Key, before, after client.Object) {
			if !replaced(before, after) {
				return
			}
			if decoding.Wake(key); m.cache.DecodeError(kind, key) == nil {
				issuers.Changed(key)
			} else {
				t.needs.Changed(certmanager.KindIssuer, key)
			}
		})
	}
	m.cache.Observe(ctx, &certmanager.Certificate{}, t.certificateChanged)
	m.cache.Observe(ctx, &corev1.Secret{}, t.orderSecretChanged)
}

// mayHaveName fails if the allow rules of the name's DNS providers deny it to a namespace.
func (m *Manager) mayHaveName(ctx context.Context, namespace string, name record.Name) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return m.engine.MayCertify(ctx, namespace, name)
}

// replaced is true unless only metadata or status changed.
func replaced(before, after client.Object) bool {
	return before == nil || after == nil || before.GetUID() != after.GetUID() || before.GetGeneration() != after.GetGeneration()
}

func (t *term) certificateChanged(key work.Key, before, after client.Object) {
	b, _ := before.(*certmanager.Certificate)
	a, _ := after.(*certmanager.Certificate)
	switch {
	case b == nil:
		t.queue.Wake(key)
	case replaced(before, after):
		t.queue.Interrupt(key)
	case !maps.Equal(b.Labels, a.Labels) || !maps.Equal(b.Annotations, a.Annotations) || asked(a) && !asked(b) || len(a.Status.Conditions) == 0:
		t.queue.Wake(key)
	default:
		return
	}
	t.needs.Changed(certmanager.KindCertificate, key)
}

// orderSecretChanged wakes a Certificate when the Secret of its order is deleted, or was left by an
// earlier Certificate of the same name. Other changes to that Secret are the pass's own.
func (t *term) orderSecretChanged(_ work.Key, before, after client.Object) {
	if after == nil {
		return
	}
	if before == nil || after.GetDeletionTimestamp() != nil {
		t.requestService.OrderSecretChanged(after)
	}
	key := order.CertificateOf(after)
	var c certmanager.Certificate
	orphaned := t.cache.Get(t.ctx, key, &c) != nil || order.SecretName(&c) != after.GetName()
	if key.Name != "" && (orphaned && before == nil || after.GetDeletionTimestamp() != nil) {
		t.queue.Wake(key)
	}
}

// takeSlot waits for a slot of the namespace, and returns what gives it back.
func (t *term) takeSlot(ctx context.Context, namespace string) (release func()) {
	t.mu.Lock()
	slots := t.slots[namespace]
	if slots == nil {
		slots = make(chan struct{}, slotsPerNamespace)
		t.slots[namespace] = slots
	}
	t.mu.Unlock()
	select {
	case slots <- struct{}{}:
		release = sync.OnceFunc(func() { <-slots })
		time.AfterFunc(slotTime, release)
		return release
	case <-ctx.Done():
		return func() {}
	}
}
