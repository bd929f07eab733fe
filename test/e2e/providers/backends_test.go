package providers

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
	"github.com/signpost-dev/signpost/test/standin/dyndns2"
	"github.com/signpost-dev/signpost/test/standin/route53"
	"github.com/signpost-dev/signpost/test/standin/webhook"
)

func TestAWildcardAndARealHostHaveSeparateMarksOnPowerDNS(t *testing.T) {
	host := ingress("host", "wildcard.pages.example.com", "192.0.2.2")
	f := newFolder(t, host, ingress("pages", "*.pages.example.com", "192.0.2.1"))
	power := lab.PowerDNS(t, "example.com")
	f.run([]string{"SIGNPOST_POWERDNS_API_KEY=" + power.APIKey}, "--provider=powerdns", "--powerdns-url="+power.URL)
	lab.AwaitDNS(t, power.Addr, "any.pages.example.com", dns.TypeA, "192.0.2.1")
	lab.AwaitDNS(t, power.Addr, "wildcard.pages.example.com", dns.TypeA, "192.0.2.2")
	both := power.Records(t, "example.com")

	f.write(host)
	awaitRecords(t, func() []string { return power.Records(t, "example.com") }, "wildcard.pages.example.com. 60 A 192.0.2.2")
	if left := power.Records(t, "example.com"); len(both) != 4 || len(left) != 2 || !slices.Contains(both, left[0]) {
		t.Fatalf("the zone held %q, and holds %q", both, left)
	}
}

func TestTextIsAnsweredAsIntendedAndWrittenOnce(t *testing.T) {
	s := newScene(t)
	power, aws := lab.PowerDNS(t, s.zone), route53.Start(t, s.zone)
	providers := []string{s.provide("power", s.powerDNS(power)), s.provide("aws", s.route53(aws))}
	long := strings.Repeat("0123456789", 40)
	s.apply(`apiVersion: externaldns.k8s.io/v1alpha1
kind: DNSEndpoint
metadata: {name: text}
spec:
  endpoints:
  - {dnsName: bare.ZONE, recordType: TXT, targets: ['v=spf1 -all; é']}
  - {dnsName: quoted.ZONE, recordType: TXT, targets: ['"say \"hi\""']}
  - {dnsName: long.ZONE, recordType: TXT, targets: ['` + long + `']}
  - {dnsName: ZONE, recordType: CAA, targets: ['0 issue "ca.example.net; account=1"']}`)
	for _, server := range []string{power.Addr, aws.DNSAddr} {
		lab.AwaitDNS(t, server, "bare."+s.zone, dns.TypeTXT, `"v=spf1 -all; \195\169"`)
		lab.AwaitDNS(t, server, "quoted."+s.zone, dns.TypeTXT, `"say \"hi\""`)
		lab.AwaitDNS(t, server, "long."+s.zone, dns.TypeTXT, fmt.Sprintf("%q %q", long[:255], long[255:]))
		lab.AwaitDNS(t, server, s.zone, dns.TypeCAA, `0 issue "ca.example.net; account=1"`)
	}
	serial, batches := power.Serial(t, s.zone), len(aws.Calls("ChangeResourceRecordSets"))
	for _, name := range providers {
		awaitChecks(t, s.operator, name)
	}
	if power.Serial(t, s.zone) != serial || len(aws.Calls("ChangeResourceRecordSets")) != batches {
		t.Fatal("a later pass wrote again")
	}
}

func TestARefusedWildcardIsReportedAndHoldsNothingUp(t *testing.T) {
	s := newScene(t)
	var refusals atomic.Int32
	hook := webhook.Start(t, webhook.Habits{Refuses: func(e webhook.Endpoint) bool {
		return webhook.IsWildcard(e) && refusals.Add(1) > 0
	}})
	s.apply(ingress("s3", "*.s3.ZONE", "192.0.2.1"), ingress("app", "app.ZONE", "192.0.2.1"))
	name := s.provide("hook", fmt.Sprintf("webhook: {url: %q}", hook.URL))
	awaitRecords(t, hook.Records, "app."+s.zone+" A 192.0.2.1")
	if event := s.AwaitEvent(t, s.ns, "s3", "RecordRefused"); !strings.Contains(event.Message, "wildcards") {
		t.Errorf("the warning is %q", event.Message)
	}
	s.await(name, "ProviderReady")

	// It is tried again, but not on every pass.
	before := refusals.Load()
	awaitChecks(t, s.operator, name)
	if again := refusals.Load() - before; again > 1 {
		t.Errorf("%d more attempts within three reads of the zone", again)
	}
	hook.SetHabits(webhook.Habits{})
	awaitRecords(t, hook.Records, "app."+s.zone+" A 192.0.2.1", "*.s3."+s.zone+" A 192.0.2.1")
}

func TestABackendThatRefusesMarksGetsNoRecordAndSaysWhy(t *testing.T) {
	s := newScene(t)
	hook := webhook.Start(t, webhook.Habits{Refuses: webhook.IsTXT})
	s.provide("hook", fmt.Sprintf("webhook: {url: %q}", hook.URL))
	s.apply(ingress("app", "app.ZONE", "192.0.2.1"))
	if event := s.AwaitEvent(t, s.ns, "app", "RecordRefused"); !strings.Contains(event.Message, "--adopt-from=unowned") {
		t.Errorf("the warning is %q", event.Message)
	}
	if got := hook.Records(); len(got) > 0 {
		t.Errorf("the backend holds %q", got)
	}
}

func TestWithoutMarksNamesAreUpdatedAndNeverDeleted(t *testing.T) {
	f := newFolder(t, ingress("app", "app.example.com", "192.0.2.1"), ingress("old", "old.example.com", "192.0.2.1"))
	hook := webhook.Start(t, webhook.Habits{Refuses: webhook.IsTXT, NoTTL: true})
	hook.Add(webhook.Endpoint{Name: "app.example.com", Type: "A", Targets: []string{"192.0.2.9"}})
	flags := []string{"--provider=webhook", "--webhook-url=" + hook.URL, "--webhook-no-txt"}
	unadopted := f.run(nil, flags...)
	unadopted.AwaitLog(t, "--adopt-from=unowned")
	unadopted.Stop(t)
	if hook.Posts() > 0 {
		t.Fatal("it wrote without --adopt-from=unowned")
	}

	o := f.run(nil, append(flags, "--adopt-from=unowned")...)
	awaitRecords(t, hook.Records, "app.example.com A 192.0.2.1", "old.example.com A 192.0.2.1")
	f.write(ingress("app", "app.example.com", "192.0.2.2"))
	awaitRecords(t, hook.Records, "app.example.com A 192.0.2.2", "old.example.com A 192.0.2.1")
	posts := hook.Posts()
	if awaitChecks(t, o, "default"); hook.Posts() != posts {
		t.Fatalf("it went on writing: %q", hook.Records())
	}
}

func TestADryRunPostsNoChangesToAWebhook(t *testing.T) {
	f := newFolder(t, ingress("app", "app.example.com", "192.0.2.1"))
	hook := webhook.Start(t, webhook.Habits{})
	o := f.run(nil, "--provider=webhook", "--webhook-url="+hook.URL, "--dry-run")
	o.AwaitLog(t, "app.example.com A 192.0.2.1")
	if awaitChecks(t, o, "default"); hook.Posts() > 0 {
		t.Fatalf("it posted %q", hook.Records())
	}
}

func TestADynamicHostFollowsTheAddressAndStopsOnAbuse(t *testing.T) {
	const home = "home.example.net"
	f := newFolder(t, ingress("home", home, "10.0.0.5"), ingress("unlisted", "a."+home, "10.0.0.5"))
	service, echo := dyndns2.Start(t, home, "a."+home), lab.Echo(t, publicIP)
	o := f.run([]string{"SIGNPOST_DYNDNS2_PASSWORD=" + service.Password}, "--provider=dyndns2", "--default-target=public-ip",
		"--dyndns2-url="+service.URL, "--dyndns2-username="+service.Username, "--dyndns2-hostname="+home,
		"--public-ip-source="+echo.URL, "--public-ip-interval=1s")
	held := func() []string { return []string{service.Address(home)} }
	requests := func(want int) {
		t.Helper()
		if awaitChecks(t, o, "default"); len(service.Requests()) != want {
			t.Fatalf("the service got %v, want %d requests", service.Requests(), want)
		}
	}
	awaitRecords(t, held, publicIP)
	requests(1)
	echo.Set("203.0.113.8")
	awaitRecords(t, held, "203.0.113.8")
	requests(2)

	service.Force("abuse")
	f.write(ingress("home", home, "10.0.0.5", "signpost.dev/target: 203.0.113.9"))
	o.AwaitLog(t, "blocked the host for abuse")
	f.write(ingress("home", home, "10.0.0.5", "signpost.dev/target: 203.0.113.10"))
	requests(3)
}

func TestTheFirstWriteDoesNotWaitForTwoHundredOtherZones(t *testing.T) {
	f := newFolder(t, ingress("app", "app.zone150.test", "192.0.2.1"))
	var zones []string
	for i := range 200 {
		zones = append(zones, fmt.Sprintf("zone%d.test", i))
	}
	api := cloudflare.Start(t, zones...)
	f.run(api.Env())
	lab.AwaitDNS(t, api.DNS, "app.zone150.test", dns.TypeA, "192.0.2.1")
	// The burst is 100 calls, and any call after it would have to wait.
	if at := slices.IndexFunc(api.Requests(), func(r cloudflare.Request) bool { return r.Kind == cloudflare.Write }); at >= 100 {
		t.Errorf("the write was call number %d", at+1)
	}
}
