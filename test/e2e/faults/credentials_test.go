package faults_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/test/e2e/site"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

// parrot is the most careless server: it fails every request, and repeats it in the reply.
type parrot struct {
	*httptest.Server
	mu    sync.Mutex
	heard strings.Builder
}

func newParrot(t *testing.T) *parrot {
	p := &parrot{}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		dump, _ := httputil.DumpRequest(r, false)
		_, password, _ := r.BasicAuth()
		// Credentials come first, since replies are cut short in messages.
		text := fmt.Sprintln(password, r.Header.Get("X-Api-Key"), r.Header.Get("Authorization"), r.URL, string(dump))
		p.mu.Lock()
		defer p.mu.Unlock()
		p.heard.WriteString(text)
		http.Error(w, text, http.StatusUnauthorized)
	}))
	t.Cleanup(p.Close)
	return p
}

func (p *parrot) awaitHearing(t *testing.T, what, text string) {
	t.Helper()
	lab.Eventually(t, func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !strings.Contains(p.heard.String(), text) {
			return fmt.Errorf("the %s was never used", what)
		}
		return nil
	})
}

// planted has credentials by what they are.
type planted map[string]string

func (p planted) plant(what string) string {
	p[what] = base64.RawURLEncoding.EncodeToString([]byte(rand.Text() + rand.Text()[:10]))
	return p[what]
}

const providerManifests = `apiVersion: v1
kind: Secret
metadata: {name: planted}
stringData: {tsig: %[3]q, broken: %[4]q, powerdns: %[5]q, dyndns2: %[6]q, aws: %[7]q, aws-id: AKIAEXAMPLE, cloudflare: %[8]q, eab: %[9]q}
---
apiVersion: signpost.dev/v1alpha1
kind: DNSProvider
metadata: {name: wrong-tsig}
spec: {zones: [a.example], rfc2136: {server: %[2]q, tsig: {keyName: signpost, secretRef: {name: planted, key: tsig}}}}
---
apiVersion: signpost.dev/v1alpha1
kind: DNSProvider
metadata: {name: broken-tsig}
spec: {zones: [b.example], rfc2136: {server: %[2]q, tsig: {keyName: signpost, secretRef: {name: planted, key: broken}}}}
---
apiVersion: signpost.dev/v1alpha1
kind: DNSProvider
metadata: {name: powerdns}
spec: {zones: [c.example], powerdns: {url: %[1]q, apiKeySecretRef: {name: planted, key: powerdns}}}
---
apiVersion: signpost.dev/v1alpha1
kind: DNSProvider
metadata: {name: dyndns2}
spec: {dyndns2: {url: %[1]q, hostnames: [www.d.example], username: me, passwordSecretRef: {name: planted, key: dyndns2}}}
---
apiVersion: signpost.dev/v1alpha1
kind: DNSProvider
metadata: {name: route53}
spec:
  zones: [e.example]
  route53: {url: %[1]q, accessKeyIDSecretRef: {name: planted, key: aws-id}, secretAccessKeySecretRef: {name: planted, key: aws}}
---
apiVersion: signpost.dev/v1alpha1
kind: DNSProvider
metadata: {name: global-key}
spec: {zones: [f.example], cloudflare: {url: %[10]q, email: me@example.com, apiKeySecretRef: {name: planted, key: cloudflare}}}
`

const certificateManifests = `    externalAccountBinding: {keyID: lab, keySecretRef: {name: planted, key: eab}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: web}
spec: {secretName: web-tls, dnsNames: [web.example.com], issuerRef: {kind: ClusterIssuer, name: pebble}}
`

// Every credential is used and then refused, since errors are where they leak.
func TestPlantedCredentialsAppearInNoLogEventStatusMetricOrPage(t *testing.T) {
	t.Parallel()
	c := cluster.New(t) // DNSProviders would reach every other test's operator
	c.InstallCRDs(t)
	cf, bind, careless, secrets := cloudflare.Start(t, site.Zone), lab.BIND(t, "a.example"), newParrot(t), planted{}
	secrets["Cloudflare token"] = cf.Token
	ca := lab.Pebble(t, cf.DNS, lab.PebbleOptions{ExternalAccounts: map[string]string{"lab": secrets.plant("EAB key")}})
	secrets["TSIG secret"] = base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	s := site.New(t, c, site.Backend{DNS: cf.DNS, Env: append(cf.Env(),
		"SIGNPOST_NOTIFY_URL="+careless.URL+"/"+secrets.plant("notification path"),
		"SIGNPOST_HEARTBEAT_URL="+careless.URL+"/ping?key="+secrets.plant("heartbeat key"),
	)})
	s.Flags = []string{
		"--log-level=debug", "--notify-after=1ms", "--heartbeat-interval=1s", oftenResync, "--cluster-resource-namespace=" + s.Namespace,
		"--enable=certificates", "--dns01-recursive-nameservers=" + cf.DNS, "--dns01-recursive-nameservers-only",
		"--public-ip-source=" + strings.Replace(careless.URL, "//", "//me:"+secrets.plant("address source's password")+"@", 1) + "/?token=" + secrets.plant("address source's token"),
	}
	s.Point("web", "192.0.2.1")
	op := s.Run()
	careless.awaitHearing(t, "heartbeat key", secrets["heartbeat key"])

	c.ApplyIn(t, s.Namespace, fmt.Sprintf(providerManifests, careless.URL, bind.Addr, secrets["TSIG secret"], secrets.plant("malformed TSIG secret")+"!",
		secrets.plant("PowerDNS key"), secrets.plant("dyndns2 password"), secrets.plant("AWS secret key"), secrets.plant("Cloudflare key"), secrets["EAB key"], cf.URL))
	c.ApplyIn(t, s.Namespace, ca.ClusterIssuer("pebble")+certificateManifests)
	c.Kubectl(t, "wait", "certificate/web", "-n", s.Namespace, "--for=condition=Ready", "--timeout="+lab.Patience.String())
	addPrivateKeys(t, s, secrets)

	cf.SetFaults(cloudflare.Faults{Revoked: true})
	s.Point("home", "public-ip")
	hosts := []string{site.Host("new"), "www.a.example", "www.b.example", "www.c.example", "www.d.example", "www.e.example", "www.f.example"}
	for i, host := range hosts {
		s.Point(fmt.Sprint("denied-", i), "192.0.2.1", host)
	}
	for i := range hosts {
		site.AwaitCount(t, "warnings for "+hosts[i], 1, func() int { return len(c.Events(t, s.Namespace, fmt.Sprint("denied-", i))) })
	}
	for _, what := range []string{"PowerDNS key", "dyndns2 password", "notification path", "address source's password", "address source's token"} {
		careless.awaitHearing(t, what, secrets[what])
	}

	outputs := gather(t, s, op, append(hosts, site.Host("home"), site.Host("web")))
	if !strings.Contains(outputs["the events"], "[redacted]") {
		t.Errorf("no server's echo of a credential reached an event, so the test proves little:\n%s", outputs["the events"])
	}
	secrets["dyndns2 authorization"] = base64.StdEncoding.EncodeToString([]byte("me:" + secrets["dyndns2 password"]))
	for where, output := range outputs {
		for what, secret := range secrets {
			for _, form := range []string{secret, url.QueryEscape(secret), base64.StdEncoding.EncodeToString([]byte(secret))} {
				// The start is enough, since messages cut long text.
				if i := strings.Index(output, form[:16]); i >= 0 {
					t.Errorf("the %s is in %s: …%.300s", what, where, output[max(0, i-200):])
					break
				}
			}
		}
	}
}

// addPrivateKeys adds a piece of each key that signpost has made: the certificate's and the account's.
func addPrivateKeys(t *testing.T, s *site.Site, secrets planted) {
	t.Helper()
	list, err := s.Cluster.Clientset.CoreV1().Secrets(s.Namespace).List(t.Context(), metav1.ListOptions{})
	lab.Must(t, err)
	before := len(secrets)
	for _, secret := range list.Items {
		if lines := strings.Split(string(secret.Data["tls.key"]), "\n"); len(lines) > 3 {
			secrets["private key in "+secret.Name] = lines[2]
		}
	}
	if len(secrets) < before+2 {
		t.Fatalf("found %d private keys, want the certificate's and the account's", len(secrets)-before)
	}
}

// gather returns all that signpost shows to someone who may not read Secrets.
func gather(t *testing.T, s *site.Site, op *lab.Operator, hosts []string) map[string]string {
	t.Helper()
	outputs := map[string]string{}
	paths := []string{"/metrics", "/", "/api/v1/status", "/api/v1/doctor"}
	for _, host := range hosts {
		paths = append(paths, "/api/v1/names/"+host)
	}
	for _, path := range paths {
		outputs[path] = op.Get(t, path)
	}
	ready, _ := lab.Get(op.URL + "/readyz") // the body counts, whatever the status
	outputs["/readyz"] = ready
	for _, command := range [][]string{{"plan"}, {"doctor"}, {"run", "--help"}} {
		args := slices.Concat(command, []string{"--kubeconfig=" + s.Kubeconfig}, s.Flags)
		r := lab.Exec(t, lab.SignpostCommand(t, append([]string{"POD_NAMESPACE=" + s.Namespace}, s.Env...), args...))
		if outputs["signpost "+command[0]] = r.Stdout + r.Stderr; r.Stdout == "" {
			t.Errorf("signpost %s printed nothing but %s", command[0], r.Stderr)
		}
	}
	outputs["the events"] = s.Cluster.Kubectl(t, "get", "events", "-A", "-o", "json")
	outputs["the objects"] = s.Cluster.Kubectl(t, "get", "dnsproviders,publicaddresses,clusterissuers,certificates,services,configmaps,leases", "-A", "-o", "json")
	op.Stop(t)
	outputs["the log"] = op.Logs()
	return outputs
}
