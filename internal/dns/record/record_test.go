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
		"0/25.example.com":                       "'/'",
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
		{SVCB, "1 DoT.example.net. port=853 alpn=dot", `1 dot.example.net alpn="dot" port="853"`},
		{TLSA, "3 1 1 " + strings.Repeat("0C72AC70 ", 8), Value("3 1 1 " + strings.Repeat("0c72ac70", 8))},
		{SSHFP, "4 1 " + strings.Repeat("Ab:", 19) + "Ab", Value("4 1 " + strings.Repeat("ab", 20))},
		{DS, "02371 13 99 AB CD", "2371 13 99 abcd"},
		{NAPTR, `100 10 S SIP+D2U "" _SIP._udp.example.com.`, `100 10 "S" "SIP+D2U" "" _sip._udp.example.com`},
		{NAPTR, `1 2 "u" "E2U+sip" "!^(.*) ;$!sip:\\1@example.com!" .`, `1 2 "u" "E2U+sip" "!^(.*) ;$!sip:\\1@example.com!" .`},
		{CNAME, "1.0/25.2.0.192.in-addr.arpa.", "1.0/25.2.0.192.in-addr.arpa"},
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

func TestPastedValuesGiveTheRecordThatWasMeant(t *testing.T) {
	digest := strings.Repeat("ab", 32)
	for _, c := range []struct {
		t          Type
		text, want string
	}{
		{TXT, "( \"v=DKIM1; k=rsa; \"\n\t  \"p=MIIB\" )  ; ----- DKIM key mail for example.com\n", "v=DKIM1; k=rsa; p=MIIB"},
		{TXT, "\"v=spf1 \"\n\"-all\"\n", "v=spf1 -all"},
		{TXT, "v=spf1 -all\n", "v=spf1 -all"},
		{TXT, `v=DMARC1\; p=none`, "v=DMARC1; p=none"},
		{TXT, `"(a) ; b"`, "(a) ; b"},
		{TXT, `(a) ; it's "b"`, `(a) ; it's "b"`},
		{CAA, `0 issue "ca.example; id=1" ; ours`, `0 issue "ca.example; id=1"`},
		{CAA, `0 issue ca.example; id=1`, `0 issue "ca.example; id=1"`},
		{MX, "10\u00a0mail.example.com. ; primary", "10 mail.example.com"},
		{DS, "2371 13 2 (\n\t" + digest[:40] + "\n\t" + digest[40:] + " ) ; KSK", "2371 13 2 " + digest},
	} {
		if got, err := ParseValue(c.t, c.text); string(got) != c.want {
			t.Errorf("%s %q gives %q, %v; want %q", c.t, c.text, got, err, c.want)
		}
	}
}

func TestBadPastesAreRefusedWithTheCause(t *testing.T) {
	for _, c := range []struct {
		t           Type
		text, cause string
	}{
		{TXT, "example.com.\t300\tIN\tTXT\t\"v=spf1 -all\"", "whole record"},
		{TXT, `mail._domainkey IN TXT ( "v=DKIM1" )`, "whole record"},
		{TXT, `example.com descriptive text "v=spf1 -all"`, "whole record"},
		{MX, "example.com mail is handled by 10 mail.example.com.", "whole record"},
		{TXT, `"half quoted`, "do not pair up"},
		{TXT, `"v=DKIM1"; k=rsa`, "outside them"},
		{TXT, `v=DKIM1; p=AAAA" "BBBB`, "first quote is missing"},
		{TXT, "v=DKIM1; p=AAAA\nBBBB", "spans lines"},
		{TXT, "“v=spf1 -all”", "curly quotes"},
		{CAA, "0 issue 'ca.example'", "single or curly"},
		{CAA, `0 issue "ca.example`, "do not pair up"},
		{MX, "10 mail", "in full"},
		{CNAME, "192.0.2.300", "not an address"},
		{TLSA, "3 1 1 " + strings.Repeat("ab", 28), "has 56 digits"},
		{SSHFP, "4 2 SHA256:uNiVztksCsDhcc0u9e8B", "hexadecimal"},
		{DS, "2371 ECDSAP256SHA256 2 ab", "not a number"},
		{NAPTR, `100 10 "U" "E2U+sip" .`, "want the form"},
	} {
		if got, err := ParseValue(c.t, c.text); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s %q gives %q, %v; want an error about %q", c.t, c.text, got, err, c.cause)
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
	for i, seed := range []string{"192.0.2.1", "::1", "a.example.", `"a\"" "b"`, "10 a.b", "1 2 3 .", `0 issue "a; b"`, "a.b", "a.b", `1 . alpn="h2,h3"`,
		"1 a.b port=1", "3 1 0 ab", "1 9 AB", `1 2 "a" "b" "c\\" .`, "1 2 9 ab"} {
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
