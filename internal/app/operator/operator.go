// Package operator wires the parts into one process. Each part has a file with
// its flags and its wire method.
package operator

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert"
	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/publish/holds"
	"github.com/signpost-dev/signpost/internal/publish/publicip"
	"github.com/signpost-dev/signpost/internal/status/view"
)

// ReasonNoOwner means that the owner cannot be derived from the cluster, and --owner is not set.
const ReasonNoOwner = "NoOwner"

// Operator is one process's parts, wired and not yet running.
type Operator struct {
	Config Config
	Env    *kube.Env
	Engine *engine.Engine
	// Certificates lists the certificates; none unless that part is on.
	Certificates func() []summary.Certificate
	// Unread lists the kinds and files that cannot be read now.
	Unread func() []error

	// address is nil with NoDNS.
	address publicip.Uplinks
	// certificates is nil unless that part is on.
	certificates *cert.Manager
	firstSeen    view.FirstSeen
}

// New wires the parts and opens the HTTP port. It does not wait for the cluster or a provider.
func New(ctx context.Context, cfg Config) (*Operator, error) {
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	env, err := kube.New(cfg.Kube)
	if err != nil {
		return nil, err
	}
	o := &Operator{Config: cfg, Env: env, Certificates: func() []summary.Certificate { return nil }, Unread: func() []error { return nil }}
	cfg.Engine.Log, cfg.Engine.Identify = env.Log, o.identify
	if env.Config != nil && !cfg.NoDNS {
		if cfg.Engine.Holds, err = holds.NewStore(env.Config, env.OwnNamespace); err != nil {
			return nil, err
		}
	}
	if cfg.Enabled(Checks) {
		cfg.Checks.apply(&cfg.Engine)
	}
	o.Engine = engine.New(cfg.Engine)
	env.Go(func(ctx context.Context) error {
		o.Engine.Run(ctx)
		return nil
	})
	env.WhileLeading(o.Engine.Lead)
	env.WhileCutOff(o.Engine.FollowAddress)

	for _, part := range []struct {
		on   bool
		wire func(context.Context) error
	}{
		{true, o.wireEngine},
		{!cfg.NoDNS, o.wireSources},
		{!cfg.NoDNS, o.wireProviders},
		{!cfg.NoDNS, o.wireAddress},
		{cfg.Enabled(Certificates), o.wireCertificates},
		{cfg.Enabled(Workloads), o.wireWorkloads},
		{true, o.wireNotify},
		{true, o.wireWeb},
	} {
		if !part.on {
			continue
		}
		if err := part.wire(ctx); err != nil {
			return nil, err
		}
	}
	return o, nil
}

// Run runs until ctx ends or a part fails.
func (o *Operator) Run(ctx context.Context) error { return o.Env.Run(ctx) }

// Once runs until the engine has settled, calls then while its views still
// hold, and stops. Set Config.Engine.Once, so that removals do not wait.
func (o *Operator) Once(ctx context.Context, then func() error) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	stopped := make(chan error, 1)
	go func() {
		stopped <- o.Run(running)
		stop()
	}()
	err := o.Engine.Settle(running)
	if err == nil {
		err = then()
	}
	stop()
	if failure := <-stopped; failure != nil {
		return failure
	}
	return err
}

func (o *Operator) wireEngine(context.Context) error {
	if o.Config.NoDNS {
		o.Engine.Synced()
		return nil
	}
	o.Env.AddReadyCheck("dns", func() error {
		if !o.Engine.Ready() {
			return errors.New("the first sync is under way")
		}
		return nil
	})
	return o.Env.Registry.Register(o.Engine)
}

// identify derives the default owner, and what tells two clusters with one owner apart, from the UID of kube-system.
func (o *Operator) identify(ctx context.Context) (mark.Identity, error) {
	owner := o.Config.Owner
	if o.Env.Config == nil || o.Config.SourcesOnly {
		return mark.NewIdentity(owner, ""), nil
	}
	core, err := coreclient.NewForConfigAndClient(o.Env.Config, o.Env.HTTPClient)
	if err != nil {
		return mark.Identity{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	system, err := core.Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	switch {
	case apierrors.IsForbidden(err) && owner != "":
		return mark.NewIdentity(owner, ""), nil
	case apierrors.IsForbidden(err):
		return mark.Identity{}, fault.NeedsPerson(ReasonNoOwner, "signpost may not read the namespace kube-system, from which it derives its owner; set --owner")
	case err != nil:
		return mark.Identity{}, fmt.Errorf("cannot read the namespace kube-system, which identifies the cluster: %w", err)
	case owner == "":
		owner = mark.DefaultOwner(string(system.UID))
		o.Env.Log.Info("the owner is derived from this cluster; set --owner to keep the names when it is rebuilt", "owner", owner)
	}
	return mark.NewIdentity(owner, string(system.UID)), nil
}
