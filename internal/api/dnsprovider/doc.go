// Package dnsprovider defines the DNSProvider kind. Its Spec is also what
// flags and external-dns's configuration are translated into.
//
// +groupName=signpost.dev
// +versionName=v1alpha1
// +kubebuilder:object:generate=true
package dnsprovider

import "k8s.io/apimachinery/pkg/runtime/schema"

// Names of the kind in the API.
var (
	GroupVersion = schema.GroupVersion{Group: "signpost.dev", Version: "v1alpha1"}
	Kind         = GroupVersion.WithKind("DNSProvider")
	Resource     = GroupVersion.WithResource("dnsproviders")
)
