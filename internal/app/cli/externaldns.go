package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/app/externaldns"
	"github.com/signpost-dev/signpost/internal/app/operator"
)

func externalDNSCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "external-dns FLAGS",
		Short: "Run the operator with external-dns's flags, variables and ownership records",
		Long: `Runs the operator as a stand-in for external-dns. The word "external-dns" may be
left out if there is a --source or EXTERNAL_DNS_SOURCE. Each flag may also be a
variable: --txt-owner-id is EXTERNAL_DNS_TXT_OWNER_ID. With --help it lists the
flags that it honours, accepts and refuses.

Two flags are signpost's own. --print-config prints the flags of "signpost run"
and the DNSProvider that do the same. --approve-deletions lets through the
deletions that would be held at start.`,
		Example: `  # See what a takeover would change: nothing, if all is well
  signpost external-dns --source=ingress --provider=cloudflare --txt-owner-id=home --once --dry-run`,
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			out := cmd.OutOrStdout()
			settings, err := externaldns.Parse(args, os.Getenv)
			switch {
			case errors.Is(err, externaldns.ErrHelp):
				fmt.Fprintln(out, cmd.Long)
				externaldns.WriteHelp(out)
				return nil
			case errors.Is(err, externaldns.ErrVersion):
				_, err = fmt.Fprintln(out, "signpost", Version())
				return err
			case err != nil:
				return err
			case settings.PrintConfig:
				return settings.WriteNative(out)
			}
			// The parts that external-dns lacks take their usual variables.
			cfg := operator.Config{Web: operator.WebConfig{Version: Version()}}
			own := pflag.NewFlagSet("", pflag.ContinueOnError)
			cfg.Address.AddFlags(own)
			cfg.Notify.AddFlags(own)
			cfg.Web.AddFlags(own)
			if err := flagsFromEnvironment(own, os.Getenv); err != nil {
				return err
			}
			return settings.Run(cmd.Context(), cfg)
		},
	}
}
