package externaldns

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/test/lab"
)

// chartRole is all that external-dns's chart grants for Services and Ingresses in one namespace.
const chartRole = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: external-dns}
rules:
- {apiGroups: [""], resources: [pods, services], verbs: [get, watch, list]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, watch, list]}
- {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, watch, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: external-dns}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: external-dns}
subjects: [{kind: ServiceAccount, name: external-dns}]
`

func TestTakeoverOfTheExampleZonesMakesNoWrite(t *testing.T) {
	t.Parallel()
	for file, prefix := range map[string]string{"zone-default.axfr": "", "zone-txt-prefix.axfr": "edns-"} {
		t.Run(file, func(t *testing.T) {
			s := newSite(t)
			bind := s.loadExample(t, file)
			flags := append(bind.ExternalDNSFlags(), "--source=service", "--policy=sync", "--txt-prefix="+prefix)
			log := s.once(t, nil, flags...)
			if n := bind.Updates(t); n != 0 {
				t.Fatalf("%d updates\n%s", n, log)
			}
			if !strings.Contains(log, "without a signpost mark") {
				t.Errorf("no warning about the apex, which has no mark:\n%s", log)
			}

			// Silence proves little unless the names are really ours: without the objects, all go but the apex.
			s.Kubectl(t, "delete", "ingress,service", "--all", "--wait=false", "--namespace="+s.namespace)
			held := lab.Exec(t, s.command(t, nil, append(flags, "--once")...))
			if held.Code == 0 || !strings.Contains(held.Stderr, "--approve-deletions") || bind.Updates(t) != 0 {
				t.Errorf("so many deletions were not held: exit code %d\n%s", held.Code, held.Stderr)
			}
			s.once(t, nil, append(flags, "--approve-deletions")...)
			expect(t, bind.Records(t, zone), "example.com. 0 A 192.0.2.4")
		})
	}
}

func TestADeploymentKeepsItsVariablesRBACAndMetrics(t *testing.T) {
	s := newSite(t)
	s.InstallCRDs(t)
	bind := s.loadExample(t, "zone-default.axfr")
	s.apply(t, chartRole)
	account, address := s.ServiceAccount(t, s.namespace, "external-dns"), lab.FreeAddr(t)
	env := []string{
		"EXTERNAL_DNS_SOURCE=service\ningress", "EXTERNAL_DNS_TXT_OWNER_ID=lab", "EXTERNAL_DNS_POLICY=sync", "EXTERNAL_DNS_INTERVAL=1s",
		"EXTERNAL_DNS_NAMESPACE=" + s.namespace, "EXTERNAL_DNS_KUBECONFIG=" + account.Kubeconfig, "EXTERNAL_DNS_METRICS_ADDRESS=" + address,
		"EXTERNAL_DNS_PORT=tcp://10.96.0.9:7979", // as Kubernetes sets it for a Service called external-dns
	}
	before := bind.Records(t, zone)
	operator := &lab.Operator{Process: lab.Start(t, lab.SignpostCommand(t, env, bind.ExternalDNSFlags()...)), URL: "http://" + address}
	awaitMetric := func(name string, holds func(float64) bool, labels ...string) {
		t.Helper()
		operator.Await(t, func() error {
			if value := operator.Metric(t, name, labels...); !holds(value) {
				return fmt.Errorf("%s%v is %v", name, labels, value)
			}
			return nil
		})
	}
	is := func(want float64) func(float64) bool { return func(v float64) bool { return v == want } }
	since := func(start time.Time) func(float64) bool {
		return func(v float64) bool { return v > float64(start.Unix()) }
	}
	operator.Get(t, "/healthz")
	awaitMetric("external_dns_controller_last_sync_timestamp_seconds", since(time.Now()))
	awaitMetric("external_dns_source_records", is(3), `record_type="cname"`)
	awaitMetric("external_dns_controller_verified_records", is(2), `record_type="aaaa"`)
	if n := bind.Updates(t); n != 0 {
		t.Fatalf("%d updates on takeover", n)
	}

	s.apply(t, ingress("new", "new.example.com", "192.0.2.90"))
	s.Kubectl(t, "annotate", "ingress/a", "--overwrite", "external-dns.kubernetes.io/target=edge.example.net", "--namespace="+s.namespace)
	s.Delete(t, s.namespace, ingress("dual", "", ""))
	want := append(without(before, "a.", "a-a.", "dual.", "a-dual.", "aaaa-dual."),
		"new.example.com. 0 A 192.0.2.90", "a-new.example.com. 0 TXT "+s.mark("lab", "new"),
		"a.example.com. 0 CNAME edge.example.net.", "cname-a.example.com. 0 TXT "+s.mark("lab", "a"))
	operator.Await(t, func() error { return differs(bind.Records(t, zone), want) })

	operator.AwaitLog(t, "events are forbidden")
	if n := strings.Count(operator.Logs(), "events are forbidden"); n != 1 {
		t.Errorf("it said %d times that events are forbidden", n)
	}
	for _, request := range s.Requests(t, account.Name) {
		if request.Code == http.StatusForbidden && request.Resource != "events" {
			t.Errorf("forbidden: %s", request)
		}
	}

	bind.Kill()
	awaitMetric("external_dns_controller_consecutive_soft_errors", func(v float64) bool { return v > 0 })
	awaitMetric("external_dns_registry_errors_total", func(v float64) bool { return v > 0 })
	if strings.Contains(operator.Logs()+operator.Get(t, "/metrics"), bind.Key.Secret) {
		t.Error("the TSIG secret is in the log or the metrics")
	}
	if code := operator.Stop(t); code != 0 {
		t.Errorf("exit code %d on SIGTERM", code)
	}
}

func TestNamesThatItsFormatCannotMarkGetOurs(t *testing.T) {
	s, bind := newSite(t), lab.BIND(t, zone)
	long := strings.Repeat("x", 63) + "." + zone
	manifests := ingress("apex", zone, "192.0.2.1") + ingress("long", long, "192.0.2.2")
	s.apply(t, manifests)
	s.once(t, nil, bind.ExternalDNSFlags()...)
	expect(t, without(bind.Records(t, zone), "_signpost-"), "example.com. 0 A 192.0.2.1", long+". 0 A 192.0.2.2")
	s.Delete(t, s.namespace, manifests)
	s.once(t, nil, append(bind.ExternalDNSFlags(), "--approve-deletions")...)
	expect(t, bind.Records(t, zone))
}

func TestPoliciesFiltersAndDryRunLimitWhatChanges(t *testing.T) {
	t.Parallel()
	const created, stale, updated, orphan = "new.example.com. 0 A 192.0.2.1", "old.example.com. 0 A 192.0.2.9", "old.example.com. 0 A 192.0.2.2", "gone.example.com. 0 A 192.0.2.3"
	for flags, want := range map[string][]string{
		"--policy=sync":                           {created, updated},
		"--policy=upsert-only":                    {created, updated, orphan},
		"--policy=create-only":                    {created, stale, orphan},
		"--dry-run":                               {stale, orphan},
		"--registry=noop":                         {created, updated, orphan},
		"--managed-record-types=CNAME":            {stale, orphan},
		"--regex-domain-exclusion=^(new|gone)\\.": {updated, orphan},
	} {
		t.Run(flags, func(t *testing.T) {
			s, bind := newSite(t), lab.BIND(t, zone)
			bind.Add(t, stale, "a-old.example.com. 0 TXT "+s.mark("lab", "old"), orphan, "a-gone.example.com. 0 TXT "+s.mark("lab", "gone"))
			s.apply(t, ingress("new", "new.example.com", "192.0.2.1"), ingress("old", "old.example.com", "192.0.2.2"))
			s.once(t, nil, append(bind.ExternalDNSFlags(), flags)...)
			records := bind.Records(t, zone)
			expect(t, without(records, "a-"), want...)
			if marked := len(without(records, "a-new.")) < len(records); marked != (slices.Contains(want, created) && flags != "--registry=noop") {
				t.Errorf("the marks are wrong: %q", records)
			}
		})
	}
}

func TestOnceFailsWhenTheZoneCannotBeRead(t *testing.T) {
	s, bind := newSite(t), lab.BIND(t, zone)
	s.apply(t, ingress("new", "new.example.com", "192.0.2.1"))
	bind.RevokeKey(t)
	if result := lab.Exec(t, s.command(t, nil, append(bind.ExternalDNSFlags(), "--once")...)); result.Code == 0 || !strings.Contains(result.Stderr, zone) {
		t.Errorf("exit code %d\n%s", result.Code, result.Stderr)
	}
}

func TestOnceFailsAndDeletesNothingWhenASourceCannotBeRead(t *testing.T) {
	s, bind := newSite(t), lab.BIND(t, zone)
	s.apply(t, strings.Replace(chartRole, "[ingresses]", "[ingressclasses]", 1))
	bind.Add(t, "old.example.com. 0 A 192.0.2.1", "a-old.example.com. 0 TXT "+s.mark("lab", "old"))
	result := lab.Exec(t, lab.SignpostCommand(t, nil, append(bind.ExternalDNSFlags(), "--source=ingress", "--source=service", "--txt-owner-id=lab", "--once",
		"--namespace="+s.namespace, "--kubeconfig="+s.ServiceAccount(t, s.namespace, "external-dns").Kubeconfig, "--metrics-address="+lab.FreeAddr(t))...))
	if result.Code == 0 || !strings.Contains(result.Stderr, "forbidden") || bind.Updates(t) != 0 {
		t.Errorf("exit code %d, %d updates\n%s", result.Code, bind.Updates(t), result.Stderr)
	}
}

// These rules came out of the comparison in test/differential, which is opt-in.
func TestTargetsMergeAndCompeteAsInExternalDNS(t *testing.T) {
	s, bind := newSite(t), lab.BIND(t, zone)
	withTTL := strings.Replace(ingress("slow", "rivals.example.com", "192.0.2.4"), "annotations: {", `annotations: {external-dns.kubernetes.io/ttl: "600", `, 1)
	nameless := strings.Replace(ingress("plain", "", "192.0.2.6"), `host: ""`, "", 1)
	s.apply(t, ingress("one", "merged.example.com", "192.0.2.1"), ingress("two", "merged.example.com", "192.0.2.2"),
		ingress("quick", "rivals.example.com", "192.0.2.3"), withTTL, nameless,
		ingress("both", "both.example.com", "192.0.2.5,64:ff9b::cb00:7101"), ingress("six", "six.example.com", "64:ff9b::cb00:7101"))
	s.once(t, nil, append(bind.ExternalDNSFlags(), "--nat64-networks=64:ff9b::/96", "--fqdn-template={{.Name}}.{{toLower .Kind}}.example.com")...)
	expect(t, without(bind.Records(t, zone), "a-", "aaaa-"),
		"merged.example.com. 0 A 192.0.2.1", "merged.example.com. 0 A 192.0.2.2", "rivals.example.com. 0 A 192.0.2.3",
		"both.example.com. 0 A 192.0.2.5", "both.example.com. 0 AAAA 64:ff9b::cb00:7101",
		"six.example.com. 0 A 203.0.113.1", "six.example.com. 0 AAAA 64:ff9b::cb00:7101", "plain.ingress.example.com. 0 A 192.0.2.6")
}

func TestANameWhoseTypesWentToRivalsIsTakenOverWithNoWrite(t *testing.T) {
	s, bind := newSite(t), lab.BIND(t, zone)
	bind.Add(t, "www.example.com. 0 A 192.0.2.1", "a-www.example.com. 0 TXT "+s.mark("lab", "four"),
		"www.example.com. 600 AAAA 2001:db8::2", "aaaa-www.example.com. 0 TXT "+s.mark("lab", "both"))
	s.apply(t, ingress("four", "www.example.com", "192.0.2.1"),
		strings.Replace(ingress("both", "www.example.com", "192.0.2.2,2001:db8::2"), "annotations: {", `annotations: {external-dns.kubernetes.io/ttl: "600", `, 1))
	if log := s.once(t, nil, bind.ExternalDNSFlags()...); bind.Updates(t) != 0 {
		t.Errorf("it wrote:\n%s", log)
	}
}
