package cloudflare_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
	standin "github.com/signpost-dev/signpost/test/standin/cloudflare"
)

func TestARevokedTokenIsNotTriedUntilTheHostIsLockedOut(t *testing.T) {
	t.Parallel()
	s := standin.Start(t, apex, "example.net", "example.org")
	all := zones(t, config(s))
	s.SetFaults(standin.Faults{Revoked: true, LockOutAfter: 10})
	for range 20 {
		for _, z := range all {
			if _, err := z.Read(t.Context()); reason(err) != provider.ReasonAccessDenied {
				t.Fatalf("got %v", err)
			}
		}
	}
	if n := s.Count(standin.Listing); n >= 10 {
		t.Errorf("%d requests with a revoked token", n)
	}
	s.SetFaults(standin.Faults{})
	lab.Eventually(t, func() error {
		_, err := all[0].Read(t.Context())
		return err
	})
	read(t, all[1])
}

func TestALockOutIsADenialAndIsWaitedOut(t *testing.T) {
	t.Parallel()
	s, z := start(t)
	s.SetFaults(standin.Faults{Revoked: true, LockOutAfter: 1})
	for range 5 {
		if _, err := z.Read(t.Context()); reason(err) != provider.ReasonAccessDenied {
			t.Fatalf("got %v", err)
		}
	}
	if n := s.Count(standin.Listing); n != 2 {
		t.Errorf("%d requests, want none after the lock-out", n)
	}
}

func TestAZoneThatTheTokenMayNotReadStopsNoOther(t *testing.T) {
	t.Parallel()
	s := standin.Start(t, apex, "example.net")
	both := zones(t, config(s))
	s.SetFaults(standin.Faults{Before: func(r standin.Request) *standin.Failure {
		if r.Zone == apex {
			return nil
		}
		return &standin.Failure{Status: http.StatusForbidden, Code: 10000, Message: "Authentication error"}
	}})
	for range 20 {
		if _, err := both[1].Read(t.Context()); reason(err) != provider.ReasonAccessDenied {
			t.Fatalf("got %v", err)
		}
	}
	if read(t, both[0]); s.Count(standin.Listing) >= 10 {
		t.Errorf("%d requests, want few for the denied zone", s.Count(standin.Listing))
	}
}

func TestAZoneThatCloudflareDoesNotServeSaysSo(t *testing.T) {
	t.Parallel()
	s := standin.Start(t, apex)
	for state, want := range map[[2]string]string{
		{"active", "full"}: "", {"pending", "full"}: "pending", {"moved", "full"}: "moved", {"initializing", "full"}: "initializing", {"active", "partial"}: "partial",
	} {
		s.SetStatus(apex, state[0], state[1])
		if got := zones(t, config(s))[0].Info().Inactive; (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%v: got %q", state, got)
		}
	}
}

func TestAReadOnlyRecordIsNeverPatchedOrDeleted(t *testing.T) {
	t.Parallel()
	s, z := start(t)
	s.Add(t, standin.Record{Name: "worker." + apex, Type: "AAAA", Content: "100::", ReadOnly: true},
		standin.Record{Name: apex, Type: "TXT", Content: "v=spf1 -all", ReadOnly: true})
	sets := read(t, z)
	worker := record.Lookup(sets, "worker."+apex, record.Key{Type: record.AAAA})
	for _, c := range []record.Change{{Old: worker}, {Old: worker, New: create("worker", record.AAAA, "2001:db8::1")[0].New}} {
		if err := z.Apply(t.Context(), []record.Change{c}); !provider.IsRefused(err) || !strings.Contains(err.Error(), "read-only") || s.Count(standin.Write) > 0 {
			t.Errorf("%s: got %v after %d writes", c, err, s.Count(standin.Write))
		}
	}
	text := record.Lookup(sets, apex, record.Key{Type: record.TXT})
	lab.Must(t, z.Apply(t.Context(), record.Diff([]record.Set{*text}, []record.Set{record.NewSet(apex, record.TXT, 1, "v=spf1 -all", "ours")})))
}

func TestAReplyThatShowsSomethingElseIsNoSuccess(t *testing.T) {
	t.Parallel()
	for name, alter := range map[string]func(*standin.Record){
		"value": func(r *standin.Record) { r.Content = "192.0.2.99" }, "proxy": func(r *standin.Record) { r.Proxied = true }, "TTL": func(r *standin.Record) { r.TTL = 900 },
	} {
		s, z := start(t)
		s.SetFaults(standin.Faults{Alters: alter})
		wanted := []record.Set{*create("www", record.A, "192.0.2.1")[0].New}
		for _, operation := range []string{"post", "patch"} {
			if err := z.Apply(t.Context(), record.Diff(read(t, z), wanted)); reason(err) != "stale" || !strings.Contains(err.Error(), "stored") {
				t.Errorf("another %s after a %s: got %v", name, operation, err)
			}
		}
	}
}
