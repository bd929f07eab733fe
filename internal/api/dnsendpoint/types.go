// Package dnsendpoint defines external-dns's DNSEndpoint kind, with conditions
// added to its status.
//
// +groupName=externaldns.k8s.io
// +versionName=v1alpha1
package dnsendpoint

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Resource names the kind in the API.
var Resource = schema.GroupVersionResource{Group: "externaldns.k8s.io", Version: "v1alpha1", Resource: "dnsendpoints"}

// Ready is the condition that says whether the providers hold every endpoint.
const Ready = "Ready"

// DNSEndpoint is a list of DNS records to publish.
//
// +kubebuilder:object:root=true
// +kubebuilder:object:generate=false
// +kubebuilder:resource:categories=signpost
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=https://github.com/kubernetes-sigs/external-dns/pull/2007"
// +kubebuilder:printcolumn:name="First name",type=string,JSONPath=`.spec.endpoints[0].dnsName`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type DNSEndpoint struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +optional
	Spec Spec `json:"spec,omitzero"`
	// +optional
	Status Status `json:"status,omitzero"`
}

// Spec lists the record sets.
type Spec struct {
	// Endpoints are the record sets. One that is not valid skips only itself.
	// +optional
	Endpoints []Endpoint `json:"endpoints,omitempty"`
}

// Endpoint is the records of one name and type.
type Endpoint struct {
	// DNSName is the full name of the records.
	// +optional
	DNSName string `json:"dnsName,omitempty"`
	// RecordType is A, AAAA, CNAME, TXT, MX, SRV, CAA, NS, PTR, HTTPS, SVCB, TLSA, SSHFP, NAPTR or DS. Without it, the targets decide among the first three.
	// +optional
	RecordType string `json:"recordType,omitempty"`
	// Targets are the values, as in a zone file. Text needs no quotes, and hosts no final dot.
	// +optional
	Targets []string `json:"targets,omitempty"`
	// RecordTTL is the TTL in seconds.
	// +optional
	RecordTTL int64 `json:"recordTTL,omitempty"`
	// SetIdentifier tells apart the sets of a routing policy.
	// +optional
	SetIdentifier string `json:"setIdentifier,omitempty"`
	// Labels go into ownership marks that have external-dns's format.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// ProviderSpecific are options under external-dns's names, such as aws/weight.
	// +optional
	ProviderSpecific []Property `json:"providerSpecific,omitempty"`
}

// Property is one option for a provider.
type Property struct {
	// Name is the option's name.
	// +optional
	Name string `json:"name,omitempty"`
	// Value is the option's value.
	// +optional
	Value string `json:"value,omitempty"`
}

// Status says whether the records are published.
type Status struct {
	// ObservedGeneration is the generation that the status is about.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions has Ready, which is True once the providers hold every endpoint.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
