// Package dns01 turns an issuer's DNS-01 solver into challenges for the engine's zone writers.
package dns01

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/api/descriptor"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/lookup"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Solver is a parsed dns01 solver.
type Solver struct {
	Resolver lookup.Resolver

	cnames string
	tenant bool
	// key tells apart accounts; it is a digest of the settings and credentials.
	key string
	// account is nil where signpost's own providers are used.
	account descriptor.SolverAccount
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
	return !descriptor.HasSolver(spec) && Unsupported(spec) == ""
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
	s.account, err = descriptor.NewSolver(spec, descriptor.SolverInput{Tenant: scope.Tenant, Secret: read})
	s.key = hex.EncodeToString(digest.Sum(nil)[:8])
	return s, cmp.Or(unread, err)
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
	if s.account == nil {
		return c, nil
	}
	p, scope, err := s.account(ctx, r.Name)
	if err != nil {
		return c, err
	}
	c.Solver = &engine.Solver{Key: path.Join(s.key, scope), Provider: p}
	return c, nil
}
