package webhook_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/exam"
	"github.com/signpost-dev/signpost/internal/dns/provider/webhook"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
	standin "github.com/signpost-dev/signpost/test/standin/webhook"
)

func TestMain(m *testing.M) { lab.Main(m) }

func open(t *testing.T, c webhook.Config) provider.Provider {
	t.Helper()
	p, err := webhook.New(c)
	lab.Must(t, err)
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func start(t *testing.T, habits standin.Habits) (*standin.Server, provider.Zone) {
	t.Helper()
	s := standin.Start(t, habits)
	return s, exam.FirstZone(t, open(t, webhook.Config{URL: s.URL}))
}

func set(name record.Name, rrType record.Type, values ...record.Value) *record.Set {
	return new(record.NewSet(name, rrType, 60, values...))
}

func wantRecords(t *testing.T, s *standin.Server, want ...string) {
	t.Helper()
	if got := s.Records(); !slices.Equal(got, want) {
		t.Fatalf("the backend holds %q, want %q", got, want)
	}
}

func TestZonesAreWhereBothFiltersOverlap(t *testing.T) {
	for _, c := range []struct {
		include      []string
		wanted, want []record.Name
	}{
		{nil, nil, []record.Name{""}},
		{nil, []record.Name{"example.com"}, []record.Name{"example.com"}},
		{[]string{"Example.com.", "lan.example.com", ".example.org"}, nil, []record.Name{"example.com", "example.org"}},
		{[]string{"example.com", "a.example.org"}, []record.Name{"lan.example.com", "example.org"}, []record.Name{"a.example.org", "lan.example.com"}},
		{[]string{"example.com"}, []record.Name{"example.org"}, nil},
	} {
		zones, err := open(t, webhook.Config{URL: standin.Start(t, standin.Habits{Include: c.include}).URL, Zones: c.wanted}).Zones(t.Context())
		lab.Must(t, err)
		var got []record.Name
		for _, z := range zones {
			got = append(got, z.Info().Name)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%q and %q give %q, want %q", c.include, c.wanted, got, c.want)
		}
	}
}

func TestAnotherKindOfServerIsRecognised(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html></html>")) }))
	defer server.Close()
	if _, err := open(t, webhook.Config{URL: server.URL}).Zones(t.Context()); err == nil || !strings.Contains(err.Error(), "not an external-dns webhook") {
		t.Fatalf("got %v", err)
	}
}

func TestHalfABatchIsReportedAsStaleAndTheRestAsRefused(t *testing.T) {
	s, z := start(t, standin.Habits{Refuses: standin.IsWildcard})
	changes := []record.Change{{New: set("app.example.com", record.A, "192.0.2.1")}, {New: set("*.example.com", record.A, "192.0.2.1")}}
	if err := z.Apply(t.Context(), changes); !errors.Is(err, provider.ErrStale) {
		t.Fatalf("got %v, want ErrStale", err)
	}
	wantRecords(t, s, "app.example.com A 192.0.2.1")
	if err := z.Apply(t.Context(), changes[1:]); !provider.IsRefused(err) || !strings.Contains(err.Error(), "wildcards") {
		t.Fatalf("got %v, want a refusal that speaks of wildcards", err)
	}
}

func TestANameKeepsItsAddressWhenTheReplacementFails(t *testing.T) {
	s, z := start(t, standin.Habits{Refuses: func(e standin.Endpoint) bool { return e.Type == "CNAME" }})
	s.Add(standin.Endpoint{Name: "app.example.com", Type: "A", Targets: []string{"192.0.2.1"}, TTL: 60})
	err := z.Apply(t.Context(), []record.Change{{Old: &exam.Read(t, z)[0]}, {New: set("app.example.com", record.CNAME, "lb.example.net")}})
	if !provider.IsRefused(err) {
		t.Fatalf("got %v, want a refusal", err)
	}
	wantRecords(t, s, "app.example.com A 192.0.2.1")
}

func TestAMarkThatIsNotStoredIsARefusalWithAdvice(t *testing.T) {
	for _, habits := range []standin.Habits{{Refuses: standin.IsTXT}, {Ignores: standin.IsTXT}} {
		_, z := start(t, habits)
		err := z.Apply(t.Context(), []record.Change{{New: set("_signpost.app.example.com", record.TXT, "mark")}})
		if !provider.IsRefused(err) || !strings.Contains(err.Error(), "--adopt-from=unowned") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAnOutageIsNoRefusalAndNoEmptyZone(t *testing.T) {
	_, z := start(t, standin.Habits{Down: true})
	if sets, err := z.Read(t.Context()); err == nil {
		t.Errorf("read %v", sets)
	}
	if err := z.Apply(t.Context(), []record.Change{{New: set("app.example.com", record.A, "192.0.2.1")}}); err == nil || provider.IsRefused(err) {
		t.Errorf("got %v, want a passing error", err)
	}
}

func TestABackendWithoutTTLsReadsBackWhatWasWritten(t *testing.T) {
	s, z := start(t, standin.Habits{NoTTL: true, Singly: true})
	want := record.NewSet("app.example.com", record.A, 300, "192.0.2.1", "192.0.2.2")
	lab.Must(t, z.Apply(t.Context(), []record.Change{{New: &want}}))
	got := exam.Read(t, z)
	if len(got) != 1 || !got[0].Equal(want) {
		t.Fatalf("read %v", got)
	}
	lab.Must(t, z.Apply(t.Context(), []record.Change{{Old: &got[0]}}))
	wantRecords(t, s)
}

func TestTheSidecarShapesWishes(t *testing.T) {
	_, z := start(t, standin.Habits{Exclude: []string{"corp.example.com"}, Adjusts: func(e standin.Endpoint) []standin.Endpoint {
		if e.Type == "TXT" {
			return nil
		}
		e.TTL, e.Properties = 600, []standin.Property{{Name: "webhook/site", Value: "home"}}
		return []standin.Endpoint{e}
	}})
	adjusted, err := z.(provider.Adjuster).Adjust(t.Context(), []record.Wish{
		wish("app.example.com", record.TXT, "text"),
		wish("app.example.com", record.A, "192.0.2.1"),
		wish("a.corp.example.com", record.A, "192.0.2.1"),
	})
	lab.Must(t, err)
	if adjusted[0].Err == nil {
		t.Errorf("a wish that the sidecar drops became %v", adjusted[0].Wishes)
	}
	if w := adjusted[1].Wishes; len(w) != 1 || w[0].TTL != record.Some[uint32](600) || w[0].Extra.OrZero().Properties["webhook/site"] != "home" {
		t.Errorf("the address became %+v", adjusted[1])
	}
	if len(adjusted[2].Wishes) > 0 {
		t.Errorf("an excluded name became %v", adjusted[2].Wishes)
	}
}

func TestAWishThatFailsTheAdjustmentHurtsOnlyItself(t *testing.T) {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/external.dns.webhook+json;version=1")
		switch body, _ := io.ReadAll(r.Body); {
		case r.URL.Path == "/":
			_, _ = io.WriteString(w, "{}")
		case r.URL.Path == "/records":
			_, _ = io.WriteString(w, "[]")
		case strings.Contains(string(body), "bad"):
			w.WriteHeader(http.StatusInternalServerError)
		default:
			_, _ = w.Write(body)
		}
	}))
	t.Cleanup(s.Close)
	zones, err := open(t, webhook.Config{URL: s.URL}).Zones(t.Context())
	lab.Must(t, err)
	adjust := func(names ...record.Name) ([]provider.Adjusted, error) {
		var wishes []record.Wish
		for _, name := range names {
			wishes = append(wishes, record.Wish{Name: name, Key: record.Key{Type: record.A}, Values: []record.Value{"192.0.2.1"}})
		}
		return zones[0].(provider.Adjuster).Adjust(t.Context(), wishes)
	}
	got, err := adjust("a.test", "bad.test", "b.test")
	lab.Must(t, err)
	if len(got[0].Wishes) != 1 || got[1].Err == nil || len(got[2].Wishes) != 1 {
		t.Fatalf("got %v", got)
	}
	if got, err := adjust("bad.test", "bad2.test"); err == nil {
		t.Fatalf("a sidecar that adjusts nothing may be down, but got %v", got)
	}
}
