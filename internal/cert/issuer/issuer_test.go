package issuer

import (
	"net/netip"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

func TestSolversRankByNameThenZoneThenLabels(t *testing.T) {
	var solvers []certmanager.Solver
	if err := yaml.UnmarshalStrict([]byte(`
- {http01: {ingress: {}}}
- {dns01: {}}
- {dns01: {}, selector: {matchLabels: {team: a}}}
- {dns01: {}, selector: {dnsZones: [Example.COM.]}}
- {http01: {ingress: {}}, selector: {dnsZones: [shop.example.com]}}
- {dns01: {}, selector: {dnsNames: ["*.shop.example.com", pay.shop.example.com]}}
- {dns01: {}, selector: {dnsZones: [example.com], matchLabels: {team: a}}}
`), &solvers); err != nil {
		t.Fatal(err)
	}
	both, team := Offer{DNS: true, HTTP: true}, map[string]string{"team": "a"}
	for _, c := range []struct {
		name   string
		labels map[string]string
		offer  Offer
		want   int
	}{
		{"example.net", nil, both, 0},
		{"*.example.net", nil, Offer{DNS: true}, 1},
		{"notexample.com", team, both, 2},
		{"example.com", nil, both, 3},
		{"a.shop.example.com", team, both, 4},
		{"pay.shop.example.com", team, both, 5},
		{"www.example.com", team, both, 6},
		{"example.com", nil, Offer{}, -1},
	} {
		if got := Choose(solvers, c.name, c.labels, c.offer); got != c.want {
			t.Errorf("%s with %v: solver %d, want %d", c.name, c.labels, got, c.want)
		}
	}
}

// The rule is only asked: nothing connects to the address.
func TestOnlyANamespacedIssuerIsKeptFromLinkLocalAddresses(t *testing.T) {
	tenant, global := setup{object: objectFor(work.Key{Namespace: "team"})}, setup{object: objectFor(work.Key{})}
	tenant.object.SetNamespace("team")
	if tenant.egress()(netip.MustParseAddr("169.254.0.1")) == nil || global.egress() != nil {
		t.Error("the rule is not for namespaced Issuers alone")
	}
}
