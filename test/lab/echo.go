package lab

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
)

// EchoServer stands in for a service that tells callers their public address.
type EchoServer struct {
	URL string // for --public-ip-source

	answer atomic.Pointer[string]
	hits   atomic.Int64
}

// Echo starts an EchoServer that answers with address.
func Echo(t T, address string) *EchoServer {
	e := &EchoServer{}
	e.Set(address)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		answer := *e.answer.Load()
		e.hits.Add(1)
		if answer == "" {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, answer+"\n")
	}))
	t.Cleanup(server.Close)
	e.URL = server.URL
	return e
}

// Set changes the answer. The empty string makes the service fail.
func (e *EchoServer) Set(address string) { e.answer.Store(&address) }

// Hits returns how often the service was asked.
func (e *EchoServer) Hits() int { return int(e.hits.Load()) }
