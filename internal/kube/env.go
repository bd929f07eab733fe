package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/kube/listwatch"
)

const (
	// callTimeout bounds each call that this package makes to the API server.
	callTimeout = 10 * time.Second
	// stopTimeout bounds each of the two stages of a stop, so that both fit
	// into a pod's default grace period.
	stopTimeout = 12 * time.Second
)

// Env is what the parts of a process share. Its methods may be called from any
// goroutine, before or during Run.
type Env struct {
	// Config, HTTPClient, Client and ListWatch are nil without a cluster.
	Config     *rest.Config
	HTTPClient *http.Client
	// Client caches nothing. Its scheme has the core, apps and coordination kinds; add others before Run.
	Client    client.Client
	ListWatch *listwatch.Client
	// Namespace is the watched namespace; empty means all.
	Namespace string
	// OwnNamespace is where the process keeps its own objects.
	OwnNamespace string
	DryRun       bool
	Log          *slog.Logger
	Registry     *prometheus.Registry
	Mux          *http.ServeMux
	Events       *Recorder

	listener net.Listener
	clock    serverClock
	elector  *elector // nil: always leading
	parts    jobGroup
	terms    jobGroup
	cutOff   jobGroup
	failed   chan error

	mu     sync.Mutex
	checks []check
}

// New builds an Env and opens its port. It does not call the cluster.
func New(o Options) (*Env, error) {
	log, err := o.Logger()
	if err != nil {
		return nil, err
	}
	e := &Env{
		Namespace: o.Namespace, OwnNamespace: o.OwnNamespace(), DryRun: o.DryRun,
		Log: log, Registry: prometheus.NewRegistry(), Mux: http.NewServeMux(),
		Events: &Recorder{}, failed: make(chan error, 1),
	}
	e.Registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "signpost_leader", Help: "1 while this replica leads, 0 while it stands by."}, func() float64 {
			if e.Leading() {
				return 1
			}
			return 0
		}),
	)
	if !o.NoCluster {
		if err := e.connect(o); err != nil {
			return nil, err
		}
	}
	if err := e.listen(o.HTTPAddress); err != nil {
		return nil, err
	}
	return e, nil
}

func (e *Env) connect(o Options) (err error) {
	if e.Config, err = o.RESTConfig(); err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme)); err != nil {
		return err
	}
	routeLibraries(e.Log)
	e.Config.Wrap(e.clock.wrap)
	if e.HTTPClient, err = rest.HTTPClientFor(e.Config); err != nil {
		return fmt.Errorf("set up the cluster client: %w", err)
	}
	objects, err1 := client.New(e.Config, client.Options{Scheme: scheme, HTTPClient: e.HTTPClient})
	watches, err2 := listwatch.NewClient(e.Config)
	core, err3 := coreclient.NewForConfigAndClient(e.Config, e.HTTPClient)
	leases, err4 := coordinationclient.NewForConfigAndClient(e.Config, e.HTTPClient)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return fmt.Errorf("set up the cluster client: %w", err)
	}
	e.Client, e.ListWatch = objects, watches
	if o.DryRun {
		// A dry run that held the Lease would keep the real install from working.
		return nil
	}
	e.Events = newRecorder(core, e.Log, e.Registry)
	e.WhileLeading(e.Events.run)
	if o.LeaderElect {
		name := cmp.Or(o.Lease, o.DefaultLease, "signpost")
		if e.elector, err = newElector(leases.Leases(e.OwnNamespace), e.OwnNamespace, name, o.LeaseDuration, e.Log); err != nil {
			return err
		}
		e.AddReadyCheck("lease", e.elector.check)
	}
	return nil
}

// Go runs part on every replica, from when Run starts until it ends. An error
// stops the process; returning nil ends only the part.
func (e *Env) Go(part func(context.Context) error) {
	e.parts.add(func(ctx context.Context) {
		if err := part(ctx); err != nil && ctx.Err() == nil {
			select {
			case e.failed <- err:
			default:
			}
		}
	})
}

// WhileLeading runs work once for each term of leadership, the current one
// included. The context ends with the term, and work must then return: the
// Lease is neither released nor sought again until it has.
func (e *Env) WhileLeading(work func(term context.Context)) { e.terms.add(work) }

// WhileCutOff runs work after a term has ended because the API server did not
// answer. The context ends as soon as it answers again, and before any new term.
func (e *Env) WhileCutOff(work func(context.Context)) { e.cutOff.add(work) }

// Leading says whether this replica may write now.
func (e *Env) Leading() bool { return e.terms.running() }

// Run runs all parts until ctx ends or one fails. The leader's work stops
// first, then the Lease is released, then the other parts stop.
func (e *Env) Run(ctx context.Context) error {
	partsCtx, stopParts := context.WithCancel(context.WithoutCancel(ctx))
	defer stopParts()
	leadCtx, stopLeading := context.WithCancel(ctx)
	defer stopLeading()

	partsDone := inBackground(func() { e.parts.run(partsCtx) })
	leadDone := inBackground(func() {
		if e.elector == nil {
			e.terms.run(leadCtx)
		} else {
			e.elector.run(leadCtx, e.terms.run, e.cutOff.run)
		}
	})

	var err error
	select {
	case <-ctx.Done():
	case err = <-e.failed:
	}
	stopLeading()
	e.awaitStop(leadDone, "the leader's work")
	stopParts()
	e.awaitStop(partsDone, "a part")
	return err
}

func (e *Env) awaitStop(done <-chan struct{}, what string) {
	select {
	case <-done:
	case <-time.After(stopTimeout):
		e.Log.Warn(what+" did not stop in time; leaving without it", "waited", stopTimeout)
	}
}

func inBackground(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return done
}
