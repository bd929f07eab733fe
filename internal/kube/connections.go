package kube

import (
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// maxConnections is how many connections an HTTP server keeps open.
const maxConnections = 256

const tooManyConnections = "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\nContent-Length: 21\r\n\r\ntoo many connections\n"

// connections holds a server to maxConnections. A newcomer displaces the one
// that has been quiet longest, so that idle sockets cannot lock out the
// kubelet's probes or a CA; it is refused only if all are being answered.
type connections struct {
	mu    sync.Mutex
	quiet []net.Conn // oldest first
	busy  []net.Conn
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	same := func(other net.Conn) bool { return other == conn }
	c.quiet, c.busy = slices.DeleteFunc(c.quiet, same), slices.DeleteFunc(c.busy, same)
	switch state {
	case http.StateNew:
		c.admit(conn)
	case http.StateIdle:
		c.quiet = append(c.quiet, conn)
	case http.StateActive:
		c.busy = append(c.busy, conn)
	}
}

func (c *connections) admit(conn net.Conn) {
	switch {
	case len(c.quiet)+len(c.busy) < maxConnections:
	case len(c.quiet) > 0:
		_ = c.quiet[0].Close()
		c.quiet = c.quiet[1:]
	default:
		// A new socket has room for this, so the deadline is only a safeguard.
		_ = conn.SetDeadline(time.Now().Add(10 * time.Millisecond))
		_, _ = io.WriteString(conn, tooManyConnections)
		_ = conn.Close()
		return
	}
	c.quiet = append(c.quiet, conn)
}
