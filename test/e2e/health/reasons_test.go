package health

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/status/view"
	"github.com/signpost-dev/signpost/test/e2e/site"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

// Every reason in docs/reference/reasons.md needs a row in raised, or a place in one of the three lists below it.

// row raises a reason. The manifests of all rows are applied at the start, and the rest happens row by row.
type row struct {
	reason string
	// object is the name of the object that must have the event; empty for any. It is noObject for the provider that flags describe.
	object    string
	manifests []string
	// flags restart the operator with them.
	flags []string
	do    func()
}

const theAddress, noObject = "IPv", "default"

func on(object, reason string, manifests ...string) row {
	return row{reason: reason, object: object, manifests: manifests}
}

func (r row) after(do func()) row {
	r.do = do
	return r
}

func (r row) with(flags ...string) row {
	r.flags = flags
	return r
}

// world is what rows act on. While the rows are only being listed, it has nothing but t.
type world struct {
	*install
	cf     *cloudflare.Server
	echoes []*lab.EchoServer
}

func (w *world) echo(answers ...string) func() {
	return func() {
		for i, answer := range answers {
			w.echoes[i].Set(answer)
		}
	}
}

func (w *world) add(name, kind, content string) func() {
	return func() { w.cf.Add(w.t, cloudflare.Record{Name: site.Host(name), Type: kind, Content: content, TTL: 1}) }
}

func raised(w *world) []row {
	t := w.t
	closed := lab.FreeAddr(t)
	provider := func(name, spec string) string {
		return fmt.Sprintf("{apiVersion: signpost.dev/v1alpha1, kind: DNSProvider, metadata: {name: %s}, spec: {zones: [%[1]s.example.org], %s}}", name, spec)
	}
	rfc2136 := func(name, secret string) string {
		return provider(name, fmt.Sprintf("rfc2136: {server: %q, tsig: {keyName: key, secretRef: {name: %s, key: value}}}", closed, secret))
	}
	request := func(name, issuer, text, annotations string) string {
		return fmt.Sprintf("{apiVersion: cert-manager.io/v1, kind: CertificateRequest, metadata: {name: %s, annotations: {%s}}, spec: {issuerRef: {name: %s}, request: %q}}", name, annotations, issuer, text)
	}
	labelled := func(name, label string) string {
		return strings.Replace(ingress(name, "cert-manager.io/issuer: self"), "annotations:", "labels: {"+label+"}, annotations:", 1)
	}
	csr := lab.SigningRequest(t, site.Host("asked"))
	return []row{
		on("bad-ttl", "InvalidAnnotation", service("bad-ttl", "192.0.2.1", "ttl=soon")),
		on("misspelt", "UnknownAnnotation", service("misspelt", "192.0.2.1", "tll=60")),
		on("two-minds", "AnnotationConflict", service("two-minds", "192.0.2.1", "ttl=60", "external-dns.alpha.kubernetes.io/ttl=120")),
		on("bad-endpoint", "InvalidSpec", "{apiVersion: externaldns.k8s.io/v1alpha1, kind: DNSEndpoint, metadata: {name: bad-endpoint}, spec: {endpoints: [{dnsName: a..b, targets: [192.0.2.1]}]}}"),
		on("nameless", "NoNames", site.ServiceManifest("nameless", "publish=true")),
		on("abroad", "NoZone", service("abroad", "192.0.2.1", "hostname=a.example.edu")),
		on("reserved", "NotAllowed", service("reserved", "192.0.2.1", "hostname=_signpost.example.com")),
		on("no-address", "WaitingForTarget", ingress("no-address", `signpost.dev/publish: "true"`)),
		on("loser", "Conflict", service("holder", "192.0.2.1"), service("loser", "a.example.net", "hostname=holder.example.com")),
		on("loop", "CNAMELoop", service("loop", site.Host("loop-2")), service("loop-2", site.Host("loop"))),
		on("unchecked", "NotChecked", service("unchecked", "192.0.2.1", "check=tcp:443")),
		on("lan", "PrivateAddress", service("lan", "192.168.1.2")),
		on("inactive", "ZoneInactive", service("inactive", "192.0.2.1", "hostname=a.example.net")),
		on("below", "Shadowed", service("below", "192.0.2.1", "hostname=app.team.example.com")).after(w.add("team", "NS", "ns.example.org")),
		on("drifts", "DriftRemoved", service("drifts", "192.0.2.1")).after(func() {
			w.cf.Edit(t, site.Host("drifts"), func(r *cloudflare.Record) { r.Content = "192.0.2.99" })
		}),

		on("down", "ProviderError", secret("tsig", "value: c2VjcmV0"), rfc2136("down", "tsig")),
		on("no-secret", "SecretUnavailable", rfc2136("no-secret", "absent")),
		on("bad-key", "InvalidProvider", secret("not-base64", `value: "?"`), rfc2136("bad-key", "not-base64")),
		on(theAddress, "AddressNotAgreed", service("home", "public-ip")).after(w.echo("203.0.113.1", "203.0.113.2", "203.0.113.3")),
		on(theAddress, "AddressSourcesFailed").after(w.echo("", "", "")),

		on("typo", "BadConfig", selfSigned, ingress("typo", "cert-manager.io/clusterissuer: self")),
		on("orphan", "IssuerNotFound", certificate("orphan", "absent")),
		on("no-pair", "ErrGetKeyPair", issuer("no-pair", "ca: {secretName: absent}")),
		on("waits", "IssuerNotReady", certificate("waits", "no-pair")),
		on("bad-pair", "ErrInvalidKeyPair", secret("junk", "tls.crt: junk, tls.key: junk"), issuer("bad-pair", "ca: {secretName: junk}")),
		on("no-ca", "ErrRegisterACMEAccount", issuer("no-ca", fmt.Sprintf(`acme: {server: "https://%s/", privateKeySecretRef: {name: account}}`, closed))),
		on("no-vault", "VaultError", issuer("no-vault", fmt.Sprintf(`vault: {server: "https://%s", path: pki/sign/a, auth: {tokenSecretRef: {name: tsig, key: value}}}`, closed))),
		on("bad-bundle", "InvalidConfig", issuer("bad-bundle", fmt.Sprintf(`acme: {server: "https://%s/", caBundle: anVuaw==, privateKeySecretRef: {name: account-2}}`, closed))),
		on("venafi", "Unsupported", issuer("venafi", "venafi: {}")),
		on("odd-field", "IgnoredField", issuer("odd-field", "selfSigned: {crl: a}")),
		on("no-subject", "EmptySubject", certificateWith("no-subject", "secretName: no-subject, dnsNames: [a.svc], issuerRef: {name: self}, privateKey: {algorithm: ECDSA}")),
		on("too-early", "NotAsRequested", certificate("too-early", "self", "duration: 24h, renewBefore: 2400h")),
		on("expired", "Expired", issuedSecret(t, "expired", 100, false), certificate("expired", "absent")),
		on("second", "SecretInUse", certificate("first", "self"), certificateWith("second", "secretName: first, commonName: a, issuerRef: {name: self}")),
		on("frozen", "SecretUnwritable", "{apiVersion: v1, kind: Secret, metadata: {name: frozen}, immutable: true}", certificate("frozen", "self")),
		on("locked", "CannotRegenerateKey", secret("locked", "tls.key: junk"), certificateWith("locked", "secretName: locked, commonName: a, issuerRef: {name: self}, privateKey: {rotationPolicy: Never}")),
		on("outlives", "CAExpires", issuedSecret(t, "old-ca", 80, true), issuer("old-ca", "ca: {secretName: old-ca}"), certificate("outlives", "old-ca")),
		on("not-copied", "NotCopied", strings.Replace(certificate("not-copied", "self"), "}, spec", ", annotations: {signpost.dev/copy-to: default}}, spec", 1)),
		on("junk-request", "InvalidRequest", request("junk-request", "self", "anVuaw==", "")),
		on("keyless", "SecretNotFound", request("keyless", "self", csr, "cert-manager.io/private-key-secret-name: absent")),
		on("junk-key", "ErrorParsingKey", request("junk-key", "self", csr, "cert-manager.io/private-key-secret-name: junk")),
		on("wants-ca", "CANotInjected", asksForCA("wants-ca", "absent")),
		on("left-behind", "WebhookLeftBehind", deadWebhook(t, "webhook.cert-manager.io", "hook: old")).after(func() { w.apply(labelled("left-behind", "hook: old")) }),
		on("refused", "CertificateNotWritten", deadWebhook(t, "policy.example.com", "hook: other")).after(func() { w.apply(labelled("refused", "hook: other")) }),

		on("bad-template", "InvalidTemplate", "{apiVersion: sample.oudishen.net/v1alpha1, kind: PodSet, metadata: {name: bad-template}, spec: {template: {spec: {oops: 1, containers: [{name: c, image: i}]}}}}"),
		on("greedy", "DeploymentNotOwned", `{apiVersion: apps/v1, kind: Deployment, metadata: {name: taken},
 spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}}`,
			"{apiVersion: mygroup.k8s.io/v1beta1, kind: MyKind, metadata: {name: greedy}, spec: {deploymentName: taken}}"),
		on("external", "RequestUnanswered", certificateWith("external", "secretName: external, commonName: a, privateKey: {algorithm: ECDSA}, issuerRef: {name: pca, kind: PCA, group: example.com}")),

		on("wants-ca", "CAInjectionOff").with("--ca-injection=false", "--fqdn-template={{.Nope}}", "--public-ip-family=ipv6", "--public-ip-source=fixed:203.0.113.7"),
		on("nameless", "TemplateFailed"),
		on(theAddress, "NoAddressSource"),
		on("first", "CertManagerRunning").after(func() {
			w.apply("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: cert-manager-controller}, spec: {holderIdentity: it, leaseDurationSeconds: 3600}}")
		}).with("--max-names-per-namespace=1"),
		on("", "LimitExceeded"),
		on(noObject, "DeletionsHeld").with("--label-filter=matches=nothing"),
		on(noObject, "AccessDenied").after(func() { w.cf.SetFaults(cloudflare.Faults{Revoked: true}) }),
	}
}

// noProblem are reasons of success or progress, and those that only say why a new certificate is needed. What stops that one is the problem.
var noProblem = strings.Fields(`Published Pending DryRun Connecting ProviderReady AddressConfirmed AddressNotNeeded AddressPending
	Ready Issued Renewing ManuallyTriggered IsReady KeyPairVerified ACMEAccountRegistered VaultVerified CreateCertificate UpdateCertificate DeleteCertificate
	DoesNotExist MissingData InvalidKeyPair SecretMismatch IncorrectIssuer RequestChanged InvalidChain
	Created Deleted Scaled TemplateUpdated PodsReady WaitingForPods`)

// raisedElsewhere are reasons that take a set-up which another package has. Its tests look at the object, and not at the status.
var raisedElsewhere = map[string]string{
	"test/e2e/certs": `CannotSign ChallengeHidesWildcard ChallengeRetried ChallengeUnconfirmed CleanupFailed Denied Failed InvalidSolver IssuedTooOften
		NameLeftOut NoSolver OldKeyKept RateLimited UnusedSolverSetting`,
	"test/e2e/install":          "CopyLeft DeniedReference",
	"test/e2e/sources":          "RouteNotAttached SourceUnreadable",
	"test/e2e/failover":         "CheckFailed FallbackInUse",
	"internal/dns/engine":       "CheckNeverPassed ChecksSuspended FallbackUnusable NoHealthyTarget",
	"test/e2e/faults":           "DuplicateOwner",
	"test/e2e/ddns":             "RecordRefused",
	"test/e2e/workloads":        "PodsKeepFinishing WriteRefused",
	"internal/publish/publicip": "CarrierNAT",
}

// notRaised are reasons that no test is known to raise by name.
var notRaised = strings.Fields("CannotRequest IngressNotFound InvalidCertificate NoGateway NoOwner NoSolverAddress NotApproved RolloutStalled ServiceUnavailable WriteFailed")

func TestEveryReasonInTheReferenceHasARowAndARemedy(t *testing.T) {
	t.Parallel()
	problems := append(view.Each(raised(&world{install: &install{t: t}}), func(r row) string { return r.reason }), notRaised...)
	for dir, reasons := range raisedElsewhere {
		files, _ := filepath.Glob(filepath.Join(lab.Path(t, dir), "*_test.go")) // The pattern is valid.
		source := strings.Join(view.Each(files, func(file string) string { return lab.ReadFile(t, file) }), "")
		for reason := range strings.FieldsSeq(reasons) {
			if problems = append(problems, reason); !regexp.MustCompile(`("|\bReason)` + reason + `\b`).MatchString(source) {
				t.Errorf("no test in %s mentions %s", dir, reason)
			}
		}
	}
	var reference []string
	for _, match := range regexp.MustCompile("(?m)^\\| `(\\w+)`").FindAllStringSubmatch(lab.ReadFile(t, lab.Path(t, "docs", "reference", "reasons.md")), -1) {
		reason := match[1]
		if reference = append(reference, reason); slices.Contains(noProblem, reason) {
			continue
		}
		if !slices.Contains(problems, reason) {
			t.Errorf("the reason %s has no row in test/e2e/health/reasons_test.go", reason)
		}
		if problem.RemedyFor(reason) == "" {
			t.Errorf("the reason %s has no remedy in internal/base/problem/reasons.go", reason)
		}
	}
	for _, reason := range slices.Concat(problems, noProblem, view.Each(problem.Classes(), func(c problem.Class) string { return c.Reason })) {
		if !slices.Contains(reference, reason) {
			t.Errorf("the reference has no reason %s", reason)
		}
	}
}

// It has a cluster to itself, since every operator would pick up its DNSProviders.
func TestEachReasonIsInTheStatusOnItsObjectAndInAMetricWithAnAlert(t *testing.T) {
	t.Parallel()
	c, cf := cluster.New(t), cloudflare.Start(t, site.Zone, "example.net")
	c.InstallCRDs(t)
	cf.SetStatus("example.net", "pending", "full")
	cf.SetFaults(cloudflare.Faults{Quota: 1 << 20})
	w := &world{install: newInstall(t, c, site.Backend{Env: cf.Env(), DNS: cf.DNS}), cf: cf}
	flags := []string{"--enable=workloads", "--resync-interval=1s", "--public-ip-interval=250ms"}
	var sources []string
	for range 3 {
		w.echoes = append(w.echoes, lab.Echo(t, "203.0.113.7"))
		sources = append(sources, "--public-ip-source="+w.echoes[len(w.echoes)-1].URL)
	}
	rows := raised(w)
	for _, r := range rows {
		w.apply(r.manifests...)
	}
	w.start(slices.Concat(flags, sources)...)
	alerts := lab.ReadFile(t, lab.Path(t, "deploy", "chart", "files", "alerts.yaml"))

	for _, r := range rows {
		if r.do != nil {
			r.do()
		}
		if r.flags != nil {
			w.start(slices.Concat(flags, r.flags)...)
		}
		t.Run(r.reason, func(t *testing.T) {
			w.t = t
			p := w.awaitProblem(r.reason, r.object)
			if p.Message == "" || p.Remedy == "" {
				t.Errorf("the problem is %+v", p)
			}
			w.awaitOnObject(r, p)
			severity := fmt.Sprintf("severity=%q", p.Severity)
			if w.operator.Metric(t, "signpost_problems", fmt.Sprintf("reason=%q", r.reason), severity) < 1 {
				t.Error("no metric counts it")
			}
			if !strings.Contains(alerts, "expr: max by (reason) (signpost_problems{"+severity+"}) > 0") {
				t.Errorf("no alert covers %s", severity)
			}
		})
		w.t = t
	}
}

// awaitOnObject waits for the event, or for the condition where that is all there is.
func (w *world) awaitOnObject(r row, p problem.Problem) {
	condition := func(args ...string) {
		lab.Eventually(w.t, func() error {
			if got := w.Cluster.Kubectl(w.t, append(args, "--namespace="+w.Namespace, "-o=jsonpath={.status.conditions[*].reason}")...); !strings.Contains(got, r.reason) {
				return fmt.Errorf("the conditions have the reasons %s", got)
			}
			return nil
		})
	}
	_, object, _ := strings.Cut(p.Object, " ")
	namespace, name, namespaced := strings.Cut(object, "/")
	switch {
	case r.object == noObject:
	case r.object == theAddress:
		condition("get", "publicaddress/default")
	case r.reason == "Expired":
		condition("get", "certificate/"+name)
	case namespaced:
		w.Cluster.AwaitEvent(w.t, namespace, name, r.reason)
	default:
		w.Cluster.AwaitEvent(w.t, "default", p.Name, r.reason)
	}
}
