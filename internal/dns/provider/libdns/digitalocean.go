package libdns

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"net/url"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/recordapi"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

func digitalOceanService() Service {
	return Service{
		Name: "digitalocean", Credentials: []Credential{{"token", "DO_TOKEN", false}},
		url: "https://api.digitalocean.com/v2", types: commonTypes(record.SRV), minTTL: 30, maxTTL: math.MaxInt32,
		connect: func(c Config, base *url.URL) account {
			return digitalOcean{restClient: newRESTClient("DigitalOcean", c, base)}
		},
	}
}

// digitalOcean is an account or, with zone set, one of its zones.
type digitalOcean struct {
	restClient
	zone record.Name
}

// digitalOceanRecord is a record, or a domain, of which only the name is read.
type digitalOceanRecord struct {
	ID       int64       `json:"id,omitempty"`
	Type     record.Type `json:"type"`
	Name     string      `json:"name"`
	Data     string      `json:"data"`
	TTL      uint32      `json:"ttl"`
	Priority int         `json:"priority"`
	Weight   int         `json:"weight"`
	Port     int         `json:"port"`
}

func (d digitalOcean) list(ctx context.Context, path string) ([]digitalOceanRecord, error) {
	return allPages(func(page string) ([]digitalOceanRecord, *int, error) {
		var reply struct {
			Domains []digitalOceanRecord
			Records []digitalOceanRecord `json:"domain_records"`
			Meta    struct{ Total *int }
		}
		err := d.call(ctx, http.MethodGet, path, url.Values{"page": {page}, "per_page": {"200"}}, nil, &reply)
		return append(reply.Domains, reply.Records...), reply.Meta.Total, err
	})
}

func (d digitalOcean) zones(ctx context.Context) (names []record.Name, err error) {
	domains, err := d.list(ctx, "domains")
	for _, domain := range domains {
		names = append(names, record.ShownName(domain.Name))
	}
	return names, err
}

func (d digitalOcean) records(zone record.Name) recordapi.Backend {
	return digitalOcean{d.restClient, zone}
}

func (d digitalOcean) path() string { return "domains/" + url.PathEscape(string(d.zone)) + "/records" }

func (d digitalOcean) List(ctx context.Context) (entries []recordapi.Entry, err error) {
	listed, err := d.list(ctx, d.path())
	for _, r := range listed {
		text := r.Data
		if text == "@" {
			text = string(d.zone)
		}
		switch r.Type {
		case record.MX:
			text = fmt.Sprintf("%d %s", r.Priority, cmp.Or(text, "."))
		case record.SRV:
			text = fmt.Sprintf("%d %d %d %s", r.Priority, r.Weight, r.Port, cmp.Or(text, "."))
		}
		value := record.StoredValue(r.Type, text)
		if r.Type == record.TXT {
			value = provider.LiteralText(r.Data)
		}
		entries = append(entries, recordapi.Entry{Name: absolute(r.Name, d.zone), Datum: record.Datum{Type: r.Type, Value: value}, TTL: r.TTL, ID: fmt.Sprint(r.ID)})
	}
	return entries, err
}

func (d digitalOcean) encode(e recordapi.Entry) digitalOceanRecord {
	r := digitalOceanRecord{Type: e.Type, Name: provider.RelativeName(e.Name, d.zone), Data: e.Value.ZoneFile(e.Type), TTL: e.TTL}
	// A canonical value always scans.
	switch e.Type {
	case record.TXT:
		r.Data = string(e.Value)
	case record.MX:
		_, _ = fmt.Sscan(r.Data, &r.Priority, &r.Data)
	case record.SRV:
		_, _ = fmt.Sscan(r.Data, &r.Priority, &r.Weight, &r.Port, &r.Data)
	}
	return r
}

func (d digitalOcean) Add(ctx context.Context, e recordapi.Entry) error {
	return d.call(ctx, http.MethodPost, d.path(), nil, d.encode(e), nil)
}

func (d digitalOcean) Replace(ctx context.Context, old, e recordapi.Entry) error {
	return d.call(ctx, http.MethodPut, d.path()+"/"+old.ID, nil, d.encode(e), nil)
}

func (d digitalOcean) Delete(ctx context.Context, old recordapi.Entry) error {
	return d.call(ctx, http.MethodDelete, d.path()+"/"+old.ID, nil, nil, nil)
}
