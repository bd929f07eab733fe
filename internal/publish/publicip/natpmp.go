package publicip

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
)

var (
	errNoGateway = errors.New("no default gateway was found; name the router, as in natpmp://192.168.1.1")
	errNoWAN     = errors.New("the router has no public address: its link is down, it is behind another NAT, or the line uses DS-Lite and shares its IPv4 address")
)

// natpmp asks the router as RFC 6886 says. Without a host it asks the default gateway.
type natpmp struct{ url *url.URL }

func newNATPMP(u *url.URL) (Source, error) {
	return Source{Name: routerName(u), only: IPv4, inside: true, asker: natpmp{u}}, nil
}

func routerName(u *url.URL) string {
	if u.Host == "" {
		return u.Scheme + ":"
	}
	return u.Scheme + "://" + u.Host
}

func (n natpmp) router() (string, error) {
	if n.url.Hostname() != "" {
		return hostPort(n.url, "5351"), nil
	}
	gateway, err := defaultGateway()
	return netip.AddrPortFrom(gateway, 5351).String(), err
}

func (n natpmp) ask(ctx context.Context, _ Family) (netip.Addr, error) {
	router, err := n.router()
	if err != nil {
		return netip.Addr{}, err
	}
	return exchange(ctx, IPv4, router, []byte{0, 0}, parseNATPMP)
}

// parseNATPMP reads a version, an opcode, a result, the router's uptime and the address.
func parseNATPMP(reply []byte) (netip.Addr, error) {
	if len(reply) < 4 || reply[1] != 128 {
		return netip.Addr{}, errUnrelatedPacket
	}
	switch result := binary.BigEndian.Uint16(reply[2:]); {
	case reply[0] != 0:
		return netip.Addr{}, errors.New("the router speaks PCP but not NAT-PMP; try the upnp source")
	case result == 3:
		return netip.Addr{}, errNoWAN
	case result != 0:
		return netip.Addr{}, fmt.Errorf("the router refused with result %d; switch NAT-PMP on in its settings", result)
	case len(reply) < 12:
		return netip.Addr{}, errUnrelatedPacket
	}
	return netip.AddrFrom4([4]byte(reply[8:12])), nil
}

// listen uses the router's multicast only to start a check, since anyone on the LAN could have sent it.
func (n natpmp) listen(ctx context.Context, recheck func()) error {
	address, err := n.router()
	if err != nil {
		return err
	}
	local, router, err := route(ctx, address)
	if err != nil {
		return err
	}
	conn, err := net.ListenMulticastUDP("udp4", interfaceWith(local), &net.UDPAddr{IP: net.IPv4allsys, Port: 5350})
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	buf := make([]byte, 1500)
	var last netip.Addr
	for {
		size, from, err := conn.ReadFromUDPAddrPort(buf)
		if err != nil {
			return err
		}
		if from.Addr().Unmap() != router {
			continue
		}
		// A router says each thing ten times. PCP's announcements hold no address.
		addr, err := parseNATPMP(buf[:size])
		if !errors.Is(err, errUnrelatedPacket) && (err != nil || addr != last) {
			last = addr
			recheck()
		}
	}
}

// route finds the addresses at both ends of the way to the router. It sends nothing there.
func route(ctx context.Context, address string) (local, router netip.Addr, err error) {
	conn, err := dial(ctx, "udp", IPv4, address)
	if err != nil {
		return local, router, err
	}
	defer func() { _ = conn.Close() }()
	return hostOf(conn.LocalAddr().String()), hostOf(conn.RemoteAddr().String()), nil
}

func hostOf(address string) netip.Addr {
	parsed, _ := netip.ParseAddrPort(address)
	return parsed.Addr().Unmap()
}

// interfaceWith is nil, the system's choice, if no interface has the address.
func interfaceWith(addr netip.Addr) *net.Interface {
	links, _ := net.Interfaces()
	for _, link := range links {
		addrs, _ := link.Addrs()
		for _, a := range addrs {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr() == addr {
				return &link
			}
		}
	}
	return nil
}
