// Package failover_test cuts real links between network namespaces, and asks BIND what the names point at.
package failover_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

var timed = flag.Bool("timed", false, "use the default interval, and fail if an answer takes over three of them and a second; needs an idle machine")

func TestMain(m *testing.M) { lab.Isolated(m) }

const name = "www.example.com"

func interval() time.Duration {
	if *timed {
		return 5 * time.Second
	}
	return time.Second
}

func checkFlags() []string {
	return []string{"--enable=checks", "--check-interval=" + interval().String()}
}

func service(annotations ...string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Service, spec: {ports: [{port: 443}]}, metadata: {name: www, annotations: {
  signpost.dev/hostname: %s, signpost.dev/check: "http:8080/healthz", %s}}}`, name, strings.Join(annotations, ", "))
}

func ip(t lab.T, commands ...string) {
	lab.Output(t, lab.Command{Name: "ip", Args: []string{"-batch", "-"}, Stdin: strings.Join(commands, "\n") + "\n"})
}

// link joins a host to this namespace. The host's end has the address.
func link(t lab.T, h lab.Host, device, address string) {
	ip(t, "link add name "+device+" type veth peer name "+device+" netns "+h.PID, "link set dev "+device+" up", "route add "+address+"/32 dev "+device+" src "+lab.PodAddress)
	h.IP(t, "addr add "+address+"/32 dev "+device, "link set dev "+device+" up")
}

// drop makes a host lose every packet that comes in on a device, as a cut line does: without an error.
func drop(t lab.T, h lab.Host, device string) (restore func()) {
	nft := func(script string) {
		lab.Output(t, h.Inside(t, lab.Command{Name: "nft", Args: []string{"-f", "-"}, Stdin: script + "\n"}))
	}
	nft(fmt.Sprintf("table inet %[1]s { chain input { type filter hook input priority 0; iifname %[1]q drop; }; }", device))
	return func() { nft("delete table inet " + device) }
}

// awaitAnswer runs change, and waits for its effect.
func awaitAnswer(t *testing.T, bind *lab.NameServer, what string, change func(), qtype uint16, want ...string) {
	t.Helper()
	change()
	began := time.Now()
	lab.AwaitDNS(t, bind.Addr, name, qtype, want...)
	took := time.Since(began)
	if t.Logf("%s: the right answer after %s", what, took.Round(time.Millisecond)); *timed && took > 3*interval()+time.Second {
		t.Errorf("%s took %s", what, took)
	}
}

// awaitText waits until get returns a text with want in it.
func awaitText(t *testing.T, want string, get func() string) {
	t.Helper()
	lab.Eventually(t, func() error {
		if got := get(); !strings.Contains(got, want) {
			return fmt.Errorf("%q is not in:\n%s", want, got)
		}
		return nil
	})
}

const twoPassing = `signpost_checked_targets{health="passing"} 2` + "\n"

func TestCuttingOneUplinkAndThenTheOther(t *testing.T) {
	t.Parallel()
	const fibre, mobile, tunnel = "203.0.113.10", "192.0.2.10", "tunnel.example.net"
	site, bind, c := lab.NewHost(t), lab.BIND(t, "example.com"), cluster.New(t)
	link(t, site, "fibre", fibre)
	link(t, site, "mobile", mobile)
	site.IP(t, "route add default dev fibre table 1", "rule add from "+fibre+" table 1", "route add default dev mobile")
	// Any web server would do.
	lab.Start(t, site.Inside(t, lab.SignpostCommand(t, nil, "run", "-f", t.TempDir(), "--owner=none", "--http-address=:8080")))

	fibreEcho := lab.Echo(t, fibre)
	c.ApplyCRDs(t, lab.Output(t, lab.SignpostCommand(t, nil, "manifests", "--crds")))
	o := lab.SignpostEnv(t, bind.Env(), append(append([]string{"run", "--owner=home", "--kubeconfig=" + c.Kubeconfig, "--public-ip-interval=1s",
		"--uplink=fibre=" + fibreEcho.URL, "--uplink=mobile=" + lab.Echo(t, mobile).URL}, checkFlags()...), bind.Flags()...)...)
	c.Apply(t, service("signpost.dev/target: public-ip", "signpost.dev/fallback-target: "+tunnel))
	lab.AwaitDNS(t, bind.Addr, name, dns.TypeA, mobile, fibre)
	awaitText(t, twoPassing, func() string { return o.Get(t, "/metrics") })

	var restoreFibre, restoreMobile func()
	fibreEcho.Set("")
	awaitAnswer(t, bind, "an uplink is cut", func() { restoreFibre = drop(t, site, "fibre") }, dns.TypeA, mobile)
	const why = fibre + " fails http:8080/healthz (no answer in time), and is left out"
	c.AwaitEvent(t, "default", "www", "CheckFailed", why)
	awaitText(t, why, func() string {
		return lab.Exec(t, lab.SignpostCommand(t, nil, "explain", name, "--server", o.URL)).Stdout
	})
	awaitText(t, why, func() string { return o.Get(t, "/") })
	awaitText(t, `signpost_checked_targets{health="failing"} 1`, func() string { return o.Get(t, "/metrics") })
	awaitText(t, "IPv4 (mobile)", func() string { return lab.Exec(t, lab.SignpostCommand(t, nil, "status", "--server", o.URL)).Stdout })

	awaitAnswer(t, bind, "both are cut", func() { restoreMobile = drop(t, site, "mobile") }, dns.TypeCNAME, tunnel+".")
	c.AwaitEvent(t, "default", "www", "FallbackInUse", tunnel)

	fibreEcho.Set(fibre)
	awaitAnswer(t, bind, "both return", func() {
		restoreFibre()
		restoreMobile()
	}, dns.TypeA, mobile, fibre)
}

func TestKillingOneOfTwoClusters(t *testing.T) {
	t.Parallel()
	const eastAddress, westAddress = "203.0.113.21", "203.0.113.22"
	bind, east := lab.BIND(t, "example.com"), lab.NewHost(t)
	west := east.Neighbour(t)
	east.IP(t, "link add name peer type veth peer name peer netns "+west.PID)
	// Each cluster's target is its signpost's own web server, so the two die together.
	run := func(h lab.Host, owner, address, other string) *lab.Process {
		link(t, h, owner, address)
		h.IP(t, "link set dev peer up", "route add default dev "+owner, "route add "+other+"/32 dev peer src "+address)
		file := lab.WriteFile(t, t.TempDir(), "www.yaml", service(`signpost.dev/shared: "true"`, "signpost.dev/target: "+address))
		args := append([]string{"run", "-f", file, "--owner=" + owner, "--http-address=:8080"}, checkFlags()...)
		for _, flag := range bind.Flags() {
			args = append(args, strings.Replace(flag, "127.0.0.1", lab.PodAddress, 1))
		}
		return lab.Start(t, h.Inside(t, lab.SignpostCommand(t, bind.Env(), args...)))
	}
	run(east, "east", eastAddress, westAddress)
	westProcess := run(west, "west", westAddress, eastAddress)
	lab.AwaitDNS(t, bind.Addr, name, dns.TypeA, eastAddress, westAddress)
	awaitText(t, twoPassing, func() string {
		metrics, _ := lab.Get("http://" + eastAddress + ":8080/metrics")
		return metrics
	})

	var restore func()
	awaitAnswer(t, bind, "a cluster dies", func() {
		restore = drop(t, west, "peer")
		westProcess.Kill()
	}, dns.TypeA, eastAddress)
	awaitAnswer(t, bind, "it returns", func() {
		restore()
		westProcess.Restart(t)
	}, dns.TypeA, eastAddress, westAddress)
}
