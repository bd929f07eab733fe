package httpapi

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
)

const credential = "hunter2"

// failure is what a call to the handler ends in.
func failure(t *testing.T, handler http.HandlerFunc) error {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	u, err := ParseURL(server.URL + "/api?token=" + credential)
	if err != nil {
		t.Fatal(err)
	}
	c := New("the server", secret.New(credential), nil)
	reply, err := c.Do(t.Context(), http.MethodGet, u, http.Header{}, nil)
	if err != nil {
		return err
	}
	return c.Failure(reply)
}

func TestFailuresAreOneShortLineWithoutTheCredential(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"HTTP 403: bad key [redacted] x": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "bad key\r\n"+credential+"\x00"+strings.Repeat("x", 5000), http.StatusForbidden)
		},
		"cannot reach the server": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"broke off":               func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "100") },
		"HTTP 307": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/elsewhere" {
				http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
			}
		},
	} {
		text := failure(t, handler).Error()
		if !strings.Contains(text, want) || strings.Contains(text, credential) || strings.Contains(text, "\n") || len(text) > 400 {
			t.Errorf("got %q, want %q", text, want)
		}
	}
}

func TestThrottlingPausesForAsLongAsAskedUpToAnHour(t *testing.T) {
	for header, want := range map[string]time.Duration{"120": 2 * time.Minute, "999999": time.Hour, "soon": 5 * time.Second} {
		began := time.Now()
		f := fault.Of(failure(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", header)
			w.WriteHeader(http.StatusTooManyRequests)
		}), "")
		if f.Kind != fault.Wait || f.Until.Before(began.Add(want)) || f.Until.After(time.Now().Add(want)) {
			t.Errorf("Retry-After %s gives a pause of %s, want %s", header, f.Until.Sub(began), want)
		}
	}
}
