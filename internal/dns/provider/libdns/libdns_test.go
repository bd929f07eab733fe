package libdns

import (
	"net/http"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/exam"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/hosts"
)

const apex = "example.com"

// redirect sends the requests of modules, whose addresses are fixed, to a stand-in and nowhere else.
type redirect struct{ host string }

func (to redirect) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Scheme, r.URL.Host = "http", to.host
	return http.DefaultTransport.RoundTrip(r)
}

// onEach runs a test against the stand-in of each service.
func onEach(t *testing.T, test func(*testing.T, *hosts.Server, Config)) {
	standIns := map[string]func(lab.T, string) *hosts.Server{"digitalocean": hosts.DigitalOcean, "gandi": hosts.Gandi}
	for _, service := range Services() {
		t.Run(service.Name, func(t *testing.T) {
			s := standIns[service.Name](t, apex)
			c := Config{Service: service.Name, Credentials: map[string]secret.Text{"token": secret.New(s.Token)}, URL: s.URL}
			if service.url == "" {
				http.DefaultClient.Transport = redirect{strings.Split(s.URL, "/")[2]}
				t.Cleanup(func() { http.DefaultClient.Transport = nil })
				c.URL, c.Zones = "", []record.Name{apex}
			}
			test(t, s, c)
		})
	}
}

func open(t *testing.T, c Config) *Provider {
	t.Helper()
	p, err := New(c)
	lab.Must(t, err)
	t.Cleanup(func() { _ = p.Close() })
	p.caps.Rate = 0
	return p
}

func TestExam(t *testing.T) {
	onEach(t, func(t *testing.T, s *hosts.Server, c Config) {
		exam.Run(t, exam.Subject{
			Zone: apex, DNS: s.DNS, Many: 40, New: func(t *testing.T) provider.Provider { return open(t, c) },
			Refused: exam.Refusal{Label: "*.delegated", Type: record.NS, Value: "ns.example.net"},
		})
	})
}

func TestAWrongTokenIsDenied(t *testing.T) {
	onEach(t, func(t *testing.T, _ *hosts.Server, c Config) {
		c.Credentials["token"] = secret.New("hunter2")
		zones, err := open(t, c).Zones(t.Context())
		if err == nil {
			_, err = zones[0].Read(t.Context())
		}
		if !provider.IsDenied(err) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAWrongConfigurationNamesItsCause(t *testing.T) {
	token := map[string]secret.Text{"token": secret.New("t")}
	for want, c := range map[string]Config{
		"not one of digitalocean":    {Service: "other"},
		"needs the credential token": {Service: "DigitalOcean"},
		`no credential "key"`:        {Service: "digitalocean", Credentials: map[string]secret.Text{"token": secret.New("t"), "key": secret.New("k")}},
		"list of zones":              {Service: "gandi", Credentials: token},
		"cannot be replaced":         {Service: "gandi", Credentials: token, Zones: []record.Name{apex}, URL: "http://127.0.0.1:1"},
	} {
		if _, err := New(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPagesThatDoNotAddUpAreNoListing(t *testing.T) {
	type page struct {
		rows  []int
		total *int
	}
	for name, pages := range map[string][]page{
		"no total": {{[]int{1}, nil}}, "a deletion between": {{[]int{1, 2}, new(4)}, {[]int{4}, new(3)}},
		"a repeated row": {{[]int{1, 2}, new(4)}, {[]int{2, 3}, new(4)}}, "cut short": {{[]int{1, 2}, new(4)}, {nil, new(4)}},
	} {
		rows, err := allPages(func(string) ([]int, *int, error) {
			next := pages[0]
			pages = pages[1:]
			return next.rows, next.total, nil
		})
		if err == nil {
			t.Errorf("%s: got %v", name, rows)
		}
	}
}
