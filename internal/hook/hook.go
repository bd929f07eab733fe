// Package hook runs hooks that were written for shell-operator.
//
// A sharedWatch watches the cluster and tells monitors, one for each kubernetes
// binding. Monitors and schedules put tasks into queues, and on the leader the
// scheduler runs one hook at a time from each queue. Admission and conversion
// bindings bypass the queues: every replica runs them when the API server calls.
package hook

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/signpost-dev/signpost/internal/kube"
)

// ShellLib is the library that hooks source as /shell_lib.sh.
//
//go:embed shell_lib.sh
var ShellLib string

// configTimeout limits the run with --config, for which the start waits.
const configTimeout = 30 * time.Second

// hook is an executable with its config.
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
	log, err := o.Kube.Logger()
	if err != nil {
		return err
	}
	tmp, err := makeTmpDir(o.TmpDir)
	if err != nil {
		return fmt.Errorf("--tmp-dir: %w", err)
	}
	if !o.KeepTmpFiles {
		defer os.RemoveAll(tmp)
	}
	environ, err := environment(o.Kube, tmp)
	if err != nil {
		return err
	}
	dir := cmp.Or(o.Dir, os.Getenv("SHELL_OPERATOR_HOOKS_DIR"), "/hooks")
	hooks, err := load(ctx, dir, environ, min(cmp.Or(o.Timeout, configTimeout), configTimeout), log)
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
	r := &runner{api: api, tmp: tmp, environ: environ, timeout: o.Timeout, metrics: newHookMetrics(), jsonOutput: o.JSONOutput, keepFiles: o.KeepTmpFiles}
	env.Mux.Handle("GET /metrics/hooks", r.metrics.handler())
	stats := newRunStats(env.Registry, hooks)
	if o.ShellOperatorMetrics {
		if err := stats.shellOperator.register(env.Registry, o.MetricsPrefix); err != nil {
			return fmt.Errorf("--prometheus-metrics-prefix: %w", err)
		}
	}
	caller := newWebhookCaller(hooks, r, stats)
	defer caller.runs.Wait() // so that no hook outlives the process
	if err := serveWebhooks(ctx, env, o, hooks, caller); err != nil {
		return err
	}
	scheduleWhileLeading(env, o, hooks, r, stats)
	return env.Run(ctx)
}

// scheduleWhileLeading runs a new scheduler each time that the process becomes the leader.
func scheduleWhileLeading(env *kube.Env, o Options, hooks []*hook, r *runner, stats *runStats) {
	var current atomic.Pointer[scheduler]
	env.Mux.Handle("GET "+StatusPath, statusHandler(func() Status { return statusOf(hooks, stats, current.Load()) }))

	var started sync.Map // the hooks whose bindings are enabled
	env.AddReadyCheck("hooks", func() error {
		var waiting []string
		for _, h := range hooks {
			if _, ok := started.Load(h); !ok {
				waiting = append(waiting, h.name)
			}
		}
		if standby := o.Kube.LeaderElect && !env.Leading(); standby || len(waiting) == 0 {
			return nil
		}
		return fmt.Errorf("not yet started, see the log: %s", strings.Join(waiting, ", "))
	})
	env.WhileLeading(func(ctx context.Context) {
		s := newScheduler(hooks, r.api, r.run, stats)
		current.Store(s)
		if err := s.start(ctx, o.WaitForKinds, func(h *hook) { started.Store(h, true) }); err != nil && ctx.Err() == nil {
			env.Go(func(context.Context) error { return err }) // stops the process
		}
		s.wg.Wait()
		current.Store(nil)
		started.Clear()
	})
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
