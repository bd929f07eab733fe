package kube

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/test/lab"
)

// connectAs makes an Env from flags and from a kubeconfig for that server and user.
func connectAs(t *testing.T, server, user string, flags ...string) *Env {
	t.Helper()
	kubeconfig := lab.WriteFile(t, t.TempDir(), "kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}],
  clusters: [{name: a, cluster: {server: %q, insecure-skip-tls-verify: true}}], users: [{name: a, user: %s}]}`, server, user))
	options, fs := Options{LogOutput: io.Discard}, pflag.NewFlagSet("", pflag.ContinueOnError)
	options.AddFlags(fs)
	lab.Must(t, fs.Parse(append(flags, "--kubeconfig="+kubeconfig, "--http-address=")))
	e, err := New(options)
	lab.Must(t, err)
	return e
}

func TestAKubeconfigMayLogInWithOIDC(t *testing.T) {
	claims := fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(time.Hour).Unix())
	token := "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".signature"
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	e := connectAs(t, server.URL, fmt.Sprintf("{auth-provider: {name: oidc, config: {idp-issuer-url: %q, client-id: signpost, id-token: %s}}}", server.URL, token))
	response, err := e.HTTPClient.Get(server.URL + "/version")
	lab.Must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("the API server answered %s", response.Status)
	}
}

func TestTheLeaseLastsAsLongAsItsFlagSays(t *testing.T) {
	e := connectAs(t, "https://"+lab.FreeAddr(t), "{token: a}", "--leader-elect", "--leader-elect-lease-duration=1m")
	if e.elector.duration != time.Minute {
		t.Errorf("it lasts %s", e.elector.duration)
	}
}
