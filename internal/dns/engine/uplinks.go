package engine

import (
	"net/netip"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// maxFormerAddresses bounds what is remembered of changes whose writes may still be due.
const maxFormerAddresses = 32

// uplinks has the public address of each way to the internet.
type uplinks []Address

func (u uplinks) pending() bool { return slices.ContainsFunc(u, Address.pending) }

func (u uplinks) hasIPv6() bool {
	return slices.ContainsFunc(u, func(a Address) bool { return a.V6.Enabled })
}

// behindCarrierNAT reports whether that is so for every uplink that has IPv4.
func (u uplinks) behindCarrierNAT() bool {
	return slices.ContainsFunc(u, func(a Address) bool { return a.V4.CarrierNAT }) &&
		!slices.ContainsFunc(u, func(a Address) bool { return a.V4.Enabled && !a.V4.CarrierNAT })
}

// resolve joins the uplinks' confirmed addresses. What is published for an uplink whose address is unknown stays.
func (u uplinks) resolve(kind claim.TargetKind, suffix netip.Prefix) resolution {
	first := u[0].resolve(kind, suffix)
	if len(u) == 1 {
		return first
	}
	all := resolution{origin: "the public addresses"}
	for _, a := range u {
		r := a.resolve(kind, suffix)
		all.data = append(all.data, slices.DeleteFunc(r.data, func(d record.Datum) bool { return slices.Contains(r.unconfirmed, d.Type) })...)
		for _, t := range slices.Concat(r.unknown, r.unconfirmed) {
			if t == record.A && a.V4.Enabled && (!a.V4.CarrierNAT || u.behindCarrierNAT()) || t == record.AAAA && a.V6.Enabled {
				all.unknown = append(all.unknown, t)
			}
		}
	}
	if len(all.data) == 0 {
		return first
	}
	return all
}

// replacedBy adds to former the addresses that next replaces. They can then
// leave a record that otherwise stays whole, because another uplink is unknown.
func (u uplinks) replacedBy(next, former uplinks) uplinks {
	if len(u) != len(next) || len(u) == 1 {
		return former
	}
	replaced := func(old, now Family) Family {
		return Family{Enabled: now.Addr.IsValid() && now.Addr != old.Addr, Addr: old.Addr}
	}
	for i, a := range u {
		if old := (Address{replaced(a.V4, next[i].V4), replaced(a.V6, next[i].V6)}); old.V4.Enabled || old.V6.Enabled {
			former = append(former, old)
		}
	}
	return former[max(0, len(former)-maxFormerAddresses):]
}

func (u uplinks) values(suffix netip.Prefix) (values []record.Value) {
	for _, a := range u {
		for _, d := range a.resolve(claim.PublicIP, suffix).data {
			values = append(values, d.Value)
		}
	}
	return values
}
