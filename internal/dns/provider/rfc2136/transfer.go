package rfc2136

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/wire"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// MaxRecords is the largest zone that is read.
const MaxRecords = 2_000_000

// bindSigningState is the private type in which BIND notes how far signing has come.
const bindSigningState = 65534

// Read implements provider.Zone.
func (z *zone) Read(ctx context.Context) ([]record.Set, error) {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.readAt = time.Time{}
	t := transfer{zone: z.name, from: z.connection.endpoint}
	if err := z.connection.askMany(ctx, new(dns.Msg).SetAxfr(z.name.FQDN()), t.take); err != nil {
		return nil, err
	}
	sets := collect(t.parts)
	z.types = make(map[record.Name]typeSet, len(sets))
	for _, set := range sets {
		z.types[set.Name] |= bitOf(set.Type)
	}
	z.serial, z.readAt = t.serial, time.Now()
	z.transfers++
	return sets, nil
}

// transfer gathers the messages of one AXFR, which is whole only once its SOA has come again.
type transfer struct {
	zone    record.Name
	from    endpoint
	records int
	serial  uint32
	parts   []record.Set
}

func (t *transfer) take(m *dns.Msg) (done bool, err error) {
	if m.Rcode != dns.RcodeSuccess || len(m.Answer) == 0 {
		return false, t.from.refusal(m, "the transfer of "+string(t.zone), "to transfer it")
	}
	for i, rr := range m.Answer {
		t.records++
		name := record.StoredName(rr.Header().Name)
		soa, isSOA := rr.(*dns.SOA)
		isSOA = isSOA && name == t.zone
		switch {
		case t.records > MaxRecords:
			return false, fault.NeedsPerson(provider.ReasonAccessDenied, "zone %s has more than %d records", t.zone, MaxRecords)
		case isSOA && t.records == 1:
			t.serial = soa.Serial
		case isSOA && soa.Serial == t.serial && i == len(m.Answer)-1:
			return true, nil
		case isSOA || t.records == 1:
			return false, fmt.Errorf("the transfer of %s from %s does not begin and end with the same SOA", t.zone, t.from)
		case !isServerMaintained(rr.Header().Rrtype) && name.In(t.zone):
			d := wire.Datum(rr)
			t.parts = append(t.parts, record.Set{Name: name, Key: record.Key{Type: d.Type}, TTL: rr.Header().Ttl,
				Records: []record.Record{{Value: d.Value, Handle: spellingOf(rr, d)}}})
		}
	}
	return false, nil
}

func isServerMaintained(code uint16) bool {
	switch code {
	case dns.TypeSOA, dns.TypeRRSIG, dns.TypeNSEC, dns.TypeNSEC3, dns.TypeNSEC3PARAM, dns.TypeDNSKEY,
		dns.TypeCDS, dns.TypeCDNSKEY, dns.TypeZONEMD, bindSigningState:
		return true
	}
	return false
}

// collect merges single records into sets. Where a set holds one value in
// several spellings, its record gets them all: a prerequisite must list each.
func collect(parts []record.Set) []record.Set {
	type place struct {
		name record.Name
		record.Datum
	}
	placeOf := func(part record.Set) place {
		return place{part.Name, record.Datum{Type: part.Type, Value: part.Records[0].Value}}
	}
	odd := map[place][]string{}
	for _, part := range parts {
		if part.Records[0].Handle != "" {
			odd[placeOf(part)] = nil
		}
	}
	if len(odd) == 0 {
		return record.Collect(parts)
	}
	for _, part := range parts {
		if spellings, ok := odd[placeOf(part)]; ok {
			odd[placeOf(part)] = append(spellings, part.Records[0].Handle)
		}
	}
	for _, part := range parts {
		part.Records[0].Handle = joinSpellings(slices.Compact(slices.Sorted(slices.Values(odd[placeOf(part)]))))
	}
	return record.Collect(parts)
}
