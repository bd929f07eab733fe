package certs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

const selfSignedSpec = "issuerRef: {name: self}, commonName: site, privateKey: {algorithm: ECDSA}"

// awaitReadyMessage waits until the Ready condition of an object, which need not decode, mentions text.
func (w *world) awaitReadyMessage(kind, name, text string) {
	w.t.Helper()
	lab.Eventually(w.t, func() error {
		o := &unstructured.Unstructured{}
		o.SetGroupVersionKind(certmanager.GroupVersion.WithKind(kind))
		if err := w.get(name, o); err != nil {
			return err
		}
		if status := fmt.Sprint(o.Object["status"]); !strings.Contains(status, text) {
			return fmt.Errorf("%s has the status %s", name, status)
		}
		return nil
	})
}

func TestAnObjectThatDoesNotDecodeStopsOnlyWhatDependsOnIt(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.certify("huge", selfSignedSpec+", revisionHistoryLimit: 99999999999")
	w.apply(`{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: odd}, spec: {acme: {server: "https://127.0.0.1:1", privateKeySecretRef: {name: key},
  solvers: [{http01: {gatewayHTTPRoute: {parentRefs: [{name: edge, port: 99999999999}]}}}]}}}`)
	w.certify("of-odd", "issuerRef: {name: odd}, dnsNames: [a.example.com]")
	w.operator = w.run()
	w.barrier("sound")
	w.awaitReadyMessage("Certificate", "huge", "revisionHistoryLimit")
	w.cluster.AwaitEvent(t, w.namespace, "huge", "InvalidSpec", "99999999999")
	w.awaitReadyMessage("Issuer", "odd", "parentRefs.port")
	w.awaitReadyMessage("Certificate", "of-odd", "parentRefs.port")

	w.certify("huge", selfSignedSpec)
	w.apply(`{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: odd}, spec: {selfSigned: {}}}`)
	w.issued("huge", 1)
	w.issued("of-odd", 1)
}

// ownCluster is a world for a test that watches all namespaces, or stops the API server.
func ownCluster(t *testing.T) *world {
	c := cluster.New(t)
	c.InstallCRDs(t)
	return &world{t: t, cluster: c, namespace: c.Namespace(t), user: c.NewUser(t)}
}

func (w *world) runEverywhere() *lab.Operator {
	return lab.SignpostEnv(w.t, []string{"POD_NAMESPACE=" + w.namespace}, "run", "--enable=certificates", "--kubeconfig="+w.user.Kubeconfig, "--owner=test", "--http01-address=")
}

// The steps share one cluster, because starting one is what takes the time.
func TestAnInstallForAllNamespaces(t *testing.T) {
	t.Parallel()
	w := ownCluster(t)
	w.withoutTheRightToListClusterIssuers()
	w.keepsItsClusterNamespace()
	w.recoversFromARestore()
}

func (w *world) withoutTheRightToListClusterIssuers() {
	const role = `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: limited}, rules: [
  {apiGroups: ["", apps, networking.k8s.io, coordination.k8s.io, signpost.dev, externaldns.k8s.io, sample.oudishen.net, mygroup.k8s.io, certificates.k8s.io,
     admissionregistration.k8s.io, apiextensions.k8s.io, apiregistration.k8s.io], resources: ["*"], verbs: ["*"]},
  {apiGroups: [cert-manager.io], resources: [certificates, certificaterequests, issuers, "*/status", "*/finalizers"%s], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: limited}, roleRef: {kind: ClusterRole, name: limited},
  subjects: [{kind: ServiceAccount, name: limited, namespace: %s}]}`
	w.apply(role, "", w.namespace)
	w.user = w.cluster.ServiceAccount(w.t, w.namespace, "limited")
	w.apply("{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: global}, spec: {selfSigned: {}}}")
	w.certify("root", "issuerRef: {kind: ClusterIssuer, name: global}, commonName: root, isCA: true, privateKey: {algorithm: ECDSA}")
	w.operator = w.runEverywhere()
	w.barrier("local")
	w.awaitReadyMessage("Certificate", "root", "forbidden")
	w.awaitMetric(1, "signpost_certificates_unreadable_kinds")
	contains(w.t, w.operator.Get(w.t, "/api/v1/status"), "cannot read clusterissuers")

	w.apply(role, ", clusterissuers", w.namespace)
	w.issued("root", 1)
	w.awaitMetric(0, "signpost_certificates_unreadable_kinds")
}

func (w *world) keepsItsClusterNamespace() {
	const leaf = "issuerRef: {kind: ClusterIssuer, name: ca}, commonName: leaf, privateKey: {algorithm: ECDSA}"
	w.apply("{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: ca}, spec: {ca: {secretName: root}}}")
	w.certify("before", leaf)
	w.issued("before", 1)
	w.awaitReadyMessage("ClusterIssuer", "ca", "KeyPairVerified")
	w.apply("{apiVersion: v1, kind: Namespace, metadata: {name: cert-manager}}")
	w.operator.Restart(w.t)
	w.certify("after", leaf)
	lab.Must(w.t, w.issued("after", 1).CheckSignatureFrom(w.pair("root").Leaf))
}

func (w *world) recoversFromARestore() {
	var data string
	for arg := range strings.SplitSeq(lab.ReadFile(w.t, fmt.Sprintf("/proc/%d/cmdline", w.cluster.Etcd.PID())), "\x00") {
		if dir, found := strings.CutPrefix(arg, "--data-dir="); found {
			data = dir
		}
	}
	backup := filepath.Join(w.t.TempDir(), "backup")
	w.cluster.Etcd.Hang(w.t)
	lab.Must(w.t, os.CopyFS(backup, os.DirFS(data)))
	w.cluster.Etcd.Signal(w.t, syscall.SIGCONT)

	// All of this is lost, and takes the watches to versions that the restored cluster does not reach in this test.
	for range 300 {
		lab.Must(w.t, w.cluster.Client.Create(context.Background(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, GenerateName: "lost-"}}))
	}
	w.certify("lost", selfSignedSpec)
	w.issued("lost", 1)
	w.awaitMetric(1, "certmanager_certificate_ready_status", `name="lost"`)

	w.cluster.APIServer.Kill()
	w.cluster.Etcd.Kill()
	lab.Must(w.t, errors.Join(os.RemoveAll(data), os.Rename(backup, data)))
	w.cluster.Etcd.Restart(w.t)
	w.cluster.RestartAPIServer(w.t)
	w.certify("new", selfSignedSpec)
	w.issued("new", 1)
	w.remove("new", &corev1.Secret{})
	w.issued("new", 2)
	w.awaitMetric(0, "certmanager_certificate_ready_status", `name="lost"`)
}
