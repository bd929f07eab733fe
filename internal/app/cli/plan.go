package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/signpost-dev/signpost/internal/app/operator"
	"github.com/signpost-dev/signpost/internal/status/render"
	"github.com/signpost-dev/signpost/internal/status/view"
)

func planCommand() *cobra.Command {
	var preview previewOptions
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
			if err := preview.run(cmd, func(ctx context.Context, o *operator.Operator) { p = o.Plan(ctx) }); err != nil {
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
	preview.addFlags(cmd)
	addOutputFlag(cmd.Flags(), &format)
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with 2 if there are changes, and with 3 if there are problems")
	return cmd
}
