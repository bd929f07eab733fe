package descriptor

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/builtin"
	"github.com/signpost-dev/signpost/internal/dns/provider/cloudflare"
	"github.com/signpost-dev/signpost/internal/dns/provider/dyndns2"
	"github.com/signpost-dev/signpost/internal/dns/provider/powerdns"
	"github.com/signpost-dev/signpost/internal/dns/provider/rfc2136"
	"github.com/signpost-dev/signpost/internal/dns/provider/route53"
	"github.com/signpost-dev/signpost/internal/dns/provider/webhook"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const defaultBuiltinAddress = ":5353"

// New makes the provider that spec describes. It calls no backend.
// With planOnly it will open no port either, and so can run beside a live install.
func New(spec *dnsprovider.Spec, secrets Secrets, planOnly bool) (provider.Provider, error) {
	if len(spec.Types()) != 1 {
		return nil, Invalid(errors.New("set exactly one of " + typeNames))
	}
	values := secretValues{}
	for _, ref := range spec.SecretRefs() {
		var err error
		if values[ref], err = secrets(ref); err != nil {
			return nil, err
		}
	}
	p, err := values.build(spec, planOnly)
	if err != nil {
		return nil, Invalid(err)
	}
	return p, nil
}

// Invalid says that err is about a provider's configuration.
func Invalid(err error) error { return fault.NeedsPerson(ReasonInvalidProvider, "%w", err) }

// secretValues has every value that a spec refers to.
type secretValues map[dnsprovider.SecretRef]secret.Text

func (v secretValues) of(ref *dnsprovider.SecretRef) secret.Text {
	if ref == nil {
		return secret.Text{}
	}
	return v[*ref]
}

func (v secretValues) build(spec *dnsprovider.Spec, planOnly bool) (provider.Provider, error) {
	zones, err := ParseZones(spec.Zones)
	switch {
	case err != nil:
		return nil, err
	case spec.Cloudflare != nil:
		return v.cloudflare(spec.Cloudflare, zones)
	case spec.RFC2136 != nil:
		return v.rfc2136(spec.RFC2136, zones)
	case spec.Builtin != nil:
		return newBuiltin(spec.Builtin, zones, planOnly)
	case spec.Route53 != nil:
		return v.route53(spec.Route53)
	case spec.PowerDNS != nil:
		return v.powerDNS(spec.PowerDNS)
	case spec.Webhook != nil:
		return newWebhook(spec.Webhook, zones)
	}
	return v.dynDNS2(spec.DynDNS2)
}

func (v secretValues) cloudflare(c *dnsprovider.Cloudflare, zones []record.Name) (provider.Provider, error) {
	return cloudflare.New(cloudflare.Config{
		Token: v.of(c.APITokenSecretRef), Key: v.of(c.APIKeySecretRef), Email: c.Email,
		Zones: zones, ZoneIDs: c.ZoneIDs, URL: string(c.URL),
	})
}

func (v secretValues) rfc2136(r *dnsprovider.RFC2136, zones []record.Name) (provider.Provider, error) {
	tlsConfig, err := v.tls(r.TLS)
	if err != nil {
		return nil, err
	}
	config := rfc2136.Config{Server: r.Server, Fallbacks: r.FallbackServers, Zones: zones, TLS: tlsConfig}
	if key := r.TSIG; key != nil {
		config.KeyName, config.Algorithm, config.Secret = key.KeyName, key.Algorithm, v.of(&key.SecretRef)
	}
	if r.MinTTL != nil {
		config.MinTTL = record.Some(uint32(max(*r.MinTTL, 0)))
	}
	return rfc2136.New(config)
}

func newBuiltin(b *dnsprovider.Builtin, zones []record.Name, silent bool) (provider.Provider, error) {
	servers, err := ParseNames("name server", b.NameServers)
	if err != nil {
		return nil, err
	}
	return builtin.New(builtin.Config{Address: cmp.Or(b.Address, defaultBuiltinAddress), Zones: zones, NameServers: servers, Silent: silent})
}

func (v secretValues) route53(r *dnsprovider.Route53) (provider.Provider, error) {
	return route53.New(route53.Config{
		AccessKeyID: v.of(r.AccessKeyIDSecretRef), SecretAccessKey: v.of(r.SecretAccessKeySecretRef),
		Profile: r.Profile, Role: r.Role, ExternalID: r.ExternalID, Region: r.Region, Endpoint: string(r.URL),
		ZoneIDs: r.ZoneIDs, Visibility: route53.Visibility(r.ZoneType), ZoneTags: r.ZoneTags,
		PreferCNAME: r.PreferCNAME, IgnoreTargetHealth: r.EvaluateTargetHealth != nil && !*r.EvaluateTargetHealth,
	})
}

func (v secretValues) powerDNS(p *dnsprovider.PowerDNS) (provider.Provider, error) {
	tlsConfig, err := v.tls(p.TLS)
	if err != nil {
		return nil, err
	}
	return powerdns.New(powerdns.Config{URL: string(p.URL), ServerID: p.ServerID, APIKey: v.of(&p.APIKeySecretRef), TLS: tlsConfig})
}

func newWebhook(w *dnsprovider.Webhook, zones []record.Name) (provider.Provider, error) {
	config := webhook.Config{URL: string(w.URL), Zones: zones, NoTXT: w.NoTXT}
	if w.Timeout != nil {
		config.Timeout = w.Timeout.Duration
	}
	return webhook.New(config)
}

func (v secretValues) dynDNS2(d *dnsprovider.DynDNS2) (provider.Provider, error) {
	hosts, err := ParseNames("host name", d.Hostnames)
	if err != nil {
		return nil, err
	}
	return dyndns2.New(dyndns2.Config{
		URL: string(d.URL), Username: d.Username, Password: v.of(&d.PasswordSecretRef), Hostnames: hosts, IPv6Parameter: d.IPv6Parameter,
	})
}

func (v secretValues) tls(t *dnsprovider.TLS) (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	config := &tls.Config{InsecureSkipVerify: t.InsecureSkipVerify}
	if t.CASecretRef != nil {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(v.of(t.CASecretRef).Reveal())) {
			return nil, errors.New("the CA holds no PEM certificate")
		}
	}
	if t.CertSecretRef != nil || t.KeySecretRef != nil {
		pair, err := tls.X509KeyPair([]byte(v.of(t.CertSecretRef).Reveal()), []byte(v.of(t.KeySecretRef).Reveal()))
		if err != nil {
			return nil, fmt.Errorf("the client certificate and key are not a PEM pair: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// ParseZones reads the zones of a spec.
func ParseZones(texts []string) ([]record.Name, error) {
	zones, err := ParseNames("zone", texts)
	if err == nil && len(zones) == 0 && len(texts) > 0 {
		return nil, errors.New("the list of zones is blank; leave it out to use every zone")
	}
	for _, zone := range zones {
		if zone.IsWildcard() {
			return nil, fmt.Errorf("the zone %s is a wildcard: write %s", zone, zone.Parent())
		}
	}
	return zones, err
}

// ParseNames reads a list of names, which errors call what.
func ParseNames(what string, texts []string) ([]record.Name, error) {
	var names []record.Name
	for _, text := range flagtype.Split(strings.Join(texts, ",")) {
		name, err := record.ParseName(text)
		if err != nil {
			return nil, fmt.Errorf("the %s %w", what, err)
		}
		names = append(names, name)
	}
	return names, nil
}
