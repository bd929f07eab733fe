package check

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"syscall"

	"github.com/signpost-dev/signpost/internal/base/egress"
	"github.com/signpost-dev/signpost/internal/dns/claim"
)

const maxReplyHeader = 64 << 10

// cheapCurves leaves out the post-quantum exchange, which is costly and protects nothing here.
var cheapCurves = []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521}

// Networks are where probes may go. None means anywhere but loopback.
// Link-local, multicast and cloud metadata addresses are always refused.
type Networks []netip.Prefix

// refusedAddress says that a probe may not go to an address.
type refusedAddress struct{ why string }

func (r refusedAddress) Error() string { return r.why }

// Allow is nil if a probe may go to addr.
func (n Networks) Allow(addr netip.Addr) error {
	addr = addr.Unmap().WithZone("")
	// A wide network such as 0.0.0.0/0 is not meant to open loopback.
	listed := slices.ContainsFunc(n, func(p netip.Prefix) bool { return p.Contains(addr) && (!addr.IsLoopback() || p.Addr().IsLoopback()) })
	switch {
	case egress.NoMetadata(addr) != nil || addr.IsMulticast() || addr.IsUnspecified():
		return refusedAddress{"checks never go to link-local, multicast or cloud metadata addresses"}
	case !listed && (len(n) > 0 || addr.IsLoopback()):
		return refusedAddress{"it is outside the networks that --check-network allows"}
	}
	return nil
}

// Send makes one attempt. Its error quotes nothing that the target sent, since tenants read it.
func (n Networks) Send(ctx context.Context, probe claim.Probe) error {
	host := string(probe.Target)
	if addr, err := netip.ParseAddr(host); err != nil {
		host += "." // no search domains
	} else if err := n.Allow(addr); err != nil {
		return err
	}
	dialer := egress.Rule(n.Allow).Dialer(0)
	dialer.KeepAlive = -1
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(int(probe.Port))))
	if err != nil {
		return describe(err, "cannot connect")
	}
	defer conn.Close()
	if probe.Protocol == claim.TCP {
		return nil
	}
	if deadline, ok := ctx.Deadline(); ok {
		_ = conn.SetDeadline(deadline) // It fails only on a closed connection, as the next call then does.
	}
	if probe.Protocol == claim.HTTP {
		return get(conn, probe)
	}
	// The certificate is not judged: it may be one that only a proxy trusts, or wait for this very name to resolve.
	secure := tls.Client(conn, &tls.Config{ServerName: string(probe.Host), InsecureSkipVerify: true, CurvePreferences: cheapCurves})
	if err := secure.HandshakeContext(ctx); err != nil {
		return describe(err, "the TLS handshake failed")
	}
	return get(secure, probe)
}

// get sends one request and reads the reply's header. An http.Client would add proxies, redirects and idle connections.
func get(conn net.Conn, probe claim.Probe) error {
	request, err := http.NewRequest(http.MethodGet, "http://"+string(probe.Host)+probe.Path, nil)
	if err != nil {
		return err
	}
	request.Close = true
	request.Header.Set("User-Agent", "signpost-check")
	if err := request.Write(conn); err != nil {
		return describe(err, "the connection was closed")
	}
	// Closing the connection ends the body, which is never read.
	for replies := bufio.NewReaderSize(io.LimitReader(conn, maxReplyHeader), 512); ; {
		switch reply, err := http.ReadResponse(replies, request); { //nolint:bodyclose // see above
		case err != nil:
			return describe(err, "no HTTP reply")
		case reply.StatusCode >= http.StatusBadRequest:
			return fmt.Errorf("status %d", reply.StatusCode)
		case reply.StatusCode >= http.StatusOK: // Lower ones are followed by the real reply.
			return nil
		}
	}
}

func describe(err error, otherwise string) error {
	if refusal, ok := errors.AsType[refusedAddress](err); ok {
		return refusal
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("the host name does not resolve")
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) {
		return errors.New("no answer in time")
	}
	return errors.New(otherwise)
}
