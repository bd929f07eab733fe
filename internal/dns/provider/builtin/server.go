package builtin

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
)

const (
	// MaxConnections is how many TCP clients are served at once; one more is hung up on.
	MaxConnections = 1024
	// tcpTimeout is how long a TCP client may take to ask, or to read an answer.
	tcpTimeout = 5 * time.Second
	// stopTimeout is how long answers under way may delay a stop.
	stopTimeout = time.Second
	// noLimit lets a TCP client keep its connection for as long as it keeps asking.
	noLimit = -1
)

// ports has the open servers by address. A port belongs to the process, so
// providers with one address share it: one may replace another without a gap,
// and several may each serve their own zones.
var ports = struct {
	sync.Mutex
	open map[string]*server
}{open: map[string]*server{}}

// server is one address, on UDP and TCP.
type server struct {
	address string
	udp     *net.UDPConn
	tcp     *dns.Server
	// zones is replaced whole, under the lock of ports.
	zones atomic.Pointer[[]*zone]
}

func join(address string, zones []*zone) (*server, error) {
	ports.Lock()
	defer ports.Unlock()
	if s := ports.open[address]; s != nil {
		for _, z := range zones {
			if served := closestZone(*s.zones.Load(), z.name); served != nil && served.name == z.name {
				z.copyMarkedFrom(served)
			}
		}
		s.zones.Store(new(slices.Concat(*s.zones.Load(), zones)))
		servedVersion.Add(1)
		return s, nil
	}
	s := &server{address: address}
	s.zones.Store(&zones)
	if err := s.listen(); err != nil {
		return nil, err
	}
	ports.open[address] = s
	return s, nil
}

func (s *server) leave(zones []*zone) {
	ports.Lock()
	defer ports.Unlock()
	rest := slices.DeleteFunc(slices.Clone(*s.zones.Load()), func(z *zone) bool { return slices.Contains(zones, z) })
	if len(rest) > 0 {
		s.zones.Store(&rest)
		servedVersion.Add(1)
		return
	}
	delete(ports.open, s.address)
	s.stop()
}

func (s *server) listen() error {
	address, err := net.ResolveUDPAddr("udp", s.address)
	if err != nil {
		return err
	}
	if s.udp, err = net.ListenUDP("udp", address); err != nil {
		return err
	}
	tcp, err := new(net.ListenConfig).Listen(context.Background(), "tcp", s.address)
	if err != nil {
		_ = s.udp.Close()
		return err
	}
	started := make(chan error, 2)
	s.tcp = &dns.Server{
		Listener: &limitedListener{Listener: tcp}, Handler: s, NotifyStartedFunc: func() { started <- nil },
		ReadTimeout: tcpTimeout, IdleTimeout: func() time.Duration { return tcpTimeout }, MaxTCPQueries: noLimit,
	}
	go func() { started <- s.tcp.ActivateAndServe() }()
	if err := <-started; err != nil {
		_, _ = s.udp.Close(), tcp.Close()
		return err
	}
	go newUDPServer(s.udp, &s.zones).serve()
	return nil
}

func (s *server) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	_, _ = s.udp.Close(), s.tcp.ShutdownContext(ctx) // The port is closed even if a client lingers.
}

// ServeDNS implements dns.Handler, for TCP.
func (s *server) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	if err := w.WriteMsg(respond(*s.zones.Load(), query, true)); err != nil {
		_ = w.Close()
	}
}

type limitedListener struct {
	net.Listener
	open atomic.Int64
}

func (l *limitedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.open.Load() < MaxConnections {
			l.open.Add(1)
			return &limitedConn{Conn: conn, release: sync.OnceFunc(func() { l.open.Add(-1) })}, nil
		}
		_ = conn.Close()
	}
}

type limitedConn struct {
	net.Conn
	release func()
}

// Write has a deadline, so that a client who never reads cannot keep its place.
func (c *limitedConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(tcpTimeout))
	return c.Conn.Write(p)
}

func (c *limitedConn) Close() error {
	c.release()
	return c.Conn.Close()
}
