package operator

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/publish/publicip"
	"github.com/signpost-dev/signpost/internal/publish/watch"
	"github.com/signpost-dev/signpost/internal/status/doctor"
	"github.com/signpost-dev/signpost/internal/status/mentions"
	"github.com/signpost-dev/signpost/internal/status/view"
	"github.com/signpost-dev/signpost/internal/status/web"
)

// WebConfig configures the status page and its API.
type WebConfig struct {
	// Hosts are the Host headers for which callers beyond loopback are served.
	Hosts   []string
	Version string
}

// AddFlags adds the part's flags.
func (c *WebConfig) AddFlags(fs *pflag.FlagSet) {
	fs.Var(flagtype.List(&c.Hosts, flagtype.Text), "status-page-host",
		"open the status page and its API, with no login, to every caller that asks for this host name or address; * for any (repeatable; default: only localhost)")
}

// noteProblemsEvery is how often new problems of a source, a provider or the address are looked for, to know when each began.
const noteProblemsEvery = 10 * time.Second

func (o *Operator) wireWeb(context.Context) error {
	if _, err := o.Config.Certificates.Resolver(); err != nil {
		return err
	}
	live := o.View()
	if !o.Config.NoDNS || o.Config.Enabled(Certificates) {
		web.Mount(o.Env.Mux, &pageSource{Live: live, operator: o}, o.Config.Web.Hosts)
	}
	o.Env.Go(func(ctx context.Context) error {
		for wait.Sleep(ctx, noteProblemsEvery) {
			live.InstallProblems()
		}
		return nil
	})
	return o.Env.Registry.Register(live)
}

// View gives what the page and the commands show.
func (o *Operator) View() view.Live {
	live := view.Live{
		Version: o.Config.Web.Version, DryRun: o.Env.DryRun, Engine: o.Engine, Leading: o.Env.Leading, Certificates: o.Certificates, Unread: o.Unread,
		Owner:     func() string { return cmp.Or(o.Config.Owner, o.Engine.Identity().Name) },
		Addresses: func() []publicip.State { return nil },
		Issuers:   func() []summary.Issuer { return nil },
		Recorded:  func() []problem.Problem { return o.Env.Events.Problems(watch.WarningsKey) },
		Mentions:  func(context.Context, record.Name) []view.Mention { return nil },
		FirstSeen: &o.firstSeen,
	}
	if o.certificates != nil {
		live.Issuers = o.certificates.Issuers
	}
	if o.Env.Config != nil && !o.Config.NoDNS {
		live.Mentions = (&mentions.Finder{Client: o.Env.Client, Namespace: o.Env.Namespace}).Find
	}
	live.Resolver, _ = o.Config.Certificates.Resolver() // wireWeb has refused a bad one.
	if o.address != nil {
		live.Addresses = o.address.States
	}
	return live
}

// Examine runs the checks of `signpost doctor` on this process's settings, rights and network.
func (o *Operator) Examine(ctx context.Context) view.Diagnosis {
	live := o.View()
	in := doctor.Install{
		Status: live.Status(view.Query{}), Contents: live.Contents, Resolver: live.Resolver,
		AskSources: func(context.Context) []publicip.State { return nil },
	}
	if o.address != nil {
		in.AskSources = o.address.Probe
	}
	if o.certificates != nil {
		in.Certificates = o.certificates
	}
	if o.Env.Config != nil {
		in.Cluster = &doctor.Cluster{
			Config: o.Env.Config, Reader: o.Env.Client, Mapper: o.Env.Client.RESTMapper(),
			Namespace: o.Env.Namespace, OwnNamespace: o.Env.OwnNamespace, Certificates: o.Config.Enabled(Certificates),
		}
		if k := o.Config.Kube; k.LeaderElect {
			in.Cluster.Lease = cmp.Or(k.Lease, k.DefaultLease)
		}
	}
	return doctor.Examine(ctx, in)
}

// examineEvery bounds the outside calls that the API's callers can cause.
const examineEvery = 5 * time.Second

type pageSource struct {
	view.Live
	operator *Operator

	mu       sync.Mutex
	examined time.Time
	found    view.Diagnosis
}

func (s *pageSource) Doctor(ctx context.Context) view.Diagnosis {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.examined) > examineEvery {
		s.found = s.operator.Examine(context.WithoutCancel(ctx))
		s.examined = time.Now()
	}
	return s.found
}
