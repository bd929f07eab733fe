package publicip

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"syscall"
)

// stableAddresses asks the kernel itself, because package net hides which
// IPv6 addresses are temporary, on their way out or not yet usable.
func stableAddresses(link *net.Interface) ([]netip.Addr, error) {
	const unstable = syscall.IFA_F_TEMPORARY | syscall.IFA_F_DEPRECATED | syscall.IFA_F_TENTATIVE | syscall.IFA_F_DADFAILED
	messages, err := kernelTable(syscall.RTM_GETADDR)
	if err != nil {
		return nil, err
	}
	var addrs []netip.Addr
	for _, m := range messages {
		var head syscall.IfAddrmsg
		if _, err := binary.Decode(m.Data, binary.NativeEndian, &head); err != nil || m.Header.Type != syscall.RTM_NEWADDR {
			continue
		}
		if int(head.Index) != link.Index || head.Flags&unstable != 0 {
			continue
		}
		// On a point-to-point link, IFA_ADDRESS is the far end.
		if addr := attribute(&m, syscall.IFA_LOCAL); addr.IsValid() {
			addrs = append(addrs, addr)
		} else if addr := attribute(&m, syscall.IFA_ADDRESS); addr.IsValid() {
			addrs = append(addrs, addr)
		}
	}
	// The kernel's order changes as addresses are refreshed.
	slices.SortFunc(addrs, netip.Addr.Compare)
	return addrs, nil
}

// defaultGateway is the next hop of the first IPv4 default route.
func defaultGateway() (netip.Addr, error) {
	messages, err := kernelTable(syscall.RTM_GETROUTE)
	if err != nil {
		return netip.Addr{}, err
	}
	for _, m := range messages {
		var head syscall.RtMsg
		if _, err := binary.Decode(m.Data, binary.NativeEndian, &head); err != nil || m.Header.Type != syscall.RTM_NEWROUTE {
			continue
		}
		if addr := attribute(&m, syscall.RTA_GATEWAY); addr.Is4() && head.Dst_len == 0 && head.Table == syscall.RT_TABLE_MAIN {
			return addr, nil
		}
	}
	return netip.Addr{}, errNoGateway
}

func kernelTable(request int) ([]syscall.NetlinkMessage, error) {
	table, err := syscall.NetlinkRIB(request, syscall.AF_UNSPEC)
	if err != nil {
		return nil, err
	}
	return syscall.ParseNetlinkMessage(table)
}

func attribute(m *syscall.NetlinkMessage, kind uint16) (addr netip.Addr) {
	attributes, _ := syscall.ParseNetlinkRouteAttr(m)
	for _, a := range attributes {
		if a.Attr.Type == kind {
			addr, _ = netip.AddrFromSlice(a.Value)
		}
	}
	return addr
}
