package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signpost-dev/signpost/internal/app/migrate"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
)

func migrateCommand() *cobra.Command {
	var o migrate.Options
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Work out how to replace the tools in a cluster",
		Long: `Find external-dns, cert-manager, traefik-dns, the Cloudflare dynamic DNS controller and
shell-operator, and print chart values for one signpost that replaces them.

Standard error says which names and certificates would change, and gives the steps and
the way back. It exits with 3 if something blocks the move.

It reads the tools' Secrets, and with those their zones. It writes nothing, and prints no credential.`,
		Example: "  signpost migrate --image registry.example.com/signpost:0.1.0 > values.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(validation.IsDNS1123Label(o.Namespace)) > 0 {
				return fmt.Errorf("--namespace: %q cannot name a namespace", o.Namespace)
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
			defer cancel()
			done := showProgress(cmd, "Reading the cluster and the zones")
			result, err := migrate.Examine(ctx, o)
			done()
			if errors.Is(err, context.DeadlineExceeded) {
				return fmt.Errorf("the cluster or a provider did not answer within --timeout=%s", timeout)
			} else if err != nil {
				return err
			}
			values, err := result.Values()
			if err != nil {
				return err
			}
			if _, err := io.WriteString(cmd.OutOrStdout(), values); err != nil {
				return err
			}
			cmd.PrintErr(result.Findings())
			if result.Blocked() {
				return foundProblems
			}
			return nil
		},
	}
	fs := cmd.Flags()
	o.Kube.AddClusterFlags(fs)
	fs.StringVarP(&o.Namespace, "namespace", "n", "signpost", "namespace that signpost will be installed into")
	fs.StringVar(&o.Owner, "owner", "", "the new install's name in ownership marks (default: derived from the cluster)")
	fs.StringVar(&o.Image, "image", "", "signpost's image, as REGISTRY/NAME:TAG (default: the chart's)")
	fs.StringVar(&o.Chart, "chart", "deploy/chart", "the chart that the printed commands install")
	fs.Var(flagtype.List(&o.Only, flagtype.Text), "only", "replace only this Deployment, as NAMESPACE/NAME (repeatable)")
	fs.DurationVar(&timeout, "timeout", 5*time.Minute, "how long to wait for the cluster and the zones")
	return cmd
}
