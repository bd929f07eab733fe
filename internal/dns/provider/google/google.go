// Package google writes the managed zones of Google Cloud DNS.
package google

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/httpapi"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const defaultURL = "https://dns.googleapis.com/dns/v1"

// Config names a project and its zones.
type Config struct {
	// Project is by default that of the credentials.
	Project string
	// Key is a service account's key in JSON. Without it, the application default credentials are used.
	Key secret.Text
	// Tenant forbids the process's own credentials, and a key that would be sent to another host than Google's.
	Tenant bool
	// ZoneIDs, if any, are the names or numbers of the only managed zones; the project's are then not listed.
	ZoneIDs []string
	// Visibility is "public", "private", or "" for both.
	Visibility string
	// URL replaces the API's address.
	URL string
}

// Provider is one project.
type Provider struct {
	*httpapi.Client
	config Config
	base   *url.URL

	mu sync.Mutex
	// login is found on first use, since that reads files or asks the metadata server.
	login *login
}

// New checks the configuration.
func New(c Config) (*Provider, error) {
	base, err := httpapi.ParseURL(cmp.Or(c.URL, defaultURL))
	switch {
	case err != nil:
		return nil, err
	case c.Visibility != "" && c.Visibility != "public" && c.Visibility != "private":
		return nil, fmt.Errorf("the zone type %q is neither public nor private", c.Visibility)
	case c.Tenant && c.Key.Empty():
		return nil, errors.New("signpost's own Google credentials may not be used here: give a service account's key")
	}
	p := &Provider{Client: httpapi.New("Google Cloud DNS", c.Key, nil), config: c, base: base}
	if !c.Key.Empty() {
		if p.login, err = p.loginWithKey(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// The default quotas of one change.
const maxSets, maxDataBytes = 1000, 100_000

// Caps is what a managed zone can hold.
func Caps() provider.Caps {
	return provider.Caps{
		Types:       record.Types(),
		DefaultTTL:  60,
		MaxTTL:      math.MaxInt32,
		Atomic:      true,
		Conditional: true,
		Propagation: time.Minute,
		BatchLimit:  maxDataBytes,
		Cost:        cost,
		Rate:        5,
		Burst:       50,
	}
}

// cost folds both quotas into one: a set counts as at least its share of the bytes.
func cost(c record.Change) int {
	size := 0
	for _, set := range []*record.Set{c.Old, c.New} {
		if set != nil {
			size += len(strings.Join(encode(set).Data, ""))
		}
	}
	return max(size, maxDataBytes/maxSets)
}

type managedZone struct {
	Name, DNSName, Visibility string
	// A zone with one of these holds no records of its own.
	PeeringConfig, ForwardingConfig, ServiceDirectoryConfig, ReverseLookupConfig *struct{}
}

// Zones implements provider.Provider.
func (p *Provider) Zones(ctx context.Context) ([]provider.Zone, error) {
	managed, err := p.listZones(ctx)
	if err != nil {
		return nil, err
	}
	var zones []provider.Zone
	for _, m := range managed {
		visibility := cmp.Or(m.Visibility, "public")
		holdsRecords := cmp.Or(m.PeeringConfig, m.ForwardingConfig, m.ServiceDirectoryConfig, m.ReverseLookupConfig) == nil
		if m.DNSName == "" {
			return nil, errors.New("the reply of Google Cloud DNS does not name the zone")
		}
		if holdsRecords && visibility == cmp.Or(p.config.Visibility, visibility) {
			info := provider.Info{Name: record.StoredName(m.DNSName), ID: m.Name, Private: visibility == "private", Caps: Caps()}
			zones = append(zones, &zone{api: p, info: info, path: zonePath(m.Name)})
		}
	}
	return zones, nil
}

func zonePath(id string) string { return "managedZones/" + url.PathEscape(strings.TrimSpace(id)) }

func (p *Provider) listZones(ctx context.Context) (all []managedZone, err error) {
	if len(p.config.ZoneIDs) > 0 {
		return provider.ByID(p.config.ZoneIDs, func(id string) (m managedZone, err error) {
			err = p.call(ctx, http.MethodGet, zonePath(id), nil, nil, &m)
			return m, err
		})
	}
	for query := (url.Values{}); ; {
		var page struct {
			ManagedZones  []managedZone
			NextPageToken string
		}
		if err := p.call(ctx, http.MethodGet, "managedZones", query, nil, &page); err != nil {
			return nil, err
		}
		if all = append(all, page.ManagedZones...); page.NextPageToken == "" {
			return all, nil
		}
		query.Set("pageToken", page.NextPageToken)
	}
}

// call makes one request below the project.
func (p *Provider) call(ctx context.Context, method, path string, query url.Values, body, result any) error {
	project, token, err := p.authorize()
	if err != nil {
		return err
	}
	u := httpapi.WithQuery(p.base.JoinPath("projects", url.PathEscape(project), path), query)
	reply, err := p.DoJSON(ctx, method, u, http.Header{"Authorization": {"Bearer " + token}}, body)
	switch {
	case err != nil:
		return err
	case !reply.OK():
		return p.failure(method == http.MethodPost, reply)
	}
	return p.Decode(reply, result)
}

// failure classifies a reply that is no success.
func (p *Provider) failure(write bool, reply httpapi.Reply) error {
	var body struct {
		Error struct {
			Message string
			Errors  []struct{ Reason string }
		}
	}
	if json.Unmarshal(reply.Body, &body) != nil || len(body.Error.Errors) == 0 || reply.Status >= http.StatusInternalServerError {
		return p.Failure(reply)
	}
	reason := body.Error.Errors[0].Reason
	text := "Google Cloud DNS answered " + p.Excerpt(reason+": "+body.Error.Message)
	// The status 404 is about a set that should be deleted, or else about the zone.
	setIsGone := reply.Status == http.StatusNotFound && strings.Contains(body.Error.Message, "entity.change")
	switch {
	case reply.Status == http.StatusTooManyRequests || reason == "rateLimitExceeded" || reason == "userRateLimitExceeded":
		return fault.WaitUntil(time.Now().Add(reply.RetryAfter(10*time.Second)), provider.ReasonRateLimited, "%s", text)
	case setIsGone || reason == "conditionNotMet" || reason == "alreadyExists" || reason == "cnameResourceRecordSetConflict":
		return fmt.Errorf("%w: %s", provider.ErrStale, text)
	case write && (reply.Status == http.StatusBadRequest || reason == "quotaExceeded"):
		return provider.Refused("%s", text)
	case reply.Status == http.StatusNotFound:
		return fault.NeedsPerson(provider.ReasonAccessDenied, "%s; check the project and the zone", text)
	case reply.Status == http.StatusUnauthorized || reply.Status == http.StatusForbidden:
		return fault.NeedsPerson(provider.ReasonAccessDenied, "%s; check that the service account has the role DNS Administrator in the project", text)
	}
	return errors.New(text)
}
