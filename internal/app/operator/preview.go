package operator

import (
	"context"
	"fmt"
	"slices"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/status/view"
)

// Preview does a dry run of cfg until it has settled, and calls look while the operator can still be asked.
func Preview(ctx context.Context, cfg Config, look func(*Operator)) error {
	enabled := cfg.Enable
	cfg.Enable = slices.DeleteFunc(slices.Clone(enabled), func(p Part) bool { return p == Workloads || p == Certificates && cfg.Sources.FromFiles() })
	cfg.Kube.DryRun, cfg.Engine.Once, cfg.Kube.HTTPAddress, cfg.NoDNS = true, true, "", false
	o, err := New(ctx, cfg)
	if err != nil {
		return err
	}
	if o.Env.Config != nil {
		// A run waits for the cluster; a person wants to hear at once.
		if err := o.Env.ListWatch.Ping(ctx); err != nil {
			return fmt.Errorf("cannot reach the cluster at %s; check --kubeconfig and --context, or use -f: %w", o.Env.Config.Host, fault.WithoutURL(err))
		}
	}
	o.Config.Enable = enabled // The other parts are not started, but doctor checks their rights.
	return o.Once(ctx, func() error {
		look(o)
		return nil
	})
}

// Plan is what a run would do to records and certificates. Call it from Preview's look.
func (o *Operator) Plan(ctx context.Context) view.Plan {
	if o.certificates == nil {
		return o.View().Plan()
	}
	certificates, err := o.certificates.Forecast(ctx)
	plan := o.View().Plan()
	plan.Certificates = append(plan.Certificates, certificates...)
	if err != nil {
		plan.Errors = append(plan.Errors, "certificates: "+err.Error())
	}
	return plan
}
