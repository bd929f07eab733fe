package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/signpost-dev/signpost/internal/cert/convert"
)

func convertCommand() *cobra.Command {
	var files []string
	var publish bool
	cmd := &cobra.Command{
		Use:   "convert -f FILE",
		Short: "Rewrite manifests of retired API versions",
		Long: `Convert prints manifests with their Ingresses, Certificates and issuers in
today's API versions, and all else as it is. What it cannot carry over, it says
on standard error. It needs no cluster and changes no file.`,
		Example: "  signpost convert -f old.yaml | kubectl apply -f -",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(files) == 0 {
				return errors.New("name the manifests with -f FILE, or -f - for standard input")
			}
			converter := convert.Converter{Publish: publish}
			for _, file := range files {
				if err := addManifests(&converter, file, cmd.InOrStdin()); err != nil {
					return err
				}
			}
			manifests, notes, err := converter.Result()
			if err != nil {
				return err
			}
			for _, note := range notes {
				fmt.Fprintln(cmd.ErrOrStderr(), "note:", note)
			}
			_, err = cmd.OutOrStdout().Write(manifests)
			return err
		},
	}
	cmd.Flags().StringArrayVarP(&files, "filename", "f", nil, "file of manifests, or - for standard input (repeatable)")
	cmd.Flags().BoolVar(&publish, "publish", false, "add signpost.dev/publish to each Ingress, so that its hosts get DNS records")
	return cmd
}

func addManifests(converter *convert.Converter, file string, stdin io.Reader) error {
	in, err := openInput(file, stdin)
	if err != nil {
		return err
	}
	defer in.Close()
	if err := converter.Add(in); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

// openInput opens a file, or gives stdin for "-".
func openInput(path string, stdin io.Reader) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(stdin), nil
	}
	return os.Open(path)
}
