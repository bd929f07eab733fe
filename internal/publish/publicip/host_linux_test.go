package publicip

import (
	"net/netip"
	"testing"
)

func TestAPrefixThatWasReplacedComesLast(t *testing.T) {
	leased := func(addr string, created, refreshed uint32) hostAddress {
		return hostAddress{netip.MustParseAddr(addr), true, created, refreshed}
	}
	const low, high = "2001:db8:1::1", "2001:db8:2::1"
	for name, c := range map[string]struct {
		addrs []hostAddress
		want  string
	}{
		"a dead prefix":          {[]hostAddress{leased(low, 0, 500), leased(high, 900, 900)}, high},
		"as the clock wraps":     {[]hostAddress{leased(low, 0, 1<<32-500), leased(high, 900, 900)}, high},
		"two live prefixes":      {[]hostAddress{leased(high, 900, 2000), leased(low, 0, 1000)}, low},
		"a local prefix":         {[]hostAddress{leased(low, 0, 500), leased("fd00::1", 900, 900)}, low},
		"an address set by hand": {[]hostAddress{{Addr: netip.MustParseAddr(low)}, leased(high, 900, 900)}, low},
	} {
		if got := pick(replacedLast(c.addrs), IPv6); got.String() != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
