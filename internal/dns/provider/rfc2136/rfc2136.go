// Package rfc2136 writes zones by DNS UPDATE and reads them by zone transfer.
// Every write carries prerequisites, so a concurrent edit is never overwritten.
package rfc2136

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Config describes a primary server and the key to it.
type Config struct {
	// Server is a host with an optional port: 53 by default, 853 with TLS.
	Server string
	// Fallbacks are tried in order when Server cannot be reached.
	Fallbacks []string
	// Zones must be named, because the protocol cannot list them.
	Zones []record.Name
	// KeyName and Secret (base64) are the TSIG key. Without both, messages are unsigned.
	KeyName string
	Secret  secret.Text
	// Algorithm is hmac-sha256 unless set. Letter case and the hyphen do not matter.
	Algorithm string
	// TLS, if set, wraps the connection.
	TLS *tls.Config
	// MinTTL, if set, is both the lowest TTL and the default, which is otherwise 60.
	MinTTL record.Opt[uint32]
}

// Provider is the configured zones of one server.
type Provider struct {
	zones []provider.Zone
}

// New checks the configuration. It does no I/O.
func New(cfg Config) (*Provider, error) {
	to, err := cfg.endpoint()
	if err != nil {
		return nil, err
	}
	if len(cfg.Zones) == 0 {
		return nil, errors.New("rfc2136 needs at least one zone, because a server cannot be asked for its zones")
	}
	p := &Provider{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(cfg.Zones))) {
		p.zones = append(p.zones, &zone{name: name, minTTL: cfg.MinTTL, connection: &connection{endpoint: to}})
	}
	return p, nil
}

// Zones implements provider.Provider.
func (p *Provider) Zones(context.Context) ([]provider.Zone, error) { return slices.Clone(p.zones), nil }

// FindZone asks the server which of its zones holds name. It ignores cfg.Zones.
func FindZone(ctx context.Context, cfg Config, name record.Name) (record.Name, error) {
	to, err := cfg.endpoint()
	if err != nil {
		return "", err
	}
	server := &connection{endpoint: to}
	defer server.closeIdle()
	// At a CNAME the reply tells of the target's zone, so the parent is asked next.
	for asked := name; asked != ""; asked = asked.Parent() {
		reply, err := server.ask(ctx, soaQuery(asked))
		if err != nil {
			return "", err
		}
		if err := server.keyError(reply); err != nil {
			return "", err
		}
		if reply.Rcode == dns.RcodeServerFailure {
			return "", fmt.Errorf("%s answered SERVFAIL when asked for the zone of %s", server, name)
		}
		for _, rr := range slices.Concat(reply.Answer, reply.Ns) {
			if apex := record.StoredName(rr.Header().Name); rr.Header().Rrtype == dns.TypeSOA && asked.In(apex) {
				return apex, nil
			}
		}
	}
	return "", fault.NeedsPerson(provider.ReasonAccessDenied, "%s serves no zone that holds %s", server, name)
}

func soaQuery(name record.Name) *dns.Msg {
	return &dns.Msg{Question: []dns.Question{{Name: name.FQDN(), Qtype: dns.TypeSOA, Qclass: dns.ClassINET}}}
}

func (cfg Config) endpoint() (endpoint, error) {
	to := endpoint{tls: cfg.TLS}
	port := "53"
	if cfg.TLS != nil {
		port = "853"
	}
	for _, server := range slices.Concat([]string{cfg.Server}, cfg.Fallbacks) {
		address, err := record.ParseServer(server, port)
		if err != nil {
			return to, err
		}
		to.addresses = append(to.addresses, address)
	}
	var err error
	to.key, err = parseKey(cfg.KeyName, cfg.Algorithm, cfg.Secret)
	return to, err
}
