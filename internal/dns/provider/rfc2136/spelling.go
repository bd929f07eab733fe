package rfc2136

import (
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/provider/wire"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Servers compare prerequisites byte for byte, and others may have stored a
// value in another spelling than ours: text cut at other places, or a host in
// capitals. A record's Handle therefore lists its stored spellings, each as
// the data in hexadecimal, with "" for our own.

const spellingSeparator = " "

func joinSpellings(spellings []string) string { return strings.Join(spellings, spellingSeparator) }

// spellingOf is "" if rr is what we would write for d, or of a type that we never write.
func spellingOf(rr dns.RR, d record.Datum) string {
	switch rr := rr.(type) {
	case *dns.A, *dns.AAAA:
		return ""
	case *dns.TXT:
		if len(rr.Txt) == 1 {
			return ""
		}
	case *dns.CNAME:
		if strings.TrimSuffix(rr.Target, ".") == string(d.Value) {
			return ""
		}
	}
	if !slices.Contains(record.Types(), d.Type) {
		return ""
	}
	stored := hexData(rr)
	if ours, err := wire.RR(*rr.Header(), d.Type, d.Value); err == nil && hexData(ours) == stored {
		return ""
	}
	return stored
}

func hexData(rr dns.RR) string {
	var raw dns.RFC3597
	if err := raw.ToRFC3597(rr); err != nil {
		return ""
	}
	return raw.Rdata
}

// appendSpellings appends r as the server stores it.
func appendSpellings(rrs []dns.RR, h dns.RR_Header, t record.Type, r record.Record) ([]dns.RR, error) {
	h.Rrtype = wire.Code(t)
	for spelling := range strings.SplitSeq(r.Handle, spellingSeparator) {
		if spelling != "" {
			rrs = append(rrs, &dns.RFC3597{Hdr: h, Rdata: spelling})
			continue
		}
		rr, err := wire.RR(h, t, r.Value)
		if err != nil {
			return nil, err
		}
		rrs = append(rrs, rr)
	}
	return rrs, nil
}
