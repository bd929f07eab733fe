package google

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

type zone struct {
	api  *Provider
	info provider.Info
	path string
}

// rrset is a set as the API has it. Data is in zone-file form.
type rrset struct {
	Name          string          `json:"name"`
	Type          record.Type     `json:"type"`
	TTL           uint32          `json:"ttl"`
	Data          []string        `json:"rrdatas"`
	RoutingPolicy json.RawMessage `json:"routingPolicy,omitempty"`
}

// routed stands for the values of a set with a routing policy, so that the set is seen and left alone.
const routed record.Value = "(a routing policy)"

// decode keeps each value's spellings in its handle, one on a line, since a deletion must repeat them exactly.
func (rs rrset) decode() record.Set {
	set := record.NewSet(record.StoredName(rs.Name), rs.Type, rs.TTL)
	if len(rs.Data) == 0 && rs.RoutingPolicy != nil {
		set.Records = []record.Record{{Value: routed}}
	}
	for _, text := range rs.Data {
		value := record.StoredValue(rs.Type, text)
		if i := slices.IndexFunc(set.Records, func(r record.Record) bool { return r.Value == value }); i >= 0 {
			set.Records[i].Handle += "\n" + text
		} else {
			set.Records = append(set.Records, record.Record{Value: value, Handle: text})
		}
	}
	set.Sort()
	return set
}

func encode(set *record.Set) rrset {
	rs := rrset{Name: set.Name.FQDN(), Type: set.Type, TTL: set.TTL}
	for _, r := range set.Records {
		rs.Data = append(rs.Data, strings.Split(cmp.Or(r.Handle, r.Value.ZoneFile(set.Type)), "\n")...)
	}
	return rs
}

func (z *zone) Info() provider.Info { return z.info }

func (z *zone) Read(ctx context.Context) ([]record.Set, error) {
	sets, err := z.list(ctx, url.Values{})
	if err == nil && len(sets) == 0 {
		return nil, errors.New("the reply of Google Cloud DNS lacks even the zone's name servers")
	}
	return sets, err
}

func (z *zone) Lookup(ctx context.Context, name record.Name) ([]record.Set, error) {
	return z.list(ctx, url.Values{"name": {name.FQDN()}})
}

func (z *zone) list(ctx context.Context, query url.Values) (sets []record.Set, err error) {
	for {
		var page struct {
			RRSets        []rrset
			NextPageToken string
		}
		if err := z.api.call(ctx, http.MethodGet, z.path+"/rrsets", query, nil, &page); err != nil {
			return nil, err
		}
		for _, rs := range page.RRSets {
			if set := rs.decode(); rs.Type != "SOA" && rs.Type != "DNSKEY" && len(set.Records) > 0 {
				sets = append(sets, set)
			}
		}
		if page.NextPageToken == "" {
			return record.Collect(sets), nil
		}
		query.Set("pageToken", page.NextPageToken)
	}
}

// change is applied whole or not at all, and only if each deletion matches its set exactly.
type change struct {
	ID        string  `json:"id,omitempty"`
	Deletions []rrset `json:"deletions,omitempty"`
	Additions []rrset `json:"additions,omitempty"`
}

func (z *zone) Apply(ctx context.Context, changes []record.Change) error {
	var sent, made change
	for _, c := range changes {
		if c.Old.Has(routed) {
			return provider.Refused("%s %s has a routing policy, which signpost cannot write; change it in Cloud DNS", c.Old.Name, c.Old.Type)
		}
		if c.Old != nil {
			sent.Deletions = append(sent.Deletions, encode(c.Old))
		}
		if c.New != nil {
			sent.Additions = append(sent.Additions, encode(c.New))
		}
	}
	if err := z.api.call(ctx, http.MethodPost, z.path+"/changes", nil, sent, &made); err != nil {
		return err
	}
	if made.ID == "" {
		return errors.New("the reply of Google Cloud DNS names no change")
	}
	stored := make([]record.Set, len(made.Additions))
	for i, rs := range made.Additions {
		stored[i] = rs.decode()
	}
	for _, c := range changes {
		if c.New == nil {
			continue
		}
		set := record.Lookup(stored, c.New.Name, c.New.Key)
		if set == nil || !set.Equal(*c.New) {
			return provider.NotStored("Google Cloud DNS stored %v, and %s was sent", set, c.New)
		}
		copy(c.New.Records, set.Records)
	}
	return nil
}
