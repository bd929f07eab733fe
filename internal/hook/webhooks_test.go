package hook

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func TestInvalidAdmissionResponseSaysWhatIsWrong(t *testing.T) {
	patch := func(operations string) string {
		return `{"allowed": true, "patch": "` + base64.StdEncoding.EncodeToString([]byte(operations)) + `"}`
	}
	var copies []string
	for i := range 40 {
		copies = append(copies, fmt.Sprintf(`{"op": "copy", "from": "/spec", "path": "/spec/%d"}`, i))
	}
	a := &admissionWebhook{admissionBinding: &admissionBinding{contextType: typeMutating}}
	for text, want := range map[string]string{
		`yes`:                              "invalid character",
		`{"alowed": true}`:                 `needs "allowed"`,
		`{"allowed": "true"}`:              "allowed cannot be of type string",
		`{"allowed": true, "patch": "[]"}`: "base64",
		patch(`{"spec": 1}`):               "not a JSON patch",
		patch(`[{"op": "remove", "path": "/absent"}]`): "does not apply",
		patch(`[{"op": "replace", "path": ""}]`):       "does not apply",
		patch("[" + strings.Join(copies, ",") + "]"):   "exceeding the limit",
	} {
		_, err := a.parseResponse([]byte(text), []byte(`{"spec": {"a": "`+strings.Repeat("x", 100_000)+`"}}`))
		wantError(t, err, want)
	}
}

func TestInvalidConversionResponseSaysWhatIsWrong(t *testing.T) {
	request := &extensionsv1.ConversionRequest{DesiredAPIVersion: "g/v2", Objects: []runtime.RawExtension{{Raw: []byte(`{"apiVersion": "g/v1", "metadata": {"name": "a"}}`)}}}
	for text, want := range map[string]string{
		`{}`:                           "has 0 objects",
		`{"convertedObjects": [null]}`: "convertedObjects[0]",
		`{"convertedObjects": [{"apiVersion": "g/v1", "metadata": {"name": "a"}}]}`: "not g/v2",
		`{"convertedObjects": [{"apiVersion": "g/v2", "metadata": {"name": "b"}}]}`: "must keep",
	} {
		wantError(t, new(conversionAnswer).parse([]byte(text), request), want)
	}
}

func TestConversionTakesTheShortestChain(t *testing.T) {
	c, h := &conversionWebhook{crdName: "things.g"}, &hook{name: "h"}
	for _, rule := range []conversionRule{{"v1", "g/v2"}, {"v2", "v1"}, {"v2", "v3"}, {"v3", "v4"}, {"g/v2", "v4"}} {
		equal(t, "error", c.addStep(conversionStep{conversionRule: rule, hook: h}), nil)
	}
	wantError(t, c.addStep(conversionStep{conversionRule: conversionRule{"g/v1", "v2"}, hook: h}), "both convert")
	chain, err := c.shortestChain("v1", "v4")
	equal(t, "error", err, nil)
	equal(t, "chain", chain, []conversionStep{c.steps[0], c.steps[4]})
	_, err = c.shortestChain("v4", "v1")
	wantError(t, err, "converts things.g from v4 to v1")
}

func TestQueuesAreShownOnlyToLocalCallers(t *testing.T) {
	for _, c := range []struct {
		caller, listener, host string
		want                   int
	}{
		{"127.0.0.1:1", "127.0.0.1:2", "localhost:2", http.StatusOK},
		{"192.0.2.1:1", "192.0.2.1:2", "192.0.2.1:2", http.StatusOK},
		{"192.0.2.9:1", "192.0.2.1:2", "localhost", http.StatusForbidden},
		{"127.0.0.6:1", "192.0.2.1:2", "localhost", http.StatusForbidden},
		{"127.0.0.1:1", "127.0.0.1:2", "example.com:2", http.StatusForbidden},
	} {
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.listener)))
		request, response := httptest.NewRequestWithContext(ctx, "GET", StatusPath, nil), httptest.NewRecorder()
		request.RemoteAddr, request.Host = c.caller, c.host
		statusHandler(func() Status { return Status{} })(response, request)
		equal(t, fmt.Sprint(c), response.Code, c.want)
	}
}
