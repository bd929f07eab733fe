package certs

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert"
	"github.com/signpost-dev/signpost/test/lab"
)

func (w *world) keptKeys() []corev1.Secret {
	var list corev1.SecretList
	lab.Must(w.t, w.cluster.Client.List(context.Background(), &list, client.InNamespace(w.namespace), client.HasLabels{"signpost.dev/replaced-key"}))
	return list.Items
}

func TestNoKeyFromElsewhereIsLost(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.operator = w.run()
	w.selfSigned()
	encrypted := lab.Output(t, lab.Command{Name: "openssl", Args: []string{"genpkey", "-algorithm", "ed25519", "-aes256", "-pass", "pass:secret"}})
	w.apply("{apiVersion: v1, kind: Secret, metadata: {name: locked}, stringData: {tls.key: %q}}", encrypted)
	w.certify("locked", "issuerRef: {name: self}, commonName: a, privateKey: {algorithm: Ed25519, rotationPolicy: Never}")
	if contains(t, w.stalled("locked", "CannotRegenerateKey"), "unencrypted"); string(w.secret("locked").Data["tls.key"]) != encrypted {
		t.Error("the encrypted key was overwritten")
	}

	// The bought key is first certified as it is, and replaced only later.
	bought := w.signed("site", "a shop", certmanager.CertificateSpec{CommonName: "other"}, time.Now())
	w.store(bought)
	w.certify("site", "issuerRef: {name: self}, commonName: site, privateKey: {algorithm: ECDSA, rotationPolicy: Never}")
	if w.issued("site", 1); len(w.keptKeys()) > 0 {
		t.Error("a key that stays was copied")
	}
	w.certify("site", "issuerRef: {name: self}, commonName: site, "+ecKey)
	for revision := 2; revision <= 3; revision++ {
		w.issued("site", revision-1)
		w.renew("site")
		w.issued("site", revision)
	}
	kept := w.keptKeys()
	if len(kept) != 1 || !bytes.Equal(kept[0].Data["tls.key"], bought.Data["tls.key"]) || len(kept[0].OwnerReferences) > 0 {
		t.Fatalf("%d Secrets keep a key; want one, with the bought key and no owner", len(kept))
	}
	w.cluster.AwaitEvent(t, w.namespace, "site", "OldKeyKept", kept[0].Name)

	// A pair that is put over signpost's own is kept too, even by a temporary certificate.
	bought = w.signed("site", "a shop", certmanager.CertificateSpec{CommonName: "another"}, time.Now())
	w.store(bought)
	w.issued("site", 4)
	w.apply(`{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: locked, annotations: {cert-manager.io/issue-temporary-certificate: "true"}},
  spec: {secretName: locked, commonName: a, issuerRef: {name: absent}, %s}}`, ecKey)
	w.stalled("locked", "IssuerNotFound")
	if len(w.keptKeys()) != 3 {
		t.Errorf("%d Secrets keep a key, want 3", len(w.keptKeys()))
	}
}

func TestATemplateKeyThatSomeoneElseAlsoSetSurvivesEitherLeaving(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.operator = w.run()
	w.selfSigned()
	theirs := func(metadata string) { w.apply("{apiVersion: v1, kind: Secret, metadata: {name: site, %s}}", metadata) }
	const spec, both = "issuerRef: {name: self}, commonName: site, " + ecKey, "labels: {both: a}, annotations: {both: a}"
	has := func(s *corev1.Secret) bool { return s.Labels["both"] == "a" && s.Annotations["both"] == "a" }
	theirs(both)
	w.certify("site", spec+", secretTemplate: {"+both+"}")
	w.issued("site", 1)
	w.operator.Stop(t) // or it would put the keys back
	if theirs(""); !has(w.secret("site")) {
		t.Error("the keys went with the other owner")
	}

	theirs(both)
	w.operator = w.run()
	w.certify("site", spec+", secretTemplate: {labels: {marker: a}}")
	if !has(w.awaitSecret("site", func(s *corev1.Secret) bool { return s.Labels["marker"] == "a" })) {
		t.Error("the keys went with the template")
	}
	if theirs(""); has(w.secret("site")) {
		t.Error("the keys stay though nobody wants them")
	}
}

func TestWhatASpecDoesNotGetIsSaid(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start("--allow=*=*.example.com")
	w.tenantIssuer("preferredChain: absent", "solvers: [{dns01: {}}, {selector: {dnsZones: [example.net]}, http01: {ingress: {podTemplate: {}}}}]")
	w.certify("site", fmt.Sprintf(`issuerRef: {name: %s}, dnsNames: [site.example.com], dnsName: typo, duration: 1000h, renewBefore: 100d,
		subject: {organizations: [Shop]}, usages: [server auth, code signing], %s`, w.namespace, ecKey))
	w.issued("site", 1)
	w.cluster.AwaitEvent(t, w.namespace, "site", "NotAsRequested", "O=Shop", `"code signing"`, "not 1000h", "renewBefore is ignored", "preferredChain")
	w.cluster.AwaitEvent(t, w.namespace, "site", "IgnoredField", "spec.dnsName")

	w.apply("{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: self}, spec: {selfSigned: {crl: a}}}")
	w.cluster.AwaitEvent(t, w.namespace, "self", "IgnoredField", "spec.selfSigned.crl")
	w.certify("nameless", "issuerRef: {name: self}, dnsNames: [a.svc], "+ecKey)
	w.cluster.AwaitEvent(t, w.namespace, "nameless", "EmptySubject")
}

// limitedUser may do anything in the API groups that certificates need, apart from Secrets. grant gives it more, or takes that away.
func (w *world) limitedUser() (grant func(rules string)) {
	grant = func(rules string) {
		w.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s}, rules: [%s
  {apiGroups: [""], resources: [secrets], verbs: [list, watch, create, update, delete]},
  {apiGroups: [""], resources: [services, pods, nodes, namespaces, events, configmaps, endpoints], verbs: ["*"]},
  {apiGroups: [cert-manager.io, signpost.dev, apps, networking.k8s.io, discovery.k8s.io, gateway.networking.k8s.io, coordination.k8s.io, certificates.k8s.io,
    externaldns.k8s.io, sample.oudishen.net, mygroup.k8s.io], resources: ["*"], verbs: ["*"]}]}`, w.namespace, rules)
		w.cluster.AwaitRBAC(w.t)
	}
	w.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %s}, roleRef: {kind: ClusterRole, name: %[1]s},
  subjects: [{kind: ServiceAccount, name: signpost, namespace: %[1]s}]}`, w.namespace)
	grant(readSecrets)
	w.user = w.cluster.ServiceAccount(w.t, w.namespace, "signpost")
	return grant
}

const readSecrets = `{apiGroups: [""], resources: [secrets], verbs: [get]},`

func TestACertificateThatWillNotRenewIsAProblemAtOnce(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	grant := w.limitedUser()
	w.operator = w.run("--ca-injection=false")
	w.barrier("site")
	expect := func(reason, cause string) {
		t.Helper()
		w.stalled("site", reason)
		if s := cert.Summarize(w.await("site", isReady)); !s.Ready || s.Reason != reason || !strings.Contains(s.Cause, "will not be renewed") || !strings.Contains(s.Cause, cause) {
			t.Errorf("the summary is %+v", s)
		}
	}
	w.remove("self", &certmanager.Issuer{})
	expect("IssuerNotFound", "does not exist")
	w.apply("{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: self}, spec: {venafi: {}}}")
	expect("IssuerNotReady", "Venafi")
	w.selfSigned()
	w.issued("site", 1)

	grant("")
	w.patch("site", &corev1.Secret{}, `{"metadata":{"labels":{"touched":"a"}}}`)
	expect("SecretUnavailable", "may not read")
	grant(readSecrets)
	w.issued("site", 1)

	w.patch("site", &corev1.Secret{}, `{"immutable":true}`)
	expect("SecretUnwritable", "immutable")
}
