package address_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/status/notify"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

func TestMain(m *testing.M) { lab.Main(m) }

const first, second = "203.0.113.7", "203.0.113.8"

func service(host string, annotations ...string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Service
metadata:
  name: %s
  annotations: {%s}
spec: {ports: [{port: 443}]}
`, strings.ReplaceAll(host, ".", "-"), strings.Join(append([]string{"signpost.dev/hostname: " + host, "signpost.dev/target: public-ip"}, annotations...), ", "))
}

// follow runs signpost on files, against a BIND of its own.
func follow(t *testing.T, manifests string, echoes []*lab.EchoServer, flags ...string) (*lab.Operator, *lab.NameServer) {
	bind := lab.BIND(t, "example.com")
	args := []string{"run", "-f", lab.WriteFile(t, t.TempDir(), "all.yaml", manifests), "--owner=home", "--public-ip-interval=100ms", "--resync-interval=1s"}
	for _, echo := range echoes {
		args = append(args, "--public-ip-source="+echo.URL)
	}
	return lab.SignpostEnv(t, bind.Env(), slices.Concat(args, bind.Flags(), flags)...), bind
}

// awaitChecks returns when the source has been asked five more times.
func awaitChecks(t *testing.T, echo *lab.EchoServer) {
	t.Helper()
	want := echo.Hits() + 5
	lab.Eventually(t, func() error {
		if echo.Hits() < want {
			return fmt.Errorf("the source was asked %d times, want %d", echo.Hits(), want)
		}
		return nil
	})
}

func awaitMetric(t *testing.T, o *lab.Operator, want float64, name string, labels ...string) {
	t.Helper()
	o.Await(t, func() error {
		if got := o.Metric(t, name, labels...); got != want {
			return fmt.Errorf("%s is %v, want %v", name, got, want)
		}
		return nil
	})
}

func wantUpdates(t *testing.T, bind *lab.NameServer, want int) {
	t.Helper()
	if got := bind.Updates(t); got != want {
		t.Errorf("the zone has had %d updates, want %d", got, want)
	}
}

func TestAWebPageOrAWrongAddressFromOneSourceCausesNoWrite(t *testing.T) {
	t.Parallel()
	a, b, odd := lab.Echo(t, first), lab.Echo(t, first), lab.Echo(t, "<html>Error at 192.0.2.99</html>")
	o, bind := follow(t, service("home.example.com"), []*lab.EchoServer{odd, a, b})
	lab.AwaitDNS(t, bind.Addr, "home.example.com", dns.TypeA, first)

	odd.Set("198.51.100.1")
	o.AwaitLog(t, "a source differs from the agreed address")
	awaitChecks(t, odd)
	wantUpdates(t, bind, 1)

	a.Set(second)
	b.Set(second)
	lab.AwaitDNS(t, bind.Addr, "home.example.com", dns.TypeA, second)
	wantUpdates(t, bind, 2)
}

func TestWhileDetectionFailsNothingIsDeletedAndAMissingRecordIsRestored(t *testing.T) {
	t.Parallel()
	echo := lab.Echo(t, first)
	o, bind := follow(t, service("home.example.com"), []*lab.EchoServer{echo})
	bind.Add(t, "printer.example.com 300 A 192.0.2.1")
	lab.AwaitDNS(t, bind.Addr, "home.example.com", dns.TypeA, first)
	before, updates := bind.Records(t, "example.com"), bind.Updates(t)

	echo.Set("")
	awaitMetric(t, o, 1, "signpost_public_address_stale")
	awaitChecks(t, echo)
	wantUpdates(t, bind, updates)
	bind.Remove(t, "home.example.com 60 A "+first)
	lab.AwaitDNS(t, bind.Addr, "home.example.com", dns.TypeA, first)

	echo.Set(first)
	awaitMetric(t, o, 0, "signpost_public_address_stale")
	if after := bind.Records(t, "example.com"); !slices.Equal(before, after) {
		t.Errorf("the zone was %q and is %q", before, after)
	}
}

func TestWithASuffixAPrivacyAddressCausesNoWriteAndANewPrefixOne(t *testing.T) {
	t.Parallel()
	echo := lab.Echo(t, "2001:db8:1:1:aaaa::1")
	o, bind := follow(t, service("home.example.com", `signpost.dev/ipv6-suffix: "::80"`), []*lab.EchoServer{echo}, "--public-ip-family=IPv6")
	lab.AwaitDNS(t, bind.Addr, "home.example.com", dns.TypeAAAA, "2001:db8:1:1::80")

	echo.Set("2001:db8:1:1:bbbb::2")
	awaitMetric(t, o, 1, "signpost_public_address_info", `address="2001:db8:1:1:bbbb::2"`)
	awaitChecks(t, echo)
	wantUpdates(t, bind, 1)

	echo.Set("2001:db8:2:1:bbbb::2")
	lab.AwaitDNS(t, bind.Addr, "home.example.com", dns.TypeAAAA, "2001:db8:2:1::80")
	awaitChecks(t, echo)
	wantUpdates(t, bind, 2)
}

func TestPublicAddressShowsTheAddressAndCarriesItOverARestart(t *testing.T) {
	t.Parallel()
	c, echo, server := cluster.Shared(t), lab.Echo(t, first), lab.FreeAddr(t)
	c.InstallCRDs(t, lab.Path(t, "deploy", "crds", "signpost.dev_publicaddresses.yaml"))
	t.Cleanup(func() { c.Kubectl(t, "delete", "publicaddresses", "--all") })
	ns, user := c.Namespace(t), c.NewUser(t)
	c.ApplyIn(t, ns, strings.Replace(service("fixed.example.com"), "public-ip", "192.0.2.1", 1))
	o := lab.Signpost(t, "run", "--kubeconfig="+user.Kubeconfig, "--namespace="+ns, "--provider=builtin", "--zone=example.com",
		"--builtin-address="+server, "--public-ip-source="+echo.URL+"/?token=hunter2", "--public-ip-interval=100ms")
	shows := func(want ...string) {
		t.Helper()
		o.Await(t, func() error {
			table := lab.Exec(t, c.Command("kubectl", "get", "publicaddress")).Stdout
			if slices.ContainsFunc(want, func(w string) bool { return !slices.Contains(strings.Fields(table), w) }) {
				return fmt.Errorf("want %q in:\n%s", want, table)
			}
			return nil
		})
	}
	statusWrites := func() int {
		return len(slices.DeleteFunc(c.Writes(t, user.Name), func(r cluster.Request) bool { return r.Resource != "publicaddresses/status" }))
	}

	lab.AwaitDNS(t, server, "fixed.example.com", dns.TypeA, "192.0.2.1")
	shows("AddressNotNeeded")
	if echo.Hits() > 0 {
		t.Error("the source was asked though no name needs the address")
	}

	c.ApplyIn(t, ns, service("home.example.com"))
	shows(first, "false", "AddressConfirmed")
	echo.Set(second)
	shows(second)
	status := c.Kubectl(t, "get", "publicaddress", "default", "-o", "yaml")
	if !strings.Contains(status, "from: "+first) || !strings.Contains(status, "source: "+echo.URL) || strings.Contains(status+o.Logs(), "hunter2") {
		t.Errorf("status:\n%s", status)
	}

	writes := statusWrites()
	o.Restart(t)
	lab.AwaitDNS(t, server, "home.example.com", dns.TypeA, second)
	awaitChecks(t, echo)
	if got := statusWrites(); got != writes {
		t.Errorf("a restart and five checks without news wrote the status %d times", got-writes)
	}

	o.Kill()
	echo.Set("")
	o.Restart(t)
	lab.AwaitDNS(t, server, "home.example.com", dns.TypeA, second)
	shows(second, "true", "AddressSourcesFailed")
}

// It is not parallel, since a cluster has one PublicAddress.
func TestAStoredAddressDoesNotOverwriteANewerRecordWhileTheSourcesFail(t *testing.T) {
	c, echo, bind := cluster.Shared(t), lab.Echo(t, first), lab.BIND(t, "example.com")
	c.InstallCRDs(t, lab.Path(t, "deploy", "crds", "signpost.dev_publicaddresses.yaml"))
	t.Cleanup(func() { c.Kubectl(t, "delete", "publicaddresses", "--all") })
	ns := c.Namespace(t)
	c.ApplyIn(t, ns, service("home.example.com"))
	o := lab.SignpostEnv(t, bind.Env(), append([]string{"run", "--kubeconfig=" + c.Kubeconfig, "--namespace=" + ns,
		"--public-ip-source=" + echo.URL, "--public-ip-interval=100ms"}, bind.Flags()...)...)
	lab.AwaitDNS(t, bind.Addr, "home.example.com", dns.TypeA, first)
	o.Await(t, func() error {
		if stored := c.Kubectl(t, "get", "publicaddresses"); !strings.Contains(stored, first) {
			return fmt.Errorf("the address is not stored: %s", stored)
		}
		return nil
	})
	o.Kill()
	bind.Add(t, "home.example.com 60 A "+second)
	bind.Remove(t, "home.example.com 60 A "+first)
	c.ApplyIn(t, ns, service("new.example.com"))
	echo.Set("")

	o.Restart(t)
	lab.AwaitDNS(t, bind.Addr, "new.example.com", dns.TypeA, first)
	c.AwaitEvent(t, ns, "home-example-com", "WaitingForTarget", "stored public address")
	lab.Must(t, lab.Resolves(bind.Addr, "home.example.com", dns.TypeA, second))
}

func TestANodeCanGiveTheAddress(t *testing.T) {
	t.Parallel()
	c, server := cluster.Shared(t), lab.FreeAddr(t)
	ns := c.Namespace(t)
	c.ApplyIn(t, ns, service("home.example.com")+`---
apiVersion: v1
kind: Node
metadata: {name: edge}
status: {addresses: [{type: InternalIP, address: 192.0.2.1}, {type: ExternalIP, address: `+first+`}]}`)
	// A dry run leaves PublicAddress to the test above.
	plan := lab.Output(t, lab.SignpostCommand(t, nil, "plan", "--kubeconfig="+c.Kubeconfig, "--namespace="+ns,
		"--provider=builtin", "--zone=example.com", "--builtin-address="+server, "--public-ip-source=node:edge"))
	if !strings.Contains(plan, first) {
		t.Errorf("plan:\n%s", plan)
	}
}

// inbox collects what a webhook receives.
type inbox struct {
	mu     sync.Mutex
	titles []string
	beats  int
}

func (in *inbox) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/dead") {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	var m notify.Message
	if r.Method == http.MethodGet {
		in.beats++
	} else if json.NewDecoder(r.Body).Decode(&m) == nil {
		in.titles = append(in.titles, m.Title)
	}
}

func (in *inbox) await(t *testing.T, titles ...string) {
	t.Helper()
	lab.Eventually(t, func() error {
		in.mu.Lock()
		defer in.mu.Unlock()
		if !slices.Equal(in.titles, titles) || in.beats == 0 {
			return fmt.Errorf("got %q and %d heartbeats, want %q", in.titles, in.beats, titles)
		}
		return nil
	})
}

func TestNotificationsComeOnChangeWhileAnotherEndpointHangs(t *testing.T) {
	t.Parallel()
	in, echo, bind := &inbox{}, lab.Echo(t, first), lab.BIND(t, "example.com")
	hook := httptest.NewServer(in)
	t.Cleanup(hook.Close)
	bind.Add(t, "shop.example.com 300 A 192.0.2.1")
	env := append(bind.Env(), "SIGNPOST_NOTIFY_URL="+hook.URL+"/dead/hunter2\n"+hook.URL+"/hunter2\n", "SIGNPOST_HEARTBEAT_URL="+hook.URL+"/hunter2")
	file := lab.WriteFile(t, t.TempDir(), "all.yaml", service("home.example.com")+service("shop.example.com"))
	o := lab.SignpostEnv(t, env, append([]string{"run", "-f", file, "--owner=home", "--public-ip-source=" + echo.URL, "--public-ip-interval=100ms",
		"--resync-interval=1s", "--notify-after=500ms", "--heartbeat-interval=1s", "--log-level=debug"}, bind.Flags()...)...)

	in.await(t, "Failing: name shop.example.com")
	echo.Set(second)
	lab.AwaitDNS(t, bind.Addr, "home.example.com", dns.TypeA, second)
	in.await(t, "Failing: name shop.example.com", "New public address")
	bind.Remove(t, "shop.example.com 300 A 192.0.2.1")
	in.await(t, "Failing: name shop.example.com", "New public address", "Recovered: name shop.example.com")
	help := lab.Output(t, lab.SignpostCommand(t, env, "run", "--help"))
	if all := o.Logs() + o.Get(t, "/metrics") + o.Get(t, "/api/v1/status") + help; strings.Contains(all, "hunter2") {
		t.Errorf("a URL's secret was shown:\n%s", all)
	}
}

func TestHeldDeletionsAreToldShownAndPlanned(t *testing.T) {
	t.Parallel()
	in, bind, dir := &inbox{}, lab.BIND(t, "example.com"), t.TempDir()
	hook := httptest.NewServer(in)
	t.Cleanup(hook.Close)
	kept, lost := service("a.example.com"), service("b.example.com")+service("c.example.com")+service("d.example.com")
	flags := append(bind.Flags(), "-f", lab.WriteFile(t, dir, "all.yaml", kept+lost), "--owner=home", "--public-ip-source=fixed:"+first,
		"--notify-url="+hook.URL, "--heartbeat-url="+hook.URL, "--heartbeat-interval=100ms")
	o := lab.SignpostEnv(t, bind.Env(), append([]string{"run"}, flags...)...)
	for _, name := range []string{"b", "c", "d"} {
		lab.AwaitDNS(t, bind.Addr, name+".example.com", dns.TypeA, first)
	}
	o.Kill()
	lab.WriteFile(t, dir, "all.yaml", kept)
	o.Restart(t)

	const held = "DeletionsHeld: zone example.com at default"
	in.await(t, held)
	if status := lab.Output(t, lab.SignpostCommand(t, nil, "status", "--server="+o.URL)); !strings.Contains(status, "b.example.com, c.example.com, d.example.com is held") {
		t.Errorf("status:\n%s", status)
	}
	if plan := lab.Output(t, lab.SignpostCommand(t, bind.Env(), append([]string{"plan"}, flags...)...)); strings.Count(plan, "  held\n") != 3 {
		t.Errorf("plan:\n%s", plan)
	}
	lab.WriteFile(t, dir, "all.yaml", kept+lost)
	in.await(t, held, "Recovered: zone example.com at default")
}
