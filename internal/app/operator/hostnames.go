package operator

import (
	"context"
	"errors"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	// hostnameOwner is the default owner with --hostname. Machines can share it, since none removes anything.
	hostnameOwner = "hostname"
	// hostKind stands for a --hostname in marks and messages. No source reads this kind,
	// so a cluster with the same owner never takes such a name to be unclaimed.
	hostKind claim.Kind = "host"
)

// completeForHostnames sets up dynamic DNS: take over the named hosts' address records, and remove nothing.
func (c *Config) completeForHostnames() error {
	if c.Sources.FromFiles() || len(c.Enable) > 0 || c.Kube.LeaderElect {
		return errors.New("--hostname works without a cluster or files, so it does not go with -f, --enable or --leader-elect")
	}
	if c.Owner == "" {
		c.Owner = hostnameOwner
	}
	c.Kube.NoCluster, c.Kube.Namespace = true, ""
	e := &c.Engine
	e.AdoptUnowned, e.Policy, e.KeepTTL = true, plan.UpsertOnly, true
	e.Types = []record.Type{record.A, record.AAAA}
	return nil
}

func (o *Operator) wireHostnames() error {
	switch providers, err := o.Config.Providers.Static(); {
	case err != nil:
		return err
	case len(providers) == 0:
		return errors.New("--hostname needs a provider: set CF_API_TOKEN for Cloudflare, or choose another with --provider")
	}
	// The engine logs this at debug level, since a cluster has events for it.
	o.Engine.OnReport(func(report claim.Report) {
		for _, outcome := range report.Outcomes {
			if outcome.Reason == claim.ReasonNoZone {
				o.Env.Log.Warn("a name is not published", "name", outcome.Name, "reason", outcome.Reason, "cause", outcome.Message)
			}
		}
	})
	o.Env.Go(func(context.Context) error {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(o.Config.Hostnames))) {
			o.Engine.Put(&claim.Object{
				Ref: claim.Ref{Kind: hostKind, Name: string(name)}, Complete: true,
				Claims: []claim.Claim{{Name: name, Target: claim.Target{Kind: claim.PublicIP}}},
			}, false)
		}
		o.Engine.SetReadable(hostKind, true)
		o.Engine.Synced()
		return nil
	})
	return nil
}
