package engine

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Address is the public address of one uplink. Until SetAddress, IPv4 is being looked for.
type Address struct {
	V4, V6 Family
}

// Family is the public address in one family.
type Family struct {
	Enabled bool
	// Addr is the last known address, if any.
	Addr netip.Addr
	// Unconfirmed says that Addr was stored earlier, and that no source has named it since. A record may be newer.
	Unconfirmed bool
	// CarrierNAT says that connections from the internet do not arrive, so that there is no Addr.
	CarrierNAT bool
	// Why says why there is no Addr, or none that is confirmed. It is empty while the first lookup is under way.
	Why string
}

func (f Family) pending() bool { return f.Enabled && !f.Addr.IsValid() && f.Why == "" }

func (a Address) pending() bool { return a.V4.pending() || a.V6.pending() }

// SetAddress brings new addresses, one for each uplink, to every name that follows them.
func (e *Engine) SetAddress(addresses ...Address) {
	e.update(func() {
		if slices.Equal(e.address, addresses) {
			return
		}
		e.formerAddresses, e.address = e.address.replacedBy(addresses, e.formerAddresses), slices.Clone(addresses)
		for _, entries := range e.names {
			for _, en := range entries {
				if en.public {
					e.replan(en)
				}
			}
		}
	})
}

func (e *Engine) setPublic(en *entry, public bool) {
	switch {
	case public && !en.public:
		e.publicEntries++
	case !public && en.public:
		e.publicEntries--
	}
	en.public = public
	e.addressNeeded = e.publicEntries > 0
}

var lookingUpAddress = claim.Verdict{State: claim.Pending, Reason: claim.ReasonPending, Message: "looking up the public address"}

func (a Address) resolve(kind claim.TargetKind, suffix netip.Prefix) resolution {
	r := resolution{origin: "the public address"}
	if kind == claim.PublicIPv4 {
		a.V6 = Family{}
	}
	if kind == claim.PublicIPv6 {
		a.V4 = Family{}
	}
	if a.V6.Addr.IsValid() && suffix.IsValid() {
		a.V6.Addr = withSuffix(a.V6.Addr, suffix)
	}
	var causes []string
	for i, f := range []Family{a.V4, a.V6} {
		t := []record.Type{record.A, record.AAAA}[i]
		switch {
		case !f.Enabled:
		case f.Addr.IsValid() && f.Unconfirmed:
			r.data, r.unconfirmed = append(r.data, record.Address(f.Addr)), append(r.unconfirmed, t)
			r.verdict = waitingFor("a source to confirm the stored public address, which differs from the record (" + f.Why + ")")
		case f.Addr.IsValid():
			r.data = append(r.data, record.Address(f.Addr))
		default:
			r.unknown, causes = append(r.unknown, t), append(causes, f.Why)
		}
	}
	if len(r.data) > 0 {
		return r
	}
	r.unknown = slices.DeleteFunc(plan.AddressTypes(), func(t record.Type) bool {
		return kind == claim.PublicIPv4 && t == record.AAAA || kind == claim.PublicIPv6 && t == record.A
	})
	switch {
	case a.pending():
		r.verdict = lookingUpAddress
	case len(causes) == 0:
		r.verdict = waitingFor("a public address of a family that --public-ip-family leaves out")
	default:
		r.verdict = waitingFor("the public address (" + strings.Join(slices.Compact(causes), "; ") + ")")
	}
	return r
}

// forBothFamilies is for a host that cannot be read, and whose every write replaces both families.
// It withholds the public address until each family has been looked up once, and one is confirmed.
func (u uplinks) forBothFamilies(r resolution) resolution {
	switch {
	case len(r.data) == 0:
		return r
	case u.pending():
		r.verdict = lookingUpAddress
	case len(r.unconfirmed) < len(r.data):
		return r
	default:
		r.verdict = waitingFor("a source to confirm the stored public address")
	}
	return resolution{origin: r.origin, unknown: plan.AddressTypes(), verdict: r.verdict}
}

// withSuffix takes the first suffix.Bits() bits from detected, and the rest from suffix.
func withSuffix(detected netip.Addr, suffix netip.Prefix) netip.Addr {
	joined, host := detected.As16(), suffix.Addr().As16()
	for i := range joined {
		network := byte(0xff) << (8 - min(8, max(0, suffix.Bits()-8*i)))
		joined[i] = joined[i]&network | host[i]&^network
	}
	return netip.AddrFrom16(joined)
}
