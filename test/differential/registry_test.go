//go:build differential

package differential

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

func ingresses(target string, labels ...string) string {
	var b strings.Builder
	for _, label := range labels {
		fmt.Fprintf(&b, "---\napiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {name: %q, annotations: {%starget: %q}}\nspec: {rules: [{host: %q}]}\n",
			strings.Replace(label, "*", "any", 1), prefix, target, label+"."+zone)
	}
	return b.String()
}

// external-dns deletes a mark by building its bytes again, so an empty zone proves that ours are equal.
func TestEachProgramDeletesTheOthersMarksInEveryForm(t *testing.T) {
	for _, form := range []string{
		"--txt-prefix=", "--txt-prefix=K8s.", "--txt-suffix=-own", "--txt-suffix=.own", "--txt-prefix=x-%{record_type}.", "--txt-suffix=-%{record_type}",
		"--txt-wildcard-replacement=star", "--txt-encrypt-enabled --txt-encrypt-aes-key=0123456789abcdef0123456789abcdef",
	} {
		t.Run(form, func(t *testing.T) {
			c := cluster.Shared(t)
			namespace := c.Namespace(t)
			s := newSide(t, c, append(strings.Fields(form), "--source=ingress", "--policy=sync", "--namespace="+namespace)...)
			manifests := ingresses("192.0.2.1,2001:db8::1", "www", "a-b", "*.apps") + ingresses("lb.example.net", "x.y")
			for _, turn := range [][2]func(lab.T) pass{{s.signpost, s.externalDNS}, {s.externalDNS, s.signpost}} {
				c.ApplyIn(t, namespace, manifests)
				turn[0](t)
				if records := s.Records(t, zone); len(records) != 14 {
					t.Fatalf("the zone has %q", records)
				}
				s.rests(t, "the second program", turn[1])
				c.Delete(t, namespace, manifests)
				turn[1](t)
				report(t, "left", s.Records(t, zone), "", nil)
			}
		})
	}
}

func TestExternalDNSsWebhookServerIsOurProvider(t *testing.T) {
	const sidecar = "127.0.0.1:8888" // it takes no other
	c := cluster.Shared(t)
	namespace := c.Namespace(t)
	s := newSide(t, c, "--source=ingress", "--policy=sync", "--namespace="+namespace)
	// Whatever else has that port must not be called.
	probe, err := net.Listen("tcp", sidecar)
	lab.Must(t, err)
	lab.Must(t, probe.Close())
	server := lab.Start(t, lab.Command{Name: peer(t), Args: slices.Concat(s.ExternalDNSFlags(), []string{
		"--webhook-server", "--source=empty", "--policy=sync", "--metrics-address=" + lab.FreeAddr(t),
	})})
	server.Await(t, func() error {
		_, err := lab.Get("http://" + sidecar)
		return err
	})
	through := func() {
		t.Helper()
		lab.Output(t, lab.SignpostCommand(t, nil, "external-dns", "--source=ingress", "--provider=webhook", "--txt-owner-id=lab", "--once", "--approve-deletions",
			"--namespace="+namespace, "--kubeconfig="+c.Kubeconfig, "--metrics-address="+lab.FreeAddr(t)))
	}
	for _, target := range []string{"192.0.2.1,2001:db8::1", "192.0.2.2", "lb.example.net.", "192.0.2.3"} {
		c.ApplyIn(t, namespace, ingresses(target, "www", "*.apps"))
		through()
		first, _, _ := strings.Cut(target, ",")
		lab.Must(t, lab.Resolves(s.Addr, "www."+zone, map[bool]uint16{true: dns.TypeCNAME, false: dns.TypeA}[strings.HasPrefix(first, "lb")], first))
		s.rests(t, "external-dns", s.externalDNS)
	}
	c.Delete(t, namespace, ingresses("", "www", "*.apps"))
	through()
	report(t, "left", s.Records(t, zone), "", nil)

	// The same with signpost's own marks.
	manifests := ingresses("192.0.2.4", "native")
	c.ApplyIn(t, namespace, manifests)
	operator := lab.Signpost(t, "run", "--provider=webhook", "--webhook-url=http://"+sidecar, "--namespace="+namespace, "--kubeconfig="+c.Kubeconfig)
	lab.AwaitDNS(t, s.Addr, "native."+zone, dns.TypeA, "192.0.2.4")
	c.Delete(t, namespace, manifests)
	operator.Await(t, func() error {
		if left := s.Records(t, zone); len(left) > 0 {
			return fmt.Errorf("the zone still has %q", left)
		}
		return nil
	})
}
