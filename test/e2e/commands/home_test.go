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
	manifests = strings.Replace(manifests, ":5353", lan, 1) + "status: {loadBalancer: {ingress: [{ip: 192.168.1.240}]}}\n"

	install := lab.Output(t, lab.SignpostCommand(t, nil, "manifests", "--values", lab.WriteFile(t, t.TempDir(), "values.yaml", values[0])))
	c.ApplyCRDs(t, install)
	c.Apply(t, install)
	c.Apply(t, manifests)
	args := strings.Fields(c.Kubectl(t, "get", "--namespace=signpost", "deployment/signpost", "-o", "jsonpath={.spec.template.spec.containers[0].args[*]}"))
	args = slices.DeleteFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--http-address") })
	o := lab.SignpostEnv(t, public.Env(), append(args, "--kubeconfig="+c.ServiceAccount(t, "signpost", "signpost").Kubeconfig,
		"--public-ip-source="+lab.Echo(t, "203.0.113.7").URL, "--dns01-recursive-nameservers="+public.DNS, "--dns01-recursive-nameservers-only")...)

	const name = "photos.home.example.com"
	awaitStatus(t, o, `"secret":"photos-tls","ready":true`)
	awaitStatus(t, o, `"Published":1`)
	lab.AwaitDNS(t, public.DNS, name, dns.TypeA, "203.0.113.7")
	lab.AwaitDNS(t, lan, name, dns.TypeA, "192.168.1.240")
	ask := func(args ...string) lab.Result { return signpost(t, nil, append(args, "--server", o.URL)...) }
	expect(t, ask("status", "--exit-code"), 0, "default/photos-tls Ready")
	expect(t, ask("explain", name), 0, "at default State Published Target A 203.0.113.7", "at lan State Published Target A 192.168.1.240",
		"Certificate default/photos-tls State Ready", "Nothing to do")
	expect(t, ask("doctor"), 0, "ok RBAC", "home.example.com at lan is private", "0 failures, 0 warnings")
}
