package certmanager

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Issuer signs the Certificates of its namespace, and reads Secrets only there.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=iss,categories=cert-manager
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
type Issuer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec IssuerSpec `json:"spec"`
	// +optional
	Status IssuerStatus `json:"status,omitzero"`
}

// ClusterIssuer signs Certificates of any namespace. Its Secrets are in the cluster resource namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=ciss,categories=cert-manager
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
type ClusterIssuer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec IssuerSpec `json:"spec"`
	// +optional
	Status IssuerStatus `json:"status,omitzero"`
}

// IssuerList is a list of Issuers.
//
// +kubebuilder:object:root=true
type IssuerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Issuer `json:"items"`
}

// ClusterIssuerList is a list of ClusterIssuers.
//
// +kubebuilder:object:root=true
type ClusterIssuerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterIssuer `json:"items"`
}

// IssuerSpec holds exactly one kind of issuer.
//
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:validation:XValidation:rule="[has(self.acme), has(self.ca), has(self.selfSigned), has(self.vault), has(self.venafi)].exists_one(given, given)",message="give exactly one of acme, ca, selfSigned and vault"
type IssuerSpec struct {
	ACME       *ACME       `json:"acme,omitempty"`
	CA         *CA         `json:"ca,omitempty"`
	SelfSigned *SelfSigned `json:"selfSigned,omitempty"`
	Vault      *Vault      `json:"vault,omitempty"`
	// Venafi is not supported.
	Venafi *runtime.RawExtension `json:"venafi,omitempty"`
}

// SelfSigned signs each certificate with its own key.
//
// +kubebuilder:pruning:PreserveUnknownFields
type SelfSigned struct {
	CRLDistributionPoints []string `json:"crlDistributionPoints,omitempty"`
}

// CA signs with a pair from a Secret.
//
// +kubebuilder:pruning:PreserveUnknownFields
type CA struct {
	// SecretName holds tls.crt, tls.key and perhaps ca.crt.
	// +kubebuilder:validation:MinLength=1
	SecretName             string   `json:"secretName"`
	CRLDistributionPoints  []string `json:"crlDistributionPoints,omitempty"`
	OCSPServers            []string `json:"ocspServers,omitempty"`
	IssuingCertificateURLs []string `json:"issuingCertificateURLs,omitempty"`
}

// ACME orders certificates from a CA such as Let's Encrypt.
//
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:validation:XValidation:rule="!has(self.caBundle) || !has(self.skipTLSVerify) || !self.skipTLSVerify",message="give caBundle or skipTLSVerify, not both"
type ACME struct {
	// Server is the https URL of the CA's directory.
	// +kubebuilder:validation:MinLength=1
	Server string `json:"server"`
	Email  string `json:"email,omitempty"`
	// PrivateKeySecretRef holds the account key, under tls.key by default.
	PrivateKeySecretRef         SecretKey               `json:"privateKeySecretRef"`
	DisableAccountKeyGeneration bool                    `json:"disableAccountKeyGeneration,omitempty"`
	ExternalAccountBinding      *ExternalAccountBinding `json:"externalAccountBinding,omitempty"`
	// CABundle is the PEM roots that the server's own certificate is checked against.
	CABundle      []byte `json:"caBundle,omitempty"`
	SkipTLSVerify bool   `json:"skipTLSVerify,omitempty"`
	// Profile is one of the profiles in the CA's directory.
	Profile string `json:"profile,omitempty"`
	// PreferredChain is the common name of the root to prefer.
	PreferredChain string `json:"preferredChain,omitempty"`
	// EnableDurationFeature sends a Certificate's duration with its order.
	EnableDurationFeature bool `json:"enableDurationFeature,omitempty"`
	// RenewalInformationSource defaults to ARI: the CA says when to renew.
	// +kubebuilder:validation:Enum=ARI;None
	RenewalInformationSource string `json:"renewalInformationSource,omitempty"`
	// Solvers prove control of names. With none, DNS-01 goes through signpost's DNS providers.
	// +kubebuilder:validation:MaxItems=1000
	Solvers []Solver `json:"solvers,omitempty"`
}

// ExternalAccountBinding ties the ACME account to an account that the CA already knows.
//
// +kubebuilder:pruning:PreserveUnknownFields
type ExternalAccountBinding struct {
	KeyID string `json:"keyID"`
	// KeySecretRef holds the key as base64url text.
	KeySecretRef SecretKey `json:"keySecretRef"`
}

// IssuerStatus says whether an issuer can sign.
//
// +kubebuilder:pruning:PreserveUnknownFields
type IssuerStatus struct {
	// +listType=map
	// +listMapKey=type
	Conditions Conditions  `json:"conditions,omitempty"`
	ACME       *ACMEStatus `json:"acme,omitempty"`
}

// ACMEStatus describes the registered account.
//
// +kubebuilder:pruning:PreserveUnknownFields
type ACMEStatus struct {
	URI                 string `json:"uri,omitempty"`
	LastRegisteredEmail string `json:"lastRegisteredEmail,omitempty"`
	LastPrivateKeyHash  string `json:"lastPrivateKeyHash,omitempty"`
}
