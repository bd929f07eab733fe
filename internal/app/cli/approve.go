package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/publish/holds"
)

func approveCommand() *cobra.Command {
	var options kube.Options
	var namespace string
	cmd := &cobra.Command{
		Use:   "approve",
		Short: "Release held deletions",
		Long: `Lets the operator delete the names whose removal it is holding now, and take back
those that another install wrote with the same owner. See them first with
"signpost status". Later holds need another approval.

It writes the ConfigMap ` + holds.ConfigMap + ` in the operator's namespace, and so needs
the right to. Without a cluster, start the operator once with --approve-deletions.`,
		Example: "  signpost status\n  signpost approve",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := options.RESTConfig()
			if err != nil {
				return err
			}
			box, err := holds.Open(config)
			if err != nil {
				return err
			}
			if namespace == "" {
				found, err := box.Find(cmd.Context())
				if err != nil {
					return err
				}
				namespace = cmp.Or(found, options.OwnNamespace())
			}
			if err := box.Approve(cmd.Context(), namespace); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Approved what the operator in namespace %s is holding now. It acts within seconds.\n", namespace)
			return err
		},
	}
	options.AddClusterFlags(cmd.Flags())
	cmd.Flags().StringVarP(&namespace, "operator-namespace", "n", "", "namespace that the operator runs in (default: found by its pods' label, else the current one)")
	return cmd
}
