package record

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// ParseServer reads a DNS server's HOST or HOST:PORT, and gives the latter.
func ParseServer(server, defaultPort string) (string, error) {
	host, port, err := net.SplitHostPort(strings.TrimSpace(server))
	if err != nil {
		host, port = strings.Trim(server, "[] \t\r\n"), ""
	}
	if port == "" {
		port = defaultPort
	}
	_, notAddress := netip.ParseAddr(host)
	_, notName := ParseName(host)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || notAddress != nil && notName != nil {
		return "", fmt.Errorf("the server %q is not of the form HOST or HOST:PORT", server)
	}
	return net.JoinHostPort(host, port), nil
}
