package hook

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/kube"
)

// webhookServer is an HTTPS server for the API server's calls.
type webhookServer struct {
	WebhookServerOptions
	// handlers are by URL path.
	handlers map[string]http.Handler
}

// listen opens the port at once, so that a mistake stops the start. The returned function serves until its context ends.
func (s *webhookServer) listen(ctx context.Context, log *slog.Logger) (func(context.Context) error, error) {
	certificate := &servingCertificate{certFile: s.CertFile, keyFile: s.KeyFile, log: log}
	if _, err := certificate.get(nil); err != nil {
		return nil, fmt.Errorf("a hook has a webhook binding, which needs a serving certificate: %w", err)
	}
	if _, err := readCAFile(s.CAFile); err != nil {
		return nil, fmt.Errorf("a hook has a webhook binding, which needs the CA of its serving certificate: %w", err)
	}
	config := &tls.Config{GetCertificate: certificate.get, MinVersion: tls.VersionTLS12}
	if len(s.ClientCAFiles) > 0 {
		// The kubelet's probe has no certificate, so ServeHTTP requires one for the other paths.
		config.ClientAuth, config.ClientCAs = tls.VerifyClientCertIfGiven, x509.NewCertPool()
	}
	for _, file := range s.ClientCAFiles {
		bundle, err := readCAFile(file)
		if err != nil {
			return nil, fmt.Errorf("the webhooks' client CA: %w", err)
		}
		config.ClientCAs.AppendCertsFromPEM(bundle)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Address)
	if err != nil {
		return nil, fmt.Errorf("serve the webhooks: %w", err)
	}
	return func(ctx context.Context) error { return kube.Serve(ctx, tls.NewListener(listener, config), s, log) }, nil
}

func (s *webhookServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch handler := s.handlers[r.URL.Path]; {
	case r.URL.Path == "/healthz":
		_, _ = fmt.Fprintln(w, "ok")
	case len(s.ClientCAFiles) > 0 && len(r.TLS.VerifiedChains) == 0:
		http.Error(w, "a client certificate is required", http.StatusUnauthorized)
	case handler == nil || r.Method != http.MethodPost:
		http.Error(w, "no hook takes this request", http.StatusNotFound)
	default:
		handler.ServeHTTP(w, r)
	}
}

// withAnswerDeadline ends a little before the API server stops waiting, which leaves time to send a refusal.
func withAnswerDeadline(r *http.Request, limit time.Duration) (context.Context, context.CancelFunc) {
	// The API server sends what is left of its own client's time, if that is less.
	if left, err := time.ParseDuration(r.URL.Query().Get("timeout")); err == nil && left > 0 {
		limit = min(limit, left)
	}
	return context.WithTimeout(r.Context(), limit-min(limit/4, time.Second))
}

// readReview decodes the body into review, and also returns it as it came.
func readReview(w http.ResponseWriter, r *http.Request, maxBytes int64, review any) (json.RawMessage, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBytes))
	if err != nil {
		return nil, fmt.Errorf("%w; the limit is %d MiB", err, maxBytes>>20)
	}
	return body, json.Unmarshal(body, review)
}

func readCAFile(path string) ([]byte, error) {
	bundle, err := os.ReadFile(path)
	if err == nil && !x509.NewCertPool().AppendCertsFromPEM(bundle) {
		err = fmt.Errorf("%s holds no PEM certificate", path)
	}
	return bundle, err
}

// servingCertificate reads its files for each new connection, so that a renewal needs no restart.
type servingCertificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu       sync.Mutex
	lastGood *tls.Certificate
	failing  bool
}

// get falls back on the last good pair, since a renewal may have replaced only one of the files so far.
func (c *servingCertificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err == nil:
		c.lastGood = &pair
	case c.lastGood == nil:
		return nil, fmt.Errorf("%s and %s: %w", c.certFile, c.keyFile, err)
	case !c.failing:
		c.log.Warn("cannot read the webhooks' certificate; serving the previous one", "file", c.certFile, "error", err)
	}
	c.failing = err != nil
	return c.lastGood, nil
}
