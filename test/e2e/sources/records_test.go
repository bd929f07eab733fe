package sources_test

import (
	"testing"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
)

func TestAClasslessReverseZoneAndACNAMEIntoIt(t *testing.T) {
	t.Parallel()
	const parent, child = "2.0.192.in-addr.arpa", "0/25.2.0.192.in-addr.arpa"
	bind := lab.BIND(t, parent, child)
	file := lab.WriteFile(t, t.TempDir(), "a.yaml", endpoint("reverse",
		"{dnsName: 1."+parent+", recordType: CNAME, targets: [1."+child+".]}, {dnsName: 1."+child+", recordType: PTR, targets: [host.example.com]}"))
	lab.SignpostEnv(t, bind.Env(), append([]string{"run", "-f", file, "--owner=nas"}, bind.Flags()...)...)
	lab.AwaitDNS(t, bind.Addr, "1."+parent, dns.TypeCNAME, "1."+child+".")
	lab.AwaitDNS(t, bind.Addr, "1."+child, dns.TypePTR, "host.example.com.")
}
