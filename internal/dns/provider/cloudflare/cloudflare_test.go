package cloudflare_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/cloudflare"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
	standin "github.com/signpost-dev/signpost/test/standin/cloudflare"
)

const apex = "example.com"

func config(s *standin.Server) cloudflare.Config {
	return cloudflare.Config{URL: s.URL, Token: secret.New(s.Token + "\n")}
}

func connect(t *testing.T, cfg cloudflare.Config) *cloudflare.Provider {
	t.Helper()
	p, err := cloudflare.New(cfg)
	lab.Must(t, err)
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func zones(t *testing.T, cfg cloudflare.Config) []provider.Zone {
	t.Helper()
	found, err := connect(t, cfg).Zones(t.Context())
	lab.Must(t, err)
	return found
}

func start(t *testing.T) (*standin.Server, provider.Zone) {
	t.Helper()
	s := standin.Start(t, apex)
	return s, zones(t, config(s))[0]
}

func read(t *testing.T, z provider.Zone) []record.Set {
	t.Helper()
	sets, err := z.Read(t.Context())
	lab.Must(t, err)
	return sets
}

func create(label string, typ record.Type, values ...record.Value) []record.Change {
	return []record.Change{{New: new(record.NewSet(record.Name(apex).Child(label), typ, 1, values...))}}
}

func reason(err error) string {
	if err == nil {
		return "no error"
	}
	if errors.Is(err, provider.ErrStale) {
		return "stale"
	}
	return fault.Of(err, "retry").Reason
}

func TestZonesAreFoundWithWhateverTheCredentialMayDo(t *testing.T) {
	t.Parallel()
	names := []string{apex}
	for i := range 120 {
		names = append(names, fmt.Sprintf("zone%d.example", i))
	}
	s := standin.Start(t, names...)
	s.Add(t, standin.Record{Name: "www." + apex, Type: "A", Content: "192.0.2.1"})
	ids := []string{" " + s.ZoneID(apex) + "\n"}
	for _, c := range []struct {
		what   string
		faults standin.Faults
		change func(*cloudflare.Config)
		want   []string
		advice string
	}{
		{what: "three pages of zones", change: func(*cloudflare.Config) {}, want: names},
		{what: "a global key", change: func(c *cloudflare.Config) { c.Token, c.Key, c.Email = secret.Text{}, secret.New(s.Key), s.Email }, want: names},
		{what: "a token in the key's place", change: func(c *cloudflare.Config) { c.Token, c.Key, c.Email = secret.Text{}, c.Token, s.Email }, advice: "CF_API_TOKEN"},
		{what: "a zone id", faults: standin.Faults{NoZoneList: true}, change: func(c *cloudflare.Config) { c.ZoneIDs = ids }, want: names[:1]},
		{what: "a wrong zone id", change: func(c *cloudflare.Config) { c.ZoneIDs = []string{"0123"} }, advice: "check the zone id"},
		{what: "no list", faults: standin.Faults{NoZoneList: true}, change: func(*cloudflare.Config) {}, advice: "--zone or CF_ZONE_ID"},
		{what: "names in a zone", faults: standin.Faults{NoZoneList: true}, change: func(c *cloudflare.Config) { c.Zones = []record.Name{"a.b." + apex, apex} }, want: names[:1]},
		{what: "records alone", faults: standin.Faults{NoZoneRead: true}, change: func(c *cloudflare.Config) { c.ZoneIDs, c.Zones = ids, []record.Name{"example.net", apex} }, want: names[:1]},
		{what: "records alone and no name", faults: standin.Faults{NoZoneRead: true}, change: func(c *cloudflare.Config) { c.ZoneIDs = ids }, advice: "Zone Read"},
	} {
		s.SetFaults(c.faults)
		cfg := config(s)
		c.change(&cfg)
		found, err := connect(t, cfg).Zones(t.Context())
		var got []string
		for _, z := range found {
			got = append(got, string(z.Info().Name))
		}
		if !slices.Equal(got, c.want) || c.advice != "" && (reason(err) != provider.ReasonAccessDenied || !strings.Contains(err.Error(), c.advice)) {
			t.Errorf("%s: got %d zones and %v, want %d and advice on %q", c.what, len(got), err, len(c.want), c.advice)
		}
	}
}

func TestAnIncompleteConfigurationIsRefused(t *testing.T) {
	t.Parallel()
	for advice, cfg := range map[string]cloudflare.Config{
		"API token":           {},
		"email":               {Key: secret.New("key")},
		"not the zone's name": {Token: secret.New("token"), ZoneIDs: []string{apex}},
		"http://HOST":         {Token: secret.New("token"), URL: "localhost"},
	} {
		if _, err := cloudflare.New(cfg); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("got %v, want an error that mentions %q", err, advice)
		}
	}
}

func TestAZoneIDOfAnotherZoneIsNoticed(t *testing.T) {
	t.Parallel()
	s := standin.Start(t, "example.net")
	s.SetFaults(standin.Faults{NoZoneRead: true})
	cfg := config(s)
	cfg.ZoneIDs, cfg.Zones = []string{s.ZoneID("example.net")}, []record.Name{apex}
	err := zones(t, cfg)[0].Apply(t.Context(), create("www", record.A, "192.0.2.1"))
	if err == nil || !strings.Contains(err.Error(), "the zone id is not that of "+apex) {
		t.Errorf("got %v", err)
	}
}

func TestLimitsFollowThePlan(t *testing.T) {
	t.Parallel()
	s := standin.Start(t, apex)
	for plan, want := range map[standin.Plan]string{standin.Free: "false 100 200 60", standin.Pro: "true 500 3500 60", standin.Enterprise: "true 500 3500 30"} {
		s.SetPlan(apex, plan)
		caps := zones(t, config(s))[0].Info()
		if got := fmt.Sprint(caps.Tags, caps.CommentLimit, caps.BatchLimit, caps.MinTTL); got != want {
			t.Errorf("%s: tags, comment, batch and TTL are %s, want %s", plan, got, want)
		}
	}
}

func TestAListingThatShiftsOrBreaksOffIsNoListing(t *testing.T) {
	t.Parallel()
	s, z := start(t)
	for i := range 9 {
		s.Add(t, standin.Record{Name: fmt.Sprintf("n%d.%s", i, apex), Type: "A", Content: "192.0.2.1"})
	}
	s.SetFaults(standin.Faults{PageSize: 2})
	if sets := read(t, z); len(sets) != 9 || s.Count(standin.Listing) != 5 {
		t.Errorf("read %d sets in %d requests, want 9 in 5", len(sets), s.Count(standin.Listing))
	}
	for what, meanwhile := range map[string]func() *standin.Failure{
		"a failed page": standin.Unavailable,
		"a deletion":    func() *standin.Failure { s.Remove(t, "n0."+apex); return nil },
		"a renaming": func() *standin.Failure {
			s.Edit(t, "n8."+apex, func(r *standin.Record) { r.Name = "a." + apex })
			return nil
		},
	} {
		s.SetFaults(standin.Faults{PageSize: 2, Before: func(r standin.Request) *standin.Failure {
			if r.Page == 3 {
				return meanwhile()
			}
			return nil
		}})
		if sets, err := z.Read(t.Context()); reason(err) != "retry" || sets != nil {
			t.Errorf("%s: got %d sets and %v", what, len(sets), err)
		}
	}
}

func TestAReplyOfAnotherFormIsNoEmptyZone(t *testing.T) {
	t.Parallel()
	for _, body := range []string{``, `<html>Sign in</html>`, `{}`, `{"success":true}`, `{"success":true,"result":null}`,
		`{"success":true,"result":{}}`, `{"success":true,"result":[],"result_info":{"total_count":3,"total_pages":1}}`} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/zones/1" {
				_, _ = io.WriteString(w, `{"success":true,"result":{"id":"1","name":"example.com"}}`)
				return
			}
			_, _ = io.WriteString(w, body)
		}))
		t.Cleanup(server.Close)
		z := zones(t, cloudflare.Config{URL: server.URL, Token: secret.New("token"), ZoneIDs: []string{"1"}})[0]
		if _, err := z.Read(t.Context()); reason(err) != "retry" {
			t.Errorf("%q: got %v", body, err)
		}
	}
}

func TestAChangeSendsOnlyWhatDiffers(t *testing.T) {
	t.Parallel()
	s, z := start(t)
	const name = "www." + apex
	s.Add(t, standin.Record{Name: name, Type: "A", Content: "192.0.2.1", Comment: "ours"}, standin.Record{Name: name, Type: "A", Content: "192.0.2.9", TTL: 900})
	was := s.At(name)
	before := read(t, z)
	after := slices.Clone(before)
	after[0].Records = []record.Record{{Value: "192.0.2.2", Comment: "ours"}, {Value: "192.0.2.9"}}
	s.Edit(t, name, func(r *standin.Record) { r.Comment += ", edited meanwhile" })

	changes := record.Diff(before, after)
	lab.Must(t, z.Apply(t.Context(), changes))
	now, write := s.At(name), s.Requests(standin.Write)[0]
	if len(write.Patches) != 1 || len(write.Posts)+len(write.Deletes) != 0 || z.Info().Cost(changes[0]) != 1 {
		t.Errorf("sent %+v, want one patch", write)
	}
	if now[0].ID != was[0].ID || now[0].Content != "192.0.2.2" || now[0].Comment != "ours, edited meanwhile" || now[1].TTL != 900 {
		t.Errorf("the zone has %#v", now)
	}
	if got := changes[0].New.Records; got[0].Handle != was[0].ID || got[1].Handle != was[1].ID {
		t.Errorf("the handles are %v", got)
	}
}

func TestOtherSpellingsReadAsOurs(t *testing.T) {
	t.Parallel()
	s, z := start(t)
	s.Add(t,
		standin.Record{Name: "t." + apex, Type: "TXT", Content: "plain text"},
		standin.Record{Name: "t." + apex, Type: "TXT", Content: `"plain " "text"`, Comment: "the one with a comment counts"},
		standin.Record{Name: "p." + apex, Type: "A", Content: "192.0.2.1", TTL: 120},
		standin.Record{Name: "p." + apex, Type: "A", Content: "192.0.2.2", Proxied: true},
		standin.Record{Name: "k." + apex, Type: "SSHFP", Content: "1 1 0123456789abcdef0123456789abcdef01234567"})
	var got []string
	for _, set := range read(t, z) {
		got = append(got, set.String()+set.Records[0].Comment)
	}
	slices.Sort(got)
	if diff := cmp.Diff([]string{
		"k.example.com SSHFP 1 1 0123456789abcdef0123456789abcdef01234567 (ttl 1)",
		"p.example.com A 192.0.2.1, 192.0.2.2 (ttl 1, proxied)",
		`t.example.com TXT "plain text" (ttl 1)the one with a comment counts`,
	}, got); diff != "" {
		t.Error(diff)
	}
	if sets, err := z.(provider.Looker).Lookup(t.Context(), "p."+apex); err != nil || len(sets) != 1 || s.Count(standin.Lookup) != 1 {
		t.Errorf("the lookup gave %v, %v", sets, err)
	}
}

func TestErrorsAreSortedByCodeAndHoldNoCredential(t *testing.T) {
	t.Parallel()
	s := standin.Start(t, apex)
	for _, c := range []struct {
		standin.Failure
		want string
	}{
		{standin.Failure{Status: 400, Code: 81058}, "stale"},
		{standin.Failure{Status: 404, Code: 81044}, "stale"},
		{standin.Failure{Status: 400, Code: 1004, Chain: []standin.Failure{{Code: 81057}}}, "stale"},
		{standin.Failure{Status: 400, Code: 81045}, provider.ReasonRecordRefused},
		{standin.Failure{Status: 200, Code: 9003}, provider.ReasonRecordRefused},
		{standin.Failure{Status: 400, Code: 6003}, provider.ReasonAccessDenied},
		{standin.Failure{Status: 403, Code: 10000}, provider.ReasonAccessDenied},
		{standin.Failure{Status: 200, Code: 971}, provider.ReasonRateLimited},
		{standin.Failure{Status: 429}, provider.ReasonRateLimited},
		{standin.Failure{Status: 500, Code: 10000}, "retry"},
		{standin.Failure{}, "retry"},
	} {
		s.SetFaults(standin.Faults{})
		z := zones(t, config(s))[0]
		c.Message = "about " + s.Token
		s.SetFaults(standin.Faults{Before: func(standin.Request) *standin.Failure { return &c.Failure }})
		if err := z.Apply(t.Context(), create("www", record.A, "192.0.2.1")); reason(err) != c.want || strings.Contains(err.Error(), s.Token) {
			t.Errorf("HTTP %d with code %d: got %v, want %s", c.Status, c.Code, err, c.want)
		}
	}
}

func TestRetryAfterStopsEveryZoneOfTheAccount(t *testing.T) {
	t.Parallel()
	s := standin.Start(t, apex, "example.net")
	both := zones(t, config(s))
	s.Throttle(30 * time.Minute)
	for _, z := range both {
		_, err := z.Read(t.Context())
		if wait := time.Until(fault.Of(err, "").Until); wait < 25*time.Minute || wait > 31*time.Minute {
			t.Errorf("got %v and a wait of %s, want about 30 minutes", err, wait)
		}
	}
	if n := s.Count(standin.Listing); n != 1 {
		t.Errorf("%d requests, want none after the first refusal", n)
	}
}

func TestTheRequestThatWouldBlockTheAccountIsNotSent(t *testing.T) {
	t.Parallel()
	s, z := start(t)
	s.SetFaults(standin.Faults{Quota: 3})
	read(t, z)
	read(t, z)
	if _, err := z.Read(t.Context()); reason(err) != provider.ReasonRateLimited || s.Count() != 3 {
		t.Errorf("got %v after %d requests, want a pause after 3", err, s.Count())
	}
}

func TestADeadZoneIDHurtsOnlyItself(t *testing.T) {
	t.Parallel()
	s := standin.Start(t, apex)
	cfg := config(s)
	cfg.ZoneIDs = []string{"0123", s.ZoneID(apex)}
	if found := zones(t, cfg); len(found) != 1 || found[0].Info().Name != apex {
		t.Errorf("got %v, want only %s", found, apex)
	}
}
