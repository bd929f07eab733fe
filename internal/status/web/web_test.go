package web

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/publish/publicip"
	"github.com/signpost-dev/signpost/internal/status/authority"
	"github.com/signpost-dev/signpost/internal/status/view"
)

// sample is an operator that has text in every place where a user or a server can put some.
type sample struct {
	text string
	// hold keeps Doctor from returning.
	hold *sync.WaitGroup
}

func (s sample) Status(view.Query) view.Status {
	addr, ref := netip.MustParseAddr("203.0.113.7"), claim.Ref{Kind: claim.Service, Namespace: "default", Name: s.text}
	failed := view.Verdict{State: view.Failed, Reason: "Conflict", Message: s.text}
	status := view.Status{
		Owner: s.text, Leader: true,
		Addresses: []publicip.State{{Family: publicip.IPv4, Address: addr, Since: time.Now(), Message: s.text,
			Answers: []publicip.Answer{{Source: s.text, Error: s.text}}, Changes: []publicip.Change{{Time: time.Now(), To: addr}}}},
		Providers:    []view.Provider{{Name: "default", Error: s.text, Zones: []view.Zone{{Name: record.Name(s.text)}}}},
		ProblemList:  []problem.Problem{problem.OnObject("Service", s.text, s.text, s.text, s.text)},
		Issuers:      []summary.Issuer{{Name: s.text}},
		Certificates: []summary.Certificate{{Name: "web", Names: []string{s.text}, Reason: "OrderFailed", Cause: s.text, NotAfter: time.Now().Add(time.Hour)}},
		Recent:       []view.Change{{Time: time.Now(), Action: "create", Name: record.Name(s.text), New: &view.Set{Values: []record.Value{record.Value(s.text)}}}},
		Names:        []view.Name{{Name: record.Name("zz" + s.text), Verdict: failed, Claims: []view.Claim{{Object: ref, Verdict: failed, Origin: s.text}}}},
	}
	return status
}

func (s sample) Explain(_ context.Context, name record.Name) view.Explanation {
	status := s.Status(view.Query{})
	e := view.Explanation{Name: status.Names[0], Certificates: status.Certificates, Recent: status.Recent, Next: []string{s.text}, Chain: []view.Link{{Text: s.text}}, Zones: []view.NameInZone{{
		Holders: []string{s.text}, Records: []view.Set{*status.Recent[0].New}, Answers: []authority.Answer{{Server: s.text, Records: []string{s.text}}},
	}}}
	e.Name.Name = name
	return e
}

func (s sample) ExplainCertificate(string) (view.CertificateExplanation, error) {
	status := s.Status(view.Query{})
	return view.CertificateExplanation{Certificate: status.Certificates[0], Names: status.Names, Next: []string{s.text}}, nil
}

func (s sample) Doctor(ctx context.Context) view.Diagnosis {
	s.hold.Done()
	<-ctx.Done()
	return view.Diagnosis{}
}

func handler(source Source, hosts ...string) http.Handler {
	mux := http.NewServeMux()
	Mount(mux, source, hosts)
	return mux
}

func local(method, path string) *http.Request {
	r := httptest.NewRequest(method, "http://localhost:8080"+path, nil)
	r.RemoteAddr = "127.0.0.1:4000"
	return r
}

func serve(h http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func TestOnlyLoopbackCallersWithALoopbackHostAreServedUnlessOpened(t *testing.T) {
	for _, c := range []struct {
		caller, host, header, opened string
		want                         int
	}{
		{"127.0.0.1:1", "localhost:8080", "", "", 200},
		{"[::1]:1", "[::1]:8080", "", "", 200},
		{"127.0.0.1:1", "LOCALHOST.", "", "", 200},
		{"127.0.0.1:1", "rebound.example", "", "", 403},
		{"127.0.0.1:1", "localhost.example", "", "", 403},
		{"127.0.0.1:1", "", "", "", 403},
		{"127.0.0.1:1", "localhost", "X-Forwarded-For", "", 403},
		{"127.0.0.6:1", "localhost", "", "", 403},
		{"192.0.2.1:1", "localhost", "", "", 403},
		{"192.0.2.1:1", "dns.example.com:8080", "", "DNS.example.com", 200},
		{"192.0.2.1:1", "[2001:db8::1]:8080", "", "2001:db8::1", 200},
		{"192.0.2.1:1", "other.example.com", "", "dns.example.com", 403},
		{"192.0.2.1:1", "other.example.com", "X-Forwarded-For", "*", 200},
	} {
		for _, path := range []string{"/", "/assets/page.js", "/api/v1/status", "/api/v1/names/a.example.com", "/api/v1/certificates/a/b"} {
			r := local(http.MethodGet, path)
			if r.RemoteAddr, r.Host = c.caller, c.host; c.header != "" {
				r.Header.Set(c.header, "192.0.2.1")
			}
			if got := serve(handler(sample{}, strings.Fields(c.opened)...), r).Code; got != c.want {
				t.Errorf("%+v %s: status %d", c, path, got)
			}
		}
	}
}

func TestBadRequestsAreRefusedWithTheCause(t *testing.T) {
	h := handler(sample{})
	for path, want := range map[string]string{
		"/api/v1/names/a..b": "empty label", "/?name=": "no domain", "/?state=odd": "not a state",
		"/api/v1/status?search=" + strings.Repeat("a", view.MaxSearch+1): "longer than",
	} {
		if w := serve(h, local(http.MethodGet, path)); w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), want) {
			t.Errorf("%.40s: %d %s", path, w.Code, w.Body)
		}
	}
	if w := serve(h, local(http.MethodPost, "/api/v1/status")); w.Code != http.StatusMethodNotAllowed {
		t.Errorf("POST: status %d", w.Code)
	}
}

func TestRequestsPastTheLimitAreRefusedAtOnce(t *testing.T) {
	var held sync.WaitGroup
	h := handler(sample{hold: &held})
	for range maxRequests {
		held.Add(1)
		go serve(h, local(http.MethodGet, "/api/v1/doctor").WithContext(t.Context()))
	}
	held.Wait()
	if w := serve(h, local(http.MethodGet, "/")); w.Code != http.StatusTooManyRequests {
		t.Errorf("status %d", w.Code)
	}
}
