package certmanager

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Certificate keeps a valid key and certificate in a Secret.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=cert;certs,categories=cert-manager
// +kubebuilder:selectablefield:JSONPath=.spec.issuerRef.name
// +kubebuilder:selectablefield:JSONPath=.spec.issuerRef.kind
// +kubebuilder:selectablefield:JSONPath=.spec.issuerRef.group
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Secret,type=string,JSONPath=.spec.secretName
// +kubebuilder:printcolumn:name=Issuer,type=string,JSONPath=.spec.issuerRef.name,priority=1
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.conditions[0].message`,priority=1
// +kubebuilder:printcolumn:name=Expiration,type=string,JSONPath=.status.notAfter,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
type Certificate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec CertificateSpec `json:"spec"`
	// +optional
	Status CertificateStatus `json:"status,omitzero"`
}

// CertificateList is a list of Certificates.
//
// +kubebuilder:object:root=true
type CertificateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Certificate `json:"items"`
}

// CertificateSpec says what to certify, who signs it and where it goes.
//
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:validation:XValidation:rule="has(self.commonName) || has(self.literalSubject) || has(self.dnsNames) || has(self.ipAddresses) || has(self.uris) || has(self.emailAddresses) || has(self.otherNames)",message="give at least one of commonName, literalSubject, dnsNames, ipAddresses, uris, emailAddresses and otherNames"
// +kubebuilder:validation:XValidation:rule="!has(self.renewBefore) || !has(self.renewBeforePercentage)",message="give renewBefore or renewBeforePercentage, not both"
// +kubebuilder:validation:XValidation:rule="!has(self.literalSubject) || !(has(self.subject) || has(self.commonName))",message="literalSubject excludes subject and commonName"
// +kubebuilder:validation:XValidation:rule="!has(self.duration) || !self.duration.matches('^([0-9]+[hms])+$') || duration(self.duration) >= duration('1h')",message="duration must be at least 1h"
// +kubebuilder:validation:XValidation:rule="!has(self.signatureAlgorithm) || self.signatureAlgorithm.contains(has(self.privateKey) && has(self.privateKey.algorithm) ? self.privateKey.algorithm : 'RSA')",message="signatureAlgorithm must suit privateKey.algorithm"
type CertificateSpec struct {
	// SecretName is the Secret, in this namespace, that receives the pair.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	SecretName string    `json:"secretName"`
	IssuerRef  IssuerRef `json:"issuerRef"`

	// CommonName is not copied into the alternative names, except for an ACME issuer.
	// +kubebuilder:validation:MaxLength=64
	CommonName     string      `json:"commonName,omitempty"`
	DNSNames       []string    `json:"dnsNames,omitempty"`
	IPAddresses    []string    `json:"ipAddresses,omitempty"`
	URIs           []string    `json:"uris,omitempty"`
	EmailAddresses []string    `json:"emailAddresses,omitempty"`
	OtherNames     []OtherName `json:"otherNames,omitempty"`
	Subject        *Subject    `json:"subject,omitempty"`
	// LiteralSubject is the whole subject as an LDAP name, such as "CN=app,O=Example".
	// Its parts are CN, SN, SERIALNUMBER, C, L, ST, STREET, O, OU, POSTALCODE, DC, UID and object identifiers.
	// +kubebuilder:validation:MaxLength=4096
	// +kubebuilder:validation:XValidation:rule=`self.matches(r'(?s)^(\s*(?i:CN|SN|SERIALNUMBER|C|L|ST|STREET|O|OU|POSTALCODE|DC|UID|[0-2](\.[0-9]+)+)\s*=(\\.|[^,+\\])*([,+]|$))*$')`,message="each part must read NAME=value, where NAME is CN, SN, SERIALNUMBER, C, L, ST, STREET, O, OU, POSTALCODE, DC, UID or an object identifier such as 2.5.4.12"
	LiteralSubject string `json:"literalSubject,omitempty"`

	// Duration is the lifetime to ask for, such as 2160h (the default) or 90d.
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Pattern=`^([0-9.]+(d|h|m|s|ms))+$`
	Duration string `json:"duration,omitempty"`
	// RenewBefore is how long before expiry to renew at the latest.
	// +kubebuilder:validation:Pattern=`^([0-9.]+(d|h|m|s|ms))+$`
	RenewBefore string `json:"renewBefore,omitempty"`
	// RenewBeforePercentage is RenewBefore as a share of the real lifetime.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=99
	RenewBeforePercentage int32    `json:"renewBeforePercentage,omitempty"`
	Renewal               *Renewal `json:"renewal,omitempty"`

	// IsCA lets the certificate sign others.
	IsCA bool `json:"isCA,omitempty"`
	// Usages default to "digital signature" and "key encipherment".
	// +kubebuilder:validation:items:Enum="signing";"digital signature";"content commitment";"key encipherment";"key agreement";"data encipherment";"cert sign";"crl sign";"encipher only";"decipher only";"any";"server auth";"client auth";"code signing";"email protection";"s/mime";"ipsec end system";"ipsec tunnel";"ipsec user";"timestamping";"ocsp signing";"microsoft sgc";"netscape sgc"
	Usages []string `json:"usages,omitempty"`
	// EncodeUsagesInRequest, true by default, puts the usages in the request to an ACME CA.
	EncodeUsagesInRequest *bool            `json:"encodeUsagesInRequest,omitempty"`
	NameConstraints       *NameConstraints `json:"nameConstraints,omitempty"`
	PrivateKey            *PrivateKey      `json:"privateKey,omitempty"`
	// +kubebuilder:validation:Enum=SHA256WithRSA;SHA384WithRSA;SHA512WithRSA;ECDSAWithSHA256;ECDSAWithSHA384;ECDSAWithSHA512;PureEd25519
	SignatureAlgorithm string `json:"signatureAlgorithm,omitempty"`

	// SecretTemplate is kept on the Secret. Changing it issues nothing.
	SecretTemplate          *Metadata      `json:"secretTemplate,omitempty"`
	AdditionalOutputFormats []OutputFormat `json:"additionalOutputFormats,omitempty"`
	Keystores               *Keystores     `json:"keystores,omitempty"`
	// RevisionHistoryLimit is how many CertificateRequests are kept, for a Certificate that goes through them. It defaults to 1.
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`
}

// IssuerRef names who signs a certificate.
type IssuerRef struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// Kind is Issuer (the default), ClusterIssuer, or that of an external issuer.
	Kind string `json:"kind,omitempty"`
	// Group defaults to cert-manager.io. Any other is that of an external issuer, which signs through a CertificateRequest.
	Group string `json:"group,omitempty"`
}

// Full is the reference with its defaults spelled out.
func (r IssuerRef) Full() IssuerRef {
	return IssuerRef{Name: r.Name, Kind: cmp.Or(r.Kind, KindIssuer), Group: cmp.Or(r.Group, Group)}
}

// OtherName is an alternative name of any type, with a text value.
type OtherName struct {
	// OID is an object identifier, such as 1.3.6.1.4.1.311.20.2.3.
	// +required
	// +kubebuilder:validation:Pattern=`^([01]\.[1-3]?[0-9]|2\.[0-9]+)(\.[0-9]+)*$`
	OID string `json:"oid,omitempty"`
	// +required
	// +kubebuilder:validation:MinLength=1
	UTF8Value string `json:"utf8Value,omitempty"`
}

// Subject is the subject, apart from the common name.
//
// +kubebuilder:pruning:PreserveUnknownFields
type Subject struct {
	Organizations       []string `json:"organizations,omitempty"`
	OrganizationalUnits []string `json:"organizationalUnits,omitempty"`
	Countries           []string `json:"countries,omitempty"`
	Provinces           []string `json:"provinces,omitempty"`
	Localities          []string `json:"localities,omitempty"`
	StreetAddresses     []string `json:"streetAddresses,omitempty"`
	PostalCodes         []string `json:"postalCodes,omitempty"`
	SerialNumber        string   `json:"serialNumber,omitempty"`
}

// Renewal limits when a certificate is renewed.
//
// +kubebuilder:pruning:PreserveUnknownFields
type Renewal struct {
	// +kubebuilder:validation:Enum=RenewBefore;Disabled
	Policy string `json:"policy,omitempty"`
	// Windows move the renewal into one of them, unless the certificate would expire first.
	Windows []Window `json:"windows,omitempty"`
}

// Window is a time that recurs.
type Window struct {
	// Cron says when the window opens.
	Cron string `json:"cron"`
	// Timezone defaults to UTC.
	Timezone       string `json:"timezone,omitempty"`
	WindowDuration string `json:"windowDuration"`
}

// NameConstraints limits the names that a CA certificate may sign.
//
// +kubebuilder:pruning:PreserveUnknownFields
type NameConstraints struct {
	Critical  bool        `json:"critical,omitempty"`
	Permitted *NameRanges `json:"permitted,omitempty"`
	Excluded  *NameRanges `json:"excluded,omitempty"`
}

// NameRanges is a set of names of each type.
type NameRanges struct {
	DNSDomains     []string `json:"dnsDomains,omitempty"`
	IPRanges       []string `json:"ipRanges,omitempty"`
	EmailAddresses []string `json:"emailAddresses,omitempty"`
	URIDomains     []string `json:"uriDomains,omitempty"`
}

// PrivateKey describes the key.
//
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:validation:XValidation:rule="!has(self.size) || self.size == 0 || (has(self.algorithm) && self.algorithm != 'RSA' ? self.algorithm == 'Ed25519' || self.size in [256, 384, 521] : self.size >= 2048 && self.size <= 8192)",message="size is 2048 to 8192 for RSA, and 256, 384 or 521 for ECDSA"
type PrivateKey struct {
	// Algorithm defaults to RSA.
	// +kubebuilder:validation:Enum=RSA;ECDSA;Ed25519
	Algorithm string `json:"algorithm,omitempty"`
	// Size defaults to 2048 for RSA and 256 for ECDSA.
	Size int `json:"size,omitempty"`
	// Encoding defaults to PKCS1.
	// +kubebuilder:validation:Enum=PKCS1;PKCS8
	Encoding string `json:"encoding,omitempty"`
	// RotationPolicy defaults to Always: a new key for each certificate.
	// +kubebuilder:validation:Enum=Always;Never
	RotationPolicy string `json:"rotationPolicy,omitempty"`
}

// OutputFormat is one more form of the pair in the Secret.
type OutputFormat struct {
	// +kubebuilder:validation:Enum=DER;CombinedPEM
	Type string `json:"type"`
}

// Keystores are the pair in Java's formats.
//
// +kubebuilder:pruning:PreserveUnknownFields
type Keystores struct {
	JKS    *JKS    `json:"jks,omitempty"`
	PKCS12 *PKCS12 `json:"pkcs12,omitempty"`
}

// Keystore is what both formats share.
type Keystore struct {
	Create            bool       `json:"create"`
	PasswordSecretRef *SecretKey `json:"passwordSecretRef,omitempty"`
	Password          *string    `json:"password,omitempty"`
}

// JKS asks for keystore.jks and, where there is a CA, truststore.jks.
//
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:validation:XValidation:rule="!self.create || has(self.password) || has(self.passwordSecretRef)",message="give password or passwordSecretRef"
type JKS struct {
	Keystore `json:",inline"`

	// Alias defaults to "certificate".
	Alias string `json:"alias,omitempty"`
}

// PKCS12 asks for keystore.p12 and, where there is a CA, truststore.p12.
//
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:validation:XValidation:rule="!self.create || has(self.password) || has(self.passwordSecretRef)",message="give password or passwordSecretRef"
type PKCS12 struct {
	Keystore `json:",inline"`

	// Profile defaults to LegacyRC2.
	// +kubebuilder:validation:Enum=LegacyRC2;LegacyDES;Modern2023;Modern2026
	Profile string `json:"profile,omitempty"`
}

// CertificateStatus describes the Secret and the work under way.
//
// +kubebuilder:pruning:PreserveUnknownFields
type CertificateStatus struct {
	// Conditions are Ready, which describes the Secret, and Issuing, which gives the
	// current step, or the cause of a failure and the next attempt.
	// +listType=map
	// +listMapKey=type
	Conditions  Conditions   `json:"conditions,omitempty"`
	NotBefore   *metav1.Time `json:"notBefore,omitempty"`
	NotAfter    *metav1.Time `json:"notAfter,omitempty"`
	RenewalTime *metav1.Time `json:"renewalTime,omitempty"`
	// Revision counts the certificates issued.
	Revision               int          `json:"revision,omitempty"`
	LastFailureTime        *metav1.Time `json:"lastFailureTime,omitempty"`
	FailedIssuanceAttempts int          `json:"failedIssuanceAttempts,omitempty"`
}
