package record

import (
	"strings"
	"testing"

	"github.com/miekg/dns"
)

func TestNamesAsPeopleWriteThemHaveOneSpelling(t *testing.T) {
	label := strings.Repeat("a", MaxLabel)
	for text, want := range map[string]Name{
		" App.Example.COM. ":    "app.example.com",
		"BÜCHER.example":        "xn--bcher-kva.example",
		"XN--BCHER-KVA.example": "xn--bcher-kva.example",
		"*.bücher.example.":     "*.xn--bcher-kva.example",
		"app。example。com":       "app.example.com",
		"_sip._tcp.example.com": "_sip._tcp.example.com",
		label + ".example.com":  Name(label + ".example.com"),
	} {
		if got, err := ParseName(text); got != want || err != nil {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestBadNamesAreRefusedWithTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"":                                       "no domain",
		".bad.example.com":                       "empty label",
		strings.Repeat("a", 64) + ".example.com": "64 characters",
		strings.Repeat("a.", 127) + "com":        "limit is 253",
		"https://app.example.com":                "not a URL",
		"192.0.2.1":                              "an address",
		"a*.example.com":                         "whole first label",
		"a.*.example.com":                        "whole first label",
		"-a.example.com":                         "hyphen",
		"a b.example.com":                        "' '",
	} {
		if _, err := ParseName(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gives %v, want an error about %q", text, err, cause)
		}
	}
}

func TestValuesHaveOneSpelling(t *testing.T) {
	for _, c := range []struct {
		t    Type
		text string
		want Value
	}{
		{AAAA, "2001:0DB8:0:0:0:0:0:1", "2001:db8::1"},
		{CNAME, "Edge.Example.NET.", "edge.example.net"},
		{MX, "010  Mail.example.com.", "10 mail.example.com"},
		{MX, "0 .", "0 ."},
		{SRV, "0 5 443 Host.example.com.", "0 5 443 host.example.com"},
		{CAA, "0 ISSUE letsencrypt.org", `0 issue "letsencrypt.org"`},
		{HTTPS, "1 . port=8443 alpn=h2", `1 . alpn="h2" port="8443"`},
		{TXT, `v=spf1 -all`, `v=spf1 -all`},
		{TXT, `"v=spf1" " -all"`, `v=spf1 -all`},
		{TXT, `"say \"hi\" \195\188"`, `say "hi" ü`},
		{TXT, `"half quoted`, `"half quoted`},
		{A, "2001:db8::1", ""},
		{A, "192.0.2.256", ""},
		{CNAME, "*.example.com", ""},
		{MX, "mail.example.com", ""},
		{SRV, "0 5 70000 host.example.com", ""},
		{HTTPS, "1 . alpn=h2\nevil 0 IN A 192.0.2.1", ""},
		{TXT, strings.Repeat("x", MaxValue+1), ""},
	} {
		if got, err := ParseValue(c.t, c.text); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s %.50q gives %q, %v; want %q", c.t, c.text, got, err, c.want)
		}
	}
}

func TestDiffDeletesFirstAndKeepsHandlesOfValuesThatStay(t *testing.T) {
	txt := NewSet("a.example.com", TXT, 60, "stays", "goes")
	txt.Records[1].Handle = "id-1"
	before := []Set{txt, NewSet("b.example.com", A, 60, "192.0.2.1")}
	after := []Set{NewSet("b.example.com", CNAME, 60, "edge.example.net"), NewSet("a.example.com", TXT, 60, "stays", "new")}
	changes := Diff(before, after)
	if len(changes) != 3 || changes[0].Action() != "delete" {
		t.Fatalf("changes: %v", changes)
	}
	if r, _ := changes[2].New.Find("stays"); r.Handle != "id-1" {
		t.Errorf("the handle is %q", r.Handle)
	}
	for _, c := range changes {
		before = c.Apply(before)
	}
	if rest := Diff(before, after); len(rest) > 0 {
		t.Errorf("still to do: %v", rest)
	}
}

func FuzzName(f *testing.F) {
	for _, seed := range []string{"App.example.com.", "*.bücher.example", "a..b", "ß.ǆ"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		name, err := ParseName(text)
		if err != nil {
			return
		}
		if again, err := ParseName(name.FQDN()); again != name {
			t.Errorf("%q gives %q and then %q, %v", text, name, again, err)
		}
		if _, ok := dns.IsDomainName(name.FQDN()); !ok {
			t.Errorf("%q gives %q, which the DNS cannot hold", text, name)
		}
	})
}

// What is written to a zone must read back the same, or it would be written for ever.
func FuzzValue(f *testing.F) {
	for i, seed := range []string{"192.0.2.1", "::1", "a.example.", `"a\"" "b"`, "10 a.b", "1 2 3 .", `0 issue "a; b"`, "a.b", "a.b", `1 . alpn="h2,h3"`} {
		f.Add(uint8(i), seed)
	}
	f.Fuzz(func(t *testing.T, n uint8, text string) {
		typ := Types()[int(n)%len(Types())]
		v, err := ParseValue(typ, text)
		if again := StoredValue(typ, v.ZoneFile(typ)); err == nil && again != v {
			t.Errorf("%s %q gives %q and then %q", typ, text, v, again)
		}
	})
}
