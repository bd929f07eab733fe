package publicip

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
)

// Limits on one answer from one source.
const (
	Timeout  = 5 * time.Second
	MaxReply = 64 << 10
)

func hostPort(u *url.URL, defaultPort string) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort))
}

// dial connects over the family, since an echo reports the connection that it
// sees. A host that leaves no choice is dialled as it is.
func dial(ctx context.Context, protocol string, family Family, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	if _, err := netip.ParseAddr(host); err != nil && host != "localhost" {
		protocol = family.network(protocol)
	}
	return new(net.Dialer).DialContext(ctx, protocol, address)
}

var errRateLimited = errors.New("answered with HTTP status 429 (too many requests), and is left alone for a while")

// fetch sends one request and returns the reply if it is 200 OK. It uses no
// proxy, whose address an echo would report, and keeps no connection, which
// would hang once the address has changed.
func fetch(req *http.Request, family Family) ([]byte, http.Header, error) {
	client := http.Client{
		Transport: &http.Transport{
			DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
				return dial(ctx, "tcp", family, address)
			},
			DisableKeepAlives:      true,
			MaxResponseHeaderBytes: MaxReply,
		},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			downgrade := req.URL.Scheme == "https" && next.URL.Scheme != "https"
			if len(via) > 3 || next.URL.Hostname() != req.URL.Hostname() || downgrade {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
	req.Header.Set("User-Agent", "signpost")
	resp, err := client.Do(req)
	if err != nil {
		return nil, nil, fault.WithoutURL(err)
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode == http.StatusTooManyRequests {
		return nil, resp.Header, errRateLimited
	}
	if resp.StatusCode != http.StatusOK {
		return nil, nil, fmt.Errorf("answered with HTTP status %d", resp.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, MaxReply+1))
	if len(body) > MaxReply {
		return nil, nil, fmt.Errorf("the reply is longer than %d KiB", MaxReply>>10)
	}
	return body, resp.Header, err
}

// errUnrelatedPacket marks a datagram that is not the reply to our request.
var errUnrelatedPacket = errors.New("not our reply")

// exchange sends a datagram, again and again, until parse has a reply or ctx ends.
func exchange(ctx context.Context, family Family, address string, request []byte, parse func([]byte) (netip.Addr, error)) (netip.Addr, error) {
	conn, err := dial(ctx, "udp", family, address)
	if err != nil {
		return netip.Addr{}, err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	buf := make([]byte, 1500)
	for wait := 500 * time.Millisecond; ; wait *= 2 {
		_ = conn.SetDeadline(time.Now().Add(wait))
		_, err := conn.Write(request)
		for err == nil {
			var n int
			if n, err = conn.Read(buf); err != nil {
				break
			}
			if addr, err := parse(buf[:n]); !errors.Is(err, errUnrelatedPacket) {
				return addr, err
			}
		}
		if ctx.Err() != nil || !errors.Is(err, os.ErrDeadlineExceeded) {
			return netip.Addr{}, cmp.Or(ctx.Err(), err)
		}
	}
}

// describe phrases a failure the same way each time that it happens. Go's own
// messages hold port numbers and clock times, and each new wording would cost
// a status write.
func describe(err error) string {
	if e, ok := errors.AsType[*net.DNSError](err); ok {
		return "cannot resolve " + e.Name
	}
	if e, ok := errors.AsType[net.Error](err); ok && e.Timeout() {
		return fmt.Sprintf("no answer within %s", Timeout)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its TLS certificate is not valid"
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		err = e.Err
	}
	return strings.ToValidUTF8(fmt.Sprintf("%.200s", err), "?")
}
