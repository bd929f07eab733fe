// Package hostname tests `signpost run --hostname`, which needs no cluster.
package hostname

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
	"github.com/signpost-dev/signpost/test/standin/dyndns2"
)

func TestMain(m *testing.M) { lab.Main(m) }

func once(t *testing.T, env []string, args ...string) lab.Result {
	t.Helper()
	return lab.Exec(t, lab.SignpostCommand(t, env, append([]string{"run", "--once"}, args...)...))
}

func expect(t *testing.T, r lab.Result, code int, words string) {
	t.Helper()
	if r.Code != code || !strings.Contains(r.Stderr, words) {
		t.Fatalf("want exit code %d and %q, got %d and:\n%s", code, words, r.Code, r.Stderr)
	}
}

func TestOnceTakesOverTheAddressAndRemovesNothing(t *testing.T) {
	t.Parallel()
	zone := lab.BIND(t, "example.com")
	zone.Add(t, "home.example.com. 120 A 192.0.2.1", "home.example.com. 120 AAAA 2001:db8::1", "home.example.com. 120 MX 10 mail.example.net.",
		`home.example.com. 120 TXT "v=spf1 -all"`, "www.example.com. 120 CNAME elsewhere.example.net.", "other.example.com. 120 A 192.0.2.2")
	others := slices.DeleteFunc(zone.Records(t, "example.com"), func(r string) bool { return strings.HasSuffix(r, " 192.0.2.1") || strings.Contains(r, "SOA") })
	run := func(source string, args ...string) lab.Result {
		return once(t, zone.Env(), slices.Concat(zone.Flags(), []string{"--public-ip-source=" + source}, args)...)
	}
	writesNothing := func(r func() lab.Result, code int, words string) {
		t.Helper()
		before := zone.Serial(t, "example.com")
		if expect(t, r(), code, words); zone.Serial(t, "example.com") != before {
			t.Fatalf("the zone was written:\n%s", strings.Join(zone.Records(t, "example.com"), "\n"))
		}
	}

	expect(t, run("fixed:203.0.113.7", "--hostname=Home.Example.com.", "--hostname=nas.example.com"), 0, "")
	lab.Must(t, lab.Resolves(zone.Addr, "home.example.com", dns.TypeA, "203.0.113.7"))
	writesNothing(func() lab.Result { return run("fixed:203.0.113.7", "--hostname=home.example.com") }, 0, "")
	writesNothing(func() lab.Result { return run("fixed:203.0.113.7", "--hostname=www.example.com") }, 1, "CNAME")
	writesNothing(func() lab.Result { return run("http://"+lab.FreeAddr(t), "--hostname=home.example.com") }, 1, "home.example.com is not published")
	writesNothing(func() lab.Result { return run("fixed:203.0.113.7", "--hostname=home.example.org") }, 1, "home.example.org is not published")
	writesNothing(func() lab.Result { return run("fixed:203.0.113.9", "--hostname=home.example.com", "--owner=another") }, 1, "--adopt-from=hostname")

	// Neither a name nor a family that is no longer asked for goes, whatever the flags say.
	expect(t, run("fixed:2001:db8::7", "--hostname=nas.example.com", "--public-ip-family=ipv6", "--policy=sync", "--approve-deletions"), 0, "")
	expect(t, run("fixed:203.0.113.8", "--hostname=home.example.com", "--policy=sync", "--approve-deletions"), 0, "")
	lab.Must(t, lab.Resolves(zone.Addr, "home.example.com", dns.TypeA, "203.0.113.8"))
	lab.Must(t, lab.Resolves(zone.Addr, "nas.example.com", dns.TypeA, "203.0.113.7"))
	lab.Must(t, lab.Resolves(zone.Addr, "nas.example.com", dns.TypeAAAA, "2001:db8::7"))
	after := zone.Records(t, "example.com")
	for _, record := range others {
		if !slices.Contains(after, record) {
			t.Errorf("%s is gone", record)
		}
	}
}

func TestOneLineFollowsTheAddressAndKeepsCloudflaresSettings(t *testing.T) {
	t.Parallel()
	api, echo := cloudflare.Start(t, "example.com"), lab.Echo(t, "203.0.113.7")
	api.Add(t, cloudflare.Record{Name: "home.example.com", Type: "A", Content: "192.0.2.1", TTL: 1, Proxied: true})
	p := lab.Start(t, lab.SignpostCommand(t, api.Env(), "run", "--hostname", "home.example.com", "--public-ip-source="+echo.URL, "--public-ip-interval=100ms"))
	for _, address := range []string{"203.0.113.7", "203.0.113.8"} {
		echo.Set(address)
		p.Await(t, func() error {
			if got := api.At("home.example.com"); len(got) != 1 || got[0].Content != address || !got[0].Proxied {
				return fmt.Errorf("the name has %+v", got)
			}
			return nil
		})
	}
}

// Without a cluster there are no events, so only the log can say it.
func TestARunningProcessLogsWhyANameIsNotPublished(t *testing.T) {
	t.Parallel()
	api := cloudflare.Start(t, "example.com")
	lab.Start(t, lab.SignpostCommand(t, api.Env(), "run", "--hostname=home.example.org", "--public-ip-source=fixed:203.0.113.7")).AwaitLog(t, "NoZone")
}

func TestADynDNS2ServiceNeedsTheNameOnlyOnce(t *testing.T) {
	t.Parallel()
	service := dyndns2.Start(t, "home.dyn.example")
	expect(t, once(t, []string{"SIGNPOST_DYNDNS2_PASSWORD=" + service.Password}, "--hostname=home.dyn.example", "--public-ip-source=fixed:203.0.113.7",
		"--provider=dyndns2", "--dyndns2-url="+service.URL, "--dyndns2-username="+service.Username), 0, "")
	if got := service.Address("home.dyn.example"); got != "203.0.113.7" {
		t.Errorf("the service has %q", got)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	expect(t, once(t, nil, "--hostname=home.example.com"), 1, "needs a provider")
	expect(t, once(t, nil, "--hostname=https://home.example.com/"), 1, "--hostname")
	expect(t, once(t, nil, "--hostname=home.example.com", "-f", t.TempDir()), 1, "does not go with -f")
	api := cloudflare.Start(t, "example.com")
	expect(t, once(t, append(api.Env(), "CF_API_TOKEN=wrong"), "--hostname=home.example.com", "--public-ip-source=fixed:203.0.113.7"), 1, "provider default")
}
