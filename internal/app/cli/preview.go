package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/signpost-dev/signpost/internal/app/operator"
)

// previewOptions describe the dry run of plan and doctor. They include all flags of run,
// so that a Deployment's arguments can be pasted.
type previewOptions struct {
	operator.Config
	timeout time.Duration
}

// unsetOwner is the owner in a preview of files that is given no --owner.
const unsetOwner = "not-set"

func (p *previewOptions) addFlags(cmd *cobra.Command) {
	p.Kube.LogLevel = "error"
	p.AddFlags(cmd.Flags())
	cmd.Flags().DurationVar(&p.timeout, "timeout", 2*time.Minute, "how long to wait for the cluster, the zones and the address")
	for _, unused := range []string{"dry-run", "http-address", "status-page-host", "notify-url", "notify-after", "heartbeat-url", "heartbeat-interval"} {
		_ = cmd.Flags().MarkHidden(unused) // It fails only for a flag that does not exist.
	}
	groupHelp(cmd)
}

// run starts an operator that writes nothing, calls look once it has settled, and stops it.
func (p *previewOptions) run(cmd *cobra.Command, look func(context.Context, *operator.Operator)) error {
	cfg := p.Config
	if err := copyHostnamesToDynDNS2(cmd, &cfg); err != nil {
		return err
	}
	if cfg.Sources.FromFiles() && cfg.Owner == "" {
		cfg.Owner = unsetOwner
		cmd.PrintErrln("signpost: without --owner, the records of a running install look like someone else's")
	}
	defer showProgress(cmd, "Reading the objects and the zones")()
	ctx, cancel := context.WithTimeout(cmd.Context(), p.timeout)
	defer cancel()
	err := operator.Preview(ctx, cfg, func(o *operator.Operator) { look(ctx, o) })
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the cluster or a provider did not answer within --timeout=%s; --log-level=info shows which", p.timeout)
	}
	return err
}
