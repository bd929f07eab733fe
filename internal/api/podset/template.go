package podset

import (
	"encoding/json"
	"slices"
)

// Template describes a pod.
type Template struct {
	// Metadata is copied to each pod.
	Metadata TemplateMetadata `json:"metadata,omitempty"`
	// Spec is a pod's spec, with every field that the cluster knows.
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec PodSpec `json:"spec"`
}

// TemplateMetadata is what a template may say about a pod's metadata.
type TemplateMetadata struct {
	// Labels are added to the one that marks the pod as a member.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are the pod's annotations.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// PodSpec is kept as it was written. The whole schema of a pod would add
// thousands of lines to each CRD, and decoding it along with the list would let
// one mistyped object hide all others.
type PodSpec struct {
	// Containers are the pod's containers.
	// +kubebuilder:validation:MinItems=1
	// +listType=map
	// +listMapKey=name
	Containers []Container `json:"containers"`

	// Raw is the whole spec as JSON. When it is set, Containers is not read.
	Raw []byte `json:"-"`
}

// Container has the fields that the CRD checks; all others are kept too.
//
// +kubebuilder:pruning:PreserveUnknownFields
type Container struct {
	// Name is the container's name.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// Image is the container's image.
	// +kubebuilder:validation:MinLength=1
	Image string `json:"image"`
}

// UnmarshalJSON fills only Raw, and so cannot fail.
func (s *PodSpec) UnmarshalJSON(data []byte) error {
	s.Raw = slices.Clone(data)
	return nil
}

// MarshalJSON gives back what was read.
func (s PodSpec) MarshalJSON() ([]byte, error) {
	if s.Raw != nil {
		return s.Raw, nil
	}
	return json.Marshal(map[string][]Container{"containers": s.Containers})
}
