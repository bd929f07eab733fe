package wire

import (
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

func FuzzAValueSurvivesTheWire(f *testing.F) {
	for rrType, text := range map[record.Type]string{
		record.A: "192.0.2.1", record.AAAA: "2001:DB8::1", record.CNAME: "Edge.example.net.", record.MX: "0 .",
		record.SRV: "0 5 443 a.example.net", record.CAA: `0 issue "ca.example.net; id=1"`, record.HTTPS: "1 . port=8443 alpn=h2,h3",
		record.TXT: strings.Repeat("x", 254) + `"\065` + "ü\x00", record.NS: "ns.example.net", record.PTR: "a.example.net",
	} {
		f.Add(string(rrType), text)
	}
	f.Add("SVCB", "1 dot.example.net port=853 alpn=dot")
	f.Add("TLSA", "3 0 0 "+strings.Repeat("Ab", 700))
	f.Add("SSHFP", "4 1 "+strings.Repeat("Ab", 20))
	f.Add("DS", "2371 13 2 "+strings.Repeat("Ab", 32))
	f.Add("NAPTR", `1 2 "u" "E2U+sip" "!^(.*) \"ü;$!sip:\\1@example.com!" .`)
	f.Add("CNAME", "1.0/25.2.0.192.in-addr.arpa")
	f.Add("AAAA", "::ffff:192.0.2.1")
	f.Add("CAA", `0 iodef "a\\b \"c\" ü"`)
	f.Fuzz(func(t *testing.T, typeName, text string) {
		rrType := record.Type(typeName)
		value, err := record.ParseValue(rrType, text)
		if err != nil {
			return
		}
		rr, err := RR(dns.RR_Header{Name: "a.example.com.", Class: dns.ClassINET}, rrType, value)
		if err != nil {
			return
		}
		packed, err := (&dns.Msg{Answer: []dns.RR{rr}}).Pack()
		if err != nil {
			return
		}
		var received dns.Msg
		if err := received.Unpack(packed); err != nil {
			t.Fatalf("%s %q does not unpack: %v", rrType, value, err)
		}
		if got := Datum(received.Answer[0]); got != (record.Datum{Type: rrType, Value: value}) {
			t.Fatalf("sent %s %q, received %s %q", rrType, value, got.Type, got.Value)
		}
	})
}
