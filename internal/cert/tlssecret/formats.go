package tlssecret

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	keystore "github.com/pavlo-v-chernykh/keystore-go/v4"
	corev1 "k8s.io/api/core/v1"
	pkcs12 "software.sslmate.com/src/go-pkcs12"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/pki"
)

const (
	keyDER         = "key.der"
	keyCombined    = "tls-combined.pem"
	keyJKS         = "keystore.jks"
	keyJKSTrust    = "truststore.jks"
	keyPKCS12      = "keystore.p12"
	keyPKCS12Trust = "truststore.p12"

	jksCertificate = "X509"
	defaultAlias   = "certificate"
	defaultProfile = "LegacyRC2"
)

var keystoreKeys = []string{keyJKS, keyJKSTrust, keyPKCS12, keyPKCS12Trust}

// DataKeys are all the keys that signpost may write into a certificate's Secret.
func DataKeys() []string {
	return append([]string{corev1.TLSCertKey, corev1.TLSPrivateKeyKey, KeyCA, keyDER, keyCombined}, keystoreKeys...)
}

// Passwords are those of the keystores, byte for byte as the application will read them.
type Passwords struct{ JKS, PKCS12 []byte }

// formats returns the key in the encoding asked for, and the further formats that are not keystores.
func (l Layout) formats(have map[string][]byte, pair *pki.Pair) (_ map[string][]byte, err error) {
	spec := &l.Certificate.Spec
	key := have[corev1.TLSPrivateKeyKey]
	if spec.PrivateKey != nil && spec.PrivateKey.Encoding != "" {
		if key, err = pki.EncodeKey(pair.Key, spec.PrivateKey.Encoding == "PKCS8"); err != nil {
			return nil, err
		}
	}
	data := map[string][]byte{corev1.TLSPrivateKeyKey: key}
	for _, format := range spec.AdditionalOutputFormats {
		switch format.Type {
		case "DER":
			data[keyDER] = pki.KeyBlock(key).Bytes
		case "CombinedPEM":
			data[keyCombined] = slices.Concat(key, []byte("\n"), have[corev1.TLSCertKey])
		}
	}
	return data, nil
}

// wantedKeystores are nil for those that the spec does not ask for.
func (l Layout) wantedKeystores() (jks *certmanager.JKS, p12 *certmanager.PKCS12) {
	if stores := l.Certificate.Spec.Keystores; stores != nil {
		if stores.JKS != nil && stores.JKS.Create {
			jks = stores.JKS
		}
		if stores.PKCS12 != nil && stores.PKCS12.Create {
			p12 = stores.PKCS12
		}
	}
	return jks, p12
}

// KeystoreDigest covers a Secret's keystores and all that they are made from; "" if the spec asks for none.
// It is keyed with the private key, so that those who can read only metadata cannot guess a password by it.
func (l Layout) KeystoreDigest(data map[string][]byte) string {
	jks, p12 := l.wantedKeystores()
	if jks == nil && p12 == nil {
		return ""
	}
	digest := hmac.New(sha256.New, data[corev1.TLSPrivateKeyKey])
	parts := [][]byte{data[corev1.TLSCertKey], data[KeyCA]}
	if jks != nil {
		parts = append(parts, []byte(cmp.Or(jks.Alias, defaultAlias)), l.Passwords.JKS, data[keyJKS], data[keyJKSTrust])
	}
	if p12 != nil {
		parts = append(parts, []byte(cmp.Or(p12.Profile, defaultProfile)), l.Passwords.PKCS12, data[keyPKCS12], data[keyPKCS12Trust])
	}
	_ = json.NewEncoder(digest).Encode(parts) // A hash cannot fail.
	return hex.EncodeToString(digest.Sum(nil)[:16])
}

// keystoreNames are the keys that the keystores of a pair take.
func (l Layout) keystoreNames(pair *pki.Pair) (names []string) {
	jks, p12 := l.wantedKeystores()
	hasCA := len(pair.CA) > 0
	for name, wanted := range map[string]bool{keyJKS: jks != nil, keyJKSTrust: jks != nil && hasCA, keyPKCS12: p12 != nil, keyPKCS12Trust: p12 != nil && hasCA} {
		if wanted {
			names = append(names, name)
		}
	}
	return names
}

// refreshKeystores writes the keystores again unless their digest is the recorded one, and returns
// the digest to record. A keystore is salted, so it cannot be compared with a new one.
func (l Layout) refreshKeystores(secret *corev1.Secret, pair *pki.Pair, owned ownership) (digest string, err error) {
	names := l.keystoreNames(pair)
	for _, name := range keystoreKeys {
		if !slices.Contains(names, name) && owned.mayRemove(inData, name) {
			delete(secret.Data, name)
		}
	}
	if len(names) == 0 {
		return "", nil
	}
	recorded := secret.Annotations[annotationKeystores]
	complete := !slices.ContainsFunc(names, func(name string) bool { return len(secret.Data[name]) == 0 })
	if complete && l.KeystoreDigest(secret.Data) == cmp.Or(recorded, l.AssumedDigest) {
		return recorded, nil
	}
	jks, p12 := l.wantedKeystores()
	if jks != nil {
		if err := addJKS(secret.Data, pair, cmp.Or(jks.Alias, defaultAlias), l.Passwords.JKS); err != nil {
			return "", fmt.Errorf("writing %s: %w", keyJKS, err)
		}
	}
	if p12 != nil {
		if err := addPKCS12(secret.Data, pair, cmp.Or(p12.Profile, defaultProfile), string(l.Passwords.PKCS12)); err != nil {
			return "", fmt.Errorf("writing %s: %w", keyPKCS12, err)
		}
	}
	return l.KeystoreDigest(secret.Data), nil
}

func addJKS(data map[string][]byte, pair *pki.Pair, alias string, password []byte) error {
	key, err := x509.MarshalPKCS8PrivateKey(pair.Key)
	if err != nil {
		return err
	}
	entry := keystore.PrivateKeyEntry{CreationTime: pair.Leaf().NotBefore, PrivateKey: key}
	for _, cert := range pair.Chain {
		entry.CertificateChain = append(entry.CertificateChain, keystore.Certificate{Type: jksCertificate, Content: cert.Raw})
	}
	store := keystore.New()
	for i, ca := range pair.CA {
		name := "ca"
		if i > 0 {
			name += "-" + strconv.Itoa(i)
		}
		trusted := keystore.TrustedCertificateEntry{CreationTime: entry.CreationTime, Certificate: keystore.Certificate{Type: jksCertificate, Content: ca.Raw}}
		if err := store.SetTrustedCertificateEntry(name, trusted); err != nil {
			return err
		}
	}
	save := func(name string) error {
		var out bytes.Buffer
		err := store.Store(&out, password)
		data[name] = out.Bytes()
		return err
	}
	if len(pair.CA) > 0 {
		if err := save(keyJKSTrust); err != nil {
			return err
		}
	}
	if err := store.SetPrivateKeyEntry(alias, entry, password); err != nil {
		return err
	}
	return save(keyJKS)
}

var profiles = map[string]*pkcs12.Encoder{
	"Modern2026": pkcs12.Modern2026, "Modern2023": pkcs12.Modern2023, "LegacyRC2": pkcs12.LegacyRC2, "LegacyDES": pkcs12.LegacyDES,
}

func addPKCS12(data map[string][]byte, pair *pki.Pair, profile, password string) (err error) {
	encoder := profiles[profile]
	if encoder == nil {
		return fmt.Errorf("the profile %q is unknown", profile)
	}
	// Java wants the key's chain to be one line, so it gets only the roots that are above the leaf.
	rest := slices.Clone(pair.Chain[1:])
	for _, ca := range pair.Lineage().Roots {
		if !slices.ContainsFunc(pair.Chain, ca.Equal) {
			rest = append(rest, ca)
		}
	}
	if data[keyPKCS12], err = encoder.Encode(pair.Key, pair.Leaf(), rest, password); err != nil || len(pair.CA) == 0 {
		return err
	}
	// Java keeps one entry for each name, and a new root often has the subject of the old.
	entries := make([]pkcs12.TrustStoreEntry, len(pair.CA))
	for i, ca := range pair.CA {
		if entries[i] = (pkcs12.TrustStoreEntry{Cert: ca, FriendlyName: ca.Subject.String()}); i > 0 {
			entries[i].FriendlyName += " " + strconv.Itoa(i)
		}
	}
	data[keyPKCS12Trust], err = encoder.EncodeTrustStoreEntries(entries, password)
	return err
}
