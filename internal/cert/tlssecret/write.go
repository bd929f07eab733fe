package tlssecret

import (
	"bytes"
	"crypto/x509"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/pki"
)

const labelWatched = "controller.cert-manager.io/fao"

// Check refuses a spec whose Secret could not be written, before anything is ordered for it.
func Check(spec *certmanager.CertificateSpec) error {
	if len(validation.IsDNS1123Subdomain(spec.SecretName)) > 0 {
		return fmt.Errorf("secretName %q is not a valid name for a Secret", spec.SecretName)
	}
	template := spec.SecretTemplate
	if template == nil {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(template.Annotations)) {
		if slices.Contains([]string{annotationStamp, annotationRotation, annotationKeystores}, key) || strings.HasPrefix(key, prefix) && key != prefix+"allow-direct-injection" {
			return fmt.Errorf("secretTemplate may not set the annotation %s", key)
		}
	}
	problems := slices.Concat(
		metavalidation.ValidateLabels(template.Labels, field.NewPath("secretTemplate", "labels")),
		apivalidation.ValidateAnnotations(template.Annotations, field.NewPath("secretTemplate", "annotations")))
	if len(problems) > 0 {
		// Their order is random, so the first by text is taken, to keep the message the same.
		return slices.MinFunc(problems, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	}
	return nil
}

// Layout makes the Secret for one Certificate.
type Layout struct {
	Certificate *certmanager.Certificate
	Passwords   Passwords
	// Rotation is when ca.crt got a new root; zero unless it holds an earlier one too.
	Rotation time.Time
	// AssumedDigest stands in for the digest of keystores that were stored without one.
	AssumedDigest string
}

// Store returns old, which may be nil, with a new pair in it.
func (l Layout) Store(old *corev1.Secret, pair *pki.Pair, stamp Stamp) (*corev1.Secret, error) {
	spec := &l.Certificate.Spec
	secret := old.DeepCopy()
	if secret == nil {
		secret = &corev1.Secret{Type: corev1.SecretTypeTLS, ObjectMeta: metav1.ObjectMeta{Namespace: l.Certificate.Namespace, Name: spec.SecretName}}
	}
	key, err := pki.EncodeKey(pair.Key, spec.PrivateKey != nil && spec.PrivateKey.Encoding == "PKCS8")
	if err != nil {
		return nil, err
	}
	data := map[string][]byte{corev1.TLSPrivateKeyKey: key, corev1.TLSCertKey: pki.EncodeChain(pair.Chain)}
	if len(pair.CA) > 0 {
		data[KeyCA] = pki.EncodeChain(pair.CA)
	}
	secret.Data = merge(secret.Data, data, func(key string) bool { return key == KeyCA && ownershipOf(secret).mayRemove(inData, key) })

	stamp.Version, stamp.Serial, stamp.HasCA = stampVersion, serial(pair), len(pair.CA) > 0
	stamp.ForeignKey = HasKey(old, pair.Key) && HasForeignKey(old)
	encoded, err := json.Marshal(stamp)
	if err != nil {
		return nil, err
	}
	issuer := spec.IssuerRef
	if stamp.Temporary {
		issuer = certmanager.IssuerRef{}
	}
	secret.Annotations = merge(secret.Annotations, map[string]string{
		annotationStamp: string(encoded), prefix + "issuer-name": issuer.Name, prefix + "issuer-kind": issuer.Kind, prefix + "issuer-group": issuer.Group,
	}, func(string) bool { return false })
	return l.Refresh(secret, pair)
}

// Refresh returns a copy of a Secret that holds pair, with its ca.crt, metadata and further formats up to date.
func (l Layout) Refresh(old *corev1.Secret, pair *pki.Pair) (*corev1.Secret, error) {
	secret, owned := old.DeepCopy(), ownershipOf(old)
	if have, _ := pki.ParseChain(secret.Data[KeyCA]); len(pair.CA) > 0 && !slices.EqualFunc(have, pair.CA, (*x509.Certificate).Equal) {
		secret.Data[KeyCA] = pki.EncodeChain(pair.CA)
	}
	data, err := l.formats(secret.Data, pair)
	if err != nil {
		return nil, err
	}
	secret.Data = merge(secret.Data, data, func(key string) bool { return (key == keyDER || key == keyCombined) && owned.mayRemove(inData, key) })
	if !bytes.Equal(secret.Data[corev1.TLSPrivateKeyKey], old.Data[corev1.TLSPrivateKeyKey]) && stampOf(secret).Serial != serial(pair) {
		// signpost now manages the field, and an earlier certificate's stamp would call this key its own.
		delete(secret.Annotations, annotationStamp)
	}
	digest, err := l.refreshKeystores(secret, pair, owned)
	if err != nil {
		return nil, err
	}

	labels, annotations := map[string]string{labelWatched: "true"}, describe(pair.Leaf())
	annotations[prefix+"certificate-name"] = l.Certificate.Name
	if digest != "" {
		annotations[annotationKeystores] = digest
	}
	if !l.Rotation.IsZero() {
		annotations[annotationRotation] = l.Rotation.UTC().Format(time.RFC3339)
	}
	template := ptr.Deref(l.Certificate.Spec.SecretTemplate, certmanager.Metadata{})
	maps.Copy(labels, template.Labels)
	maps.Copy(annotations, template.Annotations)
	secret.Labels = merge(secret.Labels, labels, func(key string) bool { return owned.mayRemove(inLabels, key) })
	secret.Annotations = merge(secret.Annotations, annotations, func(key string) bool {
		if key == annotationKeystores || key == annotationRotation {
			return true
		}
		return owned.mayRemove(inAnnotations, key) && key != annotationStamp && !strings.HasPrefix(key, prefix+"issuer-")
	})
	return secret, shareTemplateKeys(secret, owned, template.Labels, template.Annotations)
}

// merge sets what is wanted, and removes of the rest what is ours.
func merge[V any](have, want map[string]V, ours func(key string) bool) map[string]V {
	for key, value := range have {
		if _, wanted := want[key]; !wanted && !ours(key) {
			want[key] = value
		}
	}
	return want
}

func describe(leaf *x509.Certificate) map[string]string {
	annotations := map[string]string{
		prefix + "common-name": leaf.Subject.CommonName,
		prefix + "alt-names":   strings.Join(leaf.DNSNames, ","),
		prefix + "ip-sans":     strings.Join(pki.Strings(leaf.IPAddresses), ","),
		prefix + "uri-sans":    strings.Join(pki.Strings(leaf.URIs), ","),
	}
	s := leaf.Subject
	for name, value := range map[string]string{
		"email-sans": strings.Join(leaf.EmailAddresses, ","), "subject-serialnumber": s.SerialNumber,
		"subject-organizations": joinCSV(s.Organization), "subject-organizationalunits": joinCSV(s.OrganizationalUnit),
		"subject-countries": joinCSV(s.Country), "subject-provinces": joinCSV(s.Province), "subject-localities": joinCSV(s.Locality),
		"subject-streetaddresses": joinCSV(s.StreetAddress), "subject-postalcodes": joinCSV(s.PostalCode),
	} {
		if value != "" {
			annotations[prefix+name] = value
		}
	}
	return annotations
}

func joinCSV(values []string) string {
	var b strings.Builder
	_ = csv.NewWriter(&b).WriteAll([][]string{values}) // A Builder cannot fail.
	return strings.TrimSuffix(b.String(), "\n")
}
