package acmeca

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
)

func TestALongRefusalKeepsItsLinkWhole(t *testing.T) {
	link := "https://portal.example/unpause?jwt=" + strings.Repeat("a", 1200)
	text := Refusal{acme.Problem{Detail: "paused for " + strings.Repeat("name.example.com, ", 100) + "please visit: " + link}}.Error()
	if !strings.HasSuffix(text, " "+link) || len(text) > 700+len(link) {
		t.Errorf("got %s", text)
	}
}

func TestARetryAfterDateIsReadByTheCAsClock(t *testing.T) {
	reply := exchange{header: http.Header{"Date": {"Sat, 01 Jan 2000 00:00:00 GMT"}, "Retry-After": {"Sat, 01 Jan 2000 01:00:00 GMT"}}}
	if got := reply.retryAfter(0); got != time.Hour {
		t.Errorf("got %s", got)
	}
}

func TestTheClientObeysItsRule(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request arrived") }))
	defer server.Close()
	refusal := errors.New("not there")
	client, err := New(&certmanager.ACME{Server: server.URL}, nil, "", NewRequestCounter(), func(netip.Addr) error { return refusal })
	if err == nil {
		_, err = client.HasProductionLimits(t.Context())
	}
	if !errors.Is(err, refusal) {
		t.Errorf("got %v", err)
	}
}
