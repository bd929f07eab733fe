package google_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/exam"
	"github.com/signpost-dev/signpost/internal/dns/provider/google"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
	standin "github.com/signpost-dev/signpost/test/standin/google"
)

const apex = "example.com"

func withKey(s *standin.Server) google.Config {
	return google.Config{URL: s.URL, Key: secret.New(s.Key)}
}

func open(t *testing.T, c google.Config) provider.Provider {
	t.Helper()
	p, err := google.New(c)
	lab.Must(t, err)
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func start(t *testing.T) (*standin.Server, provider.Zone) {
	t.Helper()
	t.Parallel()
	s := standin.Start(t, apex)
	return s, exam.FirstZone(t, open(t, withKey(s)))
}

func at(t *testing.T, z provider.Zone, name record.Name) []record.Set {
	t.Helper()
	sets, err := z.(provider.Looker).Lookup(t.Context(), name)
	lab.Must(t, err)
	return sets
}

const www = "www." + apex

var address = []record.Set{record.NewSet(www, record.A, 60, "192.0.2.1")}

func TestExam(t *testing.T) {
	t.Parallel()
	s := standin.Start(t, apex)
	exam.Run(t, exam.Subject{
		Zone: apex, DNS: s.DNS, New: func(t *testing.T) provider.Provider { return open(t, withKey(s)) },
		Refused: exam.Refusal{Label: "*.delegated", Type: record.NS, Value: "ns.example.net"},
	})
}

func TestAConcurrentEditIsNeverOverwritten(t *testing.T) {
	s, z := start(t)
	theirs := standin.Set{Name: www + ".", Type: "A", TTL: 60, Data: []string{"192.0.2.9"}}
	s.Put(theirs)
	read := at(t, z, www)
	theirs.TTL++
	s.Put(theirs)
	for what, changes := range map[string][]record.Change{
		"create": record.Diff(nil, address), "update": record.Diff(read, address), "delete": record.Diff(read, nil),
		"delete what has gone": {{Old: new(record.NewSet(www, record.AAAA, 60, "2001:db8::1"))}},
	} {
		if err := z.Apply(t.Context(), changes); !errors.Is(err, provider.ErrStale) || s.Changes() > 0 {
			t.Errorf("%s: got %v", what, err)
		}
	}
}

func TestOtherSpellingsStayAndARoutingPolicyIsLeftAlone(t *testing.T) {
	s, z := start(t)
	s.Put(standin.Set{Name: www + ".", Type: "TXT", TTL: 60, Data: []string{`"a" "b"`, `"ab"`}})
	lab.Must(t, z.Apply(t.Context(), record.Diff(at(t, z, www), []record.Set{record.NewSet(www, record.TXT, 60, "ab", "ours")})))
	if got := s.Records(); len(got) != 3 {
		t.Errorf("the zone holds %q", got)
	}
	s.Put(standin.Set{Name: "geo." + apex + ".", Type: "A", TTL: 60, RoutingPolicy: map[string]any{"geo": struct{}{}}})
	if err := z.Apply(t.Context(), record.Diff(at(t, z, "geo."+apex), nil)); !provider.IsRefused(err) || !strings.Contains(err.Error(), "routing policy") {
		t.Errorf("got %v", err)
	}
}

func TestRepliesAreBelieved(t *testing.T) {
	s, z := start(t)
	s.SetFaults(standin.Faults{Throttled: true})
	if _, err := z.Read(t.Context()); fault.Of(err, "").Kind != fault.Wait {
		t.Errorf("throttled: got %v", err)
	}
	s.SetFaults(standin.Faults{Alters: func(set *standin.Set) { set.TTL = 300 }})
	if err := z.Apply(t.Context(), record.Diff(nil, address)); err == nil || !strings.Contains(err.Error(), "ttl 300") {
		t.Errorf("another TTL: got %v", err)
	}
}

func TestZonesAreChosenByVisibilityOrName(t *testing.T) {
	s, _ := start(t)
	s.AddZone(standin.Zone{Name: "peered", DNSName: "peer.test", Visibility: "private", Peering: &struct{}{}})
	s.AddZone(standin.Zone{Name: "inside", DNSName: apex, Visibility: "private"})
	for want, narrow := range map[string]func(*google.Config){
		"main:false inside:true": func(*google.Config) {},
		"inside:true":            func(c *google.Config) { c.Visibility = "private" },
		"main:false":             func(c *google.Config) { c.ZoneIDs = []string{"gone", "main"} },
	} {
		c := withKey(s)
		narrow(&c)
		s.SetFaults(standin.Faults{NoZoneList: c.ZoneIDs != nil})
		zones, err := open(t, c).Zones(t.Context())
		var got []string
		for _, z := range zones {
			got = append(got, fmt.Sprintf("%s:%t", z.Info().ID, z.Info().Private))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q (%v), want %s", got, err, want)
		}
	}
}

func TestAPodsIdentityGivesTokenAndProject(t *testing.T) {
	s := standin.Start(t, apex)
	t.Setenv("GCE_METADATA_HOST", s.MetadataHost)
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", "")
	t.Setenv("HOME", t.TempDir())
	if zones, err := open(t, google.Config{URL: s.URL}).Zones(t.Context()); len(zones) != 1 {
		t.Fatalf("got %v, %v", zones, err)
	}
}

func TestCredentialsThatMayNotBeUsedAreRefusedWithoutBeingQuoted(t *testing.T) {
	s, _ := start(t)
	for want, c := range map[string]google.Config{
		"own Google credentials": {Tenant: true},
		"not Google's":           {Tenant: true, Key: secret.New(s.Key)},
		"not the JSON key":       {Key: secret.New(`{"type":"external_account","audience":"hunter2"}`)},
	} {
		if _, err := google.New(c); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	s.SetFaults(standin.Faults{KeyDeleted: true})
	if _, err := open(t, withKey(s)).Zones(t.Context()); !provider.IsDenied(err) {
		t.Errorf("a deleted key: got %v", err)
	}
}
