// Package certmanager declares the cert-manager.io/v1 kinds that signpost
// serves. The types hold only the fields that it reads, so objects are always
// changed by patch, and the schemas keep every field that they do not list.
//
// +kubebuilder:object:generate=true
// +groupName=cert-manager.io
// +versionName=v1
package certmanager

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The API group and its kinds.
const (
	Group             = "cert-manager.io"
	KindCertificate   = "Certificate"
	KindIssuer        = "Issuer"
	KindClusterIssuer = "ClusterIssuer"
)

// GroupVersion is cert-manager.io/v1.
var GroupVersion = schema.GroupVersion{Group: Group, Version: "v1"}

// AddToScheme registers the kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Certificate{}, &CertificateList{}, &Issuer{}, &IssuerList{}, &ClusterIssuer{}, &ClusterIssuerList{},
		&CertificateRequest{}, &CertificateRequestList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

// Annotations on a Certificate.
const (
	AnnotationTemporary        = "cert-manager.io/issue-temporary-certificate"
	AnnotationIngressName      = "acme.cert-manager.io/http01-override-ingress-name"
	AnnotationIngressClass     = "acme.cert-manager.io/http01-override-ingress-class"
	AnnotationIngressClassName = "acme.cert-manager.io/http01-override-ingress-ingressclassname"
	AnnotationParentKind       = "acme.cert-manager.io/http01-parentrefkind"
	AnnotationParentName       = "acme.cert-manager.io/http01-parentrefname"
)

// Annotations on a CertificateRequest.
const (
	AnnotationCertificateName     = "cert-manager.io/certificate-name"
	AnnotationCertificateRevision = "cert-manager.io/certificate-revision"
	AnnotationPrivateKeySecret    = "cert-manager.io/private-key-secret-name"
)

// RetiredGroup is the API group that these kinds had before cert-manager v0.11.
const RetiredGroup = "certmanager.k8s.io"

// CurrentKey is today's name of an annotation, which may be of the retired group.
func CurrentKey(key string) string {
	name, retired := strings.CutPrefix(key, RetiredGroup+"/")
	if !retired {
		return key
	}
	if rest, found := strings.CutPrefix(name, "acme-http01-"); found {
		return "acme." + Group + "/http01-" + rest
	}
	return Group + "/" + name
}

// Types of conditions.
const (
	Ready   = "Ready"
	Issuing = "Issuing"
)

// Condition is one fact about an object.
type Condition struct {
	// Type is Ready, or one that the kind adds, such as Issuing on a Certificate.
	// +kubebuilder:validation:MaxLength=316
	Type string `json:"type"`
	// +kubebuilder:validation:Enum=True;False;Unknown
	Status             metav1.ConditionStatus `json:"status"`
	Reason             string                 `json:"reason,omitempty"`
	Message            string                 `json:"message,omitempty"`
	LastTransitionTime *metav1.Time           `json:"lastTransitionTime,omitempty"`
	ObservedGeneration int64                  `json:"observedGeneration,omitempty"`
}

// True reports whether the condition holds.
func (c Condition) True() bool { return c.Status == metav1.ConditionTrue }

// Conditions has at most one condition of each type.
type Conditions []Condition

// Get returns the condition of that type, or the zero value.
func (cs Conditions) Get(conditionType string) Condition {
	for _, c := range cs {
		if c.Type == conditionType {
			return c
		}
	}
	return Condition{}
}

// Without returns a copy that lacks the condition of that type.
func (cs Conditions) Without(conditionType string) Conditions {
	return slices.DeleteFunc(slices.Clone(cs), func(c Condition) bool { return c.Type == conditionType })
}

// With returns a copy that holds c. Issuing comes first, because older
// versions of Argo CD judge by the first condition that they know.
func (cs Conditions) With(c Condition) Conditions {
	old := cs.Get(c.Type)
	if c.LastTransitionTime = old.LastTransitionTime; old.Status != c.Status || c.LastTransitionTime == nil {
		c.LastTransitionTime = new(metav1.Now().Rfc3339Copy())
	}
	if c.Type == Issuing {
		return slices.Insert(cs.Without(Issuing), 0, c)
	}
	if i := slices.Index(cs, old); i >= 0 {
		return slices.Replace(slices.Clone(cs), i, i+1, c)
	}
	return append(slices.Clone(cs), c)
}

// SecretKey names one value in a Secret.
type SecretKey struct {
	Name string `json:"name"`
	Key  string `json:"key,omitempty"`
}

// Metadata is the labels and annotations for an object that signpost makes.
type Metadata struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}
