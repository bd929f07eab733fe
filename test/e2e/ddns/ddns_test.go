// Package ddns_test follows names from an annotation to a DNS answer, with the built binary and a real API server.
package ddns_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/e2e/site"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

const (
	oftenResync = "--resync-interval=300ms"
	ddnsPrefix  = "cloudflare-dynamic-dns.alpha.kubernetes.io/"
)

func TestMain(m *testing.M) { site.Main(m) }

// publicAddress starts an echo service and returns the flags that make it the one source.
func publicAddress(t *testing.T, address string) (*lab.EchoServer, []string) {
	echo := lab.Echo(t, address)
	return echo, []string{"--public-ip-source=" + echo.URL, "--public-ip-interval=1s"}
}

// awaitRecords waits until the API holds exactly these records at a name, each "TYPE CONTENT TTL" and "proxied" if it is.
func awaitRecords(t *testing.T, cf *cloudflare.Server, name string, want ...string) {
	t.Helper()
	lab.Eventually(t, func() error {
		var got []string
		for _, r := range cf.At(name) {
			if got = append(got, fmt.Sprint(r.Type, " ", r.Content, " ", r.TTL)); r.Proxied {
				got[len(got)-1] += " proxied"
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("%s has %q, want %q", name, got, want)
		}
		return nil
	})
}

// awaitResyncs waits for two more listings, so that the first has been acted on.
func awaitResyncs(t *testing.T, cf *cloudflare.Server) {
	t.Helper()
	site.AwaitCount(t, "listings", cf.Count(cloudflare.Listing)+2, func() int { return cf.Count(cloudflare.Listing) })
}

func wantWrites(t *testing.T, cf *cloudflare.Server, want int) {
	t.Helper()
	if writes := cf.Requests(cloudflare.Write); len(writes) != want {
		t.Errorf("%d write requests, want %d: %.2000v", len(writes), want, fmt.Sprint(writes))
	}
}

func TestTheServicesOfBothReplacedToolsGetTheirRecords(t *testing.T) {
	t.Parallel()
	s, cf := site.OnCloudflare(t, "example.org")
	_, source := publicAddress(t, "203.0.113.7")
	s.Cluster.Kubectl(t, "apply", "-n", s.Namespace, "-f", lab.Path(t, "test/e2e/ddns/testdata/services.yaml"))
	op := s.Run(source...).AwaitReady(t)
	awaitRecords(t, cf, "hello.example.com", "A 203.0.113.7 1 proxied")

	s.Cluster.Kubectl(t, "patch", "service", "nginx", "-n", s.Namespace, "--subresource=status",
		"-p", `{"status":{"loadBalancer":{"ingress":[{"ip":"192.0.2.10"}]}}}`)
	awaitRecords(t, cf, "nginx.example.org", "A 192.0.2.10 60") // Cloudflare's lowest TTL
	op.Get(t, "/healthz")
	if metrics := op.Get(t, "/metrics"); !strings.Contains(metrics, "\nsignpost_") {
		t.Errorf("no metric of signpost's in\n%s", metrics)
	}
}

func TestRecordsComeAndGoWithObjectsAndAnnotations(t *testing.T) {
	t.Parallel()
	s, bind := site.OnBIND(t)
	s.Run()
	s.Service("web", "hostname=WWW.Example.com.,\n bücher.example.com old.example.com", "target=192.0.2.1")
	s.Service("quiet")
	s.Point("plain", "192.0.2.1")
	s.Ingress("shop", site.Host("shop"), "192.0.2.1")
	s.Await("192.0.2.1", site.Host("www"), site.Host("xn--bcher-kva"), site.Host("old"), site.Host("plain"), site.Host("shop"))
	if records := bind.Records(t, site.Zone); !slices.Contains(records, "www.example.com. 60 A 192.0.2.1") {
		t.Errorf("no record with the default TTL in %q", records)
	}

	s.KeepsResolving(site.Host("www"))
	s.Service("web", "hostname=www.example.com", "target=192.0.2.2, 2001:DB8:0::2", "ttl=5m")
	s.Service("plain")
	s.DeleteIngress("shop")
	s.Await("", site.Host("xn--bcher-kva"), site.Host("old"), site.Host("plain"), site.Host("shop"))
	records := slices.DeleteFunc(bind.Records(t, site.Zone), func(r string) bool { return strings.Contains(r, " name=www.example.com ") })
	if diff := cmp.Diff([]string{"www.example.com. 300 A 192.0.2.2", "www.example.com. 300 AAAA 2001:db8::2"}, records); diff != "" {
		t.Errorf("beside the marks of www, the zone differs (-want +got):\n%s", diff)
	}
	if events := s.Cluster.Events(t, s.Namespace, "quiet"); len(events) > 0 {
		t.Errorf("an object that asks for nothing got %v", events)
	}
}

func TestAnObjectDeletedWhileSignpostWasDownLosesItsName(t *testing.T) {
	t.Parallel()
	s, bind := site.OnBIND(t)
	s.Point("stays", "192.0.2.1")
	op := s.Run()
	s.Await("192.0.2.1", site.Host("stays"))
	want := bind.Records(t, site.Zone)
	s.Point("goes", "192.0.2.1")
	s.Await("192.0.2.1", site.Host("goes"))
	op.Kill()

	s.KeepsResolving(site.Host("stays"))
	s.Delete("goes") // returns only because there is no finalizer
	op.Restart(t)
	s.Await("", site.Host("goes"))
	if diff := cmp.Diff(want, bind.Records(t, site.Zone)); diff != "" {
		t.Error(diff)
	}
}

func TestDriftIsRepairedAndUnmentionedOptionsAreKept(t *testing.T) {
	t.Parallel()
	s, cf := site.OnCloudflare(t)
	cf.SetPlan(site.Zone, cloudflare.Pro)
	web := site.Host("web")
	s.Point("web", "192.0.2.1")
	s.Run(oftenResync)
	awaitRecords(t, cf, web, "A 192.0.2.1 1")
	cf.Remove(t, web)
	awaitRecords(t, cf, web, "A 192.0.2.1 1")

	cf.Edit(t, web, func(r *cloudflare.Record) {
		r.Content, r.Proxied, r.Comment, r.Tags = "192.0.2.99", true, "the shop "+r.Comment, []string{"team:web"}
	})
	awaitRecords(t, cf, web, "A 192.0.2.1 1 proxied")
	s.Point("web", "192.0.2.2")
	awaitRecords(t, cf, web, "A 192.0.2.2 1 proxied")
	if r := cf.At(web)[0]; !strings.HasPrefix(r.Comment, "the shop [sp1:") || !slices.Equal(r.Tags, []string{"team:web"}) {
		t.Errorf("the comment is %q and the tags are %q", r.Comment, r.Tags)
	}
}

func TestDriftOnANameServerIsRepairedAndAQuietZoneIsNotTransferred(t *testing.T) {
	t.Parallel()
	s, bind := site.OnBIND(t)
	s.Point("web", "192.0.2.1")
	s.Run(oftenResync)
	s.Await("192.0.2.1", site.Host("web"))
	s.Outwait()
	if n := bind.Transfers(t); n != 1 {
		t.Errorf("%d transfers of a zone that nobody else has changed, want 1", n)
	}
	bind.Remove(t, "web.example.com 60 A 192.0.2.1")
	s.Await("192.0.2.1", site.Host("web"))
}

func TestRecordsOfTheDynamicDNSControllerAreTakenOverWithNoGap(t *testing.T) {
	t.Parallel()
	s, cf := site.OnCloudflare(t, "example.org")
	echo, _ := publicAddress(t, "203.0.113.7")
	hello, other := site.Host("hello"), site.Host("other")
	cf.Add(t,
		cloudflare.Record{Name: hello, Type: "TXT", Content: "service/" + s.Namespace + "/hello"},
		cloudflare.Record{Name: hello, Type: "TXT", Content: "v=spf1 -all"},
		cloudflare.Record{Name: hello, Type: "A", Content: "203.0.113.6", Proxied: true},
		cloudflare.Record{Name: other, Type: "TXT", Content: "service/" + s.Namespace + "/gone"},
		cloudflare.Record{Name: other, Type: "A", Content: "203.0.113.6"})
	id := cf.At(hello)[0].ID
	s.Service("hello", ddnsPrefix+"hostname="+hello)
	s.Service("thief", ddnsPrefix+"hostname="+other)
	s.KeepsResolving(hello, other)

	// Its Deployment has no arguments and these three variables; the rest stands in for the pod's surroundings.
	cf.SetFaults(cloudflare.Faults{NoZoneList: true})
	lab.Start(t, lab.SignpostCommand(t, []string{
		"CF_AUTH_EMAIL=" + cf.Email, "CF_AUTH_TOKEN=" + cf.Key, "CF_ZONE_ID=" + cf.ZoneID(site.Zone),
		"CLOUDFLARE_BASE_URL=" + cf.URL, "KUBECONFIG=" + s.Kubeconfig, "SIGNPOST_NAMESPACE=" + s.Namespace,
		"SIGNPOST_PUBLIC_IP_SOURCE=" + echo.URL, "SIGNPOST_HTTP_ADDRESS=" + lab.FreeAddr(t),
	}))
	awaitRecords(t, cf, hello, "A 203.0.113.7 1", "TXT v=spf1 -all 1") // a missing "proxied" means false there
	if r := cf.At(hello)[0]; r.ID != id || !strings.Contains(r.Comment, "[sp1:") {
		t.Errorf("want the old record with a mark, got %#v", r)
	}
	s.Warning("thief", "Conflict", other, "/gone")
	s.Outwait()
	awaitRecords(t, cf, other, "A 203.0.113.6 1", "TXT service/"+s.Namespace+"/gone 1")
}

func TestAnAddressChangeOver150NamesIsOneWriteRequest(t *testing.T) {
	t.Parallel()
	s, cf := site.OnCloudflare(t)
	echo, source := publicAddress(t, "203.0.113.7")
	hosts := site.Hosts("host", 150)
	for i, host := range hosts {
		s.Service(fmt.Sprint("web-", i), ddnsPrefix+"hostname="+host)
	}
	s.Run(source...)
	s.Await("203.0.113.7", hosts...)
	before := cf.Count()

	echo.Set("203.0.113.8")
	s.Await("203.0.113.8", hosts...)
	requests := slices.DeleteFunc(cf.Requests()[before:], func(r cloudflare.Request) bool { return r.Kind == cloudflare.Listing })
	if len(requests) != 1 || len(requests[0].Patches) != 150 || before > 10 {
		t.Errorf("the first sync took %d requests and the change %d, want a few and one", before, len(requests))
	}
}

func TestOnlyNamesThatNeedTheAddressAskOrWaitForIt(t *testing.T) {
	t.Parallel()
	s, cf := site.OnCloudflare(t)
	echo, source := publicAddress(t, "")
	s.Point("fixed", "192.0.2.1")
	s.Run(source...)
	s.Await("192.0.2.1", site.Host("fixed"))
	if echo.Hits() > 0 {
		t.Error("the address was asked for before any name needed it")
	}

	s.Point("home", "public-ip")
	site.AwaitCount(t, "lookups", 1, echo.Hits)
	s.Point("fixed", "192.0.2.2")
	s.Await("192.0.2.2", site.Host("fixed"))
	awaitRecords(t, cf, site.Host("home"))
	echo.Set("203.0.113.7")
	s.Await("203.0.113.7", site.Host("home"))
}

func TestADryRunWritesNothingAndSaysWhatItWould(t *testing.T) {
	t.Parallel()
	s, cf := site.OnCloudflare(t)
	user := s.Cluster.NewUser(t)
	s.Kubeconfig = user.Kubeconfig
	s.Point("web", "192.0.2.1")
	s.Service("bad", "hostname=.bad.example.com")
	op := s.Run("--dry-run", "--log-format=json", oftenResync)
	op.AwaitLog(t, "web.example.com A 192.0.2.1")
	awaitResyncs(t, cf)
	op.Stop(t)

	wantWrites(t, cf, 0)
	if writes := s.Cluster.Writes(t, user.Name); len(writes) > 0 {
		t.Errorf("it wrote to the cluster: %v", writes)
	}
	if n := strings.Count(op.Logs(), "web.example.com A 192.0.2.1"); n != 1 {
		t.Errorf("the change is logged %d times, want once", n)
	}
	for line := range strings.Lines(op.Logs()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
}

func TestUpsertOnlyUpdatesAndNeverDeletes(t *testing.T) {
	t.Parallel()
	s, cf := site.OnCloudflare(t)
	s.Point("web", "192.0.2.1")
	s.Point("old", "192.0.2.1")
	op := s.Run("--policy=upsert-only", oftenResync)
	s.Await("192.0.2.1", site.Host("web"), site.Host("old"))
	s.Delete("old")
	s.Point("web", "192.0.2.2")
	s.Await("192.0.2.2", site.Host("web"))
	for range 5 { // longer than a removal's delay
		awaitResyncs(t, cf)
	}
	s.Expect("192.0.2.1", site.Host("old"))

	op.Stop(t)
	s.Run("--policy=sync")
	s.Await("", site.Host("old"))
}

func TestSIGTERMEndsItCleanlyEvenWhileARequestHangs(t *testing.T) {
	t.Parallel()
	s, cf := site.OnCloudflare(t)
	s.Point("web", "192.0.2.1")
	op := s.Run()
	s.Await("192.0.2.1", site.Host("web"))
	cf.SetFaults(cloudflare.Faults{Hang: true})
	before := cf.Count()
	s.Point("web", "192.0.2.2")
	site.AwaitCount(t, "requests", before+1, func() int { return cf.Count() })
	if code := op.Stop(t); code != 0 || strings.Contains(op.Logs(), "level=ERROR") {
		t.Errorf("exit code %d, and it logged\n%s", code, op.Logs())
	}
	s.Expect("192.0.2.1", site.Host("web"))
}

func TestTheBuiltinServerNeverDeniesANameThatItCannotKnow(t *testing.T) {
	t.Parallel()
	address := lab.FreeAddr(t)
	s := site.New(t, cluster.Shared(t), site.Backend{DNS: address, Flags: []string{"--provider=builtin", "--builtin-address=" + address, "--zone=" + site.Zone}})
	awaitCode := func(label string, want int) {
		t.Helper()
		lab.Eventually(t, func() error {
			reply, err := lab.Query(address, site.Host(label), dns.TypeA)
			if err == nil && reply.Rcode != want {
				err = fmt.Errorf("%s: %s, want %s", label, dns.RcodeToString[reply.Rcode], dns.RcodeToString[want])
			}
			return err
		})
	}
	s.Point("web", "192.0.2.1")
	s.Ingress("later", site.Host("later"), "")
	gate := s.Gate()
	gate.Shut("/namespaces/" + s.Namespace + "/") // every kind, since a single one is waited for only briefly
	s.Run(oftenResync)
	site.AwaitCount(t, "refused requests", 1, gate.Refused)
	awaitCode("web", dns.RcodeServerFailure)
	gate.Open()
	s.Await("192.0.2.1", site.Host("web"))
	awaitCode("nobody", dns.RcodeNameError)
	awaitCode("later", dns.RcodeServerFailure)

	s.KeepsResolving(site.Host("web"))
	gate.Shut("/")
	s.Ingress("later", site.Host("later"), "192.0.2.2")
	site.AwaitCount(t, "refused requests", gate.Refused()+5, gate.Refused)
	awaitCode("later", dns.RcodeServerFailure)
	gate.Open()
	s.Await("192.0.2.2", site.Host("later"))
}
