package lab

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"time"
)

// PebbleOptions vary the CA. The zero value issues 90-day certificates and validates HTTP-01 on port 80.
type PebbleOptions struct {
	HTTPPort int
	// Profiles give lifetimes by name. An order that names none gets one at random.
	Profiles map[string]time.Duration
	// ExternalAccounts are base64url keys by id. With any, every account needs one.
	ExternalAccounts map[string]string
	// Env overrides the defaults: no delays, no refused nonces, no reused authorizations.
	Env []string
}

// CA is a running Pebble, Let's Encrypt's test CA.
type CA struct {
	*Process
	// Directory is the ACME URL.
	Directory string
	// Bundle is the PEM that the CA's own HTTPS is checked against: an issuer's caBundle.
	Bundle string
	// ServerCertificate lets a proxy stand in front of the CA under the same Bundle.
	ServerCertificate tls.Certificate
	// Client trusts Bundle.
	Client *http.Client

	management string
}

// Pebble starts a CA that really validates challenges, looking every name up at nameServer (HOST:PORT).
func Pebble(t T, nameServer string, options ...PebbleOptions) *CA {
	t.Helper()
	var o PebbleOptions
	if len(options) > 0 {
		o = options[0]
	}
	if o.Profiles == nil {
		o.Profiles = map[string]time.Duration{"default": 90 * 24 * time.Hour}
	}
	profiles := map[string]any{}
	for name, lifetime := range o.Profiles {
		profiles[name] = map[string]any{"description": name, "validityPeriod": int(lifetime.Seconds())}
	}

	// Package httptest has a certificate for loopback, and a client that trusts it.
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	address, management, dir := FreeAddr(t), FreeAddr(t), t.TempDir()
	ca := &CA{
		Directory: "https://" + address + "/dir", management: "https://" + management,
		Bundle: encodePEM("CERTIFICATE", donor.Certificate().Raw), ServerCertificate: donor.TLS.Certificates[0], Client: donor.Client(),
	}
	ca.Client.Timeout = Patience
	key, err := x509.MarshalPKCS8PrivateKey(ca.ServerCertificate.PrivateKey)
	Must(t, err)
	config, err := json.Marshal(map[string]any{"pebble": map[string]any{
		"listenAddress": address, "managementListenAddress": management,
		"certificate": WriteFile(t, dir, "cert.pem", ca.Bundle), "privateKey": WriteFile(t, dir, "key.pem", encodePEM("PRIVATE KEY", key)),
		"httpPort": cmp.Or(o.HTTPPort, 80), "tlsPort": 443, "keyAlgorithm": "ecdsa", "profiles": profiles,
		"externalAccountBindingRequired": len(o.ExternalAccounts) > 0, "externalAccountMACKeys": o.ExternalAccounts,
	}})
	Must(t, err)
	ca.Process = Start(t, Command{
		Name: "pebble", Args: []string{"-config", WriteFile(t, dir, "pebble.json", string(config)), "-dnsserver", nameServer},
		Env: append([]string{"PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0", "PEBBLE_AUTHZREUSE=0"}, o.Env...),
	})
	ca.call(t, http.MethodGet, ca.Directory, nil)
	return ca
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func (ca *CA) call(t T, method, url string, body []byte) (reply []byte) {
	t.Helper()
	ca.Await(t, func() error {
		request, err := http.NewRequest(method, url, bytes.NewReader(body))
		Must(t, err)
		response, err := ca.Client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if reply, err = io.ReadAll(response.Body); err == nil && response.StatusCode != http.StatusOK {
			t.Fatalf("%s %s: %s: %s", method, url, response.Status, reply)
		}
		return err
	})
	return reply
}

// Root returns the PEM of the root that issued certificates lead to. It is new at each start.
func (ca *CA) Root(t T) string {
	t.Helper()
	return string(ca.call(t, http.MethodGet, ca.management+"/roots/0", nil))
}

// AlternateRoot is the second root of a CA that was started with PEBBLE_ALTERNATE_ROOTS=1.
func (ca *CA) AlternateRoot(t T) *x509.Certificate {
	t.Helper()
	block, _ := pem.Decode(ca.call(t, http.MethodGet, ca.management+"/roots/1", nil))
	root, err := x509.ParseCertificate(block.Bytes)
	Must(t, err)
	return root
}

// Roots is Root as a pool.
func (ca *CA) Roots(t T) *x509.CertPool {
	t.Helper()
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(ca.Root(t)))
	return pool
}

// ClusterIssuer is the manifest of an issuer for this CA with no solvers, which uses signpost's DNS providers.
// It ends inside spec.acme, so that lines indented by four spaces can be added.
func (ca *CA) ClusterIssuer(name string) string {
	return fmt.Sprintf(`apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata: {name: %s}
spec:
  acme:
    server: %s
    caBundle: %s
    privateKeySecretRef: {name: %[1]s-account}
`, name, ca.Directory, base64.StdEncoding.EncodeToString([]byte(ca.Bundle)))
}

// SetRenewalWindow changes the CA's advice on when to renew a certificate.
func (ca *CA) SetRenewalWindow(t T, leaf *x509.Certificate, start, end time.Time) {
	t.Helper()
	advice := fmt.Sprintf(`{"suggestedWindow":{"start":%q,"end":%q}}`, start.UTC().Format(time.RFC3339), end.UTC().Format(time.RFC3339))
	body, err := json.Marshal(map[string]string{"Certificate": encodePEM("CERTIFICATE", leaf.Raw), "ARIResponse": advice})
	Must(t, err)
	ca.call(t, http.MethodPost, ca.management+"/set-renewal-info/", body)
}
