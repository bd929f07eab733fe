package descriptor

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/secret"
)

func TestAServerIsTrustedOnlyAsTheSpecSays(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "[]") }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	c := &Config{}
	store := func(key, value string) *dnsprovider.SecretRef {
		return c.AddCredential(key, Credential{Value: secret.New(value)})
	}
	ca, text := store("ca", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))), store("text", "hunter2")
	for trust, want := range map[*dnsprovider.TLS]string{
		nil:                                     "unknown authority",
		{CASecretRef: ca}:                       "",
		{InsecureSkipVerify: true}:              "",
		{CASecretRef: text}:                     "no PEM certificate",
		{CertSecretRef: ca, KeySecretRef: text}: "not a PEM pair",
	} {
		c.Spec.PowerDNS = &dnsprovider.PowerDNS{URL: dnsprovider.URL(server.URL), APIKeySecretRef: *text, TLS: trust}
		p, err := New(&c.Spec, c.Secret, Process{})
		if err == nil {
			_, err = p.Zones(t.Context())
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", trust, err, want)
		}
	}
}
