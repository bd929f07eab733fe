package view

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/signpost-dev/signpost/internal/base/problem"
)

var problemsDesc = prometheus.NewDesc("signpost_problems",
	"The problems that signpost status lists, by reason and severity (error or warning). Only the leader has it.", []string{"reason", "severity"}, nil)

// Describe implements prometheus.Collector.
func (Live) Describe(out chan<- *prometheus.Desc) { out <- problemsDesc }

// Collect implements prometheus.Collector. Each known reason has a series, so that a graph shows its zero.
func (l Live) Collect(out chan<- prometheus.Metric) {
	if !l.Leading() {
		return
	}
	counts := l.CountProblems()
	for _, class := range problem.Classes() {
		counts[class] += 0
	}
	for class, n := range counts {
		out <- prometheus.MustNewConstMetric(problemsDesc, prometheus.GaugeValue, float64(n), class.Reason, string(class.Severity))
	}
}
