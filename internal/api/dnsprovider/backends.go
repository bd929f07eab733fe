package dnsprovider

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Cloudflare takes an API token, or a global API key with its e-mail address.
//
// +kubebuilder:validation:XValidation:rule="has(self.apiTokenSecretRef) != has(self.apiKeySecretRef)",message="set either apiTokenSecretRef or apiKeySecretRef"
// +kubebuilder:validation:XValidation:rule="has(self.apiKeySecretRef) == has(self.email)",message="apiKeySecretRef and email go together"
type Cloudflare struct {
	// APITokenSecretRef holds a token with the permissions Zone Read and DNS Edit.
	// +optional
	APITokenSecretRef *SecretRef `json:"apiTokenSecretRef,omitempty"`
	// APIKeySecretRef holds the global API key.
	// +optional
	APIKeySecretRef *SecretRef `json:"apiKeySecretRef,omitempty"`
	// Email is the address of the key's user.
	// +optional
	Email string `json:"email,omitempty"`
	// ZoneIDs names the zones, for a token that may not list them.
	// +optional
	ZoneIDs []string `json:"zoneIDs,omitempty"`
	// Proxied says whether Cloudflare's proxy stands before a name whose object does not say.
	// Without it, a new record is not proxied and an existing one stays as it is.
	// +optional
	Proxied *bool `json:"proxied,omitempty"`
	// URL replaces https://api.cloudflare.com/client/v4.
	// +optional
	URL URL `json:"url,omitempty"`
}

// URL is an HTTP or HTTPS address without a user or password.
// +kubebuilder:validation:MaxLength=2000
// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/@?# ]+([/?].*)?$')",message="must have the form http(s)://HOST[:PORT][/PATH], without a user or password"
type URL string

// RFC2136 is a server that takes dynamic updates and allows zone transfers.
type RFC2136 struct {
	// Server is HOST or HOST:PORT.
	// +kubebuilder:validation:MinLength=1
	Server string `json:"server"`
	// FallbackServers are tried in order when Server cannot be reached.
	// +optional
	FallbackServers []string `json:"fallbackServers,omitempty"`
	// TSIG signs every message. Without it they are unsigned.
	// +optional
	TSIG *TSIG `json:"tsig,omitempty"`
	// TLS, even if empty, turns on DNS over TLS.
	// +optional
	TLS *TLS `json:"tls,omitempty"`
	// MinTTL is both the lowest TTL and the default, which is otherwise 60.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MinTTL *int32 `json:"minTTL,omitempty"`
}

// TSIG is a shared key.
type TSIG struct {
	// KeyName is the key's name at the server.
	// +kubebuilder:validation:MinLength=1
	KeyName string `json:"keyName"`
	// Algorithm is hmac-sha256 unless set.
	// +optional
	Algorithm string `json:"algorithm,omitempty"`
	// SecretRef holds the key in base64, as the server's configuration does.
	SecretRef SecretRef `json:"secretRef"`
}

// TLS says how to trust a server, and how to prove who calls.
//
// +kubebuilder:validation:XValidation:rule="has(self.certSecretRef) == has(self.keySecretRef)",message="certSecretRef and keySecretRef go together"
type TLS struct {
	// CASecretRef holds PEM certificates that replace the system's roots.
	// +optional
	CASecretRef *SecretRef `json:"caSecretRef,omitempty"`
	// CertSecretRef holds a PEM client certificate.
	// +optional
	CertSecretRef *SecretRef `json:"certSecretRef,omitempty"`
	// KeySecretRef holds the PEM key of the client certificate.
	// +optional
	KeySecretRef *SecretRef `json:"keySecretRef,omitempty"`
	// InsecureSkipVerify accepts any server.
	// +optional
	InsecureSkipVerify bool `json:"insecureSkipVerify,omitempty"`
}

// Builtin is the authoritative DNS server inside signpost.
type Builtin struct {
	// Address is the HOST:PORT to listen on, UDP and TCP; ":5353" unless set.
	// +optional
	Address string `json:"address,omitempty"`
	// NameServers are the hosts in each zone's NS set, as the parent zone delegates to them.
	// +optional
	NameServers []string `json:"nameServers,omitempty"`
	// Fallback lists resolvers, as ADDRESS or ADDRESS:PORT, that are asked for the names and types in the zones that nobody claims.
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=64
	// +optional
	Fallback []string `json:"fallback,omitempty"`
}

// Route53 uses the AWS credential chain unless it is given an access key.
//
// +kubebuilder:validation:XValidation:rule="has(self.accessKeyIDSecretRef) == has(self.secretAccessKeySecretRef)",message="accessKeyIDSecretRef and secretAccessKeySecretRef go together"
// +kubebuilder:validation:XValidation:rule="!has(self.externalID) || has(self.role)",message="externalID needs a role"
type Route53 struct {
	// AccessKeyIDSecretRef holds the id of an access key.
	// +optional
	AccessKeyIDSecretRef *SecretRef `json:"accessKeyIDSecretRef,omitempty"`
	// SecretAccessKeySecretRef holds the secret of that key.
	// +optional
	SecretAccessKeySecretRef *SecretRef `json:"secretAccessKeySecretRef,omitempty"`
	// Profile is a profile in the shared AWS files.
	// +optional
	Profile string `json:"profile,omitempty"`
	// Role is the ARN of a role to assume.
	// +optional
	Role string `json:"role,omitempty"`
	// ExternalID is what the role's trust policy demands.
	// +optional
	ExternalID string `json:"externalID,omitempty"`
	// Region picks the partition; by default the environment's, or us-east-1.
	// +optional
	Region string `json:"region,omitempty"`
	// ZoneIDs limits the provider to these hosted zones.
	// +optional
	ZoneIDs []string `json:"zoneIDs,omitempty"`
	// ZoneType limits the provider to public or to private hosted zones.
	// +kubebuilder:validation:Enum=public;private
	// +optional
	ZoneType string `json:"zoneType,omitempty"`
	// ZoneTags limits the provider to hosted zones with all these tags. An empty value matches any.
	// +optional
	ZoneTags map[string]string `json:"zoneTags,omitempty"`
	// PreferCNAME writes a CNAME, not an alias, for a load balancer's host name.
	// +optional
	PreferCNAME bool `json:"preferCNAME,omitempty"`
	// EvaluateTargetHealth is for aliases whose object does not say; true unless set.
	// +optional
	EvaluateTargetHealth *bool `json:"evaluateTargetHealth,omitempty"`
	// URL replaces the endpoints of Route 53 and STS.
	// +optional
	URL URL `json:"url,omitempty"`
}

// PowerDNS is the HTTP API of an authoritative server.
type PowerDNS struct {
	// URL is the server's, such as http://pdns.example.com:8081.
	URL URL `json:"url"`
	// APIKeySecretRef holds the server's api-key.
	APIKeySecretRef SecretRef `json:"apiKeySecretRef"`
	// ServerID is "localhost" unless set.
	// +optional
	ServerID string `json:"serverID,omitempty"`
	// TLS is for an https URL.
	// +optional
	TLS *TLS `json:"tls,omitempty"`
}

// Webhook is a provider written for external-dns, usually a sidecar.
type Webhook struct {
	// URL is http://localhost:8888 unless set.
	// +optional
	URL URL `json:"url,omitempty"`
	// NoTXT says that the backend cannot hold TXT records, and so no ownership
	// marks. Names are then written only with --adopt-from=unowned, and never deleted.
	// +optional
	NoTXT bool `json:"noTXT,omitempty"`
	// ExtraTypes are record types beyond A, AAAA, CNAME, TXT, SRV and NS that the sidecar lists, such as MX.
	// +kubebuilder:validation:MaxItems=20
	// +optional
	ExtraTypes []string `json:"extraTypes,omitempty"`
	// Timeout bounds each request; 15s unless set, and a minute at most.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=20
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s') && duration(self) <= duration('1m')",message="must be a duration of up to 1m"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`
}

// DynDNS2 is a service that speaks the update protocol of DynDNS. It cannot be read.
type DynDNS2 struct {
	// URL is the service's; the path is /nic/update unless it has one.
	URL URL `json:"url"`
	// Hostnames are the only names that are updated, whatever they hold now.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=254
	Hostnames []string `json:"hostnames"`
	// Username is the account's or the update key's.
	// +optional
	Username string `json:"username,omitempty"`
	// PasswordSecretRef holds the password or token.
	PasswordSecretRef SecretRef `json:"passwordSecretRef"`
	// IPv6Parameter is the query parameter for the IPv6 address, such as
	// myipv6. Unless set, both addresses go in myip with a comma between.
	// +optional
	IPv6Parameter string `json:"ipv6Parameter,omitempty"`
}

// Google uses the application default credentials, such as a workload identity, unless it is given a key.
type Google struct {
	// Project holds the zones; by default that of the credentials.
	// +optional
	Project string `json:"project,omitempty"`
	// ServiceAccountSecretRef holds a service account's key in JSON.
	// +optional
	ServiceAccountSecretRef *SecretRef `json:"serviceAccountSecretRef,omitempty"`
	// ZoneIDs limits the provider to the managed zones of these names or numbers.
	// +optional
	ZoneIDs []string `json:"zoneIDs,omitempty"`
	// ZoneType limits the provider to public or to private zones.
	// +kubebuilder:validation:Enum=public;private
	// +optional
	ZoneType string `json:"zoneType,omitempty"`
	// URL replaces https://dns.googleapis.com/dns/v1.
	// +optional
	URL URL `json:"url,omitempty"`
}

// Azure uses the pod's workload identity, or else the node's managed identity, unless it is given a client secret.
//
// +kubebuilder:validation:XValidation:rule="!has(self.clientSecretSecretRef) || has(self.tenantID) && has(self.clientID)",message="clientSecretSecretRef needs tenantID and clientID"
type Azure struct {
	// SubscriptionID is the subscription of the zones.
	// +kubebuilder:validation:MinLength=1
	SubscriptionID string `json:"subscriptionID"`
	// ResourceGroup holds the zones.
	// +kubebuilder:validation:MinLength=1
	ResourceGroup string `json:"resourceGroup"`
	// ZoneType is public for Azure DNS, the default, or private for Azure Private DNS.
	// +kubebuilder:validation:Enum=public;private
	// +optional
	ZoneType string `json:"zoneType,omitempty"`
	// TenantID is the directory of the application or workload identity.
	// +optional
	TenantID string `json:"tenantID,omitempty"`
	// ClientID is that of the application, the workload identity or a user-assigned managed identity.
	// +optional
	ClientID string `json:"clientID,omitempty"`
	// ClientSecretSecretRef holds the application's client secret.
	// +optional
	ClientSecretSecretRef *SecretRef `json:"clientSecretSecretRef,omitempty"`
	// ManagedIdentity uses the node's identity even if the pod has a workload identity.
	// +optional
	ManagedIdentity bool `json:"managedIdentity,omitempty"`
	// Cloud is AzurePublicCloud unless set; or AzureUSGovernmentCloud, or AzureChinaCloud.
	// +optional
	Cloud string `json:"cloud,omitempty"`
	// URL replaces the address of the cloud's resource manager.
	// +optional
	URL URL `json:"url,omitempty"`
	// AuthorityHost replaces the address of the cloud's sign-in service.
	// +optional
	AuthorityHost URL `json:"authorityHost,omitempty"`
}

// PiHole is the API of Pi-hole v6 or later.
type PiHole struct {
	// URL is the web interface's, such as http://pi.hole.
	URL URL `json:"url"`
	// PasswordSecretRef holds the web interface's password, or an application password.
	// +optional
	PasswordSecretRef *SecretRef `json:"passwordSecretRef,omitempty"`
	// TLS is for an https URL.
	// +optional
	TLS *TLS `json:"tls,omitempty"`
}

// AdGuard is the API of AdGuard Home.
//
// +kubebuilder:validation:XValidation:rule="has(self.username) == has(self.passwordSecretRef)",message="username and passwordSecretRef go together"
type AdGuard struct {
	// URL is the web interface's, such as http://192.168.1.2:3000.
	URL URL `json:"url"`
	// Username is that of a user of the web interface.
	// +optional
	Username string `json:"username,omitempty"`
	// PasswordSecretRef holds that user's password.
	// +optional
	PasswordSecretRef *SecretRef `json:"passwordSecretRef,omitempty"`
	// TLS is for an https URL.
	// +optional
	TLS *TLS `json:"tls,omitempty"`
}

// LibDNS is an account at one of the smaller DNS hosts.
type LibDNS struct {
	// Service names the host, such as digitalocean or gandi.
	// +kubebuilder:validation:MinLength=1
	Service string `json:"service"`
	// SecretRefs has the service's credentials by name. Most need only token.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=10
	SecretRefs map[string]SecretRef `json:"secretRefs"`
	// URL replaces the address of the service's API.
	// +optional
	URL URL `json:"url,omitempty"`
}
