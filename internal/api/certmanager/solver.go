package certmanager

import "k8s.io/apimachinery/pkg/runtime"

// Solver is one way to prove control of the names that it selects.
//
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:validation:XValidation:rule="has(self.http01) != has(self.dns01)",message="give exactly one of http01 and dns01"
type Solver struct {
	Selector *Selector `json:"selector,omitempty"`
	HTTP01   *HTTP01   `json:"http01,omitempty"`
	DNS01    *DNS01    `json:"dns01,omitempty"`
	// WaitInsteadOfSelfCheck replaces the check of a challenge by a fixed wait, such as 30s.
	WaitInsteadOfSelfCheck string `json:"waitInsteadOfSelfCheck,omitempty"`
}

// Selector limits a solver. All parts that are given must match.
type Selector struct {
	// DNSNames match literally.
	DNSNames []string `json:"dnsNames,omitempty"`
	// DNSZones match a name and all below it.
	DNSZones []string `json:"dnsZones,omitempty"`
	// MatchLabels match the Certificate's labels.
	MatchLabels map[string]string `json:"matchLabels,omitempty"`
}

// HTTP01 routes the CA's request to signpost.
//
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:validation:XValidation:rule="has(self.ingress) != has(self.gatewayHTTPRoute)",message="give exactly one of ingress and gatewayHTTPRoute"
type HTTP01 struct {
	Ingress          *HTTP01Ingress `json:"ingress,omitempty"`
	GatewayHTTPRoute *HTTP01Route   `json:"gatewayHTTPRoute,omitempty"`
}

// HTTP01Ingress routes through a temporary Ingress, or through a path in an existing one.
//
// +kubebuilder:pruning:PreserveUnknownFields
type HTTP01Ingress struct {
	IngressClassName string `json:"ingressClassName,omitempty"`
	// Class sets the annotation kubernetes.io/ingress.class.
	Class string `json:"class,omitempty"`
	// Name is an Ingress to edit in place.
	Name string `json:"name,omitempty"`
	// ServiceType defaults to NodePort.
	// +kubebuilder:validation:Enum=NodePort;ClusterIP
	ServiceType     string           `json:"serviceType,omitempty"`
	IngressTemplate *IngressTemplate `json:"ingressTemplate,omitempty"`
	// PodTemplate has no effect, since signpost starts no pod.
	PodTemplate *runtime.RawExtension `json:"podTemplate,omitempty"`
}

// IngressTemplate is put on the temporary Ingress.
type IngressTemplate struct {
	// +optional
	Metadata Metadata `json:"metadata,omitzero"`
}

// HTTP01Route routes through a temporary HTTPRoute.
//
// +kubebuilder:pruning:PreserveUnknownFields
type HTTP01Route struct {
	ParentRefs []ParentRef       `json:"parentRefs,omitempty"`
	Labels     map[string]string `json:"labels,omitempty"`
	// ServiceType defaults to NodePort.
	// +kubebuilder:validation:Enum=NodePort;ClusterIP
	ServiceType string `json:"serviceType,omitempty"`
	// PodTemplate has no effect, since signpost starts no pod.
	PodTemplate *runtime.RawExtension `json:"podTemplate,omitempty"`
}

// ParentRef names a Gateway, as in an HTTPRoute.
type ParentRef struct {
	Group       string `json:"group,omitempty"`
	Kind        string `json:"kind,omitempty"`
	Namespace   string `json:"namespace,omitempty"`
	Name        string `json:"name"`
	SectionName string `json:"sectionName,omitempty"`
	Port        int32  `json:"port,omitempty"`
}

// DNS01 writes a TXT record. With no provider, it uses signpost's DNS providers.
//
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:validation:XValidation:rule="[has(self.cloudflare), has(self.rfc2136), has(self.route53), has(self.cloudDNS), has(self.azureDNS), has(self.digitalocean), has(self.acmeDNS), has(self.webhook)].filter(given, given).size() <= 1",message="give at most one provider"
type DNS01 struct {
	// CNAMEStrategy says whether a CNAME at the challenge's name is followed.
	// By default it is, unless it comes from a wildcard.
	// +kubebuilder:validation:Enum=None;Follow
	CNAMEStrategy string `json:"cnameStrategy,omitempty"`
	// Nameservers replace the recursive name servers for this solver.
	Nameservers []string `json:"nameservers,omitempty"`

	Cloudflare   *Cloudflare   `json:"cloudflare,omitempty"`
	RFC2136      *RFC2136      `json:"rfc2136,omitempty"`
	Route53      *Route53      `json:"route53,omitempty"`
	CloudDNS     *CloudDNS     `json:"cloudDNS,omitempty"`
	AzureDNS     *AzureDNS     `json:"azureDNS,omitempty"`
	DigitalOcean *DigitalOcean `json:"digitalocean,omitempty"`

	AcmeDNS *AcmeDNS `json:"acmeDNS,omitempty"`
	Webhook *Webhook `json:"webhook,omitempty"`

	// Akamai is not supported.
	Akamai *runtime.RawExtension `json:"akamai,omitempty"`
}

// Cloudflare holds a token, or a key with its e-mail address.
//
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:validation:XValidation:rule="has(self.apiTokenSecretRef) || has(self.apiKeySecretRef) && has(self.email)",message="give apiTokenSecretRef, or apiKeySecretRef with email"
type Cloudflare struct {
	APITokenSecretRef *SecretKey `json:"apiTokenSecretRef,omitempty"`
	APIKeySecretRef   *SecretKey `json:"apiKeySecretRef,omitempty"`
	Email             string     `json:"email,omitempty"`
}

// RFC2136 sends dynamic updates.
//
// +kubebuilder:pruning:PreserveUnknownFields
type RFC2136 struct {
	// Nameserver is a host, with a port if that is not 53.
	// +kubebuilder:validation:MinLength=1
	Nameserver          string     `json:"nameserver"`
	TSIGKeyName         string     `json:"tsigKeyName,omitempty"`
	TSIGSecretSecretRef *SecretKey `json:"tsigSecretSecretRef,omitempty"`
	// TSIGAlgorithm is HMACMD5 (the default), HMACSHA1, HMACSHA256 or HMACSHA512.
	TSIGAlgorithm string `json:"tsigAlgorithm,omitempty"`
}

// Route53 holds AWS credentials. Only a ClusterIssuer may do without and use signpost's own.
//
// +kubebuilder:pruning:PreserveUnknownFields
type Route53 struct {
	Region                   string     `json:"region,omitempty"`
	HostedZoneID             string     `json:"hostedZoneID,omitempty"`
	Role                     string     `json:"role,omitempty"`
	AccessKeyID              string     `json:"accessKeyID,omitempty"`
	AccessKeyIDSecretRef     *SecretKey `json:"accessKeyIDSecretRef,omitempty"`
	SecretAccessKeySecretRef *SecretKey `json:"secretAccessKeySecretRef,omitempty"`
	// Auth is not supported.
	Auth *runtime.RawExtension `json:"auth,omitempty"`
}

// AcmeDNS updates accounts at an acme-dns server, which the user's CNAMEs lead to.
//
// +kubebuilder:pruning:PreserveUnknownFields
type AcmeDNS struct {
	// Host is the URL of the server's API.
	Host string `json:"host"`
	// AccountSecretRef holds a JSON object with the account of each domain.
	AccountSecretRef SecretKey `json:"accountSecretRef"`
}

// Webhook calls one of cert-manager's webhook solvers through the API server.
//
// +kubebuilder:pruning:PreserveUnknownFields
type Webhook struct {
	GroupName  string `json:"groupName"`
	SolverName string `json:"solverName"`
	// Config is passed to the solver as it is.
	Config *runtime.RawExtension `json:"config,omitempty"`
}
