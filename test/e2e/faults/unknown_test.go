package faults_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/e2e/site"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

func awaitRcode(t *testing.T, server, host string, qtype uint16, want int) {
	t.Helper()
	lab.Eventually(t, func() error {
		reply, err := lab.Query(server, host, qtype)
		if err == nil && reply.Rcode != want {
			err = fmt.Errorf("%s gives %s, want %s", host, dns.RcodeToString[reply.Rcode], dns.RcodeToString[want])
		}
		return err
	})
}

func builtinBackend(t *testing.T) site.Backend {
	address := lab.FreeAddr(t)
	return site.Backend{Flags: []string{"--provider=builtin", "--builtin-address=" + address, "--zone=" + site.Zone}, DNS: address}
}

func TestTheBuiltInServerDeniesNothingWhileAKindCannotBeRead(t *testing.T) {
	t.Parallel()
	s := site.New(t, cluster.Shared(t), builtinBackend(t))
	gate := s.Gate()
	s.Point("service", "192.0.2.1")
	s.Ingress("ingress", site.Host("ingress"), "192.0.2.2")
	gate.Shut("/ingresses")
	s.Run()
	s.Await("192.0.2.1", site.Host("service"))
	awaitRcode(t, s.DNS, site.Host("ingress"), dns.TypeA, dns.RcodeServerFailure)
	awaitRcode(t, s.DNS, site.Host("service"), dns.TypeAAAA, dns.RcodeSuccess)

	gate.Open()
	s.Await("192.0.2.2", site.Host("ingress"))
	awaitRcode(t, s.DNS, site.Host("nobody"), dns.TypeA, dns.RcodeNameError)
}

func TestTheBuiltInServerDeniesNothingWhileAFileDoesNotParse(t *testing.T) {
	t.Parallel()
	b, dir := builtinBackend(t), t.TempDir()
	manifest := func(label string) string {
		return site.ServiceManifest(label, "hostname="+site.Host(label), "target=192.0.2.1") + "\n"
	}
	lab.WriteFile(t, dir, "good.yaml", manifest("good"))
	lab.WriteFile(t, dir, "bad.yaml", manifest("bad")+"[\n")
	lab.Signpost(t, append([]string{"run", "--owner=home", "-f", dir}, b.Flags...)...)
	awaitRcode(t, b.DNS, site.Host("good"), dns.TypeA, dns.RcodeSuccess)
	awaitRcode(t, b.DNS, site.Host("bad"), dns.TypeA, dns.RcodeServerFailure)

	lab.WriteFile(t, dir, "bad.yaml", manifest("bad")+"# mended\n")
	awaitRcode(t, b.DNS, site.Host("bad"), dns.TypeA, dns.RcodeSuccess)
	awaitRcode(t, b.DNS, site.Host("nobody"), dns.TypeA, dns.RcodeNameError)
}

func TestHeldNamesOfTheBuiltInServerOutliveAnEditOfItsDNSProvider(t *testing.T) {
	t.Parallel()
	address, dir, hosts := lab.FreeAddr(t), t.TempDir(), site.Hosts("app", 100)
	write := func(nameServer string, hosts []string) {
		lab.WriteFile(t, dir, "all.yaml", fmt.Sprintf(`
apiVersion: signpost.dev/v1alpha1
kind: DNSProvider
metadata: {name: lan}
spec: {zones: [example.com], builtin: {address: %q, nameServers: [%s]}}
---
%s
`, address, nameServer, site.ServiceManifest("apps", "hostname="+strings.Join(hosts, ","), "target=192.0.2.1")))
	}
	write("one.example.net", hosts)
	op := lab.Signpost(t, "run", "--owner=home", "-f", dir)
	lab.AwaitDNS(t, address, hosts[99], dns.TypeA, "192.0.2.1")
	write("one.example.net", hosts[:1])
	awaitHeld(t, op, 99)
	write("one.example.net", hosts[:80])
	awaitHeld(t, op, 20)

	write("two.example.net", hosts[:80])
	lab.AwaitDNS(t, address, site.Zone, dns.TypeNS, "two.example.net.")
	awaitHeld(t, op, 20)
	lab.Must(t, lab.Resolves(address, hosts[99], dns.TypeA, "192.0.2.1"))
}

func TestAHandMadeMXStaysAndAHandMadeAddressIsQuotedAsItGoes(t *testing.T) {
	t.Parallel()
	s, bind := site.OnBIND(t)
	mail := `
apiVersion: externaldns.k8s.io/v1alpha1
kind: DNSEndpoint
metadata: {name: mail}
spec: {endpoints: [{dnsName: example.com, recordType: MX, targets: [10 mail.example.net]}]}`
	s.Cluster.InstallCRDs(t, lab.Path(t, "deploy/crds/externaldns.k8s.io_dnsendpoints.yaml"))
	s.Cluster.ApplyIn(t, s.Namespace, mail)
	s.Point("web", "192.0.2.1")
	s.Run(oftenResync)
	s.Await("192.0.2.1", site.Host("web"))
	awaitMX := func(want ...string) {
		t.Helper()
		lab.Eventually(t, func() error {
			got := slices.DeleteFunc(bind.Records(t, site.Zone), func(line string) bool { return !strings.Contains(line, " MX ") })
			if len(got) != len(want) || slices.ContainsFunc(want, func(host string) bool { return !strings.Contains(fmt.Sprint(got), host) }) {
				return fmt.Errorf("the zone has %q, want %q", got, want)
			}
			return nil
		})
	}
	awaitMX("mail.example.net")

	bind.Add(t, "example.com. 60 MX 20 backup.example.net.", "web.example.com. 60 A 198.51.100.7")
	s.Warning("web", "DriftRemoved", "198.51.100.7")
	s.Expect("192.0.2.1", site.Host("web"))
	awaitMX("mail.example.net", "backup.example.net")
	s.Cluster.Delete(t, s.Namespace, mail)
	awaitMX("backup.example.net")
}

func TestTheLastLeaderFollowsThePublicAddressWhileTheAPIServerIsUnreachable(t *testing.T) {
	t.Parallel()
	s, _ := site.OnBIND(t)
	gate, echo := s.Gate(), lab.Echo(t, "203.0.113.1")
	s.Point("home", "public-ip")
	op := s.Run("--leader-elect", "--public-ip-source="+echo.URL, "--public-ip-interval=200ms")
	s.Await("203.0.113.1", site.Host("home"))

	gate.Shut("/")
	op.AwaitLog(t, "no longer leading")
	echo.Set("203.0.113.2")
	s.Await("203.0.113.2", site.Host("home"))

	s.Point("new", "public-ip")
	gate.Open()
	s.Await("203.0.113.2", site.Host("home"), site.Host("new"))
}
