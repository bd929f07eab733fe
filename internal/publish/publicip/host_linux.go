package publicip

import (
	"cmp"
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// stableAddresses asks the kernel itself, because package net hides which
// IPv6 addresses are temporary, on their way out or not yet usable.
func stableAddresses(link *net.Interface) ([]netip.Addr, error) {
	const unstable = syscall.IFA_F_TEMPORARY | syscall.IFA_F_DEPRECATED | syscall.IFA_F_TENTATIVE | syscall.IFA_F_DADFAILED
	messages, err := kernelTable(syscall.RTM_GETADDR)
	if err != nil {
		return nil, err
	}
	var addrs []hostAddress
	for _, m := range messages {
		var head syscall.IfAddrmsg
		if _, err := binary.Decode(m.Data, binary.NativeEndian, &head); err != nil || m.Header.Type != syscall.RTM_NEWADDR {
			continue
		}
		if int(head.Index) != link.Index || head.Flags&unstable != 0 {
			continue
		}
		// On a point-to-point link, IFA_ADDRESS is the far end.
		a := hostAddress{Addr: cmp.Or(attribute(&m, syscall.IFA_LOCAL), attribute(&m, syscall.IFA_ADDRESS))}
		var times unix.IfaCacheinfo
		if _, err := binary.Decode(rawAttribute(&m, syscall.IFA_CACHEINFO), binary.NativeEndian, &times); err == nil && head.Flags&syscall.IFA_F_PERMANENT == 0 {
			a.leased, a.created, a.refreshed = true, times.Cstamp, times.Tstamp
		}
		if a.IsValid() {
			addrs = append(addrs, a)
		}
	}
	return replacedLast(addrs), nil
}

// hostAddress is an address of an interface.
type hostAddress struct {
	netip.Addr
	// leased says that the address expires unless a router refreshes it.
	leased bool
	// created and refreshed are hundredths of a second since boot, and wrap around.
	created, refreshed uint32
}

// replacedBy says whether other is in a public IPv6 prefix that appeared after a was last refreshed.
func (a hostAddress) replacedBy(other hostAddress) bool {
	const sameAdvertisement = 10
	later := int32(other.created-a.refreshed) > sameAdvertisement //nolint:gosec // The difference is meant to wrap.
	return a.leased && other.leased && later && other.Is6() && checkPublic(other.Addr) == nil && !SameNetwork(a.Addr, other.Addr)
}

// replacedLast puts replaced addresses last: after a router restarts with a
// new prefix, the dead one can stay preferred for a week (RFC 8978). The rest
// are in numerical order, so two live prefixes do not take turns.
func replacedLast(addrs []hostAddress) []netip.Addr {
	slices.SortFunc(addrs, func(a, b hostAddress) int { return a.Compare(b.Addr) })
	var live, replaced []netip.Addr
	for _, a := range addrs {
		if a.Is6() && slices.ContainsFunc(addrs, a.replacedBy) {
			replaced = append(replaced, a.Addr)
		} else {
			live = append(live, a.Addr)
		}
	}
	return append(live, replaced...)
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

func rawAttribute(m *syscall.NetlinkMessage, kind uint16) []byte {
	attributes, _ := syscall.ParseNetlinkRouteAttr(m)
	for _, a := range attributes {
		if a.Attr.Type == kind {
			return a.Value
		}
	}
	return nil
}

func attribute(m *syscall.NetlinkMessage, kind uint16) netip.Addr {
	addr, _ := netip.AddrFromSlice(rawAttribute(m, kind))
	return addr
}
