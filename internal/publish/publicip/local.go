package publicip

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
)

// addressList is a source that chooses among the addresses of one machine or interface.
type addressList func(ctx context.Context) ([]netip.Addr, error)

func (l addressList) ask(ctx context.Context, family Family) (netip.Addr, error) {
	addrs, err := l(ctx)
	if err != nil {
		return netip.Addr{}, err
	}
	if addr := pick(addrs, family); addr.IsValid() {
		return addr, nil
	}
	return netip.Addr{}, fmt.Errorf("it has no stable %s address", family)
}

func newFixed(text string) (Source, error) {
	addr, err := netip.ParseAddr(text)
	if err != nil {
		return Source{}, fmt.Errorf("%q is not an address: write fixed:203.0.113.7", text)
	}
	addr = addr.Unmap()
	if err := checkPublic(addr); err != nil {
		return Source{}, fmt.Errorf("%w; to publish it all the same, put it in the signpost.dev/target annotation", err)
	}
	list := func(context.Context) ([]netip.Addr, error) { return []netip.Addr{addr}, nil }
	return Source{Name: "fixed:" + addr.String(), only: familyOf(addr), asker: addressList(list)}, nil
}

func newInterface(name string) (Source, error) {
	if name == "" {
		return Source{}, errors.New("write interface:NAME, such as interface:eth0")
	}
	// It is looked up each time, because a dial-up interface comes and goes.
	list := func(context.Context) ([]netip.Addr, error) {
		link, err := net.InterfaceByName(name)
		if err != nil {
			return nil, errors.New("there is no such interface; a pod sees the node's only with hostNetwork")
		}
		return stableAddresses(link)
	}
	return Source{Name: "interface:" + name, inside: true, asker: addressList(list)}, nil
}

func newNode(name string, nodes NodeLookup) (Source, error) {
	switch {
	case name == "":
		return Source{}, errors.New("write node:NAME")
	case nodes == nil:
		return Source{}, fmt.Errorf("node:%s needs a cluster", name)
	}
	list := func(ctx context.Context) ([]netip.Addr, error) { return nodes(ctx, name) }
	return Source{Name: "node:" + name, asker: addressList(list)}, nil
}
