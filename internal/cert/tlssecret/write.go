package tlssecret

import (
	"crypto/x509"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/pki"
)

// FieldManager must be the manager of every write of these Secrets. What it or
// cert-manager wrote is removed when no longer wanted; all else is someone else's.
const FieldManager = "signpost-certificates"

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
		if key == annotationStamp || strings.HasPrefix(key, prefix) && key != prefix+"allow-direct-injection" {
			return fmt.Errorf("secretTemplate may not set the annotation %s", key)
		}
	}
	problems := slices.Concat(
		metavalidation.ValidateLabels(template.Labels, field.NewPath("secretTemplate", "labels")),
		apivalidation.ValidateAnnotations(template.Annotations, field.NewPath("secretTemplate", "annotations")))
	if len(problems) > 0 {
		// The least, since their order is that of a map.
		return slices.MinFunc(problems, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	}
	return nil
}

// Layout makes the Secret for one Certificate.
type Layout struct {
	Certificate *certmanager.Certificate
	Passwords   Passwords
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
	secret.Data = merge(secret.Data, data, func(key string) bool { return key == KeyCA && ownedBy(secret).has("data", key) })

	stamp.Version, stamp.Serial = stampVersion, serial(pair)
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

// Refresh returns a copy of a Secret that holds pair, with its metadata and further formats up to date.
func (l Layout) Refresh(old *corev1.Secret, pair *pki.Pair) (*corev1.Secret, error) {
	secret, owned := old.DeepCopy(), ownedBy(old)
	data, err := l.formats(secret.Data, pair)
	if err != nil {
		return nil, err
	}
	secret.Data = merge(secret.Data, data, func(key string) bool { return isFormat(key) && owned.has("data", key) })

	labels, annotations := map[string]string{labelWatched: "true"}, describe(pair.Leaf())
	annotations[prefix+"certificate-name"] = l.Certificate.Name
	if template := l.Certificate.Spec.SecretTemplate; template != nil {
		maps.Copy(labels, template.Labels)
		maps.Copy(annotations, template.Annotations)
	}
	secret.Labels = merge(secret.Labels, labels, func(key string) bool { return owned.has("labels", key) })
	secret.Annotations = merge(secret.Annotations, annotations, func(key string) bool {
		return owned.has("annotations", key) && key != annotationStamp && !strings.HasPrefix(key, prefix+"issuer-")
	})
	return secret, nil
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

// ownership is the keys of a Secret that signpost or cert-manager wrote, as "labels/f:app".
type ownership map[string]bool

func (o ownership) has(section, key string) bool { return o[section+"/f:"+key] }

func ownedBy(secret *corev1.Secret) ownership {
	owned := ownership{}
	for _, entry := range secret.ManagedFields {
		if entry.FieldsV1 == nil || entry.Manager != FieldManager && !strings.HasPrefix(entry.Manager, "cert-manager-certificates") {
			continue
		}
		var fields struct {
			Data     map[string]struct{} `json:"f:data"`
			Metadata struct {
				Labels      map[string]struct{} `json:"f:labels"`
				Annotations map[string]struct{} `json:"f:annotations"`
			} `json:"f:metadata"`
		}
		raw, _ := entry.FieldsV1.MarshalJSON()
		_ = json.Unmarshal(raw, &fields) // What does not parse is not ours.
		for section, keys := range map[string]map[string]struct{}{"data": fields.Data, "labels": fields.Metadata.Labels, "annotations": fields.Metadata.Annotations} {
			for key := range keys {
				owned[section+"/"+key] = true
			}
		}
	}
	return owned
}
