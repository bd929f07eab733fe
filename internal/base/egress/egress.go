// Package egress keeps addresses that a tenant chooses from leading to the node's metadata service.
package egress

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"syscall"
	"time"
)

// metadata lists the metadata services that are not link-local: of Alibaba, Azure, Oracle, AWS and Google.
var metadata = []netip.Prefix{
	netip.MustParsePrefix("100.100.100.200/32"), netip.MustParsePrefix("168.63.129.16/32"), netip.MustParsePrefix("192.0.0.192/32"),
	netip.MustParsePrefix("fd00:ec2::/32"), netip.MustParsePrefix("fd20:ce::254/128"),
}

var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// Rule says why an address may not be contacted. A nil Rule allows all.
type Rule func(netip.Addr) error

// NoMetadata refuses link-local addresses and those of clouds' metadata services.
func NoMetadata(addr netip.Addr) error {
	if addr = addr.Unmap().WithZone(""); nat64.Contains(addr) {
		addr, _ = netip.AddrFromSlice(addr.AsSlice()[12:])
	}
	if addr.IsLinkLocalUnicast() || addr.IsLinkLocalMulticast() || slices.ContainsFunc(metadata, func(p netip.Prefix) bool { return p.Contains(addr) }) {
		return fmt.Errorf("%s is a link-local or cloud metadata address, which a namespaced Issuer may not use", addr)
	}
	return nil
}

// Dialer applies the rule to each address just before connecting, so no name or redirect gets around it.
func (r Rule) Dialer(timeout time.Duration) *net.Dialer {
	dialer := &net.Dialer{Timeout: timeout}
	if r != nil {
		dialer.Control = func(_, address string, _ syscall.RawConn) error {
			to, err := netip.ParseAddrPort(address)
			if err != nil {
				return err
			}
			return r(to.Addr())
		}
	}
	return dialer
}

// CheckHost applies the rule to a host's addresses. It is for connections that Dialer does not make, such as a proxy's.
// A host that does not resolve passes.
func (r Rule) CheckHost(ctx context.Context, host string) error {
	if r == nil {
		return nil
	}
	addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for _, addr := range addrs {
		if err := r(addr); err != nil {
			return err
		}
	}
	return nil
}

// Transport applies the rule to HTTP requests, also those that go through the environment's proxy.
func (r Rule) Transport(config *tls.Config) *http.Transport {
	const timeout, idleConnections = 30 * time.Second, 16
	return &http.Transport{
		DialContext: r.Dialer(timeout).DialContext, TLSClientConfig: config, IdleConnTimeout: timeout, MaxIdleConnsPerHost: idleConnections,
		Proxy: func(request *http.Request) (*url.URL, error) {
			proxy, err := http.ProxyFromEnvironment(request)
			if proxy != nil {
				err = r.CheckHost(request.Context(), request.URL.Hostname())
			}
			return proxy, err
		},
	}
}
