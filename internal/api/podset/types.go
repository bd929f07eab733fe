// Package podset defines the PodSet kind, and the pod template that MyKind shares.
//
// +groupName=sample.oudishen.net
// +versionName=v1alpha1
// +kubebuilder:object:generate=true
package podset

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// Label is on every pod of a PodSet, with the PodSet's name as its value.
	Label = "podset"
	// Finalizer holds a deleted PodSet until its pods are gone.
	Finalizer = "podset.sample.oudishen.net"
)

// GVK identifies the kind.
var GVK = schema.GroupVersionKind{Group: "sample.oudishen.net", Version: "v1alpha1", Kind: "PodSet"}

// AddToScheme registers the kind.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GVK.GroupVersion(), &PodSet{}, &PodSetList{})
	metav1.AddToGroupVersion(s, GVK.GroupVersion())
	return nil
}

// PodSet keeps a number of pods running.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name=Desired,type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name=Current,type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name=Available,type=integer,JSONPath=`.status.availableReplicas`
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="the name becomes a label value, so it may have at most 63 characters"
type PodSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what is wanted.
	// +kubebuilder:default={}
	Spec Spec `json:"spec,omitempty"`
	// Status is what signpost last saw.
	// +kubebuilder:default={}
	Status Status `json:"status,omitempty"`
}

// Spec is what a PodSet asks for.
type Spec struct {
	// Replicas is the number of pods to keep running.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	Replicas int32 `json:"replicas"`
	// Template describes new pods; a change leaves the running ones alone.
	// Without it, each pod runs `sleep 3600` in busybox:1.
	Template *Template `json:"template,omitempty"`
}

// Status is how a PodSet stands.
type Status struct {
	// ObservedGeneration is the generation that this status is about.
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Replicas counts the pods that are not finished, lost or being deleted.
	// +optional
	Replicas int32 `json:"replicas"`
	// AvailableReplicas counts those of them that are ready.
	// +optional
	AvailableReplicas int32 `json:"availableReplicas"`
	// Selector is the pods' label selector, for autoscalers.
	Selector string `json:"selector,omitempty"`
	// Conditions are Ready and, while they are true, Reconciling or Stalled.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// PodSetList is a list of PodSets.
//
// +kubebuilder:object:root=true
type PodSetList struct { //nolint:revive // the API server dictates the name
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []PodSet `json:"items"`
}
