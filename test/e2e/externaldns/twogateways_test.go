package externaldns

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

const tunnel = "0a1b.cfargotunnel.com"

func gateway(name, address, annotations string) string {
	return fmt.Sprintf(`---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: %s, annotations: {%s}}
spec: {gatewayClassName: envoy, listeners: [{name: http, port: 80, protocol: HTTP}]}
status: {addresses: [{value: %s}]}
`, name, annotations, address)
}

// route has no annotation, and is accepted by each of its Gateways.
func route(name string, gateways ...string) string {
	var refs, parents []string
	for _, g := range gateways {
		refs = append(refs, "{name: "+g+"}")
		parents = append(parents, "{parentRef: {name: "+g+`}, controllerName: example.com/envoy,
  conditions: [{type: Accepted, status: "True", reason: Accepted, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}]}`)
	}
	return fmt.Sprintf(`---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: %s}
spec: {hostnames: [%[1]s.example.com], parentRefs: [%s]}
status: {parents: [%s]}
`, name, strings.Join(refs, ", "), strings.Join(parents, ", "))
}

// home is a cluster with a provider outside and one on the LAN.
type home struct {
	site
	t       *testing.T
	outside *cloudflare.Server
	lan     *lab.NameServer
}

// records lists both zones, with or without the marks of external-dns.
func (h home) records(marks bool) (lines []string) {
	for _, r := range h.outside.Records(zone) {
		lines = append(lines, fmt.Sprintf("outside %s proxied=%v", r, r.Proxied))
	}
	for _, line := range withoutTTL(h.lan.Records(h.t, zone)) {
		lines = append(lines, "lan "+line)
	}
	return slices.DeleteFunc(lines, func(line string) bool {
		return strings.Contains(line, "_signpost") || strings.Contains(line, "heritage=external-dns") != marks
	})
}

// printed is the DNSProvider of --print-config, under another name and with further fields.
func (h home) printed(name string, flags []string, fields string) string {
	manifest := lab.Output(h.t, lab.SignpostCommand(h.t, h.outside.Env(), append(slices.Clone(flags), "--print-config")...))
	return "---\n" + strings.Replace(manifest, "  name: default\nspec:\n", "  name: "+name+"\nspec:\n"+fields, 1)
}

func TestTwoDeploymentsForTwoGatewaysBecomeOneInstall(t *testing.T) {
	t.Parallel()
	// A cluster of its own, since every signpost in one would use the DNSProviders.
	c := cluster.New(t)
	c.InstallCRDs(t, lab.Path(t, "deploy", "crds", "signpost.dev_dnsproviders.yaml"))
	c.InstallGatewayCRDs(t)
	h := home{site{c, c.Namespace(t)}, t, cloudflare.Start(t, zone), lab.BIND(t, zone)}
	h.apply(t, gateway("external", "10.0.0.1", "external-dns.alpha.kubernetes.io/target: "+tunnel), gateway("internal", "10.0.0.2", ""),
		route("status", "external"), route("both", "external", "internal"))
	for i := range 25 {
		h.apply(t, route(fmt.Sprint("private", i), "internal"))
	}
	common := []string{"--source=gateway-httproute", "--policy=sync", "--kubeconfig=" + c.Kubeconfig, "--metrics-address=" + lab.FreeAddr(t)}
	outside := append(slices.Clone(common), "--provider=cloudflare", "--cloudflare-proxied", "--gateway-name=external", "--txt-prefix=k8s.")
	lan := slices.Concat(common, h.lan.ExternalDNSFlags(), []string{"--gateway-name=internal", "--txt-prefix=k8s.main.%{record_type}-", "--txt-owner-id=main"})
	for _, flags := range [][]string{outside, lan} {
		lab.Output(t, lab.SignpostCommand(t, h.outside.Env(), append(slices.Clone(flags), "--once")...))
	}
	before := h.records(false)
	if len(before) != 28 || len(h.records(true)) != 28 || !slices.Contains(before, "outside both.example.com CNAME "+tunnel+" proxied=true") {
		t.Fatalf("the two Deployments left %q and %q", before, h.records(true))
	}

	c.Apply(t, h.printed("outside", outside, "")+h.printed("lan", lan, "  private: true\n")+h.printed("theirs", outside, "  owner: other\n")+
		fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {name: dns-default}, stringData: {tsig-secret: %q, api-token: %q}}", h.lan.Key.Secret, h.outside.Token))
	flags := []string{"--kubeconfig=" + c.Kubeconfig, "--owner=home", "--publish=all", "--sources=gateway-httproute"}
	plan := lab.Output(t, lab.SignpostCommand(t, nil, append([]string{"plan"}, flags...)...))
	if !strings.Contains(plan, "0 to create") || !strings.Contains(plan, " 0 to delete") || strings.Contains(plan, "problem") ||
		!strings.Contains(plan, "select[0] takes the routes of other Gateways: private0.example.com") {
		t.Errorf("the plan is:\n%s", plan)
	}
	operator := lab.Signpost(t, append([]string{"run"}, flags...)...)
	operator.Await(t, func() error {
		if err := differs(h.records(false), before); err != nil {
			t.Fatalf("while names are adopted, %v", err)
		}
		return differs(h.records(true), nil)
	})
	if explained := operator.Get(t, "/api/v1/names/private0.example.com"); !strings.Contains(explained, "select[0] takes the routes of other Gateways") {
		t.Errorf("the explanation is %s", explained)
	}

	// The provider's default target takes the place of the Gateway's annotation.
	c.Apply(t, h.printed("outside", outside, "  defaultTarget: "+tunnel+"\n"))
	c.Kubectl(t, "wait", "dnsprovider/outside", "--for=jsonpath={.status.observedGeneration}=2")
	h.apply(t, gateway("external", "10.0.0.1", ""), route("new", "external"))
	after := append(slices.Clone(before), "outside new.example.com CNAME "+tunnel+" proxied=true")
	operator.Await(t, func() error { return differs(h.records(false), after) })

	// A route that leaves one Gateway loses its name there alone.
	h.apply(t, route("both", "internal"))
	operator.Await(t, func() error { return differs(h.records(false), without(after, "outside both.")) })
	lab.AwaitDNS(t, h.lan.Addr, "both.example.com", dns.TypeA, "10.0.0.2")

	if requests := fmt.Sprintf("%+v", h.outside.Requests()); strings.Contains(requests, "private") {
		t.Errorf("an internal name reached Cloudflare: %s", requests)
	}
	if status := c.Kubectl(t, "get", "dnsprovider/theirs", "-o=jsonpath={.status}"); status != "" {
		t.Errorf("another install's provider got the status %s", status)
	}
}
