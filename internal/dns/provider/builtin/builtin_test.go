package builtin

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
)

const apex = record.Name("lan.example")

// sets reads lines of the form "label TYPE value".
func sets(lines ...string) []record.Set {
	var parts []record.Set
	for _, line := range lines {
		f := strings.SplitN(line, " ", 3)
		parts = append(parts, record.NewSet(apex.Child(f[0]), record.Type(f[1]), 60, record.Value(f[2])))
	}
	return record.Collect(parts)
}

func sampleZone(t testing.TB) *zone {
	z := newZone(apex, nil)
	lines := []string{
		"www A 192.0.2.1", "www MX 10 www.lan.example", "a.b.deep A 192.0.2.2",
		"*.apps A 192.0.2.3", "_acme-challenge.shop.apps TXT token", "text.apps TXT x", "*.alias CNAME www.lan.example",
		"one CNAME two.lan.example", "two CNAME x.apps.lan.example", "out CNAME example.net", "dangling CNAME none.lan.example",
		"loop CNAME loop.lan.example", "early CNAME waiting.late.lan.example", "half A 192.0.2.4",
		"child NS ns.child.lan.example", "ns.child A 192.0.2.53",
	}
	for i := range 100 {
		lines = append(lines, fmt.Sprint("many A 198.51.100.", i))
	}
	lab.Must(t, z.Apply(t.Context(), record.Diff(nil, sets(lines...))))
	z.SetUnknown(apex.Child("waiting.late"), []record.Type{record.A})
	z.SetUnknown(apex.Child("*.soon"), []record.Type{record.A})
	z.SetUnknown(apex.Child("half"), []record.Type{record.AAAA})
	z.Filled()
	return z
}

// summary is the rcode, "aa" if authoritative, and the three sections without the zone's name.
func summary(m *dns.Msg) string {
	text := dns.RcodeToString[m.Rcode]
	if m.Authoritative {
		text += " aa"
	}
	for i, section := range [][]dns.RR{m.Answer, m.Ns, m.Extra} {
		for _, rr := range section {
			h := rr.Header()
			text += fmt.Sprintf("; %s%s %s", []string{"", "authority ", "glue "}[i], h.Name, dns.Type(h.Rrtype))
			if h.Rrtype != dns.TypeSOA {
				text += " " + strings.TrimPrefix(rr.String(), h.String())
			}
		}
	}
	return strings.NewReplacer(".lan.example.", "", "lan.example.", "@").Replace(text)
}

func ask(z *zone, question string) string {
	name, qtype, _ := strings.Cut(question, " ")
	if !strings.HasSuffix(name, ".") {
		name = strings.TrimPrefix(name+"."+apex.FQDN(), "@.")
	}
	return summary(respond([]*zone{z}, new(dns.Msg).SetQuestion(name, dns.StringToType[qtype]), false))
}

func TestAnswers(t *testing.T) {
	const (
		noData   = "NOERROR aa; authority @ SOA"
		noName   = "NXDOMAIN aa; authority @ SOA"
		referral = "NOERROR; authority child NS ns.child; glue ns.child A 192.0.2.53"
	)
	z := sampleZone(t)
	for question, want := range map[string]string{
		"www A":           "NOERROR aa; www A 192.0.2.1",
		"WwW A":           "NOERROR aa; WwW A 192.0.2.1",
		"www MX":          "NOERROR aa; www MX 10 www",
		"www ANY":         "NOERROR aa; www A 192.0.2.1",
		"www AAAA":        noData,
		"www SOA":         noData,
		"@ SOA":           "NOERROR aa; @ SOA",
		"@ NS":            "NOERROR aa; @ NS ns",
		"none A":          noName,
		"below.www A":     noName,
		"b.deep A":        noData,
		"deep A":          noData,
		`a\.b.deep A`:     noName,
		"x.apps A":        "NOERROR aa; x.apps A 192.0.2.3",
		"y.x.apps A":      "NOERROR aa; y.x.apps A 192.0.2.3",
		"x.apps TXT":      noData,
		"apps A":          noData,
		"text.apps A":     noData,
		"shop.apps A":     noData,
		"x.shop.apps A":   noName,
		"x.alias A":       "NOERROR aa; x.alias CNAME www; www A 192.0.2.1",
		"one A":           "NOERROR aa; one CNAME two; two CNAME x.apps; x.apps A 192.0.2.3",
		"one CNAME":       "NOERROR aa; one CNAME two",
		"out A":           "NOERROR aa; out CNAME example.net.",
		"dangling A":      "NXDOMAIN aa; dangling CNAME none; authority @ SOA",
		"loop A":          "SERVFAIL",
		"child NS":        referral,
		"x.child A":       referral,
		"child DS":        noData,
		"waiting.late A":  "SERVFAIL",
		"waiting.late MX": noData,
		"late A":          noData,
		"x.soon A":        "SERVFAIL",
		"early A":         "SERVFAIL",
		"half A":          "NOERROR aa; half A 192.0.2.4",
		"half AAAA":       "SERVFAIL",
		"example.net. A":  "REFUSED",
		"xlan.example. A": "REFUSED",
		"@ AXFR":          "REFUSED",
		"@ IXFR":          "REFUSED",

		`www\.lan.example. A`: "REFUSED",
	} {
		if got := ask(z, question); got != want {
			t.Errorf("%s:\n got %s\nwant %s", question, got, want)
		}
	}
}

func TestANameGoesWithItsLastRecordAndClaim(t *testing.T) {
	z := newZone(apex, nil)
	z.Filled()
	deep := sets("a.b.c A 192.0.2.1")
	lab.Must(t, z.Apply(t.Context(), record.Diff(nil, deep)))
	z.SetUnknown(apex.Child("x.c"), []record.Type{record.A})
	lab.Must(t, z.Apply(t.Context(), record.Diff(deep, nil)))
	if gone, kept := ask(z, "b.c A"), ask(z, "c A"); !strings.HasPrefix(gone, "NXDOMAIN") || !strings.HasPrefix(kept, "NOERROR") {
		t.Errorf("b.c: %s; c: %s", gone, kept)
	}
	z.SetUnknown(apex.Child("x.c"), nil)
	if len(z.nodes) != 1 {
		t.Errorf("%d names are left, want the apex alone", len(z.nodes))
	}
}

func TestABatchIsAppliedWholeOrNotAtAll(t *testing.T) {
	z := sampleZone(t)
	if err := z.Apply(t.Context(), record.Diff(nil, sets("new A 192.0.2.9", "www A 192.0.2.9"))); !errors.Is(err, provider.ErrStale) {
		t.Errorf("creating what exists: got %v", err)
	}
	if err := z.Apply(t.Context(), record.Diff(nil, sets("new A 192.0.2.9", "www CNAME example.net"))); !provider.IsRefused(err) {
		t.Errorf("a CNAME beside an address: got %v", err)
	}
	if got := ask(z, "new A"); !strings.HasPrefix(got, "NXDOMAIN") {
		t.Errorf("part of a failed batch is served: %s", got)
	}
}

func serve(t *testing.T, address, value string) (*Provider, provider.Server) {
	t.Helper()
	p, err := New(Config{Address: address, Zones: []record.Name{apex}})
	lab.Must(t, err)
	t.Cleanup(func() { _ = p.Close() })
	zones, err := p.Zones(t.Context())
	lab.Must(t, err)
	lines := []string{"www A " + value}
	for i := range 100 {
		lines = append(lines, fmt.Sprint("many A 198.51.100.", i))
	}
	lab.Must(t, zones[0].Apply(t.Context(), record.Diff(nil, sets(lines...))))
	return p, zones[0].(provider.Server)
}

func TestLongAnswersAreCutForUDPAndWholeOverTCP(t *testing.T) {
	address := lab.FreeAddr(t)
	_, z := serve(t, address, "192.0.2.1")
	z.Filled()
	for _, c := range []struct {
		network    string
		edns, size uint16
		truncated  bool
	}{{"udp", 0, 512, true}, {"udp", 4096, maxUDPSize, true}, {"tcp", 0, 2000, false}} {
		query := new(dns.Msg).SetQuestion("many."+apex.FQDN(), dns.TypeA)
		if c.edns > 0 {
			query.SetEdns0(c.edns, false)
		}
		reply, _, err := (&dns.Client{Net: c.network, Timeout: lab.Patience}).Exchange(query, address)
		lab.Must(t, err)
		reply.Compress = true
		if reply.Truncated != c.truncated || (len(reply.Answer) < 100) != c.truncated || reply.Len() > int(c.size) ||
			(reply.IsEdns0() != nil) != (c.edns > 0) || reply.RecursionAvailable {
			t.Errorf("%+v: %d records in %d bytes, %s", c, len(reply.Answer), reply.Len(), &reply.MsgHdr)
		}
	}
	query := new(dns.Msg).SetQuestion(apex.FQDN(), dns.TypeSOA).SetEdns0(1232, false)
	query.IsEdns0().SetVersion(1)
	if reply, _, err := (&dns.Client{Timeout: lab.Patience}).Exchange(query, address); err != nil || reply.Rcode != dns.RcodeBadVers {
		t.Errorf("an unknown EDNS version: %v, %v", reply, err)
	}
}

func TestAReplacementTakesOverTheAddressWithNoGap(t *testing.T) {
	address, www := lab.FreeAddr(t), "www."+string(apex)
	old, z := serve(t, address, "192.0.2.1")
	if reply, err := lab.Query(address, www, dns.TypeA); err != nil || reply.Rcode != dns.RcodeServerFailure {
		t.Fatalf("before the first sync: %v, %v", reply, err)
	}
	z.Filled()
	next, z := serve(t, address, "192.0.2.2")
	lab.Must(t, lab.Resolves(address, www, dns.TypeA, "192.0.2.1"))
	z.Filled()
	lab.Must(t, old.Close())
	lab.Must(t, lab.Resolves(address, www, dns.TypeA, "192.0.2.2"))

	lab.Must(t, next.Close())
	squatter, err := net.Listen("tcp", address)
	lab.Must(t, err)
	p, err := New(Config{Address: address, Zones: []record.Name{apex}})
	lab.Must(t, err)
	defer p.Close()
	if _, err := p.Zones(t.Context()); err == nil || !strings.Contains(err.Error(), address) {
		t.Errorf("a busy port: got %v", err)
	}
	lab.Must(t, squatter.Close())
	_, err = p.Zones(t.Context())
	lab.Must(t, err)
}

func TestConnectionsPastTheLimitAreHungUpOn(t *testing.T) {
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	defer tcp.Close()
	l := &limitedListener{Listener: tcp}
	l.open.Store(MaxConnections - 1)
	accepted := make(chan net.Conn, 2)
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			accepted <- conn
		}
	}()
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", tcp.Addr().String())
		lab.Must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		lab.Must(t, conn.SetDeadline(time.Now().Add(lab.Patience)))
		return conn
	}
	dial()
	last := <-accepted
	if _, err := dial().Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("past the limit: got %v, want a hang-up", err)
	}
	lab.Must(t, last.Close())
	dial()
	lab.Must(t, (<-accepted).Close())
}

func FuzzRespond(f *testing.F) {
	for _, name := range []string{"www", "many", "one", "loop", "x.child", "x.apps", `a\.b`, "waiting.late"} {
		for _, query := range []*dns.Msg{new(dns.Msg), new(dns.Msg).SetEdns0(4096, true)} {
			packet, err := query.SetQuestion(name+"."+apex.FQDN(), dns.TypeA).Pack()
			lab.Must(f, err)
			f.Add(packet)
		}
	}
	zones := []*zone{sampleZone(f)}
	f.Fuzz(func(t *testing.T, packet []byte) {
		query := new(dns.Msg)
		if query.Unpack(packet) != nil {
			return
		}
		reply := respond(zones, query, false)
		sent, err := reply.Pack()
		limit := dns.MinMsgSize
		if query.IsEdns0() != nil {
			limit = maxUDPSize
		}
		if err != nil || len(sent) > limit || reply.Id != query.Id || !reply.Response || reply.RecursionAvailable {
			t.Fatalf("%d bytes, %v:\n%s\nin reply to\n%s", len(sent), err, reply, query)
		}
	})
}

func TestASilentProviderLeavesThePortAlone(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	defer taken.Close()
	for _, planOnly := range []bool{false, true} {
		p, err := New(Config{Address: taken.Addr().String(), Zones: []record.Name{"example.com"}, PlanOnly: planOnly})
		lab.Must(t, err)
		if _, err := p.Zones(t.Context()); (err == nil) != planOnly {
			t.Errorf("silent=%t on a port in use: got %v", planOnly, err)
		}
		lab.Must(t, p.Close())
	}
}

func TestACNAMEIntoALongerZoneIsNotDeniedByItsParent(t *testing.T) {
	parent, child := newZone(apex, nil), newZone(apex.Child("sub"), nil)
	lab.Must(t, parent.Apply(t.Context(), record.Diff(nil, sets("www CNAME app.sub.lan.example"))))
	lab.Must(t, child.Apply(t.Context(), record.Diff(nil, sets("app.sub A 192.0.2.1"))))
	parent.Filled()
	child.Filled()
	got := summary(respond([]*zone{parent, child}, new(dns.Msg).SetQuestion("www.lan.example.", dns.TypeA), false))
	if want := "NOERROR aa; www CNAME app.sub"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}
