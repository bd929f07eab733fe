package issuer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/vault"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/dns/lookup"
	"github.com/signpost-dev/signpost/internal/kube"
)

const (
	// ReasonNotFound means that a Certificate's issuer does not exist.
	ReasonNotFound = "IssuerNotFound"
	// ReasonNotReady means that a Certificate's issuer cannot sign; the message gives its reason.
	ReasonNotReady = "IssuerNotReady"
)

// Config is what a Registry works with.
type Config struct {
	Cluster *work.Cluster
	// Cache holds the issuers.
	Cache client.Reader
	Needs *work.Needs
	// ClusterNamespace holds the Secrets of ClusterIssuers.
	ClusterNamespace string
	Resolver         lookup.Resolver
	Requests         *prometheus.CounterVec
	// ReadOnly checks issuers' settings and Secrets alone: it makes no key, writes no status, and calls no CA.
	ReadOnly bool
}

// Registry holds the issuers for one term of leadership.
type Registry struct {
	Config
	Queue *work.Queue
	// api calls paths that have no Go type.
	api rest.Interface

	mu          sync.Mutex
	results     map[work.Key]result
	accountLost map[work.Key]bool
	// changed is closed and replaced whenever results changes.
	changed chan struct{}
}

type result struct {
	uid        types.UID
	generation int64
	issuer     *Issuer
	err        error
}

// NewRegistry makes a Registry that works until ctx ends.
func NewRegistry(ctx context.Context, c Config) *Registry {
	r := &Registry{Config: c, results: map[work.Key]result{}, accountLost: map[work.Key]bool{}, changed: make(chan struct{})}
	r.api = discovery.NewDiscoveryClientForConfigOrDie(c.Cluster.Env.Config).RESTClient()
	r.Queue = work.NewQueue(ctx, c.Cluster.Log.With("kind", certmanager.KindIssuer), r.pass)
	return r
}

// object is an Issuer or a ClusterIssuer.
type object struct {
	client.Object
	kind   string
	spec   *certmanager.IssuerSpec
	status *certmanager.IssuerStatus
}

func (o object) key() work.Key { return client.ObjectKeyFromObject(o) }

func get(ctx context.Context, from client.Reader, key work.Key) (object, error) {
	o := objectFor(key)
	return o, from.Get(ctx, key, o.Object)
}

func objectFor(key work.Key) object {
	namespaced, global := &certmanager.Issuer{}, &certmanager.ClusterIssuer{}
	o := object{namespaced, certmanager.KindIssuer, &namespaced.Spec, &namespaced.Status}
	if key.Namespace == "" {
		o = object{global, certmanager.KindClusterIssuer, &global.Spec, &global.Status}
	}
	return o
}

// SpecOf reads an issuer's spec.
func SpecOf(ctx context.Context, from client.Reader, key work.Key) (*certmanager.IssuerSpec, error) {
	o, err := get(ctx, from, key)
	return o.spec, err
}

// Changed takes note of a new, changed or deleted issuer. A process that is
// limited to a namespace sets up only those ClusterIssuers that it uses.
func (r *Registry) Changed(key work.Key) {
	r.mu.Lock()
	_, isKnown := r.results[key]
	r.mu.Unlock()
	if isKnown || key.Namespace != "" || r.Cluster.Env.Namespace == "" {
		r.Queue.Interrupt(key)
	}
	r.Needs.Changed(certmanager.KindIssuer, key)
}

// Await returns the issuer as its current spec makes it, or why it cannot sign.
func (r *Registry) Await(ctx context.Context, reader work.Reader, key work.Key) (*Issuer, error) {
	reader.Need(certmanager.KindIssuer, key)
	for first := true; ; first = false {
		r.mu.Lock()
		known, isKnown := r.results[key]
		changed := r.changed
		r.mu.Unlock()
		o, err := get(ctx, r.Cache, key)
		switch {
		case apierrors.IsNotFound(err):
			return nil, r.notFound(ctx, o.kind, key)
		case err != nil:
			return nil, fault.NeedsPerson(ReasonNotFound, "cannot read the %s %s: %v", o.kind, key.Name, err)
		case known.uid != o.GetUID() || known.generation != o.GetGeneration():
		case known.err != nil:
			return nil, fault.NeedsPerson(ReasonNotReady, "the %s %s is not ready: %v", o.kind, key.Name, known.err)
		default:
			return known.issuer, nil
		}
		if first && !isKnown && key.Namespace == "" && r.Cluster.Env.Namespace != "" {
			r.Queue.Wake(key)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (r *Registry) notFound(ctx context.Context, kind string, key work.Key) error {
	hint := ""
	if _, err := get(ctx, r.Cache, work.Key{Name: key.Name}); err == nil {
		hint = "; for the ClusterIssuer of that name, set issuerRef.kind to ClusterIssuer"
	}
	return fault.NeedsPerson(ReasonNotFound, "the %s %s does not exist%s", kind, key.Name, hint)
}

func (r *Registry) pass(ctx context.Context, key work.Key) (time.Time, error) {
	reader := r.Needs.Begin(r.Cluster, r.Queue, key)
	o := objectFor(key)
	warnings, err := GetNotingIgnored(ctx, r.Cluster, o.kind, key, o.Object)
	if apierrors.IsNotFound(err) {
		r.publish(key, result{})
		r.Cluster.Env.Events.Forget(kube.Ref{Kind: o.kind, Namespace: key.Namespace, Name: key.Name})
		return time.Time{}, nil
	} else if err != nil {
		return time.Time{}, err
	}
	s := setup{Registry: r, object: o, reader: reader, namespace: cmp.Or(key.Namespace, r.ClusterNamespace), inputs: sha256.New()}
	issuer, failure := s.build(ctx)
	reason := fault.Of(failure, "").Reason
	if ctx.Err() != nil || failure != nil && (reason == "" || apierrors.IsAlreadyExists(failure)) {
		if r.ReadOnly { // Nobody waits for a later attempt.
			r.publish(key, result{uid: o.GetUID(), generation: o.GetGeneration(), err: cmp.Or(failure, ctx.Err())})
		}
		// The API server failed, which says nothing about the issuer.
		return time.Time{}, failure
	}
	outcome := result{uid: o.GetUID(), generation: o.GetGeneration(), issuer: issuer, err: failure}
	r.publish(key, outcome)
	if r.ReadOnly {
		return time.Time{}, nil
	}
	if err := r.report(ctx, o, outcome, warnings); err != nil {
		return time.Time{}, err
	}
	if fault.Of(failure, "").Kind == fault.Person && reason != ReasonRegisterFailed && reason != vault.ReasonError {
		// Only a change of the spec or of a Secret can fix it, and that wakes the issuer.
		failure = nil
	}
	for _, solver := range issuer.Solvers {
		if solver.Err != nil && fault.Of(solver.Err, "").Kind != fault.Person {
			failure = cmp.Or(failure, solver.Err)
		}
	}
	return issuer.nextCheck(), failure
}

// publish records an issuer's result. If its spec and Secrets are unchanged, the issuer in use stays.
func (r *Registry) publish(key work.Key, next result) {
	r.mu.Lock()
	old := r.results[key]
	if next.err != nil {
		next.issuer = nil
	}
	same := old.uid == next.uid && old.generation == next.generation && fmt.Sprint(old.err) == fmt.Sprint(next.err)
	if same && next.issuer != nil {
		same = old.issuer.Revision == next.issuer.Revision && !r.accountLost[key]
	}
	if same {
		r.mu.Unlock()
		return
	}
	if old.issuer != nil {
		old.issuer.cancel()
	}
	if issuer := next.issuer; issuer != nil {
		issuer.Current, issuer.cancel = context.WithCancel(context.Background())
		issuer.Recheck = func() { r.Queue.Wake(key) }
		if delete(r.accountLost, key); issuer.ACME != nil {
			issuer.ACME.AccountLost = sync.OnceFunc(func() { r.noteAccountLost(key) })
		}
	}
	if r.results[key] = next; next.uid == "" {
		delete(r.results, key)
		delete(r.accountLost, key)
	}
	close(r.changed)
	r.changed = make(chan struct{})
	r.mu.Unlock()
	r.Needs.Changed(certmanager.KindIssuer, key)
}

// Current is the issuer that is in use, or nil.
func (r *Registry) Current(key work.Key) *Issuer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.results[key].issuer
}

func (r *Registry) noteAccountLost(key work.Key) {
	r.mu.Lock()
	r.accountLost[key] = true
	r.mu.Unlock()
	r.Queue.Wake(key)
}

func (r *Registry) isAccountLost(key work.Key) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.accountLost[key]
}
