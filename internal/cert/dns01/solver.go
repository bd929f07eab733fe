// Package dns01 writes and removes the TXT records of an issuer's DNS-01 solver: through
// the engine's zone writers, through a webhook solver, or at an acme-dns server.
package dns01

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net"
	"path"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/api/descriptor"
	"github.com/signpost-dev/signpost/internal/base/egress"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/lookup"
	"github.com/signpost-dev/signpost/internal/dns/provider"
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
	// service is set for a solver that does not write through the engine.
	service service
	// renewing has the domains that the requester has a valid certificate for.
	renewing []string
}

// Scope is what a solver may use.
type Scope struct {
	// Tenant says that the issuer is namespaced.
	Tenant bool
	// Namespace holds the issuer's Secrets.
	Namespace string
	Resolver  lookup.Resolver
	// Egress limits where the solver may direct requests.
	Egress egress.Rule
	// API is the cluster's, which webhook solvers are a part of.
	API rest.Interface
	// Read fetches a value from a Secret in the issuer's namespace.
	Read func(certmanager.SecretKey) ([]byte, error)
}

// Unsupported names the provider of a solver that signpost lacks, or is "".
func Unsupported(spec *certmanager.DNS01) string {
	if spec.Akamai != nil {
		return "akamai"
	}
	if spec.Route53 != nil && spec.Route53.Auth != nil {
		return "route53.auth"
	}
	return ""
}

// UsesProviders reports whether a solver names no provider, and so uses signpost's own.
func UsesProviders(spec *certmanager.DNS01) bool {
	return !descriptor.HasSolver(spec) && spec.Webhook == nil && spec.AcmeDNS == nil && Unsupported(spec) == ""
}

// New reads a solver and its credentials.
func New(spec *certmanager.DNS01, scope Scope) (*Solver, error) {
	s := &Solver{Resolver: scope.Resolver, cnames: spec.CNAMEStrategy, tenant: scope.Tenant}
	servers, err := lookup.ParseServers(spec.Nameservers)
	if err != nil {
		return nil, err
	}
	s.Resolver = s.Resolver.For(servers, scope.Egress)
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
	switch {
	case spec.Webhook != nil:
		s.service, err = newWebhook(spec.Webhook, scope)
	case spec.AcmeDNS != nil:
		// The user's CNAME is the only way to an acme-dns account.
		s.cnames = ""
		s.service, err = newAcmeDNS(spec.AcmeDNS, read(&spec.AcmeDNS.AccountSecretRef), scope)
	default:
		s.account, err = descriptor.NewSolver(spec, descriptor.SolverInput{Tenant: scope.Tenant, Secret: read})
	}
	if spec.RFC2136 != nil && s.account != nil {
		s.account = checkingServer(s.account, spec.RFC2136.Nameserver, scope.Egress)
	}
	s.key = hex.EncodeToString(digest.Sum(nil)[:8])
	return s, cmp.Or(unread, err)
}

// checkingServer applies a rule to the name server of an account before each use.
func checkingServer(account descriptor.SolverAccount, server string, rule egress.Rule) descriptor.SolverAccount {
	address, _ := record.ParseServer(server, "53") // The account has accepted it.
	host, _, _ := net.SplitHostPort(address)
	return func(ctx context.Context, name record.Name) (provider.Provider, string, error) {
		if err := rule.CheckHost(ctx, host); err != nil {
			return nil, "", fault.NeedsPerson(provider.ReasonAccessDenied, "rfc2136.nameserver: %w", err)
		}
		return account(ctx, name)
	}
}

// Renewing is the solver for an order that may renew some domains whatever the allow rules say.
func (s *Solver) Renewing(domains []string) *Solver {
	if len(domains) == 0 {
		return s
	}
	renewing := *s
	renewing.renewing = domains
	return &renewing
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
	c.Renews = slices.Contains(s.renewing, r.Domain)
	if s.account == nil {
		return c, nil
	}
	p, scope, err := s.account(ctx, r.Name)
	if err != nil {
		return c, err
	}
	key := path.Join(s.key, scope)
	c.Solver = &engine.Solver{Key: key, Provider: p}
	return c, nil
}
