// Package hook runs hooks that were written for shell-operator.
//
// Feeds watch the cluster and tell monitors, one for each kubernetes binding.
// Monitors and schedules put tasks into queues, and each queue runs one hook at
// a time with the contexts of its adjacent tasks.
package hook

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/time/rate"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/signpost-dev/signpost/internal/kube"
)

// ShellLib is the library that hooks source as /shell_lib.sh.
//
//go:embed shell_lib.sh
var ShellLib string

// configTimeout bounds --config, which holds up the start.
const configTimeout = 30 * time.Second

// Options configures Run.
type Options struct {
	Kube    kube.Options
	Dir     string
	TmpDir  string
	Timeout time.Duration
}

// AddFlags adds the flags of `signpost hooks`.
func (o *Options) AddFlags(fs *pflag.FlagSet) {
	o.Kube.HTTPAddress, o.Kube.DefaultLease = ":9115", "signpost-hooks"
	o.Kube.AddClusterFlags(fs)
	o.Kube.AddLeaderFlags(fs)
	o.Kube.AddHTTPFlag(fs)
	o.Kube.AddLogFlags(fs)
	fs.StringVar(&o.Dir, "hooks-dir", "", "folder that holds the hooks (default: $SHELL_OPERATOR_HOOKS_DIR, or /hooks)")
	fs.StringVar(&o.TmpDir, "tmp-dir", "", "folder for the files of each hook run (default: $TMPDIR, or /tmp)")
	fs.DurationVar(&o.Timeout, "hook-timeout", 10*time.Minute, "time after which a hook run is killed with all its processes, and counts as failed")
}

// hook is an executable and what it asked for.
type hook struct {
	*config
	// name is the path below the hooks folder.
	name    string
	path    string
	limiter *rate.Limiter
	log     *slog.Logger
}

// Run runs the hooks until ctx ends. A hook with a broken config stops it before any hook has run.
func Run(ctx context.Context, o Options) error {
	if o.Timeout <= 0 {
		return fmt.Errorf("--hook-timeout %s: must be more than zero", o.Timeout)
	}
	log, err := o.Kube.Logger()
	if err != nil {
		return err
	}
	tmp, err := makeTmpDir(o.TmpDir)
	if err != nil {
		return fmt.Errorf("--tmp-dir: %w", err)
	}
	defer os.RemoveAll(tmp)
	environ, err := environment(o.Kube, tmp)
	if err != nil {
		return err
	}
	dir := cmp.Or(o.Dir, os.Getenv("SHELL_OPERATOR_HOOKS_DIR"), "/hooks")
	hooks, err := load(ctx, dir, environ, min(o.Timeout, configTimeout), log)
	if err != nil {
		return err
	}
	env, err := kube.New(o.Kube)
	if err != nil {
		return err
	}
	api, err := connect(kube.Reconnecting(env.Config, log))
	if err != nil {
		return err
	}
	r := &runner{api: api, tmp: tmp, environ: environ, timeout: o.Timeout, metrics: newHookMetrics()}
	env.Mux.Handle("GET /metrics/hooks", r.metrics.handler())
	serve(env, o.Kube.LeaderElect, hooks, api, r.run)
	return env.Run(ctx)
}

// makeTmpDir makes a private folder. Its path is absolute, since hooks run in their own folder.
func makeTmpDir(parent string) (string, error) {
	parent, err := filepath.Abs(cmp.Or(parent, os.TempDir()))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "signpost-hooks-")
}

// environment is the process's own without signpost's settings, which may hold
// credentials, and with a KUBECONFIG that takes kubectl to the same cluster.
func environment(o kube.Options, tmp string) ([]string, error) {
	environ := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SIGNPOST_") })
	files := filepath.SplitList(cmp.Or(o.Kubeconfig, os.Getenv("KUBECONFIG")))
	if o.Context != "" {
		// Of several files, the first that names a current context decides it.
		first := filepath.Join(tmp, "context")
		if err := clientcmd.WriteToFile(clientcmdapi.Config{CurrentContext: o.Context}, first); err != nil {
			return nil, err
		}
		if len(files) == 0 {
			files = []string{clientcmd.RecommendedHomeFile}
		}
		files = append([]string{first}, files...)
	}
	if len(files) == 0 {
		return environ, nil
	}
	for i, file := range files {
		if absolute, err := filepath.Abs(file); err == nil && file != "" {
			files[i] = absolute
		}
	}
	return append(environ, "KUBECONFIG="+strings.Join(files, string(filepath.ListSeparator))), nil
}

// load asks each hook for its config, and reports all broken ones at once.
func load(ctx context.Context, dir string, environ []string, timeout time.Duration, log *slog.Logger) ([]*hook, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("--hooks-dir: %w", err)
	}
	names, err := discover(dir, log)
	if err != nil {
		return nil, fmt.Errorf("--hooks-dir: %w", err)
	}
	if len(names) == 0 {
		log.Warn("found no hooks; a hook is an executable file below --hooks-dir", "dir", dir)
	}
	var hooks []*hook
	var problems []error
	for _, name := range names {
		h := &hook{name: name, path: filepath.Join(dir, name), log: log.With("hook", name)}
		if err := h.configure(ctx, environ, timeout); err != nil {
			problems = append(problems, fmt.Errorf("hook %s: %w", name, err))
			continue
		}
		h.log.Info("loaded hook", "onStartup", h.startupOrder != nil, "schedule", len(h.schedules), "kubernetes", len(h.watches))
		hooks = append(hooks, h)
	}
	return hooks, errors.Join(problems...)
}

func (h *hook) configure(ctx context.Context, environ []string, timeout time.Duration) error {
	var output cappedBuffer
	err := process{path: h.path, args: []string{"--config"}, env: environ, timeout: timeout, log: h.log, stdout: &output}.run(ctx)
	if output.over {
		return fmt.Errorf("--config printed more than %d bytes", maxOutputBytes)
	} else if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	if h.config, err = parseConfig(output.data); err != nil {
		return fmt.Errorf("invalid config: %w", err)
	}
	h.limiter = rate.NewLimiter(h.rate, h.burst)
	return nil
}
