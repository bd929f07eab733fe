package operator

import (
	"context"
	"os"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/signpost-dev/signpost/internal/api/descriptor"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/kube/markstore"
	"github.com/signpost-dev/signpost/internal/publish/providerset"
)

// ProvidersConfig describes the providers that are no DNSProvider objects.
type ProvidersConfig struct {
	// Given, if set, replaces what flags and variables say.
	Given []*descriptor.Config

	flags descriptor.Flags
	set   *providerset.Set
}

// AddFlags adds the flags of the provider called default.
func (c *ProvidersConfig) AddFlags(fs *pflag.FlagSet) { c.flags.AddFlags(fs) }

// Static lists the providers that last as long as the process.
func (c *ProvidersConfig) Static() ([]*descriptor.Config, error) {
	if c.Given != nil {
		return c.Given, nil
	}
	config, err := c.flags.Config(os.Getenv)
	if config == nil {
		return nil, err
	}
	return []*descriptor.Config{config}, nil
}

// startProviders gives the engine the static providers, on the first call.
func (o *Operator) startProviders() (*providerset.Set, error) {
	c := &o.Config.Providers
	if c.set != nil {
		return c.set, nil
	}
	static, err := c.Static()
	if err != nil {
		return nil, err
	}
	if ignored := c.flags.Ignored(static); len(ignored) > 0 {
		o.Env.Log.Warn("these flags have no effect, since --provider does not select their provider", "flags", ignored)
	}
	process := descriptor.Process{PlanOnly: o.Env.DryRun && o.Config.Engine.Once, Log: o.Env.Log}
	if o.Env.Client != nil && o.Config.Engine.Style != mark.None {
		process.Store = markstore.Store{Client: o.Env.Client, Namespace: o.Env.OwnNamespace}
	}
	c.set, err = providerset.New(providerset.Config{Engine: o.Engine, Static: static, Owner: o.Config.Owner, SecretNamespace: o.Env.OwnNamespace, Process: process, Log: o.Env.Log})
	return c.set, err
}

func (o *Operator) wireProviders(context.Context) error {
	providers, err := o.startProviders()
	if err != nil {
		return err
	}
	o.Env.Go(func(ctx context.Context) error {
		providers.FollowFiles(ctx)
		return nil
	})
	if o.Env.Config == nil || o.Config.SourcesOnly {
		return nil
	}
	cluster := providerset.NewCluster(providers, o.Env)
	loaded := o.Engine.Defer()
	o.Env.Go(func(ctx context.Context) error {
		cluster.Run(ctx, loaded)
		return nil
	})
	if !o.Env.DryRun && !o.Config.Engine.Once {
		o.Env.WhileLeading(cluster.Report)
	}
	return nil
}

// providersFromFiles takes in the DNSProviders and Secrets of a complete read of the -f files.
func (o *Operator) providersFromFiles(objects []*unstructured.Unstructured, related ...metav1.Object) {
	// A mistake in the flags is wireProviders's to report.
	if providers, err := o.startProviders(); err == nil {
		providers.SetManifests(objects, related...)
	}
}
