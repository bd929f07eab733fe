package certmanager

// CloudDNS is a Google project. Only a ClusterIssuer may do without a key and use signpost's own identity.
//
// +kubebuilder:pruning:PreserveUnknownFields
type CloudDNS struct {
	Project string `json:"project,omitempty"`
	// ServiceAccountSecretRef holds a service account's key in JSON.
	ServiceAccountSecretRef *SecretKey `json:"serviceAccountSecretRef,omitempty"`
	// HostedZoneName is the managed zone to use; by default the public one that holds the name.
	HostedZoneName string `json:"hostedZoneName,omitempty"`
}

// AzureDNS is an Azure resource group. Only a ClusterIssuer may do without a client secret and use signpost's own identity.
//
// +kubebuilder:pruning:PreserveUnknownFields
type AzureDNS struct {
	SubscriptionID    string `json:"subscriptionID,omitempty"`
	ResourceGroupName string `json:"resourceGroupName,omitempty"`
	// HostedZoneName is the zone to use; by default the longest that holds the name.
	HostedZoneName string `json:"hostedZoneName,omitempty"`
	// Environment is AzurePublicCloud unless set.
	Environment string `json:"environment,omitempty"`
	// ZoneType is AzurePublicZone unless set, or AzurePrivateZone.
	ZoneType              string         `json:"zoneType,omitempty"`
	TenantID              string         `json:"tenantID,omitempty"`
	ClientID              string         `json:"clientID,omitempty"`
	ClientSecretSecretRef *SecretKey     `json:"clientSecretSecretRef,omitempty"`
	ManagedIdentity       *AzureIdentity `json:"managedIdentity,omitempty"`
}

// AzureIdentity picks one of several workload or managed identities.
//
// +kubebuilder:pruning:PreserveUnknownFields
type AzureIdentity struct {
	ClientID   string `json:"clientID,omitempty"`
	ResourceID string `json:"resourceID,omitempty"`
	TenantID   string `json:"tenantID,omitempty"`
}

// DigitalOcean holds an API token.
//
// +kubebuilder:pruning:PreserveUnknownFields
type DigitalOcean struct {
	TokenSecretRef *SecretKey `json:"tokenSecretRef,omitempty"`
}
