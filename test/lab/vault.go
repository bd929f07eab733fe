package lab

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
)

// Vault is a running Vault that keeps its data in memory and serves HTTPS.
type Vault struct {
	*Process
	URL string
	// Bundle is the PEM that its HTTPS is checked against. Token may do anything.
	Bundle, Token string

	client *http.Client
}

// StartVault starts an unsealed server.
func StartVault(t T) *Vault {
	t.Helper()
	dir, address := t.TempDir(), FreeAddr(t)
	v := &Vault{URL: "https://" + address, Token: rand.Text()}
	v.Process = Start(t, Command{Name: "vault", Quiet: true, Args: []string{
		"server", "-dev-tls", "-dev-tls-cert-dir=" + dir, "-dev-listen-address=" + address, "-dev-root-token-id=" + v.Token, "-dev-no-store-token",
	}})
	v.AwaitLog(t, "Root Token:")
	v.Bundle = ReadFile(t, filepath.Join(dir, "vault-ca.pem"))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(v.Bundle))
	v.client = &http.Client{Timeout: Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	return v
}

// Write posts to a path below /v1/, and returns the data of the reply together with its auth.
func (v *Vault) Write(t T, path string, body map[string]any) map[string]any {
	t.Helper()
	payload, err := json.Marshal(body)
	Must(t, err)
	request, err := http.NewRequest(http.MethodPost, v.URL+"/v1/"+path, bytes.NewReader(payload))
	Must(t, err)
	request.Header.Set("X-Vault-Token", v.Token)
	response, err := v.client.Do(request)
	Must(t, err)
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("POST %s: %s: %s", path, response.Status, text)
	}
	var reply struct{ Data, Auth map[string]any }
	if _ = json.Unmarshal(text, &reply); reply.Auth != nil {
		return reply.Auth
	}
	return reply.Data
}

// Seal makes the server refuse all work until Unseal.
func (v *Vault) Seal(t T) {
	t.Helper()
	v.Write(t, "sys/seal", nil)
}

// Unseal uses the key that the server printed.
func (v *Vault) Unseal(t T) {
	t.Helper()
	v.Write(t, "sys/unseal", map[string]any{"key": regexp.MustCompile(`Unseal Key: ([\w+/=]+)`).FindStringSubmatch(v.Logs())[1]})
}
