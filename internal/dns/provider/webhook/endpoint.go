package webhook

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// endpoint is a record set on the wire.
type endpoint struct {
	Name       string            `json:"dnsName,omitempty"`
	Targets    []string          `json:"targets,omitempty"`
	Type       string            `json:"recordType,omitempty"`
	ID         string            `json:"setIdentifier,omitempty"`
	TTL        uint32            `json:"recordTTL,omitempty"`
	Labels     map[string]string `json:"labels,omitempty"`
	Properties []property        `json:"providerSpecific,omitempty"`
}

type property struct {
	Name  string `json:"name,omitempty"`
	Value string `json:"value,omitempty"`
}

// batch is the body of a write. UpdateOld[i] pairs with UpdateNew[i].
type batch struct {
	Create    []endpoint `json:"create,omitempty"`
	UpdateOld []endpoint `json:"updateOld,omitempty"`
	UpdateNew []endpoint `json:"updateNew,omitempty"`
	Delete    []endpoint `json:"delete,omitempty"`
}

// setKey identifies a record set.
type setKey struct {
	name record.Name
	record.Key
}

func keyOf(s *record.Set) setKey { return setKey{s.Name, s.Key} }

func (e endpoint) key() setKey {
	return setKey{record.ShownName(e.Name), record.Key{Type: record.Type(strings.ToUpper(e.Type)), ID: e.ID}}
}

// set reads an endpoint. One without a TTL has the default, so that a backend
// that keeps none is not written to for ever.
func (e endpoint) set() record.Set {
	at := e.key()
	s := record.Set{Name: at.name, Key: at.Key, TTL: cmp.Or(e.TTL, defaultTTL)}
	for _, target := range e.Targets {
		r := record.Record{Value: record.StoredValue(s.Type, target)}
		// A sidecar may list a mark without quotes, but like external-dns's it must go back in them.
		if (target != spell(s.Type, r.Value) || s.Type == record.TXT) && !mark.Resembles(string(r.Value)) {
			r.Handle = target
		}
		s.Records = append(s.Records, r)
	}
	s.Sort()
	if len(e.Properties) > 0 {
		s.Extra = &record.Extra{Properties: map[string]string{}}
		for _, p := range e.Properties {
			s.Extra.Properties[p.Name] = p.Value
		}
	}
	return s
}

func endpointOf(s *record.Set, quoteText bool) endpoint {
	e := endpoint{Name: string(s.Name), Type: string(s.Type), ID: s.ID, TTL: s.TTL}
	for _, r := range s.Records {
		text := spell(s.Type, r.Value)
		if quoteText && s.Type == record.TXT {
			text = r.Value.ZoneFile(record.TXT)
		}
		e.Targets = append(e.Targets, cmp.Or(r.Handle, text))
	}
	properties := s.Extra.OrZero().Properties
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		e.Properties = append(e.Properties, property{name, properties[name]})
	}
	return e
}

// spell writes a value as external-dns does: hosts without a final dot, except in SRV and NAPTR,
// and text as it is. Marks are quoted, and so is text that would otherwise be read as quoted.
func spell(t record.Type, v record.Value) string {
	switch t {
	case record.TXT:
		if v == "" || mark.Resembles(string(v)) || record.StoredValue(t, string(v)) != v {
			return v.ZoneFile(t)
		}
		return string(v)
	case record.CNAME, record.NS, record.PTR, record.MX:
		return string(v)
	}
	return v.ZoneFile(t)
}
