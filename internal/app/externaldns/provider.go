package externaldns

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/api/descriptor"
	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// The providers, in external-dns's words.
const (
	providerAWS        = "aws"
	providerCloudflare = "cloudflare"
	providerPowerDNS   = "pdns"
	providerRFC2136    = "rfc2136"
	providerWebhook    = "webhook"
)

// hostedTTL is external-dns's default on Route 53 and PowerDNS.
const hostedTTL = 300

// account holds the flags of all providers; only those of the chosen one are used.
type account struct {
	name                      string
	caFile, certFile, keyFile string

	aws struct {
		dnsprovider.Route53
		tags, profiles              []string
		evaluateHealth, matchParent bool
	}
	cloudflare struct {
		proxied bool
		comment string
	}
	pdns struct {
		dnsprovider.PowerDNS
		key        secret.Text
		skipVerify bool
	}
	rfc2136 struct {
		dnsprovider.TSIG
		hosts                               []string
		port                                uint16
		zones                               []record.Name
		secret                              secret.Text
		minTTL                              time.Duration
		unsigned, transfer, tls, skipVerify bool
	}
	webhook struct {
		dnsprovider.Webhook
		read, write time.Duration
	}
}

func (s *Settings) providerFlags() table {
	a := &s.account
	return table{
		value("provider", &a.name, parseProvider),
		value("tls-ca", &a.caFile, text),
		value("tls-client-cert", &a.certFile, text),
		value("tls-client-cert-key", &a.keyFile, text),

		value("aws-zone-type", &a.aws.ZoneType, oneOf("public", "private")),
		values("aws-zone-tags", &a.aws.tags, text),
		toggle("aws-zone-match-parent", &a.aws.matchParent),
		values("aws-profile", &a.aws.profiles, text),
		value("aws-assume-role", &a.aws.Role, text),
		value("aws-assume-role-external-id", &a.aws.ExternalID, text),
		toggle("aws-evaluate-target-health", &a.aws.evaluateHealth),
		toggle("aws-prefer-cname", &a.aws.PreferCNAME),

		toggle("cloudflare-proxied", &a.cloudflare.proxied),
		value("cloudflare-record-comment", &a.cloudflare.comment, text),

		value("pdns-server", &a.pdns.URL, text),
		value("pdns-server-id", &a.pdns.ServerID, text),
		value("pdns-api-key", &a.pdns.key, parseSecret),
		toggle("pdns-skip-tls-verify", &a.pdns.skipVerify),

		values("rfc2136-host", &a.rfc2136.hosts, withoutCommas),
		value("rfc2136-port", &a.rfc2136.port, parsePort),
		values("rfc2136-zone", &a.rfc2136.zones, record.ParseName),
		value("rfc2136-tsig-keyname", &a.rfc2136.KeyName, text),
		value("rfc2136-tsig-secret", &a.rfc2136.secret, parseSecret),
		value("rfc2136-tsig-secret-alg", &a.rfc2136.Algorithm, text),
		toggle("rfc2136-insecure", &a.rfc2136.unsigned),
		toggle("rfc2136-tsig-axfr", &a.rfc2136.transfer),
		toggle("rfc2136-axfr", &a.rfc2136.transfer),
		value("rfc2136-min-ttl", &a.rfc2136.minTTL, parseDuration),
		toggle("rfc2136-use-tls", &a.rfc2136.tls),
		toggle("rfc2136-skip-tls-verify", &a.rfc2136.skipVerify),

		value("webhook-provider-url", &a.webhook.URL, text),
		value("webhook-provider-read-timeout", &a.webhook.read, parseDuration),
		value("webhook-provider-write-timeout", &a.webhook.write, parseDuration),
	}
}

func parseProvider(s string) (string, error) {
	name, err := oneOf(providerAWS, providerCloudflare, providerPowerDNS, providerRFC2136, providerWebhook)(s)
	if err != nil {
		err = fmt.Errorf("%w; others work through --provider=webhook and a sidecar", err)
	}
	return name, err
}

func parseSecret(s string) (secret.Text, error) { return secret.New(s), nil }

func parsePort(s string) (uint16, error) {
	port, err := strconv.ParseUint(s, 10, 16)
	if err != nil {
		return 0, fmt.Errorf("%.80q is not a port", s)
	}
	return uint16(port), nil
}

// finishProvider describes the chosen provider, with the TTL that it has in external-dns.
func (s *Settings) finishProvider(getenv func(string) string) error {
	s.backend = descriptor.Config{Name: descriptor.DefaultName, KeepZone: s.keepsZone}
	name := s.account.name
	if len(s.zoneIDs) > 0 && name != providerAWS && name != providerCloudflare {
		return errors.New("--zone-id-filter: only aws and cloudflare have zone ids; use --domain-filter")
	}
	switch name {
	case providerAWS:
		return s.finishAWS()
	case providerCloudflare:
		return s.finishCloudflare(getenv)
	case providerPowerDNS:
		return s.finishPowerDNS()
	case providerRFC2136:
		return s.finishRFC2136()
	case providerWebhook:
		w := s.account.webhook
		// With no TTL, the sidecar chooses.
		s.plan.DefaultTTL = record.Some[uint32](0)
		w.Timeout = &metav1.Duration{Duration: min(cmp.Or(w.read+w.write, time.Minute), time.Minute)}
		s.backend.Spec.Webhook = &w.Webhook
		return nil
	}
	return errors.New("--provider is required")
}

// keepsZone applies the domain filter to a zone's own name, where external-dns does.
func (s *Settings) keepsZone(zone provider.Info) bool {
	switch s.account.name {
	case providerAWS:
		hasID := len(s.zoneIDs) == 0 || slices.ContainsFunc(s.zoneIDs, func(id string) bool { return strings.HasSuffix("/hostedzone/"+zone.ID, id) })
		return hasID && (s.domains.match(zone.Name) || s.account.aws.matchParent && s.domains.matchParent(zone.Name))
	case providerCloudflare:
		return len(s.zoneIDs) > 0 || s.domains.match(zone.Name)
	case providerPowerDNS:
		return s.domains.match(zone.Name)
	}
	return true
}

func (s *Settings) finishAWS() error {
	a := s.account.aws
	if len(a.profiles) > 1 {
		return errors.New("--aws-profile: signpost takes one here; for several accounts, use signpost run with a DNSProvider for each")
	}
	a.Profile, a.EvaluateTargetHealth = strings.Join(a.profiles, ""), &a.evaluateHealth
	a.ZoneTags = map[string]string{}
	for _, tag := range a.tags {
		key, value, _ := strings.Cut(tag, "=")
		a.ZoneTags[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	s.backend.Spec.Route53, s.plan.DefaultTTL = &a.Route53, record.Some[uint32](hostedTTL)
	return nil
}

func (s *Settings) finishCloudflare(getenv func(string) string) error {
	if err := s.backend.SetCloudflare(getenv, ""); err != nil {
		return err
	}
	if s.backend.Spec.Cloudflare == nil {
		return errors.New("--provider=cloudflare needs CF_API_TOKEN, or CF_API_KEY with CF_API_EMAIL")
	}
	s.backend.Spec.Cloudflare.ZoneIDs = s.zoneIDs
	s.source.Defaults.Proxied = record.Some(s.account.cloudflare.proxied)
	if comment := s.account.cloudflare.comment; comment != "" {
		s.source.Defaults.Comment = record.Some(comment)
	}
	return nil
}

func (s *Settings) finishPowerDNS() error {
	p := s.account.pdns
	if p.key.Empty() {
		return errors.New("--provider=pdns needs --pdns-api-key")
	}
	p.APIKeySecretRef = *s.backend.Hold("api-key", descriptor.Credential{Value: p.key})
	if tls := s.tls(p.skipVerify); *tls != (dnsprovider.TLS{}) {
		p.TLS = tls
	}
	s.backend.Spec.PowerDNS, s.plan.DefaultTTL = &p.PowerDNS, record.Some[uint32](hostedTTL)
	return nil
}

func (s *Settings) finishRFC2136() error {
	r := s.account.rfc2136
	switch {
	case len(r.hosts) == 0:
		return errors.New("--provider=rfc2136 needs --rfc2136-host")
	case len(r.zones) == 0:
		return errors.New("--provider=rfc2136 needs --rfc2136-zone")
	case !r.unsigned && (r.KeyName == "" || r.secret.Empty()):
		return errors.New("--provider=rfc2136 needs --rfc2136-tsig-keyname and --rfc2136-tsig-secret, or --rfc2136-insecure")
	}
	servers := slices.Clone(r.hosts)
	for i, host := range servers {
		if r.port != 0 {
			servers[i] = net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(int(r.port)))
		}
	}
	spec := &dnsprovider.RFC2136{Server: servers[0], FallbackServers: servers[1:], MinTTL: new(int32(r.minTTL.Seconds()))}
	if !r.unsigned {
		r.SecretRef = *s.backend.Hold("tsig-secret", descriptor.Credential{Value: r.secret})
		spec.TSIG = &r.TSIG
	}
	if r.tls {
		spec.TLS = s.tls(r.skipVerify)
	}
	for _, zone := range r.zones {
		s.backend.Spec.Zones = append(s.backend.Spec.Zones, string(zone))
	}
	s.backend.Spec.RFC2136 = spec
	if !r.transfer {
		s.warn("signpost reads the zone by transfer even without --rfc2136-axfr, so the server must allow that; as with external-dns, nothing is deleted without the flag")
		if s.plan.Policy == plan.Sync {
			s.plan.Policy = plan.UpsertOnly
		}
	}
	return nil
}

func (s *Settings) tls(skipVerify bool) *dnsprovider.TLS {
	hold := func(key, file string) *dnsprovider.SecretRef {
		return s.backend.Hold(key, descriptor.Credential{File: file})
	}
	return &dnsprovider.TLS{
		CASecretRef: hold("ca.crt", s.account.caFile), CertSecretRef: hold("tls.crt", s.account.certFile), KeySecretRef: hold("tls.key", s.account.keyFile),
		InsecureSkipVerify: skipVerify,
	}
}
