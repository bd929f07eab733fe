package rfc2136

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/provider"
)

const (
	dialTimeout    = 5 * time.Second
	messageTimeout = 10 * time.Second
	// keepFor is below the time after which servers close an idle connection (Knot: 10 s).
	keepFor = 5 * time.Second
	// clockFudge is the difference of clocks, in seconds, that a signature allows.
	clockFudge = 300
)

// endpoint is where messages go and how they are signed.
type endpoint struct {
	addresses []string
	tls       *tls.Config
	key       *key
}

// connection is a TCP connection that is opened on demand and kept between messages.
// Each zone has its own, so that a slow zone holds up no other.
type connection struct {
	endpoint

	mu   sync.Mutex // guards conn and idle, for a whole conversation
	conn net.Conn
	idle *time.Timer
}

func (e endpoint) String() string { return "the DNS server " + strings.Join(e.addresses, " or ") }

// ask sends a request that has one reply. A refusal is a reply, not an error.
func (c *connection) ask(ctx context.Context, request *dns.Msg) (reply *dns.Msg, err error) {
	err = c.askMany(ctx, request, func(m *dns.Msg) (bool, error) {
		reply = m
		return true, nil
	})
	return reply, err
}

// askMany sends a request and passes the replies to take until it is done.
func (c *connection) askMany(ctx context.Context, request *dns.Msg, take func(*dns.Msg) (done bool, err error)) error {
	packet, mac, err := c.pack(request)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		kept := c.conn != nil
		if !kept {
			if c.conn, err = c.dial(ctx); err != nil {
				return fmt.Errorf("cannot reach %s: %w", c, err)
			}
		}
		replies, err := c.exchange(ctx, packet, request.Id, mac, take)
		if err == nil {
			c.keepOpen()
			return nil
		}
		_ = c.conn.Close()
		c.conn = nil
		// The server may have closed a kept connection. Sending again is safe
		// even if it was not so: a repeated update fails its prerequisites.
		if !kept || replies > 0 || errors.Is(err, os.ErrDeadlineExceeded) || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
}

// pack signs the request and frames it for TCP.
func (c *connection) pack(request *dns.Msg) (packet []byte, mac string, err error) {
	request.Id = dns.Id()
	var body []byte
	if c.key == nil {
		body, err = request.Pack()
	} else {
		request.SetTsig(c.key.name, c.key.algorithm, clockFudge, time.Now().Unix())
		body, mac, err = dns.TsigGenerateWithProvider(request, c.key, "", false)
	}
	if err != nil {
		return nil, "", provider.Refused("it does not fit the DNS format: %w", err)
	}
	if len(body) > dns.MaxMsgSize {
		return nil, "", provider.Refused("the update has %d bytes, and a DNS message holds %d", len(body), dns.MaxMsgSize)
	}
	packet = binary.BigEndian.AppendUint16(make([]byte, 0, 2+len(body)), uint16(len(body))) //nolint:gosec // Checked above.
	return append(packet, body...), mac, nil
}

func (c *connection) dial(ctx context.Context) (conn net.Conn, err error) {
	plain := &net.Dialer{Timeout: dialTimeout}
	dial := plain.DialContext
	if c.tls != nil {
		dialer := &tls.Dialer{NetDialer: plain, Config: c.tls.Clone()}
		dialer.Config.NextProtos = []string{"dot"} // Servers allow a transfer only with it (RFC 9103).
		dial = dialer.DialContext
	}
	for _, address := range c.addresses {
		if conn, err = dial(ctx, "tcp", address); err == nil {
			return conn, nil
		}
	}
	return nil, err
}

func (c *connection) exchange(ctx context.Context, packet []byte, id uint16, mac string, take func(*dns.Msg) (bool, error)) (replies int, err error) {
	conn := c.conn
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	_ = conn.SetDeadline(time.Now().Add(messageTimeout))
	if _, err := conn.Write(packet); err != nil {
		return 0, fmt.Errorf("cannot send to %s: %w", c, err)
	}
	signatures := verifier{key: c.key, mac: mac}
	for done := false; !done; {
		reply, raw, err := readMessage(conn)
		if err != nil {
			return replies, fmt.Errorf("no complete answer from %s: %w", c, err)
		}
		replies++
		if reply.Id != id || !reply.Response {
			return replies, fmt.Errorf("%s answered another question", c)
		}
		// Refusals of a key are unsigned by nature, and nothing is built on a refusal.
		if c.key != nil && (reply.Rcode == dns.RcodeSuccess || reply.IsTsig() != nil && reply.Rcode == dns.RcodeNameError) {
			if err := signatures.check(reply, raw); err != nil {
				return replies, fmt.Errorf("the answer of %s is not signed with our key: %w", c, err)
			}
		}
		if done, err = take(reply); err != nil {
			return replies, err
		}
		_ = conn.SetDeadline(time.Now().Add(messageTimeout))
	}
	if signatures.unsigned > 0 {
		return replies, fmt.Errorf("the last message from %s is not signed", c)
	}
	return replies, nil
}

func readMessage(r io.Reader) (*dns.Msg, []byte, error) {
	var size [2]byte
	if _, err := io.ReadFull(r, size[:]); err != nil {
		return nil, nil, err
	}
	raw := make([]byte, binary.BigEndian.Uint16(size[:]))
	if _, err := io.ReadFull(r, raw); err != nil {
		return nil, nil, err
	}
	m := new(dns.Msg)
	return m, raw, m.Unpack(raw)
}

// keepOpen leaves the connection open for the next request, but not for ever.
func (c *connection) keepOpen() {
	if c.idle == nil {
		c.idle = time.AfterFunc(keepFor, c.closeIdle)
	}
	c.idle.Reset(keepFor)
}

func (c *connection) closeIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}
