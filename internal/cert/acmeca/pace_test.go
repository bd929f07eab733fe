package acmeca

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/test/lab"
)

func TestAllIssuersOfOneCATogetherKeepToItsLimitOnNonces(t *testing.T) {
	request := httptest.NewRequest(http.MethodHead, "https://"+rand.Text()+".test/nonce", nil) // It is never sent.
	synctest.Test(t, func(t *testing.T) {
		letsEncrypt := rate.NewLimiter(20, 10)
		for i := range 100 {
			done, err := new(Client).wait(request)
			lab.Must(t, err)
			if done(); !letsEncrypt.Allow() {
				t.Fatalf("the request of issuer %d overruns the limit", i+1)
			}
		}
	})
}

func TestAnOrdersRetryAfterIsObeyedForUpToAMinute(t *testing.T) {
	ca := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Replay-Nonce", "nonce")
		w.Header().Set("Retry-After", r.URL.Query().Get("seconds"))
		fmt.Fprintf(w, `{"newNonce":"http://%s/nonce","newOrder":"http://%[1]s/new","status":"processing"}`, r.Host)
	}))
	defer ca.Close()
	key, err := pki.KeyType{Algorithm: pki.ECDSA, Size: 256}.Generate()
	lab.Must(t, err)
	client, err := New(&certmanager.ACME{Server: ca.URL}, key, ca.URL+"/account", NewRequestCounter(), nil)
	lab.Must(t, err)
	for seconds, want := range map[string]time.Duration{"10": 10 * time.Second, "86400": time.Minute} {
		if _, pause, err := client.Order(t.Context(), ca.URL+"/order?seconds="+seconds); err != nil || pause != want {
			t.Errorf("Retry-After: %s gives a pause of %s (%v), want %s", seconds, pause, err, want)
		}
	}
}
