// Package cert keeps the Secrets of cert-manager.io Certificates valid. The
// leader issues; every replica answers challenges and can describe the state.
package cert

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/cert/acmeca"
	"github.com/signpost-dev/signpost/internal/cert/http01"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/lookup"
	"github.com/signpost-dev/signpost/internal/kube"
)

// Indexes of the cache.
const (
	bySecret      = "secretName"
	byCertificate = "certificate"
)

const rivalNamespace = "cert-manager"

// Manager is the certificates part of the operator.
type Manager struct {
	options   Options
	cluster   *work.Cluster
	engine    *engine.Engine
	resolver  lookup.Resolver
	router    *http01.Router
	responder http01.Responder
	requests  *prometheus.CounterVec
	paused    prometheus.Gauge

	// ready is closed once the fields below are set and the cache is filled.
	ready chan struct{}
	// cache holds Certificates, issuers and ledgers, and no key.
	cache cache.Cache
	// hasClusterIssuers is false for a process that is limited to a namespace and may not read them.
	hasClusterIssuers bool
}

// Start adds the part to env. A dry run only reads.
func Start(ctx context.Context, env *kube.Env, dns *engine.Engine, o Options) (*Manager, error) {
	if env.Manager == nil {
		return nil, errors.New("certificates need a cluster")
	}
	resolver, err := o.Resolver()
	if err != nil {
		return nil, err
	}
	m := &Manager{
		options: o, engine: dns, resolver: resolver, ready: make(chan struct{}),
		requests: acmeca.NewRequestCounter(),
		paused: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "signpost_certificates_paused", Help: "1 while signpost leaves certificates alone because cert-manager is running.",
		}),
	}
	if m.cluster, err = work.Connect(env); err != nil {
		return nil, err
	}
	m.router = &http01.Router{Cluster: m.cluster, Resolver: m.resolver}
	env.Registry.MustRegister(m.requests, m.paused, collector{m})
	env.Go(m.run)
	if env.DryRun {
		return m, nil
	}
	if o.HTTP01Address != "" {
		listener, err := http01.Listen(ctx, o.HTTP01Address, env.HTTPAddress())
		if err != nil {
			return nil, fmt.Errorf("--http01-address: %w", err)
		}
		m.router.Listening, _ = netip.ParseAddrPort(listener.Addr().String())
		env.Go(func(ctx context.Context) error { return kube.Serve(ctx, listener, &m.responder, env.Log) })
	}
	env.WhileLeading(m.lead)
	return m, nil
}

func (m *Manager) isReady() bool {
	select {
	case <-m.ready:
		return true
	default:
		return false
	}
}

// run fills the cache, and keeps this replica's answers to challenges current.
func (m *Manager) run(ctx context.Context) error {
	env := m.cluster.Env
	if served, err := env.Served(ctx, certmanager.GroupVersion.WithKind(certmanager.KindCertificate)); err == nil && !served {
		m.cluster.Log.Warn("waiting for the cert-manager.io CRDs; install them with: signpost manifests --crds | kubectl apply -f -")
	}
	for _, kind := range []string{certmanager.KindCertificate, certmanager.KindIssuer, certmanager.KindClusterIssuer} {
		if err := env.WaitForKind(ctx, certmanager.GroupVersion.WithKind(kind)); err != nil {
			return err
		}
	}
	for failures := 1; ; failures++ {
		err := m.prepare(ctx)
		if err == nil {
			break
		}
		m.cluster.Log.Warn("cannot start yet", "error", err)
		if !wait.Sleep(ctx, time.Until(fault.Next(err, failures, time.Now()))) {
			return nil
		}
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		if m.cache.WaitForCacheSync(ctx) {
			close(m.ready)
			if !env.DryRun {
				m.answerChallenges(ctx)
			}
		}
	})
	return m.cache.Start(ctx)
}

func (m *Manager) prepare(ctx context.Context) (err error) {
	env := m.cluster.Env
	if m.options.ClusterNamespace == "" {
		found, err := m.cluster.Find(ctx, work.Key{Name: rivalNamespace}, &corev1.Namespace{})
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		if m.options.ClusterNamespace = env.OwnNamespace; found {
			m.options.ClusterNamespace = rivalNamespace
		}
	}
	options := cache.Options{
		Scheme: m.cluster.Scheme(), Mapper: m.cluster.RESTMapper(),
		DefaultTransform: cache.TransformStripManagedFields(), ReaderFailOnMissingInformer: true,
		ByObject: map[client.Object]cache.ByObject{&corev1.Secret{}: {Label: labels.SelectorFromSet(labels.Set{order.Label: "true"}), Transform: withoutKey}},
	}
	m.hasClusterIssuers = true
	if env.Namespace != "" {
		options.DefaultNamespaces = map[string]cache.Config{env.Namespace: {}}
		if err := m.cluster.List(ctx, &certmanager.ClusterIssuerList{}, client.Limit(1)); apierrors.IsForbidden(err) {
			m.hasClusterIssuers = false
		} else if err != nil {
			return err
		}
	}
	if m.cache, err = cache.New(kube.Reconnecting(env.Config, m.cluster.Log), options); err != nil {
		return err
	}
	for _, kind := range m.issuerKinds() {
		if _, err := m.cache.GetInformer(ctx, kind); err != nil {
			return err
		}
	}
	return errors.Join(
		m.cache.IndexField(ctx, &certmanager.Certificate{}, bySecret, func(o client.Object) []string {
			c, _ := o.(*certmanager.Certificate)
			return []string{c.Spec.SecretName}
		}),
		m.cache.IndexField(ctx, &corev1.Secret{}, byCertificate, func(o client.Object) []string { return []string{order.CertificateOf(o).Name} }))
}

func (m *Manager) issuerKinds() []client.Object {
	if !m.hasClusterIssuers {
		return []client.Object{&certmanager.Issuer{}}
	}
	return []client.Object{&certmanager.Issuer{}, &certmanager.ClusterIssuer{}}
}

func withoutKey(object any) (any, error) {
	if secret, ok := object.(*corev1.Secret); ok {
		secret.ManagedFields = nil
		delete(secret.Data, corev1.TLSPrivateKeyKey)
	}
	return object, nil
}

// observe tells of each cached object of a kind and then of its changes, until
// ctx ends. Before is nil for one that is new, and after for one that is gone.
func (m *Manager) observe(ctx context.Context, kind client.Object, changed func(key work.Key, before, after client.Object)) {
	tell := func(before, after any) {
		if tombstone, ok := before.(toolscache.DeletedFinalStateUnknown); ok {
			before = tombstone.Obj
		}
		b, _ := before.(client.Object)
		a, _ := after.(client.Object)
		if a != nil {
			changed(client.ObjectKeyFromObject(a), b, a)
		} else if b != nil {
			changed(client.ObjectKeyFromObject(b), b, nil)
		}
	}
	informer, err := m.cache.GetInformer(ctx, kind)
	if err != nil {
		return // The cache has stopped.
	}
	handle, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(o any) { tell(nil, o) }, UpdateFunc: tell, DeleteFunc: func(o any) { tell(o, nil) },
	})
	if err == nil {
		context.AfterFunc(ctx, func() { _ = informer.RemoveEventHandler(handle) })
	}
}
