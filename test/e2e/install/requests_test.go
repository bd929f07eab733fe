package install

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/externalissuer"
)

// try runs kubectl as the user dev, and returns what it complains of.
func (r *release) try(t *testing.T, stdin string, args ...string) (complaint string) {
	command := r.Command("kubectl", append(args, "--as=dev")...)
	command.Stdin = stdin
	if result := lab.Exec(t, command); result.Code != 0 {
		return result.Stderr
	}
	return ""
}

func (r *release) wantAccepted(t *testing.T, stdin string, args ...string) {
	t.Helper()
	if complaint := r.try(t, stdin, args...); complaint != "" {
		t.Fatalf("kubectl %v: %s", args, complaint)
	}
}

func (r *release) wantRefused(t *testing.T, because, stdin string, args ...string) {
	t.Helper()
	if complaint := r.try(t, stdin, args...); !strings.Contains(complaint, because) {
		t.Errorf("kubectl %v: got %q, want a refusal with %q", args, complaint, because)
	}
}

func (r *release) field(t *testing.T, object, path string) string {
	t.Helper()
	return r.Kubectl(t, "get", object, "-o", "jsonpath={"+path+"}")
}

func (r *release) awaitField(t *testing.T, object, path, part string) {
	t.Helper()
	lab.Eventually(t, func() error {
		if got := r.field(t, object, path); !strings.Contains(got, part) {
			return fmt.Errorf("%s of %s is %s, want %q", path, object, got, part)
		}
		return nil
	})
}

func (r *release) certificateIn(t *testing.T, object, path string) *x509.Certificate {
	t.Helper()
	data, _ := base64.StdEncoding.DecodeString(r.field(t, object, path))
	block, _ := pem.Decode(data)
	if block == nil {
		t.Fatalf("%s of %s holds no PEM", path, object)
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	lab.Must(t, err)
	return certificate
}

func request(t *testing.T, name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: cert-manager.io/v1, kind: CertificateRequest, metadata: {name: %s, annotations: {cert-manager.io/a: b}}, spec: {request: %s, %s}}",
		name, lab.SigningRequest(t, name+".example.com"), spec)
}

func certificate(name, metadata, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: %s, %s}, spec: {secretName: %[1]s, dnsNames: [%[1]s.example.com], privateKey: {algorithm: ECDSA}, %[3]s}}",
		name, metadata, spec)
}

func decide(name, decision string) []string {
	return []string{"patch", "cr/" + name, "--subresource=status", "--type=merge",
		fmt.Sprintf(`--patch={"status": {"conditions": [{"type": %q, "status": "True", "reason": "Dev", "message": "dev says so"}]}}`, decision)}
}

var create = []string{"create", "-f", "-"}

func TestWhatBuildsOnCertManagerWorksWithTheChartsRightsAndPolicies(t *testing.T) {
	t.Parallel()
	r := newRelease(t, "--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true")
	r.StartControllerManager(t, "clusterrole-aggregation")
	r.install(t, `certificates: {enabled: true, copyFrom: [default],
  approveSigners: [issuers.cert-manager.io/*, authorities.issuer.example.com/main],
  issuerKinds: [{group: issuer.example.com, kind: Authority, resource: authorities, scope: Cluster}]}`)
	r.InstallCRDs(t) // waits until the chart's are served
	external := externalissuer.Start(t, r.Cluster)
	r.Apply(t, load(t, "requests.yaml"))
	r.start(t, "signpost")
	r.await(t, "default", "condition=Ready", "issuer/ca")
	ca := r.certificateIn(t, "secret/ca", `.data.tls\.crt`)
	lab.Eventually(t, func() error {
		dryRun := r.Command("kubectl", "create", "-f", "-", "--as=dev", "--dry-run=server", "-o", "jsonpath={.spec.username}")
		dryRun.Stdin = request(t, "probe", "issuerRef: {name: ca}")
		if got := lab.Exec(t, dryRun); got.Stdout != "dev" {
			return fmt.Errorf("the roles and policies are not in force yet: %+v", got)
		}
		return nil
	})

	t.Run("roles", func(t *testing.T) {
		for question, want := range map[string]string{
			"list certificates --as=viewer": "yes", "create certificates --as=viewer": "no", "delete issuers --as=dev": "yes",
			"patch certificates --subresource=status --as=dev": "yes", "list clusterissuers --as=dev": "no",
		} {
			if got := lab.Exec(t, r.Command("kubectl", strings.Fields("auth can-i "+question)...)).Stdout; strings.TrimSpace(got) != want {
				t.Errorf("%s: %s", question, got)
			}
		}
	})
	t.Run("a request that someone else makes", func(t *testing.T) {
		r.wantAccepted(t, request(t, "bare", "issuerRef: {name: ca}, duration: 24h, username: admin"), create...)
		r.await(t, "default", "condition=Ready", "cr/bare")
		leaf := r.certificateIn(t, "cr/bare", ".status.certificate")
		lab.Must(t, leaf.CheckSignatureFrom(r.certificateIn(t, "cr/bare", ".status.ca")))
		if hours, user := leaf.NotAfter.Sub(leaf.NotBefore).Hours(), r.field(t, "cr/bare", ".spec.username"); hours != 24 || user != "dev" {
			t.Errorf("it lives %v hours, and is from %s", hours, user)
		}
		r.wantAccepted(t, "", "patch", "cr/bare", "--type=merge", `--patch={"spec": {"duration": "24h0m0s", "isCA": false}}`)
		r.wantRefused(t, "cannot be changed", "", "patch", "cr/bare", "--type=merge", `--patch={"spec": {"isCA": true}}`)
		r.wantRefused(t, "annotations", "", "annotate", "cr/bare", "cert-manager.io/a-")
		r.wantRefused(t, "cannot be", "", decide("bare", "Denied")...)
	})
	t.Run("an external issuer", func(t *testing.T) {
		const authority = "issuerRef: {group: issuer.example.com, kind: Authority, name: main}"
		r.Apply(t, certificate("outside", "", authority)+"\n"+certificate("refused", "", authority))
		r.await(t, "default", "condition=Ready", "certificate/outside")
		secret, err := r.Clientset.CoreV1().Secrets("default").Get(t.Context(), "outside", metav1.GetOptions{})
		lab.Must(t, err)
		pair, err := tls.X509KeyPair(secret.Data["tls.crt"], secret.Data["tls.key"])
		lab.Must(t, err)
		lab.Must(t, pair.Leaf.CheckSignatureFrom(external.CA))
		r.awaitField(t, "cr/outside-1", ".spec.username", "system:serviceaccount:signpost:signpost")
		r.awaitField(t, "certificate/refused", ".status.conditions", "the sample issuer refuses this request")

		lab.Output(t, lab.SignpostCommand(t, []string{"KUBECONFIG=" + r.AdminKubeconfig}, "renew", "-n", "default", "outside"))
		r.await(t, "default", "jsonpath={.status.revision}=2", "certificate/outside")
		r.await(t, "default", "delete", "cr/outside-1")
	})
	t.Run("the right to approve", func(t *testing.T) {
		sample := func(name, issuer string) {
			r.Apply(t, certificate(name, "", "issuerRef: {group: issuer.example.com, kind: SampleIssuer, name: "+issuer+"}"))
			r.awaitField(t, "certificate/"+name, ".status.conditions", "add sampleissuers.issuer.example.com/* to")
		}
		sample("approved", "mine")
		sample("denied", "mine")
		sample("theirs", "theirs")
		r.wantRefused(t, "needs the verb approve", "", decide("theirs-1", "Approved")...)
		r.wantRefused(t, "needs the verb approve", "", decide("theirs-1", "Denied")...)
		r.wantAccepted(t, "", decide("approved-1", "Approved")...)
		r.wantAccepted(t, "", decide("denied-1", "Denied")...)
		r.await(t, "default", "condition=Ready", "certificate/approved")
		r.awaitField(t, "certificate/denied", ".status.conditions", "was denied: dev says so")
	})
	t.Run("a CertificateSigningRequest", func(t *testing.T) {
		ask := func(name string) {
			r.wantAccepted(t, fmt.Sprintf(`---
{apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: %s},
  spec: {signerName: issuers.cert-manager.io/default.ca, usages: [digital signature, client auth], expirationSeconds: 7200, request: %s}}`, name, lab.SigningRequest(t, "node")), create...)
		}
		ask("stranger")
		r.Kubectl(t, "certificate", "approve", "stranger")
		r.awaitField(t, "csr/stranger", ".status.conditions", "DeniedReference")
		r.Apply(t, `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reference}, rules: [{apiGroups: [cert-manager.io], resources: [signers], resourceNames: [ca], verbs: [reference]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reference}, roleRef: {kind: Role, name: reference}, subjects: [{kind: User, name: dev}]}`)
		r.AwaitRBAC(t)
		ask("unapproved")
		ask("member")
		r.Kubectl(t, "certificate", "approve", "member")
		r.await(t, "default", "jsonpath={.status.certificate}", "csr/member")
		leaf := r.certificateIn(t, "csr/member", ".status.certificate")
		lab.Must(t, leaf.CheckSignatureFrom(ca))
		if early := r.field(t, "csr/unapproved", ".status.certificate"); early != "" || leaf.NotAfter.Sub(leaf.NotBefore).Hours() != 2 {
			t.Errorf("the unapproved one has %q, and the other lives until %s", early, leaf.NotAfter)
		}
	})
	t.Run("copies", func(t *testing.T) { r.checkCopies(t) })
	t.Run("identity without the mutating policy", func(t *testing.T) {
		r.Kubectl(t, "delete", "mutatingadmissionpolicybinding", "--all")
		for _, forged := range []string{"username: admin", "groups: ['system:masters']", "uid: '1'", "extra: {a: [b]}"} {
			lab.Eventually(t, func() error {
				if got := r.try(t, request(t, "forged", "issuerRef: {name: ca}, "+forged), "create", "-f", "-", "--dry-run=server"); !strings.Contains(got, "must each be empty") {
					return fmt.Errorf("%s got %q", forged, got)
				}
				return nil
			})
		}
		r.wantAccepted(t, request(t, "honest", "issuerRef: {name: ca}, username: dev"), create...)
	})
	r.checkNothingForbidden(t)
}

func (r *release) checkCopies(t *testing.T) {
	awaitCopy := func(namespace string) {
		t.Helper()
		lab.Eventually(t, func() error {
			source, err := r.Clientset.CoreV1().Secrets("default").Get(t.Context(), "wild", metav1.GetOptions{})
			lab.Must(t, err)
			copied, err := r.Clientset.CoreV1().Secrets(namespace).Get(t.Context(), "wild", metav1.GetOptions{})
			if err != nil || fmt.Sprint(copied.Data) != fmt.Sprint(source.Data) {
				return fmt.Errorf("%s has no current copy: %v", namespace, err)
			}
			return nil
		})
	}
	wild := func(to string) string {
		return certificate("wild", fmt.Sprintf("annotations: {signpost.dev/copy-to: %q}", to), "issuerRef: {name: ca}")
	}
	early, taken := r.Namespace(t), r.Namespace(t)
	r.ApplyIn(t, taken, "---\n{apiVersion: v1, kind: Secret, metadata: {name: wild}, stringData: {tls.key: theirs}}")
	r.Apply(t, wild("*"))
	r.await(t, "default", "condition=Ready", "certificate/wild")
	awaitCopy(early)
	late := r.Namespace(t)
	awaitCopy(late)
	r.Kubectl(t, "delete", "secret/wild", "-n", late)
	awaitCopy(late)
	lab.Output(t, lab.SignpostCommand(t, []string{"KUBECONFIG=" + r.AdminKubeconfig}, "renew", "-n", "default", "wild"))
	r.await(t, "default", "jsonpath={.status.revision}=2", "certificate/wild")
	awaitCopy(early)
	r.AwaitEvent(t, "default", "wild", "NotCopied", taken, "not a copy")
	if got := r.Kubectl(t, "get", "secret/wild", "-n", taken, "-o", "jsonpath={.data}"); got != `{"tls.key":"dGhlaXJz"}` {
		t.Errorf("someone else's Secret has become %s", got)
	}

	r.Apply(t, wild(late))
	r.AwaitEvent(t, "default", "wild", "CopyLeft", early+"/wild")
	awaitCopy(early)
	r.ApplyIn(t, early, certificate("tenant", `annotations: {signpost.dev/copy-to: "*"}`, "issuerRef: {name: none}"))
	r.AwaitEvent(t, early, "tenant", "NotCopied", "--copy-from="+early)
}
