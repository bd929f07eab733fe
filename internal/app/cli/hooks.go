package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/signpost-dev/signpost/internal/hook"
)

func hooksCommand() *cobra.Command {
	var options hook.Options
	var printLibrary bool
	cmd := &cobra.Command{
		Use:   "hooks",
		Short: "Run shell-operator hooks",
		Long: `Runs the executables in a folder at start, on a schedule, or when objects in the
cluster change, with shell-operator's protocol. Hooks have this process's rights,
so give it a ServiceAccount of its own.`,
		Example: `  signpost hooks --hooks-dir ./hooks

  # Outside the image, install the library that many hooks source
  signpost hooks --print-shell-lib | sudo tee /shell_lib.sh`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if printLibrary {
				_, err := io.WriteString(cmd.OutOrStdout(), hook.ShellLib)
				return err
			}
			return hook.Run(cmd.Context(), options)
		},
	}
	options.AddFlags(cmd.Flags())
	cmd.Flags().BoolVar(&printLibrary, "print-shell-lib", false, "print the library that hooks source as /shell_lib.sh, and exit")
	return cmd
}
