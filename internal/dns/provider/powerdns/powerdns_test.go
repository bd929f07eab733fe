package powerdns_test

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/powerdns"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// One server for all, and no t.Parallel: SQLite takes one writer at a time.
var shared = lab.Shared(func(t lab.T) *lab.PowerDNSServer { return lab.PowerDNS(t) })

func open(t *testing.T, url, key string) provider.Provider {
	t.Helper()
	p, err := powerdns.New(powerdns.Config{URL: url, APIKey: secret.New(key)})
	lab.Must(t, err)
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func findZone(t *testing.T, p provider.Provider, name string) provider.Zone {
	t.Helper()
	zones, err := p.Zones(t.Context())
	lab.Must(t, err)
	if i := slices.IndexFunc(zones, func(z provider.Zone) bool { return z.Info().Name == record.Name(name) }); i >= 0 {
		return zones[i]
	}
	return nil
}

func newZone(t *testing.T) (*lab.PowerDNSServer, provider.Zone, string) {
	t.Helper()
	s, name := shared(t), strings.ToLower(rand.Text()[:8])+".test"
	s.AddZone(t, name)
	return s, findZone(t, open(t, s.URL, s.APIKey), name), name
}

func create(name string, t record.Type, values ...record.Value) record.Change {
	return record.Change{New: new(record.NewSet(record.Name(name), t, 60, values...))}
}

func read(t *testing.T, z provider.Zone, name string, rrType record.Type) *record.Set {
	t.Helper()
	sets, err := z.Read(t.Context())
	lab.Must(t, err)
	return record.Lookup(sets, record.Name(name), record.Key{Type: rrType})
}

func wantRecords(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("the zone holds %q, want %q", got, want)
	}
}

func TestValuesAreSpelledAsTheServerDemands(t *testing.T) {
	_, z, zone := newZone(t)
	for rrType, texts := range map[record.Type][]string{
		record.AAAA: {"2001:DB8:0::1", "2001:db8:0:1:1:1:1:1"},
		record.MX:   {"10 Mail.example.net", "0 ."},
		record.SRV:  {"0 5 443 host.example.net"},
		record.CAA:  {`0 issue "ca.example.net; account=1"`},
		record.TXT:  {`say "hi" \ there`, "grüße; ok", strings.Repeat("long ", 80)},
		record.HTTPS: {`1 . alpn=h2,h3 port=8443 ipv4hint=192.0.2.1,192.0.2.2`, "0 svc.example.net",
			`2 . mandatory=alpn alpn=h3 no-default-alpn ipv6hint=2001:db8::1`, `3 . ech=AAAA`},
	} {
		var values []record.Value
		for _, text := range texts {
			value, err := record.ParseValue(rrType, text)
			lab.Must(t, err)
			values = append(values, value)
		}
		c := create("www."+zone, rrType, values...)
		if err := z.Apply(t.Context(), []record.Change{c}); err != nil {
			t.Errorf("%s: %v", c, err)
		} else if got := read(t, z, "www."+zone, rrType); got == nil || !got.Equal(*c.New) {
			t.Errorf("wrote %s, read %v", c.New, got)
		}
	}
}

func TestDisabledRecordsAreHiddenAndKept(t *testing.T) {
	s, z, zone := newZone(t)
	name := "www." + zone
	s.Set(t, zone, name, "A", 60, "#192.0.2.9")
	if got := read(t, z, name, record.A); got != nil {
		t.Fatalf("read %s, which is disabled", got)
	}
	c := create(name, record.A, "192.0.2.1")
	lab.Must(t, z.Apply(t.Context(), []record.Change{c}))
	wantRecords(t, s.Records(t, zone), name+". 60 A #192.0.2.9", name+". 60 A 192.0.2.1")
	lab.Must(t, z.Apply(t.Context(), []record.Change{{Old: c.New}}))
	wantRecords(t, s.Records(t, zone), name+". 60 A #192.0.2.9")
}

func TestARecordThatWasDisabledSinceTheLastFullReadIsKept(t *testing.T) {
	s, z, zone := newZone(t)
	name := "www." + zone
	read(t, z, name, record.TXT)
	s.Set(t, zone, name, "TXT", 60, `#"theirs"`)
	_, err := z.(provider.Looker).Lookup(t.Context(), record.Name(name))
	lab.Must(t, err)
	lab.Must(t, z.Apply(t.Context(), []record.Change{create(name, record.TXT, "ours")}))
	wantRecords(t, s.Records(t, zone), name+`. 60 TXT "ours"`, name+`. 60 TXT #"theirs"`)
}

func TestEachWriteRaisesTheSerialOfAPrimaryZone(t *testing.T) {
	for _, rule := range []string{"", "INCREASE"} {
		s, z, zone := newZone(t)
		lab.Must(t, s.Call(http.MethodPut, "/"+zone+".", map[string]any{"kind": "Master", "soa_edit_api": rule}, nil))
		read(t, z, zone, record.A)
		for _, label := range []string{"a.", "b."} {
			before := s.Serial(t, zone)
			lab.Must(t, z.Apply(t.Context(), []record.Change{create(label+zone, record.A, "192.0.2.1")}))
			if after := s.Serial(t, zone); after != before+1 {
				t.Errorf("with SOA-EDIT-API %q the serial went from %d to %d", rule, before, after)
			}
		}
	}
}

func TestNoAddressIsAddedBesideALUARecordThatGivesAddresses(t *testing.T) {
	s, z, zone := newZone(t)
	s.Set(t, zone, "www."+zone, "LUA", 60, `A "pickrandom({'192.0.2.8','192.0.2.9'})"`)
	s.Set(t, zone, "text."+zone, "LUA", 60, `TXT "latlon()"`)
	read(t, z, zone, record.A)
	if err := z.Apply(t.Context(), []record.Change{create("www."+zone, record.AAAA, "2001:db8::1")}); !provider.IsRefused(err) || !strings.Contains(err.Error(), "LUA") {
		t.Errorf("got %v", err)
	}
	lab.Must(t, z.Apply(t.Context(), []record.Change{create("www."+zone, record.TXT, "x"), create("text."+zone, record.A, "192.0.2.1")}))
}

func TestACNAMEAtTheApexIsAnAlias(t *testing.T) {
	s, z, zone := newZone(t)
	wish := record.Wish{Name: record.Name(zone), Key: record.Key{Type: record.CNAME}, Values: []record.Value{"lb.example.net"}}
	adjusted, err := z.(provider.Adjuster).Adjust(t.Context(), []record.Wish{wish})
	lab.Must(t, err)
	c := create(zone, record.CNAME, wish.Values...)
	c.New.Extra = adjusted[0].Wishes[0].Extra
	lab.Must(t, z.Apply(t.Context(), []record.Change{c}))
	wantRecords(t, s.Records(t, zone), zone+". 60 ALIAS lb.example.net.")
	if got := read(t, z, zone, record.CNAME); got == nil || !got.Equal(*c.New) {
		t.Fatalf("wrote %s, read %v", c.New, got)
	}
}

func TestARefusedBatchChangesNothingAndSaysWhy(t *testing.T) {
	s, z, zone := newZone(t)
	s.Set(t, zone, "shop."+zone, "CNAME", 60, "shop.example.net.")
	err := z.Apply(t.Context(), []record.Change{create("one."+zone, record.A, "192.0.2.1"), create("shop."+zone, record.A, "192.0.2.1")})
	if !provider.IsRefused(err) || !strings.Contains(err.Error(), "shop."+zone) {
		t.Fatalf("got %v, want a refusal that names the set", err)
	}
	lab.Must(t, lab.Resolves(s.Addr, "one."+zone, dns.TypeA))
}

func TestSecondaryZonesAreLeftOut(t *testing.T) {
	s, _, zone := newZone(t)
	lab.Must(t, s.Call(http.MethodPut, "/"+zone+".", map[string]any{"kind": "Slave"}, nil))
	if findZone(t, open(t, s.URL+"/api/v1/", s.APIKey), zone) != nil {
		t.Fatal("a secondary zone is offered for writing")
	}
}

func TestAWrongKeyNeedsAPerson(t *testing.T) {
	_, err := open(t, shared(t).URL, "wrong-key").Zones(t.Context())
	if f := fault.Of(err, ""); f.Kind != fault.Person || f.Reason != provider.ReasonAccessDenied || strings.Contains(err.Error(), "wrong-key") {
		t.Fatalf("got %v (%s)", err, f.Reason)
	}
}

func TestADeletedZoneIsNotReadAsEmpty(t *testing.T) {
	s, z, zone := newZone(t)
	lab.Must(t, s.Call(http.MethodDelete, "/"+zone+".", nil, nil))
	if sets, err := z.Read(t.Context()); err == nil {
		t.Fatalf("read %v", sets)
	}
}
