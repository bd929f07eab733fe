package kube

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
)

type downUntil time.Time

func (d downUntil) RoundTrip(*http.Request) (*http.Response, error) {
	if time.Now().Before(time.Time(d)) {
		return nil, syscall.ECONNREFUSED
	}
	return &http.Response{Body: http.NoBody}, nil
}

func TestOnlyWatchesWaitOutAnOutageAndResumeRightAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		back := time.Now().Add(time.Hour)
		transport := Reconnecting(&rest.Config{}, slog.New(slog.NewTextHandler(&log, nil))).WrapTransport(downUntil(back))
		get := func(path string) error {
			resp, err := transport.RoundTrip(httptest.NewRequest(http.MethodGet, path, nil))
			if err != nil {
				return err
			}
			return resp.Body.Close()
		}
		if get("/api/v1/pods") == nil {
			t.Error("a list waited")
		}
		if err := get("/api/v1/pods?watch=true"); err != nil || time.Since(back) > reconnectInterval || strings.Count(log.String(), "\n") != 2 {
			t.Errorf("got %v, %s after the outage, with this log:\n%s", err, time.Since(back), log.String())
		}
	})
}
