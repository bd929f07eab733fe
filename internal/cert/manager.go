// Package cert keeps the Secrets of cert-manager.io Certificates valid. The
// leader issues; every replica answers challenges and can describe the state.
package cert

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/acmeca"
	"github.com/signpost-dev/signpost/internal/cert/http01"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/lookup"
	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/kube/cache"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
)

// Indexes of the cache.
const (
	bySecret      = "secretName"
	byCertificate = "certificate"
)

const certManagerNamespace = "cert-manager"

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

	// clusterNamespaceGiven is false if each leader has to find options.ClusterNamespace.
	clusterNamespaceGiven bool
	// cache holds Certificates, issuers and the Secrets of orders, and no private key.
	cache *cache.Cache
	// ready is closed once the Certificates are in the cache, and each other kind is too or has been refused.
	ready chan struct{}
	// issuers is nil while this replica does not issue.
	issuers atomic.Pointer[issuer.Registry]
}

// Start adds the part to env. A dry run only reads.
func Start(ctx context.Context, env *kube.Env, dns *engine.Engine, o Options) (*Manager, error) {
	if env.Config == nil {
		return nil, errors.New("certificates need a cluster")
	}
	if o.Requests != "" && o.Requests != requestsExternal && o.Requests != requestsAll {
		return nil, fmt.Errorf("--certificate-requests is %q, and must be %s or %s", o.Requests, requestsExternal, requestsAll)
	}
	resolver, err := o.Resolver()
	if err != nil {
		return nil, err
	}
	m := &Manager{
		options: o, engine: dns, resolver: resolver, cache: newCache(env.Namespace), ready: make(chan struct{}),
		clusterNamespaceGiven: o.ClusterNamespace != "",
		requests:              acmeca.NewRequestCounter(),
		paused: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "signpost_certificates_paused", Help: "1 while signpost leaves certificates alone because cert-manager is running.",
		}),
	}
	if m.cluster, err = work.Connect(env); err != nil {
		return nil, err
	}
	m.router = &http01.Router{Cluster: m.cluster, Resolver: m.resolver}
	env.Registry.MustRegister(m.requests, m.paused, collector{m}, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "signpost_certificates_unreadable_kinds", Help: "Kinds that certificates depend on and that cannot be listed or watched now. signpost status names them.",
	}, func() float64 { return float64(len(m.Unread())) }))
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
	env.WhileLeading(m.leadWhenReady)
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

// Unread says which kinds cannot be read now, and why.
func (m *Manager) Unread() []error { return m.cluster.Unread() }

func newCache(namespace string) *cache.Cache {
	certificates := work.API("certificates", func() metav1.Object { return &certmanager.Certificate{} })
	issuers := work.API("issuers", func() metav1.Object { return &certmanager.Issuer{} })
	clusterIssuers := work.API("clusterissuers", func() metav1.Object { return &certmanager.ClusterIssuer{} })
	clusterIssuers.Cluster = true
	secrets := listwatch.API{Groups: []string{""}, Resource: "secrets", BuiltIn: true, Large: true, New: func() metav1.Object { return &corev1.Secret{} }}
	return cache.New(
		cache.Kind{API: certificates, Namespace: namespace, Trim: dropLastApplied, Indexes: map[string]func(client.Object) string{bySecret: secretNameOf}},
		cache.Kind{API: issuers, Namespace: namespace, Trim: dropLastApplied},
		cache.Kind{API: clusterIssuers, Trim: dropLastApplied},
		cache.Kind{
			API: secrets, Namespace: namespace, Labels: order.Label + "=true", Trim: dropPrivateKey,
			Indexes: map[string]func(client.Object) string{byCertificate: func(o client.Object) string { return order.CertificateOf(o).Name }},
		},
	)
}

func secretNameOf(o client.Object) string {
	c, _ := o.(*certmanager.Certificate)
	return c.Spec.SecretName
}

// dropLastApplied drops kubectl's copy of the whole object.
func dropLastApplied(o client.Object) {
	annotations := o.GetAnnotations()
	if delete(annotations, corev1.LastAppliedConfigAnnotation); len(annotations) == 0 {
		o.SetAnnotations(nil)
	}
}

func dropPrivateKey(o client.Object) {
	secret, _ := o.(*corev1.Secret)
	delete(secret.Data, corev1.TLSPrivateKeyKey)
}

// run fills the cache, and keeps this replica's answers to challenges current.
func (m *Manager) run(ctx context.Context) error {
	env := m.cluster.Env
	sayCRDsAreMissing := sync.OnceFunc(func() {
		m.cluster.Log.Warn("waiting for the cert-manager.io CRDs; install them with: signpost manifests --crds | kubectl apply -f -")
	})
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		m.cache.Run(ctx, env.ListWatch, func(resource string, err error) {
			switch {
			case errors.Is(err, listwatch.ErrNotServed):
				sayCRDsAreMissing()
			case resource == "clusterissuers" && env.Namespace != "" && apierrors.IsForbidden(err):
				err = nil // An install for one namespace may do without. A Certificate that names one says why it waits.
			}
			m.cluster.ReportRead(resource, err)
		})
	})
	select {
	case <-m.cache.Listed(&certmanager.Certificate{}):
	case <-ctx.Done():
	}
	if ctx.Err() == nil && m.cache.AwaitAnswers(ctx) {
		close(m.ready)
		if !env.DryRun {
			m.answerChallenges(ctx)
		}
	}
	return nil
}

// leadWhenReady leads until the term ends. It begins again when a kind of issuer can be listed
// for the first time, since what was decided without those issuers may no longer hold.
func (m *Manager) leadWhenReady(term context.Context) {
	select {
	case <-m.ready:
	case <-term.Done():
	}
	for term.Err() == nil {
		ctx, beginAgain := context.WithCancel(term)
		for _, kind := range issuerKinds() {
			if !m.cache.IsListed(kind) {
				go func() {
					select {
					case <-m.cache.Listed(kind):
						beginAgain()
					case <-ctx.Done():
					}
				}()
			}
		}
		if m.clusterNamespaceGiven || m.findClusterNamespace(ctx) {
			m.lead(ctx)
		}
		beginAgain()
	}
}

func issuerKinds() []client.Object {
	return []client.Object{&certmanager.Issuer{}, &certmanager.ClusterIssuer{}}
}
