package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/app/operator"
	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/status/remote"
	"github.com/signpost-dev/signpost/internal/status/render"
	"github.com/signpost-dev/signpost/internal/status/view"
)

func doctorCommand() *cobra.Command {
	var preview previewOptions
	var format render.Format
	find := operatorFinder{kube: &preview.Kube}
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the setup, and give a remedy for each failure",
		Long: `Check credentials, zone access, delegation, address sources, carrier NAT, names,
certificates, CAA records, RBAC and rival controllers. It writes nothing, and exits with 3 if a check fails.

The running operator does the checks, with its own credentials, rights and network.
If there is none, or if you give a flag of "signpost run", they are done from here.`,
		Example: `  # The operator in the current cluster
  signpost doctor

  # Before installing
  CF_API_TOKEN=... signpost doctor --owner home --public-ip-source default --public-ip-source upnp:`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			d, err := diagnose(cmd, &preview, &find)
			if err == nil {
				err = render.Write(cmd.OutOrStdout(), format, d, render.Diagnosis)
			}
			if err == nil && slices.ContainsFunc(d.Checks, func(c view.Check) bool { return c.Result == view.Failure }) {
				return foundProblems
			}
			return err
		},
	}
	preview.addFlags(cmd)
	find.addFlags(cmd.Flags())
	addOutputFlag(cmd.Flags(), &format)
	return cmd
}

// diagnose asks the running operator. It does the checks itself if there is none, or if the flags describe another install.
func diagnose(cmd *cobra.Command, preview *previewOptions, find *operatorFinder) (d view.Diagnosis, err error) {
	named := find.server != "" || find.namespace != "" || find.selector != kube.OperatorSelector
	if named || !hasRunFlag(cmd.Flags()) {
		d, err = askOperator(cmd, find, func(c *remote.Client) (view.Diagnosis, error) {
			d, err := c.Doctor(cmd.Context())
			d.Place = c.Place
			return d, err
		})
		if named || !errors.Is(err, remote.ErrNoPod) {
			return d, err
		}
	}
	err = preview.run(cmd, func(_ context.Context, o *operator.Operator) { d = o.Examine(cmd.Context()) })
	d.Place = "this machine, with the flags and credentials given here"
	return d, err
}

// hasRunFlag reports whether a flag, or its variable, describes an install instead of how to reach one.
func hasRunFlag(flags *pflag.FlagSet) (found bool) {
	flags.VisitAll(func(f *pflag.Flag) {
		found = found || f.Changed && !slices.Contains([]string{"kubeconfig", "context", "output", "timeout", "log-level", "log-format"}, f.Name)
	})
	return found
}
