package address_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/test/lab"
)

// miniupnpd refuses the documentation ranges. These addresses are only labels
// here: nothing is sent to them, and the namespaces have no way out.
const firstWAN, secondWAN = "11.0.0.1", "11.0.0.2"

const routerConfig = `ext_ifname=wan
listening_ip=lan
enable_natpmp=yes
enable_upnp=yes
ipv6_disable=yes
uuid=00000000-0000-4000-8000-000000000001
deny 0-65535 0.0.0.0/0 0-65535
`

// home is a router with miniupnpd, and a node on its LAN.
type home struct {
	router, node lab.Host
	wan          string
}

func newHome(t lab.T) *home {
	h := &home{router: lab.NewHost(t), wan: firstWAN}
	h.node = h.router.Neighbour(t)
	h.router.IP(t,
		"link add name lan type veth peer name eth0 netns "+h.node.PID, "addr add 192.168.77.1/24 dev lan", "link set dev lan up",
		"link add name wan type veth peer name isp", "addr add "+h.wan+"/32 dev wan", "link set dev wan up", "link set dev isp up")
	h.node.IP(t, "addr add 192.168.77.2/24 dev eth0", "link set dev eth0 up", "route add default via 192.168.77.1")
	dir := t.TempDir()
	config := lab.WriteFile(t, dir, "miniupnpd.conf", routerConfig+"lease_file="+dir+"/leases\nminissdpdsocket="+dir+"/none\n")
	lab.Start(t, h.router.Inside(t, lab.Command{Name: "miniupnpd", Args: []string{"-d", "-f", config, "-P", dir + "/pid"}})).AwaitLog(t, "Listening for NAT-PMP")
	return h
}

func (h *home) reconnect(t lab.T, wan string) {
	h.router.IP(t, "addr del "+h.wan+"/32 dev wan", "addr add "+wan+"/32 dev wan")
	h.wan = wan
}

// run starts signpost on the node, polling so seldom that only an announcement can explain a change.
func (h *home) run(t lab.T, flags ...string) *lab.Process {
	args := []string{"run", "-f", lab.WriteFile(t, t.TempDir(), "service.yaml", service("home.example.com")), "--owner=home", "--http-address=",
		"--provider=builtin", "--zone=example.com", "--builtin-address=127.0.0.1:53", "--public-ip-interval=10m"}
	return lab.Start(t, h.node.Inside(t, lab.SignpostCommand(t, nil, append(args, flags...)...)))
}

func (h *home) awaitDNS(t lab.T, signpost *lab.Process, kind, want string) {
	t.Helper()
	dig := h.node.Inside(t, lab.Command{Name: "dig", Args: []string{"+short", "+time=1", "+tries=1", "@127.0.0.1", "home.example.com", kind}})
	signpost.Await(t, func() error {
		if got := strings.TrimSpace(lab.Exec(t, dig).Stdout); got != want {
			return fmt.Errorf("%s is %q, want %q", kind, got, want)
		}
		return nil
	})
}

var routerSources = []string{"natpmp:", "upnp:"}

func TestARouterAnnouncementMovesTheNameLongBeforeTheNextPoll(t *testing.T) {
	t.Parallel()
	for _, source := range routerSources {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			h := newHome(t)
			signpost := h.run(t, "--public-ip-source="+source)
			h.awaitDNS(t, signpost, "A", firstWAN)
			began := time.Now()
			h.reconnect(t, secondWAN)
			h.awaitDNS(t, signpost, "A", secondWAN)
			t.Logf("from the router's new address to the DNS answer: %s", time.Since(began).Round(time.Millisecond))
		})
	}
}

// The time of an operation runs from the router's new address to the DNS answer.
func BenchmarkRouterAnnouncement(b *testing.B) {
	for _, source := range routerSources {
		b.Run(source, func(b *testing.B) {
			h := newHome(b)
			signpost := h.run(b, "--public-ip-source="+source)
			h.awaitDNS(b, signpost, "A", firstWAN)
			for b.Loop() {
				b.StopTimer()
				time.Sleep(3 * time.Second) // A real line changes seldom, and signpost limits the rate of announcements.
				b.StartTimer()
				h.reconnect(b, map[string]string{firstWAN: secondWAN, secondWAN: firstWAN}[h.wan])
				h.awaitDNS(b, signpost, "A", h.wan)
			}
		})
	}
}

func TestBehindCarrierNATOnlyTheStableIPv6AddressIsPublished(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.node.IP(t, "addr add 100.64.12.34/10 dev eth0", "addr add 2001:db8:1::10/64 dev eth0 nodad", "addr add 2001:db8:1::1/64 dev eth0 nodad preferred_lft 0")
	signpost := h.run(t, "--public-ip-source=interface:eth0", "--public-ip-family=ipv4", "--public-ip-family=ipv6")
	h.awaitDNS(t, signpost, "AAAA", "2001:db8:1::10")
	signpost.AwaitLog(t, "IPv4 is behind carrier NAT")
	h.awaitDNS(t, signpost, "A", "")
}

func TestAnIPv6PrefixThatIsNoLongerRefreshedGivesWay(t *testing.T) {
	t.Parallel()
	const leased = "/64 dev eth0 nodad valid_lft 86400 preferred_lft 86400"
	h := newHome(t)
	h.node.IP(t, "addr add 2001:db8:1::10"+leased)
	time.Sleep(200 * time.Millisecond) // Addresses that come closer together count as one advertisement.
	h.node.IP(t, "addr add 2001:db8:2::10"+leased)
	signpost := h.run(t, "--public-ip-source=interface:eth0", "--public-ip-family=ipv6")
	h.awaitDNS(t, signpost, "AAAA", "2001:db8:2::10")
}
