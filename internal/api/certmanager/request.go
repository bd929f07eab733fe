package certmanager

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// KindCertificateRequest is the kind of a CertificateRequest.
const KindCertificateRequest = "CertificateRequest"

// Types of a CertificateRequest's conditions, beside Ready.
const (
	Approved       = "Approved"
	Denied         = "Denied"
	InvalidRequest = "InvalidRequest"
)

// CertificateRequest asks an issuer to sign one signing request, once someone has approved it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=cr;crs,categories=cert-manager
// +kubebuilder:selectablefield:JSONPath=.spec.issuerRef.name
// +kubebuilder:selectablefield:JSONPath=.spec.issuerRef.kind
// +kubebuilder:selectablefield:JSONPath=.spec.issuerRef.group
// +kubebuilder:printcolumn:name=Approved,type=string,JSONPath=`.status.conditions[?(@.type=="Approved")].status`
// +kubebuilder:printcolumn:name=Denied,type=string,JSONPath=`.status.conditions[?(@.type=="Denied")].status`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Issuer,type=string,JSONPath=.spec.issuerRef.name
// +kubebuilder:printcolumn:name=Requester,type=string,JSONPath=.spec.username
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.status) || !has(oldSelf.status.conditions) || oldSelf.status.conditions.all(old, !(old.type in ['Approved', 'Denied']) || has(self.status) && has(self.status.conditions) && self.status.conditions.exists(c, c.type == old.type))",message="an approval or a denial cannot be taken back"
type CertificateRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec cannot be changed. A client may spell it differently, as 24h0m0s for 24h, or leave out an empty field.
	// +kubebuilder:validation:XValidation:rule="self.request == oldSelf.request && self.issuerRef == oldSelf.issuerRef && (has(self.isCA) && self.isCA) == (has(oldSelf.isCA) && oldSelf.isCA)",message="the spec of a CertificateRequest cannot be changed; make a new one"
	// +kubebuilder:validation:XValidation:rule="has(self.duration) ? has(oldSelf.duration) && (self.duration == oldSelf.duration || duration(self.duration) == duration(oldSelf.duration)) : !has(oldSelf.duration)",message="the spec of a CertificateRequest cannot be changed; make a new one"
	// +kubebuilder:validation:XValidation:rule="has(self.usages) && size(self.usages) > 0 ? has(oldSelf.usages) && self.usages == oldSelf.usages : !has(oldSelf.usages) || size(oldSelf.usages) == 0",message="the spec of a CertificateRequest cannot be changed; make a new one"
	// +kubebuilder:validation:XValidation:rule="has(self.username) && size(self.username) > 0 ? has(oldSelf.username) && self.username == oldSelf.username : !has(oldSelf.username) || size(oldSelf.username) == 0",message="the spec of a CertificateRequest cannot be changed; make a new one"
	// +kubebuilder:validation:XValidation:rule="has(self.uid) && size(self.uid) > 0 ? has(oldSelf.uid) && self.uid == oldSelf.uid : !has(oldSelf.uid) || size(oldSelf.uid) == 0",message="the spec of a CertificateRequest cannot be changed; make a new one"
	// +kubebuilder:validation:XValidation:rule="has(self.groups) && size(self.groups) > 0 ? has(oldSelf.groups) && self.groups == oldSelf.groups : !has(oldSelf.groups) || size(oldSelf.groups) == 0",message="the spec of a CertificateRequest cannot be changed; make a new one"
	// +kubebuilder:validation:XValidation:rule="has(self.extra) && size(self.extra) > 0 ? has(oldSelf.extra) && self.extra == oldSelf.extra : !has(oldSelf.extra) || size(oldSelf.extra) == 0",message="the spec of a CertificateRequest cannot be changed; make a new one"
	Spec CertificateRequestSpec `json:"spec"`
	// +optional
	Status CertificateRequestStatus `json:"status,omitzero"`
}

// CertificateRequestList is a list of CertificateRequests.
//
// +kubebuilder:object:root=true
type CertificateRequestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CertificateRequest `json:"items"`
}

// CertificateRequestSpec says what to sign, who signs it and who asks.
type CertificateRequestSpec struct {
	// Request is a PEM signing request. It gives the key, the subject and the alternative names.
	Request   []byte    `json:"request"`
	IssuerRef IssuerRef `json:"issuerRef"`
	// Duration is the lifetime to ask for, such as 2160h (the default).
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Pattern=`^([0-9.]+(h|m|s|ms))+$`
	Duration string `json:"duration,omitempty"`
	// IsCA lets the certificate sign others.
	IsCA bool `json:"isCA,omitempty"`
	// Usages are spelled as in a Certificate, and have the same default.
	Usages []string `json:"usages,omitempty"`

	// Username is that of the requester. The chart's admission policies keep it true, like uid, groups and extra.
	Username string `json:"username,omitempty"`
	UID      string `json:"uid,omitempty"`
	// +listType=atomic
	Groups []string            `json:"groups,omitempty"`
	Extra  map[string][]string `json:"extra,omitempty"`
}

// CertificateRequestStatus holds the decision and the result.
//
// +kubebuilder:pruning:PreserveUnknownFields
type CertificateRequestStatus struct {
	// Conditions are Approved or Denied, Ready (with the reason Pending, Issued, Failed or Denied) and InvalidRequest.
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:XValidation:rule="self.all(c, !(c.type in ['Approved', 'Denied']) || c.status == 'True')",message="Approved and Denied can only be True"
	// +kubebuilder:validation:XValidation:rule="!self.exists(c, c.type == 'Approved') || !self.exists(c, c.type == 'Denied')",message="a request cannot be both approved and denied"
	Conditions Conditions `json:"conditions,omitempty"`
	// Certificate is the PEM chain, starting with the leaf.
	Certificate []byte `json:"certificate,omitempty"`
	// CA is the PEM root, where it is known.
	CA          []byte       `json:"ca,omitempty"`
	FailureTime *metav1.Time `json:"failureTime,omitempty"`
}
