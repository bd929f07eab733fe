package cluster

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/signpost-dev/signpost/test/lab"
)

// Gate is one client's way to the API server, which can be shut without disturbing other tests.
type Gate struct {
	// Kubeconfig is the path of a kubeconfig that leads through the gate, with the administrator's rights.
	Kubeconfig string

	refused, expired atomic.Int64
	late             atomic.Bool
	mu               sync.Mutex // guards the rest
	shut             string
	stalled          chan struct{}            // closed by Open
	running          map[*http.Request]func() // each cuts its request, and returns once no more of it can pass
}

// Gate starts an open gate.
func (c *Cluster) Gate(t lab.T) *Gate {
	t.Helper()
	g := &Gate{running: map[*http.Request]func(){}}
	target, err := url.Parse(c.Config.Host)
	lab.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(c.Config)
	lab.Must(t, err)
	proxy.FlushInterval, proxy.ErrorLog = -1, log.New(io.Discard, "", 0)
	proxy.ModifyResponse = func(r *http.Response) error {
		r.Body = expiryCounter{r.Body, &g.expired}
		return nil
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g.pass(proxy, w, r) }))
	t.Cleanup(func() {
		g.Shut("/")
		server.Close()
	})
	g.Kubeconfig = lab.WriteFile(t, t.TempDir(), "kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: gate,
  clusters: [{name: gate, cluster: {server: %q}}], contexts: [{name: gate, context: {cluster: gate}}]}`, server.URL))
	return g
}

func (g *Gate) pass(proxy http.Handler, w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	ended := make(chan struct{})
	g.mu.Lock()
	shut := g.shut != "" && strings.Contains(r.URL.Path, g.shut)
	stalled := g.stalled
	g.running[r] = func() { cancel(); <-ended }
	g.mu.Unlock()
	defer func() {
		close(ended) // before the lock, which whoever cuts the request holds
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.running, r)
	}()
	if shut {
		g.refused.Add(1)
		http.Error(w, "the request timed out", http.StatusGatewayTimeout)
		return
	}
	forwarded := r.Clone(ctx)
	if stalled != nil {
		select {
		case <-stalled:
		case <-ctx.Done():
		}
		if query := r.URL.Query(); g.late.Load() && query.Has("watch") {
			query.Set("resourceVersion", "1")
			forwarded.URL.RawQuery = query.Encode()
		}
	}
	proxy.ServeHTTP(w, forwarded)
}

// Shut cuts the requests whose path contains part, and answers new ones with a time-out. "/" shuts out all.
func (g *Gate) Shut(part string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.shut = part
	for r, cut := range g.running {
		if strings.Contains(r.URL.Path, part) {
			cut()
		}
	}
}

// Stall cuts all requests and leaves new ones waiting, so that a watch resumes later where it was.
func (g *Gate) Stall() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stalled = make(chan struct{})
	for _, cut := range g.running {
		cut()
	}
	clear(g.running)
}

// Open undoes Shut and Stall.
func (g *Gate) Open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stalled != nil {
		close(g.stalled)
	}
	g.shut, g.stalled = "", nil
}

// OpenTooLate ends a Stall as if it had lasted long: the watches that were waiting ask for the oldest version of all.
// It first waits for one whose path contains part.
func (g *Gate) OpenTooLate(t lab.T, part string) {
	t.Helper()
	lab.Eventually(t, func() error {
		g.mu.Lock()
		defer g.mu.Unlock()
		for r := range g.running {
			if strings.Contains(r.URL.Path, part) && r.URL.Query().Has("watch") {
				return nil
			}
		}
		return fmt.Errorf("no watch of %s is waiting", part)
	})
	g.late.Store(true)
	g.Open()
}

// Refused counts the requests that found the gate shut.
func (g *Gate) Refused() int { return int(g.refused.Load()) }

// Expired counts the watches that the API server has ended because their version was too old.
func (g *Gate) Expired() int { return int(g.expired.Load()) }

type expiryCounter struct {
	io.ReadCloser
	count *atomic.Int64
}

func (e expiryCounter) Read(p []byte) (int, error) {
	n, err := e.ReadCloser.Read(p)
	if bytes.Contains(p[:n], []byte("too old resource version")) {
		e.count.Add(1)
	}
	return n, err
}
