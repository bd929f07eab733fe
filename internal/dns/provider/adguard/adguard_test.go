package adguard_test

import (
	"slices"
	"testing"

	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/adguard"
	"github.com/signpost-dev/signpost/internal/dns/provider/exam"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
	standin "github.com/signpost-dev/signpost/test/standin/adguard"
)

func open(t *testing.T, s *standin.Server, password string, store provider.Store) provider.Provider {
	t.Helper()
	p, err := adguard.New(adguard.Config{URL: s.URL + "/#dns_rewrites", Username: s.Username, Password: secret.New(password), Store: store})
	lab.Must(t, err)
	t.Cleanup(func() { _ = p.Close() })
	return p
}

var handMade = []standin.Rewrite{
	{Domain: "nas.example.com", Answer: "192.168.1.2", Enabled: true}, {Domain: "nas.example.com", Answer: "192.168.1.2", Enabled: true},
	{Domain: "outside.example.com", Answer: "A", Enabled: true}, {Domain: "off.example.com", Answer: "192.0.2.1"},
}

func TestExam(t *testing.T) {
	s, store := standin.Start(t, handMade...), new(exam.Store)
	before := s.Served()
	t.Run("steps", func(t *testing.T) {
		exam.Run(t, exam.Subject{
			Zone: "example.com", New: func(t *testing.T) provider.Provider { return open(t, s, s.Password, store) },
			Refused: exam.Refusal{Label: "off", Type: record.A, Value: "192.0.2.1"},
		})
	})
	if !slices.Equal(s.Served(), before) {
		t.Errorf("AdGuard Home is left with %q", s.Served())
	}
}

func TestDuplicatesGoTogetherAndAnExceptionStays(t *testing.T) {
	s := standin.Start(t, handMade...)
	z := exam.FirstZone(t, open(t, s, s.Password, nil))
	lab.Must(t, exam.Overwrite(t, z, "nas.example.com", record.A, "192.168.1.3"))
	err := exam.Overwrite(t, z, "outside.example.com", record.A, "192.0.2.1")
	if !provider.IsRefused(err) || !slices.Equal(s.Served(), []string{"nas.example.com 192.168.1.3", "outside.example.com A"}) {
		t.Errorf("got %v and %q", err, s.Served())
	}
}

func TestAWrongPasswordDoesNotGetTheAddressBlocked(t *testing.T) {
	s := standin.Start(t)
	z := exam.FirstZone(t, open(t, s, "hunter2", nil))
	for range 10 {
		if _, err := z.Read(t.Context()); !provider.IsDenied(err) {
			t.Fatalf("got %v", err)
		}
	}
	_, err := exam.FirstZone(t, open(t, s, s.Password, nil)).Read(t.Context())
	lab.Must(t, err)
}
