package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/status/remote"
)

// operatorFinder locates a running operator.
type operatorFinder struct {
	kube                        *kube.Options
	server, namespace, selector string
}

func (f *operatorFinder) addFlags(fs *pflag.FlagSet) {
	fs.StringVar(&f.server, "server", "", "URL of the operator's HTTP address (default: a port-forward to its pod)")
	fs.StringVarP(&f.namespace, "operator-namespace", "n", "", "namespace that the operator runs in (default: found by its pods' labels)")
	fs.StringVarP(&f.selector, "selector", "l", kube.OperatorSelector, "labels of the operator's pods")
}

func (f *operatorFinder) connect(ctx context.Context) (*remote.Client, error) {
	if f.server != "" {
		return remote.At(f.server)
	}
	config, err := f.kube.RESTConfig()
	if err != nil {
		return nil, fmt.Errorf("%w; or pass --server", err)
	}
	return remote.Search{Config: config, Namespace: f.namespace, Fallback: f.kube.OwnNamespace(), Selector: f.selector}.Connect(ctx)
}

// askOperator puts one question to the running operator.
func askOperator[T any](cmd *cobra.Command, f *operatorFinder, question func(*remote.Client) (T, error)) (answer T, _ error) {
	defer showProgress(cmd, "Asking the operator")()
	client, err := f.connect(cmd.Context())
	if err != nil {
		return answer, err
	}
	defer client.Close()
	return question(client)
}
