// Package publicaddress defines the PublicAddress kind.
//
// +groupName=signpost.dev
// +versionName=v1alpha1
package publicaddress

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Name is the name of the one object.
const Name = "default"

// Resource is where the API server serves the kind.
var Resource = schema.GroupVersionResource{Group: "signpost.dev", Version: "v1alpha1", Resource: "publicaddresses"}

// PublicAddress shows the address at which the internet reaches the cluster.
// signpost creates it, and reads the last address from it after a restart.
//
// +kubebuilder:object:root=true
// +kubebuilder:object:generate=false
// +kubebuilder:resource:scope=Cluster,categories=signpost
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'default'",message="the only PublicAddress is named default"
// +kubebuilder:printcolumn:name="IPv4",type=string,JSONPath=`.status.ipv4.address`
// +kubebuilder:printcolumn:name="IPv6",type=string,JSONPath=`.status.ipv6.address`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.status.since`,description="Time since the address last changed"
// +kubebuilder:printcolumn:name="Stale",type=boolean,JSONPath=`.status.stale`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type PublicAddress struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Status Status `json:"status,omitzero"`
}

// Status is written only when something in it changes.
type Status struct {
	// IPv4 is absent unless --public-ip-family enables it.
	IPv4 *Family `json:"ipv4,omitempty"`
	// IPv6 is absent unless --public-ip-family enables it.
	IPv6 *Family `json:"ipv6,omitempty"`
	// Since is when the address last changed, in either family.
	Since *metav1.Time `json:"since,omitempty"`
	// Stale is true if the address of either family is stale.
	// +optional
	Stale bool `json:"stale"`
	// Conditions has Ready, which is true while the sources confirm an address in every enabled family.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Family is the state of IPv4 or of IPv6.
type Family struct {
	// Address is the last one that the sources agreed on.
	Address string `json:"address,omitempty"`
	// Since is when it was first seen.
	Since *metav1.Time `json:"since,omitempty"`
	// Stale is true if the last check did not confirm the address. Records keep it.
	// +optional
	Stale bool `json:"stale"`
	// CarrierNAT is true if the router or interface has an address in 100.64.0.0/10 or 192.0.0.0/29.
	CarrierNAT bool `json:"carrierNAT,omitempty"`
	// Reason is the state in one word.
	Reason string `json:"reason,omitempty"`
	// Message gives the cause of a problem and what to do.
	Message string `json:"message,omitempty"`
	// Sources holds each source's last answer.
	Sources []Answer `json:"sources,omitempty"`
	// Changes holds the last ten changes, newest first.
	Changes []Change `json:"changes,omitempty"`
}

// Answer is what one source said last.
type Answer struct {
	// Source names the source, without any part of its URL that could be a credential.
	Source string `json:"source"`
	// Address is what it answered.
	Address string `json:"address,omitempty"`
	// Error says why it gave no usable address.
	Error string `json:"error,omitempty"`
	// Differs is true if it names another address than the agreed one.
	Differs bool `json:"differs,omitempty"`
}

// Change is one move of the address.
type Change struct {
	// Time is when the sources agreed on the new address.
	Time metav1.Time `json:"time"`
	// From is the address before; the first change has none.
	From string `json:"from,omitempty"`
	// To is the new address.
	To string `json:"to"`
}
