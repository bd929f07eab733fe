package engine

import (
	"errors"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

var (
	namesDesc  = prometheus.NewDesc("signpost_names", "Claimed names, by the worst state of their claims: published, pending, waiting or failed. Only the leader has it.", []string{"state"}, nil)
	upDesc     = prometheus.NewDesc("signpost_provider_up", "1 unless the provider keeps failing to list its zones.", []string{"provider"}, nil)
	probesDesc = prometheus.NewDesc("signpost_checked_targets", "Probes of targets, by health: passing, undecided, failing, held-out, never-passed or unchecked. Absent unless checks are enabled.", []string{"health"}, nil)

	zoneUpDesc   = prometheus.NewDesc("signpost_zone_up", "1 unless reading or writing the zone keeps failing.", []string{"provider", "zone"}, nil)
	ownedDesc    = prometheus.NewDesc("signpost_zone_owned_names", "Names in the zone that carry this install's mark.", []string{"provider", "zone"}, nil)
	queuedDesc   = prometheus.NewDesc("signpost_zone_queued_names", "Names that wait to be planned or written.", []string{"provider", "zone"}, nil)
	checkedDesc  = prometheus.NewDesc("signpost_zone_last_check_timestamp_seconds", "When the zone was last checked for drift.", []string{"provider", "zone"}, nil)
	heldDesc     = prometheus.NewDesc("signpost_held_deletions", "Names whose removal waits for signpost approve.", []string{"provider", "zone"}, nil)
	disputedDesc = prometheus.NewDesc("signpost_duplicate_owner_names", "Names that are left alone because another install writes them with the same owner.", []string{"provider", "zone"}, nil)
)

type metrics struct {
	calls   *prometheus.CounterVec
	latency *prometheus.HistogramVec
	changes *prometheus.CounterVec
}

func newMetrics() metrics {
	return metrics{
		calls: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "signpost_provider_calls_total",
			Help: "Calls to providers, by operation (zones, probe, read, lookup, write) and result (ok, refused, stale, throttled, error).",
		}, []string{"provider", "operation", "result"}),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "signpost_provider_call_duration_seconds", Help: "How long calls to providers take.",
			Buckets: []float64{.005, .025, .1, .5, 2.5, 10},
		}, []string{"provider", "operation"}),
		changes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "signpost_record_changes_total", Help: "Record sets changed, marks aside, by action: create, update or delete.",
		}, []string{"provider", "action"}),
	}
}

func (m metrics) called(providerName, operation string, took time.Duration, err error) {
	outcome := "error"
	switch {
	case err == nil:
		outcome = "ok"
	case provider.IsRefused(err):
		outcome = "refused"
	case errors.Is(err, provider.ErrStale):
		outcome = "stale"
	case fault.Of(err, "").Kind == fault.Wait:
		outcome = "throttled"
	}
	m.calls.WithLabelValues(providerName, operation, outcome).Inc()
	m.latency.WithLabelValues(providerName, operation).Observe(took.Seconds())
}

func (m metrics) applied(providerName string, changes []record.Change) {
	counts := map[string]int{}
	for _, c := range changes {
		counts[c.Action()]++
	}
	for action, n := range counts {
		m.changes.WithLabelValues(providerName, action).Add(float64(n))
	}
}

// Describe implements prometheus.Collector.
func (e *Engine) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{namesDesc, upDesc, probesDesc, zoneUpDesc, ownedDesc, queuedDesc, checkedDesc, heldDesc, disputedDesc} {
		out <- d
	}
	e.metrics.calls.Describe(out)
	e.metrics.latency.Describe(out)
	e.metrics.changes.Describe(out)
}

// Collect implements prometheus.Collector.
func (e *Engine) Collect(out chan<- prometheus.Metric) {
	gauge := func(d *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, float64(value), labels...)
	}
	for state, n := range e.countNames() {
		gauge(namesDesc, int64(n), strings.ToLower(claim.State(state).String()))
	}
	for health, n := range e.countProbes() {
		gauge(probesDesc, n, health)
	}
	for _, p := range e.Providers() {
		gauge(upDesc, oneIfNil(p.Err), p.Name)
		for i, z := range p.Zones {
			name := string(z.Name)
			if i > 0 && p.Zones[i-1].Name == z.Name {
				name += "/" + z.ID
			}
			if z.Writing || z.Err != nil {
				gauge(zoneUpDesc, oneIfNil(z.Err), p.Name, name)
				gauge(ownedDesc, int64(z.Owned), p.Name, name)
				gauge(queuedDesc, int64(z.Queued), p.Name, name)
				gauge(checkedDesc, max(0, z.LastCheck.Unix()), p.Name, name)
				gauge(heldDesc, int64(z.Held), p.Name, name)
				gauge(disputedDesc, int64(z.Disputed), p.Name, name)
			}
		}
	}
	e.metrics.calls.Collect(out)
	e.metrics.latency.Collect(out)
	e.metrics.changes.Collect(out)
}

// countNames counts names by state, on the leader.
func (e *Engine) countNames() []int {
	e.mu.RLock()
	leading := e.term != nil
	e.mu.RUnlock()
	if !leading {
		return nil
	}
	counts := e.Search(nil, func(NameState) bool { return false }).States
	return counts[:]
}

func oneIfNil(err error) int64 {
	if err == nil {
		return 1
	}
	return 0
}
