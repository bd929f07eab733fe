package externaldns

import (
	"errors"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// flags is every flag that external-dns has had since v0.13, bound to s.
func (s *Settings) flags() table {
	return slices.Concat(s.processFlags(), s.sourceFlags(), s.zoneFlags(), s.providerFlags(), acceptedFlags(), refusedFlags())
}

func (s *Settings) processFlags() table {
	return table{
		toggle("print-config", &s.PrintConfig),
		toggle("approve-deletions", &s.approve),
		toggle("once", &s.once),
		toggle("dry-run", &s.kube.DryRun),
		value("interval", &s.interval, parseDuration),
		value("kubeconfig", &s.kube.Kubeconfig, text),
		value("server", &s.server, text),
		value("metrics-address", &s.kube.HTTPAddress, text),
		value("log-format", &s.kube.LogFormat, oneOf("text", "json")),
		value("log-level", &s.kube.LogLevel, parseLogLevel),
	}
}

func (s *Settings) sourceFlags() table {
	o := &s.source
	return table{
		values("source", &s.sources, parseSource),
		value("namespace", &s.kube.Namespace, text),
		value("label-filter", &o.LabelFilter, parseSelector),
		value("annotation-filter", &o.AnnotationFilter, parseSelector),
		value("annotation-prefix", &o.AnnotationPrefix, parseAnnotationPrefix),
		values("ingress-class", &o.IngressClasses, withoutCommas),
		values("service-type-filter", &o.ServiceTypes, oneOf("ClusterIP", "NodePort", "LoadBalancer", "ExternalName")),
		value("gateway-name", &o.GatewayName, text),
		value("gateway-namespace", &o.GatewayNamespace, text),
		value("gateway-label-filter", &o.GatewayLabelFilter, parseSelector),
		opposite("gateway-listener-sets", &o.IgnoreListenerSets),
		toggle("ignore-non-host-network-pods", &o.IgnoreNonHostNetworkPods),
		value("openshift-router-name", &o.OpenShiftRouter, text),
		values("gloo-namespace", &o.GlooNamespaces, withoutCommas),
		toggle("traefik-enable-legacy", &s.traefikLegacy),
		toggle("traefik-disable-new", &s.traefikNotNew),
		only("crd-source-apiversion", "externaldns.k8s.io/v1alpha1"),
		only("crd-source-kind", "DNSEndpoint"),

		values("fqdn-template", &s.templates, text),
		values("target-template", &s.targetTemplates, text),
		values("fqdn-target-template", &s.pairTemplates, text),
		toggle("combine-fqdn-annotation", &o.CombineTemplate),
		toggle("ignore-hostname-annotation", &o.IgnoreHostnameAnnotation),
		toggle("ignore-ingress-rules-spec", &o.IgnoreIngressRules),
		toggle("ignore-ingress-tls-spec", &o.IgnoreIngressTLS),
		value("pod-source-domain", &o.PodDomain, record.ParseName),

		toggle("publish-internal-services", &o.PublishInternal),
		toggle("resolve-service-load-balancer-hostname", &s.resolveHosts),
		toggle("publish-host-ip", &o.PublishHostIP),
		toggle("always-publish-not-ready-addresses", &o.PublishNotReady),
		opposite("exclude-unschedulable", &o.IncludeUnschedulable),
		toggle("expose-internal-ipv6", &o.ExposeInternalIPv6),
		values("default-targets", &o.DefaultTargets, record.ParseTarget),
		toggle("force-default-targets", &o.ForceDefaultTargets),
		values("nat64-networks", &o.NAT64Networks, parseNAT64),
		values("target-net-filter", &o.TargetNets, netip.ParsePrefix),
		values("exclude-target-net", &o.ExcludeTargetNets, netip.ParsePrefix),
		toggle("create-ptr", &o.CreatePTR),
		toggle("rfc2136-create-ptr", &s.rfc2136PTR),
		toggle("prefer-alias", &o.PreferAlias),
		value("min-ttl", &s.defaultTTL, parseDuration),
	}
}

func (s *Settings) zoneFlags() table {
	return table{
		value("policy", &s.plan.Policy, oneOf(plan.Sync, plan.UpsertOnly, plan.CreateOnly)),
		values("managed-record-types", &s.plan.Types, record.ParseType),
		values("exclude-record-types", &s.excludedTypes, withoutCommas),
		values("domain-filter", &s.domains.Include, parseDomain),
		values("exclude-domains", &s.domains.Exclude, parseDomain),
		value("regex-domain-filter", &s.domains.pattern, regexp.Compile),
		value("regex-domain-exclusion", &s.domains.excludePattern, regexp.Compile),
		values("zone-name-filter", &s.zoneNames.Include, parseDomain),
		values("zone-id-filter", &s.zoneIDs, withoutCommas),

		value("registry", &s.registry, oneOf(registryTXT, registryNoop)),
		value("txt-owner-id", &s.owner, parseOwner),
		value("migrate-from-txt-owner", &s.oldOwner, text),
		value("txt-prefix", &s.marks.Prefix, parseAffix),
		value("txt-suffix", &s.marks.Suffix, parseAffix),
		value("txt-wildcard-replacement", &s.marks.Wildcard, parseAffix),
		toggle("txt-encrypt-enabled", &s.marks.Encrypt),
		value("txt-encrypt-aes-key", &s.marks.Key, mark.ParseExternalDNSKey),
	}
}

func acceptedFlags() table {
	return slices.Concat(
		withTreatment(accepted, "changes are always followed, and written at once",
			"events? listen-endpoint-events? min-event-sync-interval"),
		withTreatment(accepted, "batches, pages and retries follow the provider's limits",
			`batch-change-size batch-change-interval rfc2136-batch-change-size cloudflare-dns-records-per-page webhook-provider-max-body-size
			aws-batch-change-size aws-batch-change-size-bytes aws-batch-change-size-values aws-batch-change-interval aws-api-retries
			google-batch-change-size google-batch-change-interval azure-maxretries-count digitalocean-api-page-size`),
		withTreatment(accepted, "zones are kept in memory and checked every --interval",
			"txt-cache-interval provider-cache-time aws-zones-cache-duration azure-zones-cache-duration"),
		withTreatment(accepted, "signpost watches, and the API server paces it",
			"kube-api-qps kube-api-burst kube-api-request-timeout request-timeout"),
		withTreatment(accepted, "events are recorded if RBAC allows it", "events-emit+"),
		withTreatment(accepted, "the first --rfc2136-host that answers is used", "rfc2136-load-balancing-strategy"),
		withTreatment(accepted, "the version that the cluster serves is read", "skipper-routegroup-groupversion"),
		withTreatment(accepted, "signpost does that anyway", "txt-new-format-only? traefik-disable-legacy?"),
		withTreatment(accepted, "it belongs to a feature that is refused",
			`cloudflare-custom-hostnames-min-tls-version cloudflare-custom-hostnames-certificate-authority rfc2136-kerberos-*
			webhook-provider-idle-timeout webhook-provider-read-header-timeout`),
		withTreatment(accepted, "it belongs to a source or registry that is refused",
			`connector-source-server unstructured-resource+ cf-*
			dynamodb-* crd-registry-namespace`),
		withTreatment(accepted, "it belongs to a provider that is refused",
			`akamai-* alibaba-* aws-sd-* bluecat-* coredns-* dyn-* exoscale-* godaddy-* ibmcloud-*
			infoblox-* inmemory-* ns1-* oci-* ovh-* plural-* rcodezero-* tencent-* transip-*`),
	)
}

func refusedFlags() table {
	return slices.Concat(
		withTreatment(refused, "older tools' annotations are not read; use the hostname annotation", "compatibility"),
		withTreatment(refused, "custom hostnames and regional services are not managed", "cloudflare-custom-hostnames? cloudflare-regional-services? cloudflare-region-key"),
		withTreatment(refused, "Kerberos is not spoken; use a TSIG key", "rfc2136-gss-tsig?"),
		withTreatment(refused, "signpost calls webhook providers, and is none; keep external-dns for this container", "webhook-server?"),
	)
}

var parseSource = oneOf("service", "ingress", "crd", "node", "pod", "traefik-proxy", "istio-gateway", "istio-virtualservice",
	"gateway-httproute", "gateway-grpcroute", "gateway-tlsroute", "gateway-tcproute", "gateway-udproute", "empty",
	"openshift-route", "contour-httpproxy", "kong-tcpingress", "ambassador-host", "gloo-proxy", "skipper-routegroup", "f5-virtualserver", "f5-transportserver")

func parseLogLevel(s string) (string, error) {
	level, err := oneOf("trace", "debug", "info", "warn", "warning", "error", "fatal", "panic")(s)
	switch level {
	case "trace":
		level = "debug"
	case "fatal", "panic":
		level = "error"
	}
	return level, err
}

func parseSelector(s string) (labels.Selector, error) { return labels.Parse(s) }

func parseAnnotationPrefix(s string) (string, error) {
	if !strings.HasSuffix(s, "/") {
		return "", errors.New("it must end in a slash")
	}
	return s, nil
}

// withoutCommas refuses a list, which would be taken for one value that matches nothing.
func withoutCommas(s string) (string, error) {
	if strings.Contains(s, ",") {
		return "", errors.New("commas do not separate values: repeat the flag for each")
	}
	return s, nil
}

func parseNAT64(s string) (netip.Prefix, error) {
	p, err := netip.ParsePrefix(s)
	if err == nil && p.Bits() != 96 {
		err = errors.New("a NAT64 network is an IPv6 /96")
	}
	return p, err
}

func parseOwner(s string) (string, error) {
	if strings.ContainsAny(s, `,"`) {
		return "", errors.New("a comma or a quote in the owner cannot be read back from a mark")
	}
	return s, nil
}

var affixPattern = regexp.MustCompile(`^([a-z0-9._*-]|%\{record_type\})*$`)

func parseAffix(s string) (string, error) {
	if s = strings.ToLower(s); !affixPattern.MatchString(s) {
		return "", errors.New("it may hold only letters, digits, dots, hyphens, underscores and %{record_type}")
	}
	return s, nil
}
