package publicip

import (
	"net/netip"
	"slices"
)

// Poll is the evidence of one check of one family.
type Poll struct {
	// Sources counts those that serve the family, whether they answered or not.
	Sources int
	// Pending counts those that have neither answered nor failed yet.
	Pending int
	// Answers holds the public addresses that were named, in the order of the sources.
	Answers []netip.Addr
}

// Agree says which address the poll supports, given the current one, which may
// be invalid. While sources are pending, it gives only a result that they
// cannot overturn.
//
// A new address needs two sources and a majority of those that answered, unless
// there is only one source. The current address stays if one source names it
// and no other address has such a majority.
func Agree(current netip.Addr, p Poll) (netip.Addr, bool) {
	if addr, ok := p.majority(func(a, b netip.Addr) bool { return a == b }); ok {
		return addr, true
	}
	if p.Pending > 0 {
		return netip.Addr{}, false
	}
	// An interface names its stable IPv6 address while an echo sees a temporary one.
	if addr, ok := p.majority(SameNetwork); ok {
		if SameNetwork(addr, current) && slices.Contains(p.Answers, current) {
			return current, true
		}
		return addr, true
	}
	if slices.Contains(p.Answers, current) {
		return current, true
	}
	return netip.Addr{}, false
}

func (p Poll) majority(same func(a, b netip.Addr) bool) (netip.Addr, bool) {
	for _, candidate := range p.Answers {
		votes := 0
		for _, answer := range p.Answers {
			if same(candidate, answer) {
				votes++
			}
		}
		if votes >= min(2, p.Sources) && 2*votes > len(p.Answers)+p.Pending {
			return candidate, true
		}
	}
	return netip.Addr{}, false
}
