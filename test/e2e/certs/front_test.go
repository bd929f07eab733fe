package certs

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/signpost-dev/signpost/test/lab"
)

// Pebble's paths.
const (
	pathAccount   = "/sign-me-up"
	pathNewOrder  = "/order-plz"
	pathOrder     = "/my-order/"
	pathAuthz     = "/authZ/"
	pathChallenge = "/chalZ/"
	pathFinalize  = "/finalize-order/"
	pathDownload  = "/certZ/"
)

// front is a proxy before the CA that behaves as Let's Encrypt does. It records what it was asked and can misbehave.
type front struct {
	*httptest.Server
	*lab.LetsEncrypt

	mu    sync.Mutex
	calls []call
	hook  hook
}

// call is a request that reached the CA.
type call struct {
	path, payload string
	status        int
}

// hook answers a request in place of the CA if it returns true. It may call forward to have the CA act first.
type hook func(w http.ResponseWriter, path string, forward func()) bool

func newFront(t lab.T, ca *lab.CA) *front {
	target, err := url.Parse(strings.TrimSuffix(ca.Directory, "/dir"))
	lab.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, proxy.ErrorLog = ca.Client.Transport, log.New(io.Discard, "", 0)
	f := &front{LetsEncrypt: lab.LikeLetsEncrypt(proxy)}
	f.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		reply := httptest.NewRecorder()
		forward := sync.OnceFunc(func() {
			f.ServeHTTP(reply, r)
			var jws struct{ Payload string }
			_ = json.Unmarshal(body, &jws)
			payload, _ := base64.RawURLEncoding.DecodeString(jws.Payload)
			f.mu.Lock()
			defer f.mu.Unlock()
			f.calls = append(f.calls, call{r.URL.Path, string(payload), reply.Code})
		})
		f.mu.Lock()
		hook := f.hook
		f.mu.Unlock()
		if hook != nil && hook(w, r.URL.Path, forward) {
			return
		}
		forward()
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(reply.Body.Bytes())
	}))
	f.TLS, f.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{ca.ServerCertificate}}, proxy.ErrorLog
	f.StartTLS()
	t.Cleanup(func() {
		f.Close()
		if overruns := f.Counts().Overruns; len(overruns) > 0 {
			t.Fatalf("signpost overran the CA's limits: too many %q", overruns)
		}
	})
	return f
}

func (f *front) set(h hook) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = h
}

// once runs act on the first request under a path, and closes the channel after it.
func (f *front) once(prefix string, act func(w http.ResponseWriter, forward func())) <-chan struct{} {
	var first sync.Once
	done := make(chan struct{})
	f.set(func(w http.ResponseWriter, path string, forward func()) (handled bool) {
		if strings.HasPrefix(path, prefix) {
			first.Do(func() {
				defer close(done)
				handled = true
				act(w, forward)
			})
		}
		return handled
	})
	return done
}

// succeeded returns the calls under a path that the CA granted.
func (f *front) succeeded(prefix string) []call {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.calls), func(c call) bool { return !strings.HasPrefix(c.path, prefix) || c.status >= 300 })
}

func (f *front) orders() int { return len(f.succeeded(pathNewOrder)) }

func problem(w http.ResponseWriter, status int, kind, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"type":"urn:ietf:params:acme:error:%s","detail":%q,"status":%d}`, kind, detail, status)
}

func awaitClosed(t lab.T, done <-chan struct{}) {
	t.Helper()
	lab.Eventually(t, func() error {
		select {
		case <-done:
			return nil
		default:
			return fmt.Errorf("the CA has not had the request")
		}
	})
}
