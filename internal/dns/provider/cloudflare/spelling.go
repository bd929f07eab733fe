package cloudflare

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// autoTTL is the TTL that means "automatic".
const autoTTL = 1

// readOnly is the handle of a record that another Cloudflare product manages. It is no id, so it cannot be used to change the record.
const readOnly = "read-only"

// apiRecord is one value as the API returns it.
type apiRecord struct {
	ID, Name, Content, Comment string
	Type                       record.Type
	TTL                        uint32
	Proxied                    bool
	Priority                   uint16
	Tags                       []string
	Meta                       struct {
		ReadOnly bool `json:"read_only"`
	}
	// Data has other fields for each type, so it is decoded only for those that we know.
	Data json.RawMessage
}

func (r apiRecord) id() string { return r.ID }

// data is the structured form of SRV, CAA, HTTPS and SVCB values.
type data struct {
	Priority *uint16 `json:"priority,omitempty"`
	Weight   *uint16 `json:"weight,omitempty"`
	Port     *uint16 `json:"port,omitempty"`
	Flags    *uint16 `json:"flags,omitempty"`
	Target   string  `json:"target,omitempty"`
	Tag      string  `json:"tag,omitempty"`
	Value    *string `json:"value,omitempty"`
}

// naptrData is apart from data because its flags are text.
type naptrData struct {
	Order       uint16 `json:"order"`
	Preference  uint16 `json:"preference"`
	Flags       string `json:"flags"`
	Service     string `json:"service"`
	Regex       string `json:"regex"`
	Replacement string `json:"replacement"`
}

func (n naptrData) text() string {
	quoted := func(s string) string { return record.Value(s).ZoneFile(record.TXT) }
	return fmt.Sprintf("%d %d %s %s %s %s", n.Order, n.Preference, quoted(n.Flags), quoted(n.Service), quoted(n.Regex), cmp.Or(n.Replacement, "."))
}

func (r apiRecord) set() record.Set {
	set := record.Set{
		Name: record.ShownName(r.Name), Key: record.Key{Type: r.Type}, TTL: r.TTL, Proxied: r.Proxied,
		Records: []record.Record{{Value: record.StoredValue(r.Type, r.text()), Comment: r.Comment, Handle: r.ID}},
	}
	if r.Meta.ReadOnly {
		set.Records[0].Handle = readOnly
	}
	if len(r.Tags) > 0 {
		set.Tags = slices.Sorted(slices.Values(r.Tags))
	}
	return set
}

// text is the value in zone-file form.
func (r apiRecord) text() string {
	if n := (naptrData{}); r.Type == record.NAPTR && json.Unmarshal(r.Data, &n) == nil && n != (naptrData{}) {
		return n.text()
	}
	var d data
	if r.Type == record.SRV || r.Type == record.CAA || r.Type == record.HTTPS || r.Type == record.SVCB {
		_ = json.Unmarshal(r.Data, &d) // without data, the content says the same
	}
	switch {
	case r.Type == record.SRV && d.Target != "":
		return fmt.Sprintf("%d %d %d %s", orZero(d.Priority), orZero(d.Weight), orZero(d.Port), d.Target)
	case r.Type == record.CAA && d.Tag != "":
		return fmt.Sprintf("%d %s %s", orZero(d.Flags), d.Tag, record.Value(orZero(d.Value)).ZoneFile(record.TXT))
	case (r.Type == record.HTTPS || r.Type == record.SVCB) && d.Target != "":
		return fmt.Sprintf("%d %s %s", orZero(d.Priority), d.Target, orZero(d.Value))
	case r.Type == record.MX || r.Type == record.SRV:
		return fmt.Sprintf("%d %s", r.Priority, cmp.Or(r.Content, "."))
	}
	return r.Content
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// fields is one operation of a batch. A patch changes only the fields that it has.
type fields struct {
	ID       string      `json:"id,omitempty"`
	Name     record.Name `json:"name,omitempty"`
	Type     record.Type `json:"type,omitempty"`
	Content  *string     `json:"content,omitempty"`
	Priority *uint16     `json:"priority,omitempty"`
	Data     any         `json:"data,omitempty"`
	TTL      uint32      `json:"ttl,omitempty"`
	Proxied  *bool       `json:"proxied,omitempty"`
	Comment  *string     `json:"comment,omitempty"`
	Tags     *[]string   `json:"tags,omitempty"`
}

// setValue spells a canonical value as the API wants it.
func (f *fields) setValue(t record.Type, v record.Value) {
	rest := string(v)
	word := func() (w string) {
		w, rest, _ = strings.Cut(rest, " ")
		return w
	}
	number := func() *uint16 {
		n, _ := strconv.ParseUint(word(), 10, 16) // a canonical value has a number here
		return new(uint16(n))
	}
	switch t {
	case record.TXT:
		f.Content = new(v.ZoneFile(t))
	case record.MX:
		f.Priority, f.Content = number(), &rest
	case record.SRV:
		f.Data = &data{Priority: number(), Weight: number(), Port: number(), Target: word()}
	case record.CAA:
		caa := &data{Flags: number(), Tag: word()}
		caa.Value = new(string(record.StoredValue(record.TXT, rest)))
		f.Data = caa
	case record.TLSA:
		f.Data = map[string]any{"usage": number(), "selector": number(), "matching_type": number(), "certificate": word()}
	case record.SSHFP:
		f.Data = map[string]any{"algorithm": number(), "type": number(), "fingerprint": word()}
	case record.DS:
		f.Data = map[string]any{"key_tag": number(), "algorithm": number(), "digest_type": number(), "digest": word()}
	case record.NAPTR:
		text := v.Fields()
		f.Data = naptrData{*number(), *number(), text[2], text[3], text[4], text[5]}
	case record.HTTPS, record.SVCB:
		f.Data = &data{Priority: number(), Target: word(), Value: &rest}
	default:
		f.Content = &rest
	}
}
