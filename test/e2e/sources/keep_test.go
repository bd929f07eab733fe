package sources_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
)

// awaitRemoval publishes a name and withdraws it. Any removal that was due before has then been carried out.
func (s *site) awaitRemoval(host string) {
	s.t.Helper()
	s.apply(fixed(host, "192.0.2.99"))
	s.await(host, "192.0.2.99")
	s.delete(fixed(host, "192.0.2.99"))
	s.await(host)
}

func TestMistakesInADNSEndpointLoseNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, full(t)).start()
	var invalid string
	for i := range 10 {
		invalid += fmt.Sprintf("{dnsName: .bad%d.example.com, recordType: A, targets: [192.0.2.1]}, ", i)
	}
	eleventh := endpoint("many", invalid+"{dnsName: eleventh.example.com, recordType: A, targets: [192.0.2.1]}")
	targets := endpoint("targets", "{dnsName: targets.example.com, recordType: A, targets: [192.0.2.300, 192.0.2.1]}")
	s.apply(eleventh, targets)
	s.await("eleventh", "192.0.2.1")
	s.await("targets", "192.0.2.1")

	s.apply(strings.Replace(eleventh, "eleventh.", "eleventh..", 1), strings.Replace(targets, ", 192.0.2.1", "", 1))
	s.awaitField("dnsendpoint/many", "{.status.observedGeneration}", "2")
	s.awaitField("dnsendpoint/targets", "{.status.observedGeneration}", "2")
	s.awaitRemoval("probe")
	s.holds("eleventh", "192.0.2.1")
	s.holds("targets", "192.0.2.1")
}

func TestTroubleAtAGatewayLosesNoName(t *testing.T) {
	t.Parallel()
	s := newSite(t, full(t)).start()
	gateway := func(name, namespaces string) string {
		return fmt.Sprintf(`{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: %s, annotations: {signpost.dev/target: 192.0.2.1}},
		  spec: {gatewayClassName: any, listeners: [{name: http, protocol: HTTP, port: 80, allowedRoutes: {namespaces: %s}}]}}`, name, namespaces)
	}
	route := func(name, status string) string {
		return fmt.Sprintf(`{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: %s, annotations: {signpost.dev/publish: "true"}},
		  spec: {parentRefs: [{name: %[1]s}], hostnames: [%[1]s.example.com]}, status: {parents: [{parentRef: {name: %[1]s}, controllerName: example.com/any,
		  conditions: [{type: Accepted, %s, message: m, lastTransitionTime: "2026-01-01T00:00:00Z"}]}]}}`, name, status)
	}
	const yes = `status: "True", reason: Accepted`
	s.apply(gateway("secret", "{from: Same}"), route("secret", yes), gateway("selector", "{from: Same}"), route("selector", yes))
	s.await("secret", "192.0.2.1")
	s.await("selector", "192.0.2.1")

	s.apply(route("secret", `status: "False", reason: NoMatchingParent`), gateway("selector", "{from: Selector, selector: {matchExpressions: [{key: a, operator: Is}]}}"))
	s.event("secret", "RouteNotAttached", "what is published stays")
	s.event("selector", "InvalidSpec", "namespaces.selector")
	s.awaitRemoval("probe")
	s.holds("secret", "192.0.2.1")
	s.holds("selector", "192.0.2.1")
}

func TestServerSideApplyRemovesAnAnnotationAfterAStatusWrite(t *testing.T) {
	t.Parallel()
	s := newSite(t, full(t))
	plain := func(name string) string {
		return endpoint(name, "{dnsName: "+name+".example.com, recordType: A, targets: [192.0.2.1]}")
	}
	annotated := func(name string) string {
		return strings.Replace(plain(name), "metadata: {", "metadata: {labels: {a: b}, annotations: {signpost.dev/target: 192.0.2.2}, ", 1)
	}
	s.apply(annotated("fresh"), annotated("upgraded"))
	// The first release wrote a status like this, which took the metadata from its manager.
	version := s.Kubectl(t, "get", "-n", s.namespace, "dnsendpoint/upgraded", "-o=jsonpath={.metadata.resourceVersion}")
	s.Kubectl(t, "replace", "--raw=/apis/externaldns.k8s.io/v1alpha1/namespaces/"+s.namespace+"/dnsendpoints/upgraded/status?fieldManager=signpost", "-f",
		lab.WriteFile(t, t.TempDir(), "status.json", fmt.Sprintf(`{"apiVersion": "externaldns.k8s.io/v1alpha1", "kind": "DNSEndpoint",
		"metadata": {"name": "upgraded", "resourceVersion": %q}, "status": {"observedGeneration": 1}}`, strings.TrimSpace(version))))
	if managers := s.Kubectl(t, "get", "-n", s.namespace, "dnsendpoint/upgraded", "-o=jsonpath={.metadata.managedFields}"); strings.Contains(managers, "f:annotations") {
		t.Fatalf("the old kind of write does no harm here, so this test proves nothing: %s", managers)
	}
	s.start()
	s.apply(annotated("upgraded"))
	for _, name := range []string{"fresh", "upgraded"} {
		s.awaitField("dnsendpoint/"+name, `{.status.conditions[?(@.type=="Ready")].status}`, "True")
		s.holds(name, "192.0.2.2")
		s.apply(plain(name))
		s.await(name, "192.0.2.1")
	}
}

func TestFilesThatVanishOrTurnToRubbishLoseNothing(t *testing.T) {
	t.Parallel()
	s, one, two := &site{t: t, bind: lab.BIND(t, zone)}, t.TempDir(), t.TempDir()
	lab.WriteFile(t, one, "fetched.yaml", fixed("fetched", "192.0.2.1"))
	lab.WriteFile(t, one, "..data/lan/b.yaml", fixed("linked", "192.0.2.2"))
	lab.Must(t, os.Symlink("..data/lan", filepath.Join(one, "lan")))
	lab.Must(t, os.Symlink("nowhere", filepath.Join(one, "dangling")))
	mounted := lab.WriteFile(t, two, "a.yaml", fixed("mounted", "192.0.2.3"))
	operator := lab.SignpostEnv(t, s.bind.Env(), slices.Concat([]string{"run", "-f", one, "-f", two, "--owner=nas"}, s.bind.Flags())...)
	want := []string{"fetched.example.com. 60 A 192.0.2.1", "linked.example.com. 60 A 192.0.2.2", "mounted.example.com. 60 A 192.0.2.3"}
	awaitZone(t, s.bind, want...)

	lab.Must(t, os.Remove(mounted))
	lab.WriteFile(t, one, "fetched.yaml", "404: Not Found")
	operator.AwaitLog(t, "there is no .yaml, .yml or .json file in "+two)
	operator.AwaitLog(t, "fetched.yaml: it holds no Kubernetes objects")
	lab.WriteFile(t, one, "probe.yaml", fixed("probe", "192.0.2.9"))
	awaitZone(t, s.bind, append(want, "probe.example.com. 60 A 192.0.2.9")...)

	// After a restart nothing shows that the file once held objects, and the deletion guard keeps its name.
	operator.Stop(t)
	lab.WriteFile(t, two, "a.yaml", fixed("mounted", "192.0.2.3"))
	operator.Restart(t)
	operator.Await(t, func() error {
		if status := operator.Get(t, "/api/v1/status"); !strings.Contains(status, "DeletionsHeld") {
			return fmt.Errorf("nothing is held: %s", status)
		}
		return nil
	})
	s.holds("fetched", "192.0.2.1")
}

func TestASlipInASecretIsNotRepeated(t *testing.T) {
	t.Parallel()
	const value = "aHVudGVyMg=="
	file := lab.WriteFile(t, t.TempDir(), "a.yaml", `{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {secret:`+value+`}}
---
{apiVersion: signpost.dev/v1alpha1, kind: DNSProvider, metadata: {name: lan},
 spec: {powerdns: {url: "http://127.0.0.1:1", apiKeySecretRef: {namespace: default, name: key, key: secret}}}}
`)
	r := lab.Exec(t, lab.SignpostCommand(t, nil, "plan", "-f", file, "--owner=nas"))
	if output := r.Stdout + r.Stderr; !strings.Contains(output, `has no key`) || strings.Contains(output, value) {
		t.Errorf("the output is %s", output)
	}
}
