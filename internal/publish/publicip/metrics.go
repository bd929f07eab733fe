package publicip

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	infoMetric = prometheus.NewDesc("signpost_public_address_info",
		"The public address, as a label; absent until one is known.", []string{"family", "address"}, nil)
	staleMetric = prometheus.NewDesc("signpost_public_address_stale",
		"1 while the public address is needed and the sources do not confirm one.", []string{"family"}, nil)
	changedMetric = prometheus.NewDesc("signpost_public_address_change_timestamp_seconds",
		"When the public address last changed.", []string{"family"}, nil)
	carrierMetric = prometheus.NewDesc("signpost_public_address_carrier_nat",
		"1 while the router or interface has a carrier NAT address.", []string{"family"}, nil)
	sourceMetric = prometheus.NewDesc("signpost_public_address_source_up",
		"1 if the source's last answer was a public address that matches the agreed one.", []string{"family", "source"}, nil)
)

// Describe implements prometheus.Collector.
func (t *Tracker) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{infoMetric, staleMetric, changedMetric, carrierMetric, sourceMetric} {
		out <- d
	}
}

// Collect implements prometheus.Collector.
func (t *Tracker) Collect(out chan<- prometheus.Metric) {
	flag := func(d *prometheus.Desc, on bool, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, map[bool]float64{true: 1}[on], labels...)
	}
	for _, s := range t.States() {
		family := strings.ToLower(string(s.Family))
		flag(staleMetric, !s.Healthy() && (s.Stale || !s.Address.IsValid()), family)
		flag(carrierMetric, s.CarrierNAT, family)
		if s.Address.IsValid() {
			flag(infoMetric, true, family, s.Address.String())
			out <- prometheus.MustNewConstMetric(changedMetric, prometheus.GaugeValue, float64(s.Since.Unix()), family)
		}
		for _, a := range s.Answers {
			if a.Address.IsValid() || a.Error != "" {
				flag(sourceMetric, a.Error == "" && !a.Differs, family, strings.ToValidUTF8(a.Source, "?"))
			}
		}
	}
}
