package cert

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

// ReasonSecretUnwritable means that the certificate's Secret cannot be written.
const ReasonSecretUnwritable = "SecretUnwritable"

// layout gathers what writing the Secret takes, so that nothing is ordered which could not be stored.
func (p *pass) layout(ctx context.Context) (layout tlssecret.Layout, err error) {
	layout.Certificate = p.certificate.DeepCopy()
	if p.secret != nil && ptr.Deref(p.secret.Immutable, false) {
		return layout, fault.NeedsPerson(ReasonSecretUnwritable, "the Secret %s is immutable; delete it, or use another secretName", p.secret.Name)
	}
	stores := p.certificate.Spec.Keystores
	if stores == nil {
		return layout, nil
	}
	password := func(store certmanager.Keystore) []byte {
		if !store.Create || store.PasswordSecretRef == nil || store.PasswordSecretRef.Name == "" {
			return []byte(ptr.Deref(store.Password, ""))
		}
		value, failure := p.reader.Value(ctx, p.key.Namespace, *store.PasswordSecretRef)
		err = cmp.Or(err, failure)
		return value
	}
	if stores.JKS != nil {
		layout.Passwords.JKS = password(stores.JKS.Keystore)
	}
	if stores.PKCS12 != nil {
		layout.Passwords.PKCS12 = password(stores.PKCS12.Keystore)
	}
	return layout, err
}

// refreshSecret brings the labels, annotations and further formats of a good Secret up to date.
func (p *pass) refreshSecret(ctx context.Context) {
	layout, err := p.layout(ctx)
	if err == nil {
		var secret *corev1.Secret
		if secret, err = layout.Refresh(p.secret, p.held.Pair); err == nil {
			err = p.writeSecret(ctx, secret)
		}
	}
	if err == nil || apierrors.IsConflict(err) {
		return // After a conflict the change that caused it brings another pass.
	}
	cause := fault.Of(err, ReasonSecretUnwritable)
	if p.warn(cause.Reason, err.Error()); cause.Kind == fault.Retry {
		p.lookAgain(time.Now().Add(time.Minute))
	}
}

func (p *pass) writeSecret(ctx context.Context, secret *corev1.Secret) (err error) {
	// An owner from before a restore would have the Secret collected.
	secret.OwnerReferences = slices.DeleteFunc(secret.OwnerReferences, func(o metav1.OwnerReference) bool {
		return o.Kind == certmanager.KindCertificate && o.Name == p.key.Name && (o.UID != p.certificate.UID || !p.options.OwnSecrets)
	})
	if p.options.OwnSecrets && !slices.ContainsFunc(secret.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == p.certificate.UID }) {
		secret.OwnerReferences = append(secret.OwnerReferences, work.OwnedBy(p.certificate))
	}
	switch {
	case p.secret == nil:
		err = p.cluster.Create(ctx, secret)
	case !equality.Semantic.DeepEqual(p.secret, secret):
		err = p.cluster.Update(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("writing the Secret %s: %w", secret.Name, err)
	}
	p.secret = secret
	return nil
}
