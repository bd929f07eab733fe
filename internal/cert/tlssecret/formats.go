package tlssecret

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"crypto/x509"
	"encoding/asn1"
	"fmt"
	"slices"
	"strconv"
	"strings"

	keystore "github.com/pavlo-v-chernykh/keystore-go/v4"
	corev1 "k8s.io/api/core/v1"
	pkcs12 "software.sslmate.com/src/go-pkcs12"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/pki"
)

const (
	keyDER           = "key.der"
	keyCombined      = "tls-combined.pem"
	keyJKS           = "keystore.jks"
	keyJKSTrust      = "truststore.jks"
	keyPKCS12        = "keystore.p12"
	keyPKCS12Trust   = "truststore.p12"
	jksCertificate   = "X509"
	jksSalt          = "Mighty Aphrodite" // fixed by the format
	jksDefaultAlias  = "certificate"
	defaultP12Cipher = "LegacyRC2"
)

func isFormat(key string) bool {
	return slices.Contains([]string{keyDER, keyCombined, keyJKS, keyJKSTrust, keyPKCS12, keyPKCS12Trust}, key)
}

// Passwords are those of the keystores, byte for byte as the application will read them.
type Passwords struct{ JKS, PKCS12 []byte }

// formats returns the key in the encoding asked for, and the further formats.
// A keystore is salted, so one that is still right is kept as it is.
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
	if spec.Keystores == nil {
		return data, nil
	}
	if jks := spec.Keystores.JKS; jks != nil && jks.Create {
		if err := addJKS(data, have, pair, cmp.Or(jks.Alias, jksDefaultAlias), l.Passwords.JKS); err != nil {
			return nil, fmt.Errorf("writing %s: %w", keyJKS, err)
		}
	}
	if p12 := spec.Keystores.PKCS12; p12 != nil && p12.Create {
		if err := addPKCS12(data, have, pair, p12, string(l.Passwords.PKCS12)); err != nil {
			return nil, fmt.Errorf("writing %s: %w", keyPKCS12, err)
		}
	}
	return data, nil
}

// keep carries a keystore over, with its truststore, unless that is wanted and missing.
func keep(data, have map[string][]byte, pair *pki.Pair, store, trust string) bool {
	if len(pair.CA) > 0 {
		if len(have[trust]) == 0 {
			return false
		}
		data[trust] = have[trust]
	}
	data[store] = have[store]
	return true
}

func addJKS(data, have map[string][]byte, pair *pki.Pair, alias string, password []byte) error {
	if holdsJKS(have[keyJKS], pair.Leaf(), alias, password) && keep(data, have, pair, keyJKS, keyJKSTrust) {
		return nil
	}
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

// profiles give each encoder with the DER of an algorithm that only it uses.
var profiles = map[string]struct {
	encoder *pkcs12.Encoder
	sign    string
}{
	"Modern2026": {pkcs12.Modern2026, "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x05\x0e"}, // PBMAC1
	"Modern2023": {pkcs12.Modern2023, "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x05\x0d"}, // PBES2
	"LegacyRC2":  {pkcs12.LegacyRC2, "\x06\x0a\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x01\x06"},
	"LegacyDES":  {pkcs12.LegacyDES, ""},
}

func profileOf(store []byte) string {
	names := []string{"Modern2026", "Modern2023", "LegacyRC2", "LegacyDES"}
	return names[slices.IndexFunc(names, func(name string) bool { return bytes.Contains(store, []byte(profiles[name].sign)) })]
}

func addPKCS12(data, have map[string][]byte, pair *pki.Pair, spec *certmanager.PKCS12, password string) (err error) {
	name := cmp.Or(spec.Profile, defaultP12Cipher)
	encoder := profiles[name].encoder
	if encoder == nil {
		return fmt.Errorf("the profile %q is unknown", name)
	}
	if old := have[keyPKCS12]; profileOf(old) == name && holdsPKCS12(old, pair.Leaf(), password) && keep(data, have, pair, keyPKCS12, keyPKCS12Trust) {
		return nil
	}
	rest := slices.Clone(pair.Chain[1:])
	for _, ca := range pair.CA {
		if !slices.ContainsFunc(pair.Chain, ca.Equal) {
			rest = append(rest, ca)
		}
	}
	if data[keyPKCS12], err = encoder.Encode(pair.Key, pair.Leaf(), rest, password); err == nil && len(pair.CA) > 0 {
		data[keyPKCS12Trust], err = encoder.EncodeTrustStore(pair.CA, password)
	}
	return err
}

// holdsJKS does not parse, because the library allocates whatever length a file claims.
func holdsJKS(data []byte, leaf *x509.Certificate, alias string, password []byte) bool {
	if len(data) < sha1.Size || !bytes.Contains(data, leaf.Raw) {
		return false
	}
	body, digest := data[:len(data)-sha1.Size], sha1.New()
	for _, b := range password {
		digest.Write([]byte{0, b})
	}
	digest.Write([]byte(jksSalt))
	digest.Write(body)
	entry := slices.Concat([]byte{0, 0, 0, 1, 0, byte(len(alias) & 0xff)}, []byte(strings.ToLower(alias)))
	return bytes.Equal(digest.Sum(nil), data[len(body):]) && bytes.Contains(body, entry)
}

func holdsPKCS12(data []byte, leaf *x509.Certificate, password string) bool {
	if !cheap(data) {
		return false
	}
	_, cert, _, err := pkcs12.DecodeChain(data, password)
	return err == nil && cert.Equal(leaf)
}

// cheap is false if DER holds a count of rounds that would take long to derive a key with.
// Such a count follows its salt; random bytes that merely read as a number do not.
func cheap(der []byte) bool {
	for salted := false; len(der) > 0; {
		var value asn1.RawValue
		var err error
		if der, err = asn1.Unmarshal(der, &value); err != nil {
			return true
		}
		isRounds := salted && value.Class == asn1.ClassUniversal && value.Tag == asn1.TagInteger
		isBytes := value.Tag == asn1.TagOctetString
		if isRounds && len(value.Bytes) > 2 || (value.IsCompound || isBytes) && !cheap(value.Bytes) {
			return false
		}
		salted = salted || isBytes
	}
	return true
}
