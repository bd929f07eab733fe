package kube

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

type check struct {
	name  string
	ready func() error
}

// AddReadyCheck makes /readyz fail, with the error's text, while ready does.
// It must not block. A standby should be ready: it serves too.
func (e *Env) AddReadyCheck(name string, ready func() error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.checks = append(e.checks, check{name, ready})
}

// HTTPAddress is the address that the server listens on, or empty.
func (e *Env) HTTPAddress() string {
	if e.listener == nil {
		return ""
	}
	return e.listener.Addr().String()
}

func (e *Env) listen(address string) (err error) {
	e.Mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	e.Mux.HandleFunc("GET /readyz", e.serveReady)
	e.Mux.Handle("GET /metrics", promhttp.HandlerFor(e.Registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8, ErrorHandling: promhttp.ContinueOnError}))
	if address == "" {
		return nil
	}
	if e.listener, err = new(net.ListenConfig).Listen(context.Background(), "tcp", address); err != nil {
		return fmt.Errorf("--http-address: %w", err)
	}
	e.Go(func(ctx context.Context) error { return Serve(ctx, e.listener, e.Mux, e.Log) })
	return nil
}

func (e *Env) serveReady(w http.ResponseWriter, _ *http.Request) {
	e.mu.Lock()
	checks := slices.Clone(e.checks)
	e.mu.Unlock()
	var problems []string
	for _, c := range checks {
		if err := c.ready(); err != nil {
			problems = append(problems, c.name+": "+err.Error())
		}
	}
	if len(problems) > 0 {
		http.Error(w, strings.Join(problems, "\n"), http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}

// Serve answers HTTP on listener until ctx ends, with time-outs and a limit on connections.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       15 * time.Second,
		WriteTimeout:      time.Minute,
		IdleTimeout:       30 * time.Second,
		MaxHeaderBytes:    64 << 10,
		ConnState:         new(connections).track,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve HTTP on %s: %w", listener.Addr(), err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}
