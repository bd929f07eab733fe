package exam

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/wire"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
)

// harness reads and writes the zone directly, without the engine.
type harness struct {
	Subject
	zone provider.Zone
	caps provider.Caps
	// found is what the zone held before the first step, the stranger's records included.
	found []record.Set
}

func newHarness(t *testing.T, subject Subject) *harness {
	t.Helper()
	zones, err := subject.New(t).Zones(t.Context())
	lab.Must(t, err)
	i := slices.IndexFunc(zones, func(z provider.Zone) bool { return z.Info().Name == subject.Zone || z.Info().Name == "" })
	if i < 0 {
		t.Fatalf("the provider does not list %s", subject.Zone)
	}
	h := &harness{Subject: subject, zone: zones[i], caps: zones[i].Info().Caps}
	if h.found = h.read(t); h.caps.Marks != provider.MarksNowhere {
		h.addForeign(t, want(foreignText, record.TXT, "v=spf1 -all"), want(foreignAlias, record.CNAME, "stranger.example.net"))
	}
	return h
}

// addForeign writes a stranger's records, which go again when t ends.
func (h *harness) addForeign(t *testing.T, wants ...wanted) {
	t.Helper()
	var foreign []record.Set
	for _, a := range wants {
		if set := h.set(t, a); slices.Contains(h.caps.Types, set.Type) {
			set.TTL = 900
			foreign = append(foreign, set)
		}
	}
	lab.Must(t, h.zone.Apply(t.Context(), record.Diff(nil, foreign)))
	h.found = h.read(t)
	t.Cleanup(func() {
		now := slices.DeleteFunc(h.read(t), func(s record.Set) bool { return record.Lookup(foreign, s.Name, s.Key) == nil })
		lab.Must(t, h.zone.Apply(context.WithoutCancel(t.Context()), record.Diff(now, nil)))
	})
}

func (h *harness) read(t *testing.T) []record.Set {
	t.Helper()
	sets, err := h.zone.Read(context.WithoutCancel(t.Context()))
	lab.Must(t, err)
	return sets
}

func (h *harness) name(t *testing.T, label string) record.Name {
	t.Helper()
	name, err := record.ParseName(strings.TrimPrefix(label+"."+string(h.Zone), "."))
	lab.Must(t, err)
	return name
}

// set is what the zone should hold for a wanted set.
func (h *harness) set(t *testing.T, a wanted) record.Set {
	t.Helper()
	ttl := a.TTL.Or(h.caps.DefaultTTL)
	if ttl != h.caps.AutoTTL {
		ttl = max(ttl, h.caps.MinTTL)
	}
	if h.caps.MaxTTL != 0 {
		ttl = min(ttl, h.caps.MaxTTL)
	}
	set := record.NewSet(h.name(t, a.label), a.typ, ttl)
	if set.Proxied = h.caps.Proxy && a.Proxied.Value; set.Proxied {
		set.TTL = h.caps.AutoTTL
	}
	if h.caps.Tags {
		set.Tags = a.Tags
	}
	for _, text := range a.values {
		v, err := record.ParseValue(a.typ, text)
		lab.Must(t, err)
		if set.Records = append(set.Records, record.Record{Value: v}); h.caps.CommentLimit > 0 {
			set.Records[len(set.Records)-1].Comment = a.Comment.Value
		}
	}
	set.Sort()
	return set
}

// lines describes each value on a line of its own, without marks.
func (h *harness) lines(sets []record.Set) (lines []string) {
	for _, set := range sets {
		if h.caps.NoTTL {
			set.TTL = 0
		}
		for _, r := range set.Records {
			if !mark.Reserved(set.Name) {
				lines = append(lines, fmt.Sprintf("%s %s %q ttl=%d proxied=%t tags=%v comment=%q",
					set.Name, set.Type, r.Value, set.TTL, set.Proxied, set.Tags, mark.UserText(r.Comment)))
			}
		}
	}
	slices.Sort(lines)
	return lines
}

// expect checks that the zone holds what it was found with and what is asked for, and no more.
func (h *harness) expect(t *testing.T, wants ...wanted) {
	t.Helper()
	var sets []record.Set
	for _, a := range wants {
		set := h.set(t, a)
		if found := record.Lookup(h.found, set.Name, set.Key); found != nil && a.typ == record.TXT {
			set.TTL, set.Records = found.TTL, append(set.Records, found.Records...)
			set.Sort()
		}
		sets = append(sets, set)
		if h.DNS != "" && !set.Proxied && set.Type != record.NS {
			h.expectAnswer(t, set)
		}
	}
	for _, found := range h.found {
		if record.Lookup(sets, found.Name, found.Key) == nil {
			sets = append(sets, found)
		}
	}
	if diff := cmp.Diff(h.lines(sets), h.lines(h.read(t))); diff != "" {
		t.Errorf("the zone differs (-want +got):\n%s", diff)
	}
}

// expectAsFound also counts marks.
func (h *harness) expectAsFound(t *testing.T) {
	t.Helper()
	for _, change := range record.Diff(h.found, h.read(t)) {
		t.Errorf("the exam's lasting effect is to %s", change)
	}
}

// expectAnswer catches a provider that writes wrongly and reads its own mistake back as right.
func (h *harness) expectAnswer(t *testing.T, set record.Set) {
	t.Helper()
	reply, err := lab.Query(h.DNS, strings.Replace(string(set.Name), "*", "any.thing", 1), wire.Code(set.Type))
	lab.Must(t, err)
	var got []record.Value
	for _, rr := range reply.Answer {
		got = append(got, valueOf(t, rr))
	}
	if slices.Sort(got); !slices.Equal(got, set.Values()) {
		t.Errorf("%s %s is answered with %q, want %q", set.Name, set.Type, got, set.Values())
	}
}

// valueOf takes text from the bytes on the wire, so that no quoting rule of ours has a say.
func valueOf(t *testing.T, rr dns.RR) record.Value {
	t.Helper()
	if rr.Header().Rrtype != dns.TypeTXT {
		return wire.Datum(rr).Value
	}
	var raw dns.RFC3597
	lab.Must(t, raw.ToRFC3597(rr))
	data, err := hex.DecodeString(raw.Rdata)
	lab.Must(t, err)
	var text []byte
	for len(data) > 0 {
		end := 1 + int(data[0])
		text, data = append(text, data[1:end]...), data[end:]
	}
	return record.Value(text)
}
