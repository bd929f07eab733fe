package hook

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/signpost-dev/signpost/internal/kube"
)

// serve runs the hooks whenever env leads.
func serve(env *kube.Env, elected bool, hooks []*hook, api *cluster, run runFunc) {
	stats := newStats(env.Registry, hooks)
	var started sync.Map // the hooks whose bindings are enabled
	env.AddReadyCheck("hooks", func() error {
		var waiting []string
		for _, h := range hooks {
			if _, ok := started.Load(h); !ok {
				waiting = append(waiting, h.name)
			}
		}
		if standby := elected && !env.Leading(); standby || len(waiting) == 0 {
			return nil
		}
		return fmt.Errorf("not yet started, see the log: %s", strings.Join(waiting, ", "))
	})
	env.WhileLeading(func(ctx context.Context) {
		t := newTerm(hooks, api, run, stats)
		if err := t.start(ctx, func(h *hook) { started.Store(h, true) }); err != nil && ctx.Err() == nil {
			env.Go(func(context.Context) error { return err })
		}
		t.wg.Wait()
		started.Clear()
	})
}

const (
	resultSucceeded      = "succeeded"
	resultFailed         = "failed"
	resultFailureAllowed = "failure_allowed"
)

// stats are the metrics about hooks, as opposed to those that hooks write.
type stats struct {
	runs, overflows *prometheus.CounterVec
	seconds         *prometheus.HistogramVec
	queueLength     *prometheus.GaugeVec
}

func newStats(registry prometheus.Registerer, hooks []*hook) *stats {
	s := &stats{
		runs: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "signpost_hook_runs_total", Help: "Hook runs by result: succeeded, failed or failure_allowed.",
		}, []string{"hook", "result"}),
		overflows: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "signpost_hook_overflows_total", Help: "Times that a binding's waiting events passed the limit and were dropped.",
		}, []string{"hook"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "signpost_hook_run_seconds", Help: "Duration of hook runs, their patches included.",
			Buckets: []float64{.05, .25, 1, 5, 30, 120, 600},
		}, []string{"hook"}),
		queueLength: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "signpost_hook_queue_length", Help: "Tasks in a hook queue, running ones included.",
		}, []string{"queue"}),
	}
	registry.MustRegister(s.runs, s.overflows, s.seconds, s.queueLength)
	for _, h := range hooks {
		// An alert on an increase misses the first failure unless the series exists before it.
		s.runs.WithLabelValues(h.name, resultFailed)
	}
	return s
}

func (s *stats) count(h *hook, result string, began time.Time) {
	s.runs.WithLabelValues(h.name, result).Inc()
	s.seconds.WithLabelValues(h.name).Observe(time.Since(began).Seconds())
}
