package externaldns

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

func TestOwnerMigrationLeavesOtherClustersNames(t *testing.T) {
	t.Parallel()
	for name, migrate := range map[string]func(*testing.T, site, *lab.NameServer) (mark string){
		"external-dns": func(t *testing.T, s site, bind *lab.NameServer) string {
			s.once(t, nil, append(bind.ExternalDNSFlags(), "--policy=sync", "--migrate-from-txt-owner=default")...)
			return s.mark("lab", "a")
		},
		"run": func(t *testing.T, s site, bind *lab.NameServer) string {
			lab.SignpostEnv(t, bind.Env(), append(bind.Flags(), "--kubeconfig="+s.Kubeconfig, "--namespace="+s.namespace, "--owner=lab", "--adopt-from=default")...)
			lab.AwaitDNS(t, bind.Addr, "a-a.example.com", dns.TypeTXT)
			return "owner=lab "
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, bind := newSite(t), lab.BIND(t, zone)
			kept := []string{"a.example.com. 60 A 192.0.2.1", "b.example.com. 60 A 192.0.2.2", "a-b.example.com. 60 TXT " + s.mark("default", "b")}
			bind.Add(t, append(kept, "a-a.example.com. 60 TXT "+s.mark("default", "a"))...)
			s.apply(t, ingress("a", "a.example.com", "192.0.2.1"))
			mark := migrate(t, s, bind)
			records := bind.Records(t, zone)
			if added := without(records, kept...); len(records) != 4 || len(added) != 1 || !strings.Contains(added[0], mark) {
				t.Errorf("the zone has %q", records)
			}
			// An update is applied whole, so a single one leaves no gap.
			if n := bind.Updates(t); n != 1 {
				t.Errorf("%d updates", n)
			}
		})
	}
}

// withoutTTL is for comparisons across modes, whose default TTLs differ.
func withoutTTL(records []string) (lines []string) {
	for _, line := range records {
		lines = append(lines, strings.Join(slices.Delete(strings.Fields(line), 1, 2), " "))
	}
	return lines
}

func TestThePrintedConfigurationGoesNativeAndThereIsAWayBack(t *testing.T) {
	t.Parallel()
	// A cluster of its own, since every signpost in one would use the DNSProvider.
	c := cluster.New(t)
	c.InstallCRDs(t, lab.Path(t, "deploy", "crds", "signpost.dev_dnsproviders.yaml"))
	s := site{c, c.Namespace(t)}
	bind := s.loadExample(t, "zone-txt-prefix.axfr")
	strangers := []string{"else.example.com. 0 A 192.0.2.99", "edns-a-else.example.com. 0 TXT " + s.mark("other", "else")}
	bind.Add(t, strangers...)
	before := bind.Records(t, zone)
	flags := append(bind.ExternalDNSFlags(), "--source=service", "--policy=sync", "--txt-prefix=edns-")

	printed := lab.Output(t, s.command(t, nil, append(flags, "--print-config")...))
	s.Apply(t, printed+fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {name: dns-default}, stringData: {tsig-secret: %q}}", bind.Key.Secret))
	args := []string{"run"}
	for line := range strings.Lines(printed) {
		if flag, ok := strings.CutPrefix(line, "#   "); ok {
			args = append(args, strings.TrimRight(flag, " \\\n"))
		}
	}
	operator := lab.Signpost(t, args...)
	operator.Await(t, func() error {
		records := bind.Records(t, zone)
		if err := differs(withoutTTL(without(records, "edns-", "_signpost-")), withoutTTL(without(before, "edns-"))); err != nil {
			t.Fatalf("while names are adopted, %v", err)
		}
		if left := len(records) - len(without(records, "edns-")); left != 1 {
			return fmt.Errorf("%d of external-dns's marks are left, want only the other owner's", left)
		}
		return nil
	})
	operator.Stop(t)
	if native := bind.Records(t, zone); len(without(native, strangers...)) != len(before)-len(strangers) {
		t.Errorf("each mark should have given way to one of ours: %v", differs(native, before))
	}

	s.once(t, nil, flags...)
	expect(t, withoutTTL(bind.Records(t, zone)), withoutTTL(before)...)
}
