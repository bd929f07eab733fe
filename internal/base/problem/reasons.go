package problem

import (
	"slices"
	"strings"
	"time"
)

// Grace is how long a problem that commonly ends by itself must last before it gets an event.
const Grace = 5 * time.Second

// Settles reports whether a reason commonly ends within moments, as while a chart's objects are being created.
func Settles(reason string) bool { return slices.Contains(settling, reason) }

var settling = strings.Fields(`WaitingForTarget SourceUnreadable IssuerNotFound IssuerNotReady ErrGetKeyPair ErrInvalidKeyPair
	SecretUnavailable SecretNotFound CANotInjected IngressNotFound NotCopied CertificateNotWritten`)

// SeverityOf is Warning for a reason under which everything still works, and Error for any other.
func SeverityOf(reason string) Severity {
	if slices.Contains(warnings, reason) {
		return Warning
	}
	return Error
}

var warnings = strings.Fields(`CheckFailed FallbackInUse FallbackUnusable CheckNeverPassed NotChecked
	PrivateAddress DriftRemoved IgnoredField EmptySubject NotAsRequested UnusedSolverSetting OldKeyKept CopyLeft
	ChallengeHidesWildcard ChallengeRetried ChallengeUnconfirmed CleanupFailed`)

// IsNormal reports whether a reason tells of success or progress, and so is never that of a problem.
func IsNormal(reason string) bool { return slices.Contains(normal, reason) }

var normal = strings.Fields(`Published Pending DryRun Connecting ProviderReady AddressConfirmed AddressNotNeeded AddressPending
	Ready Issued Renewing ManuallyTriggered IsReady KeyPairVerified ACMEAccountRegistered VaultVerified CreateCertificate UpdateCertificate DeleteCertificate
	Created Deleted Scaled TemplateUpdated PodsReady WaitingForPods`)

// RemedyFor is empty for a reason that is no problem.
func RemedyFor(reason string) string { return remedyByReason[reason] }

// Classes lists every reason that has a remedy, with its severity.
func Classes() (all []Class) {
	for reason := range remedyByReason {
		all = append(all, Class{reason, SeverityOf(reason)})
	}
	return all
}

var remedyByReason = func() map[string]string {
	byReason := map[string]string{}
	for _, row := range remedies {
		for reason := range strings.FieldsSeq(row.reasons) {
			byReason[reason] = row.remedy
		}
	}
	return byReason
}()

// remedies apply to every problem that has one of their reasons. What is particular to one problem belongs in its message.
var remedies = []struct{ reasons, remedy string }{
	// Names
	{"Conflict", "remove the other claim or record, or choose another name"},
	{"DuplicateOwner", "give each live install its own --owner or, if the other is gone, run `signpost approve`"},
	{"DeletionsHeld", "restore the objects or, if the names are meant to go, run `signpost approve`"},
	{"DriftRemoved", "to keep a value, add it to the object's targets"},
	{"CheckFailed NoHealthyTarget", "mend the target; it is published again once it passes"},
	{"FallbackInUse", "mend the targets, or ask the internet provider for a public address; the name then moves back by itself"},
	{"FallbackUnusable", "give the fallback addresses of the same family as the targets'"},
	{"CheckNeverPassed", "make sure that signpost's pod can reach the target; its own public address needs hairpin NAT"},
	{"NotChecked", "ask the administrator for --enable=checks and --check-network, or remove signpost.dev/check"},
	{"ChecksSuspended", "check the network of signpost's pod; until then no address is taken out"},
	{"NoZone", "check the name's spelling, and which zones the providers and their credentials have"},
	{"NotAllowed", "ask the administrator for an allow rule, or choose another name"},
	{"WaitingForTarget", "mend what the name waits for, or set signpost.dev/target"},
	{"InvalidAnnotation UnknownAnnotation AnnotationConflict", "correct the annotation"},
	{"InvalidSpec InvalidConfig InvalidSolver InvalidProvider InvalidTemplate", "correct the field that the message names"},
	{"NoNames", "give the object a host, or set signpost.dev/hostname"},
	{"TemplateFailed", "correct --fqdn-template, or set signpost.dev/hostname"},
	{"RouteNotAttached", "read the route's Accepted condition, and compare its host names with the listeners'"},
	{"SourceUnreadable", "mend the file, or signpost's rights or connection; until then its names are kept and new ones are missed"},
	{"Unsupported RecordRefused", "ask for something else, or use another provider or issuer"},
	{"LimitExceeded", "split the object, or raise the limit"},
	{"NoOwner", "set --owner"},
	{"Shadowed", "publish the name in the zone that answers for it, or remove the record above it"},
	{"CNAMELoop", "point one of the names at an address, or at a name outside the loop"},
	{"ZoneInactive", "finish setting the zone up at the provider"},
	{"PrivateAddress", "if the name is for the internet, set signpost.dev/target: public-ip; otherwise nothing"},

	// Providers and the public address
	{"AccessDenied", "replace the credentials, or widen their permissions"},
	{"SecretUnavailable SecretNotFound ErrGetKeyPair", "create the Secret or its key, and let signpost read it"},
	{"RateLimited", "wait; if it recurs, look for another user of the account"},
	{"ProviderError ServiceUnavailable", "check that signpost reaches the provider, and that the provider is up"},
	{"AddressSourcesFailed", "let signpost reach the sources, or name others with --public-ip-source"},
	{"AddressNotAgreed", "mend or remove the source that fails or differs"},
	{"NoAddressSource", "add a --public-ip-source for that family"},
	{"CarrierNAT", "ask your internet provider for a public address, or use IPv6 or a tunnel"},

	// Certificates
	{"DoesNotExist MissingData InvalidKeyPair SecretMismatch IncorrectIssuer RequestChanged InvalidChain Expired", "a new certificate is needed; mend what keeps it from being issued"},
	{"Failed ChallengeRetried", "mend what the CA objects to; `signpost renew` then tries at once"},
	{"IssuedTooOften", "stop what keeps deleting the Secret or changing the spec"},
	{"IssuerNotFound", "create the issuer, or correct issuerRef"},
	{"IssuerNotReady", "mend the issuer"},
	{"ErrRegisterACMEAccount", "check the issuer's server, caBundle, e-mail address and external account binding"},
	{"ErrInvalidKeyPair ErrorParsingKey", "put a usable key, and for a CA its certificate, into the Secret"},
	{"VaultError", "check that Vault is reachable and unsealed, and that the role may sign this"},
	{"CAExpires", "replace the CA before it expires"},
	{"CannotSign", "change the Certificate, or use a CA that may sign it"},
	{"NoSolver", "widen a solver's selector; a wildcard needs DNS-01"},
	{"NoSolverAddress", "turn certificates.http01 on"},
	{"IngressNotFound NoGateway", "name an Ingress or Gateway that exists in the solver"},
	{"BadConfig", "correct the annotations or TLS entries"},
	{"NameLeftOut", "mend what the message names, or take the name off the route"},
	{"SecretInUse", "give each Certificate its own secretName"},
	{"SecretUnwritable CertificateNotWritten CannotRequest WriteRefused", "lift what the message names"},
	{"CannotRegenerateKey", "set privateKey.rotationPolicy: Always, or ask for the type of key that the Secret has"},
	{"CertManagerRunning", "scale cert-manager to zero"},
	{"WebhookLeftBehind", "delete cert-manager's webhook configurations"},
	{"CANotInjected", "check the Certificate or Secret that the annotation names"},
	{"CAInjectionOff", "set the chart's value certificates.caInjection to true, or pass --ca-injection"},
	{"RequestUnanswered", "check that the issuer's controller runs, and read its log"},
	{"NotApproved", "add the signer to the chart's certificates.approveSigners, or approve the request another way"},
	{"Denied DeniedReference", "ask whoever decides on requests to allow this one"},
	{"InvalidRequest InvalidCertificate", "correct the request or the issuer, and make a new request"},
	{"NotCopied", "mend what the message names, or take the namespace out of signpost.dev/copy-to"},
	{"CopyLeft OldKeyKept", "delete that Secret once nothing uses it"},
	{"IgnoredField UnusedSolverSetting", "correct the field's spelling, or remove it"},
	{"EmptySubject", "set commonName or subject, if a client refuses the certificate"},
	{"NotAsRequested", "ask only for what this CA gives, or use another"},
	{"ChallengeHidesWildcard", "give the name a record of its own"},
	{"ChallengeUnconfirmed", "with split DNS, set --dns01-recursive-nameservers"},
	{"CleanupFailed", "nothing, unless it lasts; signpost keeps trying"},

	// Workloads
	{"WriteFailed", "check the API server"},
	{"PodsKeepFinishing RolloutStalled", "describe the pods or the Deployment, and read their logs"},
	{"DeploymentNotOwned", "choose another deploymentName, or delete that Deployment"},
}
