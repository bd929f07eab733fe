// Package publicip finds the address at which the internet reaches this
// network. Several sources are asked, Agree decides what their answers
// prove, and a tracker keeps the last address until another is proved.
package publicip

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Family is IPv4 or IPv6. The two are tracked apart.
type Family string

// The families.
const (
	IPv4 Family = "IPv4"
	IPv6 Family = "IPv6"
)

// ParseFamily reads a family in any letter case.
func ParseFamily(text string) (Family, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "ipv4":
		return IPv4, nil
	case "ipv6":
		return IPv6, nil
	}
	return "", fmt.Errorf("%q is not an address family: write ipv4 or ipv6", text)
}

func familyOf(addr netip.Addr) Family {
	if addr.Is4() {
		return IPv4
	}
	return IPv6
}

// network narrows "tcp" or "udp" to the family.
func (f Family) network(protocol string) string {
	if f == IPv4 {
		return protocol + "4"
	}
	return protocol + "6"
}

var (
	// dsLite is the inner end of a tunnel to the carrier's NAT (RFC 6333, RFC 7335).
	dsLite     = netip.MustParsePrefix("192.0.0.0/29")
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// The documentation ranges are missing on purpose: examples and tests use them.
	reservedIPv4 = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("240.0.0.0/4"),
	}

	errCarrierNAT = errors.New("a carrier NAT address")
	errNotPublic  = errors.New("not a public address")
)

func isCarrierNAT(addr netip.Addr) bool {
	return record.InCarrierNATRange(addr) || dsLite.Contains(addr)
}

// checkPublic says why the internet cannot reach addr, if it cannot.
func checkPublic(addr netip.Addr) error {
	holds := func(p netip.Prefix) bool { return p.Contains(addr) }
	switch {
	case isCarrierNAT(addr):
		return fmt.Errorf("%s is %w", addr, errCarrierNAT)
	case !addr.IsGlobalUnicast(), addr.IsPrivate(), addr.Is6() && !holds(globalIPv6), slices.ContainsFunc(reservedIPv4, holds):
		return fmt.Errorf("%s is %w", addr, errNotPublic)
	}
	return nil
}

// pick chooses the first public address of the family. Failing that it gives
// one that shows carrier NAT, or else the first, so that the caller can say why it is refused.
func pick(addrs []netip.Addr, family Family) (best netip.Addr) {
	for _, addr := range addrs {
		if addr = addr.Unmap(); familyOf(addr) != family {
			continue
		}
		if checkPublic(addr) == nil {
			return addr
		}
		if !best.IsValid() || isCarrierNAT(addr) {
			best = addr
		}
	}
	return best
}

// SameNetwork reports whether two addresses are equal or, in IPv6, share a
// /64: a host has several addresses there, and changes them for privacy.
func SameNetwork(a, b netip.Addr) bool {
	if a.Is6() && b.Is6() {
		return netip.PrefixFrom(a, 64).Contains(b)
	}
	return a == b
}
