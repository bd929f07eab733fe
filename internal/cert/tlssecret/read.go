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
	stampVersion    = 1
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
}

// Held is what a Secret holds.
type Held struct {
	*pki.Pair
	// Stamp is zero for a certificate from anywhere else, apart from Temporary.
	Stamp Stamp
	// Issuer has no name where the Secret does not say.
	Issuer certmanager.IssuerRef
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
	var stamp Stamp
	if json.Unmarshal([]byte(secret.Annotations[annotationStamp]), &stamp) == nil && stamp.Version == stampVersion && stamp.Serial == serial(held.Pair) {
		held.Stamp = stamp
	} else if leaf := held.Leaf(); leaf.Issuer.CommonName == "cert-manager.local" && leaf.Subject.SerialNumber == "1234567890" {
		// These two are the only signs of a temporary certificate that cert-manager left.
		held.Stamp.Temporary = true
	}
	return held, nil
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
