package mark

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	shopMark    = "heritage=external-dns,external-dns/owner=lab,external-dns/resource=ingress/web/shop"
	registryKey = "0123456789abcdef0123456789abcdef"
)

var shopIngress = claim.Ref{Kind: claim.Ingress, Namespace: "web", Name: "shop"}

func externalHolding(name record.Name, t record.Type, ref claim.Ref) Holding {
	set := record.NewSet(name, t, 0, "192.0.2.1")
	return Holding{Set: &set, Alone: true, Changed: true, Shares: []Share{{By: ClaimantOf(ref), Object: ref, Values: set.Values()}}}
}

func externalTXT(name record.Name, text record.Value) record.Set {
	return record.NewSet(name, record.TXT, 0, text)
}

// markedTypes lists the types that owner lab holds at name, reading only where Places says.
func markedTypes(f ExternalDNS, name record.Name, zone ...record.Set) (types []record.Type) {
	places := append(f.Places(name), name)
	zone = slices.DeleteFunc(slices.Clone(zone), func(s record.Set) bool { return !slices.Contains(places, s.Name) })
	for _, m := range f.Read(name, zone) {
		if m.Owner == "lab" {
			types = append(types, m.Type)
		}
	}
	return types
}

func TestExternalDNSMarksStandWhereItPutsThem(t *testing.T) {
	long := record.Name(strings.Repeat("x", 62) + ".ex.com")
	for _, c := range []struct {
		format ExternalDNS
		name   record.Name
		t      record.Type
		// place is empty where the format cannot mark the name.
		place record.Name
	}{
		{ExternalDNS{}, "www.ex.com", record.A, "a-www.ex.com"},
		{ExternalDNS{}, "a-b.ex.com", record.A, "a-a-b.ex.com"},
		{ExternalDNS{}, "_sip._tcp.ex.com", record.SRV, "srv-_sip._tcp.ex.com"},
		{ExternalDNS{Prefix: "k8s."}, "www.ex.com", record.CNAME, "k8s.cname-www.ex.com"},
		{ExternalDNS{Suffix: "-own"}, "www.ex.com", record.AAAA, "aaaa-www-own.ex.com"},
		{ExternalDNS{Suffix: ".own"}, "x.y.ex.com", record.A, "a-x.own.y.ex.com"},
		{ExternalDNS{Prefix: "%{record_type}-x."}, "www.ex.com", record.A, "a-x.www.ex.com"},
		{ExternalDNS{Suffix: "-%{record_type}"}, "www.ex.com", record.MX, "www-mx.ex.com"},
		{ExternalDNS{}, "*.ex.com", record.A, "a-*.ex.com"},
		{ExternalDNS{Wildcard: "any"}, "*.ex.com", record.A, "a-any.ex.com"},
		{ExternalDNS{Prefix: "k8s-%{record_type}."}, "ex.com", record.A, "k8s-a.ex.com"},
		{ExternalDNS{}, "ex.com", record.A, ""},
		{ExternalDNS{Prefix: "k8s."}, "ex.com", record.A, ""},
		{ExternalDNS{}, long, record.A, ""},
		{ExternalDNS{Wildcard: "any"}, "any.ex.com", record.A, ""},
	} {
		c.format.Zone = "ex.com"
		h := externalHolding(c.name, c.t, shopIngress)
		entries, ok := c.format.Write(NewIdentity("lab", ""), h, nil)
		if c.place == "" {
			if ok {
				t.Errorf("%s was marked with %v", c.name, entries)
			}
			continue
		}
		if want := []Entry{{Name: c.place, Value: shopMark}}; !slices.Equal(entries, want) {
			t.Errorf("%s: wrote %v, want %v", c.name, entries, want)
		}
		txt := externalTXT(c.place, shopMark)
		if got := markedTypes(c.format, c.name, *h.Set, txt); !slices.Equal(got, []record.Type{c.t}) {
			t.Errorf("%s: read back marks for %v", c.name, got)
		}
		if got := c.format.Subjects(txt); !slices.Contains(got, c.name) {
			t.Errorf("the subjects of %s are %v, without %s", c.place, got, c.name)
		}
	}
}

func TestExternalDNSMarkTextNamesTheObjectAsItDoes(t *testing.T) {
	const head = "heritage=external-dns,"
	for _, c := range []struct {
		ref    claim.Ref
		labels map[string]string
		want   string
	}{
		{claim.Ref{Kind: claim.Node, Name: "n1"}, nil, "external-dns/owner=lab,external-dns/resource=node/n1"},
		{claim.Ref{Kind: claim.Pod, Namespace: "a", Name: "b"}, nil, "external-dns/owner=lab"},
		{claim.Ref{Kind: claim.IstioGateway, Namespace: "a", Name: "b"}, nil, "external-dns/owner=lab,external-dns/resource=gateway/a/b"},
		{
			claim.Ref{Kind: claim.DNSEndpoint, Namespace: "a", Name: "b"}, map[string]string{"team": "x", "app": "y"},
			"external-dns/app=y,external-dns/owner=lab,external-dns/resource=crd/a/b,external-dns/team=x",
		},
		{
			claim.Ref{Kind: claim.DNSEndpoint, Namespace: "a", Name: "b"},
			map[string]string{"owner": "other", "resource": "crd/c/d", "z": "1,external-dns/owner=other"},
			"external-dns/owner=lab,external-dns/resource=crd/a/b",
		},
	} {
		text := externalText("lab", Share{Object: c.ref, Labels: c.labels})
		if text != head+c.want {
			t.Errorf("%v: got %s, want %s", c.ref, text, head+c.want)
		}
		if m, _ := (ExternalDNS{}).parse(record.Value(text)); m.By.Kind != c.ref.Kind || c.ref.Kind != claim.Pod && m.By != ClaimantOf(c.ref) {
			t.Errorf("%v: read back claimant %v", c.ref, m.By)
		}
	}
}

func TestExternalDNSOlderMarksAreRead(t *testing.T) {
	set := func(name record.Name, t record.Type) record.Set { return record.NewSet(name, t, 0, "value") }
	alias := set("www.ex.com", record.A)
	alias.Extra = &record.Extra{Alias: record.Alias{On: record.Some(true)}}
	stranger := record.Value(strings.Replace(shopMark, "lab", "other", 1))
	for name, c := range map[string]struct {
		format ExternalDNS
		zone   []record.Set
		want   string
	}{
		"untyped covers all but AAAA and TXT": {
			zone: []record.Set{set("www.ex.com", record.A), set("www.ex.com", record.AAAA), set("www.ex.com", record.MX), externalTXT("www.ex.com", shopMark)},
			want: "[A MX]",
		},
		"untyped with a prefix": {
			format: ExternalDNS{Prefix: "k8s."}, zone: []record.Set{set("www.ex.com", record.CNAME), externalTXT("k8s.www.ex.com", shopMark)}, want: "[CNAME]",
		},
		"untyped at the apex spares its NS": {
			zone: []record.Set{set("ex.com", record.A), set("ex.com", record.NS), externalTXT("ex.com", shopMark)}, want: "[A]",
		},
		"beside SPF, and with quotes": {
			zone: []record.Set{set("www.ex.com", record.A), record.NewSet("www.ex.com", record.TXT, 0, " v=spf1", `"`+shopMark+`"`)}, want: "[A]",
		},
		"a typed mark of another owner wins": {
			zone: []record.Set{set("www.ex.com", record.A), externalTXT("www.ex.com", shopMark), externalTXT("a-www.ex.com", stranger)}, want: "[]",
		},
		"the mark of b is not that of a-b": {zone: []record.Set{set("a-b.ex.com", record.A), externalTXT("a-b.ex.com", shopMark)}, want: "[]"},
		"https is no type to it":           {zone: []record.Set{set("https-b.ex.com", record.A), externalTXT("https-b.ex.com", shopMark)}, want: "[A]"},
		"cname- covers an alias":           {zone: []record.Set{alias, externalTXT("cname-www.ex.com", shopMark)}, want: "[CNAME A]"},
		"cname- covers no plain A":         {zone: []record.Set{set("www.ex.com", record.A), externalTXT("cname-www.ex.com", shopMark)}, want: "[CNAME]"},
		"another heritage": {
			zone: []record.Set{set("www.ex.com", record.A), externalTXT("a-www.ex.com", shopMark+",heritage=mate")}, want: "[]",
		},
		"a wildcard's mark spares the host named like its replacement": {
			format: ExternalDNS{Wildcard: "any"},
			zone:   []record.Set{set("any.ex.com", record.A), set("*.ex.com", record.A), externalTXT("a-any.ex.com", shopMark)}, want: "[]",
		},
		"without the wildcard it is that host's": {
			format: ExternalDNS{Wildcard: "any"}, zone: []record.Set{set("any.ex.com", record.A), externalTXT("a-any.ex.com", shopMark)}, want: "[A]",
		},
	} {
		c.format.Zone = "ex.com"
		if got := fmt.Sprint(markedTypes(c.format, c.zone[0].Name, c.zone...)); got != c.want {
			t.Errorf("%s: marks for %s, want %s", name, got, c.want)
		}
	}
}

func encryptedRegistry(t testing.TB, text string) ExternalDNS {
	key, err := ParseExternalDNSKey(text)
	if err != nil {
		t.Fatal(err)
	}
	return ExternalDNS{Zone: "ex.com", Key: key, Encrypt: true}
}

func TestExternalDNSEncryptedMarksNeedTheKeyAndAreWrittenOnce(t *testing.T) {
	f, id := encryptedRegistry(t, registryKey), NewIdentity("lab", "")
	h := externalHolding("www.ex.com", record.A, shopIngress)
	entries, _ := f.Write(id, h, nil)
	if strings.Contains(string(entries[0].Value), "heritage") || f.decrypt(string(entries[0].Value)) != shopMark {
		t.Fatalf("wrote %v", entries)
	}
	zone := []record.Set{*h.Set, externalTXT(entries[0].Name, entries[0].Value)}
	for key, want := range map[string]int{registryKey: 1, f.Key.Reveal(): 1, strings.Repeat("x", 32): 0} {
		if got := markedTypes(encryptedRegistry(t, key), "www.ex.com", zone...); len(got) != want {
			t.Errorf("with key %s: marks for %v", key, got)
		}
	}
	if !f.Reads(shopMark) {
		t.Error("a plain mark is not read once there is a key")
	}
	h.Marks = f.Read("www.ex.com", zone)
	if again, _ := f.Write(id, h, zone); !slices.Equal(again, entries) {
		t.Errorf("a change of address rewrote the mark as %v", again)
	}
	if _, err := ParseExternalDNSKey("too short"); err == nil {
		t.Error("a short key was accepted")
	}
}

func FuzzExternalDNSRegistry(f *testing.F) {
	f.Add("", "", "www.ex.com", shopMark)
	f.Add("%{record_type}.", "", "*.ex.com", `"heritage=external-dns"`)
	f.Add("", "-x.y", "a-b.c.ex.com", encryptedRegistry(f, registryKey).encrypt(shopMark, ""))
	f.Fuzz(func(t *testing.T, prefix, suffix, host, text string) {
		format := encryptedRegistry(t, registryKey)
		format.Prefix, format.Suffix = prefix, suffix
		txt := externalTXT(record.Name(host), record.Value(text))
		for _, subject := range format.Subjects(txt) {
			if !slices.Contains(format.Places(subject), txt.Name) && subject.Parent() != "" {
				t.Fatalf("%q is said to mark %q, whose marks stand elsewhere", host, subject)
			}
			format.Read(subject, []record.Set{txt})
		}
		// Whatever a tenant puts in a label, the mark keeps its owner and claimant.
		written := externalText("lab", Share{Object: shopIngress, Labels: map[string]string{host: text}})
		if m, ok := format.parse(record.Value(written)); !ok || m.Owner != "lab" || m.By != ClaimantOf(shopIngress) {
			t.Fatalf("%q reads as %+v", written, m)
		}
	})
}
