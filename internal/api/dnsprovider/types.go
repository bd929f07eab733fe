package dnsprovider

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DNSProvider is an account or server where signpost publishes names.
// Deleting it deletes no records.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=signpost
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.status.type`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Zones",type=string,JSONPath=`.status.zoneSummary`
// +kubebuilder:printcolumn:name="Records",type=integer,JSONPath=`.status.records`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 56",message="the name may have 56 characters at most, to fit in the annotation signpost.dev/target.NAME"
type DNSProvider struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec Spec `json:"spec"`
	// +optional
	Status Status `json:"status,omitzero"`
}

// DNSProviderList is a list of DNSProviders.
//
// +kubebuilder:object:root=true
type DNSProviderList struct { //nolint:revive // Kubernetes derives the list's kind from this name.
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []DNSProvider `json:"items"`
}

// Spec names exactly one backend, and what may be published there.
//
// +kubebuilder:validation:XValidation:rule="[has(self.cloudflare), has(self.rfc2136), has(self.builtin), has(self.route53), has(self.powerdns), has(self.webhook), has(self.dyndns2), has(self.google), has(self.azure), has(self.pihole), has(self.adguard), has(self.libdns)].exists_one(x, x)",message="set exactly one of cloudflare, rfc2136, builtin, route53, powerdns, webhook, dyndns2, google, azure, pihole, adguard and libdns"
// +kubebuilder:validation:XValidation:rule="!(has(self.rfc2136) || has(self.builtin)) || has(self.zones) && size(self.zones) > 0",message="rfc2136 and builtin need zones"
type Spec struct {
	// Zones limits the provider to these zones. Without it, every zone of the account is used.
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=254
	// +optional
	Zones []string `json:"zones,omitempty"`
	// Owner limits the provider to the install with this --owner. Without it, every install uses the provider.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Owner string `json:"owner,omitempty"`
	// DefaultTarget is where a name points here when its object names no target:
	// "object" for the object's own address (the default), "public-ip", addresses with
	// commas between them, one host name, or "service:NAMESPACE/NAME" for that Service's address.
	// +optional
	DefaultTarget Target `json:"defaultTarget,omitempty"`
	// Select says which objects' names come here: those that match one entry, in all of its parts.
	// Without it, every object's do. The annotation signpost.dev/provider overrides it.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Select []Selector `json:"select,omitempty"`
	// AdoptFrom lists the owners whose names are taken over here once an object asks for them.
	// +kubebuilder:validation:MaxItems=20
	// +optional
	AdoptFrom []Adoption `json:"adoptFrom,omitempty"`
	// Private says that the internet does not see this provider, so ACME challenges never go there.
	// +optional
	Private bool `json:"private,omitempty"`
	// Allow says which namespaces may claim which names; all else is refused.
	// Without it, any namespace may claim any free name.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	// +optional
	Allow []AllowRule `json:"allow,omitempty"`

	// Cloudflare is a Cloudflare account.
	// +optional
	Cloudflare *Cloudflare `json:"cloudflare,omitempty"`
	// RFC2136 is a server that takes dynamic updates, such as BIND or Knot.
	// +optional
	RFC2136 *RFC2136 `json:"rfc2136,omitempty"`
	// Builtin is the DNS server inside signpost.
	// +optional
	Builtin *Builtin `json:"builtin,omitempty"`
	// Route53 is an AWS account.
	// +optional
	Route53 *Route53 `json:"route53,omitempty"`
	// PowerDNS is a PowerDNS Authoritative Server with its HTTP API on.
	// +optional
	PowerDNS *PowerDNS `json:"powerdns,omitempty"`
	// Webhook is a server that speaks external-dns's webhook provider protocol.
	// +optional
	Webhook *Webhook `json:"webhook,omitempty"`
	// DynDNS2 is a dynamic DNS service such as No-IP or Dynu.
	// +optional
	DynDNS2 *DynDNS2 `json:"dyndns2,omitempty"`
	// Google is a project with zones in Google Cloud DNS.
	// +optional
	Google *Google `json:"google,omitempty"`
	// Azure is a resource group with zones in Azure DNS or Azure Private DNS.
	// +optional
	Azure *Azure `json:"azure,omitempty"`
	// PiHole is the local DNS records of a Pi-hole.
	// +optional
	PiHole *PiHole `json:"pihole,omitempty"`
	// AdGuard is the DNS rewrites of an AdGuard Home.
	// +optional
	AdGuard *AdGuard `json:"adguard,omitempty"`
	// LibDNS is an account at one of the smaller DNS hosts.
	// +optional
	LibDNS *LibDNS `json:"libdns,omitempty"`
}

// Target is a default target.
// +kubebuilder:validation:MaxLength=2000
// +kubebuilder:validation:XValidation:rule="self in ['object', 'public-ip'] || self.startsWith('service:') && self.contains('/') || !self.startsWith('service:') && self.matches('[.:]')",message="must be object, public-ip, addresses, a host name with a dot, or service:NAMESPACE/NAME"
type Target string

// The default targets that are words.
const (
	TargetObject   Target = "object"
	TargetPublicIP Target = "public-ip"
	// TargetServicePrefix is followed by NAMESPACE/NAME.
	TargetServicePrefix = "service:"
)

// Selector chooses objects. An object must match every part that is set.
type Selector struct {
	// Gateways chooses the routes that are attached to one of these. Each is NAMESPACE/NAME, where either part may be "*".
	// Only these Gateways' addresses and host names count at this provider.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=317
	// +kubebuilder:validation:items:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?|\*)/([a-z0-9]([-.a-z0-9]*[a-z0-9])?|\*)$`
	// +optional
	Gateways []string `json:"gateways,omitempty"`
	// GatewayLabelSelector chooses Gateways by their labels, with the same effect as Gateways.
	// +optional
	GatewayLabelSelector *metav1.LabelSelector `json:"gatewayLabelSelector,omitempty"`
	// Kinds are kinds of object, such as Ingress or HTTPRoute.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=30
	// +kubebuilder:validation:items:MaxLength=63
	// +optional
	Kinds []string `json:"kinds,omitempty"`
	// IngressClasses chooses the objects with one of these ingress classes.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=253
	// +optional
	IngressClasses []string `json:"ingressClasses,omitempty"`
	// Namespaces chooses the objects in these namespaces.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	Namespaces []string `json:"namespaces,omitempty"`
	// LabelSelector chooses objects by their labels.
	// +optional
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
	// AnnotationSelector chooses objects by their annotations, as LabelSelector does by labels.
	// +optional
	AnnotationSelector *metav1.LabelSelector `json:"annotationSelector,omitempty"`
}

// Unowned, as an owner to adopt from, stands for records without a mark.
const Unowned = "unowned"

// Adoption names an owner whose names may be taken over, and how its marks are named.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.txtPrefix) && has(self.txtSuffix))",message="set txtPrefix or txtSuffix, not both"
type Adoption struct {
	// Owner is another install's --owner, an external-dns's --txt-owner-id, or "unowned" for records without a mark.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Owner string `json:"owner"`
	// TXTPrefix is that external-dns's --txt-prefix.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	TXTPrefix string `json:"txtPrefix,omitempty"`
	// TXTSuffix is that external-dns's --txt-suffix.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	TXTSuffix string `json:"txtSuffix,omitempty"`
	// TXTWildcardReplacement is that external-dns's --txt-wildcard-replacement.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	TXTWildcardReplacement string `json:"txtWildcardReplacement,omitempty"`
}

// AllowRule lets some namespaces claim some names, for records and for certificates from ACME ClusterIssuers.
// A rule for "*" or with a selector opens a pool, where a name belongs whole to the first namespace that holds it.
//
// +kubebuilder:validation:XValidation:rule="has(self.namespaces) != has(self.namespaceSelector)",message="set either namespaces or namespaceSelector"
type AllowRule struct {
	// Namespaces are names of namespaces, or "*" for all.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^(\*|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$`
	// +optional
	Namespaces []string `json:"namespaces,omitempty"`
	// NamespaceSelector chooses namespaces by their labels.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	// Names are exact, or "*.x" for every name below x at any depth, but not x itself, or "*" for all.
	// A label {namespace} stands for the name of the namespace that claims.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=254
	Names []string `json:"names"`
	// Types limits the rule to these record types. Without it, the rule covers every type.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=30
	// +kubebuilder:validation:items:MaxLength=10
	// +optional
	Types []string `json:"types,omitempty"`
}

// SecretRef names one value in a Secret. Changes to it take effect at once.
type SecretRef struct {
	// Namespace is signpost's own unless set.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name is the Secret's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// Key is the key in the Secret's data.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key"`
}

// Status is how the provider stands. It is written only when it changes.
type Status struct {
	// ObservedGeneration is the generation that the status is about.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions has Ready, and Stalled or Reconciling while Ready is not true.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Type is the kind of backend.
	// +optional
	Type string `json:"type,omitempty"`
	// ZoneSummary names the first few zones.
	// +optional
	ZoneSummary string `json:"zoneSummary,omitempty"`
	// Records counts the names that carry this install's mark, in all zones; a name with several types counts once.
	// +optional
	Records int `json:"records"`
	// Zones lists up to 100 zones, those with a fault first.
	// +optional
	Zones []ZoneStatus `json:"zones,omitempty"`
}

// ZoneStatus is how one zone stands.
type ZoneStatus struct {
	// Name is "." for a backend that takes any name.
	Name string `json:"name"`
	// ID is the backend's own name for the zone.
	// +optional
	ID string `json:"id,omitempty"`
	// Records counts the names there that carry this install's mark.
	Records int `json:"records"`
	// Message says why the zone cannot be read or written.
	// +optional
	Message string `json:"message,omitempty"`
}
