package builtin

import (
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
)

func fallBackTo(t *testing.T, z *zone, addresses ...string) {
	resolvers, err := parseResolvers(addresses)
	lab.Must(t, err)
	z.fallback = newFallback(z.name, resolvers, slog.New(slog.DiscardHandler))
}

// forwarder passes every query on to a server, as a router does, and counts them.
func forwarder(t *testing.T, to string) (address string, queries *atomic.Int64) {
	conn, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", "127.0.0.1:0")
	lab.Must(t, err)
	queries = new(atomic.Int64)
	server := &dns.Server{PacketConn: conn, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		queries.Add(1)
		if reply, err := dns.Exchange(query, to); err == nil {
			_ = w.WriteMsg(reply)
		}
	})}
	go func() { _ = server.ActivateAndServe() }()
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String(), queries
}

func TestWhatNobodyClaimsIsAskedOfTheFallback(t *testing.T) {
	outside := lab.BIND(t, string(apex), "example.net")
	outside.Add(t, "lan.example. 300 MX 10 mail.example.net.", "blog.lan.example. 300 CNAME pages.example.net.", "home.lan.example. 300 CNAME www.lan.example.",
		"www.lan.example. 300 A 203.0.113.1", "www.lan.example. 300 AAAA 2001:db8::1", "www.lan.example. 300 TXT public",
		"a.b.deep.lan.example. 300 CNAME tunnel.example.net.", "waiting.late.lan.example. 300 A 203.0.113.1", "only.lan.example. 300 TXT text")
	outside.Add(t, "pages.example.net. 300 A 203.0.113.2", "example.net. 300 A 203.0.113.3")
	z := sampleZone(t)
	fallBackTo(t, z, lab.FreeAddr(t), outside.Addr) // Nothing listens at the first.
	const noData = "NOERROR aa; authority @ SOA"
	for question, want := range map[string]string{
		"blog A":               "NOERROR aa; blog CNAME pages.example.net.; pages.example.net. A 203.0.113.2",
		"BloG CNAME":           "NOERROR aa; BloG CNAME pages.example.net.",
		"@ MX":                 "NOERROR aa; @ MX 10 mail.example.net.",
		"www TXT":              `NOERROR aa; www TXT "public"`,
		"www A":                "NOERROR aa; www A 192.0.2.1",
		"home A":               "NOERROR aa; home CNAME www; www A 192.0.2.1",
		"out A":                "NOERROR aa; out CNAME example.net.; example.net. A 203.0.113.3",
		"www AAAA":             noData,
		"a.b.deep TXT":         noData,
		"half TXT":             noData,
		"only A":               noData,
		"none A":               "NXDOMAIN aa; authority @ SOA",
		"waiting.late A":       "SERVFAIL",
		"pages.example.net. A": "REFUSED",
	} {
		if got := ask(z, question); got != want {
			t.Errorf("%s: got %q, want %q", question, got, want)
		}
	}

	// A new claim counts at once, whatever is in the cache. What cannot be asked is not denied.
	lab.Must(t, z.Apply(t.Context(), record.Diff(nil, sets("blog A 192.0.2.9"))))
	outside.Kill()
	for question, want := range map[string]string{"blog A": "NOERROR aa; blog A 192.0.2.9", "www TXT": `NOERROR aa; www TXT "public"`, "new A": "SERVFAIL"} {
		if got := ask(z, question); got != want {
			t.Errorf("later, %s: got %q, want %q", question, got, want)
		}
	}
}

func TestTheFallbacksCacheIsBounded(t *testing.T) {
	address := lab.FreeAddr(t)
	_, outside := serve(t, address, "192.0.2.1")
	outside.Filled()
	z := sampleZone(t)
	fallBackTo(t, z, address)
	z.fallback.resolvers[0].nextCheck = z.fallback.resolvers[0].nextCheck.AddDate(9000, 0, 0) // That server is a signpost too, and no loop.
	const most = maxCachedBytes / entryOverhead
	for i := range most + 100 {
		if got := ask(z, fmt.Sprintf("n%d A", i)); !strings.HasPrefix(got, "NXDOMAIN") {
			t.Fatalf("got %q", got)
		}
	}
	if n := len(z.fallback.cache); n > most || n < most/2 {
		t.Errorf("the cache has %d answers", n)
	}
}

func TestAFallbackThatLeadsBackIsFoundAndNotUsed(t *testing.T) {
	address := lab.FreeAddr(t)
	router, queries := forwarder(t, address)
	p, err := New(Config{Address: address, Zones: []record.Name{apex}, Fallback: []string{router}})
	lab.Must(t, err)
	t.Cleanup(func() { _ = p.Close() })
	_, err = p.Zones(t.Context())
	lab.Must(t, err)
	p.zones[0].Filled()
	for _, name := range []string{"a", "b", "c"} {
		reply, _, err := (&dns.Client{Timeout: lab.Patience}).Exchange(new(dns.Msg).SetQuestion(apex.Child(name).FQDN(), dns.TypeA).SetEdns0(maxUDPSize, false), address)
		if err != nil || reply.Rcode != dns.RcodeServerFailure || !strings.Contains(reply.String(), "back to signpost") {
			t.Fatalf("got %v, %v", reply, err)
		}
	}
	if n := queries.Load(); n != 1 {
		t.Errorf("the router got %d queries, want only the check", n)
	}
}

func TestAClientKeepsItsConnectionWhileItAsks(t *testing.T) {
	address := lab.FreeAddr(t)
	_, z := serve(t, address, "192.0.2.1")
	z.Filled()
	client := &dns.Client{Net: "tcp", Timeout: lab.Patience}
	conn, err := client.Dial(address)
	lab.Must(t, err)
	defer conn.Close()
	for range 300 {
		_, _, err := client.ExchangeWithConn(new(dns.Msg).SetQuestion(apex.FQDN(), dns.TypeSOA), conn)
		lab.Must(t, err)
	}
}

func TestASetThatFitsNoAnswerIsRefused(t *testing.T) {
	z := sampleZone(t)
	apply := func(label string, values int) error {
		var lines []string
		for i := range values {
			lines = append(lines, fmt.Sprintf("%s TXT %04000d", label, i))
		}
		return z.Apply(t.Context(), record.Diff(nil, sets(lines...)))
	}
	if err := apply("huge", 20); !provider.IsRefused(err) {
		t.Errorf("twenty values: got %v", err)
	}
	lab.Must(t, apply("large", 16))
	if reply := respond([]*zone{z}, new(dns.Msg).SetQuestion(apex.Child("large").FQDN(), dns.TypeTXT), true); len(reply.Answer) != 16 {
		t.Errorf("got %d of sixteen values", len(reply.Answer))
	}
}

func TestARepeatedQuerySeesEveryChange(t *testing.T) {
	address := lab.FreeAddr(t)
	p, _ := serve(t, address, "192.0.2.1")
	z := p.zones[0]
	name := apex.Child("new")
	for _, step := range []struct {
		change func()
		want   string
	}{
		{func() {}, "SERVFAIL"},
		{z.Filled, "NXDOMAIN"},
		{func() { z.SetIncomplete(true) }, "SERVFAIL"},
		{func() { z.SetIncomplete(false) }, "NXDOMAIN"},
		{func() { z.SetUnknown(name, []record.Type{record.A}) }, "SERVFAIL"},
		{func() { lab.Must(t, z.Apply(t.Context(), record.Diff(nil, sets("new A 192.0.2.9")))) }, "NOERROR aa; new A 192.0.2.9"},
	} {
		step.change()
		for range 2 {
			reply, err := lab.Query(address, string(name), dns.TypeA)
			if lab.Must(t, err); !strings.HasPrefix(summary(reply), step.want) {
				t.Errorf("got %q, want %q", summary(reply), step.want)
			}
		}
	}
}

// A client takes a reply only from the address that it asked.
func TestAServerOnAllAddressesRepliesFromTheOneThatWasAsked(t *testing.T) {
	port := fmt.Sprint(lab.FreePort(t))
	_, z := serve(t, ":"+port, "192.0.2.1")
	z.Filled()
	for _, host := range []string{"127.0.0.1", "127.0.0.2", "127.0.0.1"} {
		if reply, err := lab.Query(net.JoinHostPort(host, port), string(apex), dns.TypeSOA); err != nil || len(reply.Answer) != 1 {
			t.Errorf("%s: got %v, %v", host, reply, err)
		}
	}
}
