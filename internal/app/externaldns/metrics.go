package externaldns

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

var (
	byType = []string{"record_type"}

	buildInfo       = prometheus.NewDesc("external_dns_build_info", "Always 1; the label gives signpost's version.", []string{"version"}, nil)
	lastSync        = prometheus.NewDesc("external_dns_controller_last_sync_timestamp_seconds", "When the zone that has gone longest without one had its last good check; 0 until all have had one.", nil, nil)
	lastAttempt     = prometheus.NewDesc("external_dns_controller_last_reconcile_timestamp_seconds", "When a zone was last read or written, with or without success.", nil, nil)
	softErrors      = prometheus.NewDesc("external_dns_controller_consecutive_soft_errors", "Failures in a row, summed over the zones and sources that are failing now.", nil, nil)
	verifiedRecords = prometheus.NewDesc("external_dns_controller_verified_records", "Record sets that are wanted and published.", byType, nil)
	registryErrors  = prometheus.NewDesc("external_dns_registry_errors_total", "Failed attempts to read or write a zone.", nil, nil)
	registryTotal   = prometheus.NewDesc("external_dns_registry_endpoints_total", "Record sets in all zones, marks aside.", nil, nil)
	registryRecords = prometheus.NewDesc("external_dns_registry_records", "Record sets in all zones by type, marks aside.", byType, nil)
	sourceErrors    = prometheus.NewDesc("external_dns_source_errors_total", "Intervals at whose end a source could not be read.", nil, nil)
	sourceTotal     = prometheus.NewDesc("external_dns_source_endpoints_total", "Record sets that are wanted.", nil, nil)
	sourceRecords   = prometheus.NewDesc("external_dns_source_records", "Record sets that are wanted, by type.", byType, nil)
)

// metrics serves external-dns's main metrics, so that its alerts and dashboards go on working.
type metrics struct {
	engine  *engine.Engine
	version string
	// These count the intervals in which a source could not be read, as external-dns counts failed passes.
	unreadTotal, unreadInARow atomic.Int64
}

func (m *metrics) followSources(ctx context.Context, interval time.Duration, unread func() []error) {
	for tick := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if len(unread()) == 0 {
			m.unreadInARow.Store(0)
			continue
		}
		m.unreadInARow.Add(1)
		m.unreadTotal.Add(1)
	}
}

// Describe sends nothing, so the registry does not check what Collect sends.
func (*metrics) Describe(chan<- *prometheus.Desc) {}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	byType := func(desc *prometheus.Desc, counts map[record.Type]int) (total float64) {
		for t, n := range counts {
			gauge(desc, float64(n), strings.ToLower(string(t)))
			total += float64(n)
		}
		return total
	}
	wanted, published := countClaims(m.engine.Names())
	h := healthOf(m.engine.Providers())
	gauge(buildInfo, 1, m.version)
	gauge(lastSync, unixSeconds(h.checked))
	gauge(lastAttempt, unixSeconds(h.attempted))
	gauge(softErrors, float64(h.inARow)+float64(m.unreadInARow.Load()))
	gauge(registryTotal, byType(registryRecords, m.engine.CountSets()))
	gauge(sourceTotal, byType(sourceRecords, wanted))
	byType(verifiedRecords, published)
	out <- prometheus.MustNewConstMetric(registryErrors, prometheus.CounterValue, float64(h.failures))
	out <- prometheus.MustNewConstMetric(sourceErrors, prometheus.CounterValue, float64(m.unreadTotal.Load()))
}

type health struct {
	checked, attempted time.Time
	failures, inARow   int
}

func healthOf(providers []engine.ProviderStatus) (h health) {
	first := true
	for _, p := range providers {
		if p.Err != nil {
			h.checked, first = time.Time{}, false
			h.inARow++
		}
		for _, zone := range p.Zones {
			if first || zone.LastCheck.Before(h.checked) {
				h.checked, first = zone.LastCheck, false
			}
			if zone.LastAttempt.After(h.attempted) {
				h.attempted = zone.LastAttempt
			}
			h.failures += zone.Failures
			h.inARow += zone.FailuresInARow
		}
	}
	return h
}

func unixSeconds(t time.Time) float64 { return float64(max(t.Unix(), 0)) }

// countClaims counts each name once for each type.
func countClaims(names []engine.NameStatus) (wanted, published map[record.Type]int) {
	wanted, published = map[record.Type]int{}, map[record.Type]int{}
	done := map[record.Type]bool{}
	for _, name := range names {
		clear(done)
		for _, c := range name.Claims {
			for _, d := range c.Data {
				done[d.Type] = done[d.Type] || c.State == claim.Published
			}
		}
		for t, ok := range done {
			if wanted[t]++; ok {
				published[t]++
			}
		}
	}
	return wanted, published
}
