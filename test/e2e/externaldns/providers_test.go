package externaldns

import (
	"slices"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
	"github.com/signpost-dev/signpost/test/standin/route53"
	"github.com/signpost-dev/signpost/test/standin/webhook"
)

const loadBalancer, loadBalancerZone = "web-1.us-east-1.elb.amazonaws.com", "Z35SXDOTRQ7X7K"

func alias(name, rrType string) route53.Set {
	return route53.Set{Name: name, Type: rrType, AliasTarget: &route53.Alias{Zone: loadBalancerZone, DNSName: loadBalancer + ".", EvaluateTargetHealth: true}}
}

func TestOnlyMarksThatExistAreDeleted(t *testing.T) {
	s, aws := newSite(t), route53.Start(t, zone)
	aws.Put(t, zone,
		route53.NewSet("old.example.com.", "A", 300, "192.0.2.1"), route53.NewSet("old.example.com.", "TXT", 300, s.mark("lab", "old")),
		alias("lb.example.com.", "A"), route53.NewSet("cname-lb.example.com.", "TXT", 300, s.mark("lab", "lb")))
	s.apply(t, ingress("new", "new.example.com", "192.0.2.3"))
	s.once(t, aws.Env(), "--provider=aws", "--policy=sync", "--approve-deletions")
	expect(t, aws.Records(t, zone), "new.example.com. 300 A 192.0.2.3", "a-new.example.com. 300 TXT "+s.mark("lab", "new"))
	for _, call := range aws.Calls("ChangeResourceRecordSets") {
		if call.Error != "" {
			t.Errorf("%s for %v", call.Error, call.Changes)
		}
	}
}

func TestRoute53AliasesAndRoutingAreTakenOverWithNoWrite(t *testing.T) {
	s, aws := newSite(t), route53.Start(t, zone)
	weighted := func(set route53.Set) route53.Set {
		set.SetIdentifier, set.Weight = "blue", new(10)
		return set
	}
	aws.Put(t, zone,
		alias("lb.example.com.", "A"), route53.NewSet("a-lb.example.com.", "TXT", 300, s.mark("lab", "lb")),
		alias("lb.example.com.", "AAAA"), route53.NewSet("aaaa-lb.example.com.", "TXT", 300, s.mark("lab", "lb")),
		weighted(route53.NewSet("split.example.com.", "A", 300, "192.0.2.1")), weighted(route53.NewSet("a-split.example.com.", "TXT", 300, s.mark("lab", "split"))))
	before := aws.Records(t, zone)
	manifests := ingress("lb", "lb.example.com", loadBalancer) + `---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: split
  annotations: {external-dns.kubernetes.io/target: 192.0.2.1, external-dns.kubernetes.io/set-identifier: blue, external-dns.kubernetes.io/aws-weight: "10"}
spec: {rules: [{host: split.example.com}]}
`
	s.apply(t, manifests)
	s.once(t, aws.Env(), "--provider=aws")
	if calls := aws.Calls("ChangeResourceRecordSets"); len(calls) > 0 {
		t.Errorf("wrote %v", calls)
	}
	// From nothing, it writes the same.
	empty := route53.Start(t, zone)
	s.once(t, empty.Env(), "--provider=aws")
	expect(t, empty.Records(t, zone), before...)
}

func TestADomainFilterChoosesZonesToo(t *testing.T) {
	s, aws := newSite(t), route53.Start(t, zone)
	private := aws.AddZone(route53.Zone{Name: "lan.example.com", Private: true})
	s.apply(t, ingress("db", "db.lan.example.com", "10.0.0.1"), ingress("www", "www.example.com", "192.0.2.1"))
	s.once(t, aws.Env(), "--provider=aws", "--domain-filter=lan.example.com")
	expect(t, without(aws.Records(t, private), "a-db."), "db.lan.example.com. 300 A 10.0.0.1")
	expect(t, aws.Records(t, zone))
}

func TestCloudflareKeepsItsTXTRegistryAndProxyDefault(t *testing.T) {
	s, api := newSite(t), cloudflare.Start(t, zone)
	api.Add(t, cloudflare.Record{Name: "old.example.com", Type: "A", Content: "192.0.2.1", Proxied: true},
		cloudflare.Record{Name: "a-old.example.com", Type: "TXT", Content: s.mark("lab", "old")})
	s.apply(t, ingress("old", "old.example.com", "192.0.2.1"))
	flags := []string{"--provider=cloudflare", "--cloudflare-proxied"}
	s.once(t, api.Env(), flags...)
	if n := api.Count(cloudflare.Write); n != 0 {
		t.Errorf("%d writes on takeover", n)
	}
	s.apply(t, ingress("new", "new.example.com", "192.0.2.2"))
	s.once(t, api.Env(), flags...)
	got := slices.Concat(api.At("new.example.com"), api.At("a-new.example.com"))
	if len(got) != 2 || !got[0].Proxied || got[0].TTL != 1 || got[0].Comment != "" || got[1].Content != s.mark("lab", "new") {
		t.Errorf("wrote %#v", got)
	}
}

func TestPowerDNSGetsExternalDNSsDefaultTTL(t *testing.T) {
	s, server := newSite(t), lab.PowerDNS(t, zone)
	s.apply(t, ingress("new", "*.new.example.com", "192.0.2.1"))
	s.once(t, nil, "--provider=pdns", "--pdns-server="+server.URL, "--pdns-api-key", server.APIKey, "--txt-wildcard-replacement=ANY")
	expect(t, server.Records(t, zone), "*.new.example.com. 300 A 192.0.2.1", "a-any.new.example.com. 300 TXT "+s.mark("lab", "new"))
}

func TestAWebhookGetsQuotedMarksAndChoosesTheTTL(t *testing.T) {
	s, sidecar := newSite(t), webhook.Start(t, webhook.Habits{Include: []string{zone}})
	s.apply(t, ingress("new", "new.example.com", "192.0.2.1"))
	for range 2 {
		s.once(t, nil, "--provider=webhook", "--webhook-provider-url="+sidecar.URL)
		expect(t, sidecar.Records(), "new.example.com A 192.0.2.1", "a-new.example.com TXT "+s.mark("lab", "new"))
		s.apply(t, ingress("other", "other.example.org", "192.0.2.2"))
	}
	if ttl := sidecar.Find("new.example.com", "A").TTL; ttl != 0 {
		t.Errorf("the TTL is %d", ttl)
	}
}
