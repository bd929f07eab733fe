package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/status/remote"
	"github.com/signpost-dev/signpost/internal/status/render"
	"github.com/signpost-dev/signpost/internal/status/view"
)

func explainCommand() *cobra.Command {
	find := operatorFinder{kube: &kube.Options{}}
	var format render.Format
	var exitCode bool
	cmd := &cobra.Command{
		Use:   "explain NAME | URL | NAMESPACE/CERTIFICATE",
		Short: "Show why a name or a Certificate is as it is, and what to do",
		Long: `Ask the running operator for the whole chain of one name: the objects that claim it,
its target and where that came from, who holds it, what the provider has, what the
zone's name servers answer, its certificate, and what to do next. For a Certificate,
the chain runs from its issuer to its Secret.`,
		Example: `  signpost explain shop.example.com
  signpost explain https://shop.example.com/cart
  signpost explain certificate shop/shop-tls
  signpost explain '*.apps.example.com' --server http://localhost:8080 -o json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if certificate, ok := certificateIn(args); ok {
				e, err := askOperator(cmd, &find, func(c *remote.Client) (view.CertificateExplanation, error) {
					return c.ExplainCertificate(cmd.Context(), certificate)
				})
				if err == nil {
					err = render.Write(cmd.OutOrStdout(), format, e, render.CertificateExplanation)
				}
				if err == nil && exitCode && e.Health != "Ready" {
					return foundProblems
				}
				return err
			}
			if len(args) != 1 {
				return errors.New("give one name, as in `signpost explain shop.example.com`")
			}
			name, err := view.ParseHost(args[0])
			if err != nil {
				return err
			}
			e, err := askOperator(cmd, &find, func(c *remote.Client) (view.Explanation, error) { return c.Explain(cmd.Context(), name) })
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
	fs.BoolVar(&exitCode, "exit-code", false, "exit with 3 unless the name is published, or the Certificate is ready and can renew")
	return cmd
}

// certificateIn reads NAMESPACE/NAME or, as kubectl would, the kind and then [NAMESPACE/]NAME.
func certificateIn(args []string) (name string, ok bool) {
	text := strings.TrimSpace(strings.Join(args, "/"))
	first, rest, _ := strings.Cut(text, "/")
	if slices.Contains([]string{"certificate", "certificates", "cert"}, strings.ToLower(first)) && rest != "" {
		return rest, true
	}
	_, err := view.ParseHost(text)
	return text, len(args) == 1 && err != nil && rest != "" && !strings.ContainsAny(first, ".:")
}
