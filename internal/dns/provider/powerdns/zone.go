package powerdns

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// typeAlias is PowerDNS's flattened CNAME. It is read as a CNAME, so that it
// counts as directing the name's traffic.
const typeAlias = "ALIAS"

type rrset struct {
	Name       string  `json:"name"`
	Type       string  `json:"type"`
	TTL        uint32  `json:"ttl"`
	ChangeType string  `json:"changetype,omitempty"`
	Records    []entry `json:"records"`
	// Comments are left out, which tells the server to keep them.
}

type entry struct {
	Content  string `json:"content"`
	Disabled bool   `json:"disabled"`
}

// setKey is a set's name and type as the server spells the type.
type setKey struct {
	name   record.Name
	rrType string
}

type zone struct {
	api  *Provider
	name record.Name
	id   string
	url  *url.URL
	// hidden is what the last listing of the whole zone showed beside the sets that Read returns.
	hidden
	// lookedUp says that a name has been read since then, so hidden may be out of date.
	lookedUp bool
}

type hidden struct {
	// disabled records must be sent along, since a write replaces a whole set.
	disabled map[setKey][]entry
	// scripted has the names where a LUA record gives addresses.
	scripted map[record.Name]bool
	// keepsSerial says that the zone has secondaries, and that the server does not raise its serial on a write.
	keepsSerial bool
}

// listing is a zone as the API returns it.
type listing struct {
	Kind       string
	SerialRule string `json:"soa_edit_api"`
	RRSets     []rrset
}

func (l listing) hidden() hidden {
	h := hidden{
		disabled: map[setKey][]entry{}, scripted: map[record.Name]bool{},
		keepsSerial: (l.Kind == "Master" || l.Kind == "Primary") && l.SerialRule == "",
	}
	for _, rs := range l.RRSets {
		for _, e := range rs.Records {
			answers, _, _ := strings.Cut(e.Content, " ")
			if e.Disabled {
				at := setKey{record.StoredName(rs.Name), rs.Type}
				h.disabled[at] = append(h.disabled[at], e)
			} else if rs.Type == "LUA" && record.Type(strings.ToUpper(answers)).Directs() {
				h.scripted[record.StoredName(rs.Name)] = true
			}
		}
	}
	return h
}

func (z *zone) Info() provider.Info { return provider.Info{Name: z.name, ID: z.id, Caps: Caps()} }

func (z *zone) Read(ctx context.Context) ([]record.Set, error) {
	listed, err := z.listAll(ctx)
	if err != nil {
		return nil, err
	}
	return decode(listed), nil
}

func (z *zone) listAll(ctx context.Context) ([]rrset, error) {
	l, err := z.list(ctx, nil)
	if err == nil {
		z.hidden, z.lookedUp = l.hidden(), false
	}
	return l.RRSets, err
}

func (z *zone) Lookup(ctx context.Context, name record.Name) ([]record.Set, error) {
	z.lookedUp = true
	l, err := z.list(ctx, url.Values{"rrset_name": {name.FQDN()}})
	// Servers before 4.6 ignore the filter.
	return slices.DeleteFunc(decode(l.RRSets), func(s record.Set) bool { return s.Name != name }), err
}

func (z *zone) list(ctx context.Context, query url.Values) (l listing, err error) {
	if err = z.api.get(ctx, z.url, query, &l); err == nil && l.RRSets == nil {
		err = errors.New("the reply of PowerDNS has no list of record sets")
	}
	return l, err
}

// nextSOA is the zone's SOA record with its serial raised by one.
func (z *zone) nextSOA(ctx context.Context) (rrset, error) {
	l, err := z.list(ctx, url.Values{"rrset_name": {z.name.FQDN()}})
	if err != nil {
		return rrset{}, err
	}
	for _, rs := range l.RRSets {
		if rs.Type != "SOA" || len(rs.Records) != 1 {
			continue
		}
		const serialField, fieldCount = 2, 7
		if fields := strings.Fields(rs.Records[0].Content); len(fields) == fieldCount {
			serial, err := strconv.ParseUint(fields[serialField], 10, 32)
			fields[serialField] = fmt.Sprint(max(uint32(serial)+1, 1))
			rs.ChangeType, rs.Records[0].Content = "REPLACE", strings.Join(fields, " ")
			return rs, err
		}
	}
	return rrset{}, errors.New("the zone has no valid SOA record, whose serial would tell its secondaries of a change")
}

func decode(listed []rrset) []record.Set {
	sets := make([]record.Set, 0, len(listed))
	for _, rs := range listed {
		set := record.Set{Name: record.StoredName(rs.Name), Key: record.Key{Type: record.Type(rs.Type)}, TTL: rs.TTL}
		switch rs.Type {
		case "SOA", "RRSIG", "NSEC", "NSEC3", "NSEC3PARAM", "DNSKEY":
			continue
		case typeAlias:
			set.Type, set.Extra = record.CNAME, aliasExtra()
		}
		for _, e := range rs.Records {
			if e.Disabled {
				continue
			}
			r := record.Record{Value: record.StoredValue(set.Type, e.Content)}
			if spell(set.Type, r.Value) != e.Content {
				r.Handle = e.Content
			}
			set.Records = append(set.Records, r)
		}
		if len(set.Records) > 0 {
			sets = append(sets, set)
		}
	}
	return record.Collect(sets)
}

func aliasExtra() *record.Extra { return &record.Extra{Alias: record.Alias{On: record.Some(true)}} }

// Adjust makes an ALIAS of a CNAME that is at the apex or asks to be one.
func (z *zone) Adjust(_ context.Context, wishes []record.Wish) ([]provider.Adjusted, error) {
	adjusted := make([]provider.Adjusted, len(wishes))
	for i, w := range wishes {
		alias := w.Type == record.CNAME && (w.Name == z.name || w.Extra.OrZero().Alias.On.Value)
		if w.Extra = nil; alias {
			w.Extra = aliasExtra()
		}
		adjusted[i].Wishes = []record.Wish{w}
	}
	return adjusted, nil
}

func keyOf(s *record.Set) setKey {
	if s.Type == record.CNAME && s.Extra.OrZero().Alias.On.Value {
		return setKey{s.Name, typeAlias}
	}
	return setKey{s.Name, string(s.Type)}
}

func (z *zone) Apply(ctx context.Context, changes []record.Change) error {
	// Servers before 5.0 show disabled records only in a listing of the whole zone.
	if z.lookedUp {
		if _, err := z.listAll(ctx); err != nil {
			return err
		}
	}
	var sets []rrset
	for _, c := range changes {
		if c.Old == nil && c.New.Type.Directs() && z.scripted[c.New.Name] {
			return provider.Refused("a LUA record that signpost did not make gives the addresses of %s; delete it, or use another name", c.New.Name)
		}
		if c.Old != nil && (c.New == nil || keyOf(c.Old) != keyOf(c.New)) {
			sets = append(sets, z.replace(c.Old, nil))
		}
		if c.New != nil {
			sets = append(sets, z.replace(c.New, c.New.Records))
		}
	}
	if z.keepsSerial {
		soa, err := z.nextSOA(ctx)
		if err != nil {
			return err
		}
		sets = append(sets, soa)
	}
	return z.api.patch(ctx, z.url, sets)
}

// replace makes records the enabled ones of the set.
func (z *zone) replace(s *record.Set, records []record.Record) rrset {
	at := keyOf(s)
	rs := rrset{Name: s.Name.FQDN(), Type: at.rrType, TTL: s.TTL, ChangeType: "REPLACE", Records: []entry{}}
	for _, r := range records {
		if r.Handle == "" {
			r.Handle = spell(s.Type, r.Value)
		}
		rs.Records = append(rs.Records, entry{Content: r.Handle})
	}
	for _, e := range z.disabled[at] {
		// The server refuses a value twice, so a wanted value that was disabled is enabled.
		value := record.StoredValue(s.Type, e.Content)
		if !slices.ContainsFunc(records, func(r record.Record) bool { return r.Value == value }) {
			rs.Records = append(rs.Records, e)
		}
	}
	if len(rs.Records) == 0 {
		rs.ChangeType = "DELETE"
	}
	return rs
}

var bareParam = regexp.MustCompile(` (mandatory|alpn|port|ipv4hint|ipv6hint)="([^" ]*)"`)

// spell writes a value as the server prints it, since it refuses any other spelling.
func spell(t record.Type, v record.Value) string {
	text := v.ZoneFile(t)
	if t == record.HTTPS || t == record.SVCB {
		text = strings.Replace(bareParam.ReplaceAllString(text, " $1=$2"), ` no-default-alpn=""`, " no-default-alpn", 1)
	}
	return text
}

// bodyBytes is an upper bound on a change's size as JSON, where a byte may take six.
func bodyBytes(c record.Change) int {
	s := c.Subject()
	size := 2 * (len(s.Name) + 80)
	for _, r := range s.Records {
		size += 6*len(r.Value) + 40
	}
	return size
}
