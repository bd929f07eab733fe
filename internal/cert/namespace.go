package cert

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

// findClusterNamespace sets options.ClusterNamespace for a leader that was given none. It is false if ctx ends first.
func (m *Manager) findClusterNamespace(ctx context.Context) bool {
	for failures := 1; ; failures++ {
		namespace, err := m.clusterNamespaceInUse(ctx)
		if err == nil {
			m.options.ClusterNamespace = namespace
			m.cluster.Log.Info("the Secrets of ClusterIssuers are in", "namespace", namespace)
			return true
		}
		m.cluster.Log.Warn("cannot tell yet where the Secrets of ClusterIssuers are", "error", err)
		if !wait.Sleep(ctx, time.Until(fault.Next(err, failures, time.Now()))) {
			return false
		}
	}
}

// clusterNamespace is where the Secrets of ClusterIssuers are, for a replica that does not lead.
func (m *Manager) clusterNamespace(ctx context.Context) (string, error) {
	if m.clusterNamespaceGiven {
		return m.options.ClusterNamespace, nil
	}
	return m.clusterNamespaceInUse(ctx)
}

// clusterNamespaceInUse is signpost's own namespace or cert-manager's: the one that holds the keys of
// the ClusterIssuers that are ready. So a namespace called cert-manager that appears later moves nothing.
// Where both hold the keys, the older copies count. With no keys yet, it is cert-manager's if that exists.
func (m *Manager) clusterNamespaceInUse(ctx context.Context) (string, error) {
	own := m.cluster.Env.OwnNamespace
	found, err := m.cluster.Find(ctx, work.Key{Name: certManagerNamespace}, &corev1.Namespace{})
	if apierrors.IsForbidden(err) || err == nil && !found {
		return own, nil
	} else if err != nil {
		return "", err
	}
	var issuers certmanager.ClusterIssuerList
	_ = m.cache.List(ctx, &issuers) // If they cannot be listed, the choice is made again once they can.
	// Each count goes up for an issuer whose key points to signpost's own namespace, and down for cert-manager's.
	var onlyCopies, olderCopies int
	for _, i := range issuers.Items {
		name := keySecretOf(i.Spec)
		if name == "" || !i.Status.Conditions.Get(certmanager.Ready).True() {
			continue
		}
		ours, err1 := m.secretCreated(ctx, work.Key{Namespace: own, Name: name})
		theirs, err2 := m.secretCreated(ctx, work.Key{Namespace: certManagerNamespace, Name: name})
		switch {
		case err1 != nil || err2 != nil:
			return "", cmp.Or(err1, err2)
		case ours.IsZero() == theirs.IsZero():
			olderCopies += theirs.Compare(ours)
		case theirs.IsZero():
			onlyCopies++
		default:
			onlyCopies--
		}
	}
	if cmp.Or(onlyCopies, olderCopies) > 0 {
		return own, nil
	}
	return certManagerNamespace, nil
}

// keySecretOf names the Secret without which an issuer cannot be ready, if there is one.
func keySecretOf(spec certmanager.IssuerSpec) string {
	switch {
	case spec.ACME != nil:
		return spec.ACME.PrivateKeySecretRef.Name
	case spec.CA != nil:
		return spec.CA.SecretName
	case spec.Vault == nil:
	case spec.Vault.Auth.TokenSecretRef != nil:
		return spec.Vault.Auth.TokenSecretRef.Name
	case spec.Vault.Auth.AppRole != nil:
		return spec.Vault.Auth.AppRole.SecretRef.Name
	case spec.Vault.Auth.ClientCertificate != nil:
		return spec.Vault.Auth.ClientCertificate.SecretName
	case spec.Vault.Auth.Kubernetes != nil && spec.Vault.Auth.Kubernetes.SecretRef != nil:
		return spec.Vault.Auth.Kubernetes.SecretRef.Name
	}
	return ""
}

// secretCreated is zero for a Secret that does not exist or may not be read.
func (m *Manager) secretCreated(ctx context.Context, key work.Key) (time.Time, error) {
	secret := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	if _, err := m.cluster.Find(ctx, key, secret); err != nil && !apierrors.IsForbidden(err) {
		return time.Time{}, err
	}
	return secret.CreationTimestamp.Time, nil
}
