package publicip

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"net/netip"
	"net/url"
)

// From RFC 8489. A header is the type, the length, a fixed cookie and a random id.
const (
	stunHeader    = 20
	stunRequest   = 0x0001
	stunSuccess   = 0x0101
	stunCookie    = 0x2112A442
	stunXORMapped = 0x0020
)

// stun is the host and port of a STUN server.
type stun string

func newSTUN(u *url.URL) (Source, error) {
	if u.Hostname() == "" {
		return Source{}, errors.New("write stun:HOST or stun:HOST:PORT")
	}
	return Source{Name: "stun:" + u.Host, asker: stun(hostPort(u, "3478"))}, nil
}

func (s stun) ask(ctx context.Context, family Family) (netip.Addr, error) {
	request := make([]byte, stunHeader)
	binary.BigEndian.PutUint16(request, stunRequest)
	binary.BigEndian.PutUint32(request[4:], stunCookie)
	_, _ = rand.Read(request[8:])
	return exchange(ctx, family, string(s), request, func(reply []byte) (netip.Addr, error) {
		return parseSTUN(reply, request[4:])
	})
}

// parseSTUN reads the reply to the request whose cookie and id are key.
func parseSTUN(reply, key []byte) (netip.Addr, error) {
	if len(reply) < stunHeader || !bytes.Equal(reply[4:stunHeader], key) {
		return netip.Addr{}, errUnrelatedPacket
	}
	if binary.BigEndian.Uint16(reply) != stunSuccess {
		return netip.Addr{}, errors.New("the server refused the request")
	}
	for rest := reply[stunHeader:]; len(rest) >= 4; {
		kind, size := binary.BigEndian.Uint16(rest), int(binary.BigEndian.Uint16(rest[2:]))
		if rest = rest[4:]; size > len(rest) {
			break
		}
		// The address follows a zero, the family and the port.
		if kind == stunXORMapped && (size == 4+4 || size == 4+16) {
			plain := make([]byte, size-4)
			subtle.XORBytes(plain, rest[4:size], key)
			addr, _ := netip.AddrFromSlice(plain)
			return addr, nil
		}
		rest = rest[min((size+3)&^3, len(rest)):]
	}
	return netip.Addr{}, errors.New("the reply holds no address")
}
