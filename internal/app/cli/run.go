package cli

import (
	"github.com/spf13/cobra"

	"github.com/signpost-dev/signpost/internal/app/operator"
)

func runCommand() *cobra.Command {
	cfg := operator.Config{Web: operator.WebConfig{Version: Version()}}
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the operator",
		Example: `  # Cloudflare, from a cluster behind a changing address
  CF_API_TOKEN=... signpost run --owner home --default-target public-ip

  # The built-in DNS server, for names on the LAN
  signpost run --provider builtin --zone lan.example.com --builtin-address :5353

  # No cluster: read manifests from a folder
  CF_API_TOKEN=... signpost run --owner nas -f /etc/signpost`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o, err := operator.New(cmd.Context(), cfg)
			if err != nil {
				return err
			}
			o.Env.Log.Info("starting", "version", Version(), "http", o.Env.HTTPAddress())
			return o.Run(cmd.Context())
		},
	}
	cfg.AddFlags(cmd.Flags())
	return cmd
}
