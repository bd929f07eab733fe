package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/signpost-dev/signpost/internal/app/operator"
	"github.com/signpost-dev/signpost/internal/status/render"
	"github.com/signpost-dev/signpost/internal/status/view"
)

func planCommand() *cobra.Command {
	var trial trial
	var format render.Format
	var exitCode bool
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what a run would change, and every conflict",
		Long: `Read the cluster, or the manifests of -f, and the zones, and show what "signpost run"
with the same flags and credentials would change. It writes nothing.
With --enable=certificates it also shows which certificates would be issued.

It exits with 0, or with 1 if something could not be read. With --exit-code it exits
with 2 if there are changes, and with 3 if there is a conflict or another problem.`,
		Example: `  # What would change in the current cluster
  CF_API_TOKEN=... signpost plan --owner home

  # For a pull request: exit with 2 on a change, and 3 on a conflict
  signpost plan --owner home -f manifests/ --exit-code

  # Without credentials: what the files ask for
  signpost plan -f manifests/ --provider builtin --zone example.com`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var p view.Plan
			if err := trial.run(cmd, func(ctx context.Context, o *operator.Operator) { p = o.Plan(ctx) }); err != nil {
				return err
			}
			switch err := render.Write(cmd.OutOrStdout(), format, p, render.Plan); {
			case err != nil:
				return err
			case len(p.Errors) > 0:
				return fmt.Errorf("the plan is incomplete: %s", p.Errors[0])
			case exitCode && p.Problems() > 0:
				return foundProblems
			case exitCode && len(p.Changes)+p.ToIssue() > 0:
				return foundChanges
			}
			return nil
		},
	}
	trial.addFlags(cmd)
	addOutputFlag(cmd.Flags(), &format)
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with 2 if there are changes, and with 3 if there are problems")
	return cmd
}

// trial is a dry run that ends once it has settled. It takes all flags of run,
// so that a Deployment's arguments can be pasted.
type trial struct {
	operator.Config
	timeout time.Duration
}

// nobody is the owner of a trial on files that names none.
const nobody = "not-set"

func (t *trial) addFlags(cmd *cobra.Command) {
	t.Kube.LogLevel = "error"
	t.AddFlags(cmd.Flags())
	cmd.Flags().DurationVar(&t.timeout, "timeout", 2*time.Minute, "how long to wait for the cluster, the zones and the address")
	for _, unused := range []string{"dry-run", "http-address", "status-page-host", "notify-url", "notify-after", "heartbeat-url", "heartbeat-interval"} {
		_ = cmd.Flags().MarkHidden(unused) // It fails only for a flag that does not exist.
	}
	groupHelp(cmd)
}

// run calls look while the settled operator can still be asked.
func (t *trial) run(cmd *cobra.Command, look func(context.Context, *operator.Operator)) error {
	cfg := t.Config
	if err := offerHostnamesToDynDNS2(cmd, &cfg); err != nil {
		return err
	}
	if cfg.Sources.FromFiles() && cfg.Owner == "" {
		cfg.Owner = nobody
		cmd.PrintErrln("signpost: without --owner, the records of a running install look like someone else's")
	}
	defer working(cmd, "Reading the objects and the zones")()
	ctx, cancel := context.WithTimeout(cmd.Context(), t.timeout)
	defer cancel()
	err := operator.Preview(ctx, cfg, func(o *operator.Operator) { look(ctx, o) })
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the cluster or a provider did not answer within --timeout=%s; --log-level=info shows which", t.timeout)
	}
	return err
}
