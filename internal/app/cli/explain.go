package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/status/remote"
	"github.com/signpost-dev/signpost/internal/status/render"
	"github.com/signpost-dev/signpost/internal/status/view"
)

func explainCommand() *cobra.Command {
	find := finder{kube: &kube.Options{}}
	var format render.Format
	var exitCode bool
	cmd := &cobra.Command{
		Use:   "explain NAME",
		Short: "Show why a name is as it is, and what to do",
		Long: `Ask the running operator for the whole chain of one name: the objects that claim it,
its target and where that came from, who holds it, what the provider has, what the
zone's name servers answer, its certificate, and what to do next.`,
		Example: `  signpost explain shop.example.com
  signpost explain '*.apps.example.com' --server http://localhost:8080 -o json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one name, as in `signpost explain shop.example.com`")
			}
			name, err := record.ParseName(args[0])
			if err != nil {
				return err
			}
			e, err := ask(cmd, &find, func(c *remote.Client) (view.Explanation, error) { return c.Explain(cmd.Context(), name) })
			if err == nil {
				err = render.Write(cmd.OutOrStdout(), format, e, render.Explanation)
			}
			if err == nil && exitCode && e.State != view.Published {
				return foundProblems
			}
			return err
		},
	}
	fs := cmd.Flags()
	find.kube.AddClusterFlags(fs)
	find.addFlags(fs)
	addOutputFlag(fs, &format)
	fs.BoolVar(&exitCode, "exit-code", false, "exit with 3 unless the name is published")
	return cmd
}
