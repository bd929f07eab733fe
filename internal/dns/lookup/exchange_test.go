package lookup

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/nameserver"
)

func answer(q *dns.Msg, record string) *dns.Msg {
	reply := new(dns.Msg).SetReply(q)
	if rr, _ := dns.NewRR(record); rr.Header().Rrtype == dns.TypeSOA {
		reply.Rcode, reply.Ns = dns.RcodeNameError, []dns.RR{rr}
	} else if rr.Header().Rrtype == q.Question[0].Qtype {
		reply.Answer = []dns.RR{rr}
	}
	return reply
}

func TestDNSOverHTTPS(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var q dns.Msg
		if r.Method != http.MethodPost || r.Header.Get("Content-Type") != dnsMessage || r.URL.Path != "/dns-query" || q.Unpack(body) != nil {
			http.Error(w, "not a question", http.StatusBadRequest)
			return
		}
		body, _ = answer(&q, "a.example.com. 60 A 192.0.2.1").Pack()
		_, _ = w.Write(body)
	}))
	defer server.Close()
	sharedTransport, _ = server.Client().Transport.(*http.Transport)
	servers, err := ParseServers([]string{server.URL + "/wrong", " " + server.URL + "/dns-query"})
	lab.Must(t, err)
	if got := (Resolver{Servers: servers}).Addresses(t.Context(), "a.example.com"); !slices.Equal(got, []netip.Addr{netip.MustParseAddr("192.0.2.1")}) {
		t.Errorf("got %v", got)
	}
}

func TestACachedNoSuchNameIsWaitedOut(t *testing.T) {
	var asked atomic.Int32
	resolver := Resolver{Only: true, Servers: []string{nameserver.Serve(t, func(q *dns.Msg) *dns.Msg {
		if asked.Add(1) <= 5 {
			return answer(q, "example.com. 3600 SOA ns. admin. 1 1 1 1 300")
		}
		return answer(q, `_acme-challenge.example.com. 60 TXT "value"`)
	})}}
	if err := resolver.Await(t.Context(), "example.com", "_acme-challenge.example.com", "value", time.Nanosecond); err != nil {
		t.Error(err)
	}
}

func TestARuleSparesOnlyTheAdministratorsResolvers(t *testing.T) {
	serve := func() []string {
		return []string{nameserver.Serve(t, func(q *dns.Msg) *dns.Msg { return answer(q, "a.example.com. 60 A 192.0.2.1") })}
	}
	resolver, refuse := Resolver{Servers: serve()}, func(netip.Addr) error { return errors.New("no") }
	if len(resolver.For(nil, refuse).Addresses(t.Context(), "a.example.com")) != 1 {
		t.Error("the administrator's resolver was not asked")
	}
	if len(resolver.For(serve(), refuse).Addresses(t.Context(), "a.example.com")) != 0 {
		t.Error("the solver's own resolver was asked")
	}
}
