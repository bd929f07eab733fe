package tlssecret

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/cert/pki"
)

// LabelReplaced marks the Secrets that keep a key which signpost replaced.
const LabelReplaced = "signpost.dev/replaced-key"

// HasForeignKey reports whether a Secret, which may be nil, holds a
// private key that neither signpost nor cert-manager is known to have made.
func HasForeignKey(secret *corev1.Secret) bool {
	if secret == nil || len(bytes.TrimSpace(secret.Data[corev1.TLSPrivateKeyKey])) == 0 {
		return false
	}
	held, err := Read(secret)
	if err == nil && held.Stamp.Version != 0 {
		return held.Stamp.ForeignKey
	}
	switch owners := ownershipOf(secret)[secretField{inData, corev1.TLSPrivateKeyKey}]; {
	case owners.other:
		return true
	case owners.certManager:
		return false
	case owners.signpost && err != nil:
		// The pair is damaged, so the stamp cannot be matched with its certificate.
		last := stampOf(secret)
		return last.Version == 0 || last.ForeignKey
	}
	// A whole pair without a stamp is someone else's, even if signpost has written its key in another encoding.
	return true
}

// HasKey reports whether a Secret, which may be nil, holds that private key.
func HasKey(secret *corev1.Secret, key crypto.Signer) bool {
	if secret == nil {
		return false
	}
	held, err := pki.ParseKey(secret.Data[corev1.TLSPrivateKeyKey])
	return err == nil && pki.SameKey(held.Public(), key.Public())
}

// Backup is a Secret that keeps another's pair. It has no owner, and its name is the same for the same key.
func Backup(secret *corev1.Secret) *corev1.Secret {
	sum := sha256.Sum256(secret.Data[corev1.TLSPrivateKeyKey])
	backup := &corev1.Secret{Data: maps.Clone(secret.Data), ObjectMeta: metav1.ObjectMeta{
		Namespace: secret.Namespace, Labels: map[string]string{LabelReplaced: "true"},
		Name: fmt.Sprintf("%s-replaced-%x", strings.TrimRight(fmt.Sprintf("%.200s", secret.Name), ".-"), sum[:4]),
	}}
	maps.DeleteFunc(backup.Data, func(key string, _ []byte) bool {
		return key != corev1.TLSPrivateKeyKey && key != corev1.TLSCertKey && key != KeyCA
	})
	return backup
}
