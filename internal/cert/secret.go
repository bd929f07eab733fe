package cert

import (
	"bytes"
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
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

const (
	// ReasonSecretUnwritable means that the certificate's Secret cannot be written.
	ReasonSecretUnwritable = "SecretUnwritable"
	// ReasonKeyKept means that a key from elsewhere was replaced, and that the old pair is in the Secret which the event names.
	ReasonKeyKept = "OldKeyKept"
)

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

// refreshSecret brings the ca.crt, metadata and further formats of a good Secret up to date.
// It fails only if the Secret has changed meanwhile; other causes become a warning.
func (p *pass) refreshSecret(ctx context.Context) (written bool, _ error) {
	layout, err := p.layout(ctx)
	if err != nil {
		return false, nil //nolint:nilerr // It is reported as what will stop the renewal.
	}
	p.notes.keystores = cmp.Or(p.notes.keystores, layout.KeystoreDigest(p.secret.Data))
	layout.AssumedDigest, layout.Rotation = p.notes.keystores, p.review.Rotation
	secret, err := layout.Refresh(p.secret, &pki.Pair{Key: p.held.Key, Chain: p.held.Chain, CA: p.review.Roots})
	if err == nil {
		err = p.writeSecret(ctx, secret)
	}
	if err == nil || apierrors.IsConflict(err) {
		return err == nil, err
	}
	cause := fault.Of(err, ReasonSecretUnwritable)
	if p.warn(cause.Reason, err.Error()); cause.Kind == fault.Retry {
		p.lookAgain(time.Now().Add(time.Minute))
	}
	return false, nil
}

// replacePair is the only way that a new key gets into the Secret.
func (p *pass) replacePair(ctx context.Context, layout tlssecret.Layout, pair *pki.Pair, stamp tlssecret.Stamp) error {
	secret, err := layout.Store(p.secret, pair, stamp)
	if err != nil {
		return err
	}
	if err := p.keepForeignKey(ctx, pair); err != nil {
		return err
	}
	return p.writeSecret(ctx, secret)
}

// keepForeignKey copies the Secret's pair to a Secret beside it, if its key is someone else's and is about to be replaced.
func (p *pass) keepForeignKey(ctx context.Context, next *pki.Pair) error {
	if !tlssecret.HasForeignKey(p.secret) || tlssecret.HasKey(p.secret, next.Key) {
		return nil
	}
	backup := tlssecret.Backup(p.secret)
	err := p.cluster.Create(ctx, backup.DeepCopy())
	if apierrors.IsAlreadyExists(err) {
		var existing corev1.Secret
		if err = p.cluster.Get(ctx, client.ObjectKeyFromObject(backup), &existing); err == nil && !bytes.Equal(existing.Data[corev1.TLSPrivateKeyKey], backup.Data[corev1.TLSPrivateKeyKey]) {
			return fault.NeedsPerson(ReasonSecretUnwritable, "the old key is to be kept in the Secret %s, which holds something else; delete that", backup.Name)
		}
	}
	if err != nil {
		return fmt.Errorf("keeping the old key in the Secret %s: %w", backup.Name, err)
	}
	p.cluster.Env.Events.Warn(p.ref(), ReasonKeyKept, fmt.Sprintf(
		"The Secret %s held a key that neither signpost nor cert-manager made. The old pair is kept in the Secret %s; delete that once you do not need it", p.secret.Name, backup.Name))
	return nil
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
