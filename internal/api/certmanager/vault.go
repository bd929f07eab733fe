package certmanager

import "k8s.io/apimachinery/pkg/runtime"

// Vault signs through the PKI secrets engine of Vault or OpenBao.
//
// +kubebuilder:pruning:PreserveUnknownFields
type Vault struct {
	// Server is a URL, such as https://vault.example.com:8200.
	Server string `json:"server"`
	// Path is the endpoint that signs, such as pki/sign/ROLE.
	Path string `json:"path"`
	// Namespace is one of Vault's, not of the cluster.
	Namespace string `json:"namespace,omitempty"`
	// ServerName is checked against the server's certificate in place of the URL's host.
	ServerName string `json:"serverName,omitempty"`
	// CABundle is the PEM roots that the server's own certificate is checked against.
	CABundle []byte `json:"caBundle,omitempty"`
	// CABundleSecretRef holds such roots, under ca.crt by default.
	CABundleSecretRef *SecretKey `json:"caBundleSecretRef,omitempty"`
	// ClientCertSecretRef and ClientKeySecretRef hold a pair for a server that demands one.
	ClientCertSecretRef *SecretKey `json:"clientCertSecretRef,omitempty"`
	ClientKeySecretRef  *SecretKey `json:"clientKeySecretRef,omitempty"`
	// +optional
	Auth VaultAuth `json:"auth,omitzero"`
}

// VaultAuth says how to log in. The first that is set is used.
//
// +kubebuilder:pruning:PreserveUnknownFields
type VaultAuth struct {
	// TokenSecretRef holds a token, under token by default.
	TokenSecretRef    *SecretKey              `json:"tokenSecretRef,omitempty"`
	AppRole           *VaultAppRole           `json:"appRole,omitempty"`
	ClientCertificate *VaultClientCertificate `json:"clientCertificate,omitempty"`
	Kubernetes        *VaultKubernetes        `json:"kubernetes,omitempty"`
	// AWS is not supported.
	AWS *runtime.RawExtension `json:"aws,omitempty"`
}

// VaultAppRole logs in with a role's id and a secret id.
type VaultAppRole struct {
	// Path is where the method is mounted; approle by default.
	Path   string `json:"path,omitempty"`
	RoleID string `json:"roleId"`
	// SecretRef holds the secret id.
	SecretRef SecretKey `json:"secretRef"`
}

// VaultClientCertificate logs in with a TLS client certificate.
type VaultClientCertificate struct {
	// MountPath defaults to /v1/auth/cert.
	MountPath string `json:"mountPath,omitempty"`
	// SecretName holds tls.crt and tls.key.
	SecretName string `json:"secretName,omitempty"`
	// Name is the role to log in as; by default any that fits.
	Name string `json:"name,omitempty"`
}

// VaultKubernetes logs in with a service account's token.
//
// +kubebuilder:validation:XValidation:rule="has(self.secretRef) || has(self.serviceAccountRef)",message="give secretRef or serviceAccountRef"
type VaultKubernetes struct {
	// MountPath defaults to /v1/auth/kubernetes.
	MountPath string `json:"mountPath,omitempty"`
	Role      string `json:"role"`
	// SecretRef holds a token, under token by default.
	SecretRef *SecretKey `json:"secretRef,omitempty"`
	// ServiceAccountRef names an account whose token signpost asks for at each login.
	ServiceAccountRef *ServiceAccountRef `json:"serviceAccountRef,omitempty"`
}

// ServiceAccountRef names a service account in the namespace of the issuer's Secrets.
type ServiceAccountRef struct {
	Name string `json:"name"`
	// Audiences are added to vault://NAMESPACE/ISSUER and the server's URL.
	Audiences []string `json:"audiences,omitempty"`
}
