package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/signpost-dev/signpost/internal/hook"
)

const hookTimeoutUsage = "time after which a hook run is killed with all its processes, and counts as failed"

func hooksCommand() *cobra.Command {
	var options hook.Options
	var certDir string
	var printLibrary bool
	cmd := &cobra.Command{
		Use:   "hooks",
		Short: "Run shell-operator hooks",
		Long: `Runs the executables in a folder at start, on a schedule, when objects in the
cluster change, or as webhooks, with shell-operator's protocol. Hooks have this
process's rights, so give it a ServiceAccount of its own.`,
		Example: `  signpost hooks --hooks-dir ./hooks

  # Outside the image, install the library that many hooks source
  signpost hooks --print-shell-lib | sudo tee /shell_lib.sh`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if printLibrary {
				_, err := io.WriteString(cmd.OutOrStdout(), hook.ShellLib)
				return err
			}
			if options.Timeout <= 0 {
				return fmt.Errorf("--hook-timeout %s: must be more than zero", options.Timeout)
			}
			options.Admission.UseCertDir(certDir)
			options.Conversion = options.Admission
			return hook.Run(cmd.Context(), options)
		},
	}
	fs := cmd.Flags()
	options.Kube.HTTPAddress = ":9115"
	options.Kube.AddClusterFlags(fs)
	options.Kube.AddHTTPFlag(fs)
	options.Kube.AddLogFlags(fs)
	options.AddLeaderFlags(fs)
	fs.StringVar(&options.Dir, "hooks-dir", "", "folder that holds the hooks (default: $SHELL_OPERATOR_HOOKS_DIR, or /hooks)")
	fs.StringVar(&options.TmpDir, "tmp-dir", "", "folder for the files of each hook run (default: $TMPDIR, or /tmp)")
	fs.DurationVar(&options.Timeout, "hook-timeout", 10*time.Minute, hookTimeoutUsage)
	fs.StringVar(&options.Admission.Address, "webhook-address", ":9680", "where to serve admission and conversion bindings over HTTPS, if a hook has any")
	fs.StringVar(&certDir, "webhook-cert-dir", "/webhook-certs", "folder with the webhooks' tls.crt, tls.key and ca.crt")
	fs.StringVar(&options.Admission.Service, "webhook-service", "signpost-hooks-webhook", "Service, in signpost's own namespace, whose port 443 leads to --webhook-address")
	fs.StringVar(&options.WebhookConfiguration, "webhook-configuration", "signpost-hooks", "name of the ValidatingWebhookConfiguration and the MutatingWebhookConfiguration to write")
	fs.StringSliceVar(&options.Admission.ClientCAFiles, "webhook-client-ca", nil, "file of CAs; webhook callers must then show a certificate from one of them")
	fs.BoolVar(&printLibrary, "print-shell-lib", false, "print the library that hooks source as /shell_lib.sh, and exit")
	return cmd
}
