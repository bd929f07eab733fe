package hooks_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

func patches(text string) string {
	return `cat > "$KUBERNETES_PATCH_PATH" <<PATCH` + "\n" + text + "\nPATCH\n"
}

const service = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, ports: [{port: 80}]}}\n---\n"

func TestPatchesAndMetricsAreAppliedAfterARun(t *testing.T) {
	r := newFixture(t)
	var manifests string
	for _, name := range strings.Fields("kept replaced merged json jq background orphaning") {
		manifests += configMap(name, "old")
	}
	r.apply(manifests + service)
	object := func(name string) string {
		return "object: {apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: $NS}, data: {v: new}}"
	}
	r.hook("writer", "onStartup: 1", patches(strings.Join([]string{
		"operation: Create\n" + object("created"),
		"operation: CreateIfNotExists\n" + object("kept"),
		"operation: CreateOrUpdate\n" + object("replaced"),
		"{operation: MergePatch, kind: cm, namespace: $NS, name: merged, mergePatch: {data: {v: new}}}",
		`{operation: JSONPatch, kind: ConfigMap, namespace: $NS, name: json, jsonPatch: '[{"op": "replace", "path": "/data/v", "value": "new"}]'}`,
		`{operation: JQPatch, apiVersion: v1, kind: ConfigMap, namespace: $NS, name: jq, jqFilter: '.data.v += "er"'}`,
		`{operation: JQPatch, kind: cm, namespace: $NS, name: absent, jqFilter: ., ignoreMissingObject: true}`,
		"{operation: DeleteInBackground, kind: cm, namespace: $NS, name: background}",
		"{operation: DeleteNonCascading, kind: cm, namespace: $NS, name: orphaning}",
		"{operation: Delete, kind: cm, namespace: $NS, name: absent}",
	}, "\n---\n"))+`echo '{"name": "things_total", "add": 2, "labels": {"colour": "red"}}' > "$METRICS_PATH"`)
	o := r.start().AwaitReady(t)

	// No garbage collector runs here, so the finalizer shows how the object was deleted.
	r.awaitValue("created=new jq=older json=new kept=old merged=new orphaning=oldorphan replaced=new ",
		"cm", "-o", "jsonpath={range .items[*]}{.metadata.name}={.data.v}{.metadata.finalizers[*]} {end}")
	if metrics := o.Get(t, "/metrics/hooks"); !strings.Contains(metrics, `things_total{colour="red",hook="writer"} 2`) {
		t.Errorf("/metrics/hooks:\n%s", metrics)
	}
}

func TestPatchKeepsYesAsTextAndOnlyWarnsOfAnUnknownKey(t *testing.T) {
	r := newFixture(t)
	r.apply(configMap("a", "old"))
	r.hook("writer", "onStartup: 1", patches("{operation: MergePatch, kind: cm, namespace: $NS, name: a, note: x, mergePatch: {metadata: {labels: {copy: yes, on: off}}}}"))
	awaitLine(t, r.start(), "level=WARN", "hook=writer", "note")
	r.awaitValue(`{"copy":"yes","on":"off"}`, "cm", "a", "-o", "jsonpath={.metadata.labels}")
}

func TestDeleteWaitsUntilTheObjectIsGone(t *testing.T) {
	r := newFixture(t)
	r.apply(configMap("first", "") + configMap("second", ""))
	r.hook("writer", "onStartup: 1", patches("{operation: Delete, kind: cm, namespace: $NS, name: first}\n---\n{operation: DeleteInBackground, kind: cm, namespace: $NS, name: second}"))
	o := r.start()
	r.awaitValue("foregroundDeletion", "cm", "first", "-o", "jsonpath={.metadata.finalizers[*]}")
	r.Kubectl(t, "-n", r.ns, "get", "cm", "second")
	r.Kubectl(t, "-n", r.ns, "patch", "cm", "first", "-p", `{"metadata": {"finalizers": null}}`)
	o.AwaitReady(t)
	r.awaitValue("", "cm", "-o", "name")
}

func TestFailedOperationFailsTheRunButNotTheLaterOnes(t *testing.T) {
	r := newFixture(t)
	r.apply(configMap("a", "old"))
	r.hook("writer", "onStartup: 1", patches(`{operation: MergePatch, kind: cm, namespace: $NS, name: absent, mergePatch: {}}
---
{operation: MergePatch, kind: cm, namespace: $NS, name: a, mergePatch: {data: {v: new}}}`))
	awaitLine(t, r.start(), "hook=writer", "MergePatch cm "+r.ns+"/absent", "not found")
	r.awaitValue("new", "cm", "a", "-o", "jsonpath={.data.v}")
}

func TestFailedHookWritesOnlyTheStatusThatItInsistsOn(t *testing.T) {
	r := newFixture(t)
	r.apply(configMap("a", "old") + service)
	r.hook("writer", "onStartup: 1", patches(`{operation: MergePatch, kind: cm, namespace: $NS, name: a, mergePatch: {data: {v: new}}, ignoreHookError: true}
---
{operation: JQPatch, kind: svc, namespace: $NS, name: web, subresource: /status, ignoreHookError: true, jqFilter: '.status.loadBalancer.ingress = [{ip: "192.0.2.1"}]'}`)+"exit 1")
	awaitLine(t, r.start(), "hook=writer", "exit status 1")
	r.awaitValue("old192.0.2.1", "cm/a", "svc/web", "-o", "jsonpath={.items[0].data.v}{.items[1].status.loadBalancer.ingress[0].ip}")
}

// example installs one of the shipped hooks, and returns the variable that leads it to the library.
func (r *fixture) example(name string) string {
	lab.WriteFile(r.t, r.dir, name, lab.ReadFile(r.t, lab.Path(r.t, "examples", "hooks", name)))
	library := lab.Output(r.t, lab.SignpostCommand(r.t, nil, "hooks", "--print-shell-lib"))
	return "SHELL_LIB=" + lab.WriteFile(r.t, r.dir, "lib/shell_lib.sh", library)
}

func TestExampleRunsACommandWhenTheAddressChanges(t *testing.T) {
	r := newFixture(t)
	r.InstallCRDs(t, lab.Path(t, "deploy", "crds", "signpost.dev_publicaddresses.yaml"))
	r.grant("ClusterRole")(`[{apiGroups: [signpost.dev], resources: [publicaddresses], verbs: [list, watch]}]`)
	address := func(status string) {
		r.apply("{apiVersion: signpost.dev/v1alpha1, kind: PublicAddress, metadata: {name: default}, status: " + status + "}")
	}
	t.Cleanup(func() { r.Kubectl(t, "delete", "publicaddresses", "--all") })
	o := r.startWith([]string{r.example("address-changed.sh"), `ON_ADDRESS_CHANGE=echo "$IPV4,$IPV6" >> "$OUT/allowed"`})
	o.AwaitLog(t, "no public address is known")
	address("{ipv4: {address: 203.0.113.7}}")
	r.lines("allowed", 1)
	// The object and its status come in two steps, and each may have had a run.
	address(`{ipv4: {address: 203.0.113.8}, ipv6: {address: "2001:db8::1"}}`)
	lab.Eventually(t, func() error {
		if lines := r.lines("allowed", 2); lines[0] != "203.0.113.7," || lines[len(lines)-1] != "203.0.113.8,2001:db8::1" {
			return fmt.Errorf("the command got %q", lines)
		}
		return nil
	})
}

func TestExampleKeepsADNSEndpointOnTheNodesOfReadyPods(t *testing.T) {
	r := newFixture(t)
	r.InstallCRDs(t, lab.Path(t, "deploy", "crds", "externaldns.k8s.io_dnsendpoints.yaml"))
	r.grant("Role")(`[{apiGroups: [""], resources: [pods], verbs: [list, watch]}, {apiGroups: [externaldns.k8s.io], resources: [dnsendpoints], verbs: [get, list, watch, update]}]`)
	pod := func(name, app, hostIP, ready string) {
		r.apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: %s}}, spec: {containers: [{name: c, image: i}]},
 status: {hostIP: %s, conditions: [{type: Ready, status: "%s"}]}}`, name, app, hostIP, ready))
	}
	expect := func(targets string) {
		r.awaitValue("120 "+targets+" text", "dnsendpoint", "edge", "-o", "jsonpath={.spec.endpoints[0].recordTTL} {.spec.endpoints[*].targets[*]}")
	}
	r.apply(`{apiVersion: externaldns.k8s.io/v1alpha1, kind: DNSEndpoint, metadata: {name: edge}, spec: {endpoints: [
  {dnsName: edge.example.com, recordType: A, recordTTL: 120, targets: [127.0.0.1]}, {dnsName: edge.example.com, recordType: TXT, targets: [text]}]}}`)
	pod("one", "traefik", "192.0.2.1", "True")
	pod("two", "traefik", "192.0.2.2", "False")
	pod("other", "web", "192.0.2.9", "True")
	o := r.startWith([]string{r.example("follow-pods.sh"), "NAMESPACE=" + r.ns, "SELECTOR=app=traefik", "DNSENDPOINT=edge"})
	expect("192.0.2.1")
	pod("two", "traefik", "192.0.2.2", "True")
	expect("192.0.2.1 192.0.2.2")
	pod("one", "traefik", "192.0.2.1", "False")
	expect("192.0.2.2")
	lab.Must(t, r.Client.DeleteAllOf(t.Context(), &corev1.Pod{}, client.InNamespace(r.ns)))
	o.AwaitLog(t, "keeping the last addresses")
	expect("192.0.2.2")
	if writes := r.AwaitWrites(t, r.user.Name, 3, func(cluster.Request) bool { return true }); len(writes) != 3 {
		t.Errorf("three changes led to these writes: %v", writes)
	}
}
