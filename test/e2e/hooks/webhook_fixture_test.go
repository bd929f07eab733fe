package hooks_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/signpost-dev/signpost/test/lab"
)

var lastAddress atomic.Int32

// newLoopbackAddress returns an address on which no other test listens.
func newLoopbackAddress() string { return fmt.Sprintf("127.1.0.%d", lastAddress.Add(1)) }

// routeService leads a Service to an address. There is no kube-proxy here, but the API server follows an ExternalName by itself.
func (r *fixture) routeService(name, address string) {
	r.apply(fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {type: ExternalName, externalName: %s}}", name, address))
}

// writeCertificate puts a new self-signed certificate for a Service into dir, with the file names of a TLS Secret.
func (r *fixture) writeCertificate(dir, service string) {
	lab.Output(r.t, lab.Command{Name: "openssl", Dir: dir, Args: []string{
		"req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "1", "-subj", "/CN=hooks",
		"-addext", "subjectAltName=DNS:" + service + "." + r.ns + ".svc", "-keyout", "tls.key", "-out", "tls.crt",
	}})
	lab.WriteFile(r.t, dir, "ca.crt", lab.ReadFile(r.t, filepath.Join(dir, "tls.crt")))
}

// webhookServer is a process that serves webhooks behind the Service "webhook".
type webhookServer struct {
	*lab.Operator
	address, certDir string
}

// startWebhooks makes a certificate and routes the Service to the new process, unless certDir has a certificate already.
func (r *fixture) startWebhooks(certDir string, args ...string) webhookServer {
	s := webhookServer{address: newLoopbackAddress(), certDir: certDir}
	if certDir == "" {
		s.certDir = r.t.TempDir()
		r.writeCertificate(s.certDir, "webhook")
		r.routeService("webhook", s.address)
	}
	s.Operator = r.startWith([]string{"POD_NAMESPACE=" + r.ns}, append(args,
		"--webhook-address="+s.address+":443", "--webhook-cert-dir="+s.certDir, "--webhook-service=webhook", "--webhook-configuration="+r.ns)...)
	s.AwaitReady(r.t)
	return s
}

// client trusts the CA in certDir for a Service.
func (r *fixture) client(certDir, service string, certificates ...tls.Certificate) *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(lab.ReadFile(r.t, filepath.Join(certDir, "ca.crt"))))
	config := &tls.Config{RootCAs: roots, ServerName: service + "." + r.ns + ".svc", Certificates: certificates}
	return &http.Client{Timeout: lab.Patience, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
}

// admission is a binding on the creation of ConfigMaps in $NS, with further fields.
func admission(name, fields string) string {
	return `{name: ` + name + `, namespace: {labelSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}},
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}], ` + fields + `}`
}

// tryCreate has the API server admit an object without storing it, and returns all that kubectl printed.
func (r *fixture) tryCreate(manifest string) string {
	command := r.Command("kubectl", "-n", r.ns, "create", "--dry-run=server", "--validate=false", "-o", "jsonpath=admitted {.data}", "-f", "-")
	command.Stdin = "---\n" + manifest // or kubectl takes it for JSON
	result := lab.Exec(r.t, command)
	return result.Stdout + result.Stderr
}

// awaitAnswer repeats tryCreate until its output has all the texts, since the API server learns of a webhook after a delay.
func (r *fixture) awaitAnswer(manifest string, texts ...string) (answer string) {
	r.t.Helper()
	lab.Eventually(r.t, func() error {
		answer = r.tryCreate(manifest)
		for _, text := range texts {
			if !strings.Contains(answer, text) {
				return fmt.Errorf("got %q, want %q", answer, text)
			}
		}
		return nil
	})
	return answer
}
