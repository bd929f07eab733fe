package cert

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

// Issuers describes the issuers by their status. An install for one namespace lists only the ClusterIssuers that it uses.
func (m *Manager) Issuers() (all []summary.Issuer) {
	ctx := context.Background()
	var issuers certmanager.IssuerList
	var clusterIssuers certmanager.ClusterIssuerList
	if m.isReady() { // What cannot be read is in Unread.
		_, _ = m.cache.List(ctx, &issuers, client.UnsafeDisableDeepCopy), m.cache.List(ctx, &clusterIssuers, client.UnsafeDisableDeepCopy)
	}
	add := func(kind string, o metav1.Object, spec *certmanager.IssuerSpec, conditions certmanager.Conditions) {
		ready := conditions.Get(certmanager.Ready)
		s := summary.Issuer{Kind: kind, Namespace: o.GetNamespace(), Name: o.GetName(), ACME: spec.ACME != nil, Ready: ready.True()}
		if !s.Ready {
			s.Reason, s.Cause, s.Since = ready.Reason, ready.Message, timeOf(ready.LastTransitionTime)
		}
		all = append(all, s)
	}
	for _, i := range issuers.Items {
		add(certmanager.KindIssuer, &i, &i.Spec, i.Status.Conditions)
	}
	for _, i := range clusterIssuers.Items {
		uses := func(c *certmanager.Certificate) bool {
			return c.Spec.IssuerRef.Kind == certmanager.KindClusterIssuer && c.Spec.IssuerRef.Name == i.Name
		}
		if m.cluster.Env.Namespace == "" || slices.ContainsFunc(m.certificates(), uses) {
			add(certmanager.KindClusterIssuer, &i, &i.Spec, i.Status.Conditions)
		}
	}
	return all
}

// CAAIdentities are the domains by which CAA records name an ACME issuer's CA.
func (m *Manager) CAAIdentities(ctx context.Context, i summary.Issuer) ([]string, error) {
	issuers := m.issuers.Load()
	if issuers == nil {
		return nil, errors.New("this replica does not issue certificates now")
	}
	current := issuers.Current(work.Key{Namespace: i.Namespace, Name: i.Name})
	if current == nil || current.ACME == nil {
		return nil, errors.New("the issuer is not ready")
	}
	return current.ACME.CAAIdentities(ctx)
}

// TryWrite has the API server judge a new Certificate in a dry run, and returns a problem if cert-manager's webhook is in the way.
func (m *Manager) TryWrite(ctx context.Context) (_ problem.Problem, blocked bool) {
	env := m.cluster.Env
	probe := &certmanager.Certificate{ObjectMeta: metav1.ObjectMeta{Namespace: env.Namespace, GenerateName: "signpost-doctor-"}}
	if probe.Namespace == "" {
		probe.Namespace = metav1.NamespaceDefault // cert-manager's webhook may leave out the namespace that signpost runs in.
	}
	probe.Spec.SecretName, probe.Spec.CommonName, probe.Spec.IssuerRef.Name = "none", "none", "none"
	for _, w := range work.WriteWarning(m.cluster.Create(ctx, probe, client.DryRunAll)) {
		if w.Reason == work.ReasonWebhookLeftBehind {
			return problem.New(problem.Certificate, "", w.Reason, w.Message), true
		}
	}
	return problem.Problem{}, false
}
