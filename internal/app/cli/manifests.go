package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/signpost-dev/signpost/internal/kube/chart"
)

// maxValuesBytes is far above what the API server would take as the objects of one values file.
const maxValuesBytes = 4 << 20

type manifestsOptions struct {
	crds        bool
	namespace   string
	files, sets []string
}

func manifestsCommand() *cobra.Command {
	var o manifestsOptions
	cmd := &cobra.Command{
		Use:   "manifests",
		Short: "Print what to install, for kubectl or kustomize",
		Long: `Print a namespace and the objects of the Helm chart, from the chart's own values.

It does not look at the cluster. Where external-dns or cert-manager has installed its CRDs,
leave them alone with --set crds.skip=externaldns.k8s.io,cert-manager.io.`,
		Example: `  signpost manifests --set owner=home --set credentialsSecret=cloudflare | kubectl apply -f -
  signpost manifests --values values.yaml > signpost.yaml
  signpost manifests --crds | kubectl apply -f -`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			text, err := o.render(cmd.InOrStdin())
			if err == nil {
				_, err = io.WriteString(cmd.OutOrStdout(), text)
			}
			return err
		},
	}
	fs := cmd.Flags()
	fs.BoolVar(&o.crds, "crds", false, "print every CRD that signpost can serve, and nothing else")
	fs.StringVarP(&o.namespace, "namespace", "n", "signpost", "namespace to install into")
	fs.StringArrayVarP(&o.files, "values", "f", nil, "file of chart values, or - for standard input (repeatable; the last wins)")
	fs.StringArrayVar(&o.sets, "set", nil, "one chart value as KEY=VALUE, with commas between a list's items (repeatable; wins over files)")
	return cmd
}

func (o *manifestsOptions) render(stdin io.Reader) (string, error) {
	if o.crds {
		if len(o.files)+len(o.sets) > 0 {
			return "", errors.New("--crds prints every CRD, so it takes no --values or --set")
		}
		return chart.CRDs(), nil
	}
	values, err := chart.Defaults()
	if err != nil {
		return "", err
	}
	for _, path := range o.files {
		content, err := readValues(path, stdin)
		if err == nil {
			err = values.Merge(content)
		}
		if err != nil {
			return "", fmt.Errorf("--values %s: %w", path, err)
		}
	}
	for _, assignment := range o.sets {
		if err := values.Set(assignment); err != nil {
			return "", fmt.Errorf("--set: %w", err)
		}
	}
	return chart.Render(o.namespace, values)
}

func readValues(path string, stdin io.Reader) ([]byte, error) {
	in, err := openInput(path, stdin)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	content, err := io.ReadAll(io.LimitReader(in, maxValuesBytes+1))
	if len(content) > maxValuesBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", maxValuesBytes>>20)
	}
	return content, err
}
