package builtin

import (
	"bytes"
	"errors"
	"net"
	"net/netip"
	"sync/atomic"

	"github.com/miekg/dns"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

const (
	headerSize, idSize = 12, 2
	// maxWaiting is how many queries over UDP may wait for a fallback resolver. One more gets SERVFAIL.
	maxWaiting = 512
	// maxPackedBytes bounds the cache of packed replies.
	maxPackedBytes = 4 << 20
)

// version counts the changes to all that is served. A packed reply is good while it stays the same.
var version atomic.Uint64

// packedReplies has replies by their query, both without the ID. It spares a repeated query all parsing.
type packedReplies struct {
	version uint64
	replies map[string][]byte
	bytes   int
}

func (c *packedReplies) get(query []byte) []byte {
	if now := version.Load(); now != c.version {
		*c = packedReplies{version: now}
	}
	return c.replies[string(query[idSize:])]
}

func (c *packedReplies) put(query, reply []byte) {
	const overhead = 96
	size := len(query) + len(reply) + overhead
	if c.replies == nil || c.bytes+size > maxPackedBytes {
		c.replies, c.bytes = map[string][]byte{}, 0
	}
	c.replies[string(query[idSize:])], c.bytes = reply, c.bytes+size
}

// udpServer answers on one goroutine, apart from the queries that wait for a fallback resolver.
type udpServer struct {
	conn    *net.UDPConn
	zones   *atomic.Pointer[[]*zone]
	cache   packedReplies
	waiting atomic.Int64
	// lastDestination is the control message of the last query, and lastSource that for its reply.
	lastDestination, lastSource []byte
}

// client is where a reply goes, and the control message that makes it come from the address that was asked.
type client struct {
	address netip.AddrPort
	source  []byte
}

func newUDPServer(conn *net.UDPConn, zones *atomic.Pointer[[]*zone]) *udpServer {
	if local, ok := conn.LocalAddr().(*net.UDPAddr); ok && local.IP.IsUnspecified() {
		// One of the two fails on a socket of one family.
		_ = ipv6.NewPacketConn(conn).SetControlMessage(ipv6.FlagDst, true)
		_ = ipv4.NewPacketConn(conn).SetControlMessage(ipv4.FlagDst, true)
	}
	return &udpServer{conn: conn, zones: zones}
}

// serve returns when the connection is closed.
func (s *udpServer) serve() {
	buffer := make([]byte, maxUDPSize)
	control := append(ipv4.NewControlMessage(ipv4.FlagDst), ipv6.NewControlMessage(ipv6.FlagDst)...)
	for {
		n, controlSize, _, from, err := s.conn.ReadMsgUDPAddrPort(buffer, control)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		// To answer a reply would let two servers keep each other busy.
		const replyBit = 0x80
		if err == nil && n >= headerSize && buffer[idSize]&replyBit == 0 {
			s.answer(buffer[:n], client{from, s.sourceFor(control[:controlSize])})
		}
	}
}

func (s *udpServer) answer(packet []byte, to client) {
	if reply := s.cache.get(packet); reply != nil {
		copy(reply, packet[:idSize])
		s.send(reply, to)
		return
	}
	query := new(dns.Msg)
	if err := query.Unpack(packet); err != nil {
		s.pack(new(dns.Msg).SetRcodeFormatError(query), to)
		return
	}
	zones := *s.zones.Load()
	reply, needsFallback := respondWithoutFallback(zones, query)
	switch {
	case !needsFallback:
		if packed := s.pack(reply, to); packed != nil {
			s.cache.put(packet, packed)
		}
	case s.waiting.Load() >= maxWaiting:
		s.pack(reply, to)
	default:
		s.waiting.Add(1)
		go func() {
			defer s.waiting.Add(-1)
			s.pack(respond(zones, query, false), to)
		}()
	}
}

// pack sends a reply, and returns it as it was sent.
func (s *udpServer) pack(reply *dns.Msg, to client) []byte {
	packed, err := reply.Pack()
	if err != nil {
		return nil
	}
	s.send(packed, to)
	return packed
}

func (s *udpServer) send(reply []byte, to client) {
	_, _, _ = s.conn.WriteMsgUDPAddrPort(reply, to.source, to.address) // The client asks again.
}

// sourceFor turns the control message of a query into that for its reply.
func (s *udpServer) sourceFor(destination []byte) []byte {
	if bytes.Equal(destination, s.lastDestination) {
		return s.lastSource
	}
	var v4 ipv4.ControlMessage
	var v6 ipv6.ControlMessage
	_, _ = v4.Parse(destination), v6.Parse(destination) // Without an address, the system chooses one.
	asked := v6.Dst
	if asked == nil {
		asked = v4.Dst
	}
	if s.lastDestination = bytes.Clone(destination); asked.To4() != nil {
		s.lastSource = (&ipv4.ControlMessage{Src: asked}).Marshal()
	} else {
		s.lastSource = (&ipv6.ControlMessage{Src: asked}).Marshal()
	}
	return s.lastSource
}
