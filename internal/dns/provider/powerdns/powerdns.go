// Package powerdns writes zones through the HTTP API of the PowerDNS Authoritative Server.
package powerdns

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/httpapi"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// writeTimeout is shorter than the client's own, which must suffice to list a large zone.
const writeTimeout = 20 * time.Second

// Config names a server.
type Config struct {
	// URL is the web server's, with or without /api/v1. A path in front of that is kept.
	URL string
	// ServerID is "localhost" if empty.
	ServerID string
	APIKey   secret.Text
	// TLS is nil for the system's defaults.
	TLS *tls.Config
}

// Provider is one PowerDNS server.
type Provider struct {
	*httpapi.Client
	zones *url.URL
	key   secret.Text
}

// New checks the configuration.
func New(c Config) (*Provider, error) {
	base, err := httpapi.ParseURL(c.URL)
	if err != nil {
		return nil, err
	}
	if c.APIKey.Empty() {
		return nil, errors.New("the PowerDNS API key is empty")
	}
	base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/api/v1") + "/api/v1"
	return &Provider{
		Client: httpapi.New("PowerDNS", c.APIKey, c.TLS),
		zones:  base.JoinPath("servers", url.PathEscape(cmp.Or(c.ServerID, "localhost")), "zones"),
		key:    c.APIKey,
	}, nil
}

// Caps is what a PowerDNS zone can hold.
func Caps() provider.Caps {
	return provider.Caps{
		Types:      record.Types(),
		ApexCNAME:  true,
		DefaultTTL: 60,
		Atomic:     true,
		// Half of the server's default limit on a request's body.
		BatchLimit: 1 << 20,
		Cost:       bodyBytes,
	}
}

// Zones lists the zones that the server does not copy from another.
func (p *Provider) Zones(ctx context.Context) ([]provider.Zone, error) {
	var listed []struct{ ID, Name, Kind string }
	// Without dnssec=false the server looks up keys and serials for every zone.
	if err := p.get(ctx, p.zones, url.Values{"dnssec": {"false"}}, &listed); err != nil {
		return nil, err
	}
	var zones []provider.Zone
	for _, z := range listed {
		if z.Kind == "Slave" || z.Kind == "Secondary" || z.Kind == "Consumer" || z.Kind == "Producer" {
			continue
		}
		zones = append(zones, &zone{api: p, name: record.StoredName(z.Name), id: z.ID, url: p.zones.JoinPath(url.PathEscape(z.ID))})
	}
	return zones, nil
}

func (p *Provider) header() http.Header {
	return http.Header{"X-Api-Key": {p.key.Reveal()}, "Accept": {"application/json"}, "Content-Type": {"application/json"}}
}

func (p *Provider) get(ctx context.Context, at *url.URL, query url.Values, into any) error {
	reply, err := p.Do(ctx, http.MethodGet, httpapi.WithQuery(at, query), p.header(), nil)
	switch {
	case err != nil:
		return err
	case reply.Status == http.StatusNotFound:
		return fmt.Errorf("%w; check the URL, that api=yes is set, and that the zone exists", p.Failure(reply))
	case reply.Status != http.StatusOK:
		return p.Failure(reply)
	}
	if err := json.Unmarshal(reply.Body, into); err != nil {
		return fmt.Errorf("the reply is not from the PowerDNS API: %w", err)
	}
	return nil
}

func (p *Provider) patch(ctx context.Context, u *url.URL, sets []rrset) error {
	body, err := json.Marshal(map[string][]rrset{"rrsets": sets})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	reply, err := p.Do(ctx, http.MethodPatch, u, p.header(), body)
	if err != nil {
		return err
	}
	switch reply.Status {
	case http.StatusNoContent:
		return nil
	case http.StatusUnprocessableEntity, http.StatusBadRequest, http.StatusRequestEntityTooLarge:
		var problem struct{ Error string }
		if json.Unmarshal(reply.Body, &problem) == nil && problem.Error != "" {
			return provider.Refused("PowerDNS refuses it: %s", p.Excerpt(problem.Error))
		}
		return provider.Refused("%s", p.Describe(reply))
	}
	return p.Failure(reply)
}
