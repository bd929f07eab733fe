package order

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/acmeca"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/test/lab"
)

// awaitFailedChallenge waits, on a fake clock, for an order that the CA leaves pending although its challenge has failed and has that status.
func awaitFailedChallenge(t *testing.T, status string) (warnings []string, repeats int32, took time.Duration, err error) {
	var posts atomic.Int32
	ca := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close") // An idle connection would stop the fake clock.
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Replay-Nonce", "nonce")
		challenge := fmt.Sprintf(`{"type":"dns-01","url":"http://%s/challenge","status":%q,"error":{"detail":"no such record"}}`, r.Host, status)
		switch r.URL.Path {
		case "/directory":
			fmt.Fprintf(w, `{"newNonce":"http://%s/nonce","newOrder":"http://%[1]s/new"}`, r.Host)
		case "/challenge":
			posts.Add(1)
			fmt.Fprint(w, challenge)
		default:
			fmt.Fprintf(w, `{"status":"pending","challenges":[%s]}`, challenge)
		}
	}))
	defer ca.Close()
	key, badKey := pki.KeyType{Algorithm: pki.ECDSA, Size: 256}.Generate()
	lab.Must(t, badKey)
	synctest.Test(t, func(t *testing.T) {
		client, badClient := acmeca.New(&certmanager.ACME{Server: ca.URL + "/directory"}, key, ca.URL+"/account", acmeca.NewRequestCounter(), nil)
		lab.Must(t, badClient)
		began := time.Now()
		open := &proof{Challenge: Challenge{Domain: "example.com"}, authorization: ca.URL + "/authorization"}
		open.atCA.URL = ca.URL + "/challenge"
		job := &Job{Solvers: &Solvers{Unprovable: func(*Requester, string, error) {}}, Issuer: &issuer.Issuer{ACME: client}, proofs: []*proof{open}}
		job.Progress = &Progress{State: State{Order: &Open{URL: ca.URL + "/order"}, LastOrder: began}}
		job.Step, job.Warn = func(string) {}, func(_, message string) { warnings = append(warnings, message) }
		order, _, unread := client.Order(t.Context(), job.Progress.Order.URL)
		lab.Must(t, unread)
		_, err = job.awaitChange(t.Context(), order, 0)
		took = time.Since(began)
	})
	return warnings, posts.Load(), took, err
}

func TestAnInvalidChallengeEndsAnOrderThatStaysPending(t *testing.T) {
	if _, _, took, err := awaitFailedChallenge(t, "invalid"); !IsFinal(err) || !strings.Contains(err.Error(), "no such record") || took > 10*time.Second {
		t.Errorf("after %s it ended with %v", took, err)
	}
}

func TestAChallengeThatTheCARetriesItselfIsShownAndNotSentAgain(t *testing.T) {
	warnings, repeats, _, err := awaitFailedChallenge(t, "processing")
	if len(warnings) != 1 || !strings.Contains(warnings[0], "no such record") || repeats > 0 || IsFinal(err) {
		t.Errorf("it warned of %q, sent the challenge %d times more, and ended with %v", warnings, repeats, err)
	}
}
