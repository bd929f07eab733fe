// Package nameserver is what the stand-ins' name servers share: a listener, and the lag of an anycast network.
package nameserver

import (
	"net"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
)

// Serve answers queries over UDP and TCP on loopback until t ends.
func Serve(t lab.T, answer func(query *dns.Msg) *dns.Msg) (address string) {
	t.Helper()
	address = lab.FreeAddr(t)
	udp, err := net.ListenPacket("udp", address)
	lab.Must(t, err)
	tcp, err := net.Listen("tcp", address)
	lab.Must(t, err)
	t.Cleanup(func() { _, _ = udp.Close(), tcp.Close() })
	handler := dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply := answer(query)
		if w.LocalAddr().Network() == "udp" {
			reply.Truncate(dns.MinMsgSize)
		}
		_ = w.WriteMsg(reply) // fails only if the client has left
	})
	go func() { _ = dns.ActivateAndServe(nil, udp, handler) }()
	go func() { _ = dns.ActivateAndServe(tcp, nil, handler) }()
	return address
}

// Lag is how long after the API has accepted a change the name servers answer
// with it. The zero value is at once.
type Lag struct {
	// Near is for the server that signpost asks, and Far for one that only a CA elsewhere reaches.
	Near, Far time.Duration
}

// History keeps a zone's earlier contents for as long as a lagging server answers with them.
type History[T any] struct{ versions []version[T] }

type version[T any] struct {
	content  T
	replaced time.Time
}

// Replaced notes that old has been replaced just now. The caller must not change old afterwards.
func (h *History[T]) Replaced(old T, lag Lag) {
	h.versions = slices.DeleteFunc(append(h.versions, version[T]{old, time.Now()}), func(v version[T]) bool {
		return time.Since(v.replaced) >= max(lag.Near, lag.Far)
	})
}

// Ago is the content as it was some time ago.
func (h *History[T]) Ago(d time.Duration, current T) T {
	for _, v := range h.versions {
		if time.Since(v.replaced) < d {
			return v.content
		}
	}
	return current
}
