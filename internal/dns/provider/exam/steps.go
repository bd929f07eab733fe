package exam

import (
	"fmt"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// wanted is one set that an object asks for, as a user writes it.
type wanted struct {
	// label is relative to the zone; "" is the apex.
	label  string
	typ    record.Type
	values []string
	shared bool
	record.Options
}

func want(label string, typ record.Type, values ...string) wanted {
	return wanted{label: label, typ: typ, values: values}
}

func (a wanted) with(o record.Options) wanted {
	a.Options = o
	return a
}

// step is a new state of the objects. What the step before asked for and this one does not, goes.
type step struct {
	name  string
	wants []wanted
}

// steps lists what a provider with those abilities is asked for.
func steps(zone record.Name, caps provider.Caps, many int) []step {
	all := []step{
		{"the apex", []wanted{want("", record.A, "192.0.2.1")}},
		{"a new address and a second family", []wanted{want("", record.A, "192.0.2.2"), want("", record.AAAA, "2001:DB8:0:0::2")}},
	}
	if caps.Marks == provider.MarksNowhere { // nothing could ever be removed
		return all
	}
	all = slices.Concat(all, nameSteps(zone), valueSteps(), optionSteps(caps), []step{{"many names", manyNames(many, "192.0.2.1")}, {"many changes", manyNames(many, "192.0.2.2")}})
	for i := range all {
		all[i].wants = slices.DeleteFunc(all[i].wants, func(a wanted) bool {
			reverse := a.label == "classless" && !slices.Contains(caps.Types, record.PTR)
			return reverse || !slices.Contains(caps.Types, a.typ) || caps.NoWildcards && strings.HasPrefix(a.label, "*")
		})
	}
	return all
}

func nameSteps(zone record.Name) []step {
	label := strings.Repeat("a", record.MaxLabel)
	longest := strings.Repeat(strings.Repeat("b", 49)+".", 6)[:record.MaxName-len(zone)-2] + "c"
	return []step{
		{"wildcards", []wanted{want("*", record.A, "192.0.2.1"), want("*.pages", record.A, "192.0.2.2"), want("wildcard.pages", record.A, "192.0.2.3"), want("*.alias", record.CNAME, "edge.example.net")}},
		{"long names", []wanted{want(label, record.A, "192.0.2.1"), want(longest, record.A, "192.0.2.2"), want("to-long", record.CNAME, label+".example.net")}},
		{"Unicode and capitals", []wanted{want("Bücher", record.A, "192.0.2.1"), want("例え.テスト", record.CNAME, "MÜNCHEN.example.net."), want("MiXed", record.A, "192.0.2.2")}},
	}
}

func valueSteps() []step {
	return []step{
		{"several values", []wanted{want("app", record.A, "192.0.2.1", "192.0.2.2", "192.0.2.10")}},
		{"some values replaced", []wanted{want("app", record.A, "192.0.2.2", "192.0.2.3")}},
		{"addresses to a CNAME", []wanted{want("app", record.CNAME, "edge.example.net")}},
		{"another CNAME", []wanted{want("app", record.CNAME, "other.example.net.")}},
		{"a CNAME to both families", []wanted{want("app", record.A, "192.0.2.1"), want("app", record.AAAA, "2001:db8::1")}},
		{"one family less", []wanted{want("app", record.AAAA, "2001:db8::1")}},
		{"awkward text", []wanted{
			want("bare", record.TXT, "two words; and=more"), want("quoted", record.TXT, `"two words"`), want("parts", record.TXT, `"one " "text"`),
			want("inner", record.TXT, `say "hi" \ there`, `one " quote`, `ends in \`), want("spaces", record.TXT, `" a  b "`), want("unicode", record.TXT, "grüße ☃"),
			want("full", record.TXT, strings.Repeat("x", 255)), want("long", record.TXT, strings.Repeat("0123456789", 40)),
			want("split", record.TXT, strings.Repeat("x", 254)+`"\`+strings.Repeat("ü", 200)), want("_dmarc", record.TXT, "v=DMARC1; p=none"),
			want(foreignText, record.TXT, "ours=1", "ours=2"),
		}},
		{"text changed beside a stranger's", []wanted{want(foreignText, record.TXT, "ours=2", "ours=3"), want("long", record.TXT, strings.Repeat("9876543210", 60))}},
		{"the other types", []wanted{
			want("mail", record.MX, "10 MX1.example.net.", "20 mx2.example.net"), want("nomail", record.MX, "0 ."),
			want("_sip._tcp", record.SRV, "0 5 5060 sip.example.net.", "10 0 5061 sip.example.net"),
			want("ca", record.CAA, `0 issue "letsencrypt.org; validationmethods=dns-01"`, "128 iodef mailto:ca@example.net", `0 issuewild ";"`),
			want("child", record.NS, "ns1.example.net", "ns2.example.net."), want("pointer", record.PTR, "host.example.net"),
			want("h2", record.HTTPS, `1 . port=8443 alpn=h2,h3`), want("h2", record.A, "192.0.2.1"),
		}},
		{"the other types changed", []wanted{
			want("mail", record.MX, "30 mx1.example.net"), want("_sip._tcp", record.SRV, "1 5 5060 sip.example.net"), want("ca", record.CAA, `0 issue "ca.example.net"`),
			want("child", record.NS, "ns2.example.net", "ns3.example.net"), want("h2", record.HTTPS, `2 edge.example.net. alpn="h2"`),
		}},
		{"digests and service bindings", []wanted{
			want("_443._tcp", record.TLSA, "3 1 1 "+strings.Repeat("0C72AC70 ", 8), "2 0 2 "+strings.Repeat("ab", 64)),
			want("ssh", record.SSHFP, "4 2 "+strings.Repeat("Ef", 32), "1 1 "+strings.Repeat("01", 20)),
			want("_dns", record.SVCB, "1 DoT.example.net. port=853 alpn=dot"),
			want("enum", record.NAPTR, `100 10 "U" "E2U+sip" "!^(.*)$!sip:\\1@example.net!" .`, `200 10 "S" "SIP+D2U" "" _sip._udp.example.net.`),
			want("signed", record.NS, "ns1.example.net"), want("signed", record.DS, "2371 13 2 "+strings.Repeat("1F98", 16)),
			want("classless", record.CNAME, "1.0/25.2.0.192.in-addr.arpa"),
		}},
		{"those changed", []wanted{
			want("_443._tcp", record.TLSA, "3 1 1 "+strings.Repeat("0c72ac70", 8)), want("ssh", record.SSHFP, "4 2 "+strings.Repeat("00", 32)),
			want("_dns", record.SVCB, "0 other.example.net"), want("enum", record.NAPTR, `200 20 "S" "SIP+D2U" "" _sip._udp.example.net`),
			want("signed", record.NS, "ns1.example.net"), want("signed", record.DS, "2372 13 4 "+strings.Repeat("1f98", 24)),
		}},
	}
}

func optionSteps(caps provider.Caps) []step {
	app := func(o record.Options) []wanted {
		return []wanted{want("app", record.A, "192.0.2.1", "192.0.2.2").with(o), want("alias", record.CNAME, "edge.example.net").with(o)}
	}
	ttl := record.Some[uint32]
	all := []step{
		{"a TTL", app(record.Options{TTL: ttl(120)})},
		{"a TTL below any limit", app(record.Options{TTL: ttl(2)})},
		{"a TTL above any limit", app(record.Options{TTL: ttl(1_000_000)})},
		// These are asked of every provider, since one that lacks an option must settle without it.
		{"proxy, comment and tags", app(record.Options{TTL: ttl(120), Proxied: record.Some(true), Comment: record.Some(`the "shop" <b>`), Tags: []string{"a:1", "b:2"}})},
		{"those taken off", app(record.Options{TTL: ttl(120), Proxied: record.Some(false), Comment: record.Some(""), Tags: []string{}})},
	}
	if caps.CommentLimit > 0 {
		all = append(all, step{"a comment that leaves no room", app(record.Options{Comment: record.Some(strings.Repeat("c", caps.CommentLimit))})})
	}
	return all
}

func manyNames(n int, address string) []wanted {
	wants := make([]wanted, n)
	for i := range wants {
		wants[i] = want(fmt.Sprint("host-", i), record.A, address)
	}
	return wants
}
