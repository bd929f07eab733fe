// Package tlssecret reads and lays out the Secret that holds a certificate,
// in the form that cert-manager gives it. It does no I/O.
package tlssecret

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/pki"
)

// KeyCA is where a Secret holds the trust anchor.
const KeyCA = "ca.crt"

const (
	prefix          = certmanager.Group + "/"
	retiredPrefix   = certmanager.RetiredGroup + "/"
	annotationStamp = "signpost.dev/issued"
	// annotationRotation is when ca.crt got a new root. It is there while ca.crt also holds an earlier one.
	annotationRotation = "signpost.dev/ca-rotation"
	// annotationKeystores is the digest of the keystores.
	annotationKeystores = "signpost.dev/keystores"
	stampVersion        = 1
)

// Stamp records how signpost came to issue the certificate in a Secret.
type Stamp struct {
	Version int `json:"v"`
	// Serial ties the stamp to one certificate, so that it lapses when another tool renews.
	Serial string `json:"serial"`
	// Request is the fingerprint of what was asked.
	Request  string    `json:"request"`
	Revision int       `json:"revision"`
	At       time.Time `json:"at"`
	// Early says that it renewed a certificate that was still young.
	Early bool `json:"early,omitempty"`
	// Temporary says that it only stands in until the real one is issued.
	Temporary bool `json:"temporary,omitempty"`
	// Server is the directory of the ACME CA that issued it.
	Server string `json:"server,omitempty"`
	// HasCA says that the issuer gave a ca.crt with it.
	HasCA bool `json:"hasCA,omitempty"`
	// ForeignKey says that it is for a key which someone else put into the Secret.
	ForeignKey bool `json:"foreignKey,omitempty"`
}

// Held is what a Secret holds.
type Held struct {
	*pki.Pair
	// Stamp is zero for a certificate from anywhere else, apart from Temporary.
	Stamp Stamp
	// Issuer has no name where the Secret does not say.
	Issuer certmanager.IssuerRef
	// Rotation is when ca.crt got a new root; zero unless it holds an earlier one too.
	Rotation time.Time
	// Managed says that signpost or cert-manager stored the certificate.
	Managed bool
}

// Read parses a Secret's pair. Errors quote none of the data.
func Read(secret *corev1.Secret) (*Held, error) {
	key, err := pki.ParseKey(secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, fmt.Errorf("tls.key is not usable: %w", err)
	}
	chain, err := pki.ParseChain(secret.Data[corev1.TLSCertKey])
	if err != nil {
		return nil, fmt.Errorf("tls.crt is not usable: %w", err)
	}
	held := &Held{Pair: &pki.Pair{Key: key, Chain: chain}}
	if !held.Matches() {
		return nil, fmt.Errorf("%s is not for the key in %s", corev1.TLSCertKey, corev1.TLSPrivateKeyKey)
	}
	held.CA, _ = pki.ParseChain(secret.Data[KeyCA])
	held.Issuer = certmanager.IssuerRef{
		Name: annotation(secret, "issuer-name"), Kind: annotation(secret, "issuer-kind"), Group: annotation(secret, "issuer-group"),
	}.Full()
	held.Rotation, _ = time.Parse(time.RFC3339, secret.Annotations[annotationRotation])
	if stamp := stampOf(secret); stamp.Serial == serial(held.Pair) {
		held.Stamp = stamp
	} else if leaf := held.Leaf(); leaf.Issuer.CommonName == "cert-manager.local" && leaf.Subject.SerialNumber == "1234567890" {
		// These two are the only signs of a temporary certificate that cert-manager left.
		held.Stamp.Temporary = true
	}
	if held.Managed = held.Stamp.Version != 0; !held.Managed {
		owners := ownershipOf(secret)[secretField{inData, corev1.TLSCertKey}]
		held.Managed = owners.certManager && !owners.other
	}
	return held, nil
}

// stampOf is zero if there is none. It may be that of an earlier certificate.
func stampOf(secret *corev1.Secret) (stamp Stamp) {
	if json.Unmarshal([]byte(secret.Annotations[annotationStamp]), &stamp) != nil || stamp.Version != stampVersion {
		return Stamp{}
	}
	return stamp
}

// CertificateName is the Certificate that the Secret says it belongs to, or "".
func CertificateName(secret *corev1.Secret) string {
	if secret == nil {
		return ""
	}
	return annotation(secret, "certificate-name")
}

func annotation(secret *corev1.Secret, name string) string {
	return cmp.Or(secret.Annotations[prefix+name], secret.Annotations[retiredPrefix+name])
}

func serial(pair *pki.Pair) string { return pair.Leaf().SerialNumber.Text(16) }
