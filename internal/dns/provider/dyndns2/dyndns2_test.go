package dyndns2

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/httpapi"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
	standin "github.com/signpost-dev/signpost/test/standin/dyndns2"
)

const home, nas = "home.example.com", "nas.example.com"

func start(t *testing.T, ipv6Parameter string) (s *standin.Server, homeZone, nasZone provider.Zone) {
	t.Helper()
	s = standin.Start(t, home, nas)
	p, err := New(Config{URL: s.URL, Username: s.Username, Password: secret.New(s.Password), Hostnames: []record.Name{home, nas}, IPv6Parameter: ipv6Parameter})
	lab.Must(t, err)
	t.Cleanup(func() { _ = p.Close() })
	return s, p.hosts[0], p.hosts[1]
}

// point gives a host these addresses, as the zone writer would.
func point(t *testing.T, z provider.Zone, addresses ...string) error {
	t.Helper()
	before, err := z.Read(t.Context())
	lab.Must(t, err)
	var after []record.Set
	for _, text := range addresses {
		datum, err := record.ParseTarget(text)
		lab.Must(t, err)
		after = append(after, record.NewSet(z.Info().Name, datum.Type, 0, datum.Value))
	}
	return z.Apply(t.Context(), record.Diff(before, after))
}

func TestOnlyAChangeIsSent(t *testing.T) {
	s, z, _ := start(t, "")
	for _, step := range []struct {
		addresses []string
		requests  int
		holds     string
	}{
		{[]string{"203.0.113.7"}, 1, "203.0.113.7"},
		{nil, 1, "203.0.113.7"},
		{[]string{"203.0.113.7"}, 1, "203.0.113.7"},
		{[]string{"203.0.113.8", "2001:db8::1"}, 2, "203.0.113.8,2001:db8::1"},
		{[]string{"203.0.113.8"}, 2, "203.0.113.8,2001:db8::1"},
	} {
		lab.Must(t, point(t, z, step.addresses...))
		if n := len(s.Requests()); n != step.requests || s.Address(home) != step.holds {
			t.Fatalf("after %v: %d requests and %q, want %d and %q", step.addresses, n, s.Address(home), step.requests, step.holds)
		}
	}
}

func TestAnAddressIsSentAgainAfterAnotherReplicaHasLed(t *testing.T) {
	s, z, _ := start(t, "")
	lab.Must(t, point(t, z, "203.0.113.7"))
	z.(provider.Rememberer).Forget()
	lab.Must(t, point(t, z, "203.0.113.7"))
	if n := len(s.Requests()); n != 2 {
		t.Fatalf("%d requests, want 2", n)
	}
}

func TestIPv6MayHaveItsOwnParameter(t *testing.T) {
	s, z, _ := start(t, "myipv6")
	lab.Must(t, point(t, z, "203.0.113.7", "2001:db8::1"))
	if got := s.Requests()[0]; got.Get("myip") != "203.0.113.7" || got.Get("myipv6") != "2001:db8::1" {
		t.Fatalf("sent %v", got)
	}
}

func TestDeSECIsToldToKeepTheFamilyThatIsNotSent(t *testing.T) {
	s := standin.Start(t, home)
	connect := func(url string) *Provider {
		p, err := New(Config{URL: url, Username: s.Username, Password: secret.New(s.Password), Hostnames: []record.Name{home}})
		lab.Must(t, err)
		return p
	}
	if got := connect("https://update.dedyn.io").updateURL(home, addresses{v4: "203.0.113.7"}).Query(); got.Get("myipv6") != "preserve" {
		t.Errorf("deSEC would be sent %v", got)
	}
	z := connect(s.URL + "?myipv6=preserve").hosts[0]
	for _, step := range [][2]string{
		{"203.0.113.7 2001:db8::1", "203.0.113.7,2001:db8::1"}, {"203.0.113.8", "203.0.113.8,2001:db8::1"}, {"2001:db8::2", "203.0.113.8,2001:db8::2"},
	} {
		if lab.Must(t, point(t, z, strings.Fields(step[0])...)); s.Address(home) != step[1] {
			t.Errorf("after %s the host has %s", step[0], s.Address(home))
		}
	}
}

func TestAReplyIsASuccessOnlyIfItShowsNoOtherAddress(t *testing.T) {
	for reply, success := range map[string]bool{
		"successfully_changed 203.0.113.7": true, "no_change 203.0.113.7": true, standin.NoContent: true, "good": true,
		"good 203.0.113.7,2001:DB8:0::1": true, "nochg 2001:db8::1": true,
		"good 198.51.100.1": false, "nochg 203.0.113.7, 2001:db8::2": false,
	} {
		s, z, _ := start(t, "")
		s.Force(reply)
		if err := point(t, z, "203.0.113.7", "2001:db8::1"); (err == nil) != success {
			t.Errorf("%s: got %v", reply, err)
		}
	}
}

func TestRepliesThatDemandAStopAreObeyed(t *testing.T) {
	for reply, want := range map[string]struct {
		kind         fault.Kind
		wholeAccount bool
	}{
		"badauth": {fault.Person, true}, "badagent": {fault.Person, true}, "!donator": {fault.Person, true}, "good 127.0.0.1": {fault.Person, true},
		"nohost": {fault.Person, false}, "notfqdn": {fault.Person, false}, "abuse": {fault.Person, false}, "KO": {fault.Person, false},
		"911": {fault.Wait, true}, "dnserr": {fault.Wait, true}, "<html>": {fault.Wait, false},
	} {
		s, z, other := start(t, "")
		s.Force(reply)
		first := point(t, z, "203.0.113.7")
		s.Force("")
		for _, err := range []error{first, point(t, z, "203.0.113.8")} {
			if err == nil || fault.Of(err, "").Kind != want.kind {
				t.Errorf("%s: got %v, want an error of kind %d", reply, err, want.kind)
			}
		}
		if n := len(s.Requests()); n != 1 {
			t.Errorf("%s: %d requests, want 1", reply, n)
		}
		if err := point(t, other, "203.0.113.7"); (err != nil) != want.wholeAccount {
			t.Errorf("%s: another host gets %v", reply, err)
		}
	}
}

func TestAnOutagePausesForHalfAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &Provider{Client: httpapi.New("the service", secret.Text{}, nil)}
		stop, _ := p.interpret(httpapi.Reply{Status: http.StatusInternalServerError, Body: []byte("911")}, addresses{})
		if time.Sleep(29 * time.Minute); stop.inForce() == nil {
			t.Error("the pause ended early")
		}
		if time.Sleep(time.Minute); stop.inForce() != nil {
			t.Error("the pause did not end")
		}
	})
}

func TestAnEchoedPasswordIsNotRepeated(t *testing.T) {
	s, z, _ := start(t, "")
	s.Force("no such password " + s.Password)
	if err := point(t, z, "203.0.113.7"); err == nil || strings.Contains(err.Error(), s.Password) {
		t.Fatalf("got %v", err)
	}
}

func FuzzOnlyAClearYesIsASuccess(f *testing.F) {
	for _, seed := range []string{"good 203.0.113.7", "nochg", "OK", "badauth", "", "goodbye", "\xff\x00"} {
		f.Add(uint16(http.StatusOK), []byte(seed))
	}
	p := &Provider{Client: httpapi.New("the service", secret.Text{}, nil)}
	f.Fuzz(func(t *testing.T, status uint16, body []byte) {
		if stop, _ := p.interpret(httpapi.Reply{Status: int(status), Body: body}, addresses{}); stop.err != nil {
			return
		}
		text := strings.TrimSpace(strings.ToLower(string(body)))
		yes := slices.ContainsFunc([]string{"good", "nochg", "ok", "successfully_changed", "no_change"}, func(word string) bool { return strings.HasPrefix(text, word) })
		if status != http.StatusNoContent && (status != http.StatusOK || !yes) {
			t.Fatalf("HTTP %d with %q passed for a success", status, body)
		}
	})
}
