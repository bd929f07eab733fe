package operator

import (
	"context"

	"github.com/signpost-dev/signpost/internal/workload"
)

func (o *Operator) wireWorkloads(context.Context) error {
	if o.Env.DryRun {
		o.Env.Log.Info("PodSets and MyKinds are left as they are in a dry run")
		return nil
	}
	return workload.Setup(o.Env)
}
