package cli

import (
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/status/remote"
	"github.com/signpost-dev/signpost/internal/status/render"
	"github.com/signpost-dev/signpost/internal/status/view"
)

func statusCommand() *cobra.Command {
	find := operatorFinder{kube: &kube.Options{}}
	var format render.Format
	var state string
	var exitCode bool
	cmd := &cobra.Command{
		Use:   "status [WORD...]",
		Short: "Show the address, and each name and certificate with its state",
		Long: `Ask the running operator how things stand. Problems come first in each table, and
a list of all, with their causes and remedies, follows the tables.
Words keep only the entries that contain them all.`,
		Example: `  signpost status
  signpost status --state failed
  signpost status shop.example.com -o yaml
  signpost status --server http://localhost:8080 --exit-code`,
		RunE: func(cmd *cobra.Command, words []string) error {
			query, err := view.ParseQuery(url.Values{"search": {strings.Join(words, " ")}, "state": {state}})
			if err != nil {
				return err
			}
			status, err := askOperator(cmd, &find, func(c *remote.Client) (view.Status, error) { return c.Status(cmd.Context(), query) })
			if err == nil {
				err = render.Write(cmd.OutOrStdout(), format, status, render.Status)
			}
			if err == nil && exitCode && status.Problems > 0 {
				return foundProblems
			}
			return err
		},
	}
	fs := cmd.Flags()
	find.kube.AddClusterFlags(fs)
	find.addFlags(fs)
	addOutputFlag(fs, &format)
	fs.StringVar(&state, "state", "", "list only the names in this state: failed, waiting, pending or published")
	fs.BoolVar(&exitCode, "exit-code", false, "exit with 3 if the install has a problem, listed or not")
	return cmd
}
