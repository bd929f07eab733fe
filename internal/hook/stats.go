package hook

import (
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	resultSucceeded      = "succeeded"
	resultFailed         = "failed"
	resultFailureAllowed = "failure_allowed"
)

var runSecondsBuckets = []float64{.05, .25, 1, 5, 30, 120, 600}

// runStats holds the metrics about hooks and each hook's last run. For the metrics that hooks write, see hookMetrics.
type runStats struct {
	runs, overflows *prometheus.CounterVec
	seconds         *prometheus.HistogramVec
	queueLength     *prometheus.GaugeVec
	shellOperator   *shellOperatorMetrics

	mu       sync.Mutex
	lastRuns map[*hook]*RunStatus
}

func newRunStats(registry prometheus.Registerer, hooks []*hook) *runStats {
	s := &runStats{
		runs: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "signpost_hook_runs_total", Help: "Hook runs by result: succeeded, failed or failure_allowed.",
		}, []string{"hook", "result"}),
		overflows: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "signpost_hook_overflows_total", Help: "Times that a binding's waiting events passed the limit and were dropped.",
		}, []string{"hook"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "signpost_hook_run_seconds", Help: "Duration of hook runs, their patches included.",
			Buckets: runSecondsBuckets,
		}, []string{"hook"}),
		queueLength: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "signpost_hook_queue_length", Help: "Tasks in a hook queue, running ones included.",
		}, []string{"queue"}),
		shellOperator: newShellOperatorMetrics(),
		lastRuns:      map[*hook]*RunStatus{},
	}
	registry.MustRegister(s.runs, s.overflows, s.seconds, s.queueLength)
	for _, h := range hooks {
		// An alert on an increase misses the first failure unless the series exists before it.
		s.runs.WithLabelValues(h.name, resultFailed)
		for _, b := range h.bindings() {
			for _, counter := range s.shellOperator.runsByResult {
				counter.WithLabelValues(h.name, b.name, b.queue)
			}
		}
	}
	return s
}

func (s *runStats) record(h *hook, b *binding, result string, began time.Time, err error) {
	seconds := time.Since(began).Seconds()
	s.runs.WithLabelValues(h.name, result).Inc()
	s.seconds.WithLabelValues(h.name).Observe(seconds)
	s.shellOperator.runsByResult[result].WithLabelValues(h.name, b.name, b.queue).Inc()
	s.shellOperator.seconds.WithLabelValues(h.name, b.name, b.queue).Observe(seconds)

	run := &RunStatus{Binding: b.name, Started: began, Seconds: seconds, Result: result}
	if err != nil {
		run.Error = fmt.Sprintf("%.1000s", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastRuns[h] = run
}

// lastRun is nil if no run of the hook has ended.
func (s *runStats) lastRun(h *hook) *RunStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lastRuns[h]
}

func (s *runStats) setQueueLength(queue string, length int) {
	s.queueLength.WithLabelValues(queue).Set(float64(length))
	s.shellOperator.queueLength.WithLabelValues(queue).Set(float64(length))
}

// shellOperatorMetrics have shell-operator's names and labels, for existing alerts and dashboards.
// They are always kept up to date, but served only after register.
type shellOperatorMetrics struct {
	runsByResult map[string]*prometheus.CounterVec
	seconds      *prometheus.HistogramVec
	queueLength  *prometheus.GaugeVec
}

func newShellOperatorMetrics() *shellOperatorMetrics {
	labels := []string{"hook", "binding", "queue"}
	counter := func(name, help string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &shellOperatorMetrics{
		runsByResult: map[string]*prometheus.CounterVec{
			resultSucceeded:      counter("hook_run_success_total", "Hook runs that succeeded."),
			resultFailed:         counter("hook_run_errors_total", "Hook runs that failed, without allowFailure."),
			resultFailureAllowed: counter("hook_run_allowed_errors_total", "Hook runs that failed, with allowFailure."),
		},
		seconds:     prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "hook_run_seconds", Help: "Duration of hook runs.", Buckets: runSecondsBuckets}, labels),
		queueLength: prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "tasks_queue_length", Help: "Tasks in a queue."}, []string{"queue"}),
	}
}

func (m *shellOperatorMetrics) register(registry prometheus.Registerer, prefix string) error {
	started := time.Now()
	ticks := prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "live_ticks", Help: "Rises by one every 10 seconds."}, func() float64 {
		return float64(time.Since(started) / (10 * time.Second))
	})
	collectors := []prometheus.Collector{ticks, m.seconds, m.queueLength}
	for _, counter := range m.runsByResult {
		collectors = append(collectors, counter)
	}
	for _, collector := range collectors {
		if err := prometheus.WrapRegistererWithPrefix(prefix, registry).Register(collector); err != nil {
			return err
		}
	}
	return nil
}
