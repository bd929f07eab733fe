package publicip

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/signpost-dev/signpost/internal/base/wait"
)

// A router that restarts forgets its subscribers, and only a renewal shows it.
const renewSubscription = time.Minute

// listen subscribes to the router's events, which arrive as HTTP requests.
func (u *upnp) listen(ctx context.Context, recheck func()) error {
	service, err := u.eventService(ctx)
	if err != nil {
		return err
	}
	local, router, err := route(ctx, hostPort(service.events, "80"))
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", netip.AddrPortFrom(local, 0).String())
	if err != nil {
		return err
	}
	path := "/" + rand.Text()
	server := &http.Server{Handler: eventHandler(router, path, recheck), ReadTimeout: Timeout, WriteTimeout: Timeout, MaxHeaderBytes: 4 << 10}
	server.SetKeepAlivesEnabled(false)
	go func() { _ = server.Serve(listener) }()
	defer func() { _ = server.Close() }()

	id, err := service.subscription(ctx, "SUBSCRIBE", http.Header{
		"CALLBACK": {"<http://" + listener.Addr().String() + path + ">"}, "NT": {"upnp:event"}, "TIMEOUT": {"Second-1800"},
	})
	for err == nil && wait.Sleep(ctx, renewSubscription) {
		_, err = service.subscription(ctx, "SUBSCRIBE", http.Header{"SID": {id}, "TIMEOUT": {"Second-1800"}})
	}
	if err != nil {
		u.known.Store(nil)
		return err
	}
	// Routers have room for few subscribers.
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), 500*time.Millisecond)
	defer cancel()
	_, _ = service.subscription(cleanup, "UNSUBSCRIBE", http.Header{"SID": {id}})
	return ctx.Err()
}

func (u *upnp) eventService(ctx context.Context) (*wanService, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	service := u.known.Load()
	if service == nil {
		// A router without an address is still worth hearing from.
		var err error
		if service, _, err = u.find(ctx); service == nil {
			return nil, err
		}
	}
	if service.events == nil {
		return nil, errors.New("the router offers no events")
	}
	return service, nil
}

func (s *wanService) subscription(ctx context.Context, method string, header http.Header) (id string, err error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, s.events.String(), nil)
	if err != nil {
		return "", err
	}
	req.Header = header
	_, reply, err := fetch(req, IPv4)
	return reply.Get("Sid"), err
}

// eventHandler calls recheck only when the address in the router's events changes,
// since every new port mapping is an event too.
func eventHandler(router netip.Addr, path string, recheck func()) http.Handler {
	var last atomic.Value
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != "NOTIFY" || r.URL.Path != path || hostOf(r.RemoteAddr) != router {
			http.NotFound(w, r)
			return
		}
		body, _ := io.ReadAll(io.LimitReader(r.Body, MaxReply))
		if text, found := elementText(body, "ExternalIPAddress"); found && last.Swap(text) != text {
			recheck()
		}
	})
}
