package order

import (
	"errors"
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
)

// stuckCA takes orders, counts them, and leaves each processing for ever.
func stuckCA(t *testing.T, orders *atomic.Int32) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		base := "http://" + r.Host
		w.Header().Set("Connection", "close") // An idle connection would stop the fake clock.
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Replay-Nonce", "nonce")
		switch r.URL.Path {
		case "/directory":
			fmt.Fprintf(w, `{"newNonce":"%s/nonce","newAccount":"%[1]s/account","newOrder":"%[1]s/new"}`, base)
		case "/account":
			fmt.Fprint(w, `{"status":"valid"}`)
		case "/new":
			w.Header().Set("Location", fmt.Sprint(base, "/order/", orders.Add(1)))
			fallthrough
		default:
			fmt.Fprint(w, `{"status":"processing"}`)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAStuckOrderIsKeptForAnHourAndThenGivenUp(t *testing.T) {
	var orders atomic.Int32
	url := stuckCA(t, &orders)
	key, badKey := pki.KeyType{Algorithm: pki.ECDSA, Size: 256}.Generate()
	request, badRequest := pki.ParseRequest(&certmanager.CertificateSpec{DNSNames: []string{"example.com"}})
	if err := errors.Join(badKey, badRequest); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		ca, err := acmeca.New(&certmanager.ACME{Server: url + "/directory"}, key, url+"/account", acmeca.NewRequestCounter(), nil)
		if err != nil {
			t.Fatal(err)
		}
		progress := &Progress{}
		job := &Job{Solvers: &Solvers{}, Request: Request{Spec: request, Progress: progress, Step: func(string) {}}, Issuer: &issuer.Issuer{ACME: ca}}
		progress.Order = &Open{For: job.purpose()}
		began := time.Now()
		for job.resumes() && time.Since(began) < 2*time.Hour {
			if f := progress.Failure; f != nil {
				time.Sleep(time.Until(f.Next))
			}
			if _, err = job.Run(t.Context()); !strings.Contains(fmt.Sprint(err), "leaves the order processing") {
				t.Fatalf("the attempt ended with %v", err)
			}
			progress.Fail(err, "", time.Now(), time.Time{})
		}
		if age := time.Since(began); orders.Load() != 1 || age <= time.Hour || age > time.Hour+10*time.Minute {
			t.Errorf("%d orders were placed, and the last was kept for %s; want one, for an hour", orders.Load(), age)
		}
		if wait := progress.Failure.Next.Sub(progress.Failure.At); wait != 5*time.Second {
			t.Errorf("a new order follows after %s, want 5s", wait)
		}
	})
}

func TestThoseWhoLoseASharedOrderTryAgainSoonAndApart(t *testing.T) {
	waits := map[time.Duration]bool{}
	for i := range 100 {
		s := State{Orders: 1 + i%4}
		s.Fail(finalError{errSharedOrder, true}, "", time.Now(), time.Time{})
		wait := s.Failure.Next.Sub(s.Failure.At)
		if waits[wait] = true; wait < 5*time.Second || wait > time.Minute {
			t.Fatalf("after %d orders the wait is %s", s.Orders, wait)
		}
	}
	if len(waits) < 2 {
		t.Errorf("all wait alike: %v", waits)
	}
}
