// Package mykind defines the MyKind kind.
//
// +groupName=mygroup.k8s.io
// +versionName=v1beta1
// +kubebuilder:object:generate=true
package mykind

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signpost-dev/signpost/internal/api/podset"
)

// Label is on a MyKind's Deployment and its pods, with the Deployment's name as its value.
const Label = "example-controller.jetstack.io/deployment-name"

// GVK identifies the kind.
var GVK = schema.GroupVersionKind{Group: "mygroup.k8s.io", Version: "v1beta1", Kind: "MyKind"}

// AddToScheme registers the kind.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GVK.GroupVersion(), &MyKind{}, &MyKindList{})
	metav1.AddToGroupVersion(s, GVK.GroupVersion())
	return nil
}

// MyKind owns one Deployment.
//
// +kubebuilder:object:root=true
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, kept for existing manifests"
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name=Deployment,type=string,JSONPath=`.spec.deploymentName`
// +kubebuilder:printcolumn:name=Desired,type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name=Ready,type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type MyKind struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what is wanted.
	Spec Spec `json:"spec"`
	// Status is what signpost last saw.
	// +kubebuilder:default={}
	Status Status `json:"status,omitempty"`
}

// Spec is what a MyKind asks for.
type Spec struct {
	// DeploymentName names the Deployment. After a change, the previous one is deleted.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	DeploymentName string `json:"deploymentName"`
	// Replicas is the Deployment's number of pods.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	Replicas *int32 `json:"replicas,omitempty"`
	// Template is the Deployment's pod template. Without it, each pod runs nginx:latest.
	Template *podset.Template `json:"template,omitempty"`
}

// Status is how a MyKind stands.
type Status struct {
	// ObservedGeneration is the generation that this status is about.
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// DeploymentName is the Deployment in use, once all earlier ones are deleted.
	DeploymentName string `json:"deploymentName,omitempty"`
	// DeploymentGeneration is the generation at which the Deployment last matched the spec.
	DeploymentGeneration int64 `json:"deploymentGeneration,omitempty"`
	// Replicas counts the Deployment's pods.
	Replicas int32 `json:"replicas,omitempty"`
	// ReadyReplicas counts those of them that are ready.
	ReadyReplicas int32 `json:"readyReplicas,omitempty"`
	// Selector is the pods' label selector, for autoscalers.
	Selector string `json:"selector,omitempty"`
	// Conditions are Ready and, while they are true, Reconciling or Stalled.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// MyKindList is a list of MyKinds.
//
// +kubebuilder:object:root=true
type MyKindList struct { //nolint:revive // the API server dictates the name
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []MyKind `json:"items"`
}
