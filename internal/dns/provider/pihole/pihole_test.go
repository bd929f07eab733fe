package pihole_test

import (
	"slices"
	"testing"

	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/exam"
	"github.com/signpost-dev/signpost/internal/dns/provider/pihole"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
	standin "github.com/signpost-dev/signpost/test/standin/pihole"
)

func open(t *testing.T, url, password string, store provider.Store) *pihole.Provider {
	t.Helper()
	p, err := pihole.New(pihole.Config{URL: url, Password: secret.New(password), Store: store})
	lab.Must(t, err)
	t.Cleanup(func() { _ = p.Close() })
	return p
}

var handMade = []string{"192.168.1.2 nas NAS.example.com # the cellar", "fd00::2  printer.example.com", "tv.example.com,radio.example.com,nas.example.com,300"}

func TestExam(t *testing.T) {
	for name, store := range map[string]provider.Store{"with a store": new(exam.Store), "without": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := standin.Start(t, handMade...)
			exam.Run(t, exam.Subject{Zone: "example.com", New: func(t *testing.T) provider.Provider { return open(t, s.URL+"/admin/", s.Password, store) }})
			if served := s.Served(); slices.ContainsFunc(handMade, func(line string) bool { return !slices.Contains(served, line) }) {
				t.Errorf("Pi-hole is left with %q", served)
			}
		})
	}
}

func TestALineWithSeveralNamesIsNeverChanged(t *testing.T) {
	s := standin.Start(t, handMade...)
	z := exam.FirstZone(t, open(t, s.URL, s.Password, nil))
	for _, name := range []record.Name{"nas.example.com", "radio.example.com"} {
		if err := exam.Overwrite(t, z, name, record.A, "192.0.2.1"); !provider.IsRefused(err) || !slices.Equal(s.Served(), handMade) {
			t.Errorf("%s: got %v and %q", name, err, s.Served())
		}
	}
}

func TestANewTargetOfACNAMECostsOneRestart(t *testing.T) {
	s := standin.Start(t, "www.example.com,old.example.com,60")
	lab.Must(t, exam.Overwrite(t, exam.FirstZone(t, open(t, s.URL, s.Password, nil)), "www.example.com", record.CNAME, "new.example.com"))
	if _, _, restarts := s.Counts(); restarts != 1 || !slices.Equal(s.Served(), []string{"www.example.com,new.example.com"}) {
		t.Errorf("%d restarts, and it serves %q", restarts, s.Served())
	}
}

func TestOneSessionIsKeptRenewedAndEnded(t *testing.T) {
	s := standin.Start(t)
	p := open(t, s.URL, s.Password, nil)
	lab.Must(t, exam.Overwrite(t, exam.FirstZone(t, p), "a.example.com", record.A, "192.0.2.1"))
	s.EndSessions()
	lab.Must(t, exam.Overwrite(t, exam.FirstZone(t, p), "a.example.com", record.A, "192.0.2.2"))
	lab.Must(t, p.Close())
	if logins, sessions, _ := s.Counts(); logins != 2 || sessions != 0 {
		t.Errorf("%d logins and %d open sessions, want 2 and 0", logins, sessions)
	}
	if _, err := exam.FirstZone(t, open(t, s.URL, "hunter2", nil)).Read(t.Context()); !provider.IsDenied(err) {
		t.Errorf("a wrong password: got %v", err)
	}
}

func TestMarksVouchOnlyForTheServerThatTheyWereMadeFor(t *testing.T) {
	store, one, other := new(exam.Store), standin.Start(t), standin.Start(t)
	lab.Must(t, exam.Overwrite(t, exam.FirstZone(t, open(t, one.URL, one.Password, store)), "_signpost-a.example.com", record.TXT, "mark"))
	for s, want := range map[*standin.Server]int{one: 1, other: 0} {
		if sets, err := exam.FirstZone(t, open(t, s.URL+"/api", s.Password, store)).Read(t.Context()); err != nil || len(sets) != want {
			t.Errorf("read %v (%v), want %d sets", sets, err, want)
		}
	}
}
