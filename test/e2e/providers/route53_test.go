package providers

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/test/standin/route53"
)

func (s *scene) route53(server *route53.Server) string {
	return fmt.Sprintf("route53: {url: %q, accessKeyIDSecretRef: %s, secretAccessKeySecretRef: %s}",
		server.URL, s.secret("aws-id", server.Key.ID), s.secret("aws-key", server.Key.Secret))
}

func TestBatchesAreSplitByValuesAndKeepMarksWithTheirRecords(t *testing.T) {
	fleet := func(nodes int) (manifests, want []string) {
		var addresses []string
		for n := range nodes {
			addresses = append(addresses, fmt.Sprint("192.0.2.", n+1))
		}
		for i := range 90 {
			host := fmt.Sprintf("app%d.example.com", i)
			manifests = append(manifests, ingress(fmt.Sprint("app", i), host, strings.Join(addresses, ",")))
			for _, address := range addresses {
				want = append(want, host+". 60 A "+address)
			}
		}
		return manifests, want
	}
	f := newFolder(t)
	aws := route53.Start(t, "example.com")
	manifests, want := fleet(12)
	f.write(manifests...)
	f.run(aws.Env(), "--provider=route53")
	list := func() []string { return aws.Records(t, "example.com") }
	awaitRecords(t, list, want...)
	for _, call := range aws.Calls("ChangeResourceRecordSets") {
		marks := slices.DeleteFunc(slices.Clone(call.Changes), func(c route53.Change) bool { return !isMark(c.Set.Name) })
		if 2*len(marks) != len(call.Changes) {
			t.Errorf("a batch of %d new sets has %d marks", len(call.Changes), len(marks))
		}
	}

	manifests, want = fleet(13)
	f.write(manifests...)
	awaitRecords(t, list, want...)
	for _, call := range aws.Calls("ChangeResourceRecordSets") {
		if call.Error != "" {
			t.Errorf("a batch of %d changes failed with %s", len(call.Changes), call.Error)
		}
	}
}

func TestALoadBalancerIsAnAliasInPublicAndPrivateZonesDespiteThrottling(t *testing.T) {
	const balancer, role = "k8s-1.eu-west-1.elb.amazonaws.com", "arn:aws:iam::123456789012:role/dns"
	f := newFolder(t, ingress("apex", "example.com", balancer), ingress("app", "app.example.com", "192.0.2.1"))
	aws := route53.Start(t)
	zones := []string{aws.AddZone(route53.Zone{Name: "example.com"}), aws.AddZone(route53.Zone{Name: "example.com", Private: true})}
	aws.AddRole(route53.Role{ARN: role, ExternalID: "tenant"})
	throttled := map[string]bool{}
	aws.Throttle(func(c route53.Call) bool {
		first := !throttled[c.Action]
		throttled[c.Action] = true
		return first
	})
	o := f.run(aws.Env(), "--provider=route53", "--route53-role="+role, "--route53-external-id=tenant")
	holds := func(want ...string) {
		t.Helper()
		for _, id := range zones {
			awaitRecords(t, func() []string { return aws.Records(t, id) }, want...)
		}
	}
	aliases := func(name string) []string {
		return []string{name + ". A alias Z32O12XQLNTSW2 " + balancer + ".", name + ". AAAA alias Z32O12XQLNTSW2 " + balancer + "."}
	}
	holds(append(aliases("example.com"), "app.example.com. 60 A 192.0.2.1")...)

	f.write(ingress("app", "app.example.com", balancer))
	holds(aliases("app.example.com")...)
	batches := aws.Calls("ChangeResourceRecordSets")
	if awaitChecks(t, o, "default"); len(aws.Calls("ChangeResourceRecordSets")) != len(batches) || batches[0].Caller != role {
		t.Fatalf("a later pass wrote again, or the caller was %s", batches[0].Caller)
	}
}

func TestRoutingPoliciesComeFromAnnotations(t *testing.T) {
	s := newScene(t)
	aws := route53.Start(t, s.zone)
	s.provide("aws", s.route53(aws))
	routed := func(label, id, address, key, value string) string {
		const prefix = "external-dns.alpha.kubernetes.io/"
		return ingress(label+"-"+id, label+".ZONE", address, prefix+"set-identifier: "+id, fmt.Sprintf("%saws-%s: %q", prefix, key, value))
	}
	green := routed("w", "green", "192.0.2.2", "weight", "10")
	s.apply(routed("w", "blue", "192.0.2.1", "weight", "90"), green, routed("l", "eu", "192.0.2.3", "region", "eu-west-1"),
		routed("f", "main", "192.0.2.4", "failover", "PRIMARY"), routed("g", "de", "192.0.2.5", "geolocation-country-code", "DE"))
	holds := func(weighted ...string) {
		t.Helper()
		want := append(weighted, "l.ZONE. 60 A 192.0.2.3 [eu region eu-west-1]", "f.ZONE. 60 A 192.0.2.4 [main failover PRIMARY]", "g.ZONE. 60 A 192.0.2.5 [de geo DE]")
		awaitRecords(t, func() []string { return aws.Records(t, s.zone) }, strings.Split(s.expand(strings.Join(want, "\n")), "\n")...)
	}
	holds("w.ZONE. 60 A 192.0.2.1 [blue weight 90]", "w.ZONE. 60 A 192.0.2.2 [green weight 10]")

	s.apply(routed("w", "blue", "192.0.2.1", "weight", "0"))
	s.Delete(t, s.ns, s.expand(green))
	holds("w.ZONE. 60 A 192.0.2.1 [blue weight 0]")
}
