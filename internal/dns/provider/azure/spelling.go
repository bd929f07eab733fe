package azure

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// recordSet is a set as either service returns it. Their fields differ only in letter case, which decoding ignores.
type recordSet struct {
	// Name is relative to the zone, and Type is like Microsoft.Network/dnszones/TXT.
	Name, Type, ETag string
	Properties       struct {
		TTL              uint32
		IsAutoRegistered bool
		TargetResource   struct{ ID string }

		CNAMERecord                                                                                 *value
		ARecords, AAAARecords, TXTRecords, MXRecords, SRVRecords, PTRRecords, NSRecords, CAARecords []value
	}
}

// value is one record. Only the fields of its type are set.
type value struct {
	IPv4       string `json:"ipv4Address,omitempty"`
	IPv6       string `json:"ipv6Address,omitempty"`
	CNAME      string `json:"cname,omitempty"`
	NS         string `json:"nsdname,omitempty"`
	PTR        string `json:"ptrdname,omitempty"`
	Preference *int   `json:"preference,omitempty"`
	Exchange   string `json:"exchange,omitempty"`
	Priority   *int   `json:"priority,omitempty"`
	Weight     *int   `json:"weight,omitempty"`
	Port       *int   `json:"port,omitempty"`
	Target     string `json:"target,omitempty"`
	Flags      *int   `json:"flags,omitempty"`
	Tag        string `json:"tag,omitempty"`
	// Value is a list of strings for TXT, and one string for CAA.
	Value json.RawMessage `json:"value,omitempty"`
}

// managedElsewhere stands for the values of an alias set, so that the set is seen and left alone.
const managedElsewhere record.Value = "(an alias to an Azure resource)"

func (rs recordSet) decode(zone record.Name) record.Set {
	p, name := rs.Properties, zone
	if rs.Name != "@" {
		name = record.StoredName(rs.Name + "." + string(zone))
	}
	set := record.NewSet(name, record.Type(strings.ToUpper(path.Base(rs.Type))), p.TTL)
	values := slices.Concat(p.ARecords, p.AAAARecords, p.TXTRecords, p.MXRecords, p.SRVRecords, p.PTRRecords, p.NSRecords, p.CAARecords)
	if p.CNAMERecord != nil {
		values = append(values, *p.CNAMERecord)
	}
	for _, v := range values {
		set.Records = append(set.Records, v.decode(set.Type))
	}
	if p.TargetResource.ID != "" {
		set.Records = []record.Record{{Value: managedElsewhere}}
	}
	set.Sort()
	return set
}

func (v value) decode(t record.Type) record.Record {
	number := func(n *int) int { return *cmp.Or(n, new(0)) }
	text := cmp.Or(v.IPv4, v.IPv6, v.CNAME, v.NS, v.PTR)
	switch t {
	case record.TXT:
		var parts []string
		_ = json.Unmarshal(v.Value, &parts) // anything else reads as empty text, and its handle keeps it
		// The handle keeps someone else's division into strings.
		return record.Record{Value: provider.LiteralText(strings.Join(parts, "")), Handle: string(v.Value)}
	case record.MX:
		text = fmt.Sprintf("%d %s", number(v.Preference), cmp.Or(v.Exchange, "."))
	case record.SRV:
		text = fmt.Sprintf("%d %d %d %s", number(v.Priority), number(v.Weight), number(v.Port), cmp.Or(v.Target, "."))
	case record.CAA:
		_ = json.Unmarshal(v.Value, &text) // as above
		text = fmt.Sprintf("%d %s %s", number(v.Flags), v.Tag, record.Value(text).ZoneFile(record.TXT))
	}
	return record.Record{Value: record.StoredValue(t, text)}
}

// encode is the body of a write.
func (d dialect) encode(set *record.Set) map[string]any {
	values := make([]value, len(set.Records))
	for i, r := range set.Records {
		values[i] = encodeValue(set.Type, r)
	}
	prefix := string(set.Type)
	if d == privateDialect || set.Type == record.CAA {
		prefix = strings.ToLower(prefix)
	}
	properties := map[string]any{d.ttlField: set.TTL}
	if set.Type == record.CNAME {
		properties[prefix+"Record"] = values[0]
	} else {
		properties[prefix+"Records"] = values
	}
	return map[string]any{"properties": properties}
}

func encodeValue(t record.Type, r record.Record) (v value) {
	rest := string(r.Value)
	word := func() (w string) {
		w, rest, _ = strings.Cut(rest, " ")
		return w
	}
	number := func() *int {
		n, _ := strconv.Atoi(word()) // a canonical value has a number here
		return &n
	}
	switch t {
	case record.A:
		v.IPv4 = rest
	case record.AAAA:
		v.IPv6 = rest
	case record.CNAME:
		v.CNAME = rest
	case record.NS:
		v.NS = rest
	case record.PTR:
		v.PTR = rest
	case record.MX:
		v = value{Preference: number(), Exchange: word()}
	case record.SRV:
		v = value{Priority: number(), Weight: number(), Port: number(), Target: word()}
	case record.CAA:
		v = value{Flags: number(), Tag: word()}
		v.Value, _ = json.Marshal(record.StoredValue(record.TXT, rest)) // strings always encode
	case record.TXT:
		if v.Value = json.RawMessage(r.Handle); r.Handle == "" {
			v.Value, _ = json.Marshal(textStrings(rest)) // likewise
		}
	}
	return v
}

// textStrings cuts text into strings of at most 255 bytes. JSON cannot carry half a character, so it cuts between them.
func textStrings(text string) (parts []string) {
	const limit = 255
	for len(text) > limit {
		end := limit
		for end > limit-utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end--
		}
		parts, text = append(parts, text[:end]), text[end:]
	}
	return append(parts, text)
}
