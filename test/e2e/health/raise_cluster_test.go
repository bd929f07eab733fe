package health

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/test/e2e/site"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
	"github.com/signpost-dev/signpost/test/standin/dyndns2"
)

// raiseInOwnCluster has the reasons that need an install for all namespaces, or objects that every install would pick up.
func raiseInOwnCluster(s *scenario) {
	c := cluster.New(s.t)
	c.InstallCRDs(s.t)
	c.InstallGatewayCRDs(s.t)
	var cf *cloudflare.Server
	s.install, cf = onCloudflare(s.t, c, "example.net")
	cf.SetStatus("example.net", "active", "partial")
	flags := []string{"--namespace=", "--enable=workloads", "--copy-from=" + s.Namespace, "--allow=" + s.Namespace + "=*.example.com", "--allow=" + s.Namespace + "=*.example.net", "--public-ip-interval=500ms"}
	var echoes []*lab.EchoServer
	var sources []string
	for i := range 3 {
		echoes = append(echoes, lab.Echo(s.t, fmt.Sprint("203.0.113.", i+1)))
		sources = append(sources, "--public-ip-source="+echoes[i].URL)
	}
	s.apply(selfSigned, service("home", "public-ip"))
	s.start(slices.Concat(flags, sources)...)
	s.raise(slices.Concat(providerFaults(s), gatewayFaults(), workloadFaults(s), clusterWideCertificateFaults(s), []fault{
		onAddress("AddressNotAgreed").firing("SignpostPublicAddressStale", `signpost_public_address_stale.* 1`),
		on("bad-endpoint", "InvalidSpec", dnsEndpoint("bad-endpoint", "dnsName: a..b, targets: [192.0.2.1]")),
		on("partial", "ZoneInactive", dnsEndpoint("partial", "dnsName: www.example.net, recordType: A, targets: [192.0.2.1]")),
	})...)

	for _, echo := range echoes {
		echo.Set("")
	}
	s.raise(onAddress("AddressSourcesFailed"))

	s.start(append(flags, "--public-ip-family=ipv6", "--public-ip-source=fixed:203.0.113.7", "--ca-injection=false")...)
	s.raise(onAddress("NoAddressSource"), on("wants-ca", "CAInjectionOff"))
	s.says("status wants-ca", 0, "certificates.caInjection to true")

	bind := lab.BIND(s.t, "held.example.org")
	s.apply(secret("held", "value: "+bind.Key.Secret), dnsProvider("held", fmt.Sprintf(
		"rfc2136: {server: %q, tsig: {keyName: %s, secretRef: {namespace: NAMESPACE, name: held, key: value}}}", bind.Addr, bind.Key.Name)))
	s.Point("held", "192.0.2.1", "a.held.example.org", "b.held.example.org")
	site.AwaitCount(s.t, "names", 2, func() int { return int(s.operator.Metric(s.t, "signpost_zone_owned_names", `provider="held"`)) })
	s.operator.Stop(s.t)
	s.Delete("held")
	s.start(append(flags, "--public-ip-source=natpmp://"+routerBehindCarrierNAT(s.t))...)
	s.raise(onAddress("CarrierNAT"), on("held", "DeletionsHeld").firing("SignpostDeletionsHeld", `signpost_held_deletions.* 2`))
}

func dnsEndpoint(name, endpoint string) string {
	return fmt.Sprintf("{apiVersion: externaldns.k8s.io/v1alpha1, kind: DNSEndpoint, metadata: {name: %s}, spec: {endpoints: [{%s}]}}", name, endpoint)
}

// dnsProvider is for the zone NAME.example.org.
func dnsProvider(name, spec string) string {
	return fmt.Sprintf("{apiVersion: signpost.dev/v1alpha1, kind: DNSProvider, metadata: {name: %s}, spec: {zones: [%[1]s.example.org], %s}}", name, spec)
}

func providerFaults(s *scenario) []fault {
	closed := lab.FreeAddr(s.t)
	rfc2136 := func(name, secret string) string {
		return dnsProvider(name, fmt.Sprintf("rfc2136: {server: %q, tsig: {keyName: key, secretRef: {name: %s, key: value}}}", closed, secret))
	}
	dynamic := dyndns2.Start(s.t, "dynamic.example.org")
	dynamic.Force("911")
	return []fault{
		on("down", "ProviderError", secret("tsig", "value: c2VjcmV0"), rfc2136("down", "tsig")).firing("SignpostZoneDown", `signpost_zone_up.* 0`),
		on("no-secret", "SecretUnavailable", rfc2136("no-secret", "absent")),
		on("bad-key", "InvalidProvider", secret("not-base64", `value: "?"`), rfc2136("bad-key", "not-base64")),
		on("outage", "ServiceUnavailable", service("outage", "192.0.2.1", "hostname=dynamic.example.org"), dnsProvider("dynamic", fmt.Sprintf(
			"dyndns2: {url: %q, username: me, passwordSecretRef: {name: tsig, key: value}, hostnames: [dynamic.example.org]}", dynamic.URL))),
	}
}

func gatewayFaults() []fault {
	route := func(name, annotations, parents, host string) string {
		return fmt.Sprintf("{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: %s, annotations: {%s}}, spec: {parentRefs: [%s], hostnames: [%s]}}", name, annotations, parents, host)
	}
	return []fault{
		on("no-parent", "RouteNotAttached", route("no-parent", `signpost.dev/publish: "true"`, "", site.Host("no-parent"))),
		on("edge", "NameLeftOut", route("not-allowed", "", "{name: edge}", site.Zone), `{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway,
 metadata: {name: edge, annotations: {cert-manager.io/issuer: self, cert-manager.io/private-key-algorithm: ECDSA, signpost.dev/certificate-names: routes}},
 spec: {gatewayClassName: none, listeners: [{name: https, protocol: HTTPS, port: 443, tls: {certificateRefs: [{name: edge}]}}]}}`),
	}
}

func workloadFaults(s *scenario) []fault {
	podSet := func(name, labels, spec string) string {
		return fmt.Sprintf(`{apiVersion: sample.oudishen.net/v1alpha1, kind: PodSet, metadata: {name: %s},
 spec: {replicas: 1, template: {metadata: {labels: {%s}}, spec: {containers: [{name: c, image: i}], %s}}}}`, name, labels, spec)
	}
	myKind := func(name, deployment string) string {
		return fmt.Sprintf("{apiVersion: mygroup.k8s.io/v1beta1, kind: MyKind, metadata: {name: %s}, spec: {deploymentName: %s}}", name, deployment)
	}
	// No kubelet or Deployment controller runs here, so these stand in. A write that fails is repeated.
	failPods := func() {
		pods := s.Cluster.Clientset.CoreV1().Pods(s.Namespace)
		list, err := pods.List(s.t.Context(), metav1.ListOptions{LabelSelector: "crashes=yes", FieldSelector: "status.phase=Pending"})
		lab.Must(s.t, err)
		for _, pod := range list.Items {
			pod.Status.Phase = corev1.PodFailed
			_, _ = pods.UpdateStatus(s.t.Context(), &pod, metav1.UpdateOptions{})
		}
	}
	stallRollout := func() {
		if d, err := s.Cluster.Clientset.AppsV1().Deployments(s.Namespace).Get(s.t.Context(), "stalled", metav1.GetOptions{}); err == nil && d.Status.ObservedGeneration < d.Generation {
			s.patchStatus("deployment/stalled", fmt.Sprintf(`observedGeneration: %d, conditions: [{type: Progressing, status: "False", message: it has timed out}]`, d.Generation))
		}
	}
	const podWebhook = "pods.example.com"
	s.apply(deadWebhook(s.t, podWebhook, "", "hook: dead"))
	s.awaitWebhook(podWebhook, "{apiVersion: v1, kind: ConfigMap, metadata: {name: probe, labels: {hook: dead}}}")
	return []fault{
		on("bad-template", "InvalidTemplate", podSet("bad-template", "", "oops: 1")),
		on("no-priority", "WriteRefused", podSet("no-priority", "", "priorityClassName: absent")),
		on("unwritten", "WriteFailed", podSet("unwritten", "hook: dead", "")),
		on("crashes", "PodsKeepFinishing", podSet("crashes", `crashes: "yes"`, "")).by(failPods),
		on("stalled", "RolloutStalled", myKind("stalled", "stalled")).by(stallRollout),
		on("greedy", "DeploymentNotOwned", `{apiVersion: apps/v1, kind: Deployment, metadata: {name: taken},
 spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}}`, myKind("greedy", "taken")),
	}
}

// awaitWebhook waits until the API server has learnt of a dead webhook, and so refuses the probe.
func (s *scenario) awaitWebhook(name, probe string) {
	lab.Eventually(s.t, func() error {
		if err := s.Cluster.TryApply(s.Namespace, "---\n"+probe); err == nil || !strings.Contains(err.Error(), name) {
			return fmt.Errorf("the webhook %s is not called: %w", name, err)
		}
		return nil
	})
}

func clusterWideCertificateFaults(s *scenario) []fault {
	elsewhere := s.Cluster.Namespace(s.t)
	s.apply(selfSigned, copiedTo(elsewhere, certificate("copied", "self")))
	lab.Eventually(s.t, func() error {
		_, err := s.Cluster.Clientset.CoreV1().Secrets(elsewhere).Get(s.t.Context(), "copied", metav1.GetOptions{})
		return err
	})
	// The stranger may make requests, but may not use the namespace's Issuer.
	s.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: stranger},
 roleRef: {kind: ClusterRole, name: "system:node-bootstrapper"}, subjects: [{kind: User, name: stranger}]}`)
	s.Cluster.AwaitRBAC(s.t)
	create := s.Cluster.Command("kubectl", "create", "--as=stranger", "--validate=false", "--filename=-")
	create.Stdin = fmt.Sprintf(`---
{apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: stranger},
 spec: {signerName: issuers.cert-manager.io/%s.self, usages: [client auth], request: %s}}`, s.Namespace, lab.SigningRequest(s.t, "node"))
	lab.Output(s.t, create)
	s.Cluster.Kubectl(s.t, "certificate", "approve", "stranger")
	return []fault{
		on("copied", "CopyLeft", certificate("copied", "self")),
		on("stranger", "DeniedReference"),
		on("wants-ca", "CANotInjected", asksForCA("wants-ca", "absent")),
	}
}

func copiedTo(namespace, certificate string) string {
	return strings.Replace(certificate, "}, spec", ", annotations: {signpost.dev/copy-to: "+namespace+"}}, spec", 1)
}

// routerBehindCarrierNAT answers NAT-PMP requests with a shared address, and returns its HOST:PORT.
func routerBehindCarrierNAT(t *testing.T) string {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	lab.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for request := make([]byte, 16); ; {
			_, from, err := conn.ReadFrom(request)
			if err != nil {
				return
			}
			// The version, the opcode of an address reply, success, the uptime and the address.
			_, _ = conn.WriteTo([]byte{0, 128, 0, 0, 0, 0, 0, 1, 100, 64, 0, 9}, from)
		}
	}()
	return conn.LocalAddr().String()
}
