package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

func TestHealthAfterASeriesOfAttempts(t *testing.T) {
	for attempts, want := range map[string]claim.Health{
		"+": claim.Undecided, "++": claim.Passing, "++--": claim.Undecided, "++--+": claim.Passing, "++--+--": claim.Undecided,
		"--": claim.Undecided, "---": claim.NeverPassed, "-------": claim.NeverPassed, "---++": claim.Passing,
		"++---": claim.Failing, "++------": claim.StillFailing, "++---+": claim.Failing, "++---++": claim.Passing,
		"++---++---++": claim.HeldOut, "++---++---+++-": claim.Failing, "++---++---++++": claim.Passing,
		"++---++---++++---+++++++": claim.HeldOut, "++---++---++++---++++++++": claim.Passing,
		"++---" + strings.Repeat("+", successesToForget) + "---++": claim.Passing,
	} {
		var h history
		for _, attempt := range attempts {
			if attempt == '+' {
				h.passed()
			} else {
				h.failed(false)
			}
		}
		if got := h.health(); got != want {
			t.Errorf("after %s the health is %d, want %d", attempts, got, want)
		}
	}
}

// Nothing here is dialled.
func TestWhereChecksMayGo(t *testing.T) {
	const never = "169.254.169.254 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe fe80::1 224.0.0.1 ff02::1 0.0.0.0 :: 100.100.100.200 168.63.129.16 fd00:ec2::254 "
	for _, c := range []struct{ networks, allowed, refused string }{
		{"", "192.0.2.1 10.0.0.1 2001:db8::1", never + "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1"},
		{"0.0.0.0/0 ::/0", "192.0.2.1 2001:db8::1", never + "127.0.0.1 ::1"},
		{"192.0.2.0/24 127.0.0.0/24 169.254.0.0/16", "192.0.2.1 ::ffff:192.0.2.1 127.0.0.2", never + "10.0.0.1 127.0.1.1"},
	} {
		var networks Networks
		for network := range strings.FieldsSeq(c.networks) {
			networks = append(networks, netip.MustParsePrefix(network))
		}
		for addr := range strings.FieldsSeq(c.allowed + " " + c.refused) {
			if err := networks.Allow(netip.MustParseAddr(addr)); (err == nil) != slices.Contains(strings.Fields(c.allowed), addr) {
				t.Errorf("with networks %q, %s gave %v", c.networks, addr, err)
			}
		}
	}
}

var loopback = Networks{netip.MustParsePrefix("127.0.0.1/32")}

func send(t *testing.T, networks Networks, protocol string, server net.Listener, path string) string {
	t.Helper()
	c, err := claim.ParseCheck(fmt.Sprint(protocol, ":", server.Addr().(*net.TCPAddr).Port, path))
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), map[bool]time.Duration{true: 50 * time.Millisecond, false: time.Minute}[path == "/hang"])
	defer cancel()
	return fmt.Sprint(networks.Send(ctx, c.ProbeOf("shop.example.com", "127.0.0.1")))
}

func TestProbesCarryTheNameFollowNoRedirectAndQuoteNothing(t *testing.T) {
	var connections atomic.Int32
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Host != "shop.example.com" || r.TLS != nil && r.TLS.ServerName != r.Host:
			w.WriteHeader(http.StatusMisdirectedRequest)
		case r.RequestURI == "/ready?full=1":
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/broken", http.StatusFound)
		case r.URL.Path == "/hang":
			<-r.Context().Done()
		case r.URL.Path == "/banner":
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, "SSH-2.0-private\r\n\r\n")
			_ = conn.Close()
		default:
			w.WriteHeader(http.StatusEarlyHints)
			http.Error(w, "private", http.StatusServiceUnavailable)
		}
	})
	plain, secure, untouched := httptest.NewServer(handler), httptest.NewTLSServer(handler), httptest.NewUnstartedServer(handler)
	untouched.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	untouched.Start()
	for protocol, server := range map[string]*httptest.Server{"http": plain, "https": secure} {
		for path, want := range map[string]string{
			"/ready?full=1": "<nil>", "/moved": "<nil>", "/broken": "status 503", "/hang": "no answer in time", "/banner": "no HTTP reply",
		} {
			if got := send(t, loopback, protocol, server.Listener, path); got != want {
				t.Errorf("%s %s gave %q, want %q", protocol, path, got, want)
			}
		}
	}
	got := []string{send(t, loopback, "tcp", plain.Listener, ""), send(t, loopback, "https", plain.Listener, "/"), send(t, nil, "http", untouched.Listener, "/")}
	plain.Close()
	secure.Close()
	untouched.Close()
	got = append(got, send(t, loopback, "tcp", plain.Listener, ""))
	want := []string{"<nil>", "the TLS handshake failed", "it is outside the networks that --check-network allows", "connection refused"}
	if !slices.Equal(got, want) || connections.Load() > 0 {
		t.Errorf("got %q and %d connections to a refused address, want %q and none", got, connections.Load(), want)
	}
}

func TestOurOwnNetworkIsSuspectedOnlyWhenNearlyEveryNamespaceFails(t *testing.T) {
	for name, c := range map[string]struct {
		failing, passing int
		want             claim.ProbeResult
	}{
		"all of many":             {20, 0, claim.ProbeResult{Health: claim.Undecided, Cause: "down", Suspended: true}},
		"all of a few":            {minFailingTargets - 1, 0, claim.ProbeResult{Health: claim.StillFailing, Cause: "down"}},
		"all of one large tenant": {200, 1, claim.ProbeResult{Health: claim.StillFailing, Cause: "down"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var down atomic.Bool
				var results sync.Map
				checker := New(DefaultInterval, func(_ context.Context, p claim.Probe) error {
					if down.Load() && strings.HasPrefix(string(p.Target), "failing") {
						return errors.New("down")
					}
					return nil
				}, slog.New(slog.DiscardHandler))
				for namespace, n := range map[string]int{"failing": c.failing, "passing": c.passing} {
					for i := range n {
						target := record.Value(fmt.Sprint(namespace, i))
						go checker.Check(t.Context(), claim.Probe{Target: target}, namespace, func(r claim.ProbeResult) {
							if results.Store(target, r); c.want.Suspended && r.Health > claim.Undecided {
								t.Errorf("%s was taken out", target)
							}
						})
					}
				}
				for _, want := range []claim.ProbeResult{{Health: claim.Passing}, c.want, {Health: claim.Passing}} {
					down.Store(want.Cause != "")
					time.Sleep(time.Minute)
					if got, _ := results.Load(record.Value("failing0")); got != want {
						t.Errorf("got %+v, want %+v", got, want)
					}
				}
			})
		})
	}
}
