package commands_test

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

// The walk-through's own manifests and values, with Pebble for its CA and a stand-in for Cloudflare.
// It has a cluster to itself, since every operator would pick up its DNSProvider.
func TestTheHomeClusterWalkThrough(t *testing.T) {
	t.Parallel()
	c, public, lan := cluster.New(t), cloudflare.Start(t, "example.com"), lab.FreeAddr(t)
	ca := lab.Pebble(t, public.DNS)
	c.InstallGatewayCRDs(t)
	public.Add(t, cloudflare.Record{Name: "blog.example.com", Type: "A", Content: "203.0.113.9", TTL: 60})
	var objects, values []string
	for _, fence := range regexp.MustCompile("(?s)```yaml(.*?)\n(.*?)```").FindAllStringSubmatch(lab.ReadFile(t, lab.Path(t, "docs", "home-cluster.md")), -1) {
		if fence[1] == "" {
			objects = append(objects, fence[2])
		} else {
			values = append(values, fence[2])
		}
	}
	manifests := regexp.MustCompile(`server: https://.*`).ReplaceAllString(strings.Join(objects, "---\n"),
		"server: "+ca.Directory+"\n    caBundle: "+base64.StdEncoding.EncodeToString([]byte(ca.Bundle)))
	manifests = strings.NewReplacer(":5353", lan, "1.1.1.1", `"`+public.DNS+`"`, "your-token", public.Token, "proxied: true", "proxied: true\n    url: "+public.URL).Replace(manifests)
	// A controller would write the status of the routes and of the Gateways that the page assumes.
	manifests = regexp.MustCompile(`  parentRefs: \[(.*)\]\n.*\n.*\n`).ReplaceAllString(manifests, `${0}status: {parents: [{parentRef: $1, controllerName: example.com/gateway,
  conditions: [{type: Accepted, status: "True", reason: Accepted, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}]}]}
`)
	c.Kubectl(t, "create", "namespace", "network")
	for name, address := range map[string]string{"external": "192.168.1.240", "internal": "192.168.1.242"} {
		c.ApplyIn(t, "network", "{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: "+name+"}, status: {addresses: [{value: "+address+"}]},"+
			" spec: {gatewayClassName: any, listeners: [{name: http, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}]}}")
	}

	install := lab.Output(t, lab.SignpostCommand(t, nil, "manifests", "--values", lab.WriteFile(t, t.TempDir(), "values.yaml", values[0])))
	c.ApplyCRDs(t, install)
	c.Apply(t, install)
	c.Apply(t, manifests)
	args := strings.Fields(c.Kubectl(t, "get", "--namespace=signpost", "deployment/signpost", "-o", "jsonpath={.spec.template.spec.containers[0].args[*]}"))
	args = slices.DeleteFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--http-address") })
	o := lab.SignpostEnv(t, nil, append(args, "--kubeconfig="+c.ServiceAccount(t, "signpost", "signpost").Kubeconfig,
		"--public-ip-source="+lab.Echo(t, "203.0.113.7").URL, "--dns01-recursive-nameservers="+public.DNS, "--dns01-recursive-nameservers-only")...)

	awaitStatus(t, o, `"secret":"wildcard-tls","ready":true`)
	awaitStatus(t, o, `"Published":2`)
	if records := public.At("photos.example.com"); len(records) != 1 || !records[0].Proxied || records[0].Content != "your-tunnel-id.cfargotunnel.com" || len(public.At("grafana.example.com")) > 0 {
		t.Errorf("Cloudflare has %+v", public.Records("example.com"))
	}
	for name, address := range map[string]string{"photos": "192.168.1.240", "grafana": "192.168.1.242", "blog": "203.0.113.9"} {
		lab.AwaitDNS(t, lan, name+".example.com", dns.TypeA, address)
	}
	ask := func(args ...string) lab.Result { return signpost(t, nil, append(args, "--server", o.URL)...) }
	expect(t, ask("status", "--exit-code"), 0, "network/wildcard Ready")
	expect(t, ask("explain", "grafana.example.com"), 0, "at lan State Published Target A 192.168.1.242",
		"at provider public HTTPRoute default/grafana not selected: select[0] takes the routes of other Gateways", "Certificate network/wildcard State Ready", "Nothing to do")
	expect(t, ask("doctor"), 0, "ok RBAC", "example.com at lan is private", "0 failures, 0 warnings")
}
