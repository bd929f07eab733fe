package health

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/test/lab"
)

func TestACertificateThatWillNotRenewIsAProblemEverywhere(t *testing.T) {
	t.Parallel()
	in := onBuiltIn(t)
	in.apply(selfSigned, issuer("doomed", "selfSigned: {}"), issuedSecret(t, "ca", 1, true), issuer("ca", "ca: {secretName: ca}"),
		certificate("orphan", "doomed"), certificate("frozen", "self"), certificate("leaf", "ca", "duration: 24h"))
	in.start()
	in.awaitWell(0, 3)
	in.says("explain certificate orphan --exit-code", 0, "NAMESPACE/orphan Ready", "Issuer ok Issuer/doomed", "Nothing to do: the certificate is valid")
	in.says("explain NAMESPACE/absent", 1, "knows no Certificate")

	in.Cluster.Delete(t, in.Namespace, "---\n"+issuer("doomed", "")+"\n---\n"+secret("ca", ""))
	in.apply("{apiVersion: v1, kind: Secret, metadata: {name: frozen}, immutable: true}", issuer("unused", "ca: {secretName: absent}"), ingress("typo", "cert-manager.io/clusterissuer: x"))
	causes := []string{
		"Certificate NAMESPACE/orphan: IssuerNotFound: it will not be renewed", "Certificate NAMESPACE/frozen: SecretUnwritable: it will not be renewed",
		"Certificate NAMESPACE/leaf: IssuerNotReady: it will not be renewed", "Issuer NAMESPACE/unused: ErrGetKeyPair",
		"Ingress NAMESPACE/typo: BadConfig: the annotation cert-manager.io/clusterissuer has no effect",
	}
	in.says("status --exit-code", 3, append(causes, "6 problems")...)
	in.says("doctor", 3, append(causes, "→ create the issuer")...)
	in.says("explain NAMESPACE/leaf --exit-code", 3, "Issuer broken Issuer/ca: ErrGetKeyPair", "Secret ok leaf expires in")
}

func TestSecretsThatCannotBeReadAreAProblem(t *testing.T) {
	t.Parallel()
	in := onBuiltIn(t)
	in.apply(selfSigned, certificate("web", "self"))
	in.start()
	in.awaitWell(0, 1)
	in.runAs(`{apiGroups: [cert-manager.io], resources: ["*"], verbs: ["*"]}, {apiGroups: [""], resources: [events, services], verbs: ["*"]}`)
	in.start()
	const cause = "Certificate NAMESPACE/web: SecretUnavailable: it will not be renewed"
	in.says("status --exit-code", 3, cause)
	in.says("doctor", 3, cause)
}

func TestDoctorFindsACAARecordThatForbidsTheCA(t *testing.T) {
	t.Parallel()
	in, bind := onBIND(t)
	ca := lab.Pebble(t, bind.Addr)
	in.apply(issuer("acme", fmt.Sprintf("acme: {server: %q, caBundle: %s, privateKeySecretRef: {name: account}}", ca.Directory, base64.StdEncoding.EncodeToString([]byte(ca.Bundle)))),
		certificate("web", "acme"))
	in.start("--allow=" + in.Namespace + "=web.example.com")
	in.awaitWell(0, 1)
	bind.Add(t, `example.com 300 CAA 0 issue "other.example.net"`)
	in.says("doctor", 3, "failure CAA Certificate NAMESPACE/web, for web.example.com: the CAA record at example.com forbids", `example.com. CAA 0 issue "pebble.letsencrypt.org"`)
	bind.Add(t, `web.example.com 300 CAA 0 issue "pebble.letsencrypt.org"`)
	in.says("doctor", 0, "ok CAA")
}

func TestAWebhookThatCertManagerLeftBehindIsNamed(t *testing.T) {
	t.Parallel()
	in := onBuiltIn(t)
	in.apply(selfSigned, deadWebhook(t, "webhook.cert-manager.io", "cert-manager.io", ""))
	in.start()
	in.says("doctor", 3, "failure certificates WebhookLeftBehind", "kubectl delete validatingwebhookconfiguration")
	in.apply(ingress("web", "cert-manager.io/issuer: self"))
	in.Warning("web", "WebhookLeftBehind", "webhook.cert-manager.io")
	in.says("status --exit-code", 3, "Ingress NAMESPACE/web: WebhookLeftBehind")
	in.Cluster.Delete(t, "", "---\n"+strings.ReplaceAll(deadWebhook(t, "webhook.cert-manager.io", "cert-manager.io", ""), "NAMESPACE", in.Namespace))
	in.awaitWell(0, 1)
}

// A chart's objects are created in an order that has each wait for the next.
func TestAChartThatSettlesLeavesNoWarning(t *testing.T) {
	t.Parallel()
	in := onBuiltIn(t)
	in.start()
	began := time.Now()
	in.apply(asksForCA(in.Namespace, "webhook"), certificate("webhook", "ca", "duration: 24h"))
	in.awaitProblem("IssuerNotFound", "/webhook")
	in.apply(issuer("ca", "ca: {secretName: root}"), certificate("root", "self", "isCA: true"))
	in.awaitProblem("ErrGetKeyPair", "/ca")
	in.apply(selfSigned)
	in.awaitWell(0, 2)
	took := time.Since(began)

	// This one never settles. Once its event is there, any of the others' would be too.
	in.apply(certificate("lost", "absent"))
	in.Warning("lost", "IssuerNotFound")
	events, err := in.Cluster.Clientset.CoreV1().Events(in.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "type=Warning"})
	lab.Must(t, err)
	for _, e := range append(events.Items, in.Cluster.Events(t, "default", in.Namespace)...) {
		// On a loaded machine a wait may outlast the grace, and then its event is right. Event times are cut to seconds.
		if e.InvolvedObject.Name != "lost" && (took < problem.Grace || e.FirstTimestamp.Sub(began) < problem.Grace-time.Second) {
			t.Errorf("after %s, %s has the warning %s: %s", took, e.InvolvedObject.Name, e.Reason, e.Message)
		}
	}
}
