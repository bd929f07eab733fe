// Package wire converts between canonical values and DNS resource records,
// for the providers that speak the DNS protocol itself.
package wire

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Code is the number of a record type, or 0 for one without a name.
func Code(t record.Type) uint16 { return dns.StringToType[string(t)] }

// RR builds the record of type t with value v. The header's type is filled in.
// The common types avoid the zone-file parser, which is a hundred times slower.
func RR(h dns.RR_Header, t record.Type, v record.Value) (dns.RR, error) {
	h.Rrtype = Code(t)
	switch t {
	case record.A, record.AAAA:
		addr, err := netip.ParseAddr(string(v))
		if err != nil || addr.Is4() != (t == record.A) {
			return nil, fmt.Errorf("%q is not a valid %s value", v, t)
		}
		if t == record.A {
			return &dns.A{Hdr: h, A: addr.AsSlice()}, nil
		}
		return &dns.AAAA{Hdr: h, AAAA: addr.AsSlice()}, nil
	case record.CNAME:
		return &dns.CNAME{Hdr: h, Target: dns.Fqdn(string(v))}, nil
	case record.TXT:
		chunks := v.Chunks()
		for i, chunk := range chunks {
			chunks[i] = Escape(chunk)
		}
		return &dns.TXT{Hdr: h, Txt: chunks}, nil
	}
	rr, err := dns.NewRR(". 0 IN " + string(t) + " " + v.ZoneFile(t))
	if err != nil || rr == nil {
		return nil, fmt.Errorf("%.80q is not a valid %s value", v, t)
	}
	*rr.Header() = h
	return rr, nil
}

// Escape makes the DNS library send text byte for byte.
func Escape(text string) string { return strings.ReplaceAll(text, `\`, `\\`) }

// Datum is the type and canonical value of a record that came over the wire.
func Datum(rr dns.RR) record.Datum {
	if caa, ok := rr.(*dns.CAA); ok {
		// The library unpacks this value as it is, and prints it as if it were escaped.
		rr = &dns.CAA{Hdr: caa.Hdr, Flag: caa.Flag, Tag: caa.Tag, Value: Escape(caa.Value)}
	}
	switch rr := rr.(type) {
	case *dns.A:
		return record.Datum{Type: record.A, Value: record.Value(rr.A.String())}
	case *dns.TXT:
		text := strings.Join(rr.Txt, "")
		if strings.Contains(text, `\`) {
			return record.Datum{Type: record.TXT, Value: record.StoredValue(record.TXT, `"`+text+`"`)}
		}
		return record.Datum{Type: record.TXT, Value: record.Value(text)}
	case *dns.CNAME:
		return record.Datum{Type: record.CNAME, Value: record.StoredValue(record.CNAME, rr.Target)}
	}
	t := record.Type(dns.Type(rr.Header().Rrtype).String())
	// The text form is name, TTL, class, type and data, with tabs between.
	fields := strings.SplitN(rr.String(), "\t", 5)
	return record.Datum{Type: t, Value: record.StoredValue(t, fields[len(fields)-1])}
}
