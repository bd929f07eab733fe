package kube

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"

	"github.com/signpost-dev/signpost/test/lab"
)

func newEnv(t *testing.T, address string) *Env {
	t.Helper()
	e, err := New(Options{NoCluster: true, HTTPAddress: address, LogOutput: io.Discard})
	lab.Must(t, err)
	return e
}

func TestFailingPartStopsTheLeadersWorkBeforeTheOtherParts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, stopped := newEnv(t, ""), make(chan string, 2)
		e.WhileLeading(func(term context.Context) { <-term.Done(); time.Sleep(time.Second); stopped <- "leader" })
		e.Go(func(ctx context.Context) error { <-ctx.Done(); stopped <- "part"; return nil })
		e.Go(func(context.Context) error { return nil })
		e.Go(func(context.Context) error { time.Sleep(time.Minute); return errDown })
		err := e.Run(t.Context())
		if order := []string{<-stopped, <-stopped}; !errors.Is(err, errDown) || !slices.Equal(order, []string{"leader", "part"}) || e.Leading() {
			t.Errorf("got %v, stopped in order %v", err, order)
		}
	})
}

func serving(t *testing.T, e *Env) (url string) {
	done := inBackground(func() { _ = e.Run(t.Context()) })
	t.Cleanup(func() { <-done })
	return "http://" + e.HTTPAddress()
}

func TestReadinessNamesWhatFailsWhileTheProcessStaysHealthy(t *testing.T) {
	e := newEnv(t, "127.0.0.1:0")
	url := serving(t, e)
	_, err := lab.Get(url + "/readyz")
	lab.Must(t, err)
	e.AddReadyCheck("zone", func() error { return errDown })
	if _, err := lab.Get(url + "/readyz"); err == nil || !strings.Contains(err.Error(), "zone: connection refused") {
		t.Errorf("/readyz gave %v", err)
	}
	_, err = lab.Get(url + "/healthz")
	lab.Must(t, err)
}

func dial(t *testing.T, e *Env, send string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", e.HTTPAddress())
	lab.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	lab.Must(t, conn.SetDeadline(time.Now().Add(lab.Patience)))
	_, err = io.WriteString(conn, send)
	lab.Must(t, err)
	return conn
}

func TestQuietConnectionsMakeRoomForNewOnes(t *testing.T) {
	var c connections
	peers := make([]net.Conn, maxConnections+1)
	for i := range peers {
		var conn net.Conn
		conn, peers[i] = net.Pipe()
		if c.track(conn, http.StateNew); i == 0 {
			c.track(conn, http.StateActive)
		}
	}
	for i, peer := range peers {
		if closed := peer.SetDeadline(time.Time{}) != nil; closed != (i == 1) {
			t.Errorf("connection %d: closed is %v; only the oldest quiet one should be", i, closed)
		}
	}
}

func TestConnectionPastTheLimitIsRefusedWhileAllAreBusy(t *testing.T) {
	e := newEnv(t, "127.0.0.1:0")
	entered, leave := make(chan struct{}), make(chan struct{})
	e.Mux.HandleFunc("/slow", func(http.ResponseWriter, *http.Request) { entered <- struct{}{}; <-leave })
	url := serving(t, e)
	for range maxConnections {
		dial(t, e, "GET /slow HTTP/1.1\r\nHost: x\r\n\r\n")
		<-entered
	}
	if reply, _ := io.ReadAll(dial(t, e, "")); !strings.HasPrefix(string(reply), "HTTP/1.1 503") {
		t.Errorf("got %q", reply)
	}
	close(leave)
	lab.Eventually(t, func() error {
		_, err := lab.Get(url + "/healthz")
		return err
	})
}

func TestBadOptionsNameTheirFlag(t *testing.T) {
	for want, o := range map[string]Options{
		"--log-level":         {LogLevel: "loud"},
		"--log-format":        {LogFormat: "xml"},
		"--http-address":      {NoCluster: true, HTTPAddress: "127.0.0.1"},
		"read the kubeconfig": {Kubeconfig: t.TempDir() + "/missing"},
	} {
		if _, err := New(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLibrariesNeverLogRequestBodiesAndChatterOnlyAtDebug(t *testing.T) {
	for level, want := range map[string]int{"info": 1, "debug": 3} {
		var out strings.Builder
		log, err := (&Options{LogLevel: level, LogOutput: &out}).Logger()
		lab.Must(t, err)
		library := logr.FromSlogHandler(libraryHandler{log.Handler()}).WithValues("key", "value")
		library.Error(errDown, "a fault")
		library.Error(context.Canceled, "a stop")
		library.Info("chatter")
		library.V(1).Info("a request body")
		if strings.Count(out.String(), "\n") != want || strings.Contains(out.String(), "body") {
			t.Errorf("at level %s:\n%s", level, out.String())
		}
	}
}
