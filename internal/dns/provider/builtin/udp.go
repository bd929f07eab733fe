package builtin

import (
	"bytes"
	"errors"
	"net"
	"runtime"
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
	// batchSize is how many datagrams one system call may read or write.
	batchSize = 32
)

// servedVersion counts the changes to all that is served. A packed reply is good while it stays the same.
var servedVersion atomic.Uint64

// packedReplies has replies by their query, both without the ID. It spares a repeated query all parsing.
type packedReplies struct {
	version uint64
	replies map[string][]byte
	bytes   int
}

func (c *packedReplies) get(query []byte) []byte {
	if now := servedVersion.Load(); now != c.version {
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
	// replies has the next batch to send, in its first queued elements.
	replies []ipv4.Message
	queued  int
	// lastDestination is the control message of the last query, and lastSource that for its reply.
	lastDestination, lastSource []byte
}

// client is where a reply goes, and the control message that makes it come from the address that was asked.
type client struct {
	address *net.UDPAddr
	source  []byte
}

func newUDPServer(conn *net.UDPConn, zones *atomic.Pointer[[]*zone]) *udpServer {
	if local, ok := conn.LocalAddr().(*net.UDPAddr); ok && local.IP.IsUnspecified() {
		// One of the two fails on a socket of one family.
		_ = ipv6.NewPacketConn(conn).SetControlMessage(ipv6.FlagDst, true)
		_ = ipv4.NewPacketConn(conn).SetControlMessage(ipv4.FlagDst, true)
	}
	return &udpServer{conn: conn, zones: zones, replies: newBatch(0)}
}

func newBatch(controlSize int) []ipv4.Message {
	batch := make([]ipv4.Message, batchSize)
	for i := range batch {
		batch[i] = ipv4.Message{Buffers: [][]byte{make([]byte, maxUDPSize)}, OOB: make([]byte, controlSize)}
	}
	return batch
}

// serve returns when the connection is closed.
func (s *udpServer) serve() {
	conn := ipv4.NewPacketConn(s.conn) // Its batches work on a socket of either family.
	queries := newBatch(len(ipv4.NewControlMessage(ipv4.FlagDst)) + len(ipv6.NewControlMessage(ipv6.FlagDst)))
	for {
		n, err := conn.ReadBatch(queries, 0)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		for _, m := range queries[:max(n, 0)] {
			// To answer a reply would let two servers keep each other busy.
			const replyBit = 0x80
			if from, ok := m.Addr.(*net.UDPAddr); ok && m.N >= headerSize && m.Buffers[0][idSize]&replyBit == 0 {
				s.answer(m.Buffers[0][:m.N], client{from, s.sourceFor(m.OOB[:m.NN])})
			}
		}
		// A reply that cannot be sent is passed over; its client asks again.
		for rest := s.replies[:s.queued]; len(rest) > 0; {
			sent, _ := conn.WriteBatch(rest, 0)
			rest = rest[max(sent, 1):]
		}
		s.queued = 0
	}
}

func (s *udpServer) answer(packet []byte, to client) {
	if reply := s.cache.get(packet); reply != nil {
		copy(reply, packet[:idSize])
		s.queue(reply, to)
		return
	}
	query := new(dns.Msg)
	if err := query.Unpack(packet); err != nil {
		s.queue(pack(new(dns.Msg).SetRcodeFormatError(query)), to)
		return
	}
	zones := *s.zones.Load()
	reply, needsFallback := respondWithoutFallback(zones, query)
	if needsFallback && s.waiting.Load() < maxWaiting {
		s.waiting.Add(1)
		go func() {
			defer s.waiting.Add(-1)
			s.send(pack(respond(zones, query, false)), to)
		}()
		return
	}
	packed := pack(reply)
	if s.queue(packed, to); packed != nil && !needsFallback {
		s.cache.put(packet, packed)
	}
}

// pack returns nil for a reply that cannot be sent.
func pack(reply *dns.Msg) []byte {
	packed, err := reply.Pack()
	if err != nil {
		return nil
	}
	return packed
}

// queue adds a copy of a reply to the next batch. Only Linux sends batches.
func (s *udpServer) queue(reply []byte, to client) {
	if runtime.GOOS != "linux" || reply == nil {
		s.send(reply, to)
		return
	}
	m := &s.replies[s.queued]
	m.Buffers[0], m.OOB, m.Addr = append(m.Buffers[0][:0], reply...), to.source, to.address
	s.queued++
}

func (s *udpServer) send(reply []byte, to client) {
	if reply != nil {
		_, _, _ = s.conn.WriteMsgUDP(reply, to.source, to.address) // The client asks again.
	}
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
