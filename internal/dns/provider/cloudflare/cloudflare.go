// Package cloudflare writes zones through Cloudflare's v4 API: one listing to
// read a zone, and one batch request to change it.
package cloudflare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/httpapi"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	defaultURL = "https://api.cloudflare.com/client/v4"
	// The API's largest pages.
	zonesPerPage   = 50
	recordsPerPage = 5000
)

// Config describes an account.
type Config struct {
	// Token is an API token. Without one, Key and Email are the global API key and its user.
	Token, Key secret.Text
	Email      string
	// ZoneIDs, if any, are the only zones; the account's are then not listed.
	ZoneIDs []string
	// Zones help a token that may not list or describe zones: the zones that
	// hold these names are asked for one by one. They filter nothing.
	Zones []record.Name
	// URL replaces the API's address.
	URL string
}

// Provider is one Cloudflare account.
type Provider struct {
	*client
	zoneIDs   []string
	zoneNames []record.Name
}

// New checks the configuration. It does no I/O.
func New(cfg Config) (*Provider, error) {
	base, err := httpapi.ParseURL(cmp.Or(strings.TrimSpace(cfg.URL), defaultURL))
	if err != nil {
		return nil, fmt.Errorf("the address of the Cloudflare API: %w", err)
	}
	p := &Provider{zoneNames: cfg.Zones, client: &client{base: base, credential: cfg.Token}}
	if cfg.Token.Empty() {
		p.credential, p.email = cfg.Key, strings.TrimSpace(cfg.Email)
		if cfg.Key.Empty() || p.email == "" {
			return nil, errors.New("cloudflare needs an API token, or a global API key with its user's email address")
		}
	}
	p.http = httpapi.New("Cloudflare", p.credential, nil)
	for _, id := range cfg.ZoneIDs {
		// The text is not repeated: a credential in the wrong variable is the likeliest mistake.
		if id = strings.TrimSpace(id); strings.ContainsAny(id, "./%?# ") {
			return nil, errors.New("a Cloudflare zone id is the 32 hexadecimal digits on the zone's overview page, not the zone's name")
		}
		if id != "" && !slices.Contains(p.zoneIDs, id) {
			p.zoneIDs = append(p.zoneIDs, id)
		}
	}
	return p, nil
}

// Caps is what a zone on the Free plan can hold.
func Caps() provider.Caps {
	return provider.Caps{
		Types:        record.Types(),
		Marks:        provider.MarksInComment,
		ApexCNAME:    true,
		Proxy:        true,
		CommentLimit: 100,
		DefaultTTL:   autoTTL,
		AutoTTL:      autoTTL,
		MinTTL:       60,
		MaxTTL:       86400,
		Atomic:       true,
		Propagation:  10 * time.Second,
		BatchLimit:   200,
		Cost:         operations,
		// At most 1,000 of the 1,200 requests allowed in five minutes, which the user's dashboard shares.
		Rate:  3,
		Burst: 100,
		// With the zones in use, that keeps an idle account near a tenth of its limit.
		IdleRate: 0.25,
	}
}

// apiZone is a zone as the API describes it.
type apiZone struct {
	ID, Name, Status, Type string
	Plan                   struct {
		LegacyID string `json:"legacy_id"`
	}
}

func (z apiZone) id() string { return z.ID }

// inactive says why Cloudflare does not answer for the zone, or is "".
func (z apiZone) inactive() string {
	switch {
	case z.Type == "partial":
		return "Cloudflare has the zone in a partial setup, so other name servers answer for it"
	case z.Status == "" || z.Status == "active": // a token for records alone does not see the status
		return ""
	}
	return fmt.Sprintf("Cloudflare lists the zone as %s; delegate it to the name servers that Cloudflare gives for it", z.Status)
}

func (z apiZone) caps() provider.Caps {
	caps := Caps()
	switch z.Plan.LegacyID {
	case "free":
	case "enterprise":
		caps.MinTTL = 30
		fallthrough
	case "pro", "business":
		caps.Tags, caps.CommentLimit, caps.BatchLimit = true, 500, 3500
	default:
		// An unknown plan gets the lowest limits, and the API judges its tags.
		caps.Tags = true
	}
	return caps
}

// Zones implements provider.Provider.
func (p *Provider) Zones(ctx context.Context) ([]provider.Zone, error) {
	found, err := p.findZones(ctx)
	if err != nil {
		return nil, err
	}
	// Several accounts may have added one domain, and only one of them serves it.
	active := map[string]bool{}
	for _, z := range found {
		active[z.Name] = active[z.Name] || z.Status == "active"
	}
	var zones []provider.Zone
	for _, z := range found {
		if z.Type != "secondary" && (z.Status == "active" || !active[z.Name]) {
			zones = append(zones, &zone{p.client, provider.Info{Name: record.ShownName(z.Name), ID: z.ID, Inactive: z.inactive(), Caps: z.caps()}})
		}
	}
	return zones, nil
}

func (p *Provider) findZones(ctx context.Context) (zones []apiZone, err error) {
	if len(p.zoneIDs) > 0 {
		return provider.ByID(p.zoneIDs, func(id string) (apiZone, error) { return p.zoneByID(ctx, id) })
	}
	zones, err = list[apiZone](ctx, p.client, "zones", url.Values{}, zonesPerPage)
	switch {
	case p.email != "": // a global key may list whatever it may use
	case len(p.zoneNames) > 0 && (provider.IsDenied(err) || err == nil && len(zones) == 0):
		return p.zonesByName(ctx)
	case provider.IsDenied(err):
		return nil, fmt.Errorf("%w; a token that may not list zones needs them named (--zone or CF_ZONE_ID)", err)
	}
	return zones, err
}

// zonesByName asks for each configured name, and then for its parents until one is a zone.
func (p *Provider) zonesByName(ctx context.Context) (zones []apiZone, err error) {
	for _, configured := range p.zoneNames {
		var found []apiZone
		for name := configured; len(found) == 0 && name.Parent() != ""; name = name.Parent() {
			found, err = list[apiZone](ctx, p.client, "zones", url.Values{"name": {string(name)}}, zonesPerPage)
			if err != nil && !provider.IsDenied(err) {
				return nil, err
			}
		}
		if len(found) == 0 && err != nil {
			return nil, fmt.Errorf("%w; a token that may not read zones needs their ids too (CF_ZONE_ID)", err)
		}
		for _, z := range found {
			if !slices.Contains(zones, z) {
				zones = append(zones, z)
			}
		}
	}
	return zones, nil
}

// zoneByID describes a zone. For a token that may see nothing but records, its
// name is the one configured zone that holds them all.
func (p *Provider) zoneByID(ctx context.Context, id string) (apiZone, error) {
	var z apiZone
	_, err := p.call(ctx, http.MethodGet, "zones/"+id, nil, nil, &z)
	if err == nil && z.Name == "" {
		err = errors.New("the reply of Cloudflare does not name the zone")
	}
	if !provider.IsDenied(err) {
		return z, err
	}
	records, err := list[apiRecord](ctx, p.client, recordsPath(id), url.Values{}, recordsPerPage)
	if err != nil {
		return z, err
	}
	fitting := slices.DeleteFunc(slices.Clone(p.zoneNames), func(configured record.Name) bool {
		return slices.ContainsFunc(records, func(r apiRecord) bool { return !record.ShownName(r.Name).In(configured) })
	})
	if len(fitting) != 1 {
		return z, fault.NeedsPerson(provider.ReasonAccessDenied,
			"the Cloudflare token may not read the zone's name; give it the permission Zone Read, or name the zone with --zone")
	}
	return apiZone{ID: id, Name: string(fitting[0])}, nil
}
