package vault

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/test/lab"
)

func TestTheServerIsSubjectToTheEgressRule(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request arrived") }))
	defer server.Close()
	client, err := New(Config{Spec: &certmanager.Vault{Server: server.URL, Path: "pki/sign/web"}, Egress: func(netip.Addr) error { return errors.New("not there") }})
	lab.Must(t, err)
	if err := client.Verify(t.Context()); err == nil || !strings.Contains(err.Error(), "not there") {
		t.Errorf("got %v", err)
	}
}
