// Package health tests that status, explain, doctor, events, metrics and the page tell the truth, through the built binary.
package health

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/status/view"
	"github.com/signpost-dev/signpost/test/e2e/site"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

// The package has a network of its own, since HTTP-01 needs an address that is not loopback.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // The tests mostly wait. The command line, parsed later, still wins.
	lab.Isolated(m)
}

// sharedCluster has only the CRDs of certificates. Without that of PublicAddress, no test inherits another's address.
var sharedCluster = lab.Shared(func(t lab.T) *cluster.Cluster {
	c := cluster.New(t)
	var crds []string
	for _, plural := range []string{"certificates", "certificaterequests", "issuers", "clusterissuers"} {
		crds = append(crds, lab.Path(t, "deploy", "crds", "cert-manager.io_"+plural+".yaml"))
	}
	c.InstallCRDs(t, crds...)
	return c
})

// install is a site with its running operator.
type install struct {
	*site.Site
	operator *lab.Operator
	t        *testing.T
}

func onBIND(t *testing.T) (*install, *lab.NameServer) {
	bind := lab.BIND(t, site.Zone)
	return newInstall(t, sharedCluster(t), site.Backend{Env: bind.Env(), Flags: bind.Flags(), DNS: bind.Addr}), bind
}

func onBuiltIn(t *testing.T) *install {
	address := lab.FreeAddr(t)
	return newInstall(t, sharedCluster(t), site.Backend{Flags: []string{"--provider=builtin", "--zone=" + site.Zone, "--builtin-address=" + address}, DNS: address})
}

func newInstall(t *testing.T, c *cluster.Cluster, b site.Backend) *install {
	return &install{Site: site.New(t, c, b), t: t}
}

func onCloudflare(t *testing.T, c *cluster.Cluster, otherZones ...string) (*install, *cloudflare.Server) {
	cf := cloudflare.Start(t, append([]string{site.Zone}, otherZones...)...)
	return newInstall(t, c, site.Backend{Env: cf.Env(), DNS: cf.DNS}), cf
}

// start runs the operator, in place of one that is running, and waits until it is ready.
func (in *install) start(flags ...string) {
	in.launch(flags...)
	in.operator.AwaitReady(in.t)
}

// launch is start without the wait. The operator asks no name server but the site's.
func (in *install) launch(flags ...string) {
	if in.operator != nil {
		in.operator.Stop(in.t)
	}
	in.operator = in.Run(append([]string{"--owner=home", "--enable=certificates", "--cluster-resource-namespace=" + in.Namespace, "--http01-address=",
		"--dns01-recursive-nameservers=" + in.DNS, "--dns01-recursive-nameservers-only"}, flags...)...)
}

// apply puts the site's namespace in place of NAMESPACE.
func (in *install) apply(manifests ...string) {
	in.t.Helper()
	// Without a first separator, a manifest that starts with a brace would be read as JSON.
	in.Cluster.ApplyIn(in.t, in.Namespace, strings.ReplaceAll("---\n"+strings.Join(manifests, "\n---\n"), "NAMESPACE", in.Namespace))
}

// says waits until a command exits with the code, and its output has each text, however it is spaced. It returns that output.
func (in *install) says(command string, code int, texts ...string) (output string) {
	in.t.Helper()
	lab.Eventually(in.t, func() error {
		r := lab.Exec(in.t, lab.SignpostCommand(in.t, nil, append(strings.Fields(strings.ReplaceAll(command, "NAMESPACE", in.Namespace)), "--server="+in.operator.URL)...))
		output = strings.ReplaceAll(strings.Join(strings.Fields(r.Stdout+r.Stderr), " "), in.Namespace, "NAMESPACE")
		if missing := slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return strings.Contains(output, text) }); r.Code != code || len(missing) > 0 {
			time.Sleep(time.Second) // Each try starts a process.
			return fmt.Errorf("%s: exit code %d, want %d; missing %q in:\n%s%s", command, r.Code, code, missing, r.Stdout, r.Stderr)
		}
		return nil
	})
	return output
}

// awaitStatus waits until the status passes a check.
func (in *install) awaitStatus(passes func(view.Status) bool) (s view.Status) {
	in.t.Helper()
	lab.Eventually(in.t, func() error {
		s = view.Status{}
		if err := json.Unmarshal([]byte(in.operator.Get(in.t, "/api/v1/status")), &s); err != nil || passes(s) {
			return err
		}
		return fmt.Errorf("the names are %v, and the problems %s", s.Counts, describe(s.ProblemList))
	})
	return s
}

// awaitProblem waits for a problem with the reason whose subject has the text.
func (in *install) awaitProblem(reason, subject string) problem.Problem {
	in.t.Helper()
	fits := func(p problem.Problem) bool {
		return p.Reason == reason && strings.Contains(p.Subject(), subject) && !p.Since.IsZero()
	}
	all := in.awaitStatus(func(s view.Status) bool { return slices.ContainsFunc(s.ProblemList, fits) }).ProblemList
	return all[slices.IndexFunc(all, fits)]
}

// awaitWell waits until there is no problem, with that many names published and certificates ready.
func (in *install) awaitWell(names, certificates int) {
	in.t.Helper()
	in.awaitStatus(func(s view.Status) bool {
		return s.Problems == 0 && s.Counts[view.Published] == names && countReady(s) == certificates
	})
}

func countReady(s view.Status) (n int) {
	for _, c := range s.Certificates {
		if view.CertificateState(c) == "Ready" {
			n++
		}
	}
	return n
}

func service(name, target string, annotations ...string) string {
	return site.ServiceManifest(name, append([]string{"hostname=" + site.Host(name), "target=" + target}, annotations...)...)
}

func ingress(name, annotations string) string {
	return fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %[1]s, annotations: {%[3]s}},
 spec: {rules: [{host: %[2]s}], tls: [{hosts: [%[2]s], secretName: %[1]s-tls}]}}`, name, site.Host(name), annotations)
}

func issuer(name, spec string) string {
	return fmt.Sprintf("{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: %s}, spec: {%s}}", name, spec)
}

var selfSigned = issuer("self", "selfSigned: {}")

// certificate is for the Host of its name, which is also that of its Secret.
func certificate(name, issuer string, fields ...string) string {
	return certificateWith(name, fmt.Sprintf("secretName: %s, commonName: %s, dnsNames: [%[2]s], issuerRef: {name: %s}, privateKey: {algorithm: ECDSA}, %s",
		name, site.Host(name), issuer, strings.Join(fields, ", ")))
}

func certificateWith(name, spec string) string {
	return fmt.Sprintf("{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: %s}, spec: {%s}}", name, spec)
}

func secret(name, data string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {%s}}", name, data)
}

// issuedSecret holds a self-signed certificate for the Host of its name, issued that many days ago for 90 days.
func issuedSecret(t *testing.T, name string, daysAgo int, isCA bool) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	lab.Must(t, err)
	issued := time.Now().AddDate(0, 0, -daysAgo)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: site.Host(name)}, DNSNames: []string{site.Host(name)}, NotBefore: issued, NotAfter: issued.AddDate(0, 0, 90),
		BasicConstraintsValid: true, IsCA: isCA}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	lab.Must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	lab.Must(t, err)
	chain := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	return secret(name, fmt.Sprintf("tls.crt: %q, ca.crt: %[1]q, tls.key: %q", chain, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
}

// deadWebhook is called for the namespace's objects of an API group that have a label, or for all of them, and nothing answers it.
func deadWebhook(t *testing.T, name, group, label string) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NAMESPACE-%[1]s},
 webhooks: [{name: %[1]s, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: "https://%[2]s/"},
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}, objectSelector: {matchLabels: {%[3]s}},
  rules: [{apiGroups: [%[4]q], apiVersions: [v1], operations: [CREATE, UPDATE], resources: ["*/*"]}]}]}`, name, lab.FreeAddr(t), label, group)
}

// asksForCA is a webhook configuration that is never called, and wants the CA of a Certificate.
func asksForCA(name, certificate string) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration,
 metadata: {name: %s, annotations: {cert-manager.io/inject-ca-from: NAMESPACE/%s}},
 webhooks: [{name: hook.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1/"}}]}`, name, certificate)
}

// runAs has the operator start with only these RBAC rules, in its namespace.
func (in *install) runAs(rules string) {
	in.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: limited}, rules: [`+rules+`]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: limited},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: limited}, subjects: [{kind: ServiceAccount, name: limited}]}`)
	in.Kubeconfig = in.Cluster.ServiceAccount(in.t, in.Namespace, "limited").Kubeconfig
}
