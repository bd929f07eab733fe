package rfc2136_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/rfc2136"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
)

const apex = "example.com"

func TestMain(m *testing.M) { lab.Main(m) }

// onBoth runs a test against a fresh BIND and a fresh Knot.
func onBoth(t *testing.T, test func(*testing.T, *lab.NameServer)) {
	t.Parallel()
	for name, start := range map[string]func(lab.T, ...string) *lab.NameServer{"BIND": lab.BIND, "Knot": lab.Knot} {
		t.Run(name, func(t *testing.T) { test(t, start(t, apex, "sub."+apex)) })
	}
}

func config(s *lab.NameServer, key lab.Key) rfc2136.Config {
	return rfc2136.Config{Server: s.Addr, Zones: []record.Name{apex}, KeyName: key.Name, Algorithm: key.Algorithm, Secret: secret.New(key.Secret)}
}

func open(t testing.TB, cfg rfc2136.Config) provider.Zone {
	t.Helper()
	p, err := rfc2136.New(cfg)
	lab.Must(t, err)
	zones, err := p.Zones(t.Context())
	lab.Must(t, err)
	return zones[0]
}

func read(t testing.TB, z provider.Zone) []record.Set {
	t.Helper()
	sets, err := z.Read(t.Context())
	lab.Must(t, err)
	return sets
}

func set(label string, typ record.Type, values ...record.Value) *record.Set {
	return new(record.NewSet(record.Name(apex).Child(label), typ, 60, values...))
}

func wantDenied(t *testing.T, err error, hint string) {
	t.Helper()
	if err == nil || fault.Of(err, "").Reason != provider.ReasonAccessDenied || !strings.Contains(err.Error(), hint) {
		t.Errorf("got %v, want AccessDenied that mentions %q", err, hint)
	}
}

func TestAConcurrentEditIsNeverOverwrittenOrJoined(t *testing.T) {
	onBoth(t, func(t *testing.T, s *lab.NameServer) {
		z := open(t, config(s, s.Key))
		for i, c := range []struct {
			what             string
			before, meantime string
			from, to         record.Type
		}{
			{"create at a name taken meanwhile", "", "A 192.0.2.9", "", record.A},
			{"create beside a new CNAME", "", "CNAME other.example.net.", "", record.A},
			{"create beside a new AAAA at a name in use", `TXT "x"`, "AAAA 2001:db8::9", "", record.A},
			{"create a CNAME beside new text", "", `TXT "x"`, "", record.CNAME},
			{"update a set that has grown", "A 192.0.2.1", "A 192.0.2.9", record.A, record.A},
			{"delete a set that has grown", "A 192.0.2.1", "A 192.0.2.9", record.A, ""},
			{"swap to a CNAME beside a new key", "A 192.0.2.1", "SSHFP 1 1 0123456789abcdef0123456789abcdef01234567", record.A, record.CNAME},
		} {
			label := fmt.Sprint("n", i)
			name := record.Name(apex).Child(label)
			if c.before != "" {
				s.Add(t, fmt.Sprintf("%s 60 %s", name, c.before))
			}
			var old, wanted []record.Set
			if stored := record.Lookup(read(t, z), name, record.Key{Type: c.from}); stored != nil {
				old = append(old, *stored)
			}
			if c.to != "" {
				wanted = append(wanted, *set(label, c.to, map[record.Type]record.Value{record.A: "192.0.2.2", record.CNAME: "edge.example.net"}[c.to]))
			}
			s.Add(t, fmt.Sprintf("%s 60 %s", name, c.meantime))
			want := s.Records(t, apex)
			if err := z.Apply(t.Context(), record.Diff(old, wanted)); !errors.Is(err, provider.ErrStale) {
				t.Errorf("%s: got %v, want ErrStale", c.what, err)
			}
			if diff := cmp.Diff(want, s.Records(t, apex)); diff != "" {
				t.Errorf("%s changed the zone:\n%s", c.what, diff)
			}
		}
	})
}

func TestOtherSpellingsOfAValueStayAndDoNotBlock(t *testing.T) {
	onBoth(t, func(t *testing.T, s *lab.NameServer) {
		foreign := []string{`t.example.com. 60 TXT "v=spf1 " "-all"`, `t.example.com. 60 TXT "v=spf1 -all"`}
		s.Add(t, append(foreign, "c.example.com 60 CNAME Edge.Example.NET.", `i.example.com 60 CAA 0 ISSUE "ca.example"`,
			"m.example.com 60 MX 10 Mail.Example.NET.", `h.example.com 60 HTTPS 1 Svc.Example.NET. alpn=h2`)...)
		z := open(t, config(s, s.Key))
		before := slices.DeleteFunc(read(t, z), func(s record.Set) bool { return s.Name == apex || s.Name == "ns."+apex })
		lab.Must(t, z.Apply(t.Context(), record.Diff(before, []record.Set{*set("t", record.TXT, "v=spf1 -all", "zzz")})))
		if diff := cmp.Diff(append(foreign, `t.example.com. 60 TXT "zzz"`), s.Records(t, apex)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestOnlyAStrangersWriteCallsForATransfer(t *testing.T) {
	onBoth(t, func(t *testing.T, s *lab.NameServer) {
		z := open(t, config(s, s.Key))
		wantChanged := func(after string, want bool) {
			t.Helper()
			if got, err := z.(provider.Prober).Changed(t.Context()); err != nil || got != want {
				t.Fatalf("after %s: changed = %v, %v; want %v", after, got, err, want)
			}
		}
		edit := func() {
			lab.Must(t, z.(provider.Editor).Edit(t.Context(), []provider.Edit{{Name: "_acme-challenge." + apex, Value: "token", TTL: 60}}))
		}
		wantChanged("no read", true)
		read(t, z)
		for _, label := range []string{"a", "b", "c"} {
			lab.Must(t, z.Apply(t.Context(), []record.Change{{New: set(label, record.A, "192.0.2.1")}}))
		}
		edit()
		edit()
		wantChanged("our own writes", false)

		s.Add(t, "stranger.example.com 60 A 192.0.2.9")
		edit()
		wantChanged("a stranger's write and an edit that did nothing", true)
		read(t, z)
		s.Add(t, "stranger.example.com 60 A 192.0.2.10")
		lab.Must(t, z.Apply(t.Context(), []record.Change{{New: set("d", record.A, "192.0.2.1")}}))
		wantChanged("a stranger's write and ours", true)
		if updates, transfers := s.Updates(t), s.Transfers(t); updates != 7 || transfers != 2 {
			t.Errorf("%d updates and %d transfers, want 7 and 2", updates, transfers)
		}
	})
}

func TestChallengesNeedOnlyTheRightToWriteText(t *testing.T) {
	onBoth(t, func(t *testing.T, s *lab.NameServer) {
		const name = "_acme-challenge." + apex
		s.Add(t, name+` 60 TXT "theirs"`, "alias.example.com 60 CNAME example.net.")
		cfg := config(s, s.ChallengeKey)
		cfg.Algorithm = "HMACMD5"
		z := open(t, cfg)
		edit := func(edits ...provider.Edit) error { return z.(provider.Editor).Edit(t.Context(), edits) }
		lab.Must(t, edit(provider.Edit{Name: name, Value: "one", TTL: 60}, provider.Edit{Name: name, Value: "two", TTL: 60}))
		lab.Must(t, edit(provider.Edit{Name: name, Value: "one", Remove: true}, provider.Edit{Name: name, Value: "gone", Remove: true}))
		lab.Must(t, lab.Resolves(s.Addr, name, dns.TypeTXT, `"theirs"`, `"two"`))

		if err := edit(provider.Edit{Name: "alias." + apex, Value: "one", TTL: 60}); !provider.IsRefused(err) {
			t.Errorf("text at a CNAME: got %v, want a refusal", err)
		}
		if err := z.Apply(t.Context(), []record.Change{{New: set("a", record.A, "192.0.2.1")}}); !provider.IsRefused(err) {
			t.Errorf("an address with a key for text: got %v, want a refusal", err)
		}
		_, err := z.Read(t.Context())
		wantDenied(t, err, "transfer")
	})
}

func TestAWrongKeyIsNamedAsTheCause(t *testing.T) {
	onBoth(t, func(t *testing.T, s *lab.NameServer) {
		for hint, key := range map[string]lab.Key{
			"check the secret":   {Name: s.Key.Name, Secret: s.ChallengeKey.Secret},
			"a key of that name": {Name: "unknown", Secret: s.Key.Secret},
		} {
			z := open(t, config(s, key))
			_, err := z.Read(t.Context())
			wantDenied(t, err, hint)
			wantDenied(t, z.Apply(t.Context(), []record.Change{{New: set("a", record.A, "192.0.2.1")}}), hint)
		}
		cfg := config(s, s.Key)
		cfg.Zones = []record.Name{"example.org"}
		_, err := open(t, cfg).Read(t.Context())
		wantDenied(t, err, "example.org")
	})
}

func TestFindZone(t *testing.T) {
	onBoth(t, func(t *testing.T, s *lab.NameServer) {
		s.Add(t, "alias.example.com 60 CNAME x.sub.example.com.")
		for name, want := range map[record.Name]record.Name{
			apex: apex, "_acme-challenge.a.b.example.com": apex, "x.sub.example.com": "sub.example.com", "alias.example.com": apex,
		} {
			if got, err := rfc2136.FindZone(t.Context(), config(s, s.ChallengeKey), name); got != want {
				t.Errorf("zone of %s: got %q, %v; want %s", name, got, err, want)
			}
		}
		_, err := rfc2136.FindZone(t.Context(), config(s, s.ChallengeKey), "a.example.org")
		wantDenied(t, err, "no zone")
	})
}

func TestTheConnectionOutlivesARestartAndFallsBack(t *testing.T) {
	t.Parallel()
	s := lab.BIND(t, apex)
	cfg := config(s, s.Key)
	cfg.Server, cfg.Fallbacks = lab.FreeAddr(t), []string{s.TLSAddr}
	cfg.TLS = &tls.Config{InsecureSkipVerify: true}
	z := open(t, cfg)
	read(t, z)
	s.Restart(t)
	lab.Must(t, z.Apply(t.Context(), []record.Change{{New: set("a", record.A, "192.0.2.1")}}))
	lab.Must(t, lab.Resolves(s.Addr, "a."+apex, dns.TypeA, "192.0.2.1"))

	cfg.TLS = &tls.Config{}
	if _, err := open(t, cfg).Read(t.Context()); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("an unknown certificate: got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := z.Read(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled read: got %v", err)
	}
}

// fill creates names with a mark each, in batches as full as the zone allows.
func fill(t testing.TB, z provider.Zone, names int) {
	var batch []record.Change
	cost := 0
	for i := range names {
		label := fmt.Sprint("host-", i)
		for _, s := range []*record.Set{set(label, record.A, "192.0.2.1"), set("_signpost."+label, record.TXT, record.Value(strings.Repeat("m", 50)))} {
			batch = append(batch, record.Change{New: s})
			cost += z.Info().Cost(record.Change{New: s})
		}
		if cost > z.Info().BatchLimit-300 || i == names-1 {
			lab.Must(t, z.Apply(t.Context(), batch))
			batch, cost = nil, 0
		}
	}
}

func TestLongSignedUpdatesAndTransfers(t *testing.T) {
	onBoth(t, func(t *testing.T, s *lab.NameServer) {
		z := open(t, config(s, s.Key))
		read(t, z)
		fill(t, z, 1000)
		if got := len(read(t, z)); got != 2002 {
			t.Errorf("read %d sets, want 2002", got)
		}
	})
}

func BenchmarkTenThousandNamesIntoBIND(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		s := lab.BIND(b, apex)
		z := open(b, config(s, s.Key))
		read(b, z)
		b.StartTimer()
		fill(b, z, 10_000)
	}
}
