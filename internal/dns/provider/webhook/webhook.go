// Package webhook speaks external-dns's provider protocol to a sidecar.
//
// The protocol promises little: a batch may be half applied, every failure is
// HTTP 500, and a record may be accepted and dropped. So each write is read back.
package webhook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/httpapi"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	// DefaultURL is where sidecars listen by convention.
	DefaultURL = "http://localhost:8888"
	// DefaultTimeout bounds each request unless the configuration says otherwise.
	DefaultTimeout = 15 * time.Second

	mediaBase  = "application/external.dns.webhook+json"
	mediaType  = mediaBase + ";version=1"
	defaultTTL = 60
)

// Config names a sidecar.
type Config struct {
	// URL is DefaultURL if empty.
	URL string
	// Zones narrows the sidecar's own domain filter.
	Zones []record.Name
	// NoTXT says that the backend holds no TXT records, and so no marks.
	NoTXT bool
	// ExtraTypes are the types beyond CommonTypes that the sidecar lists.
	ExtraTypes []record.Type
	// Timeout bounds each request; 15 s if zero.
	Timeout time.Duration
}

// Provider is one sidecar.
type Provider struct {
	*httpapi.Client
	config Config
	url    *url.URL

	listings listings
	// writing is held for a write and its check, since some sidecars lose one of two overlapping writes. It guards quoteText.
	writing *semaphore.Weighted
	// quoteText says that the backend has refused plain text and taken it in quotes.
	quoteText bool
}

// CommonTypes are those that sidecars can be expected to list.
func CommonTypes() []record.Type {
	return []record.Type{record.A, record.AAAA, record.CNAME, record.TXT, record.SRV, record.NS}
}

// New checks the configuration.
func New(c Config) (*Provider, error) {
	u, err := httpapi.ParseURL(cmp.Or(c.URL, DefaultURL))
	if err != nil {
		return nil, err
	}
	if c.Timeout < 0 || c.Timeout > time.Minute {
		return nil, fmt.Errorf("the webhook's time-out is %s, and must be up to 1m", c.Timeout)
	}
	return &Provider{
		Client: httpapi.New("the webhook", secret.Text{}, nil), config: c, url: u,
		listings: listings{fetching: semaphore.NewWeighted(1)}, writing: semaphore.NewWeighted(1),
	}, nil
}

// Caps is what the protocol can carry; a backend may refuse more.
func Caps(noTXT bool) provider.Caps {
	caps := provider.Caps{
		Types: record.Types(),
		// A domain filter need not be a real apex, so the backend decides.
		ApexCNAME:  true,
		SetIDs:     true,
		DefaultTTL: defaultTTL,
		// The protocol does not say how far the backend's name servers lag.
		Propagation: 10 * time.Second,
		// Most sidecars make a call for each record, and all must fit in one time-out.
		BatchLimit: 50,
	}
	if noTXT {
		caps.Marks = provider.MarksNowhere
		caps.Types = slices.DeleteFunc(caps.Types, func(t record.Type) bool { return t == record.TXT })
	}
	return caps
}

// Zones negotiates. Each domain that both sides allow is a zone; with no list on either side, one zone takes any name.
func (p *Provider) Zones(ctx context.Context) ([]provider.Zone, error) {
	reply, err := p.call(ctx, http.MethodGet, "/", nil)
	if err != nil {
		return nil, err
	}
	if !reply.OK() {
		return nil, p.Failure(reply)
	}
	got := reply.Header.Get("Content-Type")
	if base, params, _ := mime.ParseMediaType(got); base != mediaBase || params["version"] != "1" {
		return nil, fmt.Errorf("the server is not an external-dns webhook: it answered with %q, not %q", p.Excerpt(got), mediaType)
	}
	allowed, err := parseFilter(reply.Body)
	if err != nil {
		return nil, fmt.Errorf("the webhook's domain filter does not parse: %w", err)
	}
	var zones []provider.Zone
	for _, name := range allowed.zones(p.config.Zones) {
		zones = append(zones, &zone{sidecar: p, name: name, filter: allowed, rewritten: map[setKey]rewrite{}, withoutTTL: map[setKey]bool{}})
	}
	return zones, nil
}

// call sends body, unless it is nil, as JSON.
func (p *Provider) call(ctx context.Context, method, path string, body any) (httpapi.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(p.config.Timeout, DefaultTimeout))
	defer cancel()
	header := http.Header{"Accept": {mediaType}}
	var data []byte
	if body != nil {
		header.Set("Content-Type", mediaType)
		var err error
		if data, err = json.Marshal(body); err != nil {
			return httpapi.Reply{}, err
		}
	}
	return p.Do(ctx, method, p.url.JoinPath(path), header, data)
}

// serverError is HTTP 500, which stands for one bad record as well as for an outage.
type serverError struct{ error }

func isServerError(err error) bool { return errors.As(err, new(serverError)) }

// endpoints makes a call whose answer is a list of endpoints.
func (p *Provider) endpoints(ctx context.Context, method, path string, body any) ([]endpoint, error) {
	reply, err := p.call(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	if reply.Status != http.StatusOK {
		err := fmt.Errorf("%s %s: %w", method, path, p.Failure(reply))
		if reply.Status == http.StatusInternalServerError {
			err = serverError{err}
		}
		return nil, err
	}
	var list []endpoint
	if err := json.Unmarshal(reply.Body, &list); err != nil {
		return nil, fmt.Errorf("the webhook's answer to %s %s is not a list of endpoints: %w", method, path, err)
	}
	return list, nil
}
