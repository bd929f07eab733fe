package cert

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/kube/cache"
)

// certificates are the cache's own, so they must not be changed.
func (m *Manager) certificates() []*certmanager.Certificate {
	if !m.isReady() {
		return nil
	}
	return cache.All[*certmanager.Certificate](m.cache)
}

// Summaries describes every Certificate, by namespace and name. It works on any replica.
func (m *Manager) Summaries() []summary.Certificate {
	var all []summary.Certificate
	for _, c := range m.certificates() {
		all = append(all, Summarize(c))
	}
	slices.SortFunc(all, func(a, b summary.Certificate) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return all
}

// Summarize describes a Certificate by its status.
func Summarize(c *certmanager.Certificate) summary.Certificate {
	ready, issuing := c.Status.Conditions.Get(certmanager.Ready), c.Status.Conditions.Get(certmanager.Issuing)
	ref := c.Spec.IssuerRef.Full()
	s := summary.Certificate{
		Namespace: c.Namespace, Name: c.Name, Issuer: ref.Kind + "/" + ref.Name, Secret: c.Spec.SecretName,
		Ready: ready.True(), NotBefore: timeOf(c.Status.NotBefore), NotAfter: timeOf(c.Status.NotAfter), RenewalTime: timeOf(c.Status.RenewalTime),
	}
	for _, text := range slices.Concat(c.Spec.DNSNames, c.Spec.IPAddresses, []string{c.Spec.CommonName}) {
		if name := string(pki.Canonical(text)); name != "" && !strings.Contains(name, " ") && !slices.Contains(s.Names, name) {
			s.Names = append(s.Names, name)
		}
	}
	switch {
	case issuing.True():
		s.Step = issuing.Message
	case issuing.Type != "":
		cause, next, _ := strings.Cut(issuing.Message, nextAttempt)
		s.Reason, s.Cause, s.Since = issuing.Reason, cause, timeOf(issuing.LastTransitionTime)
		s.NextAttempt, _ = time.Parse(time.RFC3339, next)
	case !ready.True():
		s.Reason, s.Cause, s.Since = ready.Reason, ready.Message, timeOf(ready.LastTransitionTime)
	}
	return s
}

func timeOf(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.Time
}
