package cli

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/status/remote"
	"github.com/signpost-dev/signpost/internal/status/render"
)

// finding is an exit code for a command that did its job and has said all there is to say.
type finding int

const (
	foundChanges  finding = 2
	foundProblems finding = 3
)

func (finding) Error() string   { return "" }
func (f finding) ExitCode() int { return int(f) }

func addOutputFlag(fs *pflag.FlagSet, format *render.Format) {
	*format = "text"
	fs.VarP(format, "output", "o", "output format: text, json or yaml")
}

// working shows on a terminal how long something has taken, once it takes long.
func working(cmd *cobra.Command, what string) (done func()) {
	out, began := cmd.ErrOrStderr(), time.Now()
	if !render.IsTerminal(out) {
		return func() {}
	}
	stop := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			select {
			case <-stop:
				fmt.Fprint(out, "\r\x1b[K")
				return
			case <-time.After(time.Second):
				fmt.Fprintf(out, "\r%s… %s", what, time.Since(began).Round(time.Second))
			}
		}
	})
	return sync.OnceFunc(func() {
		close(stop)
		wg.Wait()
	})
}

// finder locates a running operator.
type finder struct {
	kube                        *kube.Options
	server, namespace, selector string
}

func (f *finder) addFlags(fs *pflag.FlagSet) {
	fs.StringVar(&f.server, "server", "", "URL of the operator's HTTP address (default: a port-forward to its pod)")
	fs.StringVarP(&f.namespace, "operator-namespace", "n", "", "namespace that the operator runs in (default: found by its pods' labels)")
	fs.StringVarP(&f.selector, "selector", "l", kube.OperatorSelector, "labels of the operator's pods")
}

func (f *finder) connect(ctx context.Context) (*remote.Client, error) {
	if f.server != "" {
		return remote.At(f.server)
	}
	config, err := f.kube.RESTConfig()
	if err != nil {
		return nil, fmt.Errorf("%w; or pass --server", err)
	}
	return remote.Search{Config: config, Namespace: f.namespace, Fallback: f.kube.OwnNamespace(), Selector: f.selector}.Connect(ctx)
}

// ask puts one question to the running operator.
func ask[T any](cmd *cobra.Command, f *finder, question func(*remote.Client) (T, error)) (answer T, _ error) {
	defer working(cmd, "Asking the operator")()
	client, err := f.connect(cmd.Context())
	if err != nil {
		return answer, err
	}
	defer client.Close()
	return question(client)
}
