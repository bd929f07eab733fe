package workloads_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"

	"github.com/signpost-dev/signpost/test/lab"
)

func TestNamesFollowThePodsOfBothKinds(t *testing.T) {
	r := newRig(t)
	server := lab.FreeAddr(t)
	r.startWith(r.Kubeconfig, "--dns=true", "--provider=builtin", "--zone=example.com", "--builtin-address", server)
	named := func(name, manifest string) string {
		return strings.Replace(manifest, "metadata: {", "metadata: {annotations: {signpost.dev/hostname: "+name+".example.com, signpost.dev/target: pods}, ", 1)
	}
	runOn := func(pod corev1.Pod, address string) {
		r.apply(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %[1]s},
 status: {addresses: [{type: InternalIP, address: %[1]s}], conditions: [{type: Ready, status: "True"}]}}`, address))
		r.bind(pod, address)
		r.setStatus(`{"hostIP": "`+address+`", `+ready[1:], pod)
	}
	r.apply(named("podset", podSet("set", "replicas: 1")) + named("mykind", myKind("mine", "deploymentName: web")))

	for name, label := range map[string][2]string{"podset.example.com": {"podset", "set"}, "mykind.example.com": {deploymentLabel, "web"}} {
		first := r.pods(label[0], label[1], 1)[0]
		runOn(first, "192.0.2.1")
		lab.AwaitDNS(t, server, name, dns.TypeA, "192.0.2.1")
		lab.Must(t, r.Client.Delete(t.Context(), &first))
		replacement := r.pods(label[0], label[1], 1, first)[0]
		lab.Must(t, lab.Resolves(server, name, dns.TypeA, "192.0.2.1"))
		runOn(replacement, "192.0.2.2")
		lab.AwaitDNS(t, server, name, dns.TypeA, "192.0.2.2")
	}
}

func TestWorkloadsRunEvenWhereDNSIsOnAndHasNoRights(t *testing.T) {
	r := newRig(t)
	r.start("operator", "--dns=true")
	r.apply(podSet("set", "replicas: 1") + myKind("mine", "deploymentName: web"))
	r.awaitPodSet("set", "WaitingForPods", 1, 0)
	r.awaitMyKind("mine", "WaitingForPods", 0)
}
