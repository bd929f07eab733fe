package shim

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

// CheckStillWanted fails if the Certificate was made for an object that has opted out since. Such a Certificate
// is about to be deleted, and until then it must not replace the pair that the user has put into its Secret.
func CheckStillWanted(ctx context.Context, reader work.Reader, cluster *work.Cluster, c *certmanager.Certificate) error {
	owner := metav1.GetControllerOfNoCopy(c)
	i := slices.IndexFunc(kinds, func(k kind) bool {
		return owner != nil && k.Kind == owner.Kind && k.GroupVersion().String() == owner.APIVersion
	})
	if i < 0 {
		return nil
	}
	key, parent := work.Key{Namespace: c.Namespace, Name: owner.Name}, kinds[i].empty()
	if _, err := cluster.Find(ctx, key, parent); err != nil || !readAnnotations(parent.GetAnnotations()).optsOut() {
		return err
	}
	reader.Need(owner.Kind, key)
	return fault.NeedsPerson(ReasonBadConfig, `the %s %s has %s: "false", so the Secret is left as it is`, owner.Kind, owner.Name, tlsACME)
}

// releaseSecret keeps a Certificate's Secret from being deleted with it, as --enable-certificate-owner-ref would have it.
func (s *shim) releaseSecret(ctx context.Context, c *certmanager.Certificate) error {
	var secret corev1.Secret
	if found, err := s.Cluster.Find(ctx, work.Key{Namespace: c.Namespace, Name: c.Spec.SecretName}, &secret); !found {
		return err
	}
	owners := len(secret.OwnerReferences)
	secret.OwnerReferences = slices.DeleteFunc(secret.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == c.UID })
	if len(secret.OwnerReferences) == owners {
		return nil
	}
	return s.Cluster.Update(ctx, &secret)
}
