package cert

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
)

// These keep cert-manager's names and labels, so that its alerts still fire.
var (
	metricExpiration = prometheus.NewDesc("certmanager_certificate_expiration_timestamp_seconds", "When the certificate expires; 0 if there is none.",
		[]string{"name", "namespace", "issuer_name", "issuer_kind", "issuer_group"}, nil)
	metricNotAfter = prometheus.NewDesc("certmanager_certificate_not_after_timestamp_seconds", "The end of the certificate's validity; 0 if there is none.",
		[]string{"name", "namespace", "issuer_name", "issuer_kind", "issuer_group"}, nil)
	metricNotBefore = prometheus.NewDesc("certmanager_certificate_not_before_timestamp_seconds", "The start of the certificate's validity; 0 if there is none.",
		[]string{"name", "namespace", "issuer_name", "issuer_kind", "issuer_group"}, nil)
	metricRenewal = prometheus.NewDesc("certmanager_certificate_renewal_timestamp_seconds", "When the certificate will be renewed; 0 if that is not planned.",
		[]string{"name", "namespace", "issuer_name", "issuer_kind", "issuer_group"}, nil)
	metricReady = prometheus.NewDesc("certmanager_certificate_ready_status", "1 for the status that a Certificate's Ready condition has, 0 for the others.",
		[]string{"name", "namespace", "issuer_name", "issuer_kind", "issuer_group", "condition"}, nil)
	metricIssuerReady = prometheus.NewDesc("certmanager_issuer_ready_status", "1 for the status that an Issuer's Ready condition has, 0 for the others.",
		[]string{"name", "namespace", "condition"}, nil)
	metricClusterIssuerReady = prometheus.NewDesc("certmanager_clusterissuer_ready_status", "1 for the status that a ClusterIssuer's Ready condition has, 0 for the others.",
		[]string{"name", "condition"}, nil)
	metricClock    = prometheus.NewDesc("certmanager_clock_time_seconds_gauge", "The time now, for queries that cannot ask for it.", nil, nil)
	metricFailures = prometheus.NewDesc("signpost_certificate_failed_attempts", "Attempts in a row that failed to issue a Certificate, which may still be Ready.",
		[]string{"name", "namespace"}, nil)
)

// collector reads the cache at each scrape. Only the leader reports, so that sums and alerts count once.
type collector struct{ *Manager }

func (collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		metricExpiration, metricNotAfter, metricNotBefore, metricRenewal, metricReady, metricIssuerReady, metricClusterIssuerReady, metricClock, metricFailures,
	} {
		descs <- desc
	}
}

func (m collector) Collect(out chan<- prometheus.Metric) {
	if !m.isReady() || !m.cluster.Env.Leading() {
		return
	}
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	readiness := func(desc *prometheus.Desc, conditions certmanager.Conditions, labels ...string) {
		have := cmp.Or(conditions.Get(certmanager.Ready).Status, metav1.ConditionUnknown)
		for _, status := range []metav1.ConditionStatus{metav1.ConditionTrue, metav1.ConditionFalse, metav1.ConditionUnknown} {
			var value int64
			if status == have {
				value = 1
			}
			gauge(desc, value, append(slices.Clip(labels), string(status))...)
		}
	}
	ctx := context.Background()
	gauge(metricClock, time.Now().Unix())
	for _, c := range m.certificates() {
		labels := []string{c.Name, c.Namespace, c.Spec.IssuerRef.Name, c.Spec.IssuerRef.Kind, c.Spec.IssuerRef.Group}
		for desc, at := range map[*prometheus.Desc]*metav1.Time{
			metricExpiration: c.Status.NotAfter, metricNotAfter: c.Status.NotAfter, metricNotBefore: c.Status.NotBefore, metricRenewal: c.Status.RenewalTime,
		} {
			gauge(desc, max(timeOf(at).Unix(), 0), labels...)
		}
		gauge(metricFailures, int64(c.Status.FailedIssuanceAttempts), c.Name, c.Namespace)
		readiness(metricReady, c.Status.Conditions, labels...)
	}
	var issuers certmanager.IssuerList
	var clusterIssuers certmanager.ClusterIssuerList
	_, _ = m.cache.List(ctx, &issuers), m.cache.List(ctx, &clusterIssuers) // What cannot be read has no series.
	for _, i := range issuers.Items {
		readiness(metricIssuerReady, i.Status.Conditions, i.Name, i.Namespace)
	}
	for _, i := range clusterIssuers.Items {
		readiness(metricClusterIssuerReady, i.Status.Conditions, i.Name)
	}
}
