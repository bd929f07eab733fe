package azure_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/azure"
	"github.com/signpost-dev/signpost/internal/dns/provider/exam"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
	standin "github.com/signpost-dev/signpost/test/standin/azure"
)

const apex, www = "example.com", "www.example.com"

func withSecret(s *standin.Server) azure.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(s.CA))
	return azure.Config{
		SubscriptionID: standin.Subscription, ResourceGroup: standin.ResourceGroup, TenantID: standin.Tenant, ClientID: standin.Client,
		ClientSecret: secret.New(s.ClientSecret), URL: s.URL, AuthorityHost: s.Authority, TLS: &tls.Config{RootCAs: roots},
	}
}

func open(t *testing.T, c azure.Config) provider.Provider {
	t.Helper()
	p, err := azure.New(c)
	lab.Must(t, err)
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func start(t *testing.T) (*standin.Server, provider.Zone) {
	t.Helper()
	t.Parallel()
	s := standin.Start(t, apex)
	return s, exam.FirstZone(t, open(t, withSecret(s)))
}

var address = []record.Set{record.NewSet(www, record.A, 60, "192.0.2.1")}

const theirs = `{"TTL":60,"ARecords":[{"ipv4Address":"192.0.2.9"}]}`

func TestExam(t *testing.T) {
	for name, private := range map[string]bool{"public": false, "private": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := standin.Start(t, apex)
			s.SetFaults(standin.Faults{Creations: 10_000})
			c := withSecret(s)
			c.Private = private
			subject := exam.Subject{Zone: apex, Many: 60, New: func(t *testing.T) provider.Provider { return open(t, c) }}
			if !private {
				subject.DNS, subject.Refused = s.DNS, exam.Refusal{Label: "*.delegated", Type: record.NS, Value: "ns.example.net"}
			}
			exam.Run(t, subject)
		})
	}
}

func TestAConcurrentEditIsNeverOverwritten(t *testing.T) {
	s, z := start(t)
	for _, after := range [][]record.Set{address, address, nil} {
		changes := record.Diff(exam.ReadName(t, z, www), after)
		s.Public.Put(t, "A", "www", theirs)
		if err := z.Apply(t.Context(), changes); !errors.Is(err, provider.ErrStale) || !slices.Equal(s.Public.Records(), []string{www + ". 60 A 192.0.2.9"}) {
			t.Errorf("%s: got %v and %q", changes, err, s.Public.Records())
		}
	}
}

func TestWhatOthersPutIntoASetStays(t *testing.T) {
	s, z := start(t)
	s.Public.Put(t, "TXT", "www", `{"TTL":60,"metadata":{"team":"mail"},"TXTRecords":[{"value":["a","b"]},{"value":["\"heritage=external-dns\""]}]}`)
	lab.Must(t, z.Apply(t.Context(), record.Diff(exam.ReadName(t, z, www), []record.Set{record.NewSet(www, record.TXT, 60, "ab", "heritage=external-dns", "ours")})))
	const want = `{"TTL":60,"TXTRecords":[{"value":["a","b"]},{"value":["\"heritage=external-dns\""]},{"value":["ours"]}],"metadata":{"team":"mail"}}`
	if got := s.Public.Properties("TXT", "www"); got != want {
		t.Errorf("the set is %s", got)
	}
}

func TestAnEmptySetIsFilledAndAnAliasIsLeftAlone(t *testing.T) {
	s, z := start(t)
	s.Public.Put(t, "A", "www", `{"TTL":3600,"ARecords":[]}`)
	lab.Must(t, z.Apply(t.Context(), record.Diff(exam.ReadName(t, z, www), address)))
	s.Public.Put(t, "A", "www", `{"TTL":60,"targetResource":{"id":"/subscriptions/x/publicIPAddresses/y"}}`)
	if err := z.Apply(t.Context(), record.Diff(exam.ReadName(t, z, www), address)); !provider.IsRefused(err) {
		t.Errorf("got %v", err)
	}
}

func TestThrottlingPausesButLeavesNoNameEmpty(t *testing.T) {
	s, z := start(t)
	s.SetFaults(standin.Faults{Creations: 1, Window: time.Second})
	lab.Must(t, z.Apply(t.Context(), record.Diff(nil, address)))
	s.SetFaults(standin.Faults{Creations: 1, Window: time.Hour})
	lab.Must(t, z.Apply(t.Context(), record.Diff(address, []record.Set{record.NewSet(www, record.CNAME, 60, "edge.example.net")})))
	err := z.Apply(t.Context(), []record.Change{{New: new(record.NewSet(apex, record.A, 60, "192.0.2.1"))}})
	if f := fault.Of(err, ""); f.Kind != fault.Wait || time.Until(f.Until) < 30*time.Minute {
		t.Errorf("got %v", err)
	}
}

func TestAReplyThatShowsSomethingElseIsNoSuccess(t *testing.T) {
	s, z := start(t)
	s.SetFaults(standin.Faults{TTL: 300})
	if err := z.Apply(t.Context(), record.Diff(nil, address)); err == nil || !strings.Contains(err.Error(), "ttl 300") {
		t.Errorf("got %v", err)
	}
}

func TestNamedZonesServeAnIdentityThatMayNotListThem(t *testing.T) {
	s, _ := start(t)
	s.SetFaults(standin.Faults{NoZoneList: true})
	c := withSecret(s)
	if _, err := open(t, c).Zones(t.Context()); !provider.IsDenied(err) {
		t.Errorf("got %v", err)
	}
	c.Zones = []record.Name{"example.org", apex}
	if zones, err := open(t, c).Zones(t.Context()); len(zones) != 1 {
		t.Errorf("got %v, %v", zones, err)
	}
}

func TestEachKindOfIdentitySignsIn(t *testing.T) {
	s := standin.Start(t, apex)
	// The managed identity of this test is the stand-in's, never the machine's.
	t.Setenv("IDENTITY_ENDPOINT", s.URL+"/identity")
	t.Setenv("IDENTITY_HEADER", "wrong")
	t.Setenv("AZURE_FEDERATED_TOKEN_FILE", lab.WriteFile(t, t.TempDir(), "token", s.FederatedToken))
	c := withSecret(s)
	c.ClientSecret = secret.New("hunter2")
	if _, err := open(t, c).Zones(t.Context()); !provider.IsDenied(err) || !strings.HasSuffix(err.Error(), "Invalid client secret provided") {
		t.Errorf("a wrong secret: got %v", err)
	}
	c.ClientSecret = secret.Text{}
	_, err := open(t, c).Zones(t.Context())
	lab.Must(t, err)

	t.Setenv("IDENTITY_HEADER", s.FederatedToken)
	c.ManagedIdentity, c.TenantID = true, "not-used"
	_, err = open(t, c).Zones(t.Context())
	lab.Must(t, err)

	c.NoAmbient = true
	if _, err := azure.New(c); err == nil {
		t.Error("a tenant may use signpost's own identity")
	}
}
