//go:build !linux

package publicip

import (
	"net"
	"net/netip"
)

// stableAddresses cannot see address flags here. It keeps the system's order,
// which puts the stable address before temporary ones.
func stableAddresses(link *net.Interface) ([]netip.Addr, error) {
	list, err := link.Addrs()
	var addrs []netip.Addr
	for _, a := range list {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			addrs = append(addrs, prefix.Addr())
		}
	}
	return addrs, err
}

func defaultGateway() (netip.Addr, error) { return netip.Addr{}, errNoGateway }
