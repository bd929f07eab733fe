package webhook_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/exam"
	"github.com/signpost-dev/signpost/internal/dns/provider/webhook"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
	standin "github.com/signpost-dev/signpost/test/standin/webhook"
)

// These tests are about the habits of sidecars that people run.

func wish(name record.Name, rrType record.Type, v record.Value) record.Wish {
	return record.Wish{Name: name, Key: record.Key{Type: rrType}, Values: []record.Value{v}}
}

func adjust(t *testing.T, z provider.Zone, w record.Wish) provider.Adjusted {
	t.Helper()
	adjusted, err := z.(provider.Adjuster).Adjust(t.Context(), []record.Wish{w})
	lab.Must(t, err)
	return adjusted[0]
}

func create(t *testing.T, z provider.Zone, name record.Name, rrType record.Type, v record.Value) error {
	return z.Apply(t.Context(), []record.Change{{New: set(name, rrType, v)}})
}

const markName, markText = "_signpost-a.example.com", "signpost=1 owner=home"

func TestNoTTLIsSentOnAMarkOrWhereTheSidecarClearedIt(t *testing.T) {
	_, z := start(t, standin.Habits{
		Refuses: func(e standin.Endpoint) bool { return e.Type != "A" && e.TTL != 0 },
		Adjusts: func(e standin.Endpoint) []standin.Endpoint {
			e.TTL = 0
			return []standin.Endpoint{e}
		},
	})
	lab.Must(t, create(t, z, markName, record.TXT, markText))
	w := wish("_sip._tcp.example.com", record.SRV, "0 5 5060 sip.example.com")
	w.TTL = record.Some[uint32](300)
	if shaped := adjust(t, z, w).Wishes[0]; shaped.TTL.Set || !shaped.KeepTTL {
		t.Errorf("the wish became %+v, want one that takes any TTL", shaped)
	}
	lab.Must(t, create(t, z, w.Name, w.Type, w.Values[0]))
}

func manyZones(t *testing.T, habits standin.Habits) (*standin.Server, []provider.Zone) {
	t.Helper()
	for i := range 8 {
		habits.Include = append(habits.Include, fmt.Sprintf("zone%d.test", i))
	}
	s := standin.Start(t, habits)
	zones, err := open(t, webhook.Config{URL: s.URL}).Zones(t.Context())
	lab.Must(t, err)
	return s, zones
}

func TestZonesOfOneSidecarTakeTurnsToWrite(t *testing.T) {
	s, zones := manyZones(t, standin.Habits{Unlocked: true})
	var all sync.WaitGroup
	for _, z := range zones {
		all.Go(func() {
			if err := create(t, z, z.Info().Name, record.A, "192.0.2.1"); err != nil {
				t.Error(err)
			}
		})
	}
	if all.Wait(); len(s.Records()) != len(zones) {
		t.Errorf("the backend holds %q", s.Records())
	}
}

func TestIdleZonesShareOneListing(t *testing.T) {
	s, zones := manyZones(t, standin.Habits{})
	for _, z := range zones {
		exam.Read(t, z)
	}
	check := func() (changed []record.Name) {
		for _, z := range zones {
			prober, ok := z.(provider.Prober)
			if !ok {
				t.Fatal("every check lists all zones")
			}
			differs, err := prober.Changed(t.Context())
			if lab.Must(t, err); differs {
				changed = append(changed, z.Info().Name)
			}
		}
		return changed
	}
	before := s.Listings()
	for range 5 {
		if changed := check(); changed != nil {
			t.Fatalf("%v count as changed", changed)
		}
	}
	if n := s.Listings() - before; n > 5 {
		t.Errorf("%d listings for five rounds of checks", n)
	}
	s.Add(standin.Endpoint{Name: "zone3.test", Type: "A", Targets: []string{"192.0.2.1"}})
	if check(); !slices.Equal(check(), []record.Name{"zone3.test"}) {
		t.Error("the changed zone, and only that, must be noticed by the second round")
	}
}

func TestAMarkOutsideTheSidecarsFilterIsNotWritten(t *testing.T) {
	habits := standin.Habits{Pattern: `^app\.`, Hides: func(e standin.Endpoint) bool { return !strings.HasPrefix(e.Name, "app.") }}
	s, z := start(t, habits)
	if err := create(t, z, markName, record.TXT, markText); !provider.IsRefused(err) || !strings.Contains(err.Error(), "domain filter") {
		t.Errorf("got %v", err)
	}
	wantRecords(t, s)

	// A sidecar that lists names outside its filter will list the mark too.
	s.SetHabits(standin.Habits{Pattern: habits.Pattern})
	s.Add(standin.Endpoint{Name: "other.example.com", Type: "A", Targets: []string{"192.0.2.1"}})
	exam.Read(t, z)
	lab.Must(t, create(t, z, markName, record.TXT, markText))
}

func TestTextIsQuotedOnlyInMarksAndForABackendThatDemandsIt(t *testing.T) {
	s, z := start(t, standin.Habits{})
	lab.Must(t, create(t, z, markName, record.TXT, markText))
	lab.Must(t, create(t, z, "example.com", record.TXT, "v=spf1 -all"))
	wantRecords(t, s, markName+` TXT "`+markText+`"`, "example.com TXT v=spf1 -all")

	s, z = start(t, standin.Habits{Refuses: unquoted})
	lab.Must(t, create(t, z, "a.example.com", record.TXT, "one"))
	lab.Must(t, create(t, z, "b.example.com", record.TXT, "two"))
	if wantRecords(t, s, `a.example.com TXT "one"`, `b.example.com TXT "two"`); s.Posts() != 3 {
		t.Errorf("%d posts, want one refused and two quoted", s.Posts())
	}
}

func unquoted(e standin.Endpoint) bool {
	return e.Type == "TXT" && slices.ContainsFunc(e.Targets, func(text string) bool { return !strings.HasPrefix(text, `"`) })
}

func TestATypeThatManySidecarsNeverListIsOfferedOnlyOnEvidence(t *testing.T) {
	s, z := start(t, standin.Habits{})
	caa := wish("example.com", record.CAA, `0 issue "ca.example.net"`)
	if exam.Read(t, z); adjust(t, z, caa).Err == nil {
		t.Error("CAA is offered")
	}
	s.Add(standin.Endpoint{Name: "other.example.com", Type: "CAA", Targets: []string{`0 issue ";"`}})
	exam.Read(t, z)
	lab.Must(t, adjust(t, z, caa).Err)
}
