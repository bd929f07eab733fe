// Package dns01 turns an issuer's DNS-01 solver into challenges for the engine's zone writers.
package dns01

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/lookup"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/cloudflare"
	"github.com/signpost-dev/signpost/internal/dns/provider/rfc2136"
	"github.com/signpost-dev/signpost/internal/dns/provider/route53"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Solver is a parsed dns01 solver.
type Solver struct {
	Resolver lookup.Resolver

	cnames string
	tenant bool
	// key tells apart accounts; it is a digest of the settings and credentials.
	key string
	// account and server are both nil where signpost's own providers are used.
	account provider.Provider
	server  *rfc2136.Config
}

// Scope is what a solver may use.
type Scope struct {
	// Tenant says that the issuer is namespaced.
	Tenant   bool
	Resolver lookup.Resolver
	// Read fetches a value from a Secret in the issuer's namespace.
	Read func(certmanager.SecretKey) ([]byte, error)
}

// Unsupported names the provider of a solver that signpost lacks, or is "".
func Unsupported(spec *certmanager.DNS01) string {
	for name, given := range map[string]*runtime.RawExtension{
		"acmeDNS": spec.AcmeDNS, "akamai": spec.Akamai, "azureDNS": spec.AzureDNS,
		"cloudDNS": spec.CloudDNS, "digitalocean": spec.DigitalOcean, "webhook": spec.Webhook,
	} {
		if given != nil {
			return name
		}
	}
	if spec.Route53 != nil && spec.Route53.Auth != nil {
		return "route53.auth"
	}
	return ""
}

// UsesProviders reports whether a solver names no provider, and so uses signpost's own.
func UsesProviders(spec *certmanager.DNS01) bool {
	return spec.Cloudflare == nil && spec.RFC2136 == nil && spec.Route53 == nil && Unsupported(spec) == ""
}

// New reads a solver and its credentials.
func New(spec *certmanager.DNS01, scope Scope) (*Solver, error) {
	s := &Solver{Resolver: scope.Resolver, cnames: spec.CNAMEStrategy, tenant: scope.Tenant}
	servers, err := lookup.ParseServers(spec.Nameservers)
	if err != nil {
		return nil, err
	}
	if len(servers) > 0 {
		s.Resolver.Servers = servers
	}
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode([]any{spec, scope.Tenant})
	var unread error
	read := func(ref *certmanager.SecretKey) secret.Text {
		if ref == nil || ref.Name == "" {
			return secret.Text{}
		}
		value, err := scope.Read(*ref)
		unread = cmp.Or(unread, err)
		_ = json.NewEncoder(digest).Encode(value)
		return secret.New(string(value))
	}
	err = s.connect(spec, read)
	s.key = hex.EncodeToString(digest.Sum(nil)[:8])
	return s, cmp.Or(unread, err)
}

func (s *Solver) connect(spec *certmanager.DNS01, read func(*certmanager.SecretKey) secret.Text) (err error) {
	switch cf, ns, aws := spec.Cloudflare, spec.RFC2136, spec.Route53; {
	case cf != nil:
		s.account, err = cloudflare.New(cloudflare.Config{
			Token: read(cf.APITokenSecretRef), Key: read(cf.APIKeySecretRef), Email: cf.Email, URL: os.Getenv("CLOUDFLARE_BASE_URL"),
		})
	case ns != nil:
		s.server = &rfc2136.Config{
			Server: ns.Nameserver, KeyName: ns.TSIGKeyName, Secret: read(ns.TSIGSecretSecretRef), Algorithm: cmp.Or(ns.TSIGAlgorithm, "HMACMD5"),
		}
		_, err = s.serverFor("invalid")
	case aws != nil:
		config := route53.Config{
			AccessKeyID: secret.New(aws.AccessKeyID), SecretAccessKey: read(aws.SecretAccessKeySecretRef),
			Role: aws.Role, Region: aws.Region, NoAmbient: s.tenant, Visibility: route53.Public,
		}
		if id := read(aws.AccessKeyIDSecretRef); !id.Empty() {
			config.AccessKeyID = id
		}
		if aws.HostedZoneID != "" {
			config.ZoneIDs = []string{aws.HostedZoneID}
		}
		s.account, err = route53.New(config)
	}
	return err
}

func (s *Solver) serverFor(zone record.Name) (provider.Provider, error) {
	config := *s.server
	config.Zones = []record.Name{zone}
	return rfc2136.New(config)
}

// NameFor is where a domain's TXT record stands unless a CNAME leads elsewhere.
func NameFor(domain string) record.Name {
	return record.Name(strings.TrimPrefix(domain, "*.")).Child("_acme-challenge")
}

// Locate is the name at which the CA will look for a domain's TXT record.
func (s *Solver) Locate(ctx context.Context, domain string) (record.Name, error) {
	name := NameFor(domain)
	if len(name) > record.MaxName {
		return "", fmt.Errorf("%s is too long for DNS-01", domain)
	}
	if s.cnames == "None" {
		return name, nil
	}
	return s.Resolver.Follow(ctx, name, s.cnames == "Follow")
}

// Proves reports whether name is a place for a domain's TXT record.
func (s *Solver) Proves(ctx context.Context, name record.Name, domain string) bool {
	if name == NameFor(domain) {
		return true
	}
	located, _ := s.Locate(ctx, domain)
	return name == located
}

// Record is one challenge's TXT value, and whose it is.
type Record struct {
	Name      record.Name
	Value     string
	Namespace string
	Domain    string
}

// Challenge is the record as the engine takes it.
func (s *Solver) Challenge(ctx context.Context, r Record) (engine.Challenge, error) {
	c := engine.Challenge{Name: r.Name, Value: record.Value(r.Value), Namespace: r.Namespace, Domain: record.Name(r.Domain), NeedsRule: s.tenant}
	switch {
	case s.account != nil:
		c.Solver = &engine.Solver{Key: s.key, Provider: s.account}
	case s.server != nil:
		zone, err := rfc2136.FindZone(ctx, *s.server, r.Name)
		if err != nil {
			return c, err
		}
		server, err := s.serverFor(zone)
		c.Solver = &engine.Solver{Key: s.key + "/" + string(zone), Provider: server}
		return c, err
	}
	return c, nil
}
