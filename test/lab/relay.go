package lab

import (
	"context"
	"net"
	"sync/atomic"
)

// Flow is how many bytes one connection has carried to the server and back, with those about to pass.
type Flow struct{ Up, Down int64 }

// Relay passes TCP connections on to a server, and can cut them at a chosen byte.
type Relay struct {
	Addr string
	cut  atomic.Pointer[func(Flow) bool]
}

// NewRelay starts a Relay that cuts nothing.
func NewRelay(t T, server string) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	ctx, stop := context.WithCancel(context.Background())
	t.Cleanup(func() {
		stop()
		_ = listener.Close()
	})
	r := &Relay{Addr: listener.Addr().String()}
	r.CutWhen(nil)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.carry(ctx, client, server)
		}
	}()
	return r
}

// CutWhen closes each connection for which cut says so; nil cuts none.
func (r *Relay) CutWhen(cut func(Flow) bool) { r.cut.Store(&cut) }

func (r *Relay) carry(ctx context.Context, client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var up, down atomic.Int64
	pump := func(from, to net.Conn, count *atomic.Int64) {
		defer stop()
		for buffer := make([]byte, 4096); ; {
			n, err := from.Read(buffer)
			count.Add(int64(n))
			if cut := *r.cut.Load(); err != nil || cut != nil && cut(Flow{up.Load(), down.Load()}) {
				return
			}
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
	}
	go pump(client, server, &up)
	go pump(server, client, &down)
	<-ctx.Done()
}
